/* A new connector is one line here. */
#include "connectors/list.h"

static const struct source_type *const sources[] = {
    NULL,
};

static const struct source_type *const tables[] = {
    NULL,
};

static const struct sink_type *const sinks[] = {
    NULL,
};

const struct connector_list all_connectors = {.sources = sources, .tables = tables, .sinks = sinks};

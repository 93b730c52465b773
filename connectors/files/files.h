/* A folder as a source and a table, in any store, and a local one as a sink. README.md says how the parts fit. */
#pragma once

#include "engine/connector.h"

extern const struct source_type files_source;
extern const struct source_type files_table;
extern const struct sink_type files_sink;

/* See connector_list.bind_rejects. */
struct sink *files_bind_rejects(const struct connector_binding *binding, const char *folder);

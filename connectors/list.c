/* A new connector is one line here. */
#include "connectors/list.h"

#include "connectors/console/console.h"
#include "connectors/delta/read/read.h"
#include "connectors/delta/write/sink.h"
#include "connectors/exec/exec.h"
#include "connectors/files/files.h"
#include "connectors/http/sink.h"
#include "connectors/kafka/kafka.h"
#include "connectors/memory/memory.h"
#include "connectors/postgres/postgres.h"
#include "connectors/rate/rate.h"
#include "connectors/sqlite/sqlite.h"

static const struct source_type *const sources[] = {
    &delta_source, &files_source, &kafka_source, &rate_source, NULL,
};

static const struct source_type *const tables[] = {
    &delta_table, &files_table, &postgres_table, &sqlite_table, NULL,
};

static const struct sink_type *const sinks[] = {
    &console_sink, &files_sink, &kafka_sink, &delta_sink,  &postgres_sink,
    &sqlite_sink,  &exec_sink,  &http_sink,  &memory_sink, NULL,
};

const struct connector_list all_connectors = {
    .sources = sources, .tables = tables, .sinks = sinks, .bind_rejects = files_bind_rejects};

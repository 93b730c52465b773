#include "connectors/list.h"

#include "connectors/files/files.h"

/* A connector is one line here. SINK(name) stands for the `const struct sink_type name_sink` of its folder. */
/* clang-format off */
#define CONNECTORS(SOURCE, TABLE, SINK) \
    SINK(console) \
    SOURCE(delta) TABLE(delta) SINK(delta) \
    SINK(exec) \
    SOURCE(files) TABLE(files) SINK(files) \
    SINK(http) \
    SOURCE(kafka) SINK(kafka) \
    SINK(memory) \
    TABLE(postgres) SINK(postgres) \
    SOURCE(rate) \
    TABLE(sqlite) SINK(sqlite)
/* clang-format on */

#define DECLARE_SOURCE(name) extern const struct source_type name##_source;
#define DECLARE_TABLE(name) extern const struct source_type name##_table;
#define DECLARE_SINK(name) extern const struct sink_type name##_sink;
CONNECTORS(DECLARE_SOURCE, DECLARE_TABLE, DECLARE_SINK)

#define LIST_SOURCE(name) &name##_source,
#define LIST_TABLE(name) &name##_table,
#define LIST_SINK(name) &name##_sink,
#define OMIT(name)
static const struct source_type *const sources[] = {CONNECTORS(LIST_SOURCE, OMIT, OMIT) NULL};
static const struct source_type *const tables[] = {CONNECTORS(OMIT, LIST_TABLE, OMIT) NULL};
static const struct sink_type *const sinks[] = {CONNECTORS(OMIT, OMIT, LIST_SINK) NULL};

const struct connector_list all_connectors = {
    .sources = sources, .tables = tables, .sinks = sinks, .bind_rejects = files_bind_rejects};

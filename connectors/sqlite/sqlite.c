/* The `sqlite` sink and table: their options, and the dialect. */
#include "connectors/sqlite/sqlite.h"

#include "connectors/common/database/sink.h"
#include "connectors/common/database/sql_split.h"
#include "connectors/common/database/table.h"
#include "connectors/sqlite/connection.h"

static size_t quoted_length(const char *at) {
    if (*at == '\'' || *at == '"' || *at == '`') return sql_length_through(at, 1, (char[]){*at, '\0'});
    if (*at == '[') return sql_length_through(at, 1, "]");
    return at[0] == '/' && at[1] == '*' ? sql_length_through(at, 2, "*/") : 0;
}

static bool is_complete(const char *sql) { return sqlite3_complete(sql); }

static const struct dialect dialect = {
    .syntax = SQL_SQLITE,
    .longest_name = SIZE_MAX,
    .quoted_length = quoted_length,
    .is_complete = is_complete,
    .column_type = sqlite_column_type,
    .held_type = sqlite_held_type,
    .begin = sqlite_begin,
    .peek = sqlite_peek,
    .disconnect = sqlite_disconnect,
    .execute = sqlite_execute,
    .describe_table = sqlite_describe_table,
    .load_begin = sqlite_load_begin,
    .load_rows = sqlite_load_rows,
    .load_end = sqlite_load_end,
    .merge = sqlite_merge,
    .check_deferred = sqlite_check_deferred,
    .version = sqlite_version,
    .describe_query = sqlite_describe_query,
    .read_begin = sqlite_read_begin,
    .read_rows = sqlite_read_rows,
};

static struct database *bind_file(const struct connector_binding *binding, const char *path) {
    struct sqlite_file *file = ARENA_NEW(binding->arena, struct sqlite_file);
    *file = (struct sqlite_file){.base = {&dialect, binding->zone, .place = path}, .path = path};
    return &file->base;
}

struct sink_options {
    const char *path;
    struct database_sink_options sink;
};

static const struct option_def sink_option_defs[] = {
    {.name = "path",
     .type = OPT_PATH,
     .offset = offsetof(struct sink_options, path),
     .required = true,
     .doc = "The database file. It is created if it is missing."},
    {.name = "Writing to a database",
     .type = OPT_GROUP,
     .offset = offsetof(struct sink_options, sink),
     .table = database_sink_option_defs},
    {0},
};

static struct sink *sink_bind(const struct connector_binding *binding) {
    const struct sink_options *options = binding->options;
    struct sink *sink = database_sink_bind(binding, &sqlite_sink, &options->sink, bind_file(binding, options->path));
    if (sink) sink->local_path = options->path;
    return sink;
}

const struct sink_type sqlite_sink = {
    .name = "sqlite",
    .doc = "Appends to or merges into a SQLite table, or runs your own statements, exactly once.",
    .options = sink_option_defs,
    .options_size = sizeof(struct sink_options),
    .bind = sink_bind,
    DATABASE_SINK_CALLS,
};

struct table_options {
    const char *path;
    struct database_table_options table;
};

static const struct option_def table_option_defs[] = {
    {.name = "path",
     .type = OPT_PATH,
     .offset = offsetof(struct table_options, path),
     .required = true,
     .doc = "The database file."},
    {.name = "Reading from a database",
     .type = OPT_GROUP,
     .offset = offsetof(struct table_options, table),
     .table = database_table_option_defs},
    {0},
};

static struct source *table_bind(const struct connector_binding *binding) {
    const struct table_options *options = binding->options;
    struct source *table =
        database_table_bind(binding, &sqlite_table, &options->table, bind_file(binding, options->path));
    if (table) table->local_path = options->path;
    return table;
}

const struct source_type sqlite_table = {
    .name = "sqlite",
    .doc = "The rows of a SQLite table or query. It is loaded again when the file has changed.",
    .options = table_option_defs,
    .options_size = sizeof(struct table_options),
    .bind = table_bind,
    DATABASE_TABLE_CALLS,
};

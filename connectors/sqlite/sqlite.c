/* The `sqlite` sink and table: their options, and the dialect. */
#include "connectors/common/database/sink.h"
#include "connectors/common/database/sql_split.h"
#include "connectors/common/database/table.h"
#include "connectors/sqlite/connection.h"

extern const struct sink_type sqlite_sink;
extern const struct source_type sqlite_table;

struct sqlite_options {
    struct database_options common;
    const char *path;
};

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

static struct database *bind_file(const struct connector_binding *binding) {
    struct sqlite_file *file = ARENA_NEW(binding->arena, struct sqlite_file);
    file->base =
        (struct database){&dialect, binding->zone, .path = ((const struct sqlite_options *)binding->options)->path};
    return &file->base;
}

static const struct option_def sink_option_defs[] = {
    {.name = "path",
     .type = OPT_PATH,
     .offset = offsetof(struct sqlite_options, path),
     .required = true,
     .doc = "The database file. It is created if it is missing."},
    DATABASE_SINK_OPTIONS,
    {0},
};

static struct sink *sink_bind(const struct connector_binding *binding) {
    return database_sink_bind(binding, &sqlite_sink, bind_file(binding));
}

const struct sink_type sqlite_sink = {
    .name = "sqlite",
    .doc = "Appends to or merges into a SQLite table, or runs your own statements, exactly once.",
    .options = sink_option_defs,
    .options_size = sizeof(struct sqlite_options),
    .bind = sink_bind,
    DATABASE_SINK_CALLS,
};

static const struct option_def table_option_defs[] = {
    {.name = "path",
     .type = OPT_PATH,
     .offset = offsetof(struct sqlite_options, path),
     .required = true,
     .doc = "The database file."},
    DATABASE_TABLE_OPTIONS,
    {0},
};

static struct source *table_bind(const struct connector_binding *binding) {
    return database_table_bind(binding, &sqlite_table, bind_file(binding));
}

const struct source_type sqlite_table = {
    .name = "sqlite",
    .doc = "The rows of a SQLite table or query. It is loaded again when the file has changed.",
    .options = table_option_defs,
    .options_size = sizeof(struct sqlite_options),
    .bind = table_bind,
    DATABASE_TABLE_CALLS,
};

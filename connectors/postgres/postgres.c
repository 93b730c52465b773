/* The `postgres` sink and table: their options, and the dialect. */
#include "connectors/common/database/sink.h"
#include "connectors/common/database/sql_split.h"
#include "connectors/common/database/table.h"
#include "connectors/postgres/connection.h"
#include "core/text/number_text.h"

#define LONGEST_NAME 63

extern const struct sink_type postgres_sink;
extern const struct source_type postgres_table;

struct postgres_options {
    struct database_options common;
    const char *url, *password;
};

static const struct option_def server_option_defs[] = {
    {.name = "url",
     .type = OPT_STRING,
     .offset = offsetof(struct postgres_options, url),
     .required = true,
     .doc = "`postgresql://user@host/database?sslmode=verify-full`, or libpq's `host=... dbname=...`."},
    {.name = "password",
     .type = OPT_STRING,
     .offset = offsetof(struct postgres_options, password),
     .secret = true,
     .doc = "The password, as it is: unlike one in `url`, it needs no escapes."},
    {0},
};

static size_t escaped_string_length(const char *at) {
    for (size_t i = 2; at[i]; i++) {
        if (at[i] == '\'' && at[i + 1] != '\'') return i + 1;
        if ((at[i] == '\\' || at[i] == '\'') && at[i + 1]) i++;
    }
    return SIZE_MAX;
}

static size_t comment_length(const char *at) {
    for (size_t i = 0, depth = 0; at[i]; i++) {
        bool opens = at[i] == '/' && at[i + 1] == '*', closes = at[i] == '*' && at[i + 1] == '/';
        depth = depth + opens - closes;
        i += opens || closes;
        if (!depth) return i + 1;
    }
    return SIZE_MAX;
}

static size_t dollar_quote_length(const char *at) {
    size_t tag = 1;
    while (is_identifier_byte(at[tag])) tag++;
    if (at[tag++] != '$' || is_digit(at[1])) return 0;
    const char *end = memmem(at + tag, strlen(at + tag), at, tag);
    return end ? (size_t)(end - at) + tag : SIZE_MAX;
}

static size_t quoted_length(const char *at) {
    if (*at == '\'') return sql_length_through(at, 1, "'");
    if (*at == '"') return sql_length_through(at, 1, "\"");
    if ((*at == 'e' || *at == 'E') && at[1] == '\'') return escaped_string_length(at);
    if (*at == '/' && at[1] == '*') return comment_length(at);
    return *at == '$' ? dollar_quote_length(at) : 0;
}

static bool check_deferred(struct database *db, struct error *err) {
    return database_run(db, "SET CONSTRAINTS ALL IMMEDIATE", err);
}

static const char *describe_connection(const struct database *db, struct arena *arena) {
    const PGconn *connection = ((const struct postgres *)db)->connection;
    return arena_printf(arena, "the database '%s' at %s:%s", PQdb(connection), PQhost(connection), PQport(connection));
}

static bool takes_name(const char *name, bool is_nested) {
    (void)is_nested;
    static const char *const system_columns[] = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"};
    for (size_t i = 0; i < COUNT_OF(system_columns); i++)
        if (strcmp(name, system_columns[i]) == 0) return false;
    return *name && strlen(name) <= LONGEST_NAME;
}

static const struct dialect dialect = {
    .syntax = SQL_POSTGRES,
    .has_schemas = true,
    .has_rights = true,
    .longest_name = LONGEST_NAME,
    .floats_are_digits = true,
    .widest_number = "numeric",
    .may_alter_sql = "SELECT 1 FROM pg_catalog.pg_class WHERE oid = to_regclass($1) AND relkind IN ('r', 'p') AND "
                     "NOT relispartition AND pg_has_role(relowner, 'USAGE')",
    .creation_sql = "SELECT pg_advisory_xact_lock(" ADVISORY_KEY ")",
    .replaceable_clause = "REPLICA IDENTITY FULL", /* In a publication, DELETE needs that or a key. */
    .quoted_length = quoted_length,
    .column_type = postgres_column_type,
    .takes_name = takes_name,
    .held_type = postgres_held_type,
    .begin = postgres_begin,
    .describe_connection = describe_connection,
    .disconnect = postgres_disconnect,
    .execute = postgres_execute,
    .describe_table = postgres_describe_table,
    .examine = postgres_examine,
    .load_begin = postgres_copy_begin,
    .load_rows = postgres_copy_rows,
    .load_end = postgres_copy_end,
    .merge_prepare = postgres_merge_prepare,
    .merge = postgres_merge,
    .check_deferred = check_deferred,
    .describe_query = postgres_describe_query,
    .version = postgres_version,
    .read_begin = postgres_read_begin,
    .read_rows = postgres_read_rows,
};

/* libpq's own account of what is wrong is left out, because it quotes the text, password and all. */
static struct database *bind_server(const struct connector_binding *binding) {
    const struct postgres_options *options = binding->options;
    const struct node *node = node_get(binding->node, "url");
    PQconninfoOption *parsed = PQconninfoParse(options->url, NULL);
    if (!(node && node->unread) && (!parsed || !*options->url))
        diagnose(binding->diagnostics, node_pos(binding->node, "url"),
                 "url must be like postgresql://user@host:5432/database or 'host=... dbname=...', with only libpq's "
                 "own parameters%s",
                 strncmp(options->url, "jdbc:", 5) == 0 ? "; leave out 'jdbc:'"
                                                        : "; a password with odd signs can go in `password`");
    PQconninfoFree(parsed);
    struct postgres *pg = ARENA_NEW(binding->arena, struct postgres);
    *pg = (struct postgres){.base = {&dialect, binding->zone}, .url = options->url, .password = options->password};
    return &pg->base;
}

static const struct option_def sink_option_defs[] = {
    {.name = "PostgreSQL server", .type = OPT_GROUP, .table = server_option_defs},
    DATABASE_SINK_OPTIONS,
    {0},
};

static struct sink *sink_bind(const struct connector_binding *binding) {
    return database_sink_bind(binding, &postgres_sink, bind_server(binding));
}

const struct sink_type postgres_sink = {
    .name = "postgres",
    .doc = "Appends to or merges into a PostgreSQL table, or runs your own statements, exactly once.",
    .options = sink_option_defs,
    .options_size = sizeof(struct postgres_options),
    .bind = sink_bind,
    DATABASE_SINK_CALLS,
};

static const struct option_def table_option_defs[] = {
    {.name = "refresh",
     .type = OPT_DURATION,
     .offset = offsetof(struct postgres_options, common.refresh_us),
     .doc = "Looks for changes at most this often, so that joins may miss the newest rows. By default it does before "
            "each batch."},
    {.name = "PostgreSQL server", .type = OPT_GROUP, .table = server_option_defs},
    DATABASE_TABLE_OPTIONS,
    {0},
};

static struct source *table_bind(const struct connector_binding *binding) {
    return database_table_bind(binding, &postgres_table, bind_server(binding));
}

const struct source_type postgres_table = {
    .name = "postgres",
    .doc = "The rows of a PostgreSQL table or query.",
    .options = table_option_defs,
    .options_size = sizeof(struct postgres_options),
    .bind = table_bind,
    DATABASE_TABLE_CALLS,
};

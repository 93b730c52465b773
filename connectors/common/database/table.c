/* Each load is one read-only transaction. Without a declared schema, the database's columns are inferred. */
#include "connectors/common/database/table.h"

#include "connectors/common/database/row_slab.h"
#include "connectors/common/database/sql_split.h"
#include "connectors/common/database/sql_text.h"
#include "core/os/clock.h"
#include "core/text/ddl.h"
#include "core/text/suggest.h"

const struct option_def database_table_option_defs[] = {
    {.name = "table",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct database_options, table),
     .doc = "The table or view to read."},
    {.name = "query",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct database_options, query),
     .doc = "In place of `table`: one SELECT, in the database's own SQL."},
    {.name = "schema",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct database_options, schema),
     .doc = "The columns to read, and their types. Without it they are the database's, and `weir check` cannot check "
            "the steps that use them."},
    {0},
};

struct database_table {
    struct source base;
    struct database *db;
    const char *from; /* A quoted name, or a query in brackets. */
    const char *name; /* `from`, unless that is a query. */
    int64_t refresh_us;

    const bool *needed;
    bool loaded, reading;
    uint64_t loaded_version, offered_version;
    int64_t checked_us;  /* On the steady clock: when it was last asked for its version. */
    struct arena *arena; /* For one load, as is the rest. */
    const char *found_schema;
    const char **names; /* Of the needed columns. */
    size_t count;
};

static const char *bind_from(const struct connector_binding *binding, const struct dialect *dialect,
                             const struct database_options *options) {
    struct table_name name = {0};
    struct statements query = {0};
    if (!options->table.text == !options->query.text)
        diagnose(binding->diagnostics, node_pos(binding->node, "query"), "table '%s' %s one of 'table' and 'query'",
                 binding->name, options->query.text ? "takes only" : "needs");
    else if (options->table.text)
        table_name_bind(binding, dialect, options->table, &name);
    else if (!statements_bind(binding, dialect, options->query, &query))
        return NULL;
    else if (query.count != 1 || query.items[0].takes_batch_id)
        diagnose(binding->diagnostics, snippet_pos(options->query, 0), "query takes one SELECT, without parameters");
    else
        return arena_printf(binding->arena, "(%s\n) AS source", query.items[0].sql);
    return name.sql;
}

struct source *database_table_bind(const struct connector_binding *binding, const struct source_type *type,
                                   struct database *db) {
    const struct database_options *options = binding->options;
    struct database_table *table = ARENA_NEW(binding->arena, struct database_table);
    table->db = db;
    table->refresh_us = options->refresh_us;
    table->from = bind_from(binding, db->dialect, options);
    table->name = options->table.text ? table->from : NULL;
    table->base = (struct source){.type = type,
                                  .identity = table->from,
                                  .wake_fd = -1,
                                  .infers_schema = !options->schema.text,
                                  .local_path = db->path};
    if (options->schema.text || binding->inferred_schema.length) {
        struct error err = {0};
        struct snippet text = options->schema.text ? options->schema : snippet_of(binding->inferred_schema.data);
        table->base.schema = ddl_parse_schema(text, binding->arena, &err);
        if (!table->base.schema && options->schema.text) {
            diagnose_error(binding->diagnostics, &err);
            return NULL;
        }
    }
    return table->from ? &table->base : NULL;
}

bool database_table_open(struct source *base, const struct connector_context *context, const bool *needed,
                         struct error *err) {
    (void)err;
    struct database_table *table = (struct database_table *)base;
    table->db->context = context;
    table->needed = needed;
    table->loaded = table->reading = false;
    table->arena = arena_new();
    return true;
}

void database_table_close(struct source *base) {
    struct database_table *table = (struct database_table *)base;
    table->db->dialect->disconnect(table->db);
    arena_free(table->arena);
    table->arena = NULL;
}

bool database_table_plan(struct source *base, struct offer *offer, struct error *err) {
    struct database_table *table = (struct database_table *)base;
    struct database *db = table->db;
    if (!table->loaded || clock_steady_us() - table->checked_us >= table->refresh_us) {
        table->checked_us = clock_steady_us();
        if (!db->dialect->version(db, table->name, &table->offered_version, err)) return database_fail(db, err);
    }
    offer->has_data = !table->loaded || table->offered_version != table->loaded_version;
    offer->is_small = true; /* One connection gives the rows, so more threads would only wait. */
    return true;
}

/* Starts the transaction, and sets `found_schema` for a table whose schema is inferred. */
static bool describe(struct database_table *table, struct result_column **columns, size_t *count, struct error *err) {
    struct database *db = table->db;
    arena_reset(table->arena);
    const char *sql = arena_printf(table->arena, "SELECT * FROM %s", table->from);
    if (!db->dialect->begin(db, false, err) || !db->dialect->describe_query(db, table->arena, sql, columns, count, err))
        return false;
    if (!table->base.infers_schema) return true;
    struct field *fields = ARENA_ARRAY(table->arena, struct field, *count);
    for (size_t i = 0; i < *count; i++) fields[i] = (struct field){(*columns)[i].name, (*columns)[i].type};
    table->found_schema = ddl_schema_text(table->arena, type_struct(table->arena, fields, *count));
    if (ddl_parse_schema(snippet_of(table->found_schema), table->arena, err)) return true;
    err->kind = ERR_FATAL;
    return error_prefix(err, "give its columns names of their own, with AS in a `query`");
}

static const struct result_column *find_column(const struct result_column *columns, size_t count, const char *name,
                                               struct error *err) {
    const struct result_column *alike = NULL;
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < count; i++) {
        if (strcmp(columns[i].name, name) == 0) return &columns[i];
        if (!alike && name_equal(columns[i].name, name)) alike = &columns[i];
        suggestion_offer(&suggestion, columns[i].name);
    }
    if (!alike)
        error_set(err, ERR_FATAL, "`schema` names '%s', but the database has no such column%s", name,
                  suggestion_hint(&suggestion));
    return alike;
}

/* Leaves `reading` unset when the columns have changed, which `infer` then reports. */
static bool start_reading(struct database_table *table, struct error *err) {
    struct result_column *columns;
    size_t count;
    if (!describe(table, &columns, &count, err)) return false;
    const struct type *schema = table->base.schema;
    if (table->base.infers_schema && strcmp(table->found_schema, ddl_schema_text(table->arena, schema)) != 0)
        return true;

    struct buffer sql = {.arena = table->arena};
    table->names = NULL;
    table->count = 0;
    for (size_t i = 0; i < schema->field_count; i++) {
        if (!table->needed[i]) continue;
        const struct result_column *column = find_column(columns, count, schema->fields[i].name, err);
        if (!column) return false;
        bool as_json = type_is_nested(schema->fields[i].type) && column->needs_json;
        buffer_printf(&sql, as_json ? "%sto_json(%s)" : "%s%s", table->count ? ", " : "SELECT ",
                      sql_quote(table->arena, column->name));
        ARENA_PUSH(table->arena, table->names, table->count, column->name);
    }
    buffer_printf(&sql, "%s FROM %s", table->count ? "" : "SELECT 1", table->from);
    table->reading = true;
    return table->db->dialect->read_begin(table->db, buffer_text(&sql), err);
}

static bool fetch(struct database_table *table, struct arena *arena, struct batch **rows, struct error *err) {
    const struct type *schema = table->base.schema;
    struct row_slab slab = row_slab_new(arena, schema, table->needed, table->names);
    bool read = table->db->dialect->read_rows(table->db, &slab, err);
    *rows = batch_new(arena, schema, slab.rows);
    for (size_t i = 0, count = 0; i < schema->field_count; i++)
        if (table->needed[i]) (*rows)->columns[i] = slab.columns[count++];
    if (read) return true;
    return err->kind == ERR_DATA &&
           error_prefix(err, "a value cannot be read; correct it, change `schema`, or convert it in a `query`");
}

static bool take_rows(struct database_table *table, struct arena *arena, struct batch **rows, struct error *err) {
    if (!table->reading && !start_reading(table, err)) return false;
    if (table->reading && !fetch(table, arena, rows, err)) return false;
    if (*rows && (*rows)->selection.count) return true;
    table->reading = false;
    table->loaded = true;
    table->loaded_version = table->offered_version;
    return database_run(table->db, "COMMIT", err);
}

enum claim database_table_claim(struct source *base, struct piece *piece, void **work) {
    struct database_table *table = (struct database_table *)base;
    struct batch *rows = NULL;
    if (!take_rows(table, piece->arena, &rows, piece->err)) {
        database_fail(table->db, piece->err);
        return CLAIM_FAILED;
    }
    *work = rows;
    return table->reading ? CLAIM_PIECE : CLAIM_END;
}

bool database_table_read(struct source *base, struct piece *piece, void *work) {
    (void)base;
    return piece_emit(piece, work);
}

bool database_table_infer(struct source *base, struct buffer *inferred, struct offer *offer, struct error *err) {
    (void)offer;
    struct database_table *table = (struct database_table *)base;
    struct result_column *columns;
    size_t count;
    if (!base->schema && !(describe(table, &columns, &count, err) && database_run(table->db, "COMMIT", err)))
        return database_fail(table->db, err);
    buffer_append_text(inferred, table->found_schema);
    return true;
}

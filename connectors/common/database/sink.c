/*
 * A batch is spooled until it has committed, and then written in one transaction with its commit marker. A receipt is
 * a letter for what to do, and then the merge's receipt, or else the rows' schema and the spool's. This is part of
 * the checkpoint's format.
 *
 * `publish` may run beside the next batch's `begin`, `encode` and `append`. Those three use only the spool and the
 * bound merge, which never changes. The connection belongs to `publish`, which takes all that it knows of the batch
 * from the receipt.
 */
#include "connectors/common/database/sink.h"

#include "connectors/common/database/delivery.h"
#include "connectors/common/database/drift.h"
#include "connectors/common/database/marker.h"
#include "connectors/common/database/sql_text.h"
#include "connectors/common/database/targets.h"
#include "connectors/common/merge/staged.h"
#include "core/base/crash_point.h"

enum action { APPEND = 'A', REPLACE = 'R', MERGE = 'M' };

const struct option_def database_sink_option_defs[] = {
    {.name = "table",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct database_options, table),
     .doc = "The table to write to. It is created if it is missing."},
    MERGE_OPTION(offsetof(struct database_options, merge)),
    {.name = "merge_schema",
     .type = OPT_BOOL,
     .offset = offsetof(struct database_options, merge_schema),
     .doc =
         "Adds the columns that `table` lacks, where otherwise the pipeline stops, or an inferred one is rescued. By "
         "default it is on when a source infers its schema."},
    {.name = "sql",
     .type = OPT_NODE,
     .offset = offsetof(struct database_options, sql),
     .doc = "In place of `table`: statements, as one text or a list, that run in one transaction for each batch. The "
            "table `batch` holds its rows, and `:batch_id` is its number."},
    {0},
};

struct database_sink {
    struct spooled_sink spooled;
    struct database *db;
    const char *name;
    enum action action;
    struct table_spec spec;
    const struct merge *merge;
    struct statements statements; /* None when it writes to a table. */
    struct table_name marker_table;
};

static bool bind_sql(struct database_sink *sink, const struct connector_binding *binding, const struct node *sql) {
    size_t count = sql->kind == NODE_LIST ? sql->count : 1;
    for (size_t i = 0; i < count; i++) {
        struct snippet text;
        if (!option_read_value(sql->kind == NODE_LIST ? sql->entries[i].value : sql,
                               &(struct option_def){.name = "sql", .type = OPT_SNIPPET}, &text, binding->arena,
                               binding->diagnostics) ||
            !statements_bind(binding, sink->db->dialect, text, &sink->statements))
            return false;
    }
    return sink->statements.count || diagnose(binding->diagnostics, sql->pos, "sql needs at least one statement");
}

static bool bind_destination(struct database_sink *sink, const struct connector_binding *binding,
                             const struct database_options *options) {
    if (!options->table.text == !options->sql)
        return diagnose(binding->diagnostics, node_pos(binding->node, "sql"), "sink '%s' %s one of 'table' and 'sql'",
                        binding->name, options->sql ? "takes only" : "needs");
    if (options->sql && (options->merge || options->merge_schema)) {
        const char *option = options->merge ? "merge" : "merge_schema";
        return diagnose(binding->diagnostics, node_pos(binding->node, option),
                        "%s goes with 'table'; with 'sql', the statements alone say what is written", option);
    }
    if (options->sql) return bind_sql(sink, binding, options->sql);
    bool named = table_name_bind(binding, sink->db->dialect, options->table, &sink->spec.name);
    if (!options->merge) return named;
    sink->merge = merge_bind(binding, options->merge);
    if (!sink->merge) return false;
    sink->spec.shape = sink->merge->shape;
    return named;
}

static bool check_columns(const struct database_sink *sink, const struct connector_binding *binding) {
    struct table_spec spec = sink->spec;
    if (sink->statements.count)
        (void)statements_resolve_drift(sink->db->dialect, sink->spooled.rescuer, binding->arena, &spec.shape.schema);
    else
        (void)table_resolve_drift(sink->db->dialect, sink->spooled.rescuer, binding->arena, &spec, NULL, 0);
    const struct type *schema = spec.shape.schema;
    for (size_t i = 0; i < schema->field_count; i++)
        if (strlen(schema->fields[i].name) > sink->db->dialect->longest_name)
            return diagnose(binding->diagnostics, node_pos(binding->node, "from"),
                            "the database would cut the name of the column '%s' off after %zu bytes; rename it with AS",
                            schema->fields[i].name, sink->db->dialect->longest_name);
    return receipt_takes_schema(binding);
}

struct sink *database_sink_bind(const struct connector_binding *binding, const struct sink_type *type,
                                struct database *db) {
    const struct database_options *options = binding->options;
    struct arena *arena = binding->arena;
    struct database_sink *sink = ARENA_NEW(arena, struct database_sink);
    sink->db = db;
    db->writes_by_users_sql = options->sql != NULL;
    sink->name = binding->name;
    sink->action = options->merge ? MERGE : binding->mode == MODE_COMPLETE ? REPLACE : APPEND;
    sink->spooled.rescuer = rescuer_bind(binding);
    sink->spec = (struct table_spec){
        .shape.schema = binding->schema,
        .adds_columns = node_get(binding->node, "merge_schema") ? options->merge_schema : sink->spooled.rescuer != NULL,
        .is_replaced = sink->action == REPLACE};
    if (!bind_destination(sink, binding, options) || !check_columns(sink, binding)) return NULL;

    sink->marker_table = table_name_of(arena, sink->spec.name.schema, "_weir_marks");
    const char *what = options->sql ? "statements" : arena_printf(arena, "table %s", sink->spec.name.sql);
    /* A server is not part of the identity, since another address may be the same database. */
    sink->spooled.base =
        (struct sink){type, db->path ? arena_printf(arena, "%s in %s", what, db->path) : what, db->path,
                      .merges = sink->merge != NULL, .is_key = sink->merge ? sink->merge->is_key : NULL};
    if (!options->sql && !options->merge) sink->spooled.base.update_needs = "`merge` or `sql`";
    return &sink->spooled.base;
}

bool database_sink_check(const struct sink *base, struct arena *arena, const struct fit **fit, struct error *err) {
    const struct database_sink *sink = (const struct database_sink *)base;
    struct database *db = sink->db;
    if (!db->dialect->peek || sink->statements.count) return true;
    db->context = &(struct connector_context){0};
    struct table_column *columns;
    size_t count;
    struct error unread; /* `open` reports it. */
    bool found = db->dialect->peek(db) &&
                 db->dialect->describe_table(db, arena, sink->spec.name, &columns, &count, &unread) && count;
    db->dialect->disconnect(db);
    db->context = NULL;
    if (!found) return true;
    struct table_spec spec = sink->spec;
    *fit = table_resolve_drift(db->dialect, sink->spooled.rescuer, arena, &spec, columns, count);
    return target_compare(db->dialect, arena, &spec, columns, count, err);
}

/* Finds what is wrong with the database before any input is taken. */
static bool verify_database(struct database_sink *sink, const struct sink_recovery *recovery, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct database *db = sink->db;
    struct target target;
    bool arrived;
    if (!db->dialect->begin(db, true, err) || !database_marker_lock(db, sink->marker_table, &arrived, err))
        return false;
    sink->spec.had_output |= arrived;
    struct table_spec spec = sink->spec;
    const struct fit *fit;
    spec.is_strict = recovery->published.batch_id < 0 && recovery->pending.batch_id < 0;
    if (!sink->statements.count && !(sink->spooled.rescuer && merge_awaits_type(&spec.shape)) &&
        !(target_resolve_drift(db, sink->spooled.rescuer, arena, &spec, &fit, err) &&
          target_prepare(db, arena, &spec, &target, err)))
        return false;
    return database_run(db, "COMMIT", err);
}

bool database_sink_open(struct sink *base, const struct connector_context *context,
                        const struct sink_recovery *recovery, struct error *err) {
    struct database_sink *sink = (struct database_sink *)base;
    sink->db->context = context;
    sink->spec.had_output = recovery->published.batch_id >= 0;
    if (!spooled_open(base, context, recovery, err)) return false;
    if (verify_database(sink, recovery, err)) return true;
    database_fail(sink->db, err);
    if (err->kind != ERR_TRANSIENT) return false;
    report(context->reporter, REPORT_WARNING, "sink '%s': %s; trying again when there is output", sink->name,
           err->message);
    return true;
}

void database_sink_close(struct sink *base) {
    struct database_sink *sink = (struct database_sink *)base;
    sink->db->dialect->disconnect(sink->db);
    spooled_close(base);
}

bool database_sink_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **chunk) {
    const struct merge *merge = ((struct database_sink *)base)->merge;
    *chunk = row_record_make(piece->arena, merge ? merge_changes_of(merge, piece, batch) : batch, true);
    return true;
}

bool database_sink_stage(struct sink *base, struct buffer *receipt, struct error *err) {
    struct database_sink *sink = (struct database_sink *)base;
    AUTO_BUFFER struct buffer staged = {0};
    if (!(sink->merge ? merge_stage(sink->merge, &sink->spooled.spool, &staged, err)
                      : spooled_stage(base, &staged, err)))
        return false;
    if (!staged.length && sink->action != REPLACE) return true;
    buffer_append_char(receipt, (char)sink->action);
    if (!sink->merge) receipt_put_schema(receipt, sink->spec.shape.schema);
    buffer_append(receipt, staged.data, staged.length);
    return true;
}

static bool write_batch(const struct database_sink *sink, struct arena *arena, enum action action,
                        struct delivery *delivery, struct error *err) {
    delivery->held = delivery->shape.schema;
    if (sink->statements.count) {
        delivery->fit = statements_resolve_drift(sink->db->dialect, sink->spooled.rescuer, arena, &delivery->held);
        return deliver_to_statements(delivery, sink->statements, err);
    }
    struct table_spec spec = sink->spec;
    spec.shape = delivery->shape;
    struct target target;
    if (!target_resolve_drift(sink->db, sink->spooled.rescuer, arena, &spec, &delivery->fit, err) ||
        !target_prepare(sink->db, arena, &spec, &target, err))
        return false;
    delivery->held = spec.shape.schema;
    if (sink->db->dialect->examine && !sink->db->dialect->examine(sink->db, &target, action == REPLACE, err))
        return false;
    if (action == MERGE) return deliver_changes(delivery, &target, &spec.shape, err);
    /* TRUNCATE would be faster, but would block readers or show them an empty table. */
    if (action == REPLACE && !database_run(sink->db, arena_printf(arena, "DELETE FROM %s", target.table), err))
        return false;
    return deliver_rows(delivery, &target, err);
}

static bool transact(const struct database_sink *sink, struct arena *arena, enum action action,
                     struct delivery *delivery, struct error *err) {
    struct database *db = sink->db;
    bool arrived;
    if (!db->dialect->begin(db, true, err) || !database_marker_lock(db, sink->marker_table, &arrived, err))
        return false;
    if (arrived) return database_run(db, "ROLLBACK", err);
    if (!refusals_clear(db->context, err) || !database_marker_write(db, sink->marker_table, delivery->marker, err) ||
        !write_batch(sink, arena, action, delivery, err))
        return false;
    CRASH_POINT("database_written");
    /* Once the batch has arrived, nothing could tell again which of its rows were refused. */
    if (!kv_sync(db->context->kv, err)) return false;
    CRASH_POINT("database_refusals_kept");
    if (!database_run(db, "COMMIT", err)) return false;
    CRASH_POINT("database_committed");
    return true;
}

bool database_sink_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    struct database_sink *sink = (struct database_sink *)base;
    AUTO_ARENA struct arena *arena = arena_new();
    enum action action = (enum action)receipt.data[0];
    struct delivery delivery = {sink->db, &sink->spooled.spool, marker,
                                .receipt = {receipt.data + 1, receipt.length - 1}, .fitted_count = &(uint64_t){0}};
    struct staged_merge staged = {0};
    if (action == MERGE ? !staged_merge_read(arena, delivery.receipt, &staged, err)
                        : !(staged.shape.schema = receipt_take_schema(arena, &delivery.receipt, err)))
        return false;
    delivery.shape = staged.shape;
    if (transact(sink, arena, action, &delivery, err)) {
        sink->spec.had_output = true;
        return true;
    }
    database_fail(sink->db, err);
    /* An error that offers to start over is about something lost. That of `max_rejects` says what the batch awaits. */
    if (err->kind != ERR_FATAL || err->remedy.starts_over || strstr(err->message, "at the next start")) return false;
    return error_set(err, ERR_FATAL, "%.900s. The batch is safe, and is written at the next start",
                     arena_strdup(arena, err->message));
}

/*
 * The `delta` sink: a batch's rows as far as their files or, for a merge, the spool.
 *
 * Two sides may run at once. The writing side (`begin`, `encode`, `append`) owns `target`, `writer` and the identities.
 * The publishing side (`publish`, `release`) owns `publisher`, `upkeep` and `fitted_since`. `stage` runs alone, and
 * uses both. When `publish` finds that the table's definition has changed, it leaves a new target in `next_target`, and
 * a later `begin` takes it. A batch that began before that keeps the old target. That is no different from a change
 * that another writer makes in the middle of a batch, and `stage` checks the batch against the table in both cases.
 */
#include "connectors/common/staging/row_spool.h"
#include "connectors/common/staging/spooled_sink.h"
#include "connectors/delta/peek.h"
#include "connectors/delta/write/as_staged.h"
#include "connectors/delta/write/batch_tag.h"
#include "connectors/delta/write/explanation.h"
#include "connectors/delta/write/options.h"
#include "connectors/delta/write/preflight.h"
#include "connectors/delta/write/publish.h"
#include "connectors/delta/write/receipt.h"
#include "connectors/delta/write/rehearsal.h"
#include "connectors/delta/write/target.h"
#include "core/base/crash_point.h"

extern const struct sink_type delta_sink;

struct table_sink {
    struct spooled_sink spooled; /* Only a merge uses the spool. */
    const struct node *node;
    struct storage_place place;
    enum delta_write_mode mode;
    struct delta_rows rows;
    struct upkeep_wishes wishes;

    /* From `open` on. */
    struct storage *storage;
    struct delta_target *target;
    struct lake_writer *writer; /* Of this batch, unless it merges. */
    /* Files take their identity numbers before the table has granted them. If it cannot, they are restaged. */
    int64_t first_identity;
    _Atomic int64_t next_identity;
    struct delta_target *_Atomic next_target;
    struct publisher publisher;
    struct upkeep *upkeep;
    int64_t fitted_since; /* The snapshot's `defined_since` when the newest target was made. */
};

/* What no table could take. */
static bool check_columns(const struct table_sink *sink, const struct connector_binding *binding) {
    struct delta_requirements required = sink->rows.required;
    (void)delta_resolve_drift(&sink->rows.stream, NULL, &required, binding->arena);
    const struct type *schema = required.columns.type;
    struct error err;
    bool valid = true;
    for (size_t i = 0; i < schema->field_count; i++)
        if (!delta_check_field(schema->fields[i], &err))
            valid = diagnose(binding->diagnostics, node_pos(binding->node, "from"), "%s", err.message);
    if (!parquet_layout_new(binding->arena, schema, NULL, PARQUET_SNAPPY, &err))
        valid = diagnose(binding->diagnostics, node_pos(binding->node, "from"), "%s", err.message);
    if (required.change_feed && !delta_check_feed_names(schema, &err))
        valid = diagnose(binding->diagnostics, node_pos(binding->node, "change_feed"), "%s", err.message);
    return valid;
}

static const bool *keys_of(const struct delta_rows *rows, const struct connector_binding *binding) {
    bool *is_key = ARENA_ARRAY(binding->arena, bool, binding->schema->field_count);
    for (size_t i = 0; i < binding->schema->field_count; i++)
        is_key[i] = (rows->merge && rows->merge->is_key[i]) ||
                    delta_names_have(rows->required.partition_columns, binding->schema->fields[i].name);
    return is_key;
}

static struct sink *sink_bind(const struct connector_binding *binding) {
    const struct delta_sink_options *options = binding->options;
    struct table_sink *sink = ARENA_NEW(binding->arena, struct table_sink);
    *sink =
        (struct table_sink){.node = binding->node, .rows.zone = binding->zone, .wishes = delta_upkeep_wishes(binding)};
    struct delta_rows *rows = &sink->rows;
    if (!storage_bind(&sink->place, &options->storage, binding->arena, binding->diagnostics)) return NULL;
    if (options->merge && !(rows->merge = merge_bind(binding, options->merge))) return NULL;
    sink->mode = rows->merge ? DELTA_MERGES : binding->mode == MODE_COMPLETE ? DELTA_REPLACES : DELTA_APPENDS;
    rows->stream = (struct delta_stream){rescuer_bind(binding),
                                         rows->merge ? rows->merge->shape : (struct merge_shape){binding->schema}};
    bool valid = delta_requirements_bind(&rows->required, binding, rows->stream.shape.schema);
    rows->required.columns.widens =
        rows->stream.rescuer && sink->mode == DELTA_REPLACES && rows->required.columns.may_add;
    sink->spooled.base = (struct sink){.type = &delta_sink,
                                       .identity = arena_printf(binding->arena, "Delta table %s", sink->place.root),
                                       .local_path = sink->place.capabilities & STORE_POSIX ? sink->place.root : NULL,
                                       .update_needs = rows->merge ? NULL : "`merge`",
                                       .merges = rows->merge != NULL,
                                       .is_key = keys_of(rows, binding)};
    sink->spooled.rescuer = rows->stream.rescuer;
    return check_columns(sink, binding) && valid ? &sink->spooled.base : NULL;
}

static bool sink_check(const struct sink *base, struct arena *arena, const struct fit **fit, struct error *err) {
    const struct table_sink *sink = (const struct table_sink *)base;
    AUTO_DELTA_PEEK struct delta_peek table = delta_peek_open(&sink->place);
    struct delta_target target = {arena};
    if (!table.snapshot || delta_target_fit(&target, &sink->rows, table.snapshot, err)) {
        *fit = target.fit;
        return true;
    }
    err->pos = delta_blame_option(&sink->rows, table.snapshot, sink->node, err);
    return error_prefix(err, "%s", sink->place.root);
}

static void sink_warn(const struct sink *base, struct diagnostics *diagnostics) {
    const struct table_sink *sink = (const struct table_sink *)base;
    const struct node *properties = node_get(sink->node, "table_properties");
    if (!properties) return;
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_DELTA_PEEK struct delta_peek table = delta_peek_open(&sink->place);
    for (size_t i = 0; table.snapshot && i < properties->count; i++) {
        const char *warning = delta_unset_property_warning(table.snapshot, properties->entries[i], arena);
        if (warning) diagnose_warning(diagnostics, properties->entries[i].key->pos, "%s", warning);
    }
}

static void sink_explain(const struct sink *base, struct sink_facts *facts) {
    const struct table_sink *sink = (const struct table_sink *)base;
    AUTO_DELTA_PEEK struct delta_peek table = delta_peek_open(&sink->place);
    delta_explain(&sink->rows.required, sink->wishes, table.snapshot, facts);
}

static const struct rehearsal *sink_rehearse(struct sink *base, const struct connector_context *context,
                                             struct arena *arena, struct error *err) {
    struct table_sink *sink = (struct table_sink *)base;
    rescuer_open(sink->spooled.rescuer, context);
    return delta_rehearse(&sink->rows, arena, err);
}

static void target_free(struct delta_target *target) {
    if (target) arena_free(target->arena);
}

/* Makes the target for later batches, from the table as it was last seen. */
static bool refit(struct table_sink *sink, struct error *err) {
    struct arena *arena = arena_new();
    struct delta_target *target = arena_copy(arena, &(struct delta_target){arena}, sizeof *target);
    bool fits = delta_target_fit(target, &sink->rows, sink->publisher.snapshot, err) ||
                error_prefix(err, "%s", sink->place.root);
    if (fits) sink->fitted_since = sink->publisher.snapshot->defined_since;
    target_free(fits ? atomic_exchange(&sink->next_target, target) : target);
    return fits;
}

static void warn_of_unset_properties(const struct table_sink *sink, const struct connector_context *context) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct node *properties = node_get(sink->node, "table_properties");
    for (size_t i = 0; properties && i < properties->count; i++) {
        const char *warning = delta_unset_property_warning(sink->publisher.snapshot, properties->entries[i], arena);
        if (warning) report(context->reporter, REPORT_WARNING, "sink '%s': %s", context->id, warning);
    }
}

static bool sink_open(struct sink *base, const struct connector_context *context, const struct sink_recovery *recovery,
                      struct error *err) {
    struct table_sink *sink = (struct table_sink *)base;
    sink->rows.stream.is_strict = recovery->published.batch_id < 0 && recovery->pending.batch_id < 0;
    sink->next_identity = 0;
    sink->storage = storage_open(&sink->place, context->stopping, err);
    if (!sink->storage) return false;
    storage_set_room(sink->storage, context->room);
    if (!publisher_open(&sink->publisher, sink->storage, &sink->place, sink->rows.zone, context, err) ||
        !spooled_open(base, context, recovery, err))
        return false;
    warn_of_unset_properties(sink, context);
    sink->upkeep =
        upkeep_new(sink->publisher.snapshot, context, sink->rows.zone, sink->wishes, sink->rows.merge != NULL);
    return refit(sink, err);
}

static void drop_writer(struct table_sink *sink) {
    lake_writer_free(sink->writer);
    sink->writer = NULL;
}

static void sink_begin(struct sink *base, struct commit_marker marker) {
    struct table_sink *sink = (struct table_sink *)base;
    drop_writer(sink);
    struct delta_target *next = atomic_exchange(&sink->next_target, NULL);
    if (next) {
        target_free(sink->target);
        sink->target = next;
    }
    sink->first_identity = MAX(sink->next_identity, sink->target->layout->schema->rules.next_identity);
    sink->next_identity = sink->first_identity;
    if (sink->rows.merge) {
        spooled_begin(base, marker);
        return;
    }
    sink->writer = lake_writer_new(sink->storage, sink->target->layout, storage_room(sink->storage));
    lake_writer_tag(sink->writer, batch_tag_text(batch_tag_of(sink->publisher.app_id, marker.batch_id)).text);
}

static bool sink_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **chunk) {
    struct table_sink *sink = (struct table_sink *)base;
    const struct delta_target *target = sink->target;
    if (sink->rows.merge) {
        /* A rule may refuse a change only when it meets the stored row, and its reject needs an origin then. */
        *chunk = row_record_make(piece->arena, delta_target_admit_changes(target, sink->rows.merge, piece, batch),
                                 lake_has_rules(&target->layout->schema->rules));
        return true;
    }
    lake_writer_help(sink->writer);
    const struct batch *rows = delta_target_admit_rows(target, ROWS_APPENDED, piece, batch, &sink->next_identity);
    *chunk = lake_encode(target->layout, piece->arena, piece, rows, rows->selection);
    return true;
}

static bool sink_append(struct sink *base, void *chunk, struct error *err) {
    struct table_sink *sink = (struct table_sink *)base;
    return sink->rows.merge ? spooled_append(base, chunk, err) : lake_writer_append(sink->writer, chunk, err);
}

/* Finds another writer's change to the table before the batch commits, while the batch can still be computed again. */
static bool check_table(struct table_sink *sink, struct delta_receipt *receipt, struct arena *arena,
                        struct error *err) {
    const struct delta_snapshot *snapshot = sink->publisher.snapshot;
    const struct lake_schema *staged = receipt->staged_schema;
    struct delta_definition now;
    if (!publisher_refresh(&sink->publisher, err)) return false;
    if (delta_define(snapshot, &receipt->required, arena, &now, err) &&
        delta_takes_as_staged(delta_named_as_staged(now.schema, staged->type, arena), staged)) {
        if (snapshot->version >= 0)
            receipt->required.columns.known_id = delta_last_field_id(snapshot->metadata, snapshot->schema);
        /* If this batch's identity numbers are taken, it will get those after the table's, and the next must not. */
        sink->next_identity =
            saturating_add(sink->next_identity, MAX(now.schema->rules.next_identity - sink->first_identity, 0));
        return true;
    }
    /* If the rows can be fitted to the table as it is now, the next `open` does so. */
    if (refit(sink, err))
        error_set(err, ERR_TRANSIENT, "another writer has changed the columns or the constraints of %s",
                  sink->place.root);
    return false;
}

static bool sink_stage(struct sink *base, struct buffer *out, struct error *err) {
    struct table_sink *sink = (struct table_sink *)base;
    AUTO_ARENA struct arena *arena = arena_new();
    const struct delta_definition *definition = &sink->target->definition;
    struct delta_receipt receipt = {sink->mode, sink->rows.required, definition->schema, .files.arena = arena};
    if (sink->next_identity > sink->first_identity)
        receipt.identities =
            (struct staged_identities){row_rules_draws(sink->target->rules), sink->first_identity, sink->next_identity};
    receipt.required.columns.type = definition->schema->type;
    receipt.required.columns.is_written = true;
    receipt.required.optional_columns = sink->target->optional_columns;
    receipt.required.partition_columns = definition->metadata.partition_columns;
    struct buffer changes = {.arena = arena};
    bool staged = sink->rows.merge
                      ? merge_stage(sink->target->merge, &sink->spooled.spool, &changes, err)
                      : lake_writer_finish(sink->writer, sink->publisher.context->pool, &receipt.files, err);
    drop_writer(sink);
    if (!staged || (!changes.length && !receipt.files.count && sink->mode != DELTA_REPLACES)) return staged;
    CRASH_POINT("delta_staged");
    if (!check_table(sink, &receipt, arena, err)) {
        lake_discard(sink->storage, &receipt.files);
        return false;
    }
    receipt.staged_ms = lake_now_ms();
    receipt.changes = buffer_str(&changes);
    delta_receipt_write(&receipt, &definition->metadata, out);
    return true;
}

static bool sink_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    struct table_sink *sink = (struct table_sink *)base;
    if (!publisher_publish(&sink->publisher, &sink->spooled.spool, marker, receipt, err)) return false;
    const struct delta_snapshot *snapshot = sink->publisher.snapshot;
    base->cost = sink->publisher.cost.batch;
    upkeep_after_commit(sink->upkeep, snapshot, sink->publisher.cost, base->catches_up);
    return snapshot->defined_since == sink->fitted_since || refit(sink, err);
}

static int64_t sink_tend(struct sink *base) {
    const struct table_sink *sink = (struct table_sink *)base;
    return upkeep_tend(sink->upkeep, sink->publisher.snapshot);
}

static void sink_close(struct sink *base) {
    struct table_sink *sink = (struct table_sink *)base;
    drop_writer(sink);
    upkeep_free(sink->upkeep);
    publisher_close(&sink->publisher);
    spooled_close(base);
    target_free(sink->target);
    target_free(atomic_exchange(&sink->next_target, NULL));
    storage_close(sink->storage);
    sink->upkeep = NULL;
    sink->target = NULL;
    sink->storage = NULL;
}

const struct sink_type delta_sink = {
    .name = "delta",
    .doc = "Appends to, replaces or merges into a Delta Lake table, with one commit for each batch, exactly once.",
    .options = delta_sink_option_defs,
    .options_size = sizeof(struct delta_sink_options),
    .modes = 1U << MODE_APPEND | 1U << MODE_UPDATE | 1U << MODE_COMPLETE,
    .capabilities = SINK_PACED | SINK_OVERLAPS | SINK_EXACTLY_ONCE,
    .bind = sink_bind,
    .check = sink_check,
    .warn = sink_warn,
    .explain = sink_explain,
    .rehearse = sink_rehearse,
    .open = sink_open,
    .begin = sink_begin,
    .encode = sink_encode,
    .append = sink_append,
    .stage = sink_stage,
    .publish = sink_publish,
    .release = spooled_release,
    .tend = sink_tend,
    .close = sink_close,
};

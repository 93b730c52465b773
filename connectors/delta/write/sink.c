/*
 * The `delta` sink: its options, and a batch's rows as far as their files or, for a merge, the spool.
 *
 * Two sides may run at once. The writing side (`begin`, `encode`, `append`) owns `target` and `writer`. The publishing
 * side (`publish`, `release`) owns `publisher`, `upkeep` and `fitted_schema`. `stage` runs alone, and uses both. When
 * `publish` finds that the table's columns have changed, it leaves a new target in `next_target`, and a later `begin`
 * takes it. A batch that began before that keeps the old target. That is no different from a change that another
 * writer makes in the middle of a batch, and `stage` checks the batch against the table in both cases. The sink's own
 * changes need no new target, because a target describes the table as it will be after them.
 */
#include "connectors/common/lake/conform.h"
#include "connectors/common/lake/file_writer.h"
#include "connectors/common/lake/merge_fit.h"
#include "connectors/common/lake/partition.h"
#include "connectors/common/staging/row_spool.h"
#include "connectors/common/staging/spooled_sink.h"
#include "connectors/delta/write/drift.h"
#include "connectors/delta/write/publish.h"
#include "connectors/delta/write/receipt.h"
#include "connectors/delta/write/upkeep.h"
#include "core/base/crash_point.h"

extern const struct sink_type delta_sink;

struct sink_options {
    struct storage_options storage;
    struct snippet_list partition_by;
    const struct merge_options *merge;
    bool merge_schema, change_feed, auto_compact, auto_vacuum;
};

static const struct option_def option_defs[] = {
    {.name = "Storage",
     .type = OPT_GROUP,
     .offset = offsetof(struct sink_options, storage),
     .table = storage_option_defs},
    {.name = "partition_by",
     .type = OPT_LIST,
     .offset = offsetof(struct sink_options, partition_by),
     .doc = "The partition columns of a new table. One that exists keeps its own, and these must then be the same."},
    MERGE_OPTION(offsetof(struct sink_options, merge)),
    {.name = "merge_schema",
     .type = OPT_BOOL,
     .offset = offsetof(struct sink_options, merge_schema),
     .doc = "Adds the columns and fields that the table lacks, where otherwise the pipeline stops, or an inferred one "
            "is rescued. By default it is on "
            "when a source infers its schema."},
    {.name = "change_feed",
     .type = OPT_BOOL,
     .offset = offsetof(struct sink_options, change_feed),
     .doc = "Turns on the table's change data feed, so that readers can follow updates and deletes."},
    {.name = "auto_compact",
     .type = OPT_BOOL,
     .offset = offsetof(struct sink_options, auto_compact),
     .fallback = "true",
     .doc = "Joins a partition's small files in the background, once there are 50."},
    {.name = "auto_vacuum",
     .type = OPT_BOOL,
     .offset = offsetof(struct sink_options, auto_vacuum),
     .doc = "Deletes, in the background, the files that only versions older than the table's retention need. By "
            "default it is on for a table that weir has created."},
    {0},
};

/* How rows are written for one schema of the table. It is read-only, and lives in its own arena. */
struct target {
    struct arena *arena;
    struct delta_definition definition; /* Of the table once it has taken the sink's rows. */
    const struct lake_layout *layout;
    const struct fit *fit;     /* NULL unless the stream has drifted from the table. */
    const struct merge *merge; /* The sink's, of fitted changes. */
};

struct table_sink {
    struct spooled_sink spooled; /* Only a merge uses the spool. */
    const struct sink_options *options;
    struct storage_place place;
    const struct time_zone *zone;
    enum delta_write_mode mode;
    const struct merge *merge;
    struct delta_requirements required;
    struct delta_stream stream;
    struct upkeep_wishes wishes;

    /* From `open` on. */
    struct storage *storage;
    struct target *target;
    struct lake_writer *writer; /* Of this batch, unless it merges. */
    struct target *_Atomic next_target;
    struct publisher publisher;
    struct upkeep *upkeep;
    const char *fitted_schema; /* The schema JSON of the newest target, in whose arena it lives. */
};

static bool check_columns(const struct table_sink *sink, const struct connector_binding *binding) {
    struct delta_requirements required = sink->required;
    (void)delta_resolve_drift(&sink->stream, NULL, &required, binding->arena);
    const struct type *schema = required.columns.type;
    struct error err;
    bool valid = true;
    for (size_t i = 0; i < schema->field_count; i++)
        if (!delta_check_field(schema->fields[i], &err))
            valid = diagnose(binding->diagnostics, node_pos(binding->node, "from"), "%s", err.message);
    if (!parquet_layout_new(binding->arena, schema, NULL, PARQUET_SNAPPY, &err))
        valid = diagnose(binding->diagnostics, node_pos(binding->node, "from"), "%s", err.message);
    if (sink->required.change_feed && !delta_check_feed_names(schema, &err))
        valid = diagnose(binding->diagnostics, node_pos(binding->node, "change_feed"), "%s", err.message);
    return valid;
}

static bool bind_partitions(struct table_sink *sink, const struct connector_binding *binding) {
    const struct type *schema = sink->required.columns.type;
    struct connector_binding of_table = *binding;
    of_table.schema = schema;
    struct partitioning partitioning;
    if (!partitioning_bind(&partitioning, sink->options->partition_by, "", &of_table)) return false;
    const char **names = ARENA_ARRAY(binding->arena, const char *, partitioning.count);
    for (size_t i = 0; i < partitioning.count; i++) names[i] = schema->fields[partitioning.columns[i]].name;
    sink->required.partition_columns = (struct delta_names){names, partitioning.count};
    bool *is_key = ARENA_ARRAY(binding->arena, bool, binding->schema->field_count);
    for (size_t i = 0; i < binding->schema->field_count; i++)
        is_key[i] = (sink->merge && sink->merge->is_key[i]) ||
                    delta_names_have(sink->required.partition_columns, binding->schema->fields[i].name);
    sink->spooled.base.is_key = is_key;
    return true;
}

static enum upkeep_wish wish_of(const struct node *node, const char *option, bool is_on) {
    return !node_get(node, option) ? UPKEEP_AS_TABLE : is_on ? UPKEEP_ON : UPKEEP_OFF;
}

static struct sink *sink_bind(const struct connector_binding *binding) {
    const struct sink_options *options = binding->options;
    struct table_sink *sink = ARENA_NEW(binding->arena, struct table_sink);
    *sink = (struct table_sink){.options = options, .zone = binding->zone};
    if (!storage_bind(&sink->place, &options->storage, binding->arena, binding->diagnostics)) return NULL;
    if (options->merge && !(sink->merge = merge_bind(binding, options->merge))) return NULL;
    sink->mode = sink->merge ? DELTA_MERGES : binding->mode == MODE_COMPLETE ? DELTA_REPLACES : DELTA_APPENDS;
    sink->required = (struct delta_requirements){
        .columns = {.type = sink->merge ? sink->merge->shape.schema : binding->schema,
                    .may_add =
                        node_get(binding->node, "merge_schema") ? options->merge_schema : binding->schema_is_inferred},
        .change_feed = options->change_feed,
        .removes_rows = sink->mode != DELTA_APPENDS};
    sink->spooled.base = (struct sink){.type = &delta_sink,
                                       .identity = arena_printf(binding->arena, "Delta table %s", sink->place.root),
                                       .local_path = sink->place.capabilities & STORE_POSIX ? sink->place.root : NULL,
                                       .update_needs = sink->merge ? NULL : "`merge`",
                                       .merges = sink->merge != NULL};
    sink->spooled.rescuer = rescuer_bind(binding);
    sink->required.columns.widens =
        sink->spooled.rescuer && sink->mode == DELTA_REPLACES && sink->required.columns.may_add;
    sink->stream = (struct delta_stream){sink->spooled.rescuer,
                                         sink->merge ? sink->merge->shape : (struct merge_shape){binding->schema}};
    sink->wishes = (struct upkeep_wishes){
        sink->mode == DELTA_REPLACES ? UPKEEP_OFF : wish_of(binding->node, "auto_compact", options->auto_compact),
        wish_of(binding->node, "auto_vacuum", options->auto_vacuum)};
    bool valid = bind_partitions(sink, binding);
    return check_columns(sink, binding) && valid ? &sink->spooled.base : NULL;
}

/* Fills the rest of a target in its arena, or says why the table refuses the sink's rows. */
static bool fit_target(const struct table_sink *sink, const struct delta_snapshot *snapshot, struct target *target,
                       struct error *err) {
    const struct delta_definition *definition = &target->definition;
    struct delta_requirements required = sink->required;
    target->fit = delta_resolve_drift(&sink->stream, snapshot, &required, target->arena);
    if (sink->merge) target->merge = merge_as(target->arena, sink->merge, required.columns.type);
    if (delta_define(snapshot, &required, target->arena, &target->definition, err) &&
        (!sink->merge || merge_check_columns(&target->merge->shape, definition->schema, err)))
        target->layout = lake_layout_new(definition->schema, false, target->arena, err);
    return target->layout || error_prefix(err, "%s", sink->place.root);
}

static bool sink_check(const struct sink *base, struct arena *arena, const struct fit **fit, struct error *err) {
    const struct table_sink *sink = (const struct table_sink *)base;
    if (sink->place.capabilities & STORE_REMOTE) return true;
    struct error unread; /* `open` reports it. */
    struct storage *storage = storage_open(&sink->place, NULL, &unread);
    if (!storage) return true;
    struct delta_snapshot *snapshot = delta_snapshot_load(storage, DELTA_LATEST, &unread);
    struct target target = {arena};
    bool fits = !snapshot || fit_target(sink, snapshot, &target, err);
    *fit = target.fit;
    delta_snapshot_free(snapshot);
    storage_close(storage);
    return fits;
}

static void target_free(struct target *target) {
    if (target) arena_free(target->arena);
}

/* Makes the target for later batches, from the table as it was last seen. */
static bool refit(struct table_sink *sink, struct error *err) {
    struct arena *arena = arena_new();
    struct target *target = arena_copy(arena, &(struct target){arena}, sizeof *target);
    bool fits = fit_target(sink, sink->publisher.snapshot, target, err);
    if (fits) sink->fitted_schema = target->definition.metadata.schema;
    target_free(fits ? atomic_exchange(&sink->next_target, target) : target);
    return fits;
}

static bool sink_open(struct sink *base, const struct connector_context *context, const struct sink_recovery *recovery,
                      struct error *err) {
    struct table_sink *sink = (struct table_sink *)base;
    sink->stream.is_strict = recovery->published.batch_id < 0 && recovery->pending.batch_id < 0;
    sink->storage = storage_open(&sink->place, context->stopping, err);
    if (!sink->storage) return false;
    storage_set_room(sink->storage, context->room);
    if (!publisher_open(&sink->publisher, sink->storage, &sink->place, sink->zone, context, err) ||
        !spooled_open(base, context, recovery, err))
        return false;
    sink->upkeep = upkeep_new(sink->publisher.snapshot, context, sink->zone, sink->wishes);
    return refit(sink, err);
}

static void drop_writer(struct table_sink *sink) {
    lake_writer_free(sink->writer);
    sink->writer = NULL;
}

static void sink_begin(struct sink *base, struct commit_marker marker) {
    struct table_sink *sink = (struct table_sink *)base;
    drop_writer(sink);
    struct target *next = atomic_exchange(&sink->next_target, NULL);
    if (next) {
        target_free(sink->target);
        sink->target = next;
    }
    if (sink->merge)
        spooled_begin(base, marker);
    else
        sink->writer = lake_writer_new(sink->storage, sink->target->layout, storage_room(sink->storage));
}

static void *encode_changes(const struct table_sink *sink, struct piece *piece, const struct batch *batch) {
    const struct target *target = sink->target;
    struct batch *changes = merge_changes_of(sink->merge, piece, batch);
    if (target->fit) {
        const char **faults;
        changes = merge_fit_rows(target->fit, piece->arena, changes, target->merge->spooled, &faults);
        fit_reject(piece, batch, faults);
    }
    merge_admit(&target->merge->shape, target->layout->schema, piece, batch, changes);
    return row_record_make(piece->arena, changes, false);
}

static bool sink_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **chunk) {
    const struct table_sink *sink = (struct table_sink *)base;
    const struct lake_layout *layout = sink->target->layout;
    if (sink->merge) {
        *chunk = encode_changes(sink, piece, batch);
        return true;
    }
    lake_writer_help(sink->writer);
    const struct batch *rows = lake_conform(piece->arena, fit_or_reject(sink->target->fit, piece, batch), layout->type);
    *chunk = lake_encode(layout, piece->arena, piece, rows, lake_admit(layout, piece, rows, rows->selection));
    return true;
}

static bool sink_append(struct sink *base, void *chunk, struct error *err) {
    struct table_sink *sink = (struct table_sink *)base;
    return sink->merge ? spooled_append(base, chunk, err) : lake_writer_append(sink->writer, chunk, err);
}

/* Finds another writer's change to the table before the batch commits, while the batch can still be computed again. */
static bool check_table(struct table_sink *sink, const struct delta_requirements *written, struct arena *arena,
                        struct error *err) {
    struct delta_definition definition;
    if (!publisher_refresh(&sink->publisher, err)) return false;
    if (delta_define(sink->publisher.snapshot, written, arena, &definition, err)) return true;
    /* If the rows can be fitted to the table as it is now, the next `open` does so. */
    if (refit(sink, err))
        error_set(err, ERR_TRANSIENT, "another writer has changed the columns of %s", sink->place.root);
    return false;
}

static bool sink_stage(struct sink *base, struct buffer *out, struct error *err) {
    struct table_sink *sink = (struct table_sink *)base;
    AUTO_ARENA struct arena *arena = arena_new();
    const struct delta_definition *definition = &sink->target->definition;
    struct delta_receipt receipt = {sink->mode, sink->required, definition->metadata.schema, .files.arena = arena};
    receipt.required.columns.type = definition->schema->type;
    receipt.required.columns.is_written = true;
    receipt.required.partition_columns = definition->metadata.partition_columns;
    struct buffer changes = {.arena = arena};
    bool staged = sink->merge ? merge_stage(sink->target->merge, &sink->spooled.spool, &changes, err)
                              : lake_writer_finish(sink->writer, sink->publisher.context->pool, &receipt.files, err);
    drop_writer(sink);
    if (!staged || (!changes.length && !receipt.files.count && sink->mode != DELTA_REPLACES)) return staged;
    CRASH_POINT("delta_staged");
    if (!check_table(sink, &receipt.required, arena, err)) {
        lake_discard(sink->storage, &receipt.files);
        return false;
    }
    receipt.staged_ms = lake_now_ms();
    receipt.changes = buffer_str(&changes);
    delta_receipt_write(&receipt, out);
    return true;
}

static bool sink_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    struct table_sink *sink = (struct table_sink *)base;
    if (!publisher_publish(&sink->publisher, &sink->spooled.spool, marker, receipt, err)) return false;
    const struct delta_snapshot *snapshot = sink->publisher.snapshot;
    upkeep_after_commit(sink->upkeep, snapshot);
    return strcmp(snapshot->metadata->schema, sink->fitted_schema) == 0 || refit(sink, err);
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
    .options = option_defs,
    .options_size = sizeof(struct sink_options),
    .modes = 1U << MODE_APPEND | 1U << MODE_UPDATE | 1U << MODE_COMPLETE,
    .capabilities = SINK_PACED | SINK_OVERLAPS | SINK_EXACTLY_ONCE,
    .bind = sink_bind,
    .check = sink_check,
    .open = sink_open,
    .begin = sink_begin,
    .encode = sink_encode,
    .append = sink_append,
    .stage = sink_stage,
    .publish = sink_publish,
    .release = spooled_release,
    .close = sink_close,
};

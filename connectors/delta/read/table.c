/*
 * The `delta` table. Each plan moves its snapshot on, and notes the files that the commits add and remove. When rows
 * have changed, it offers those files as an update. A file under one deletion vector is a part.
 */
#include "connectors/delta/read/columns.h"
#include "connectors/delta/read/read.h"
#include "connectors/delta/read/scan.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "engine/table_parts.h"

#define RETRY_US US_PER_SECOND

struct table_options {
    struct storage_options storage;
    int64_t refresh_us;
};

static const struct option_def option_defs[] = {
    {.name = "Where",
     .type = OPT_GROUP,
     .offset = offsetof(struct table_options, storage),
     .table = storage_option_defs},
    {.name = "refresh",
     .type = OPT_DURATION,
     .offset = offsetof(struct table_options, refresh_us),
     .doc = "Looks for a new version at most this often. By default it does before each batch."},
    {0},
};

/* What the commits since the last load have made of each part that they name. */
struct changed_parts {
    struct name_index names;        /* Its arena holds the files too, and is NULL while there are none. */
    const struct lake_file **files; /* NULL for a part that is removed. */
};

struct delta_table {
    struct source base;
    struct storage_place place;
    int64_t refresh_us;
    const char *missing_message;
    const struct time_zone *zone;
    struct delta_columns columns;

    struct table_run {
        struct delta_snapshot *snapshot;
        struct delta_inputs inputs;
        struct delta_scan scan;
        struct table_parts *parts; /* Of the load that is under way. */
        struct changed_parts changed;
        bool can_update;       /* `changed` leads from the loaded rows to the snapshot's. */
        const char *why_whole; /* If it once did. */
        bool is_loaded;        /* With the rows of the snapshot. */
        int64_t next_poll_us;  /* On the steady clock. */
    } run;
};

static struct source *table_bind(const struct connector_binding *binding) {
    const struct table_options *options = binding->options;
    struct delta_table *table = ARENA_NEW(binding->arena, struct delta_table);
    if (!storage_bind(&table->place, &options->storage, binding->arena, binding->diagnostics) ||
        !delta_columns_bind(&table->columns, &table->base, &table->place, false, binding))
        return NULL;
    table->base.type = &delta_table;
    table->refresh_us = options->refresh_us;
    table->missing_message = arena_printf(
        binding->arena, "there is no Delta table at %s; create it, or correct the path", table->place.root);
    table->zone = binding->zone;
    return &table->base;
}

static bool table_open(struct source *base, const struct connector_context *context, const bool *needed,
                       struct error *err) {
    struct delta_table *table = (struct delta_table *)base;
    struct storage *storage = storage_open(&table->place, context->stopping, err);
    if (storage) storage_set_room(storage, (struct room){.beside = context->checkpoint_path});
    table->run =
        (struct table_run){.scan = {{storage, NULL, needed, table->zone}, table->place.capabilities & STORE_REMOTE}};
    delta_columns_open(&table->columns, needed);
    return storage;
}

static void drop_inputs(struct table_run *run) {
    delta_scan_clear(&run->scan);
    delta_inputs_free(&run->inputs);
}

static void forget_changes(struct table_run *run) {
    arena_free(run->changed.names.arena);
    run->changed = (struct changed_parts){0};
}

static void load_whole(struct table_run *run, const char *why) {
    if (run->can_update) run->why_whole = why;
    run->is_loaded = run->can_update = false;
    forget_changes(run);
}

static const char *part_name(const struct table_run *run, const struct lake_file *file, struct arena *arena) {
    AUTO_FREE char *root = storage_path(run->scan.reading.storage, "");
    return delta_file_key(str_of(root), file, arena);
}

static void note_file(struct table_run *run, const struct lake_file *file, bool is_added) {
    struct changed_parts *changed = &run->changed;
    if (!changed->names.arena) changed->names.arena = arena_new();
    AUTO_ARENA struct arena *scratch = arena_new();
    size_t known = changed->names.count;
    uint32_t number = name_index_add(&changed->names, str_of(part_name(run, file, scratch)));
    if (number == known) ARENA_PUSH(changed->names.arena, changed->files, known, NULL);
    changed->files[number] = is_added ? lake_file_copy_bare(changed->names.arena, file) : NULL;
    if (arena_used(changed->names.arena) > budget_share(8, SIZE_MAX))
        load_whole(run, "its commits have changed more files than memory_limit lets it note");
}

/* A commit that changes no row, such as a compaction, is applied with the next one that does. */
static bool note_action(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    struct table_run *run = context;
    if (action->kind == DELTA_METADATA && run->snapshot->defined_since == run->snapshot->version)
        load_whole(run, "its columns or properties have changed");
    if (action->kind != DELTA_ADD && action->kind != DELTA_REMOVE) return true;
    run->is_loaded &= !action->data_change;
    if (run->can_update) note_file(run, &action->file, action->kind == DELTA_ADD);
    return true;
}

static bool refresh(struct delta_table *table, struct offer *offer, struct error *err) {
    struct table_run *run = &table->run;
    bool reloaded = false;
    if (!run->snapshot) {
        run->snapshot = delta_snapshot_load(run->scan.reading.storage, DELTA_LATEST, err);
        if (!run->snapshot) return false;
    } else if (!delta_snapshot_update(run->snapshot, note_action, run, &reloaded, err)) {
        return false;
    }
    if (reloaded) load_whole(run, "its log no longer has the version that was loaded");
    if (run->snapshot->version >= 0) {
        delta_columns_accept(&table->columns, run->snapshot);
        return true;
    }
    offer->unreadable = table->missing_message;
    offer->retry_us = RETRY_US;
    return true;
}

static bool table_plan(struct source *base, struct offer *offer, struct error *err) {
    struct delta_table *table = (struct delta_table *)base;
    struct table_run *run = &table->run;
    drop_inputs(run);
    if (run->is_loaded && clock_steady_us() < run->next_poll_us) return true;
    run->next_poll_us = saturating_add(clock_steady_us(), table->refresh_us);
    if (!refresh(table, offer, err)) return false;
    offer->has_data = !run->is_loaded && !offer->unreadable;
    offer->is_update = run->can_update;
    return true;
}

static void list_changes(struct table_run *run, const struct lake_schema *view) {
    for (size_t i = 0; i < run->changed.names.count; i++) {
        if (run->changed.files[i])
            delta_inputs_keep(&run->inputs, (struct delta_input){*run->changed.files[i], view});
        else
            table_parts_remove(run->parts, run->changed.names.names[i].data);
    }
    delta_inputs_sort(&run->inputs, 0);
}

static bool table_list_parts(struct source *base, struct table_parts *parts, struct offer *offer, struct error *err) {
    struct delta_table *table = (struct delta_table *)base;
    struct table_run *run = &table->run;
    drop_inputs(run);
    run->parts = parts;
    if (table->columns.schema_change.length) return true;
    parts->version = run->snapshot->version;
    parts->why_whole = run->why_whole;
    run->inputs.arena = arena_new();
    const struct lake_schema *view =
        delta_columns_view(&table->columns, run->snapshot->schema, false, run->inputs.arena);
    if (parts->is_update)
        list_changes(run, view);
    else if (!delta_inputs_add_snapshot(&run->inputs, run->snapshot->storage, run->snapshot->version, view, err))
        return false;
    AUTO_ARENA struct arena *scratch = arena_new();
    for (size_t i = 0; i < run->inputs.count; i++, arena_reset(scratch)) {
        const struct lake_file *file = &run->inputs.items[i].file;
        table_parts_add(parts, part_name(run, file, scratch), file->time_ms, file->path);
    }
    delta_scan_offer(&run->scan, run->inputs.items, run->inputs.count, offer);
    return true;
}

static enum claim table_claim(struct source *base, struct piece *piece, void **work) {
    struct table_run *run = &((struct delta_table *)base)->run;
    enum claim claim = delta_scan_claim(&run->scan, piece, work);
    if (claim == CLAIM_PIECE) table_parts_note_piece(run->parts, run->scan.next, piece->number);
    if (claim != CLAIM_END) return claim;
    run->is_loaded = run->can_update = true;
    run->why_whole = NULL;
    forget_changes(run);
    return claim;
}

static bool table_infer(struct source *base, struct buffer *inferred, struct offer *offer, struct error *err) {
    struct delta_table *table = (struct delta_table *)base;
    if (!base->schema && !refresh(table, offer, err)) return false;
    buffer_append(inferred, table->columns.schema_change.data, table->columns.schema_change.length);
    return true;
}

static void table_close(struct source *base) {
    struct delta_table *table = (struct delta_table *)base;
    drop_inputs(&table->run);
    forget_changes(&table->run);
    delta_snapshot_free(table->run.snapshot);
    buffer_free(&table->columns.schema_change);
    storage_close(table->run.scan.reading.storage);
    table->run = (struct table_run){0};
}

const struct source_type delta_table = {
    .name = "delta",
    .doc = "The rows of a Delta table's latest version. After a commit it reads the files that were added.",
    .options = option_defs,
    .options_size = sizeof(struct table_options),
    .lag_unit = "files",
    .bind = table_bind,
    .open = table_open,
    .plan = table_plan,
    .list_parts = table_list_parts,
    .claim = table_claim,
    .read = delta_scan_read,
    .infer = table_infer,
    .close = table_close,
};

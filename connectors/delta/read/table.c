/* The `delta` table. Each plan moves its snapshot on, and offers all files again when a commit has changed rows. */
#include "connectors/delta/read/columns.h"
#include "connectors/delta/read/read.h"
#include "connectors/delta/read/scan.h"
#include "core/os/clock.h"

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
        bool is_loaded;       /* With the rows of the snapshot. */
        int64_t next_poll_us; /* On the steady clock. */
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
    table->run =
        (struct table_run){.scan = {{storage, NULL, needed, table->zone}, table->place.capabilities & STORE_REMOTE}};
    delta_columns_open(&table->columns, needed);
    return storage;
}

static void drop_inputs(struct table_run *run) {
    delta_scan_clear(&run->scan);
    arena_free(run->inputs.arena);
    run->inputs = (struct delta_inputs){0};
}

static bool note_action(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    bool is_file = action->kind == DELTA_ADD || action->kind == DELTA_REMOVE;
    if ((is_file && action->data_change) || action->kind == DELTA_METADATA)
        ((struct table_run *)context)->is_loaded = false;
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
    run->is_loaded &= !reloaded;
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
    if (!offer->has_data || table->columns.schema_change.length) return true;
    run->inputs.arena = arena_new();
    const struct lake_schema *view =
        delta_columns_view(&table->columns, run->snapshot->schema, false, run->inputs.arena);
    if (!delta_inputs_add_snapshot(&run->inputs, run->snapshot->storage, run->snapshot->version, view, err))
        return false;
    delta_scan_offer(&run->scan, run->inputs.items, run->inputs.count, offer);
    return true;
}

static enum claim table_claim(struct source *base, struct piece *piece, void **work) {
    struct table_run *run = &((struct delta_table *)base)->run;
    enum claim claim = delta_scan_claim(&run->scan, piece, work);
    run->is_loaded = claim == CLAIM_END;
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
    delta_snapshot_free(table->run.snapshot);
    buffer_free(&table->columns.schema_change);
    storage_close(table->run.scan.reading.storage);
    table->run = (struct table_run){0};
}

const struct source_type delta_table = {
    .name = "delta",
    .doc = "The rows of a Delta table's latest version. It is loaded again when a commit changes them.",
    .options = option_defs,
    .options_size = sizeof(struct table_options),
    .lag_unit = "files",
    .bind = table_bind,
    .open = table_open,
    .plan = table_plan,
    .claim = table_claim,
    .read = delta_scan_read,
    .infer = table_infer,
    .close = table_close,
};

#include "connectors/delta/write/restage.h"

#include "connectors/common/lake/conform.h"
#include "connectors/common/lake/rewrite.h"
#include "engine/refusals.h"

struct copy {
    const struct restaging *restaging;
    struct lake_writer *writer;
    int64_t clock_us;
    uint64_t slots_before;
};

/* Values that the rows brought stay. */
static void forget_identities(const struct restaging *restaging, struct batch *rows, struct arena *arena) {
    const struct staged_identities *drawn = &restaging->receipt->identities;
    const bool *draws = drawn->draws ? row_rules_draws(restaging->rules) : NULL;
    for (size_t i = 0; draws && i < rows->schema->field_count; i++) {
        if (!draws[i]) continue;
        const struct lake_supplied *identity = lake_supplied_of(&restaging->table->rules, i);
        const struct column *staged = rows->columns[i];
        rows->columns[i] = column_new(arena, staged->type, rows->size);
        FOR_EACH_ROW (row, rows->selection) {
            int128_t distance = (int128_t)staged->i64[row] - identity->start, number = distance / identity->step;
            if (distance % identity->step || number < drawn->first || number >= drawn->next)
                column_copy_value(arena, rows->columns[i], row, staged, row);
        }
    }
}

static bool copy_rows(void *context, const struct batch *staged, int64_t first_row, struct arena *arena,
                      struct error *err) {
    (void)first_row;
    struct copy *copy = context;
    const struct restaging *restaging = copy->restaging;
    struct batch *rows = lake_conform(arena, staged, restaging->named_as_staged->type);
    forget_identities(restaging, rows, arena);
    struct eval eval = {.arena = arena, .batch = rows, .clock_us = copy->clock_us};
    row_rules_apply(restaging->rules, ROWS_INSERTED, &eval, rows, restaging->next_identity);
    FOR_EACH_ROW (row, staged->selection) {
        struct refusal refusal = {copy->slots_before + row, .message = eval.failures ? eval.failures[row] : NULL};
        if (refusal.message && !refusals_add_row(restaging->context, staged, row, refusal, err)) return false;
    }
    copy->slots_before += staged->size;
    return lake_writer_add_rows(copy->writer, NULL, rows, rows->selection, arena, err);
}

bool delta_restage(const struct restaging *restaging, struct lake_files *out, struct error *err) {
    const struct connector_context *context = restaging->context;
    const struct delta_receipt *receipt = restaging->receipt;
    AUTO_ARENA struct arena *arena = arena_new();
    const struct lake_layout *layout = lake_layout_new(restaging->table, false, arena, err);
    if (!layout || !refusals_clear(context, err)) return false;
    AUTO_LAKE_WRITER struct lake_writer *writer =
        lake_writer_new(restaging->storage, layout, storage_room(restaging->storage));
    struct lake_reading staged = {restaging->storage, receipt->staged_schema, NULL, restaging->zone, context->stopping};
    struct copy copy = {restaging, writer, receipt->staged_ms * US_PER_MS};
    for (size_t i = 0; i < receipt->files.count; i++)
        if (!lake_visit_rows(&staged, &receipt->files.items[i], copy_rows, &copy, err)) return false;
    return kv_sync(context->kv, err) && lake_writer_finish(writer, context->pool, out, err);
}

#include "connectors/delta/write/rehearsal.h"

#include "connectors/common/lake/conform.h"
#include "connectors/common/lake/merge_fit.h"
#include "engine/op.h"

struct table_rehearsal {
    struct rehearsal base;
    struct delta_target target;
    const struct merge *merge; /* Or NULL. */
};

static struct selection admit_rows(const struct rehearsal *base, struct piece *piece, const struct batch *batch) {
    const struct delta_target *target = &((const struct table_rehearsal *)base)->target;
    const struct batch *fitted = fit_or_reject(target->fit, piece, guard_filter(&target->guard, piece, batch));
    struct batch *rows = lake_conform(piece->arena, fitted, target->layout->type);
    struct eval eval = op_eval(piece, rows);
    /* No file is encoded, so the rules must also find what Parquet forbids. A new table has no identity column. */
    row_rules_apply(target->rules, ROWS_INSERTED, &eval, rows, NULL);
    FOR_EACH_ROW (row, fitted->selection)
        if (eval.failures && eval.failures[row]) piece_reject_row(piece, batch, row, REJECT_SINK, eval.failures[row]);
    return rows->selection;
}

static struct selection admit_changes(const struct rehearsal *base, struct piece *piece, const struct batch *batch) {
    const struct table_rehearsal *rehearsal = (const struct table_rehearsal *)base;
    const struct delta_target *target = &rehearsal->target;
    struct batch *changes = merge_changes_of(rehearsal->merge, piece, batch);
    const char **faults = NULL;
    if (target->fit) changes = merge_fit_rows(target->fit, piece->arena, changes, target->merge->spooled, &faults);
    if (faults) fit_reject(piece, batch, faults);
    merge_admit(&target->merge->shape, target->layout->schema, target->rules, piece, batch, changes);
    return changes->selection;
}

const struct rehearsal *delta_rehearse(const struct delta_rows *rows, struct arena *arena, struct error *err) {
    struct table_rehearsal *rehearsal = ARENA_NEW(arena, struct table_rehearsal);
    *rehearsal = (struct table_rehearsal){{rows->merge ? admit_changes : admit_rows}, {arena}, rows->merge};
    const struct delta_snapshot no_table = {.version = -1};
    return delta_target_fit(&rehearsal->target, rows, &no_table, err) ? &rehearsal->base : NULL;
}

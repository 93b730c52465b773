#include "connectors/delta/write/rehearsal.h"

struct table_rehearsal {
    struct rehearsal base;
    struct delta_target target;
    const struct merge *merge; /* Or NULL. */
};

static struct selection admit(const struct rehearsal *base, struct piece *piece, const struct batch *batch) {
    const struct table_rehearsal *rehearsal = (const struct table_rehearsal *)base;
    if (rehearsal->merge)
        return delta_target_admit_changes(&rehearsal->target, rehearsal->merge, piece, batch)->selection;
    /* No file is encoded, so the rules must also find what Parquet forbids. A new table has no identity column. */
    return delta_target_admit_rows(&rehearsal->target, ROWS_INSERTED, piece, batch, NULL)->selection;
}

const struct rehearsal *delta_rehearse(const struct delta_rows *rows, struct arena *arena, struct error *err) {
    struct table_rehearsal *rehearsal = ARENA_NEW(arena, struct table_rehearsal);
    *rehearsal = (struct table_rehearsal){{admit}, {arena}, rows->merge};
    const struct delta_snapshot no_table = {.version = -1};
    return delta_target_fit(&rehearsal->target, rows, &no_table, err) ? &rehearsal->base : NULL;
}

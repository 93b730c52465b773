#include "connectors/common/database/row_slab.h"

#include "config/size_text.h"
#include "core/data/batch.h"

#define MOST_SLAB_BYTES ((size_t)4 << 20)
/* What a value takes in a column, at most. */
#define SLOT_BYTES (sizeof(struct str) + 1)

struct row_slab row_slab_new(struct arena *arena, const struct type *schema, const bool *needed,
                             const char *const *names) {
    struct row_slab slab = {arena, ARENA_ARRAY(arena, struct column *, schema->field_count), names};
    size_t bytes = budget_share(32, MOST_SLAB_BYTES);
    slab.most_rows = (uint32_t)MIN(bytes / (MAX(schema->field_count, 1) * SLOT_BYTES) + 1, BATCH_ROWS);
    for (size_t i = 0; i < schema->field_count; i++)
        if (needed[i]) slab.columns[slab.column_count++] = column_new(arena, schema->fields[i].type, slab.most_rows);
    slab.full_at = arena_used(arena) + bytes;
    slab.largest_row = row_slab_largest_row();
    return slab;
}

bool row_slab_refuse_row(struct error *err) {
    return error_set(err, ERR_FATAL,
                     "a row is larger than %s, the most that memory_limit (%s) allows; raise that, or leave the row "
                     "or its large column out with a `query`",
                     size_text((int64_t)row_slab_largest_row()).text,
                     size_text((int64_t)budget_limit(budget_current())).text);
}

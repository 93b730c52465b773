#include "engine/large_rows.h"

#include "config/size_text.h"
#include "core/data/row_codec.h"

static size_t encoded_size(struct selection rows, struct column *const *columns, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += values_encoded_size(columns[i], rows);
    return total;
}

bool keyed_refuse_row(const struct op *op, struct piece *piece, const struct batch *batch, uint32_t row, size_t bytes) {
    const char *why =
        arena_printf(piece->arena,
                     "would take %s in the step's state, and memory_limit (%s) allows %s for one row; raise "
                     "that, or leave out or hash its large columns",
                     size_text((int64_t)bytes).text, size_text((int64_t)budget_limit(budget_current())).text,
                     size_text((int64_t)keyed_largest_row()).text);
    if (!batch->origin) return error_set(piece->err, ERR_FATAL, "step '%s': a row %s", op->id, why);
    piece_reject_row(piece, batch, row, REJECT_ERROR, arena_printf(piece->arena, "it %s", why));
    return true;
}

bool keyed_refuse_large(const struct op *op, struct piece *piece, const struct batch *batch, struct selection *rows,
                        struct column *const *columns, size_t column_count) {
    size_t most = keyed_largest_row();
    if (LIKELY(encoded_size(*rows, columns, column_count) <= most)) return true;
    uint32_t *kept = arena_alloc(piece->arena, rows->count * sizeof(*kept)), count = 0;
    FOR_EACH_ROW (row, *rows) {
        size_t bytes = encoded_size((struct selection){&row, 1}, columns, column_count);
        if (bytes <= most)
            kept[count++] = row;
        else if (!keyed_refuse_row(op, piece, batch, row, bytes))
            return false;
    }
    *rows = (struct selection){kept, count};
    return true;
}

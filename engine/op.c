#include "engine/op.h"

#include "core/time/interval_text.h"
#include "core/time/time_text.h"

const struct type *op_visible_columns(const struct op *op, struct arena *arena) {
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < op->schema->field_count; i++)
        if (!op->traits[i].hidden) ARENA_PUSH(arena, fields, count, op->schema->fields[i]);
    return type_struct(arena, fields, count);
}

void op_prune_passing(struct op *op, struct arena *arena) {
    (void)arena;
    for (size_t i = 0; i < op->input_count; i++) {
        struct op *input = op->inputs[i];
        for (size_t column = 0; column < input->schema->field_count; column++)
            input->needed[column] |= op->needed[column];
    }
}

const struct expr *op_trace_passing(const struct op *op, size_t input, size_t column, struct arena *arena) {
    const struct type *schema = op->inputs[input]->schema;
    return column < schema->field_count ? expr_column(arena, column, schema->fields[column].type) : NULL;
}

void op_free_arena(struct op *op) { arena_free(op->run->arena); }

bool op_push_passing(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    return op_emit(op, piece, batch);
}

const struct batch *batch_of_rows(struct arena *arena, const struct batch *batch, struct selection rows) {
    struct batch *part = batch_descend(arena, batch, batch->schema, rows.rows, rows.count);
    for (size_t i = 0; i < batch->schema->field_count; i++)
        if (batch->columns[i]) part->columns[i] = column_gather(arena, batch->columns[i], rows.rows, rows.count);
    return part;
}

bool op_push_halves(struct op *op, struct piece *piece, size_t input, const struct eval *eval) {
    arena_rewind(piece->arena, eval->arena_mark);
    struct selection rows = eval->batch->selection;
    const struct selection halves[] = {{rows.rows, rows.count / 2},
                                       {rows.rows + rows.count / 2, rows.count - rows.count / 2}};
    for (size_t i = 0; i < COUNT_OF(halves); i++) {
        if (!halves[i].count) continue;
        /* Reclaiming as the input would drains this operator too. */
        if (!piece_keep_going(piece) ||
            !op->type->push(op, piece, input, batch_of_rows(piece->arena, eval->batch, halves[i])) ||
            !op_reclaim(op->inputs[input], piece, eval->arena_mark))
            return false;
    }
    return true;
}

bool drain_in_order(struct op *op, struct piece *piece, bool last,
                    bool (*apply)(struct op *op, struct piece *piece, void *item)) {
    if (last && op_park_if_early(op, piece)) return true;
    size_t count;
    void **items = op_take_deferred(op, piece, &count);
    if (!piece_await(piece, &op->run->turns[0], piece->number)) return false;
    for (size_t i = 0; i < count; i++)
        if (!apply(op, piece, items[i])) return false;
    if (last) turn_pass(&op->run->turns[0]);
    return true;
}

struct selection op_reject_failures(struct piece *piece, const struct eval *eval, struct selection rows) {
    if (!eval->failures) return rows;
    uint32_t *kept = arena_alloc(piece->arena, rows.count * sizeof(*kept));
    uint32_t count = 0;
    FOR_EACH_ROW (row, rows) {
        if (eval->failures[row])
            piece_reject_row(piece, eval->batch, row, REJECT_ERROR, eval->failures[row]);
        else
            kept[count++] = row;
    }
    return (struct selection){kept, count};
}

void op_reject_late(const struct op *op, struct piece *piece, const struct batch *batch, uint32_t row, const char *what,
                    int64_t time_us) {
    const char *message = arena_printf(piece->arena, "%s, %s, is not after the watermark, %s; it is late by %s", what,
                                       instant_text(time_us).text, instant_text(op->run->late_us).text,
                                       duration_text(saturating_add(op->run->late_us, -MAX(time_us, -INT64_MAX))).text);
    piece_reject_row(piece, batch, row, REJECT_LATE, message);
}

struct selection op_reject_late_times(const struct op *op, struct piece *piece, const struct batch *batch,
                                      struct selection rows, const struct column *times, const char *what) {
    int64_t late_us = op->run->late_us;
    uint32_t *kept = arena_alloc(piece->arena, rows.count * sizeof(*kept)), count = 0;
    FOR_EACH_ROW (row, rows) {
        if (UNLIKELY(times->i64[row] <= late_us && times->valid[row]))
            op_reject_late(op, piece, batch, row, what, times->i64[row]);
        else
            kept[count++] = row;
    }
    return (struct selection){kept, count};
}

struct selection op_reject_late_rows(const struct op *op, struct piece *piece, const struct batch *batch,
                                     int time_column) {
    if (time_column < 0 || op->run->late_us == NO_WATERMARK) return batch->selection;
    const struct column *column = batch->columns[time_column], *times = event_times(column);
    return op_reject_late_times(op, piece, batch, batch->selection, times,
                                times == column ? "its time" : "its window's end");
}

struct instant_text instant_text(int64_t time_us) {
    struct instant_text instant;
    _Static_assert(sizeof(instant.text) > TIME_TEXT_MAX, "timestamp_put_iso needs its room");
    *timestamp_put_iso(instant.text, time_us, NULL, TIME_MICROS) = '\0';
    return instant;
}

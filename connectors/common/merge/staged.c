/*
 * From a sink's rows to staged changes. The receipt is the table's schema; as varints keep_deletes, and the key and
 * the sequence, each a count and its places; the number of hidden columns and, if any, their schema; and then the
 * spool's receipt. This is part of the checkpoint's format.
 */
#include "connectors/common/merge/staged.h"

#include "connectors/common/merge/fitting.h"
#include "connectors/common/staging/row_spool.h"
#include "core/base/varint.h"
#include "engine/op.h"

/* NULL when the row is a change that can be placed. */
static const char *null_fault(const struct merge *merge, struct arena *arena, const struct batch *changes,
                              uint32_t row) {
    const struct merge_shape *shape = &merge->shape;
    for (size_t i = 0; i < shape->key_count; i++)
        if (!changes->columns[shape->key[i]]->valid[row])
            return arena_printf(arena, "the merge key '%s' is null, so the change belongs to no row",
                                merge->spooled->fields[shape->key[i]].name);
    for (size_t i = 0; i < shape->sequence_count + merge->hidden_count; i++) {
        size_t place = merge->hidden_count ? shape->schema->field_count + i : shape->sequence[i];
        if (!changes->columns[place]->valid[row])
            return arena_printf(arena, "sequence_by '%s' is null, so the change has no place among the others",
                                merge->spooled->fields[place].name);
    }
    return NULL;
}

struct batch *merge_changes_of(const struct merge *merge, struct piece *piece, const struct batch *batch) {
    struct batch *changes = batch_reshape(piece->arena, batch, merge->spooled);
    size_t last = merge->spooled->field_count - 1;
    for (size_t i = 0; i < last; i++) changes->columns[i] = batch->columns[merge->inputs[i]];
    struct column *deletes = changes->columns[last] = column_new(piece->arena, type_of(TYPE_BOOLEAN), batch->size);

    struct selection rows = batch->selection;
    const struct column *condition = NULL;
    if (merge->delete_when) {
        struct eval eval = op_eval(piece, batch);
        condition = expr_eval(merge->delete_when, &eval, rows);
        rows = op_reject_failures(piece, &eval, rows);
    }
    uint32_t *kept = arena_alloc(piece->arena, rows.count * sizeof(*kept)), count = 0;
    FOR_EACH_ROW (row, rows) {
        const char *fault = null_fault(merge, piece->arena, changes, row);
        if (fault)
            piece_reject_row(piece, batch, row, REJECT_SINK, fault);
        else
            kept[count++] = row;
        column_set_i64(deletes, row, condition && condition->i64[row]);
    }
    changes->selection = (struct selection){kept, count};
    return changes;
}

static void put_places(struct buffer *out, const size_t *places, size_t count) {
    varint_append(out, count);
    for (size_t i = 0; i < count; i++) varint_append(out, places[i]);
}

bool merge_stage(const struct merge *merge, struct spool *spool, struct buffer *receipt, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer spooled = {.arena = arena};
    if (!spool_stage(spool, &spooled, err)) return false;
    if (!spooled.length) return true;
    const struct merge_shape *shape = &merge->shape;
    receipt_put_schema(receipt, shape->schema);
    varint_append(receipt, (uint64_t)merge->keep_deletes_us);
    put_places(receipt, shape->key, shape->key_count);
    put_places(receipt, shape->sequence, shape->sequence_count);
    varint_append(receipt, merge->hidden_count);
    if (merge->hidden_count)
        receipt_put_schema(
            receipt, type_struct(arena, merge->spooled->fields + shape->schema->field_count, merge->hidden_count));
    buffer_append(receipt, spooled.data, spooled.length);
    return true;
}

static uint64_t take_number(struct str *receipt) {
    uint64_t number = 0;
    return varint_take(receipt, &number) ? number : 0;
}

static const size_t *take_places(struct arena *arena, struct str *receipt, size_t *count) {
    *count = take_number(receipt);
    size_t *places = ARENA_ARRAY(arena, size_t, *count);
    for (size_t i = 0; i < *count; i++) places[i] = take_number(receipt);
    return places;
}

bool staged_merge_read(struct arena *arena, struct str receipt, struct staged_merge *staged, struct error *err) {
    struct merge_shape *shape = &staged->shape;
    shape->schema = receipt_take_schema(arena, &receipt, err);
    if (!shape->schema) return false;
    staged->keep_deletes_us = (int64_t)take_number(&receipt);
    shape->key = take_places(arena, &receipt, &shape->key_count);
    staged->order = shape->sequence = take_places(arena, &receipt, &shape->sequence_count);
    staged->order_count = shape->sequence_count;

    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < shape->schema->field_count; i++) ARENA_PUSH(arena, fields, count, shape->schema->fields[i]);
    if (take_number(&receipt)) {
        const struct type *hidden = receipt_take_schema(arena, &receipt, err);
        if (!hidden) return false;
        size_t *order = ARENA_ARRAY(arena, size_t, hidden->field_count);
        for (size_t i = 0; i < hidden->field_count; i++) {
            order[i] = count;
            ARENA_PUSH(arena, fields, count, hidden->fields[i]);
        }
        staged->order = order;
        staged->order_count = hidden->field_count;
    }
    ARENA_PUSH(arena, fields, count, (struct field){"deletes", type_of(TYPE_BOOLEAN)});
    staged->spooled = type_struct(arena, fields, count);
    staged->spool_receipt = receipt;
    return true;
}

struct staged_merge staged_merge_as(struct arena *arena, const struct staged_merge *staged, const struct type *held) {
    struct staged_merge fitted = *staged;
    fitted.shape = merge_shape_as(arena, &staged->shape, held);
    fitted.spooled = merge_spooled_as(arena, &staged->shape, staged->spooled, held);
    size_t *order = ARENA_ARRAY(arena, size_t, staged->order_count);
    for (size_t i = 0; i < staged->order_count; i++)
        order[i] = staged->shape.sequence_count ? fitted.shape.sequence[i] : held->field_count + i;
    fitted.order = order;
    return fitted;
}

struct column **columns_at(struct arena *arena, struct column *const *columns, const size_t *places, size_t count) {
    struct column **picked = ARENA_ARRAY(arena, struct column *, count);
    for (size_t i = 0; i < count; i++) picked[i] = columns[places[i]];
    return picked;
}

int columns_compare(struct column *const *a, uint32_t a_row, struct column *const *b, uint32_t b_row, size_t count) {
    int order = 0;
    for (size_t i = 0; i < count && !order; i++) order = column_compare(a[i], a_row, b[i], b_row);
    return order;
}

/*
 * Functions that pick one row's value: min, max, min_by, max_by, first, last, bool_and and bool_or. The row is picked
 * by a rank, such as y in max_by(x, y), or else by its place in the input. For min and max the rank is the result too.
 */
#include "core/data/inferred_column.h"
#include "core/data/row_codec.h"
#include "engine/aggregates/families.h"

/* How far ahead a loop over cells starts to load their blobs. */
#define CELLS_AHEAD 8

enum held_state { HELD_NOTHING, HELD_NULL, HELD_VALUE };

/*
 * The value picked so far. If its type maps to 64-bit integers in the same order it is held as one, and else encoded in
 * a blob.
 */
union held {
    int64_t number;
    struct {
        struct blob bytes;
        uint32_t state;
    };
};

/* The cell has one `union held` for each argument: the result, then the rank if that is another value. */
struct pick {
    struct accumulator_kind kind;
    bool ranked; /* By the last argument. */
    bool later_wins_ties;
    bool is_number[2];
};

/* One argument for a whole batch, in the form in which it is held. */
struct operand {
    const uint8_t *valid;
    const int64_t *numbers;
    const struct str *encoded;
};

struct candidate {
    bool valid;
    int64_t number;
    struct str encoded;
};

static bool fits_number(const struct type *type) {
    return type->layout == LAYOUT_I64 || type->layout == LAYOUT_F64 ||
           (type->id == TYPE_DECIMAL && type->precision <= 18);
}

static struct operand make_operand(struct arena *arena, struct column *column, struct selection rows, bool only_rank) {
    struct operand operand = {.valid = column->valid};
    if (!fits_number(column->type)) {
        operand.encoded = rows_encode(arena, &column, 1, rows, column->size, CODEC_EXACT);
    } else if (column->type->layout == LAYOUT_I64) {
        operand.numbers = column->i64;
    } else {
        int64_t *numbers = arena_alloc(arena, column->size * sizeof(*numbers));
        if (column->type->layout == LAYOUT_I128)
            FOR_EACH_ROW (row, rows) numbers[row] = (int64_t)column->i128[row];
        else
            FOR_EACH_ROW (row, rows)
                numbers[row] = double_to_rank(only_rank ? column->f64[row] + 0.0 : column->f64[row]);
        operand.numbers = numbers;
    }
    return operand;
}

static struct selection pick_prepare(const struct accumulator *self, struct eval *eval, struct selection rows,
                                     struct accumulator_input *input) {
    struct operand *operands = ARENA_ARRAY(eval->arena, struct operand, self->arg_count);
    for (size_t i = 0; i < self->arg_count; i++) operands[i] = make_operand(eval->arena, input->args[i], rows, i == 1);
    input->prepared = operands;
    return rows;
}

static struct blob_ref held_blob(const struct accumulator *self, struct cell cell, size_t index) {
    return (struct blob_ref){cell.entry, cell.offset + self->offset + (uint32_t)(index * sizeof(union held))};
}

static bool beats_held(const struct accumulator *self, struct cell cell, const struct candidate *candidates) {
    const struct pick *pick = self->settings;
    const union held *held = accumulator_state(self, cell);
    if (held->state == HELD_NOTHING) return true;
    size_t rank = self->arg_count - 1;
    int order = 0;
    if (pick->ranked && pick->is_number[rank]) {
        order = ORDER_OF(candidates[rank].number, held[rank].number);
    } else if (pick->ranked) {
        order =
            compare_encoded(self->args[rank]->type, candidates[rank].encoded, blob_str(held_blob(self, cell, rank)));
    }
    return order ? (order > 0) == (self->variant > 0) : pick->later_wins_ties;
}

static bool consider(const struct accumulator *self, struct cell cell, const struct candidate *candidates,
                     const struct heap *heap) {
    const struct pick *pick = self->settings;
    if (!beats_held(self, cell, candidates)) return true;
    for (size_t i = 0; i < self->arg_count; i++) {
        if (!pick->is_number[i] && !blob_assign(heap, held_blob(self, cell, i), candidates[i].encoded)) return false;
        union held *held = (union held *)accumulator_state(self, cell) + i;
        if (pick->is_number[i]) held->number = candidates[i].number;
        held->state = candidates[i].valid ? HELD_VALUE : HELD_NULL;
    }
    return true;
}

static bool pick_update(const struct accumulator *self, const struct accumulator_input *input, const struct cell *cells,
                        size_t count, const struct heap *heap) {
    const struct pick *pick = self->settings;
    const struct operand *operands = input->prepared;
    struct candidate candidates[2] = {0};
    ASSERT(self->arg_count == 1 || self->arg_count == 2);
    size_t rank = self->arg_count - 1;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = cells[i].row;
        if (i + CELLS_AHEAD < count && !pick->is_number[rank])
            __builtin_prefetch(blob_data(held_blob(self, cells[i + CELLS_AHEAD], rank)));
        for (size_t j = 0; j < self->arg_count; j++) {
            candidates[j].valid = operands[j].valid[row];
            if (pick->is_number[j])
                candidates[j].number = operands[j].numbers[row];
            else
                candidates[j].encoded = operands[j].encoded[row];
        }
        if (!consider(self, cells[i], candidates, heap)) return false;
    }
    return true;
}

/* Flipping every bit reverses the order. */
static int64_t flip_of(const struct accumulator *self) { return self->variant == PICK_LOWEST ? -1 : 0; }

/* min and max of BIGINT and its like, without a branch to mispredict. */
static void extreme_add_rows(const struct accumulator *self, const struct accumulator_input *input,
                             const struct cell *cells, size_t count) {
    const int64_t *numbers = ((const struct operand *)input->prepared)->numbers;
    int64_t flip = flip_of(self);
    for (size_t i = 0; i < count; i++) {
        union held *held = accumulator_state(self, cells[i]);
        int64_t new = numbers[cells[i].row] ^ flip, old = held->state == HELD_NOTHING ? INT64_MIN : held->number ^ flip;
        held->number = MAX(new, old) ^ flip;
        held->state = HELD_VALUE;
    }
}

static bool pick_merge(const struct accumulator *self, struct cell into, struct cell from, const struct heap *heap) {
    const struct pick *pick = self->settings;
    const union held *held = accumulator_state(self, from);
    if (held->state == HELD_NOTHING) return true;
    struct candidate candidates[2] = {0};
    ASSERT(self->arg_count == 1 || self->arg_count == 2);
    for (size_t i = 0; i < self->arg_count; i++) {
        candidates[i].valid = held[i].state == HELD_VALUE;
        if (pick->is_number[i])
            candidates[i].number = held[i].number;
        else
            candidates[i].encoded = blob_copy(heap->scratch, held_blob(self, from, i));
    }
    return consider(self, into, candidates, heap);
}

static void pick_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    const struct pick *pick = self->settings;
    const union held *held = accumulator_state(self, cell);
    if (held->state != HELD_VALUE) return;
    if (pick->is_number[0])
        column_set_rank(out, cell.row, held->number);
    else
        decode_copy(eval->arena, blob_str(held_blob(self, cell, 0)), out, cell.row);
}

/* Converts what was stored for a narrower integer, as a `union held` or in the short form below, to the call's type. */
static union held widened(const struct accumulator *self, const void *stored, uint32_t stored_size) {
    union held held = {0};
    memcpy(&held, stored, stored_size);
    if (stored_size == sizeof(uint64_t) && held.number) {
        held.number ^= flip_of(self) ^ INT64_MIN;
        held.state = HELD_VALUE;
    }
    if (self->type->layout == LAYOUT_F64) held.number = double_to_rank((double)held.number);
    return held;
}

static void pick_from_integer(const struct accumulator *self, const void *stored, uint32_t stored_size, void *state) {
    *(union held *)state = widened(self, stored, stored_size);
}

/*
 * min and max of a type that never has the values INT64_MIN and INT64_MAX have a short form, of half the size. It is
 * one unsigned number, mapped so that the winning value is the highest. No value maps to 0, so 0 means that there was
 * no row.
 */
static bool has_short_form(const struct type *type) {
    return fits_number(type) && type->id != TYPE_BIGINT && type->id != TYPE_TIMESTAMP &&
           type->id != TYPE_TIMESTAMP_NTZ && type->id != TYPE_INTERVAL_TIME;
}

static void best_add_rows(const struct accumulator *self, const struct accumulator_input *input,
                          const struct cell *cells, size_t count) {
    const int64_t *numbers = ((const struct operand *)input->prepared)->numbers;
    int64_t mask = flip_of(self) ^ INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        uint64_t *best = accumulator_state(self, cells[i]), new = (uint64_t)(numbers[cells[i].row] ^ mask);
        *best = MAX(*best, new);
    }
}

static void best_combine(void *into, const void *from) {
    *(uint64_t *)into = MAX(*(uint64_t *)into, *(const uint64_t *)from);
}

static void best_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    (void)eval;
    uint64_t best = *(const uint64_t *)accumulator_state(self, cell);
    if (best) column_set_rank(out, cell.row, (int64_t)best ^ flip_of(self) ^ INT64_MIN);
}

static void best_from_integer(const struct accumulator *self, const void *stored, uint32_t stored_size, void *state) {
    union held held = widened(self, stored, stored_size);
    if (held.state == HELD_VALUE) *(uint64_t *)state = (uint64_t)(held.number ^ flip_of(self) ^ INT64_MIN);
}

static const struct accumulator_kind best_kind = {.size = sizeof(uint64_t),
                                                  .prepare = pick_prepare,
                                                  .add = best_add_rows,
                                                  .combine = best_combine,
                                                  .result = best_result,
                                                  .from_integer = best_from_integer};

static bool bind_pick(const struct aggregate_call *call, struct accumulator *out, bool ranked, bool later_wins_ties) {
    if (ranked && type_contains(out->args[out->arg_count - 1]->type, TYPE_MAP))
        return wrong_argument(call, out, out->arg_count - 1, "values that can be ordered, which maps cannot");
    if (ranked) inferred_note_order(out->args[out->arg_count - 1]->type, call->ast->pos);
    struct pick *pick = ARENA_NEW(call->scope->arena, struct pick);
    *pick = (struct pick){
        .kind = {.keeps_args = true,
                 .prepare = pick_prepare,
                 .update = pick_update,
                 .merge = pick_merge,
                 .result = pick_result,
                 .from_integer = pick_from_integer},
        .ranked = ranked,
        .later_wins_ties = later_wins_ties,
    };
    for (size_t i = 0; i < out->arg_count; i++) {
        pick->is_number[i] = fits_number(out->args[i]->type);
        if (!pick->is_number[i]) pick->kind.blob_offsets[pick->kind.blob_count++] = pick->kind.size;
        pick->kind.size += sizeof(union held);
    }
    bool is_extreme = ranked && out->arg_count == 1;
    if (is_extreme && pick->is_number[0]) pick->kind.add = extreme_add_rows;
    out->kind = is_extreme && has_short_form(out->args[0]->type) ? &best_kind : &pick->kind;
    out->settings = pick;
    out->type = out->args[0]->type;
    return true;
}

bool bind_extreme(const struct aggregate_call *call, struct accumulator *out) {
    return bind_pick(call, out, true, false);
}

bool bind_boolean_extreme(const struct aggregate_call *call, struct accumulator *out) {
    return boolean_argument(call, out, 0) && bind_extreme(call, out);
}

bool bind_extreme_by(const struct aggregate_call *call, struct accumulator *out) {
    out->first_strict = 1;
    return bind_pick(call, out, true, true);
}

bool bind_first_or_last(const struct aggregate_call *call, struct accumulator *out) {
    bool ignore_nulls = call->ast->ignore_nulls;
    if (out->arg_count == 2) {
        if (out->args[1]->type->id != TYPE_BOOLEAN) return wrong_argument(call, out, 1, "true or false second");
        const struct column *given = constant_argument(call, out, 1, type_of(TYPE_BOOLEAN), "the second argument");
        if (!given) return false;
        ignore_nulls |= given->i64[0] != 0;
    }
    out->first_strict = ignore_nulls ? 0 : 1;
    out->arg_count = 1;
    if (call->session_time) out->args[out->arg_count++] = call->session_time;
    return bind_pick(call, out, call->session_time != NULL, call->function->variant == PICK_HIGHEST);
}

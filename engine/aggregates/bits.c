/* bit_and, bit_or and bit_xor. */
#include "engine/aggregates/families.h"

struct bits {
    int64_t seen, value;
};

static void bits_add(const struct accumulator *self, struct bits *bits, int64_t value) {
    int symbol = self->variant;
    if (bits->seen)
        value = symbol == '&' ? bits->value & value : symbol == '|' ? bits->value | value : bits->value ^ value;
    *bits = (struct bits){true, value};
}

static void bits_add_rows(const struct accumulator *self, const struct accumulator_input *input,
                          const struct cell *cells, size_t count) {
    for (size_t i = 0; i < count; i++)
        bits_add(self, accumulator_state(self, cells[i]), input->args[0]->i64[cells[i].row]);
}

static bool bits_merge(const struct accumulator *self, struct cell into, struct cell from, const struct heap *heap) {
    (void)heap;
    const struct bits *other = accumulator_state(self, from);
    if (other->seen) bits_add(self, accumulator_state(self, into), other->value);
    return true;
}

static void bits_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    (void)eval;
    const struct bits *bits = accumulator_state(self, cell);
    if (bits->seen) column_set_i64(out, cell.row, bits->value);
}

bool bind_combined_bits(const struct aggregate_call *call, struct accumulator *out) {
    static const struct accumulator_kind kind = {sizeof(struct bits), .add = bits_add_rows, .merge = bits_merge,
                                                 .result = bits_result};
    if (out->args[0]->type->id == TYPE_VOID && !cast_argument(call, out, 0, TYPE_INT)) return false;
    out->kind = &kind;
    out->type = out->args[0]->type;
    return type_is_integer(out->type) || wrong_argument(call, out, 0, "an integer");
}

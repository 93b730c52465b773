#include "engine/aggregates/families.h"

#include "core/base/varint.h"
#include "core/data/row_codec.h"

bool wrong_argument(const struct aggregate_call *call, const struct accumulator *out, size_t index,
                    const char *wanted) {
    struct arena *arena = call->scope->arena;
    const struct ast *arg = call->ast->args[index];
    return error_at(call->err, arg->pos, "%s() needs %s, but %s is %s", call->ast->name, wanted,
                    ast_column_name(arg, arena), type_name(arena, out->args[index]->type));
}

bool cast_argument(const struct aggregate_call *call, struct accumulator *out, size_t index, enum type_id id) {
    out->args[index] = expr_cast(call->scope, out->args[index], type_of(id), call->err);
    return out->args[index] != NULL;
}

bool boolean_argument(const struct aggregate_call *call, struct accumulator *out, size_t index) {
    enum type_id id = out->args[index]->type->id;
    if (id != TYPE_BOOLEAN && id != TYPE_STRING && id != TYPE_VOID)
        return wrong_argument(call, out, index, "a condition");
    return cast_argument(call, out, index, TYPE_BOOLEAN);
}

bool numeric_argument(const struct aggregate_call *call, struct accumulator *out, size_t index, bool intervals) {
    const struct type *type = out->args[index]->type;
    if (type->id == TYPE_STRING || type->id == TYPE_VOID) return cast_argument(call, out, index, TYPE_DOUBLE);
    if (type_is_numeric(type) || (intervals && type_is_interval(type))) return true;
    return wrong_argument(call, out, index, intervals ? "a number or an interval" : "a number");
}

const struct column *constant_argument(const struct aggregate_call *call, const struct accumulator *out, size_t index,
                                       const struct type *type, const char *what) {
    const struct expr *expr = expr_cast(call->scope, out->args[index], type, call->err);
    if (expr && expr->kind == EXPR_LITERAL && expr->value->valid[0]) return expr->value;
    error_at(call->err, call->ast->args[index]->pos, "%s of %s() must be a constant %s", what, call->ast->name,
             type_name(call->scope->arena, type));
    return NULL;
}

bool fractions_argument(const struct aggregate_call *call, const struct accumulator *out, struct fractions *fractions) {
    bool is_array = out->args[1]->type->id == TYPE_ARRAY;
    const struct type *type = type_of(TYPE_DOUBLE);
    if (is_array) type = type_array(call->scope->arena, type);
    const struct column *given = constant_argument(call, out, 1, type, "the fraction");
    if (!given) return false;
    struct span span = is_array ? given->spans[0] : (struct span){0, 1};
    const struct column *values = is_array ? given->children : given;
    for (uint32_t i = span.start; i < span.start + span.count; i++)
        if (!values->valid[i] || !(values->f64[i] >= 0 && values->f64[i] <= 1))
            return error_at(call->err, call->ast->args[1]->pos,
                            "the fraction of %s() must be from 0 to 1: write 0.95 for the 95th percentile",
                            call->ast->name);
    if (!span.count) return error_at(call->err, call->ast->args[1]->pos, "%s() needs a fraction", call->ast->name);
    *fractions = (struct fractions){values->f64 + span.start, span.count, is_array};
    return true;
}

struct column *fractions_output(const struct fractions *fractions, struct arena *arena, struct column *out,
                                uint32_t *slot) {
    if (!fractions->is_array) return out;
    *slot = column_extend(arena, out, *slot, fractions->count);
    return out->children;
}

static int128_t read_number(const char **in, enum layout layout) {
    union {
        int64_t i64;
        double f64;
        int128_t i128;
    } value;
    size_t size = layout == LAYOUT_I128 ? 16 : 8;
    memcpy(&value, *in, size);
    *in += size;
    return layout == LAYOUT_I128 ? value.i128 : layout == LAYOUT_F64 ? double_to_rank(value.f64 + 0.0) : value.i64;
}

/* When the values are equal, it leaves both pointers at their ends. */
static int compare_next(const struct type *type, const char **a, const char **b) {
    char a_valid = *(*a)++, b_valid = *(*b)++;
    if (!a_valid || !b_valid) return a_valid - b_valid;
    if (type->layout <= LAYOUT_I128) {
        int128_t x = read_number(a, type->layout), y = read_number(b, type->layout);
        return ORDER_OF(x, y);
    }
    uint64_t a_count = 1, b_count = 1;
    if (type->layout != LAYOUT_STRUCT) {
        *a = varint_get(*a, &a_count);
        *b = varint_get(*b, &b_count);
    }
    if (type->layout == LAYOUT_STR) {
        struct str x = {*a, a_count}, y = {*b, b_count};
        *a += a_count;
        *b += b_count;
        return str_compare(x, y);
    }
    for (uint64_t i = 0; i < MIN(a_count, b_count); i++)
        for (size_t field = 0; field < type->field_count; field++) {
            int order = compare_next(type->fields[field].type, a, b);
            if (order) return order;
        }
    return ORDER_OF(a_count, b_count);
}

int compare_encoded(const struct type *type, struct str a, struct str b) {
    /* Most values are, or start with, an integer that decides. */
    const struct type *first = type;
    size_t at = 0;
    for (; first->layout == LAYOUT_STRUCT && first->field_count && a.data[at] && b.data[at]; at++)
        first = first->fields[0].type;
    if (first->layout == LAYOUT_I64 && a.data[at] && b.data[at]) {
        int64_t x, y;
        memcpy(&x, a.data + at + 1, sizeof(x));
        memcpy(&y, b.data + at + 1, sizeof(y));
        if (x != y) return x < y ? -1 : 1;
    }
    return compare_next(type, &a.data, &b.data);
}

void decode_copy(struct arena *arena, struct str encoded, struct column *out, uint32_t row) {
    bool has_views = out->type->layout == LAYOUT_STR || type_is_nested(out->type);
    value_decode(arena, has_views ? arena_copy(arena, encoded.data, encoded.length) : encoded.data, out, row);
}

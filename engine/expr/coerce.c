/* The common type of two types, and which casts exist: the rules of Spark's ANSI mode. */
#include "engine/expr/function.h"

const struct type *type_as_decimal(struct arena *arena, const struct type *type) {
    static const int digits[] = {[TYPE_TINYINT] = 3, [TYPE_SMALLINT] = 5, [TYPE_INT] = 10, [TYPE_BIGINT] = 20};
    return type_is_integer(type) ? type_decimal(arena, digits[type->id], 0) : type;
}

const struct type *operand_type(struct arena *arena, const struct expr *operand, const struct expr *other) {
    bool written = operand->kind == EXPR_LITERAL && operand->ast && operand->ast->kind == AST_LITERAL;
    if (!written || other->type->id != TYPE_DECIMAL || !type_is_integer(operand->type) ||
        operand->type->id == TYPE_TINYINT)
        return operand->type;
    return type_decimal(arena, decimal_digits(operand->value->i64[0]), 0);
}

static const struct type *common_number(struct arena *arena, const struct type *a, const struct type *b) {
    if (type_is_floating(a) || type_is_floating(b)) return type_of(TYPE_DOUBLE);
    if (type_is_integer(a) && type_is_integer(b)) return a->id > b->id ? a : b;
    a = type_as_decimal(arena, a);
    b = type_as_decimal(arena, b);
    int whole = MAX(a->precision - a->scale, b->precision - b->scale);
    int scale = MIN(MAX(a->scale, b->scale), DECIMAL_MAX_PRECISION - whole);
    return type_decimal(arena, whole + scale, scale);
}

static const struct type *common_with_string(const struct type *other) {
    if (type_is_numeric(other)) return type_of(type_is_integer(other) ? TYPE_BIGINT : TYPE_DOUBLE);
    return type_is_nested(other) || type_is_interval(other) ? NULL : other;
}

static const struct type *common_nested(struct arena *arena, const struct type *a, const struct type *b) {
    if (a->field_count != b->field_count) return NULL;
    struct field *fields = arena_copy(arena, a->fields, a->field_count * sizeof(*fields));
    for (size_t i = 0; i < a->field_count; i++) {
        fields[i].type = type_common(arena, a->fields[i].type, b->fields[i].type);
        if (!fields[i].type || !name_equal(a->fields[i].name, b->fields[i].name)) return NULL;
    }
    return type_nested(arena, a->id, fields, a->field_count);
}

const struct type *type_common(struct arena *arena, const struct type *a, const struct type *b) {
    if (type_equal(a, b) || b->id == TYPE_VOID) return a;
    if (a->id == TYPE_VOID) return b;
    if (type_is_numeric(a) && type_is_numeric(b)) return common_number(arena, a, b);
    if (a->id == TYPE_STRING || b->id == TYPE_STRING) return common_with_string(a->id == TYPE_STRING ? b : a);
    if (type_is_datetime(a) && type_is_datetime(b))
        return type_of(a->id == TYPE_TIMESTAMP || b->id == TYPE_TIMESTAMP ? TYPE_TIMESTAMP : TYPE_TIMESTAMP_NTZ);
    if (a->id != b->id) return NULL;
    if (type_is_nested(a)) return common_nested(arena, a, b);
    return type_interval(arena, MIN(a->first_unit, b->first_unit), MAX(a->last_unit, b->last_unit));
}

static bool all_fields(const struct type *from, const struct type *to,
                       bool (*test)(const struct type *, const struct type *)) {
    if (from->id != to->id || from->field_count != to->field_count) return false;
    for (size_t i = 0; i < from->field_count; i++)
        if (!test(from->fields[i].type, to->fields[i].type)) return false;
    return true;
}

static bool is_exact(const struct type *type) { return type_is_numeric(type) && !type_is_floating(type); }

bool type_can_cast(const struct type *from, const struct type *to) {
    if (from->id == TYPE_VOID || to->id == TYPE_STRING) return true;
    if (type_is_nested(from) || type_is_nested(to)) return all_fields(from, to, type_can_cast);
    if (from->id == to->id || (type_is_datetime(from) && type_is_datetime(to))) return true;
    if (from->id == TYPE_STRING) return to->id != TYPE_VOID;
    if (!type_is_numeric(from) && !type_is_numeric(to)) return false;
    const struct type *number = type_is_numeric(from) ? from : to, *other = number == from ? to : from;
    return type_is_numeric(other) || other->id == TYPE_BOOLEAN || other->id == TYPE_TIMESTAMP ||
           (type_is_interval(other) && is_exact(number));
}

bool type_can_coerce(const struct type *from, const struct type *to) {
    if (from->id == TYPE_VOID) return true;
    if (type_is_nested(from) || type_is_nested(to)) return all_fields(from, to, type_can_coerce);
    return from->id == to->id || from->id == TYPE_STRING || to->id == TYPE_STRING ||
           (type_is_numeric(from) && type_is_numeric(to)) || (type_is_datetime(from) && type_is_datetime(to));
}

/* Three-valued logic and choices. Each argument is evaluated only for the rows that reach it. */
#include "engine/expr/function.h"

/* The variant is the value that short-circuits: false for AND, true for OR. */
static struct column *connective(const struct expr *expr, struct eval *eval, struct selection rows) {
    int64_t decider = expr->kernel->variant;
    struct column *out = column_new(eval->arena, expr->type, eval->batch->size);
    struct operand left = eval_operand(expr->args[0], eval, rows);
    uint32_t *open = arena_alloc(eval->arena, rows.count * sizeof(*open)), count = 0;
    FOR_EACH_ROW (row, rows) {
        uint32_t slot = row & left.mask;
        column_set_i64(out, row, decider);
        open[count] = row;
        count += !left.column->valid[slot] | (left.column->i64[slot] != decider);
    }
    rows = (struct selection){open, count};
    struct operand right = eval_operand(expr->args[1], eval, rows);
    FOR_EACH_ROW (row, rows) {
        int64_t value = right.column->i64[row & right.mask];
        uint8_t valid =
            right.column->valid[row & right.mask] & ((value == decider) | left.column->valid[row & left.mask]);
        out->valid[row] = valid;
        out->i64[row] = value & valid;
    }
    return out;
}

static bool bind_connective(struct binding *binding) {
    for (size_t i = 0; i < 2; i++) {
        const struct expr *arg = binding->expr->args[i];
        if (expr_is_constant(arg) && arg->value->i64[0] == binding->expr->kernel->variant) binding->replacement = arg;
    }
    return true;
}

static void negate(const struct call *call) {
    FOR_EACH_ROW (row, call->rows) column_set_i64(call->out, row, !arg_i64(call, 0, row));
}

static uint32_t select_by_validity(const struct call *call, uint32_t *kept) {
    bool wanted = call_variant(call);
    uint32_t count = 0;
    FOR_EACH_ROW (row, call->rows) {
        kept[count] = row;
        count += arg_valid(call, 0, row) == wanted;
    }
    return count;
}

/* The arguments are condition, value, condition, value, ..., and the value for the rest. */
static struct column *choose(const struct expr *expr, struct eval *eval, struct selection rows) {
    struct column *out = column_new(eval->arena, expr->type, eval->batch->size);
    for (size_t i = 0; i < expr->arg_count && rows.count; i += 2) {
        bool last = i + 1 == expr->arg_count;
        struct selection chosen = last ? rows : eval_true(expr->args[i], eval, rows);
        if (!chosen.count) continue;
        operand_copy(eval->arena, out, eval_operand(expr->args[i + !last], eval, chosen), chosen);
        if (!last) rows = rows_without(eval->arena, rows, chosen);
    }
    return out;
}

static bool bind_case(struct binding *binding) {
    struct expr *expr = binding->expr;
    const struct type *type = type_of(TYPE_VOID);
    for (size_t i = 0; i < expr->arg_count; i++) {
        const struct type *given = binding_type(binding, i);
        if (i % 2 == 0 && i + 1 < expr->arg_count) {
            if (given->id != TYPE_BOOLEAN && given->id != TYPE_VOID)
                return binding_error(binding, "a WHEN condition must be boolean, not %s,",
                                     type_name(binding->arena, given));
            continue;
        }
        type = binding_widen(binding, type, given);
        if (!type) return false;
    }
    expr->type = type;
    for (size_t i = 0; i < expr->arg_count; i++)
        if (!binding_cast(binding, i, i % 2 == 0 && i + 1 < expr->arg_count ? type_of(TYPE_BOOLEAN) : type))
            return false;
    return true;
}

static struct column *coalesce(const struct expr *expr, struct eval *eval, struct selection rows) {
    struct column *out = column_new(eval->arena, expr->type, eval->batch->size);
    for (size_t i = 0; i < expr->arg_count && rows.count; i++) {
        struct operand value = eval_operand(expr->args[i], eval, rows);
        struct selection found = rows_not_null(eval->arena, value, rows);
        operand_copy(eval->arena, out, value, found);
        rows = rows_without(eval->arena, rows, found);
    }
    return out;
}

/* `prepared` compares columns 0 and 1, so that each argument is evaluated once. */
static struct column *null_if(const struct expr *expr, struct eval *eval, struct selection rows) {
    struct column *pair[2] = {eval_column(expr->args[0], eval, rows)};
    struct operand value = {pair[0], UINT32_MAX};
    rows = rows_not_null(eval->arena, value, rows);
    pair[1] = eval_column(expr->args[1], eval, rows);
    struct eval inner = eval_nested(eval, pair, eval->batch->size);
    struct selection equal = eval_true(expr->prepared, &inner, rows);
    struct call call = {expr, eval, eval->arena, .out = column_new(eval->arena, expr->type, eval->batch->size)};
    operand_copy(eval->arena, call.out, value, rows_without(eval->arena, rows, equal));
    call_adopt_failures(&call, &inner, inner.batch->selection.rows);
    return call.out;
}

static bool bind_nullif(struct binding *binding) {
    const struct expr *other = binding->expr->args[1];
    if (other->kind != EXPR_LITERAL) other = expr_column(binding->arena, 1, other->type);
    binding->expr->prepared =
        BIND_FUNCTION(binding, "=", expr_column(binding->arena, 0, binding_type(binding, 0)), other);
    return binding->expr->prepared != NULL;
}

static bool bind_typeof(struct binding *binding) {
    return binding_replace(binding,
                           literal_str(binding->arena, str_of(type_name(binding->arena, binding_type(binding, 0)))));
}

/* int(x) and its like; the signature has given the type. */
static bool bind_conversion(struct binding *binding) {
    return binding_replace(
        binding, bind_cast(binding->binder, binding->ast, binding->expr->args[0], binding->expr->type, false));
}

static void raise_error(const struct call *call, uint32_t row) {
    call_fail(call, row, "USER_RAISED_EXCEPTION", NULL, "%s", arg_shown(call, 0, row));
}

static bool bind_void(struct binding *binding) {
    binding->expr->type = type_of(TYPE_VOID);
    return true;
}

static const struct function functions[] = {
    {"and",
     "a BOOLEAN, b BOOLEAN -> BOOLEAN",
     "`a AND b`. b is not evaluated when a is false.",
     {.lazy = connective, .variant = false},
     bind_connective},
    {"or",
     "a BOOLEAN, b BOOLEAN -> BOOLEAN",
     "`a OR b`. b is not evaluated when a is true.",
     {.lazy = connective, .variant = true},
     bind_connective},
    {"not", "a BOOLEAN -> BOOLEAN", "`NOT a`.", {.loop = negate}},
    {"isnull",
     "x ANY -> BOOLEAN",
     "`x IS NULL`.",
     {.select = select_by_validity, .nulls = NULL_SEEN, .variant = false}},
    {"isnotnull",
     "x ANY -> BOOLEAN",
     "`x IS NOT NULL`.",
     {.select = select_by_validity, .nulls = NULL_SEEN, .variant = true}},
    {"case",
     "part ANY... -> the values' common type",
     "`CASE [x] WHEN a THEN value ... [ELSE value] END`.",
     {.lazy = choose},
     bind_case},
    {"if", "condition BOOLEAN, a T, b T -> T", "a when the condition is true, else b.", {.lazy = choose}},
    {"coalesce", "x T... -> T", "The first that is not null.", {.lazy = coalesce}},
    {"nvl ifnull", "x T, fallback T -> T", "x, or the fallback when x is null.", {.lazy = coalesce}},
    {"nvl2", "x ANY, a T, b T -> T", "a when x is not null, else b.", .means = "if(isnotnull(x), a, b)"},
    {"nullif", "x ANY, y ANY -> as x", "x, or null when it equals y.", {.lazy = null_if}, bind_nullif},
    {"nullifzero", "x ANY -> as x", "x, or null when it is 0.", .means = "nullif(x, int(0))"},
    {"zeroifnull", "x ANY -> as x", "x, or 0 when it is null.", .means = "coalesce(x, 0)"},
    {"raise_error",
     "message STRING -> null",
     "Fails the row with this message.",
     {raise_error, .nulls = NULL_SEEN},
     bind_void},
    {"assert_true", "condition BOOLEAN, message STRING = 'not true' -> null",
     "Fails the row unless the condition is true.", .means = "if(condition, NULL, raise_error(message))"},
    {"typeof", "x ANY -> STRING", "The name of x's type.", {0}, bind_typeof},
    {"boolean", "x ANY -> BOOLEAN", "`CAST(x AS BOOLEAN)`.", {0}, bind_conversion},
    {"tinyint", "x ANY -> TINYINT", "`CAST(x AS TINYINT)`.", {0}, bind_conversion},
    {"smallint", "x ANY -> SMALLINT", "`CAST(x AS SMALLINT)`.", {0}, bind_conversion},
    {"int", "x ANY -> INT", "`CAST(x AS INT)`.", {0}, bind_conversion},
    {"bigint", "x ANY -> BIGINT", "`CAST(x AS BIGINT)`.", {0}, bind_conversion},
    {"float", "x ANY -> FLOAT", "`CAST(x AS FLOAT)`.", {0}, bind_conversion},
    {"double", "x ANY -> DOUBLE", "`CAST(x AS DOUBLE)`.", {0}, bind_conversion},
    {"decimal", "x ANY -> DECIMAL(10,0)", "`CAST(x AS DECIMAL)`.", {0}, bind_conversion},
    {"string", "x ANY -> STRING", "`CAST(x AS STRING)`.", {0}, bind_conversion},
    {"binary", "x ANY -> BINARY", "`CAST(x AS BINARY)`.", {0}, bind_conversion},
    {"date", "x ANY -> DATE", "`CAST(x AS DATE)`.", {0}, bind_conversion},
    {"timestamp", "x ANY -> TIMESTAMP", "`CAST(x AS TIMESTAMP)`.", {0}, bind_conversion},
    {0},
};

const struct function_family logic_functions = {"Logic, nulls and types", functions};

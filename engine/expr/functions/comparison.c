/* Comparisons, in Spark's order: NaN equals itself and is above all numbers, and -0.0 equals 0.0. */
#include "engine/expr/function.h"

#include "core/data/inferred_column.h"

#include <math.h>
#include <stdlib.h>

/* A comparison's variant is the set of outcomes that it accepts. */
enum { LESS = 1, EQUAL = 2, GREATER = 4 };

static inline uint32_t accepts(int outcomes, int order) {
    return (uint32_t)outcomes >> ((order > 0) - (order < 0) + 1) & 1;
}

static uint32_t select_i64(const struct call *call, uint32_t *kept) {
    const int64_t *a = call->args[0].column->i64, *b = call->args[1].column->i64;
    uint32_t a_mask = call->args[0].mask, b_mask = call->args[1].mask, count = 0;
    uint32_t outcomes = (uint32_t)call_variant(call);
    struct selection rows = call->rows;
    FOR_EACH_ROW (row, rows) {
        int64_t x = a[row & a_mask], y = b[row & b_mask];
        kept[count] = row;
        count += outcomes >> ((x >= y) + (x > y)) & 1;
    }
    return count;
}

static uint32_t select_f64(const struct call *call, uint32_t *kept) {
    const double *a = call->args[0].column->f64, *b = call->args[1].column->f64;
    uint32_t a_mask = call->args[0].mask, b_mask = call->args[1].mask, count = 0;
    uint32_t outcomes = (uint32_t)call_variant(call);
    struct selection rows = call->rows;
    FOR_EACH_ROW (row, rows) {
        double x = a[row & a_mask], y = b[row & b_mask];
        int outcome = UNLIKELY(isunordered(x, y)) ? 1 + !isnan(y) - !isnan(x) : (x >= y) + (x > y);
        kept[count] = row;
        count += outcomes >> outcome & 1;
    }
    return count;
}

/* Compares lengths first, in a pass without branches. That leaves few rows whose bytes must be compared. */
static uint32_t select_equal_to_text(const struct str *values, struct str wanted, struct selection rows,
                                     uint32_t *kept) {
    uint32_t count = 0;
    FOR_EACH_ROW (row, rows) {
        kept[count] = row;
        count += values[row].length == wanted.length;
    }
    rows = (struct selection){kept, count};
    count = 0;
    FOR_EACH_ROW (row, rows) {
        kept[count] = row;
        if (wanted.length >= 8 && wanted.length <= 16)
            count += ends_equal(values[row].data, wanted.data, wanted.length, 8);
        else if (wanted.length >= 4 && wanted.length < 8)
            count += ends_equal(values[row].data, wanted.data, wanted.length, 4);
        else
            count += str_equal(values[row], wanted);
    }
    return count;
}

static uint32_t select_str(const struct call *call, uint32_t *kept) {
    int outcomes = call_variant(call);
    if (outcomes == EQUAL && call->args[0].mask != call->args[1].mask) {
        size_t literal = !call->args[1].mask;
        return select_equal_to_text(call->args[!literal].column->str, arg_str(call, literal, 0), call->rows, kept);
    }
    uint32_t count = 0;
    FOR_EACH_ROW (row, call->rows) {
        kept[count] = row;
        count += accepts(outcomes, str_compare(arg_str(call, 0, row), arg_str(call, 1, row)));
    }
    return count;
}

static int compare_args(const struct call *call, size_t a, size_t b, uint32_t row) {
    return column_compare(call->args[a].column, arg_slot(call, a, row), call->args[b].column, arg_slot(call, b, row));
}

static uint32_t select_any(const struct call *call, uint32_t *kept) {
    uint32_t count = 0;
    FOR_EACH_ROW (row, call->rows) {
        kept[count] = row;
        count += accepts(call_variant(call), compare_args(call, 0, 1, row));
    }
    return count;
}

/* `type` with the field names of `model`, since structs compare by position. */
static const struct type *renamed_like(struct arena *arena, const struct type *type, const struct type *model) {
    if (type->id != model->id || type->field_count != model->field_count || !type->field_count) return type;
    struct field *fields = arena_copy(arena, model->fields, model->field_count * sizeof(*fields));
    for (size_t i = 0; i < type->field_count; i++)
        fields[i].type = renamed_like(arena, type->fields[i].type, fields[i].type);
    struct type *renamed = arena_copy(arena, type, sizeof(*type));
    renamed->fields = fields;
    return renamed;
}

static bool cast_all_to_compare(struct binding *binding, const struct type *common, const struct type *other) {
    if (!common)
        return binding_error(binding, "cannot compare %s with %s; cast one of them",
                             type_name(binding->arena, binding_type(binding, 0)), type_name(binding->arena, other));
    for (size_t i = 0; i < binding->expr->arg_count; i++)
        if (!binding_cast(binding, i, common)) return false;
    return binding_orderable(binding, common);
}

static void note_order(const struct binding *binding) {
    for (size_t i = 0; i < 2; i++) {
        const struct expr *other = binding->expr->args[1 - i];
        bool is_text = expr_is_constant(other) && other->type->id == TYPE_STRING && !other->near_secret;
        inferred_note_order(binding_type(binding, i), binding->ast->pos);
        inferred_note_comparison(binding_type(binding, i), other->type,
                                 is_text ? other->value->str[0] : (struct str){0});
    }
}

static bool bind_comparison(struct binding *binding) {
    struct arena *arena = binding->arena;
    const struct expr *a = binding->expr->args[0], *b = binding->expr->args[1];
    const struct type *common =
        type_common(arena, operand_type(arena, a, b), renamed_like(arena, operand_type(arena, b, a), a->type));
    if (!cast_all_to_compare(binding, common, b->type)) return false;
    if (binding->expr->kernel->variant != EQUAL) {
        note_order(binding);
    } else if ((type_is_inferred(a->type) || type_is_inferred(b->type)) && !expr_is_constant(a) &&
               !expr_is_constant(b)) {
        binding->expr->args[0] = cast_without_rounding(arena, a, binding->expr->args[0]);
        binding->expr->args[1] = cast_without_rounding(arena, b, binding->expr->args[1]);
    }
    struct kernel *kernel = arena_copy(arena, binding->expr->kernel, sizeof(*kernel));
    if (kernel->nulls == NULL_SEEN) return true;
    if (common->layout == LAYOUT_I64) kernel->select = select_i64;
    if (common->layout == LAYOUT_F64) kernel->select = select_f64;
    if (common->layout == LAYOUT_STR) kernel->select = select_str;
    binding->expr->kernel = kernel;
    return true;
}

/* Only for a subject that is random, and must be drawn once. `prepared` compares columns 0 to 2. */
static struct column *between(const struct expr *expr, struct eval *eval, struct selection rows) {
    struct column *columns[3];
    for (size_t i = 0; i < COUNT_OF(columns); i++) columns[i] = eval_column(expr->args[i], eval, rows);
    struct eval inner = eval_nested(eval, columns, eval->batch->size);
    struct call call = {expr, eval, eval->arena, .out = eval_column(expr->prepared, &inner, rows)};
    call_adopt_failures(&call, &inner, inner.batch->selection.rows);
    return call.out;
}

static bool bind_between(struct binding *binding) {
    const struct expr *args[3];
    bool is_random = binding->expr->args[0]->random;
    for (size_t i = 0; i < COUNT_OF(args); i++)
        args[i] = is_random ? expr_column(binding->arena, i, binding_type(binding, i)) : binding->expr->args[i];
    const struct expr *above = BIND_FUNCTION(binding, ">=", args[0], args[1]);
    const struct expr *both =
        above ? BIND_FUNCTION(binding, "and", above, BIND_FUNCTION(binding, "<=", args[0], args[2])) : NULL;
    if (!is_random) return binding_replace(binding, both);
    binding->expr->prepared = both;
    return both != NULL;
}

static struct column *in_list(const struct expr *expr, struct eval *eval, struct selection rows) {
    struct column *out = column_new(eval->arena, expr->type, eval->batch->size);
    struct operand value = eval_operand(expr->args[0], eval, rows);
    rows = rows_not_null(eval->arena, value, rows);
    FOR_EACH_ROW (row, rows) out->valid[row] = 1;
    uint32_t *open = arena_alloc(eval->arena, rows.count * sizeof(*open));
    for (size_t i = 1; i < expr->arg_count && rows.count; i++) {
        struct operand item = eval_operand(expr->args[i], eval, rows);
        uint32_t count = 0;
        FOR_EACH_ROW (row, rows) {
            out->valid[row] &= item.column->valid[row & item.mask];
            if (column_compare(value.column, row & value.mask, item.column, row & item.mask) == 0)
                column_set_i64(out, row, true);
            else
                open[count++] = row;
        }
        rows = (struct selection){open, count};
    }
    return out;
}

/* The items are literals in rising order, so any null is first. */
static void in_sorted(const struct call *call, uint32_t row) {
    size_t low = 1, high = call->expr->arg_count;
    if (!arg_valid(call, 0, row)) return;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = compare_args(call, 0, middle, row);
        if (order == 0) {
            column_set_i64(call->out, row, true);
            return;
        }
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    call->out->valid[row] = arg_valid(call, 1, row);
}

/* For so few texts, a pass for each beats a search for each row. */
#define FEW_TEXTS 8

static void in_few_texts(const struct call *call) {
    uint32_t *equal = arena_alloc(call->arena, call->rows.count * sizeof(*equal));
    const struct str *values = call->args[0].column->str;
    FOR_EACH_ROW (row, call->rows) call->out->valid[row] = 1;
    for (size_t i = 1; i < call->expr->arg_count; i++) {
        uint32_t count = select_equal_to_text(values, arg_str(call, i, 0), call->rows, equal);
        for (uint32_t j = 0; j < count; j++) call->out->i64[equal[j]] = 1;
    }
}

static int compare_literals(const void *a, const void *b) {
    return column_compare((*(const struct expr *const *)a)->value, 0, (*(const struct expr *const *)b)->value, 0);
}

static bool bind_in(struct binding *binding) {
    static const struct kernel sorted = {in_sorted, .nulls = NULL_SEEN}, few = {.loop = in_few_texts};
    struct expr *expr = binding->expr;
    const struct type *common = binding_type(binding, 0), *item = common;
    for (size_t i = 1; i < expr->arg_count && common; i++) {
        item = binding_type(binding, i);
        common = type_common(binding->arena, common, renamed_like(binding->arena, item, common));
    }
    if (!cast_all_to_compare(binding, common, item)) return false;
    for (size_t i = 1; i < expr->arg_count; i++)
        if (expr->args[i]->kind != EXPR_LITERAL) return true;
    qsort((void *)(expr->args + 1), expr->arg_count - 1, sizeof(const struct expr *), compare_literals);
    bool few_texts = common->layout == LAYOUT_STR && expr->arg_count - 1 <= FEW_TEXTS && !expr_is_null(expr->args[1]);
    expr->kernel = few_texts && expr->args[0]->kind != EXPR_LITERAL ? &few : &sorted;
    return true;
}

static void extreme(const struct call *call, uint32_t row) {
    size_t best = 0;
    for (size_t i = 1; i < call->expr->arg_count; i++)
        if (arg_valid(call, i, row) &&
            (!arg_valid(call, best, row) || accepts(call_variant(call), compare_args(call, i, best, row))))
            best = i;
    arg_copy(call, best, row, call->out, row);
}

static bool bind_extreme(struct binding *binding) { return binding_ranks(binding, binding->expr->type); }

static const struct function functions[] = {
    {"=",
     "a ANY, b ANY -> BOOLEAN",
     "`a = b` or `a == b`; `a <> b` and `a != b` are its opposite.",
     {.select = select_any, .variant = EQUAL},
     bind_comparison},
    {"<=> equal_null",
     "a ANY, b ANY -> BOOLEAN",
     "`a <=> b` or `a IS NOT DISTINCT FROM b`: equality under which null equals null.",
     {.select = select_any, .nulls = NULL_SEEN, .variant = EQUAL},
     bind_comparison},
    {"<", "a ANY, b ANY -> BOOLEAN", "`a < b`.", {.select = select_any, .variant = LESS}, bind_comparison},
    {"<=", "a ANY, b ANY -> BOOLEAN", "`a <= b`.", {.select = select_any, .variant = LESS | EQUAL}, bind_comparison},
    {">", "a ANY, b ANY -> BOOLEAN", "`a > b`.", {.select = select_any, .variant = GREATER}, bind_comparison},
    {">=", "a ANY, b ANY -> BOOLEAN", "`a >= b`.", {.select = select_any, .variant = GREATER | EQUAL}, bind_comparison},
    {"between",
     "x ANY, low ANY, high ANY -> BOOLEAN",
     "`x BETWEEN low AND high`, both ends included.",
     {.lazy = between},
     bind_between},
    {"in",
     "x ANY, item ANY... -> BOOLEAN",
     "`x IN (item, ...)`. Null when none matches and one is null.",
     {.lazy = in_list},
     bind_in},
    {"greatest",
     "a T, b T... -> T",
     "The largest that is not null.",
     {extreme, .nulls = NULL_SEEN, .variant = GREATER},
     bind_extreme},
    {"least",
     "a T, b T... -> T",
     "The smallest that is not null.",
     {extreme, .nulls = NULL_SEEN, .variant = LESS},
     bind_extreme},
    {0},
};

const struct function_family comparison_functions = {"Comparisons", functions};

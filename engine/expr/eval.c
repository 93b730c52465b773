/* Walks a bound expression over a batch: evaluates arguments, applies the null rule, and runs the kernel. */
#include "engine/expr/kernel.h"

static uint32_t *new_rows(struct arena *arena, uint32_t count) { return arena_alloc(arena, count * sizeof(uint32_t)); }

struct selection rows_not_null(struct arena *arena, struct operand operand, struct selection rows) {
    const uint8_t *valid = operand.column->valid;
    if (!operand.mask || !rows.count) return (struct selection){rows.rows, rows.count && valid[0] ? rows.count : 0};
    if (!memchr(valid + rows.rows[0], 0, rows.rows[rows.count - 1] - rows.rows[0] + 1)) return rows;
    return ROWS_WHERE(arena, row, rows, valid[row]);
}

struct selection rows_without(struct arena *arena, struct selection rows, struct selection part) {
    if (!part.count) return rows;
    uint32_t *kept = new_rows(arena, rows.count), count = 0, next = 0;
    FOR_EACH_ROW (row, rows) {
        bool in_part = part.rows[MIN(next, part.count - 1)] == row;
        kept[count] = row;
        count += !in_part;
        next += in_part;
    }
    return (struct selection){kept, count};
}

void operand_copy(struct arena *arena, struct column *to, struct operand from, struct selection rows) {
    const struct column source = *from.column;
    uint8_t *valid = to->valid;
    switch (to->type->layout) {
    case LAYOUT_I64:
    case LAYOUT_F64:
        FOR_EACH_ROW (row, rows) memcpy(&to->i64[row], &source.i64[row & from.mask], sizeof(int64_t));
        break;
    case LAYOUT_STR:
        FOR_EACH_ROW (row, rows) to->str[row] = source.str[row & from.mask];
        break;
    default:
        FOR_EACH_ROW (row, rows) column_copy_value(arena, to, row, &source, row & from.mask);
        return;
    }
    FOR_EACH_ROW (row, rows) valid[row] = source.valid[row & from.mask];
}

/* Its `rows` are those that the null rule leaves for the kernel. */
static struct call evaluate_arguments(const struct expr *expr, struct eval *eval, struct selection rows) {
    enum null_rule rule = expr->kernel->nulls;
    struct operand *args = arena_alloc(eval->arena, expr->arg_count * sizeof(*args));
    for (size_t n = 0; n < expr->arg_count; n++) {
        size_t i = rule == NULL_STOPS_BACKWARD ? expr->arg_count - 1 - n : n;
        args[i] = eval_operand(expr->args[i], eval, rows);
        if (rule != NULL_SEEN) rows = rows_not_null(eval->arena, args[i], rows);
    }
    return (struct call){.expr = expr, .eval = eval, .arena = eval->arena, .args = args, .rows = rows};
}

static struct selection run_select(const struct call *call) {
    uint32_t *kept = new_rows(call->arena, call->rows.count);
    return (struct selection){kept, call->rows.count ? call->expr->kernel->select(call, kept) : 0};
}

static struct column *run_call(const struct expr *expr, struct eval *eval, struct selection rows) {
    const struct kernel *kernel = expr->kernel;
    if (kernel->lazy) return kernel->lazy(expr, eval, rows);
    struct call call = evaluate_arguments(expr, eval, rows);
    call.out = column_new(eval->arena, expr->type, eval->batch->size);
    if (kernel->row) {
        FOR_EACH_ROW (row, call.rows) kernel->row(&call, row);
    } else if (kernel->select) {
        struct selection kept = run_select(&call);
        FOR_EACH_ROW (row, call.rows) call.out->valid[row] = 1;
        FOR_EACH_ROW (row, kept) call.out->i64[row] = 1;
    } else if (call.rows.count) {
        kernel->loop(&call);
    }
    return call.out;
}

struct operand eval_operand(const struct expr *expr, struct eval *eval, struct selection rows) {
    if (expr->kind == EXPR_LITERAL) return (struct operand){expr->value, 0};
    return (struct operand){eval_column(expr, eval, rows), UINT32_MAX};
}

struct column *eval_column(const struct expr *expr, struct eval *eval, struct selection rows) {
    if (expr->kind == EXPR_CALL) return run_call(expr, eval, rows);
    if (expr->kind == EXPR_COLUMN) return eval->batch->columns[expr->column];
    uint32_t size = eval->batch->size;
    return column_gather(eval->arena, expr->value, ARENA_ARRAY(eval->arena, uint32_t, size), size);
}

struct column *eval_relabelled(const struct expr *expr, struct eval *eval, struct selection rows) {
    struct column *column = arena_copy(eval->arena, eval_column(expr->args[0], eval, rows), sizeof(*column));
    column->type = expr->type;
    return column;
}

struct column *expr_eval(const struct expr *expr, struct eval *eval, struct selection rows) {
    struct column *column = eval_column(expr, eval, rows);
    if (!eval->failures || expr->kind != EXPR_CALL) return column;
    /* A copy, since the result may share its values with the batch. */
    uint32_t size = eval->batch->size, *slots = new_rows(eval->arena, size);
    for (uint32_t row = 0; row < size; row++) slots[row] = NO_ROW;
    FOR_EACH_ROW (row, rows) slots[row] = eval->failures[row] ? NO_ROW : row;
    return column_gather(eval->arena, column, slots, size);
}

struct selection eval_true(const struct expr *condition, struct eval *eval, struct selection rows) {
    if (!rows.count) return rows;
    if (condition->kind == EXPR_CALL && condition->kernel->select) {
        struct call call = evaluate_arguments(condition, eval, rows);
        return run_select(&call);
    }
    struct operand result = eval_operand(condition, eval, rows);
    const int64_t *values = result.column->i64;
    return ROWS_WHERE(eval->arena, row, rows, values[row & result.mask] != 0);
}

struct selection expr_select(const struct expr *condition, struct eval *eval, struct selection rows) {
    if (condition->kind == EXPR_CALL && strcmp(condition->name, "and") == 0)
        return expr_select(condition->args[1], eval, expr_select(condition->args[0], eval, rows));
    rows = eval_true(condition, eval, rows);
    return eval->failures ? ROWS_WHERE(eval->arena, row, rows, !eval->failures[row]) : rows;
}

void eval_fail(struct eval *eval, uint32_t row, const char *format, ...) {
    if (!eval->failures) eval->failures = ARENA_ARRAY(eval->arena, const char *, eval->batch->size);
    if (eval->failures[row]) return;
    eval->failures[row] = ARENA_FORMAT(eval->arena, format);
}

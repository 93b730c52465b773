/* Walks a bound expression over a batch: evaluates arguments, applies the null rule, and runs the kernel. */
#include "engine/expr/kernel.h"

static uint32_t *new_rows(struct arena *arena, uint32_t count) { return arena_alloc(arena, count * sizeof(uint32_t)); }

struct selection rows_not_null(struct arena *arena, struct operand operand, struct selection rows) {
    const uint8_t *valid = operand.column->valid;
    if (!operand.mask || !rows.count) return (struct selection){rows.rows, rows.count && valid[0] ? rows.count : 0};
    if (!memchr(valid + rows.rows[0], 0, rows.rows[rows.count - 1] - rows.rows[0] + 1)) return rows;
    return ROWS_WHERE(arena, row, rows, valid[row]);
}

struct selection rows_not_failed(const struct eval *eval, struct selection rows) {
    return eval->failures ? ROWS_WHERE(eval->arena, row, rows, !eval->failures[row]) : rows;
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

/* Comparing or searching a large value takes a while, and a lambda may do it for each element. */
static struct selection run_select(const struct call *call) {
    enum { ROWS_BETWEEN_CHECKS = 128 };
    uint32_t *kept = new_rows(call->arena, call->rows.count), count = 0;
    uint32_t step = type_varies_in_size(arg_type(call, 0)) ? ROWS_BETWEEN_CHECKS : call->rows.count;
    struct call part = *call;
    for (uint32_t done = 0; done < call->rows.count; done += step) {
        eval_check_stop(call->eval);
        part.rows = (struct selection){call->rows.rows + done, MIN(step, call->rows.count - done)};
        count += call->expr->kernel->select(&part, kept + count);
    }
    return (struct selection){kept, count};
}

static struct column *run_call(const struct expr *expr, struct eval *eval, struct selection rows) {
    const struct kernel *kernel = expr->kernel;
    eval_check_stop(eval);
    if (kernel->lazy) return kernel->lazy(expr, eval, rows);
    struct call call = evaluate_arguments(expr, eval, rows);
    call.out = column_new(eval->arena, expr->type, eval->batch->size);
    if (kernel->row) {
        FOR_EACH_ROW (row, call.rows) {
            eval_check_stop(eval);
            kernel->row(&call, row);
        }
    } else if (kernel->select) {
        struct selection kept = run_select(&call);
        FOR_EACH_ROW (row, call.rows) call.out->valid[row] = 1;
        FOR_EACH_ROW (row, kept) call.out->i64[row] = 1;
    } else if (call.rows.count) {
        kernel->loop(&call);
    }
    /* Elements are shared, so a small result can stand for more than any later call could get through. */
    if (expr->type->layout == LAYOUT_SPAN) eval_require_size(eval, call.out, call.rows);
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

struct selection eval_filter(const struct expr *condition, struct eval *eval, struct selection rows) {
    if (condition->kind == EXPR_CALL && strcmp(condition->name, "and") == 0)
        return eval_filter(condition->args[1], eval, eval_filter(condition->args[0], eval, rows));
    return rows_not_failed(eval, eval_true(condition, eval, rows));
}

void eval_fail(struct eval *eval, uint32_t row, const char *format, ...) {
    if (!eval->failures) eval->failures = ARENA_ARRAY(eval->arena, const char *, eval->batch->size);
    if (eval->failures[row]) return;
    eval->failures[row] = ARENA_FORMAT(eval->arena, format);
    eval->failure_count++;
}

/*
 * Keeps an evaluation within its share of memory_limit, and ends it at a stop.
 *
 * All evaluation runs in an attempt, which puts a ceiling on the arena. The allocation that would pass it, or a check
 * that finds a stop, jumps back to the attempt's start, and all that it built is dropped. So no kernel has to foresee
 * the size of its result, or to leave a half-made one. Rows that did not fit together are then tried in halves. Only a
 * row that is alone fails, so its fate does not depend on its neighbours.
 */
#include "config/size_text.h"
#include "core/base/budget.h"
#include "core/base/memory.h"
#include "core/data/row_codec.h"
#include "engine/expr/kernel.h"

#include <setjmp.h>

#define LEAST_SHARED_BYTES ((size_t)32 << 10)
#define MOST_SHARED_BYTES ((size_t)32 << 20)
/* Keeps a row's elements, and the length of its texts, within 32 bits. */
#define MOST_ROW_BYTES ((size_t)INT32_MAX)

struct attempt {
    jmp_buf start;
    size_t ceiling;   /* For arena_used. */
    size_t allowance; /* For the bytes of a result, in which a shared string counts each time. */
    bool is_alone;    /* It has one row, so there is no smaller attempt to make after it. */
    void (*release)(void *object);
    void *object;
};

struct job {
    const struct expr *expr;
    bool is_condition;
    struct selection rows; /* A condition narrows them to those for which it holds. */
    struct column *values; /* The result, unless it is a condition. */
};

size_t rows_share_bytes(void) { return budget_share(16, MOST_SHARED_BYTES); }

static size_t allowance_for(bool is_alone) {
    return is_alone ? MIN(budget_largest_item(), MOST_ROW_BYTES) : rows_share_bytes();
}

static _Noreturn void escape(void *context) {
    struct attempt *attempt = context;
    if (attempt->release) attempt->release(attempt->object);
    longjmp(attempt->start, 1);
}

void eval_escape(const struct eval *eval) { escape(eval->attempt); }

void eval_on_escape(const struct eval *eval, void (*release)(void *object), void *object) {
    eval->attempt->release = release;
    eval->attempt->object = object;
}

void eval_require_room(const struct eval *eval, int128_t bytes) {
    if (arena_used(eval->arena) + bytes > eval->attempt->ceiling) eval_escape(eval);
}

size_t eval_require_size(const struct eval *eval, const struct column *column, struct selection rows) {
    size_t bytes = values_bytes(column, rows, eval->attempt->allowance);
    if (bytes > eval->attempt->allowance) eval_escape(eval);
    return bytes;
}

static void set_ceiling(struct arena *arena, struct attempt *attempt) {
    arena_set_ceiling(arena, attempt ? attempt->ceiling : 0, attempt ? escape : NULL, attempt);
}

static void run(struct job *job, struct eval *eval) {
    if (job->is_condition) {
        job->rows = eval_filter(job->expr, eval, job->rows);
        return;
    }
    job->values = eval_column(job->expr, eval, job->rows);
    eval->result_bytes += eval_require_size(eval, job->values, job->rows);
    if (eval->result_bytes > eval->attempt->allowance) eval_escape(eval);
}

static bool run_until_escape(struct job *job, struct eval *eval) {
    if (setjmp(eval->attempt->start)) return false;
    run(job, eval);
    return true;
}

static void adopt_failures(struct eval *eval, const char **failures) {
    for (uint32_t row = 0; failures && row < eval->batch->size; row++)
        if (failures[row]) eval_fail(eval, row, "%s", failures[row]);
}

/* False, with nothing changed, when the job was too large or was stopped. */
static bool attempt(struct job *job, struct eval *eval, size_t allowance) {
    struct attempt *outer = eval->attempt;
    size_t mark = arena_used(eval->arena);
    struct attempt own = {.ceiling = (eval->can_split ? eval->arena_mark : mark) + allowance,
                          .allowance = allowance,
                          .is_alone = eval->batch->size == 1};
    if (outer) own.ceiling = MIN(own.ceiling, outer->ceiling);
    struct eval inner = *eval;
    inner.attempt = &own;
    inner.failures = NULL;
    if (!eval->can_split) inner.result_bytes = 0;

    set_ceiling(eval->arena, &own);
    bool is_done = run_until_escape(job, &inner);
    set_ceiling(eval->arena, outer);
    if (!is_done) {
        arena_rewind(eval->arena, mark);
        return false;
    }
    eval->result_bytes = inner.result_bytes;
    adopt_failures(eval, inner.failures);
    return true;
}

void eval_keep_only(const struct eval *eval, size_t mark, struct column **columns, size_t count, uint32_t size) {
    const struct type *types[2];
    ASSERT(count <= COUNT_OF(types));
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        types[i] = columns[i]->type;
        if (eval->attempt) eval_require_size(eval, columns[i], selection_all(eval->arena, size));
        for (uint32_t row = 0; row < size; row++) bytes += value_encoded_size(columns[i], row);
    }
    if (eval->attempt) eval_require_room(eval, (int128_t)bytes + mark + 16 - arena_used(eval->arena));
    char *held = mem_alloc(bytes), *end = held;
    for (uint32_t row = 0; row < size; row++)
        for (size_t i = 0; i < count; i++) end = value_encode(end, columns[i], row, CODEC_EXACT);
    arena_rewind(eval->arena, mark);
    const char *next = arena_copy(eval->arena, held, bytes);
    mem_free(held);
    for (size_t i = 0; i < count; i++) columns[i] = column_new(eval->arena, types[i], size);
    for (uint32_t row = 0; row < size; row++) next = row_decode(eval->arena, next, columns, count, row);
}

static size_t columns_spanned(const struct expr *expr) {
    size_t count = expr->kind == EXPR_COLUMN ? expr->column + 1 : 0;
    for (size_t i = 0; i < expr->arg_count; i++) count = MAX(count, columns_spanned(expr->args[i]));
    return count;
}

/* An evaluation over just `rows`, so that it does not pay for the slots of the others. */
static struct eval eval_of_part(const struct expr *expr, const struct eval *eval, struct selection rows) {
    size_t count = columns_spanned(expr);
    bool *is_read = ARENA_ARRAY(eval->arena, bool, count);
    struct column **columns = ARENA_ARRAY(eval->arena, struct column *, count);
    expr_mark_columns(expr, is_read);
    for (size_t i = 0; i < count; i++)
        if (is_read[i]) columns[i] = column_gather(eval->arena, eval->batch->columns[i], rows.rows, rows.count);
    return eval_nested(eval, columns, rows.count);
}

/* Tries the whole's expression on `rows`, and moves what that gives to the whole's `values` and to `eval`. */
static bool attempt_part(const struct job *whole, struct eval *eval, struct selection rows) {
    enum { VALUES, FAILURES };
    size_t mark = arena_used(eval->arena);
    struct eval part = eval_of_part(whole->expr, eval, rows);
    struct job job = {whole->expr, whole->is_condition, part.batch->selection};
    if (!attempt(&job, &part, allowance_for(rows.count == 1))) {
        arena_rewind(eval->arena, mark);
        return false;
    }
    struct column *kept[] = {job.is_condition ? column_new(eval->arena, whole->values->type, rows.count) : job.values,
                             column_new(eval->arena, type_of(TYPE_STRING), rows.count)};
    if (job.is_condition)
        FOR_EACH_ROW (row, job.rows) column_set_i64(kept[VALUES], row, true);
    for (uint32_t i = 0; part.failures && i < rows.count; i++)
        if (part.failures[i]) column_set_str(kept[FAILURES], i, str_of(part.failures[i]));

    /* Numbers need no room in the arena, so they can go straight to their place and leave nothing behind. */
    bool is_flat = !type_varies_in_size(whole->values->type) && !part.failures;
    if (!is_flat) eval_keep_only(eval, mark, kept, COUNT_OF(kept), rows.count);
    for (uint32_t i = 0; i < rows.count; i++) {
        column_copy_value(eval->arena, whole->values, rows.rows[i], kept[VALUES], i);
        if (kept[FAILURES]->valid[i]) eval_fail(eval, rows.rows[i], "%.*s", STR_ARGS(kept[FAILURES]->str[i]));
    }
    if (is_flat) arena_rewind(eval->arena, mark);
    return true;
}

static bool keeps_going(const struct eval *eval) { return !eval->keep_going || eval->keep_going(eval->context); }

static void fail_as_too_large(const struct expr *expr, struct eval *eval, uint32_t row) {
    if (eval->attempt) eval_escape(eval);
    eval_fail(eval, row,
              "`%s` needs more than the %s that memory_limit (%s) allows one row (COLLECTION_SIZE_LIMIT_EXCEEDED); "
              "build a smaller value, or raise memory_limit",
              expr->ast    ? ast_text(expr->ast, eval->arena)
              : expr->name ? expr->name
                           : "a constant",
              size_text((int64_t)allowance_for(true)).text, size_text((int64_t)budget_limit(budget_current())).text);
}

/*
 * For rows that are too much together, when the caller wants all their results at once. A part that fails is halved.
 * The size doubles again after a few that fit, so that one large row does not slow all the rest.
 */
static void run_in_parts(struct job *job, struct eval *eval) {
    enum { FITS_BEFORE_DOUBLING = 8 };
    job->values = column_new(eval->arena, job->expr->type, eval->batch->size);
    struct selection rest = job->rows;
    for (uint32_t count = rest.count / 2, fits = 0; rest.count && keeps_going(eval);) {
        count = MIN(MAX(count, 1), rest.count);
        bool has_fit = attempt_part(job, eval, (struct selection){rest.rows, count});
        if (eval->attempt) eval_check_stop(eval);
        if (!has_fit && count > 1) {
            count /= 2;
            continue;
        }
        if (!has_fit) fail_as_too_large(job->expr, eval, rest.rows[0]);
        rest = (struct selection){rest.rows + count, rest.count - count};
        if (++fits % FITS_BEFORE_DOUBLING == 0) count *= 2;
    }
    if (job->is_condition) job->rows = ROWS_WHERE(eval->arena, row, job->rows, job->values->i64[row] != 0);
}

/* All of it, however many fields it has, lies on the same `zeros`. */
static struct column null_column(struct arena *arena, const struct type *type, uint32_t size, void *zeros) {
    struct column column = {type, size, .valid = zeros, .values = zeros,
                            .children = ARENA_ARRAY(arena, struct column, type->field_count)};
    for (size_t i = 0; i < type->field_count; i++)
        column.children[i] = null_column(arena, type->fields[i].type, size, zeros);
    return column;
}

/* For an evaluation whose result will not be used. */
static void abandon(struct job *job, struct eval *eval) {
    if (!eval->must_split)
        FOR_EACH_ROW (row, job->rows) eval_fail(eval, row, "it was not evaluated");
    uint32_t size = eval->batch->size;
    job->values = ARENA_NEW(eval->arena, struct column);
    *job->values = null_column(eval->arena, job->expr->type, size, ARENA_ARRAY(eval->arena, int128_t, size));
    job->rows.count = 0;
}

/* Each step of a chain holds its results while the next runs, so the share shrinks as the piece fills. */
static size_t allowance_of(const struct eval *eval) {
    if (eval->batch->size == 1 || !eval->can_split) return allowance_for(eval->batch->size == 1);
    size_t whole = budget_share(4, SIZE_MAX), left = whole - MIN(eval->arena_mark, whole);
    return MIN(MAX(left / 2, LEAST_SHARED_BYTES), rows_share_bytes());
}

static void complete(struct job *job, struct eval *eval) {
    bool is_alone = eval->batch->size == 1;
    if (!eval->must_split && keeps_going(eval) && attempt(job, eval, allowance_of(eval))) return;
    eval->must_split = eval->can_split && !is_alone;
    if (is_alone)
        FOR_EACH_ROW (row, job->rows) fail_as_too_large(job->expr, eval, row);
    else if (!eval->must_split)
        run_in_parts(job, eval);
    /* Last, since it also tells the piece of a stop, which keeps any of these failures from being rejected. */
    if (!keeps_going(eval) || is_alone || eval->must_split) abandon(job, eval);
}

struct column *expr_eval(const struct expr *expr, struct eval *eval, struct selection rows) {
    if (expr->kind == EXPR_COLUMN) return eval->batch->columns[expr->column];
    struct job job = {expr, false, rows};
    complete(&job, eval);
    if (!eval->failures || expr->kind != EXPR_CALL || eval->must_split) return job.values;
    /* A copy, since the result may share its values with the batch. */
    uint32_t size = eval->batch->size, *slots = arena_alloc(eval->arena, size * sizeof(*slots));
    for (uint32_t row = 0; row < size; row++) slots[row] = NO_ROW;
    FOR_EACH_ROW (row, rows) slots[row] = eval->failures[row] ? NO_ROW : row;
    return column_gather(eval->arena, job.values, slots, size);
}

struct selection expr_select(const struct expr *condition, struct eval *eval, struct selection rows) {
    struct job job = {condition, true, rows_not_failed(eval, rows)};
    if (job.rows.count) complete(&job, eval);
    return job.rows;
}

struct column *eval_elements(const struct expr *expr, struct eval *eval) {
    struct job job = {expr, false, eval->batch->selection};
    if (!eval->attempt->is_alone || job.rows.count <= 1) return eval_column(expr, eval, job.rows);
    if (!attempt(&job, eval, rows_share_bytes())) run_in_parts(&job, eval);
    eval_check_stop(eval);
    return job.values;
}

const struct column *eval_constant(const struct expr *expr, struct arena *arena) {
    struct eval eval = eval_nested(&(struct eval){.arena = arena}, NULL, 1);
    struct job job = {expr, false, eval.batch->selection};
    /* What the least memory_limit allows a row, so that a plan does not depend on the limit. */
    return attempt(&job, &eval, LEAST_WORKING_BYTES / 2) && !eval.failures ? job.values : NULL;
}

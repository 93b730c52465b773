/*
 * What a kernel sees while it runs. Any allocation in its arena, and any eval_check_stop, may end it by a jump; see
 * attempt.c. So it keeps what it needs in the arena, or else calls eval_on_escape.
 */
#pragma once

#include "core/os/wait.h"
#include "core/text/decimal.h"
#include "engine/expr/expr.h"

/* An argument's values. A literal has one slot and a mask of 0, so `row & mask` is the slot either way. */
struct operand {
    const struct column *column;
    uint32_t mask;
};

struct call {
    const struct expr *expr;
    struct eval *eval;
    struct arena *arena;
    const struct operand *args;
    struct selection rows;
    struct column *out; /* Every slot starts null. */
};

enum null_rule {
    NULL_STOPS,          /* A null argument gives null, and the later ones are not evaluated for that row. */
    NULL_STOPS_BACKWARD, /* The same from right to left, as Spark divides. */
    NULL_SEEN,           /* The kernel gets every row. */
};

/* A kernel sets exactly one of its four calls. */
struct kernel {
    void (*row)(const struct call *call, uint32_t row);
    void (*loop)(const struct call *call);
    /* A condition: stores the rows for which it is true, and counts them. It has no `out` and cannot fail. */
    uint32_t (*select)(const struct call *call, uint32_t *kept);
    /* Evaluates its own arguments, for the rows that reach them, and makes its own result. */
    struct column *(*lazy)(const struct expr *expr, struct eval *eval, struct selection rows);
    enum null_rule nulls;
    int variant; /* Tells apart the functions that share code. */
    double (*math)(double);
};

static inline int call_variant(const struct call *call) { return call->expr->kernel->variant; }

static inline uint32_t arg_slot(const struct call *call, size_t arg, uint32_t row) {
    return row & call->args[arg].mask;
}
static inline bool arg_valid(const struct call *call, size_t arg, uint32_t row) {
    return call->args[arg].column->valid[arg_slot(call, arg, row)];
}
static inline int64_t arg_i64(const struct call *call, size_t arg, uint32_t row) {
    return call->args[arg].column->i64[arg_slot(call, arg, row)];
}
static inline double arg_f64(const struct call *call, size_t arg, uint32_t row) {
    return call->args[arg].column->f64[arg_slot(call, arg, row)];
}
static inline struct decimal arg_decimal(const struct call *call, size_t arg, uint32_t row) {
    const struct column *column = call->args[arg].column;
    return (struct decimal){column->i128[arg_slot(call, arg, row)], column->type->scale};
}
/* `data` is never NULL. */
static inline struct str arg_str(const struct call *call, size_t arg, uint32_t row) {
    struct str text = call->args[arg].column->str[arg_slot(call, arg, row)];
    return text.data ? text : STR("");
}
static inline struct span arg_span(const struct call *call, size_t arg, uint32_t row) {
    return call->args[arg].column->spans[arg_slot(call, arg, row)];
}
/* The elements of an ARRAY, or the keys and then the values of a MAP. */
static inline const struct column *arg_children(const struct call *call, size_t arg) {
    return call->args[arg].column->children;
}
static inline const struct type *arg_type(const struct call *call, size_t arg) { return call->expr->args[arg]->type; }
/* Copies an argument's value into a slot of `to`. */
static inline void arg_copy(const struct call *call, size_t arg, uint32_t row, struct column *to, uint32_t to_row) {
    column_copy_value(call->arena, to, to_row, call->args[arg].column, arg_slot(call, arg, row));
}
/* For a message: the value cut short, and in quotes when it is text. */
const char *arg_shown(const struct call *call, size_t arg, uint32_t row);
const char *value_shown(const struct call *call, const struct column *column, uint32_t slot);

static inline struct str str_between(const char *start, const char *end) {
    return (struct str){start, (size_t)(end - start)};
}
static inline const char *str_end(struct str text) { return text.data + text.length; }

/* Whether a value is in the range of an integer, date or interval type. */
static inline bool i64_fits(int64_t value, enum type_id id) {
    switch (id) {
    case TYPE_TINYINT: return value == (int8_t)value;
    case TYPE_SMALLINT: return value == (int16_t)value;
    case TYPE_INT:
    case TYPE_DATE:
    case TYPE_INTERVAL_MONTH: return value == (int32_t)value;
    default: return true;
    }
}

/* As Java's (long): toward zero, saturating, and 0 for NaN. */
static inline int64_t double_to_i64(double value) {
    if (value >= 0x1p63) return INT64_MAX;
    return value <= -0x1p63 ? INT64_MIN : value == value ? (int64_t)value : 0;
}

/*
 * Makes the row null and, unless the call is lenient, fails it with "<format> in `<expression>` (<name>); <advice>".
 * `name` is Spark's name for the error; `advice` may be NULL.
 */
PRINTF_LIKE(5)
void call_fail(const struct call *call, uint32_t row, const char *name, const char *advice, const char *format, ...);
/* Fails the row with ARITHMETIC_OVERFLOW, showing its arguments. */
void call_overflow(const struct call *call, uint32_t row, const char *advice);
/* Sets an integer, date, time or interval result, or unless it `fits`, fails the row with call_overflow. */
static inline void call_set_checked(const struct call *call, uint32_t row, bool fits, int64_t value) {
    if (fits)
        column_set_i64(call->out, row, value);
    else
        call_overflow(call, row, NULL);
}

_Noreturn void eval_escape(const struct eval *eval);
/* For a loop whose work is not bounded by the memory that it takes. */
static inline void eval_check_stop(const struct eval *eval) {
    if (UNLIKELY(cancel_is_set(eval->stopping))) eval_escape(eval);
}
/* `release(object)` is called if the kernel is ended by a jump. Before it returns, it calls this again with NULL. */
void eval_on_escape(const struct eval *eval, void (*release)(void *object), void *object);
/* Ends the kernel now if allocating this much would. */
void eval_require_room(const struct eval *eval, int128_t bytes);
/* Their values_bytes; or it ends the kernel, if that is more than it may build. */
size_t eval_require_size(const struct eval *eval, const struct column *column, struct selection rows);
/* Frees all that was allocated since `mark`, and replaces one or two `columns`, of `size` slots, by copies. */
void eval_keep_only(const struct eval *eval, size_t mark, struct column **columns, size_t count, uint32_t size);
/* The value of a call of literals, in slot 0; NULL when it fails or is very large. */
const struct column *eval_constant(const struct expr *expr, struct arena *arena);

/* For lazy kernels. Unlike expr_eval, it does not make the slots of failed rows null. */
struct operand eval_operand(const struct expr *expr, struct eval *eval, struct selection rows);
/* The same with a literal spread over all slots. */
struct column *eval_column(const struct expr *expr, struct eval *eval, struct selection rows);
/* The values of the call's first argument, shared, under the call's own type. It is itself a lazy kernel. */
struct column *eval_relabelled(const struct expr *expr, struct eval *eval, struct selection rows);
/* The rows for which it is true. Unlike a filter, it evaluates the right side of NULL AND x. */
struct selection eval_true(const struct expr *condition, struct eval *eval, struct selection rows);
/* The rows that a filter keeps: those for which it is true, and which have not failed. */
struct selection eval_filter(const struct expr *condition, struct eval *eval, struct selection rows);
/* eval_column for all slots of a nested evaluation, some at a time if one row has too many elements. */
struct column *eval_elements(const struct expr *expr, struct eval *eval);
struct selection rows_not_failed(const struct eval *eval, struct selection rows);
struct selection rows_not_null(struct arena *arena, struct operand operand, struct selection rows);
/* `rows` less `part`, which is a subset of it. */
struct selection rows_without(struct arena *arena, struct selection rows, struct selection part);
/* Copies the operand's value in each of `rows`. */
void operand_copy(struct arena *arena, struct column *to, struct operand from, struct selection rows);
/* An evaluation over columns of a kernel's own making, such as the elements of arrays. Its failures are its own. */
struct eval eval_nested(const struct eval *outer, struct column **columns, uint32_t size);

/* The elements of an ARRAY or MAP argument in the call's rows, numbered one after another. */
struct elements {
    uint32_t count;
    uint32_t *owners; /* For each, its row. */
    uint32_t *slots;  /* For each, its slot in the argument's children. */
};
struct elements call_elements(const struct call *call, size_t arg);
/*
 * Gives each result row as many elements as the argument has. The caller then sets the result's children to columns
 * numbered as in call_elements.
 */
void call_mirror_spans(const struct call *call, size_t arg);
/* Fails the owner of each element that failed in `inner`. */
void call_adopt_failures(const struct call *call, const struct eval *inner, const uint32_t *owners);

/* A typed expression with its kernels chosen. It never changes after binding, so any thread may evaluate it. */
#pragma once

#include "core/base/buffer.h"
#include "core/data/batch.h"
#include "core/data/row_size.h"
#include "engine/expr/ast.h"

struct attempt;
struct cancel;
struct time_zone;

enum expr_kind {
    EXPR_COLUMN,  /* `column` of the input */
    EXPR_LITERAL, /* `value`, slot 0. Binding folds constant calls that do not fail. */
    EXPR_CALL,    /* `name`: "and", "=", "<", "<=", ">", ">=", "+", "-", "negative", "cast", or a function's own */
};

/* The planner reads these fields to find keys and time ranges. BETWEEN is bound as "and" of ">=" and "<=". */
struct expr {
    enum expr_kind kind;
    const struct type *type;
    struct pos pos;
    const char *name;
    size_t column;
    const struct column *value;
    size_t arg_count;
    const struct expr **args; /* Implicit casts are already in place. */
    const struct kernel *kernel;
    const void *prepared;  /* What the kernel worked out at bind time. */
    const struct ast *ast; /* What it came from, for messages. May be NULL. */
    const struct time_zone *zone;
    bool lenient;             /* As try_cast: its own failures give null. */
    bool near_secret;         /* It or its arguments may be made of a secret, so messages do not show them. */
    bool random, reads_clock; /* True of the call or of anything beneath it. */
};

/* The columns that the names in an expression resolve to. */
struct scope {
    struct arena *arena; /* Owns the result. */
    const struct type *schema;
    const char *const *qualifiers; /* For each column, the stream name that may precede it, or NULL. May be NULL. */
    const bool *needs_qualifier;   /* For each column, whether only a qualified name finds it. May be NULL. */
    const bool *hidden;            /* For each column, whether `*` leaves it out. May be NULL. */
    const struct time_zone *zone;
    /*
     * Optional, and called for every node before it is bound. It sets `*bound` to replace the node, or leaves it NULL.
     * This is how `aggregate` takes over aggregate calls and keys. It returns false for an error.
     */
    bool (*intercept)(const struct scope *scope, const struct ast *ast, const struct expr **bound, struct error *err);
    void *intercept_context;
};

const struct expr *expr_bind(const struct scope *scope, const struct ast *ast, struct error *err);
/* Also requires BOOLEAN. `what` names the place in the message: "a filter". */
const struct expr *expr_bind_condition(const struct scope *scope, const struct ast *ast, const char *what,
                                       struct error *err);
/* Adds to `list` an argument for each column or field that `star` stands for. */
bool expr_expand_star(const struct scope *scope, const struct ast *star, struct ast *list, struct error *err);
/* ast_canonical, but a map's key in `m.Key` keeps its letter case, as it does in the lookup. */
const char *expr_canonical(const struct scope *scope, const struct ast *ast);
/* Whether the tree is `m.Key`, or may be so in a lambda, and not a struct's field or a qualified column. */
bool expr_is_map_key(const struct scope *scope, const struct ast *ast);
const struct expr *expr_column(struct arena *arena, size_t column, const struct type *type);
const struct expr *literal_null(struct arena *arena, const struct type *type);
/* Column `index` of `schema`. */
const struct expr *expr_of_field(struct arena *arena, const struct type *schema, size_t index);
/* Whether its value may give a secret away, which a one-way hash does not. */
bool expr_is_from_secret(const struct expr *expr);
/* A field for its values. */
struct field expr_field(const char *name, const struct expr *expr);
/* As CAST would; `expr` itself when it has that type. */
const struct expr *expr_cast(const struct scope *scope, const struct expr *expr, const struct type *type,
                             struct error *err);
/*
 * Makes an implicit `cast` of `value` fail the row of a number that it would round. This is for columns of inferred
 * types, where the user never chose the types. `cast` may be NULL, or `value` itself.
 */
const struct expr *cast_without_rounding(struct arena *arena, const struct expr *value, const struct expr *cast);
/* The type that Spark's ANSI rules widen both to in a union, a CASE or a join key, or NULL. */
const struct type *type_common(struct arena *arena, const struct type *a, const struct type *b);

/* Sets used[i] for each input column that the expression reads. */
void expr_mark_columns(const struct expr *expr, bool *used);
/* The expression with each column i replaced by replacements[i]; NULL when one that it reads is NULL. */
const struct expr *expr_substitute(struct arena *arena, const struct expr *expr,
                                   const struct expr *const *replacements);
/* The unit of a call of timestampadd or timestampdiff. 0 if that is made of months, and for any other call. */
int64_t time_step_unit_us(const struct expr *call);
/* The operands of the top-level ANDs, left to right. */
const struct expr **expr_conjuncts(struct arena *arena, const struct expr *expr, size_t *count);
/* Whether another time zone could change its value: some call in it takes or gives a TIMESTAMP. */
bool expr_may_use_zone(const struct expr *expr);
/* False when it holds rand(), uuid() or the like. */
bool expr_is_deterministic(const struct expr *expr);

/* The selection of the rows of `among` for which `condition`, an expression of `row` worth 0 or 1, holds. It does not
 * branch. */
#define ROWS_WHERE(arena, row, among, condition)                                                                       \
    __extension__({                                                                                                    \
        struct selection all_ = (among);                                                                               \
        uint32_t *kept_ = arena_alloc(arena, all_.count * sizeof(*kept_)), count_ = 0;                                 \
        FOR_EACH_ROW (row, all_) {                                                                                     \
            kept_[count_] = row;                                                                                       \
            count_ += (condition);                                                                                     \
        }                                                                                                              \
        (struct selection){kept_, count_};                                                                             \
    })

/* The evaluation of any number of expressions over one batch. Operators start one with op_eval. */
struct eval {
    struct arena *arena;
    const struct batch *batch;
    int64_t clock_us;      /* The micro-batch's clock. */
    const char **failures; /* NULL until a row fails; then, for each slot, its first failure's message or NULL. */
    uint32_t failure_count;

    /* Optional. Once `stopping` is set or `keep_going` is false, all rows fail, and the caller must use none. */
    const struct cancel *stopping;
    bool (*keep_going)(void *context);
    void *context;

    bool can_split, must_split; /* See op_eval_splittable. */
    size_t arena_mark;          /* arena_used at the start. */
    size_t result_bytes;        /* values_bytes of the results so far. */
    struct attempt *attempt;    /* While a kernel runs; see attempt.c. */
};

/*
 * A column with the batch's slots, of which those in `rows` are set; it may be one of the batch's own. A row fails
 * alone: its slot is null and `failures` says why. A branch that Spark would not reach for a row cannot fail it.
 * So does a row fail that needs more than budget_largest_item().
 */
struct column *expr_eval(const struct expr *expr, struct eval *eval, struct selection rows);
/* Those of `rows` for which the condition is true and did not fail. */
struct selection expr_select(const struct expr *condition, struct eval *eval, struct selection rows);
/* Fails one row, unless it has failed already. */
PRINTF_LIKE(3) void eval_fail(struct eval *eval, uint32_t row, const char *format, ...);

/* The bytes that one step may build for several rows together. */
size_t rows_share_bytes(void);

/* Appends the reference of functions and operators, as Markdown. */
void expr_append_reference(struct buffer *out);

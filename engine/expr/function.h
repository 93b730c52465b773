/* The table of functions, and what a function's `bind` may use. README.md explains signatures. */
#pragma once

#include "engine/expr/kernel.h"

struct binder {
    const struct scope *scope;
    struct arena *arena;
    struct error *err;
    struct lambda_frame *frame; /* The innermost lambda being bound, or NULL. */
};

/* One call being bound. Its arguments already fit the signature; a lambda's place holds NULL. */
struct binding {
    struct binder *binder;
    struct arena *arena;
    const struct ast *ast;          /* With any `*` expanded. */
    struct expr *expr;              /* `bind` may change anything in it. */
    const struct expr *replacement; /* When `bind` sets it, it is the result instead. */
};

struct function {
    const char *names; /* The name, then any others, with spaces between. */
    const char *signature;
    const char *doc;
    struct kernel kernel;
    bool (*bind)(struct binding *binding); /* Optional. */
    bool lenient;                          /* Its failures give null. */
    const char *means; /* In place of a kernel: SQL of calls, literals and the names of the parameters. */
};

struct function_family {
    const char *title;
    const struct function *functions; /* Ends with a zeroed row. */
};

/* Ends with NULL. */
extern const struct function_family *const function_families[];

/* Steps through the rows that have this name. Start with a zeroed cursor; NULL after the last. */
struct function_cursor {
    size_t family, index;
};
const struct function *function_next(const char *name, struct function_cursor *cursor);
/* Fails with the reason why `ast` names no function. */
void *function_unknown(const struct binder *binder, const struct ast *ast);

/* Picks among the rows for `name`, converts the arguments, adds defaults, and sets the type that the row declares. */
const struct function *signature_resolve(struct binding *binding, const char *name);

/* Whether the result has one type, whatever the arguments'. */
bool signature_fixes_result(const struct function *function);

/* Each of these gives NULL on failure. So that calls can nest, an argument that is NULL counts as a failure too. */

/* Sets the error at `ast`, and returns NULL. */
PRINTF_LIKE(3) void *binder_fail(const struct binder *binder, const struct ast *ast, const char *format, ...);

/* Another function on bound arguments, as a part of the call `parent`. */
const struct expr *bind_function(const struct binding *parent, const char *name, const struct expr *const *args,
                                 size_t count);
#define BIND_FUNCTION(parent, name, ...)                                                                               \
    bind_function(parent, name, (const struct expr *[]){__VA_ARGS__},                                                  \
                  sizeof((const struct expr *[]){__VA_ARGS__}) / sizeof(const struct expr *))
/* `ast` is the expression that messages name. */
const struct expr *bind_cast(struct binder *binder, const struct ast *ast, const struct expr *value,
                             const struct type *type, bool lenient);
/*
 * A null in place of a call on `pending`, an inferred column that has had no value. The call is bound once the column
 * has a type.
 */
const struct expr *bind_pending(struct binder *binder, const struct ast *ast, const struct expr *pending);
const struct expr *bind_field(struct binder *binder, const struct ast *ast, const struct expr *owner, const char *name);

/* A call with a copy of `args`, for bind_finish. */
struct expr *bind_new_call(struct binder *binder, const struct ast *ast, const char *name,
                           const struct expr *const *args, size_t count);
/* The call, or its value when that is constant. */
const struct expr *bind_finish(struct binder *binder, struct expr *call);

const struct expr *literal_i64(struct arena *arena, enum type_id id, int64_t value);
const struct expr *literal_str(struct arena *arena, struct str value);
static inline bool expr_is_null(const struct expr *expr) {
    return expr->kind == EXPR_LITERAL && !expr->value->valid[0];
}
static inline bool expr_is_constant(const struct expr *expr) {
    return expr->kind == EXPR_LITERAL && expr->value->valid[0];
}

/* For `bind`. Each returns false on failure. */

static inline const struct type *binding_type(const struct binding *binding, size_t arg) {
    return binding->expr->args[arg]->type;
}
static inline bool binding_replace(struct binding *binding, const struct expr *replacement) {
    binding->replacement = replacement;
    return replacement != NULL;
}
/* Fails with "<format> in `<expression>`". */
PRINTF_LIKE(2) bool binding_error(const struct binding *binding, const char *format, ...);

bool binding_cast(struct binding *binding, size_t arg, const struct type *type);
/* The type to which both widen; NULL on failure. */
const struct type *binding_widen(const struct binding *binding, const struct type *a, const struct type *b);
/* Casts arguments first, first + step, ... to their common type, and returns it; NULL on failure. */
const struct type *binding_unify(struct binding *binding, size_t first, size_t step);
/* Requires a STRING argument that is constant and not null. `what` names it in the message: "the format". */
const char *binding_constant_text(const struct binding *binding, size_t arg, const char *what);
/* Requires a type whose values can be compared. */
bool binding_orderable(const struct binding *binding, const struct type *type);
/* The same for a function that asks which value is the greater, and not only whether they are equal. */
bool binding_ranks(const struct binding *binding, const struct type *type);

/* Its body reads a batch of its own: the parameters, then the call's arguments from `first_capture` on. */
struct lambda {
    const struct expr *body;
    size_t parameter_count;
    size_t first_capture, capture_count;
};
/* Binds argument `arg`, a lambda with `least` to `most` parameters of these `types`. It also becomes `prepared`. */
struct lambda *binding_lambda(struct binding *binding, size_t arg, const struct type *const *types, size_t least,
                              size_t most);

/* Spark's rules for types. */

/* The narrowest DECIMAL that holds an integer type; any other type as it is. */
const struct type *type_as_decimal(struct arena *arena, const struct type *type);
/* The type of an operator's operand: beside a DECIMAL, a written integer has only the digits that it needs. */
const struct type *operand_type(struct arena *arena, const struct expr *operand, const struct expr *other);
bool type_can_cast(const struct type *from, const struct type *to);
/* Whether a function that wants `to` takes `from`. */
bool type_can_coerce(const struct type *from, const struct type *to);

static inline const struct type *type_element(const struct type *type) { return type->fields[0].type; }

/* From a tree as written to a typed one: resolves names, binds calls, and folds constants. */
#include "engine/expr/function.h"

#include "core/data/inferred_column.h"
#include "core/text/suggest.h"

#include <strings.h>

/* A lambda being bound. What its body reads from outside becomes a further argument of the call. */
struct lambda_frame {
    struct lambda_frame *outer;
    const struct ast *ast;
    const struct type *const *types;
    struct expr *call;
    struct lambda *lambda;
};

static const struct expr *bind_ast(struct binder *binder, const struct ast *ast);

void *binder_fail(const struct binder *binder, const struct ast *ast, const char *format, ...) {
    error_at(binder->err, ast->pos, "%s", ARENA_FORMAT(binder->arena, format));
    return NULL;
}

static const struct expr *literal_of(struct arena *arena, const struct column *value) {
    struct expr expr = {.kind = EXPR_LITERAL, .type = value->type, .value = value};
    return arena_copy(arena, &expr, sizeof expr);
}

const struct expr *literal_null(struct arena *arena, const struct type *type) {
    return literal_of(arena, column_new(arena, type, 1));
}

const struct expr *literal_i64(struct arena *arena, enum type_id id, int64_t value) {
    struct column *column = column_new(arena, type_of(id), 1);
    column_set_i64(column, 0, value);
    return literal_of(arena, column);
}

const struct expr *literal_str(struct arena *arena, struct str value) {
    struct column *column = column_new(arena, type_of(TYPE_STRING), 1);
    column_set_str(column, 0, value);
    return literal_of(arena, column);
}

/* A copy of `expr` that messages attribute to `ast`. */
static const struct expr *placed(struct binder *binder, const struct expr *expr, const struct ast *ast) {
    struct expr *copy = arena_copy(binder->arena, expr, sizeof(*expr));
    copy->ast = ast;
    if (ast) copy->pos = ast->pos;
    copy->near_secret |= ast && ast->has_secret;
    return copy;
}

/* A literal that stands for `call`. */
static const struct expr *folded(struct binder *binder, const struct expr *literal, const struct expr *call) {
    struct expr copy = *literal;
    copy.near_secret |= call->near_secret;
    return placed(binder, &copy, call->ast);
}

struct expr *bind_new_call(struct binder *binder, const struct ast *ast, const char *name,
                           const struct expr *const *args, size_t count) {
    struct expr *call = ARENA_NEW(binder->arena, struct expr);
    *call = (struct expr){.kind = EXPR_CALL, .name = name, .ast = ast, .zone = binder->scope->zone};
    if (ast) call->pos = ast->pos;
    call->near_secret = (ast && ast->has_secret) || (binder->frame && binder->frame->call->near_secret);
    for (size_t i = 0; i < count; i++) {
        ARENA_PUSH(binder->arena, call->args, call->arg_count, args[i]);
        call->near_secret |= args[i] && args[i]->near_secret;
    }
    return call;
}

static bool stops_at_null(const struct kernel *kernel) { return !kernel->lazy && kernel->nulls != NULL_SEEN; }

const struct expr *bind_finish(struct binder *binder, struct expr *call) {
    bool constant = true, stopped = false;
    for (size_t i = 0; i < call->arg_count; i++) {
        const struct expr *arg = call->args[i];
        call->random |= arg->random;
        call->reads_clock |= arg->reads_clock;
        constant &= arg->kind == EXPR_LITERAL;
        stopped |= expr_is_null(arg) && stops_at_null(call->kernel);
    }
    if (stopped) return placed(binder, literal_null(binder->arena, call->type), call->ast);
    if (!constant || call->random || call->reads_clock) return call;
    const struct column *value = eval_constant(call, binder->arena);
    /* A constant that fails stays a call, and fails only the rows that reach it. */
    return value ? folded(binder, literal_of(binder->arena, value), call) : call;
}

/* It stays a call, so that the plan still sees which side of a join it reads. */
const struct expr *bind_pending(struct binder *binder, const struct ast *ast, const struct expr *pending) {
    static const struct kernel kernel = {.lazy = eval_relabelled};
    struct expr *call = bind_new_call(binder, ast, "pending", &pending, 1);
    call->kernel = &kernel;
    call->type = pending->type;
    return call;
}

static const struct expr *bind_resolved(struct binder *binder, const struct ast *ast, const char *name,
                                        const struct expr *const *args, size_t count) {
    const struct expr *pending = NULL;
    for (size_t i = 0; i < count && !pending; i++)
        if (args[i] && type_is_pending(args[i]->type)) pending = args[i];
    struct binding binding = {binder, binder->arena, ast, bind_new_call(binder, ast, name, args, count)};
    const struct function *function = signature_resolve(&binding, name);
    if (function) {
        binding.expr->kernel = &function->kernel;
        binding.expr->lenient = function->lenient;
    }
    /* An inferred column may have no type yet. A call on it is checked, and typed, once it has one. */
    if (!function || (function->bind && !function->bind(&binding)))
        return pending && stops_at_null(&function_next(name, &(struct function_cursor){0})->kernel)
                   ? bind_pending(binder, ast, pending)
                   : NULL;
    if (pending && !binding.replacement && stops_at_null(binding.expr->kernel) && !signature_fixes_result(function))
        return bind_pending(binder, ast, pending);
    if (binding.replacement)
        return binding.replacement->kind == EXPR_LITERAL ? folded(binder, binding.replacement, binding.expr)
                                                         : binding.replacement;
    return bind_finish(binder, binding.expr);
}

const struct expr *bind_function(const struct binding *parent, const char *name, const struct expr *const *args,
                                 size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!args[i]) return NULL;
    return bind_resolved(parent->binder, parent->ast, name, args, count);
}

/*
 * Makes `expr` readable in the body of `frame`. `home` is the lambda whose parameter it is, or NULL for an input
 * column. Each lambda between the two passes it on as a further argument.
 */
static const struct expr *capture(struct binder *binder, struct lambda_frame *frame, const struct lambda_frame *home,
                                  const struct expr *expr) {
    if (frame == home || expr->kind == EXPR_LITERAL) return expr;
    expr = capture(binder, frame->outer, home, expr);
    frame->call->near_secret |= expr->near_secret;
    ARENA_PUSH(binder->arena, frame->call->args, frame->call->arg_count, expr);
    return expr_column(binder->arena, frame->lambda->parameter_count + frame->lambda->capture_count++, expr->type);
}

static struct lambda_frame *find_parameter(struct lambda_frame *frame, const char *name, size_t *index) {
    for (; frame; frame = frame->outer)
        for (*index = 0; *index < frame->lambda->parameter_count; ++*index)
            if (name_equal(frame->ast->args[*index]->name, name)) return frame;
    return NULL;
}

static bool reads_parameter(struct lambda_frame *frame, const struct ast *ast) {
    size_t index;
    if (ast->kind == AST_NAME) return !ast->place && find_parameter(frame, ast->name, &index) != NULL;
    for (size_t i = 0; frame && i < ast->arg_count; i++)
        if (reads_parameter(frame, ast->args[i])) return true;
    return false;
}

struct lambda *binding_lambda(struct binding *binding, size_t arg, const struct type *const *types, size_t least,
                              size_t most) {
    const struct ast *ast = binding->ast->args[arg];
    size_t count = ast->arg_count - 1;
    if (count < least || count > most) {
        binding_error(binding, "the lambda must take %zu%s parameter%s, not %zu,", least, most > least ? " or 2" : "",
                      most > 1 ? "s" : "", count);
        return NULL;
    }
    struct binder *binder = binding->binder;
    struct lambda *lambda = ARENA_NEW(binding->arena, struct lambda);
    *lambda = (struct lambda){.parameter_count = count, .first_capture = binding->expr->arg_count};
    struct lambda_frame frame = {binder->frame, ast, types, binding->expr, lambda};
    struct binder inner = {binder->scope, binder->arena, binder->err, &frame};
    bool was_near_secret = binding->expr->near_secret;
    lambda->body = bind_ast(&inner, ast->args[count]);
    if (!lambda->body) return NULL;
    /* The body has captured a secret. Calls in it that were bound earlier may see that too, so bind it again. */
    if (binding->expr->near_secret && !was_near_secret) {
        binding->expr->arg_count = lambda->first_capture;
        return binding_lambda(binding, arg, types, least, most);
    }
    binding->expr->args[arg] = literal_null(binding->arena, type_of(TYPE_VOID));
    binding->expr->prepared = lambda;
    binding->expr->random |= lambda->body->random;
    binding->expr->reads_clock |= lambda->body->reads_clock;
    return lambda;
}

static size_t column_count(const struct scope *scope) { return scope->schema ? scope->schema->field_count : 0; }

/* NULL is for a bare name. */
static bool has_qualifier(const struct scope *scope, size_t column, const char *qualifier) {
    if (!qualifier) return !scope->needs_qualifier || !scope->needs_qualifier[column];
    return scope->qualifiers && scope->qualifiers[column] && name_equal(scope->qualifiers[column], qualifier);
}

/* The first column from `from` on with this qualifier and name, either of which may be NULL for any; or -1. */
static int find_column(const struct scope *scope, const char *qualifier, const char *name, size_t from) {
    for (size_t i = from; i < column_count(scope); i++)
        if (has_qualifier(scope, i, qualifier) && (!name || name_equal(scope->schema->fields[i].name, name)))
            return (int)i;
    return -1;
}

static void *fail_unknown_column(struct binder *binder, const struct ast *ast, const char *qualifier) {
    enum { MOST_LISTED = 12 };
    const struct scope *scope = binder->scope;
    struct suggestion suggestion = {.wanted = ast->name};
    struct buffer known = {.arena = binder->arena};
    size_t listed = 0;
    for (size_t i = 0; i < column_count(scope); i++) {
        if (!has_qualifier(scope, i, qualifier)) continue;
        const char *name = scope->schema->fields[i].name;
        suggestion_offer(&suggestion, name);
        if (listed++ <= MOST_LISTED)
            buffer_printf(&known, "%s%s", listed > 1 ? ", " : "; the columns are ",
                          listed > MOST_LISTED ? "..." : name);
    }
    for (size_t i = 0; !qualifier && scope->qualifiers && i < column_count(scope); i++)
        if (scope->qualifiers[i] && !name_equal(scope->qualifiers[i], ast->name))
            suggestion_offer(&suggestion, scope->qualifiers[i]);
    return binder_fail(binder, ast, "unknown column '%s%s%s'%s", qualifier ? qualifier : "", qualifier ? "." : "",
                       ast->name, suggestion.best ? suggestion_hint(&suggestion) : buffer_text(&known));
}

static const struct expr *bind_column(struct binder *binder, const struct ast *ast, const char *qualifier) {
    const struct scope *scope = binder->scope;
    int found = ast->place ? (int)ast->place - 1 : find_column(scope, qualifier, ast->name, 0);
    if (found < 0) return fail_unknown_column(binder, ast, qualifier);
    int other = ast->place ? -1 : find_column(scope, qualifier, ast->name, (size_t)found + 1);
    if (other < 0) {
        const struct expr *column = expr_of_field(binder->arena, scope->schema, (size_t)found);
        inferred_note_name(column->type, ast->name);
        return capture(binder, binder->frame, NULL, placed(binder, column, ast));
    }
    const char *one = scope->qualifiers ? scope->qualifiers[found] : NULL, *two = one ? scope->qualifiers[other] : NULL;
    if (two && *one && *two && !name_equal(one, two))
        return binder_fail(binder, ast, "column '%s' is ambiguous; write %s.%s or %s.%s", ast->name, one, ast->name,
                           two, ast->name);
    return binder_fail(binder, ast, "column '%s' is ambiguous: two columns have that name; rename one of them first",
                       ast->name);
}

static const struct expr *bind_name(struct binder *binder, const struct ast *ast) {
    if (ast->place) return bind_column(binder, ast, NULL);
    size_t index;
    const struct lambda_frame *home = find_parameter(binder->frame, ast->name, &index);
    if (home) return capture(binder, binder->frame, home, expr_column(binder->arena, index, home->types[index]));
    static const char *const bare_functions[] = {"current_date", "current_timestamp"};
    for (size_t i = 0; i < COUNT_OF(bare_functions); i++)
        if (strcasecmp(ast->name, bare_functions[i]) == 0 && find_column(binder->scope, NULL, ast->name, 0) < 0)
            return bind_resolved(binder, ast, bare_functions[i], NULL, 0);
    return bind_column(binder, ast, NULL);
}

static bool is_qualifier(const struct binder *binder, const struct ast *ast) {
    return ast->kind == AST_NAME && !ast->place && !reads_parameter(binder->frame, ast) &&
           find_column(binder->scope, ast->name, NULL, 0) >= 0;
}

static const struct expr *bind_member(struct binder *binder, const struct ast *ast) {
    const struct ast *owner = ast->args[0];
    if (is_qualifier(binder, owner) && (find_column(binder->scope, owner->name, ast->name, 0) >= 0 ||
                                        find_column(binder->scope, NULL, owner->name, 0) < 0))
        return bind_column(binder, ast, owner->name);
    const struct expr *bound = bind_ast(binder, owner);
    return bound ? bind_field(binder, ast, bound, ast->name) : NULL;
}

/* The column or field that each of the names after EXCEPT is, for `*` or for `owner.*`. */
static bool mark_excepted(struct binder *binder, const struct ast *star, const char *qualifier,
                          const struct type *fields, bool *excepted) {
    for (size_t i = 0; star->except && i < star->except->arg_count; i++) {
        const struct ast *name = star->except->args[i];
        bool bare = name->kind == AST_NAME;
        if (!bare && (name->kind != AST_FIELD || fields || !is_qualifier(binder, name->args[0])))
            return error_at(binder->err, name->pos,
                            "EXCEPT takes the names of whole columns; to leave out a field, write struct(s.* EXCEPT "
                            "(field)) AS s");
        if (fields) {
            if (!bind_field(binder, name, expr_column(binder->arena, 0, fields), name->name)) return false;
            excepted[type_find_field(fields, name->name)] = true;
            continue;
        }
        struct binder outside_lambdas = {binder->scope, binder->arena, binder->err};
        const struct expr *column = bind_column(&outside_lambdas, name, bare ? qualifier : name->args[0]->name);
        if (!column) return false;
        excepted[column->column] = true;
    }
    return true;
}

static bool expand_columns(struct binder *binder, const struct ast *star, const char *qualifier, struct ast *list) {
    const struct scope *scope = binder->scope;
    bool *excepted = ARENA_ARRAY(binder->arena, bool, column_count(scope) + 1);
    if (!mark_excepted(binder, star, qualifier, NULL, excepted)) return false;
    for (size_t i = 0; i < column_count(scope); i++) {
        bool hidden = scope->hidden && scope->hidden[i] && has_qualifier(scope, i, NULL);
        if (has_qualifier(scope, i, qualifier) && !hidden && !excepted[i])
            ARENA_PUSH(binder->arena, list->args, list->arg_count,
                       ast_of_column(binder->arena, scope->schema->fields[i].name, i, star->pos));
    }
    return true;
}

static bool expand_star(struct binder *binder, const struct ast *star, struct ast *list) {
    struct arena *arena = binder->arena;
    const struct ast *owner = star->arg_count ? star->args[0] : NULL;
    if (!owner || is_qualifier(binder, owner)) return expand_columns(binder, star, owner ? owner->name : NULL, list);
    const struct expr *bound = bind_ast(binder, owner);
    if (!bound) return false;
    if (type_is_pending(bound->type)) return true;
    if (bound->type->id != TYPE_STRUCT)
        return error_at(binder->err, star->pos, "only a struct expands with .*, and `%s` is %s", ast_text(owner, arena),
                        type_name(arena, bound->type));
    bool *excepted = ARENA_ARRAY(arena, bool, bound->type->field_count + 1);
    if (!mark_excepted(binder, star, NULL, bound->type, excepted)) return false;
    for (size_t i = 0; i < bound->type->field_count; i++) {
        struct ast field = {AST_FIELD, star->pos, bound->type->fields[i].name, .arg_count = 1, .args = star->args};
        if (!excepted[i]) ARENA_PUSH(arena, list->args, list->arg_count, arena_copy(arena, &field, sizeof(field)));
    }
    return true;
}

bool expr_expand_star(const struct scope *scope, const struct ast *star, struct ast *list, struct error *err) {
    return expand_star(&(struct binder){scope, scope->arena, err}, star, list);
}

static const struct expr *bind_call(struct binder *binder, const struct ast *written) {
    if (!function_next(written->name, &(struct function_cursor){0})) return function_unknown(binder, written);
    if (written->distinct || written->ignore_nulls || written->filter)
        return binder_fail(binder, written, "%s goes only with an aggregate function, which %s is not",
                           written->distinct ? "DISTINCT"
                           : written->filter ? "FILTER"
                                             : "IGNORE NULLS",
                           written->name);
    struct ast *ast = arena_copy(binder->arena, written, sizeof(*written));
    ast->args = NULL;
    ast->arg_count = 0;
    for (size_t i = 0; i < written->arg_count; i++) {
        if (written->args[i]->kind != AST_STAR)
            ARENA_PUSH(binder->arena, ast->args, ast->arg_count, written->args[i]);
        else if (!expand_star(binder, written->args[i], ast))
            return NULL;
    }
    const struct expr **args = ARENA_ARRAY(binder->arena, const struct expr *, ast->arg_count);
    for (size_t i = 0; i < ast->arg_count; i++) {
        if (ast->args[i]->kind == AST_LAMBDA) continue;
        args[i] = bind_ast(binder, ast->args[i]);
        if (!args[i]) return NULL;
    }
    return bind_resolved(binder, ast, ast->name, args, ast->arg_count);
}

static const struct expr *bind_written_cast(struct binder *binder, const struct ast *ast) {
    const struct expr *value = bind_ast(binder, ast->args[0]);
    const struct expr *cast = bind_cast(binder, ast, value, ast->type, strcmp(ast->name, "try_cast") == 0);
    if (!cast || cast->kind == EXPR_LITERAL) return cast ? placed(binder, cast, ast) : NULL;
    if (strcmp(ast->name, "literal") != 0) return cast;
    return binder_fail(binder, ast, "%s is not a valid %s; write it as '2026-03-01%s'",
                       ast_text(ast->args[0], binder->arena), type_name(binder->arena, ast->type),
                       ast->type->id == TYPE_DATE ? "" : " 12:00:00");
}

static const struct expr *bind_ast(struct binder *binder, const struct ast *ast) {
    const struct scope *scope = binder->scope;
    if (scope->intercept && !reads_parameter(binder->frame, ast)) {
        const struct expr *bound = NULL;
        if (!scope->intercept(scope, ast, &bound, binder->err)) return NULL;
        if (bound) return capture(binder, binder->frame, NULL, bound);
    }
    switch (ast->kind) {
    case AST_LITERAL: return placed(binder, literal_of(binder->arena, ast->value), ast);
    case AST_NAME: return bind_name(binder, ast);
    case AST_FIELD: return bind_member(binder, ast);
    case AST_CALL: return bind_call(binder, ast);
    case AST_CAST: return bind_written_cast(binder, ast);
    case AST_STAR:
        return binder_fail(binder, ast, "* is allowed only as a whole `select` entry, or in a call such as struct(*)");
    case AST_LAMBDA:
        return binder_fail(binder, ast, "a lambda is allowed only as an argument of transform, filter or their like");
    }
    return NULL;
}

const struct expr *expr_bind(const struct scope *scope, const struct ast *ast, struct error *err) {
    return bind_ast(&(struct binder){scope, scope->arena, err}, ast);
}

const struct expr *expr_cast(const struct scope *scope, const struct expr *expr, const struct type *type,
                             struct error *err) {
    return bind_cast(&(struct binder){scope, scope->arena, err}, expr->ast, expr, type, false);
}

const struct expr *expr_bind_condition(const struct scope *scope, const struct ast *ast, const char *what,
                                       struct error *err) {
    const struct expr *expr = expr_bind(scope, ast, err);
    if (!expr) return NULL;
    if (expr->type->id == TYPE_BOOLEAN || expr->type->id == TYPE_VOID)
        return expr_cast(scope, expr, type_of(TYPE_BOOLEAN), err);
    error_at(err, ast->pos, "%s must be boolean, but `%s` is %s; compare it with something", what,
             ast_text(ast, scope->arena), type_name(scope->arena, expr->type));
    return NULL;
}

/* Reads the signatures in the table of functions, and fits a call's arguments to them. */
#include "engine/expr/function.h"

#include "core/text/ddl.h"

#include <ctype.h>
#include <limits.h>

#define MAX_PARAMETERS 8

struct parameter {
    const char *name;
    const char *kind;     /* A type or a class of types. */
    const char *fallback; /* An expression, or NULL. */
};

struct signature {
    struct parameter parameters[MAX_PARAMETERS];
    size_t count, required;
    bool repeats; /* The last parameter does. */
    const char *result;
};

/* Ends `text` at `separator`, and returns what follows that, or NULL. */
static char *cut(char *text, const char *separator) {
    char *found = strstr(text, separator);
    if (!found) return NULL;
    *found = '\0';
    return found + strlen(separator);
}

static struct signature read_signature(struct arena *arena, const struct function *function) {
    char *text = arena_printf(arena, " %s", function->signature);
    struct signature signature = {.result = cut(text, " -> ")};
    ASSERT(signature.result);
    for (char *next = *text ? text + 1 : NULL; (text = next);) {
        next = cut(text, ", ");
        bool optional = *text == '[';
        if (optional) cut(++text, "]");
        signature.repeats = cut(text, "...") != NULL;
        const char *fallback = cut(text, " = ");
        ASSERT(signature.count < MAX_PARAMETERS);
        signature.parameters[signature.count++] = (struct parameter){text, cut(text, " "), fallback};
        signature.required += !optional && !fallback;
    }
    return signature;
}

static const struct parameter *parameter_at(const struct signature *signature, size_t arg) {
    return &signature->parameters[MIN(arg, signature->count - 1)];
}

static bool is_kind(const char *kind, const char *name) { return strcmp(kind, name) == 0; }

static const struct type *declared_type(struct arena *arena, const char *text) {
    struct error err;
    const struct type *type = ddl_parse_type(snippet_of(text), arena, &err);
    ASSERT(type);
    return type;
}

/* What an argument of `type` becomes for a parameter of this kind, or NULL when it does not fit. */
static const struct type *fit(struct arena *arena, const char *kind, const struct type *type) {
    bool null = type->id == TYPE_VOID, text = type->id == TYPE_STRING;
    if (is_kind(kind, "ANY") || is_kind(kind, "T")) return type;
    if (is_kind(kind, "NUMBER")) return type_is_numeric(type) ? type : null || text ? type_of(TYPE_DOUBLE) : NULL;
    if (is_kind(kind, "INTEGRAL"))
        return type_is_integer(type) ? type : null || text ? type_of(null ? TYPE_INT : TYPE_BIGINT) : NULL;
    if (is_kind(kind, "INTERVAL")) return type_is_interval(type) ? type : NULL;
    if (is_kind(kind, "ANY_TIMESTAMP")) return type->id == TYPE_TIMESTAMP_NTZ ? type : fit(arena, "TIMESTAMP", type);
    if (is_kind(kind, "ARRAY") || is_kind(kind, "ARRAY<T>"))
        return type->id == TYPE_ARRAY ? type : null ? type_array(arena, type) : NULL;
    if (is_kind(kind, "MAP")) return type->id == TYPE_MAP ? type : null ? type_map(arena, type, type) : NULL;
    if (is_kind(kind, "STRUCT")) return type->id == TYPE_STRUCT ? type : NULL;
    if (is_kind(kind, "LAMBDA")) return NULL;
    const struct type *wanted = declared_type(arena, kind);
    return type_can_coerce(type, wanted) ? wanted : NULL;
}

static bool takes_count(const struct signature *signature, size_t count) {
    return count >= signature->required && (count <= signature->count || signature->repeats);
}

/* How many arguments must be converted, or -1 with `*mismatch` set to the first that cannot be. */
static int count_conversions(const struct binding *binding, const struct signature *signature, size_t *mismatch) {
    int conversions = 0;
    for (size_t i = 0; i < binding->expr->arg_count; i++) {
        const struct expr *arg = binding->expr->args[i];
        const char *kind = parameter_at(signature, i)->kind;
        const struct type *type = arg ? fit(binding->arena, kind, arg->type) : NULL;
        *mismatch = i;
        if (arg ? !type : !is_kind(kind, "LAMBDA")) return -1;
        conversions += arg && !type_equal(type, arg->type);
    }
    return conversions;
}

/* Widens every T, and the element of every ARRAY<T>, to one type, which it returns. */
static const struct type *unify_generic(struct binding *binding, const struct signature *signature) {
    const struct type *common = type_of(TYPE_VOID);
    for (size_t i = 0; i < binding->expr->arg_count; i++) {
        const char *kind = parameter_at(signature, i)->kind;
        if (!is_kind(kind, "T") && !is_kind(kind, "ARRAY<T>")) continue;
        const struct type *type =
            is_kind(kind, "T") ? binding_type(binding, i) : type_element(binding_type(binding, i));
        common = binding_widen(binding, common, type);
        if (!common) return NULL;
    }
    for (size_t i = 0; i < binding->expr->arg_count; i++) {
        const char *kind = parameter_at(signature, i)->kind;
        if (is_kind(kind, "T") && !binding_cast(binding, i, common)) return NULL;
        if (is_kind(kind, "ARRAY<T>") && !binding_cast(binding, i, type_array(binding->arena, common))) return NULL;
    }
    return common;
}

bool signature_fixes_result(const struct function *function) {
    const char *result = strstr(function->signature, "-> ") + strlen("-> ");
    return isupper((unsigned char)*result) && !is_kind(result, "T") && !is_kind(result, "ARRAY<T>");
}

static const struct ast *parse_own(struct arena *arena, const char *sql) {
    const struct ast *ast = ast_parse(snippet_of(sql), arena, &(struct error){0});
    ASSERT(ast);
    return ast;
}

/* Binds a row's `means`. Its calls become parts of the call as written, so that messages quote the user's text. */
static const struct expr *expand(const struct binding *binding, const struct signature *signature,
                                 const struct ast *ast) {
    for (size_t i = 0; ast->kind == AST_NAME && i < signature->count; i++)
        if (strcmp(signature->parameters[i].name, ast->name) == 0) return binding->expr->args[i];
    if (ast->kind != AST_CALL) return expr_bind(&(struct scope){.arena = binding->arena}, ast, binding->binder->err);
    const struct expr **args = ARENA_ARRAY(binding->arena, const struct expr *, ast->arg_count);
    for (size_t i = 0; i < ast->arg_count; i++) args[i] = expand(binding, signature, ast->args[i]);
    return bind_function(binding, ast->name, args, ast->arg_count);
}

static bool apply(struct binding *binding, const struct signature *signature, const char *means) {
    struct expr *expr = binding->expr;
    while (expr->arg_count < signature->count && signature->parameters[expr->arg_count].fallback) {
        const struct expr *value =
            expand(binding, signature, parse_own(binding->arena, signature->parameters[expr->arg_count].fallback));
        ARENA_PUSH(binding->arena, expr->args, expr->arg_count, value);
    }
    for (size_t i = 0; i < expr->arg_count; i++) {
        const char *kind = parameter_at(signature, i)->kind;
        if (expr->args[i] && !binding_cast(binding, i, fit(binding->arena, kind, expr->args[i]->type))) return false;
    }
    const struct type *generic = unify_generic(binding, signature);
    if (!generic) return false;
    if (is_kind(signature->result, "T"))
        expr->type = generic;
    else if (is_kind(signature->result, "ARRAY<T>"))
        expr->type = type_array(binding->arena, generic);
    else if (isupper((unsigned char)*signature->result))
        expr->type = declared_type(binding->arena, signature->result);
    else
        expr->type = expr->arg_count && expr->args[0] ? expr->args[0]->type : type_of(TYPE_VOID);
    return !means || binding_replace(binding, expand(binding, signature, parse_own(binding->arena, means)));
}

static const char *usage(struct arena *arena, const char *name) {
    struct buffer text = {.arena = arena};
    struct function_cursor cursor = {0};
    for (const struct function *function; (function = function_next(name, &cursor));) {
        int length = (int)(strstr(function->signature, "-> ") - function->signature);
        buffer_printf(&text, "%s%s(%.*s)", text.length ? " or " : "", name, MAX(length - 1, 0), function->signature);
    }
    return buffer_text(&text);
}

static bool is_operator(const char *name) {
    return !isalpha((unsigned char)*name) || is_kind(name, "and") || is_kind(name, "or") || is_kind(name, "not") ||
           is_kind(name, "negative") || is_kind(name, "positive");
}

static void report_mismatch(const struct binding *binding, const char *name, const struct parameter *parameter,
                            size_t arg) {
    struct arena *arena = binding->arena;
    const struct expr *given = binding->expr->args[arg];
    const struct ast *ast =
        binding->ast->arg_count == binding->expr->arg_count ? binding->ast->args[arg] : binding->ast;
    const char *found = given ? type_name(arena, given->type) : "a lambda";
    if (is_operator(name))
        binding_error(binding, "expected %s, but `%s` is %s", parameter->kind, ast_text(ast, arena), found);
    else
        error_at(binding->binder->err, ast->pos, "%s of %s cannot be `%s`, which is %s; write %s", parameter->name,
                 name, ast_text(ast, arena), found, usage(arena, name));
}

const struct function *signature_resolve(struct binding *binding, const char *name) {
    const struct function *best = NULL;
    struct signature chosen = {0};
    struct parameter mismatched = {0};
    size_t mismatch_index = 0;
    int fewest = INT_MAX;
    struct function_cursor cursor = {0};
    for (const struct function *function; (function = function_next(name, &cursor));) {
        struct signature signature = read_signature(binding->arena, function);
        if (!takes_count(&signature, binding->expr->arg_count)) continue;
        size_t mismatch = 0;
        int conversions = count_conversions(binding, &signature, &mismatch);
        if (conversions >= 0 && conversions < fewest) {
            best = function;
            chosen = signature;
            fewest = conversions;
        } else if (conversions < 0 && (!mismatched.name || mismatch > mismatch_index)) {
            mismatched = *parameter_at(&signature, mismatch);
            mismatch_index = mismatch;
        }
    }
    if (best) return apply(binding, &chosen, best->means) ? best : NULL;
    size_t count = binding->expr->arg_count;
    if (mismatched.name)
        report_mismatch(binding, name, &mismatched, mismatch_index);
    else
        error_at(binding->binder->err, binding->ast->pos, "%s does not take %zu argument%s; write %s", name, count,
                 count == 1 ? "" : "s", usage(binding->arena, name));
    return NULL;
}

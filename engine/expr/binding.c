/* What a function's `bind` calls to check and convert its arguments. */
#include "engine/expr/function.h"

#include "core/data/inferred_column.h"

bool binding_error(const struct binding *binding, const char *format, ...) {
    char *problem = ARENA_FORMAT(binding->arena, format);
    /* Advice, which follows a semicolon, stays last. */
    const char *advice = strchrnul(problem, ';');
    return error_at(binding->binder->err, binding->ast->pos, "%.*s in `%s`%s", (int)(advice - problem), problem,
                    ast_text(binding->ast, binding->arena), advice);
}

bool binding_cast(struct binding *binding, size_t arg, const struct type *type) {
    const struct expr **slot = &binding->expr->args[arg];
    *slot = bind_cast(binding->binder, binding->ast, *slot, type, false);
    return *slot != NULL;
}

const struct type *binding_widen(const struct binding *binding, const struct type *a, const struct type *b) {
    const struct type *common = type_common(binding->arena, a, b);
    if (!common)
        binding_error(binding, "%s and %s have no common type", type_name(binding->arena, a),
                      type_name(binding->arena, b));
    return common ? inferred_note_mixture(common, b) : NULL;
}

const struct type *binding_unify(struct binding *binding, size_t first, size_t step) {
    const struct type *common = type_of(TYPE_VOID);
    for (size_t i = first; i < binding->expr->arg_count; i += step) {
        common = binding_widen(binding, common, binding_type(binding, i));
        if (!common) return NULL;
    }
    for (size_t i = first; i < binding->expr->arg_count; i += step)
        if (!binding_cast(binding, i, common)) return NULL;
    return common;
}

const char *binding_constant_text(const struct binding *binding, size_t arg, const char *what) {
    const struct expr *expr = binding->expr->args[arg];
    if (expr_is_constant(expr) && expr->type->id == TYPE_STRING)
        return arena_printf(binding->arena, "%.*s", STR_ARGS(expr->value->str[0]));
    binding_error(binding, "%s must be a constant string", what);
    return NULL;
}

bool binding_orderable(const struct binding *binding, const struct type *type) {
    return !type_contains(type, TYPE_MAP) ||
           binding_error(binding, "values of %s cannot be compared; compare map_entries(...) instead",
                         type_name(binding->arena, type));
}

bool binding_ranks(const struct binding *binding, const struct type *type) {
    inferred_note_order(type, binding->ast->pos);
    return binding_orderable(binding, type);
}

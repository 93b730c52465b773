/* Reading one part of a struct, an array or a map. */
#include "engine/expr/functions/collection.h"

#include "core/data/inferred_column.h"
#include "core/text/suggest.h"

/* `column` is the field's index. */
static struct column *struct_field(const struct expr *expr, struct eval *eval, struct selection rows) {
    return &eval_column(expr->args[0], eval, rows)->children[expr->column];
}

/* The same spans over one field of the elements. */
static struct column *element_fields(const struct expr *expr, struct eval *eval, struct selection rows) {
    struct column *column = eval_relabelled(expr, eval, rows);
    column->children = &column->children->children[expr->column];
    return column;
}

static int find_field(struct binder *binder, const struct ast *ast, const struct type *type, const char *name) {
    int found = type_find_field(type, name);
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < type->field_count; i++) {
        suggestion_offer(&suggestion, type->fields[i].name);
        if ((int)i == found || !name_equal(type->fields[i].name, name)) continue;
        error_at(binder->err, ast->pos, "field '%s' is ambiguous in %s", name, type_name(binder->arena, type));
        return -1;
    }
    if (found < 0)
        error_at(binder->err, ast->pos, "unknown field '%s' in %s%s", name, type_name(binder->arena, type),
                 suggestion_hint(&suggestion));
    return found;
}

const struct expr *bind_field(struct binder *binder, const struct ast *ast, const struct expr *owner,
                              const char *name) {
    static const struct kernel of_struct = {.lazy = struct_field}, of_elements = {.lazy = element_fields};
    if (type_is_pending(owner->type)) return bind_pending(binder, ast, owner);
    if (owner->type->id == TYPE_MAP)
        return BIND_FUNCTION(&((struct binding){binder, binder->arena, ast}), "[]", owner,
                             literal_str(binder->arena, str_of(name)));
    bool through_array = owner->type->id == TYPE_ARRAY;
    const struct type *type = through_array ? type_element(owner->type) : owner->type;
    if (type_is_pending(type)) return owner; /* An array of nulls, as the result would be. */
    if (type->id != TYPE_STRUCT)
        return binder_fail(binder, ast, "`%s` is %s, which has no field '%s'%s", ast_text(ast->args[0], binder->arena),
                           type_name(binder->arena, owner->type), name,
                           type->id == TYPE_STRING ? "; from_json reads JSON text" : "");
    int index = find_field(binder, ast, type, name);
    if (index < 0) return NULL;
    inferred_note_name(type->fields[index].type, name);
    struct expr *expr = bind_new_call(binder, ast, ".", &owner, 1);
    expr->column = (size_t)index;
    expr->kernel = through_array ? &of_elements : &of_struct;
    expr->type = through_array ? type_array(binder->arena, type->fields[index].type) : type->fields[index].type;
    return bind_finish(binder, expr);
}

static bool bind_named_field(struct binding *binding) {
    const char *name = binding_constant_text(binding, 1, "a field's name");
    return name && binding_replace(binding, bind_field(binding->binder, binding->ast, binding->expr->args[0], name));
}

enum { FROM_ZERO, FROM_ONE };

static void array_element(const struct call *call, uint32_t row) {
    struct span span = arg_span(call, 0, row);
    int64_t given = arg_i64(call, 1, row), index = given;
    bool from_one = call_variant(call) == FROM_ONE;
    if (from_one && given == 0) { /* Not even try_element_at forgives this. */
        eval_fail(call->eval, row,
                  "index 0 in `%s` (INVALID_INDEX_OF_ZERO); the first element is 1, and the last is -1",
                  ast_text(call->expr->ast, call->arena));
        return;
    }
    if (from_one) index = given < 0 ? span.count + given : given - 1;
    if (index >= 0 && index < span.count)
        column_copy_value(call->arena, call->out, row, arg_children(call, 0), span.start + (uint32_t)index);
    else
        call_fail(call, row, from_one ? "INVALID_ARRAY_INDEX_IN_ELEMENT_AT" : "INVALID_ARRAY_INDEX",
                  from_one ? "try_element_at gives null instead" : "get(array, index) gives null instead",
                  "index %s is outside an array of %u", arg_shown(call, 1, row), span.count);
}

static bool bind_element(struct binding *binding) {
    binding->expr->type = type_element(binding_type(binding, 0));
    return true;
}

static bool bind_subscript(struct binding *binding) {
    const struct type *element = type_element(binding_type(binding, 0)), *index = binding_type(binding, 1);
    if (element->id == TYPE_STRUCT && index->id == TYPE_STRING) return bind_named_field(binding);
    if (!type_can_coerce(index, type_of(TYPE_INT)))
        return binding_error(binding, "an array's index must be an integer, not %s,", type_name(binding->arena, index));
    return binding_cast(binding, 1, type_of(TYPE_INT)) && bind_element(binding);
}

static uint32_t find_key(const struct call *call, uint32_t row) {
    return span_find(arg_children(call, 0), arg_span(call, 0, row), call->args[1].column, arg_slot(call, 1, row));
}

static void map_value(const struct call *call, uint32_t row) {
    uint32_t slot = find_key(call, row);
    if (slot != NO_ROW) column_copy_value(call->arena, call->out, row, &arg_children(call, 0)[1], slot);
}

static void map_contains_key(const struct call *call, uint32_t row) {
    column_set_i64(call->out, row, find_key(call, row) != NO_ROW);
}

/* element_at widens the keys and the wanted one to a common type. */
static bool bind_key(struct binding *binding) {
    const struct type *map = binding_type(binding, 0), *key = type_element(map), *wanted = binding_type(binding, 1);
    bool same_sort = (key->id == TYPE_STRING) == (wanted->id == TYPE_STRING) && strcmp(binding->expr->name, "[]") != 0;
    const struct type *common = same_sort || key->id == TYPE_VOID ? type_common(binding->arena, key, wanted) : NULL;
    if (!common && !type_can_coerce(wanted, key))
        return binding_error(binding, "the map's keys are %s, not %s,", type_name(binding->arena, key),
                             type_name(binding->arena, wanted));
    if (common) key = common;
    return binding_cast(binding, 0, type_map(binding->arena, key, map->fields[1].type)) &&
           binding_cast(binding, 1, key) && binding_orderable(binding, key);
}

static bool bind_map_value(struct binding *binding) {
    binding->expr->type = binding_type(binding, 0)->fields[1].type;
    return bind_key(binding);
}

static void size(const struct call *call, uint32_t row) {
    column_set_i64(call->out, row, arg_span(call, 0, row).count);
}

/* The same spans over the keys or the values. */
static struct column *map_side(const struct expr *expr, struct eval *eval, struct selection rows) {
    struct column *column = eval_relabelled(expr, eval, rows);
    column->children += expr->kernel->variant;
    return column;
}

static bool bind_map_side(struct binding *binding) {
    binding->expr->type =
        type_array(binding->arena, binding_type(binding, 0)->fields[binding->expr->kernel->variant].type);
    return true;
}

static const struct function functions[] = {
    {"[]",
     "array ARRAY, index ANY -> an element",
     "`array[index]`, from 0. An index outside the array fails the row.",
     {array_element, .variant = FROM_ZERO},
     bind_subscript},
    {"[]",
     "map MAP, key ANY -> a value",
     "`map[key]` or `map.key`; null when the key is absent.",
     {map_value},
     bind_map_value},
    {"[]",
     "struct STRUCT, name STRING -> a field",
     "`struct.name` or `struct['name']`. On an array of structs it gives an array.",
     {0},
     bind_named_field},
    {"get",
     "array ARRAY, index INT -> an element",
     "From 0; null outside the array.",
     {array_element, .variant = FROM_ZERO},
     bind_element,
     true},
    {"element_at",
     "array ARRAY, index INT -> an element",
     "From 1, or from the end when negative.",
     {array_element, .variant = FROM_ONE},
     bind_element},
    {"try_element_at",
     "array ARRAY, index INT -> an element",
     "As element_at, but null outside the array.",
     {array_element, .variant = FROM_ONE},
     bind_element,
     true},
    {"element_at try_element_at",
     "map MAP, key ANY -> a value",
     "Null when the key is absent.",
     {map_value},
     bind_map_value},
    {"map_contains_key", "map MAP, key ANY -> BOOLEAN", "Whether the key is there.", {map_contains_key}, bind_key},
    {"map_keys", "map MAP -> an array", "The keys.", {.lazy = map_side, .variant = 0}, bind_map_side},
    {"map_values", "map MAP -> an array", "The values.", {.lazy = map_side, .variant = 1}, bind_map_side},
    {"size cardinality array_size", "array ARRAY -> INT", "The number of elements.", {size}},
    {"size cardinality", "map MAP -> INT", "The number of entries.", {size}},
    {0},
};

const struct function_family access_functions = {"Parts of structs, arrays and maps", functions};

/* Making structs, arrays and maps. */
#include "engine/expr/functions/collection.h"

static struct column *make_struct(const struct expr *expr, struct eval *eval, struct selection rows) {
    struct column *out = column_new(eval->arena, expr->type, 0);
    out->size = eval->batch->size;
    out->valid = memset(arena_alloc(eval->arena, out->size), 1, out->size);
    for (size_t i = 0; i < expr->arg_count; i++) out->children[i] = *eval_column(expr->args[i], eval, rows);
    return out;
}

static const char *field_name(struct arena *arena, const struct ast *ast, size_t index) {
    if (ast->kind == AST_NAME || ast->kind == AST_FIELD) return ast->name;
    const struct ast *last = ast->arg_count == 2 ? ast->args[1] : ast;
    bool named = (ast_is_call(ast, "as") || ast_is_call(ast, "[]")) && last->kind == AST_LITERAL &&
                 last->value->type->id == TYPE_STRING;
    return named ? arena_printf(arena, "%.*s", STR_ARGS(last->value->str[0]))
                 : arena_printf(arena, "col%zu", index + 1);
}

static bool bind_struct(struct binding *binding) {
    size_t count = binding->expr->arg_count;
    struct field *fields = ARENA_ARRAY(binding->arena, struct field, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = (struct field){field_name(binding->arena, binding->ast->args[i], i), binding_type(binding, i)};
    binding->expr->type = type_struct(binding->arena, fields, count);
    return true;
}

static bool bind_named_struct(struct binding *binding) {
    struct expr *expr = binding->expr;
    if (expr->arg_count % 2) return binding_error(binding, "the last name has no value");
    size_t count = expr->arg_count / 2;
    struct field *fields = ARENA_ARRAY(binding->arena, struct field, count);
    for (size_t i = 0; i < count; i++) {
        fields[i] =
            (struct field){binding_constant_text(binding, 2 * i, "a field's name"), binding_type(binding, 2 * i + 1)};
        if (!fields[i].name) return false;
        expr->args[i] = expr->args[2 * i + 1];
    }
    expr->arg_count = count;
    expr->type = type_struct(binding->arena, fields, count);
    return true;
}

static void make_array(const struct call *call, uint32_t row) {
    uint32_t count = (uint32_t)call->expr->arg_count, first = column_extend(call->arena, call->out, row, count);
    for (uint32_t i = 0; i < count; i++) arg_copy(call, i, row, call->out->children, first + i);
}

static void make_map(const struct call *call, uint32_t row) {
    result_start(call, row);
    for (size_t i = 0; i < call->expr->arg_count; i += 2)
        result_add_entry(call, row, call->args[i].column, arg_slot(call, i, row), call->args[i + 1].column,
                         arg_slot(call, i + 1, row));
    result_check_keys(call, row);
}

static bool bind_map(struct binding *binding) {
    if (binding->expr->arg_count % 2) return binding_error(binding, "the last key has no value");
    const struct type *key = binding_unify(binding, 0, 2), *value = key ? binding_unify(binding, 1, 2) : NULL;
    return value && binding_map_type(binding, key, value);
}

static void map_from_arrays(const struct call *call, uint32_t row) {
    struct span keys = arg_span(call, 0, row), values = arg_span(call, 1, row);
    if (keys.count != values.count) {
        call_fail(call, row, "MAP_KEY_VALUE_DIFF_SIZES", NULL, "%u keys come with %u values", keys.count, values.count);
        return;
    }
    result_start(call, row);
    for (uint32_t i = 0; i < keys.count; i++)
        result_add_entry(call, row, arg_children(call, 0), keys.start + i, arg_children(call, 1), values.start + i);
    result_check_keys(call, row);
}

static bool bind_map_from_arrays(struct binding *binding) {
    return binding_map_type(binding, type_element(binding_type(binding, 0)), type_element(binding_type(binding, 1)));
}

static void map_from_entries(const struct call *call, uint32_t row) {
    const struct column *entries = arg_children(call, 0);
    struct span span = arg_span(call, 0, row);
    if (span.count && memchr(entries->valid + span.start, 0, span.count)) return;
    result_start(call, row);
    for (uint32_t slot = span.start; slot < span.start + span.count; slot++)
        result_add_entry(call, row, &entries->children[0], slot, &entries->children[1], slot);
    result_check_keys(call, row);
}

static bool bind_map_from_entries(struct binding *binding) {
    const struct type *entry = type_element(binding_type(binding, 0));
    if (entry->id != TYPE_STRUCT || entry->field_count != 2)
        return binding_error(binding, "each entry must be a struct of a key and a value");
    return binding_map_type(binding, entry->fields[0].type, entry->fields[1].type);
}

static void map_entries(const struct call *call, uint32_t row) {
    struct span span = arg_span(call, 0, row);
    uint32_t first = column_extend(call->arena, call->out, row, span.count);
    struct column *entries = call->out->children;
    for (uint32_t i = 0; i < span.count; i++) {
        entries->valid[first + i] = 1;
        for (size_t side = 0; side < 2; side++)
            column_copy_value(call->arena, &entries->children[side], first + i, &arg_children(call, 0)[side],
                              span.start + i);
    }
}

static bool bind_map_entries(struct binding *binding) {
    binding->expr->type = type_array(binding->arena, type_struct(binding->arena, binding_type(binding, 0)->fields, 2));
    return true;
}

static void map_concat(const struct call *call, uint32_t row) {
    result_start(call, row);
    for (size_t i = 0; i < call->expr->arg_count; i++) {
        const struct column *sides = arg_children(call, i);
        struct span span = arg_span(call, i, row);
        for (uint32_t slot = span.start; slot < span.start + span.count; slot++)
            result_add_entry(call, row, &sides[0], slot, &sides[1], slot);
    }
    result_check_keys(call, row);
}

static bool bind_map_concat(struct binding *binding) {
    binding->expr->type = binding_unify(binding, 0, 1);
    return binding->expr->type != NULL;
}

static const struct function functions[] = {
    {"struct",
     "[field ANY...] -> a struct",
     "Fields are named after their columns, or with `AS`; `*` gives every column.",
     {.lazy = make_struct},
     bind_struct},
    {"as", "value ANY, name STRING -> as value", NULL, .means = "value"},
    {"named_struct",
     "[name_or_value ANY...] -> a struct",
     "From names and values in turn.",
     {.lazy = make_struct},
     bind_named_struct},
    {"array", "[element T...] -> ARRAY<T>", "An array of these.", {make_array, .nulls = NULL_SEEN}},
    {"map",
     "[key_or_value ANY...] -> a map",
     "From keys and values in turn. A null or repeated key fails the row.",
     {make_map, .nulls = NULL_SEEN},
     bind_map},
    {"map_from_arrays",
     "keys ARRAY, values ARRAY -> a map",
     "Pairs them by position.",
     {map_from_arrays},
     bind_map_from_arrays},
    {"map_from_entries",
     "entries ARRAY -> a map",
     "From structs of a key and a value.",
     {map_from_entries},
     bind_map_from_entries},
    {"map_entries", "map MAP -> an array", "Structs of `key` and `value`.", {map_entries}, bind_map_entries},
    {"map_concat",
     "map MAP... -> a map",
     "The entries of all. A repeated key fails the row.",
     {map_concat},
     bind_map_concat},
    {0},
};

const struct function_family construction_functions = {"Making structs, arrays and maps", functions};

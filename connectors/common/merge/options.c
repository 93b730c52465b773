/* The options of `merge`, and their checks. */
#include "connectors/common/merge/merge.h"
#include "connectors/common/staging/row_spool.h"
#include "core/data/inferred_column.h"
#include "core/text/suggest.h"
#include "engine/expr/expr.h"

const struct option_def merge_option_defs[] = {
    {.name = "key",
     .type = OPT_LIST,
     .offset = offsetof(struct merge_options, key),
     .required = true,
     .doc = "The columns that identify a row. A change with a null in one is rejected."},
    {.name = "sequence_by",
     .type = OPT_LIST,
     .offset = offsetof(struct merge_options, sequence_by),
     .doc = "Columns that order a key's changes: the highest wins, within the batch and against the table. Without "
            "them, and among equals, the later change wins."},
    {.name = "delete_when",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct merge_options, delete_when),
     .doc = "A condition. Where it is true, the change deletes the row."},
    {.name = "keep_deletes",
     .type = OPT_DURATION,
     .offset = offsetof(struct merge_options, keep_deletes_us),
     .doc = "How long a delete is remembered, so that an update with a lower `sequence_by` cannot bring the row back. "
            "By default, for ever. Time for which the pipeline is stopped or behind counts too."},
    {.name = "except",
     .type = OPT_LIST,
     .offset = offsetof(struct merge_options, except),
     .doc = "Columns that are left out of the table."},
    {0},
};

/* The place of a column among the sink's; -1 after a diagnostic. */
static int find_column(const struct connector_binding *binding, struct snippet name, const char *option) {
    const struct type *schema = binding->schema;
    int index = type_find_field(schema, name.text);
    if (index >= 0) {
        inferred_note_name(schema->fields[index].type, name.text);
        return index;
    }

    struct error ignored;
    const struct ast *ast = ast_parse(name, binding->arena, &ignored);
    bool is_name = ast && ast->kind == AST_NAME;
    if (is_name && type_find_field(schema, ast->name) >= 0) return find_column(binding, snippet_of(ast->name), option);
    struct suggestion suggestion = {.wanted = name.text};
    for (size_t i = 0; i < schema->field_count; i++) suggestion_offer(&suggestion, schema->fields[i].name);
    if (ast && !is_name)
        diagnose(binding->diagnostics, snippet_pos(name, 0),
                 "%s takes columns, not expressions; make '%s' a column with a `set` step, and name that", option,
                 name.text);
    else
        diagnose(binding->diagnostics, snippet_pos(name, 0), "%s names '%s', but there is no such column%s", option,
                 name.text, suggestion_hint(&suggestion));
    return -1;
}

enum role { KEY = 1, SEQUENCE = 2, EXCEPTED = 4 };

/* The places of the listed columns among the sink's, each of which gets `role`. */
static size_t *find_columns(const struct connector_binding *binding, struct snippet_list names, const char *option,
                            enum role role, unsigned *roles) {
    size_t *places = ARENA_ARRAY(binding->arena, size_t, names.count);
    for (size_t i = 0; i < names.count; i++) {
        int index = find_column(binding, names.items[i], option);
        if (index < 0) continue;
        const struct field *field = &binding->schema->fields[index];
        struct pos pos = snippet_pos(names.items[i], 0);
        if (roles[index] & role)
            diagnose(binding->diagnostics, pos, "%s names '%s' twice", option, field->name);
        else if (roles[index] & KEY)
            diagnose(binding->diagnostics, pos, "'%s' is in the key, so it cannot be in %s too", field->name, option);
        else if (role != EXCEPTED && type_is_nested(field->type))
            diagnose(binding->diagnostics, pos,
                     "%s takes simple values, but '%s' is %s; make columns of its parts with a `set` or `select` step "
                     "(for a window: window.start AS start), and name those",
                     option, field->name, type_name(binding->arena, field->type));
        if (role == SEQUENCE) inferred_note_order(field->type, pos);
        roles[index] |= role;
        places[i] = (size_t)index;
    }
    return places;
}

static void bind_delete_when(struct merge *merge, const struct connector_binding *binding, struct snippet text) {
    const struct scope scope = {.arena = binding->arena, .schema = binding->schema, .zone = binding->zone};
    struct error err = {0};
    const struct ast *ast = ast_parse(text, binding->arena, &err);
    merge->delete_when = ast ? expr_bind_condition(&scope, ast, "delete_when", &err) : NULL;
    if (!merge->delete_when) diagnose_error(binding->diagnostics, &err);
}

/* Turns the places in `key` and `sequence` from the sink's into the table's. */
static void lay_out(struct merge *merge, const struct connector_binding *binding, const unsigned *roles, size_t *key,
                    size_t *sequence) {
    const struct type *input = binding->schema;
    struct merge_shape *shape = &merge->shape;
    size_t room = input->field_count + shape->sequence_count + 1, count = 0;
    struct field *fields = ARENA_ARRAY(binding->arena, struct field, room);
    size_t *inputs = ARENA_ARRAY(binding->arena, size_t, room), *places = ARENA_ARRAY(binding->arena, size_t, room);
    for (size_t i = 0; i < input->field_count; i++) {
        if (roles[i] == (SEQUENCE | EXCEPTED)) merge->hidden_count = shape->sequence_count;
        if (roles[i] & EXCEPTED) continue;
        places[i] = count;
        inputs[count] = i;
        fields[count++] = input->fields[i];
    }
    shape->schema = type_struct(binding->arena, fields, count);
    for (size_t i = 0; i < merge->hidden_count; i++) {
        inputs[count] = sequence[i];
        fields[count++] = input->fields[sequence[i]];
    }
    fields[count++] = (struct field){"deletes", type_of(TYPE_BOOLEAN)};
    merge->spooled = type_struct(binding->arena, fields, count);
    merge->inputs = inputs;

    shape->sequence_count -= merge->hidden_count;
    for (size_t i = 0; i < shape->key_count; i++) key[i] = places[key[i]];
    for (size_t i = 0; i < shape->sequence_count; i++) sequence[i] = places[sequence[i]];
    shape->key = key;
    shape->sequence = sequence;
}

struct merge *merge_bind(const struct connector_binding *binding, const struct merge_options *options) {
    size_t errors_before = diagnostics_error_count(binding->diagnostics);
    const struct node *node = node_get(binding->node, "merge");
    if (binding->mode == MODE_COMPLETE)
        diagnose(binding->diagnostics, node_pos(binding->node, "mode"),
                 "complete mode replaces the whole table, so there is nothing to merge; use update mode, or remove "
                 "`merge`");
    const struct node *keep_deletes = node_get(node, "keep_deletes");
    bool forgets_deletes = keep_deletes && keep_deletes->kind != NODE_NULL;
    if (forgets_deletes && !(options->sequence_by.count && options->delete_when.text))
        diagnose_warning(binding->diagnostics, node_pos(node, "keep_deletes"),
                         "keep_deletes has no effect without both sequence_by and delete_when");

    struct merge *merge = ARENA_NEW(binding->arena, struct merge);
    unsigned *roles = ARENA_ARRAY(binding->arena, unsigned, binding->schema->field_count);
    size_t *key = find_columns(binding, options->key, "key", KEY, roles);
    size_t *sequence = find_columns(binding, options->sequence_by, "sequence_by", SEQUENCE, roles);
    find_columns(binding, options->except, "except", EXCEPTED, roles);
    if (options->delete_when.text) bind_delete_when(merge, binding, options->delete_when);
    if (diagnostics_error_count(binding->diagnostics) > errors_before || !receipt_takes_schema(binding)) return NULL;

    merge->shape = (struct merge_shape){.key_count = options->key.count, .sequence_count = options->sequence_by.count};
    merge->keep_deletes_us = forgets_deletes ? options->keep_deletes_us : INT64_MAX;
    lay_out(merge, binding, roles, key, sequence);
    bool *is_key = ARENA_ARRAY(binding->arena, bool, binding->schema->field_count);
    for (size_t i = 0; i < binding->schema->field_count; i++) is_key[i] = roles[i] & (KEY | SEQUENCE);
    merge->is_key = is_key;
    return merge;
}

/*
 * The `drop` and `rename` steps. Each binds to a projection, and keeps no state. As in Spark, a column that is not
 * there is no error; weir warns of it.
 */
#include "core/text/suggest.h"
#include "engine/operators/steps.h"

static void warn_missing(const struct step_binding *step, const char *verb, const char *name, struct pos pos) {
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < step->input->schema->field_count; i++)
        suggestion_offer(&suggestion, step->input->schema->fields[i].name);
    diagnose_warning(step->diagnostics, pos, "there is no column '%s' to %s%s", name, verb,
                     suggestion_hint(&suggestion));
}

/* Whether `text` names the column: plainly, in backquotes, or as `stream.column` for one side of a join. */
static bool is_named(struct arena *arena, const struct projected *column, struct snippet text) {
    if (column->trait.needs_qualifier) return false;
    if (name_equal(column->name, text.text)) return true;
    struct error ignored;
    const struct ast *ast = ast_parse(text, arena, &ignored);
    if (ast && ast->kind == AST_NAME) return name_equal(column->name, ast->name);
    return ast && ast->kind == AST_FIELD && ast->args[0]->kind == AST_NAME && column->trait.qualifier &&
           name_equal(column->trait.qualifier, ast->args[0]->name) && name_equal(column->name, ast->name);
}

static struct op *drop_bind(const struct step_binding *step) {
    struct snippet_list names;
    if (!step_read_list(step, "drop", &names)) return NULL;
    struct projected *columns = step_pass_all(step->arena, step->input);
    size_t count = step->input->schema->field_count;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        size_t kept = 0;
        for (size_t j = 0; j < count; j++)
            if (!is_named(scratch, &columns[j], names.items[i])) columns[kept++] = columns[j];
        if (kept == count) warn_missing(step, "drop", names.items[i].text, snippet_pos(names.items[i], 0));
        count = kept;
    }
    return step_project(step, step->input, columns, count);
}

const struct step_type drop_step = {
    .name = "drop",
    .doc = "Takes a list of columns and removes them.",
    .bind = drop_bind,
};

static struct op *rename_bind(const struct step_binding *step) {
    const struct node *map = step->node;
    if (map->kind != NODE_MAP || !map->count)
        return step_fail(step, map->pos, "`rename` takes a mapping of old names to new, such as {n: quantity}");
    struct projected *columns = step_pass_all(step->arena, step->input);
    size_t count = step->input->schema->field_count;
    for (size_t i = 0; i < map->count; i++) {
        const struct node *old = map->entries[i].key, *new = map->entries[i].value;
        if (new->kind != NODE_SCALAR || !new->scalar.text[0])
            return step_fail(step, new->pos, "'%s' needs a new name here", old->scalar.text);
        AUTO_ARENA struct arena *scratch = arena_new();
        bool found = false;
        for (size_t j = 0; j < count; j++) {
            if (!is_named(scratch, &columns[j], old->scalar)) continue;
            columns[j] = step_projected(step->input, new->scalar.text, columns[j].expr);
            found = true;
        }
        if (!found) warn_missing(step, "rename", old->scalar.text, old->pos);
    }
    return step_project(step, step->input, columns, count);
}

const struct step_type rename_step = {
    .name = "rename",
    .doc = "Takes a mapping of old column names to new, and applies it one entry after another.",
    .bind = rename_bind,
};

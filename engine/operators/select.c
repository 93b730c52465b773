/*
 * The `select` and `set` steps. They bind to a projection, with an operator of expand.c before it for window() and for
 * each generator. They keep no state.
 */
#include "engine/aggregates/functions.h"
#include "engine/operators/clauses.h"
#include "engine/operators/expand.h"
#include "engine/operators/steps.h"

#include <ctype.h>

struct selecting {
    const struct step_binding *step;
    /* The step's input, or the last operator that a window or a generator has put after it. */
    struct op *input;
    const struct ast *window; /* The one window() among the entries, if any. */
    size_t window_column;
    struct projected *columns;
    size_t count;
};

static void add(struct selecting *selecting, struct projected column) {
    ARENA_PUSH(selecting->step->arena, selecting->columns, selecting->count, column);
}

static bool find_window(struct selecting *selecting, const struct ast *ast) {
    struct arena *arena = selecting->step->arena;
    if (!ast_is_call(ast, "window")) {
        for (size_t i = 0; i < ast->arg_count; i++)
            if (!find_window(selecting, ast->args[i])) return false;
        return true;
    }
    if (selecting->window)
        return strcmp(ast_canonical(ast, arena), ast_canonical(selecting->window, arena)) == 0 ||
               diagnose(selecting->step->diagnostics, ast->pos,
                        "a step can use only one window(); put this one in a step of its own");
    selecting->window = ast;
    selecting->window_column = selecting->input->schema->field_count;
    selecting->input = expand_windows(selecting->step, selecting->input, ast);
    return selecting->input != NULL;
}

static bool take_window(const struct scope *scope, const struct ast *ast, const struct expr **bound,
                        struct error *err) {
    (void)err;
    size_t column = ((const struct selecting *)scope->intercept_context)->window_column;
    if (ast_is_call(ast, "window")) *bound = expr_of_field(scope->arena, scope->schema, column);
    return true;
}

static struct scope scope_of(struct selecting *selecting) {
    struct scope scope = step_scope(selecting->step, selecting->input);
    scope.intercept = take_window;
    scope.intercept_context = selecting;
    return scope;
}

static bool expand_star(const struct scope *scope, const struct ast_item *item, struct ast *list, struct error *err) {
    const struct ast *star = item->ast;
    if (item->alias_count) return error_at(err, star->pos, "* cannot take a name; struct(*) makes one column of all");
    return expr_expand_star(scope, star, list, err) &&
           (list->arg_count || star->except || star->arg_count || error_at(err, star->pos, "* finds no column here"));
}

static bool expand_stars(const struct scope *scope, struct ast_items *entries, struct diagnostics *diagnostics) {
    struct ast_items all = {0};
    bool good = true;
    for (size_t i = 0; i < entries->count; i++) {
        const struct ast_item *item = &entries->items[i];
        struct ast list = {0};
        struct error err;
        if (!item->ast || item->ast->kind != AST_STAR)
            ARENA_PUSH(scope->arena, all.items, all.count, *item);
        else if (!expand_star(scope, item, &list, &err))
            good = diagnose_error(diagnostics, &err);
        for (size_t j = 0; j < list.arg_count; j++)
            ARENA_PUSH(scope->arena, all.items, all.count,
                       (struct ast_item){list.args[j], 1, (const char **)&list.args[j]->name});
    }
    if (good && !all.count)
        return diagnose(diagnostics, entries->items[0].ast->pos,
                        entries->items[0].ast->except ? "EXCEPT leaves no column; keep one" : "* finds no column here");
    *entries = all;
    return good;
}

bool select_expand_stars(const struct step_binding *step, struct ast_items *entries) {
    struct scope scope = step_scope(step, step->input);
    return expand_stars(&scope, entries, step->diagnostics);
}

static bool add_generated(struct selecting *selecting, const struct ast_item *item) {
    const struct op *generator = selecting->input;
    size_t first = generator->inputs[0]->schema->field_count, count = generator->schema->field_count - first;
    if (item->alias_count && item->alias_count != count)
        return diagnose(selecting->step->diagnostics, item->ast->pos,
                        "this %s() gives %zu column%s, so it takes as many names, not %zu%s", item->ast->name, count,
                        count == 1 ? "" : "s", item->alias_count,
                        count == 1 || selecting->step->in_query ? "" : ": write AS (first, second) in `select`");
    for (size_t i = 0; i < count; i++) {
        const char *name = item->alias_count ? item->aliases[i] : expanded_name(generator, i);
        add(selecting, (struct projected){name, step_passed(selecting->step->arena, generator, first + i).expr});
    }
    return true;
}

static bool add_item(struct selecting *selecting, const struct ast_item *item) {
    const struct ast *ast = item->ast;
    if (item->alias_count > 1)
        return diagnose(selecting->step->diagnostics, ast->pos, "this gives one column, so it takes one name, not %zu",
                        item->alias_count);

    struct scope scope = scope_of(selecting);
    const struct expr *expr = step_bind_in(selecting->step, &scope, ast);
    if (!expr) return false;
    const char *name = item->alias_count ? item->aliases[0] : step_default_name(selecting->step, ast);
    add(selecting, step_projected(selecting->input, name, expr));
    return true;
}

/* An entry without a tree did not parse; the others are still checked. */
static bool add_items(struct selecting *selecting, struct ast_items entries) {
    for (size_t i = 0; i < entries.count; i++)
        if (entries.items[i].ast && !find_window(selecting, entries.items[i].ast)) return false;
    struct scope scope = scope_of(selecting);
    bool good = expand_stars(&scope, &entries, selecting->step->diagnostics);
    for (const struct ast_item *item = entries.items; item < entries.items + entries.count; item++) {
        if (!item->ast || !is_generator(item->ast)) {
            good &= item->ast && add_item(selecting, item);
            continue;
        }
        selecting->input = expand_generator(selecting->step, selecting->input, item->ast);
        if (!selecting->input) return false;
        good &= add_generated(selecting, item);
    }
    return good;
}

struct op *select_columns(const struct step_binding *step, struct ast_items entries) {
    struct selecting selecting = {.step = step, .input = step->input};
    if (!add_items(&selecting, entries)) return NULL;
    struct op *op = step_project(step, selecting.input, selecting.columns, selecting.count);
    for (const struct ast_item *item = entries.items; item < entries.items + entries.count; item++)
        if (item->ast->kind != AST_STAR && item->ast->kind != AST_NAME)
            step_describe(step, op, item->ast, item->alias_count == 1 ? item->aliases[0] : NULL);
    return op;
}

struct op *select_lateral_view(const struct step_binding *step, const struct ast_item *generator, const char *view) {
    if (!is_generator(generator->ast))
        return step_fail(step, generator->ast->pos,
                         "LATERAL VIEW takes explode, explode_outer, posexplode or posexplode_outer");
    size_t passed = step->input->schema->field_count;
    struct selecting selecting = {step, step->input, .columns = step_pass_all(step->arena, step->input),
                                  .count = passed};
    struct ast_item item = *generator;
    if (!add_items(&selecting, (struct ast_items){&item, 1})) return NULL;
    for (size_t i = passed; i < selecting.count; i++) selecting.columns[i].trait.qualifier = view;
    return step_project(step, selecting.input, selecting.columns, selecting.count);
}

struct ast_items select_parse(const struct step_binding *step, struct snippet_list list) {
    struct ast_items entries = {ARENA_ARRAY(step->arena, struct ast_item, list.count), list.count};
    for (size_t i = 0; i < list.count; i++) {
        struct error err;
        if (ast_parse_item(list.items[i], step->arena, &entries.items[i], &err)) continue;
        diagnose_error(step->diagnostics, &err);
        entries.items[i].ast = NULL;
    }
    return entries;
}

static struct op *select_bind(const struct step_binding *step) {
    struct snippet_list list;
    return step_read_list(step, "select", &list) ? select_columns(step, select_parse(step, list)) : NULL;
}

const struct step_type select_step = {
    .name = "select",
    .doc =
        "Takes a list of expressions, each with an optional `AS name`, and makes them the columns, like Spark's "
        "`selectExpr`. An entry may be `*`, `name.*`, `* EXCEPT (names)`, `explode`, `explode_outer`, `posexplode` or "
        "`posexplode_outer`; `window()` gives a row for each window.",
    .bind = select_bind,
};

static bool looks_like_date(const char *text) {
    static const char shape[] = "0000-00-00";
    for (size_t i = 0; shape[i]; i++)
        if (shape[i] == '0' ? !isdigit((unsigned char)text[i]) : text[i] != shape[i]) return false;
    return true;
}

/* YAML has removed the quotes of 'paid', so what the user meant as text would be read as a column or a sum. */
static bool lost_its_quotes(const struct node *value, const struct ast *ast) {
    const char *text = value->scalar.text;
    if (!value->quoted || strpbrk(text, "`'\"(")) return false;
    return !ast || ast->kind == AST_NAME || looks_like_date(text);
}

static const struct ast *parse_value(const struct step_binding *step, const struct node *value) {
    struct error err;
    if (value->broken) return NULL;
    if (value->kind == NODE_NULL && !value->scalar.text[0])
        return step_fail(step, value->pos, "this column needs an expression; write NULL for no value");
    if (value->kind == NODE_NULL) return ast_parse(snippet_of("NULL"), step->arena, &err);
    const struct ast *ast = ast_parse(value->scalar, step->arena, &err);
    const char *text = value->scalar.text;
    if (lost_its_quotes(value, ast) && !value->secret)
        return step_fail(
            step, value->pos,
            "YAML removes these quotes; write \"'%s'\" for that text, or %s without quotes for an expression", text,
            text);
    if (!ast) diagnose_error(step->diagnostics, &err);
    return ast;
}

/* Entries of a `set` that do not see each other. They share a projection, since each of those lists every column. */
struct setting {
    struct op *input;
    struct selecting selecting;
    struct ast_items entries;
};

static bool is_being_set(const struct setting *setting, const char *name) {
    for (size_t i = 0; i < setting->selecting.count; i++)
        if (name_equal(setting->selecting.columns[i].name, name)) return true;
    return false;
}

/* Whether it gives one row for each, from input columns that are named outright and are not being set. */
static bool is_independent(const struct setting *setting, const struct ast *ast) {
    if (ast->kind == AST_STAR || is_generator(ast) || ast_is_call(ast, "window")) return false;
    if (ast->kind == AST_NAME && type_find_field(setting->input->schema, ast->name) < 0) return false;
    if ((ast->kind == AST_NAME || ast->kind == AST_FIELD) && is_being_set(setting, ast->name)) return false;
    for (size_t i = 0; i < ast->arg_count; i++)
        if (!is_independent(setting, ast->args[i])) return false;
    return true;
}

/* Projects the entries so far, and starts anew after them. */
static void end_projection(const struct step_binding *step, struct setting *setting) {
    const struct selecting *selecting = &setting->selecting;
    if (!selecting->count) return;
    struct op *op = step_with_columns(step, selecting->input, setting->input->schema->field_count, selecting->columns,
                                      selecting->count);
    for (size_t i = 0; i < selecting->count; i++)
        step_describe(step, op, setting->entries.items[i].ast, selecting->columns[i].name);
    *setting = (struct setting){op, {step, op}};
}

static bool set_one(const struct step_binding *step, struct setting *setting, const struct node_entry *entry) {
    const char *name = entry->key->scalar.text;
    if (entry->value->kind != NODE_SCALAR && entry->value->kind != NODE_NULL)
        return diagnose(step->diagnostics, entry->value->pos, "the value of '%s' must be an expression, not %s", name,
                        node_kind_name(entry->value));
    struct ast_item item = {.ast = parse_value(step, entry->value), .alias_count = 1, .aliases = &name};
    if (!item.ast) return false;
    if (is_being_set(setting, name) || !is_independent(setting, item.ast)) end_projection(step, setting);
    if (!add_items(&setting->selecting, (struct ast_items){&item, 1})) return false;
    ARENA_PUSH(step->arena, setting->entries.items, setting->entries.count, (struct ast_item){item.ast});
    if (setting->selecting.input != setting->input) end_projection(step, setting);
    return true;
}

static struct op *set_bind(const struct step_binding *step) {
    if (step->node->kind != NODE_MAP || !step->node->count)
        return step_fail(step, step->node->pos,
                         "`set` takes a mapping of column names to expressions, such as {total: price * quantity}");
    struct setting setting = {step->input, {step, step->input}};
    for (size_t i = 0; i < step->node->count; i++)
        if (!set_one(step, &setting, &step->node->entries[i])) return NULL;
    end_projection(step, &setting);
    return setting.input;
}

const struct step_type set_step = {
    .name = "set",
    .doc = "Takes a mapping of names to expressions, and adds or replaces those columns one after another, like "
           "Spark's `withColumn`. Write text as `\"'paid'\"`, because YAML removes one pair of quotes.",
    .bind = set_bind,
};

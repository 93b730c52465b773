/* The `aggregate` step: binds its keys and aggregates to one stateful operator, and `compute` to a projection of it. */
#include "core/time/time_zone.h"
#include "engine/aggregates/functions.h"
#include "engine/operators/aggregate/aggregate.h"
#include "engine/operators/clauses.h"

#include <stdlib.h>

struct aggregate_options {
    struct snippet_list by, compute;
};

static const struct option_def aggregate_option_defs[] = {
    {.name = "by",
     .type = OPT_LIST,
     .offset = offsetof(struct aggregate_options, by),
     .doc = "The keys: expressions, each with an optional `AS`. One may be `window(time, size[, slide[, offset]])` or "
            "`session_window(time, gap)`. With none, all rows form one group."},
    {.name = "compute",
     .type = OPT_LIST,
     .offset = offsetof(struct aggregate_options, compute),
     .doc = "Expressions over aggregate functions and keys, each with an optional `AS`. A function may be followed by "
            "`FILTER (WHERE condition)`."},
    {0},
};

/* An aggregate call as it was written. Calls that mean the same share one accumulator. */
struct found_call {
    const struct ast *ast;
    const char *definition;
};

struct aggregate_binder {
    const struct step_binding *step;
    struct aggregate_op *op;
    struct scope input; /* For keys, and for the arguments of aggregates. */
    struct field *fields;
    struct column_trait *traits;
    struct found_call *calls;
    size_t call_count;
    const struct ast **shortcut_asts; /* One for each of the groups' shortcuts. */
    size_t shortcut_count;
};

/* An entry without a tree did not parse. */
static bool read_entry(const struct step_binding *step, const struct ast_item *item, const struct ast **ast,
                       const char **name) {
    if (!item->ast) return false;
    if (item->alias_count > 1)
        return diagnose(step->diagnostics, item->ast->pos, "%s takes one name after AS",
                        step->in_query ? "this column" : "an entry of `by` or `compute`");
    *ast = item->ast;
    *name = item->alias_count ? item->aliases[0] : step_default_name(step, *ast);
    return true;
}

static bool intercept_input(const struct scope *scope, const struct ast *ast, const struct expr **bound,
                            struct error *err) {
    (void)bound;
    bool in_query = ((const struct aggregate_binder *)scope->intercept_context)->step->in_query;
    if (ast_is_aggregate(ast))
        return error_at(err, ast->pos, "%s() cannot stand in a key or inside another aggregate; compute it in %s",
                        ast->name, in_query ? "a subquery" : "an earlier aggregate step");
    return !ast_is_window(ast) ||
           error_at(err, ast->pos, "%s() must be a whole entry of %s; %s can then use its start and end", ast->name,
                    in_query ? "GROUP BY" : "`by`", in_query ? "SELECT" : "`compute`");
}

/* ---- by ---- */

static bool bind_window_key(struct aggregate_binder *binder, size_t index) {
    const struct step_binding *step = binder->step;
    const struct ast *call = binder->op->key_asts[index];
    struct time_key *key = &binder->op->window;
    if (key->call)
        return diagnose(step->diagnostics, call->pos,
                        "an aggregate can have only one window; for windows of windows, add a second aggregate step");
    *key = (struct time_key){.call = call, .column = index};
    struct column_trait *trait = &binder->traits[index];
    if (ast_is_call(call, "window") ? !window_bind(step, step->input, call, &key->spec, &key->time, trait)
                                    : !session_window_bind(step, key, trait))
        return false;
    key->kind = trait->window;
    key->time_name = ast_column_name(call->args[0], step->arena);
    binder->fields[index].type = window_type(step->arena, key->time->type);
    binder->fields[index].from_secret = expr_is_from_secret(key->time);
    return true;
}

static bool bind_stored_key(struct aggregate_binder *binder, size_t index) {
    const struct step_binding *step = binder->step;
    struct aggregate_op *op = binder->op;
    const struct ast *ast = op->key_asts[index];
    const struct expr *expr = step_bind_in(step, &binder->input, ast);
    if (!expr) return false;
    if (type_contains(expr->type, TYPE_MAP))
        return diagnose(step->diagnostics, ast->pos,
                        "%s is %s, and a map cannot be a key; group by the entries that matter, such as m['name']",
                        ast_text(ast, step->arena), type_name(step->arena, expr->type));
    binder->fields[index] = expr_field(binder->fields[index].name, expr);
    binder->traits[index] = step_projected(step->input, binder->fields[index].name, expr).trait;
    if (expr_may_use_zone(expr)) op->key_zone = step->zone->name;
    ARENA_PUSH(step->arena, op->stored_keys, op->stored_key_count, expr);
    return true;
}

static bool bind_keys(struct aggregate_binder *binder, struct ast_items by) {
    struct arena *arena = binder->step->arena;
    struct aggregate_op *op = binder->op;
    op->key_count = by.count;
    op->key_asts = ARENA_ARRAY(arena, const struct ast *, by.count);
    op->event_key = -1;
    binder->fields = ARENA_ARRAY(arena, struct field, by.count);
    binder->traits = ARENA_ARRAY(arena, struct column_trait, by.count);
    bool ok = true;
    for (size_t i = 0; i < by.count; i++) {
        ok &= read_entry(binder->step, &by.items[i], &op->key_asts[i], &binder->fields[i].name) &&
              (ast_is_window(op->key_asts[i]) ? bind_window_key(binder, i) : bind_stored_key(binder, i));
        if (binder->traits[i].event_time && op->event_key < 0) op->event_key = (int)i;
    }
    op->groups.sessions = op->window.kind == WINDOW_SESSION;
    op->grouping = op->groups.sessions ? &session_grouping : &fixed_grouping;
    op->entry_windows = op->window.kind == WINDOW_FIXED ? windows_per_entry(&op->window.spec) : 1;
    return ok;
}

/* ---- compute ---- */

static int find_accumulator(const struct groups *groups, const char *definition) {
    for (size_t i = 0; i < groups->count; i++)
        if (strcmp(groups->accumulators[i].definition, definition) == 0) return (int)i;
    return -1;
}

/* `ast` is a shortcut of the call that was found last. */
static void add_shortcut(struct aggregate_binder *binder, const struct ast *ast) {
    struct arena *arena = binder->step->arena;
    struct groups *groups = &binder->op->groups;
    ASSERT(binder->calls);
    int source = find_accumulator(groups, binder->calls[binder->call_count - 1].definition);
    ARENA_PUSH(arena, groups->shortcuts, groups->shortcut_count,
               shortcut_bind(ast, &groups->accumulators[source], arena));
    ARENA_PUSH(arena, binder->shortcut_asts, binder->shortcut_count, ast);
}

/* Gives each aggregate call within `ast` an accumulator. */
static bool bind_calls(struct aggregate_binder *binder, const struct ast *ast, struct computed *entry) {
    if (!ast_is_aggregate(ast)) {
        bool ok = true;
        for (size_t i = 0; i < ast->arg_count; i++) ok &= bind_calls(binder, ast->args[i], entry);
        if (ok && shortcut_call(ast)) add_shortcut(binder, ast);
        return ok;
    }
    struct arena *arena = binder->step->arena;
    struct groups *groups = &binder->op->groups;
    struct accumulator accumulator;
    struct error err;
    if (!accumulator_bind(&binder->input, ast, groups->sessions ? binder->op->window.time : NULL, &accumulator, &err))
        return diagnose_error(binder->step->diagnostics, &err);
    if (find_accumulator(groups, accumulator.definition) < 0)
        ARENA_PUSH(arena, groups->accumulators, groups->count, accumulator);
    ARENA_PUSH(arena, binder->calls, binder->call_count, (struct found_call){ast, accumulator.definition});
    ARENA_PUSH(arena, entry->calls, entry->call_count, accumulator.call);
    return true;
}

static int compare_definitions(const void *left, const void *right) {
    const struct accumulator *a = left, *b = right;
    return strcmp(a->definition, b->definition);
}

static void set_columns(struct aggregate_binder *binder) {
    struct arena *arena = binder->step->arena;
    struct aggregate_op *op = binder->op;
    struct groups *groups = &op->groups;
    if (groups->count) qsort(groups->accumulators, groups->count, sizeof(*groups->accumulators), compare_definitions);
    size_t count = groups_result_count(groups);
    struct field *results = ARENA_ARRAY(arena, struct field, count);
    for (size_t i = 0; i < count; i++) {
        const struct accumulator *result = groups_result(groups, i);
        results[i] = (struct field){result->label, result->type, result->from_secret};
    }
    op->op.schema = type_struct(arena, binder->fields, op->key_count);
    op->op.traits = binder->traits;
    step_add_columns(binder->step, &op->op, results, count);
}

static void list_reads(const struct step_binding *step, struct aggregate_op *op) {
    for (size_t i = 0; i < op->stored_key_count; i++) step_reads_key(step, &op->op, 0, op->stored_keys[i]);
    step_reads(step, &op->op, 0, op->window.time);
    step_reads(step, &op->op, 0, op->window.row_gap);
    for (size_t i = 0; i < op->groups.count; i++) {
        const struct accumulator *accumulator = &op->groups.accumulators[i];
        step_reads(step, &op->op, 0, accumulator->filter);
        for (size_t j = 0; j < accumulator->arg_count; j++) step_reads(step, &op->op, 0, accumulator->args[j]);
    }
}

/* The input column that a name, or a qualified one, stands for; or -1. */
static int input_column(const struct scope *input, const struct ast *ast) {
    if (ast->kind != AST_NAME && (ast->kind != AST_FIELD || ast->args[0]->kind != AST_NAME)) return -1;
    struct error ignored;
    const struct expr *expr = expr_bind(input, ast, &ignored);
    return expr && expr->kind == EXPR_COLUMN ? (int)expr->column : -1;
}

static bool same_tree(const struct scope *input, const struct ast *a, const struct ast *b) {
    bool paths = (a->kind == AST_NAME || a->kind == AST_FIELD) && (b->kind == AST_NAME || b->kind == AST_FIELD);
    if (paths && !name_equal(a->name, b->name)) return false;
    if (paths && strcmp(a->name, b->name) != 0 && expr_is_map_key(input, a)) return false;
    int first = paths ? input_column(input, a) : -1, second = paths ? input_column(input, b) : -1;
    if (first >= 0 || second >= 0) return first == second;
    if (a->kind != b->kind || a->arg_count != b->arg_count) return false;
    for (size_t i = 0; i < a->arg_count; i++)
        if (!same_tree(input, a->args[i], b->args[i])) return false;
    struct ast tops[2] = {*a, *b};
    tops[0].arg_count = tops[1].arg_count = 0;
    return strcmp(ast_canonical(&tops[0], input->arena), ast_canonical(&tops[1], input->arena)) == 0;
}

bool aggregate_same_key(const struct step_binding *step, const struct ast *a, const struct ast *b) {
    AUTO_ARENA struct arena *scratch = arena_new();
    struct step_binding temporary = *step;
    temporary.arena = scratch;
    struct scope input = step_scope(&temporary, step->input);
    return same_tree(&input, a, b);
}

/*
 * The key that `ast` names or repeats, or -1. A query's aliases are already replaced, so there only the window can be
 * named.
 */
static int find_key(const struct aggregate_binder *binder, const struct ast *ast) {
    const struct aggregate_op *op = binder->op;
    if (ast->kind == AST_LITERAL) return -1;
    for (size_t i = 0; i < op->key_count; i++)
        if (same_tree(&binder->input, ast, op->key_asts[i])) return (int)i;
    if (ast->kind != AST_NAME || ast->place) return -1;
    if (binder->step->in_query)
        return op->window.call && name_equal(ast->name, op->window.call->name) ? (int)op->window.column : -1;
    for (size_t i = 0; i < op->key_count; i++)
        if (name_equal(ast->name, binder->fields[i].name)) return (int)i;
    return -1;
}

static bool intercept_computed(const struct scope *scope, const struct ast *ast, const struct expr **bound,
                               struct error *err) {
    const struct aggregate_binder *binder = scope->intercept_context;
    const struct aggregate_op *op = binder->op;
    int column = find_key(binder, ast);
    for (size_t i = 0; i < binder->call_count; i++)
        if (binder->calls[i].ast == ast)
            column = (int)op->key_count + find_accumulator(&op->groups, binder->calls[i].definition);
    for (size_t i = 0; i < binder->shortcut_count; i++) {
        if (binder->shortcut_asts[i] != ast) continue;
        /* Only for the checks of sort_array. */
        if (!expr_bind(scope, ast->args[0], err)) return false;
        column = (int)(op->key_count + op->groups.count + i);
    }
    if (column >= 0) {
        *bound = expr_of_field(scope->arena, op->op.schema, (size_t)column);
        return true;
    }
    if (input_column(&binder->input, ast) < 0) return intercept_input(scope, ast, bound, err);
    const char *text = ast_text(ast, scope->arena);
    return error_at(err, ast->pos,
                    "'%s' is neither a key nor inside an aggregate function; add it to %s, or write max(%s), "
                    "any_value(%s) or the like",
                    text, binder->step->in_query ? "GROUP BY" : "`by`", text, text);
}

/* `asts` has the `count` entries of `compute`, and then HAVING or NULL. */
static struct op *project_computed(struct aggregate_binder *binder, const struct ast *const *asts, size_t count) {
    const struct step_binding *step = binder->step;
    struct aggregate_op *op = binder->op;
    size_t first = step->in_query ? 0 : op->key_count;
    struct projected *columns = ARENA_ARRAY(step->arena, struct projected, first + count);
    for (size_t i = 0; i < first; i++)
        columns[i] = step_projected(&op->op, binder->fields[i].name, expr_of_field(step->arena, op->op.schema, i));

    /* intercept_computed resolves every name. The scope's columns serve only `*` and the hint for an unknown name. */
    struct scope scope = step->in_query ? binder->input : step_scope(step, &op->op);
    if (!step->in_query) scope.schema = type_struct(step->arena, binder->fields, op->key_count);
    scope.intercept = intercept_computed;
    scope.intercept_context = binder;
    struct error err;
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        const struct expr *expr = step_bind_in(step, &scope, asts[i]);
        if (expr) columns[first + i] = step_projected(&op->op, op->computed[i].name, expr);
        ok &= expr != NULL;
    }
    const struct expr *having = asts[count] ? expr_bind_condition(&scope, asts[count], "HAVING", &err) : NULL;
    if (asts[count] && !having) ok = diagnose_error(step->diagnostics, &err);
    return ok ? step_project(step, having ? filter_by(step, &op->op, having) : &op->op, columns, first + count) : NULL;
}

struct op *aggregate_rows(const struct step_binding *step, struct ast_items keys, struct ast_items computed,
                          const struct ast *having) {
    struct aggregate_op *op = step_new_op(step, &aggregate_op_type, sizeof(*op), &step->input, 1);
    struct aggregate_binder binder = {.step = step, .op = op, .input = step_scope(step, step->input)};
    binder.input.intercept = intercept_input;
    binder.input.intercept_context = &binder;
    op->groups.step_id = op->op.id;
    op->in_query = step->in_query;
    bool ok = bind_keys(&binder, keys);

    size_t count = computed.count;
    const struct ast **asts = ARENA_ARRAY(step->arena, const struct ast *, count + 1);
    struct computed *entries = ARENA_ARRAY(step->arena, struct computed, count + 1);
    for (size_t i = 0; i < count; i++) {
        ok &= read_entry(step, &computed.items[i], &asts[i], &entries[i].name) &&
              bind_calls(&binder, asts[i], &entries[i]);
        if (asts[i]) entries[i].pos = asts[i]->pos;
        if (entries[i].call_count) step_describe(step, &op->op, asts[i], entries[i].name);
    }
    if (having) {
        /* HAVING is named by its text, so an edited condition is a new entry, which layouts_load accepts. */
        entries[count] = (struct computed){ast_canonical(having, step->arena), having->pos};
        asts[count] = having;
        step_describe(step, &op->op, having, NULL);
        ok &= bind_calls(&binder, having, &entries[count]);
    }
    if (!ok) return NULL;
    op->computed = entries;
    op->computed_count = count + (having != NULL);
    set_columns(&binder);
    list_reads(step, op);
    return project_computed(&binder, asts, count);
}

static struct op *aggregate_bind(const struct step_binding *step) {
    const struct aggregate_options *options = step->options;
    if (!options->by.count && !options->compute.count)
        return step_fail(step, step->pos, "aggregate needs `by`, `compute` or both");
    return aggregate_rows(step, select_parse(step, options->by), select_parse(step, options->compute), NULL);
}

const struct step_type aggregate_step = {
    .name = "aggregate",
    .doc = "Groups rows by keys and by a window of time, and computes aggregates for each group.",
    .options = aggregate_option_defs,
    .options_size = sizeof(struct aggregate_options),
    .takes_id = true,
    .bind = aggregate_bind,
};

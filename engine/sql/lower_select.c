/* One SELECT: works out what its aliases, ordinals and ALL stand for, and hands the steps plain expressions. */
#include "config/delimited_secrets.h"
#include "engine/aggregates/functions.h"
#include "engine/expr/parser.h"
#include "engine/operators/expand.h"
#include "engine/sql/lowering.h"

struct selecting_query {
    struct lowering *lowering;
    struct arena *arena;
    struct step_binding source; /* Its input is the rows of FROM and WHERE. It makes no operator. */
    struct ast_items entries;   /* Those written, then those that only ORDER BY needs. Each has its name. */
    size_t shown;
    struct ast_items keys;
};

/* Which meaning wins when a name is both an alias of the SELECT and a column of FROM. */
enum precedence { COLUMN_FIRST, KEY_FIRST, ALIAS_FIRST };

struct replacing {
    const struct selecting_query *query;
    size_t alias_count; /* Only this many of the entries can be named. */
    enum precedence precedence;
    const struct ast *lambda; /* With `outer`: the lambdas whose parameters hide aliases. */
    const struct replacing *outer;
};

static bool is_random(const struct ast *ast) {
    return ast_is_call(ast, "rand") || ast_is_call(ast, "random") || ast_is_call(ast, "randn") ||
           ast_is_call(ast, "uuid");
}

static bool holds(const struct ast *ast, bool (*test)(const struct ast *)) {
    for (size_t i = 0; i < ast->arg_count; i++)
        if (holds(ast->args[i], test)) return true;
    return test(ast);
}

static bool is_column(const struct op *op, const char *name) {
    for (size_t i = 0; i < op->schema->field_count; i++)
        if (!op->traits[i].needs_qualifier && name_equal(op->schema->fields[i].name, name)) return true;
    return false;
}

static bool is_word_all(const struct op *input, const struct ast *ast) {
    return ast->kind == AST_NAME && name_equal(ast->name, "all") && !is_column(input, "all");
}

static bool is_ordinal(const struct ast *ast) { return ast->kind == AST_LITERAL && ast->value->type->id == TYPE_INT; }

static int find_same(const struct selecting_query *query, struct ast_items items, const struct ast *ast) {
    for (size_t i = 0; i < items.count; i++)
        if (aggregate_same_key(&query->source, items.items[i].ast, ast)) return (int)i;
    return -1;
}

static struct ast_item named_item(struct arena *arena, const struct ast *ast, const char *name) {
    return (struct ast_item){ast, 1, arena_copy(arena, (const void *)&name, sizeof(name))};
}

static struct ast_item column_item(struct arena *arena, const struct op *op, size_t index, struct pos pos) {
    const char *name = op->schema->fields[index].name;
    return named_item(arena, ast_of_column(arena, name, index, pos), name);
}

/* ---- aliases ---- */

/* Sets `*found` to the entry that has this name, or to -1. Two different ones are a diagnostic, and false. */
static bool find_alias(const struct selecting_query *query, size_t count, const struct ast *name, int *found) {
    *found = -1;
    for (size_t i = 0; i < count; i++) {
        const struct ast_item *entry = &query->entries.items[i];
        if (entry->alias_count != 1 || !name_equal(entry->aliases[0], name->name)) continue;
        if (*found >= 0 && !aggregate_same_key(&query->source, query->entries.items[*found].ast, entry->ast))
            return diagnose(query->source.diagnostics, name->pos,
                            "'%s' is ambiguous: SELECT gives two columns that name; rename one with AS", name->name);
        *found = (int)i;
    }
    return true;
}

static const struct ast *replace_name(const struct replacing *replacing, const struct ast *name) {
    const struct selecting_query *query = replacing->query;
    for (const struct replacing *scope = replacing; scope->lambda; scope = scope->outer)
        for (size_t i = 0; i + 1 < scope->lambda->arg_count; i++)
            if (name_equal(scope->lambda->args[i]->name, name->name)) return name;
    if (name->place || (replacing->precedence == COLUMN_FIRST && is_column(query->source.input, name->name)))
        return name;
    int found;
    if (!find_alias(query, replacing->alias_count, name, &found)) return NULL;
    const struct ast *meaning = found < 0 ? name : query->entries.items[found].ast;
    if (!holds(meaning, is_random) || find_same(query, query->keys, meaning) >= 0)
        return is_generator(meaning) ? name : meaning;
    return step_fail(&query->source, name->pos,
                     "'%s' is random, and would be drawn again here; compute it in a subquery, and use it outside",
                     name->name);
}

/* The tree with each alias replaced by what it names; NULL after a diagnostic. */
static const struct ast *replace_aliases(const struct replacing *replacing, const struct ast *ast) {
    const struct selecting_query *query = replacing->query;
    if (replacing->precedence == KEY_FIRST && find_same(query, query->keys, ast) >= 0) return ast;
    if (ast->kind == AST_NAME) return replace_name(replacing, ast);
    if (!ast->arg_count || step_is_qualified(query->source.input, ast) || ast_is_aggregate(ast)) return ast;

    struct replacing inner = {query, replacing->alias_count, replacing->precedence, ast, replacing};
    struct ast *copy = arena_copy(query->arena, ast, sizeof(*ast));
    copy->args = ARENA_ARRAY(query->arena, const struct ast *, ast->arg_count);
    for (size_t i = 0; i < ast->arg_count; i++) {
        const struct ast *arg = replace_aliases(ast->kind == AST_LAMBDA ? &inner : replacing, ast->args[i]);
        if (!arg) return NULL;
        /* struct(a) names its field after what is written. */
        if (ast_is_call(ast, "struct") && ast->args[i]->kind == AST_NAME && arg != ast->args[i])
            arg = ast_of_field(query->arena, arg, ast->args[i]->name);
        copy->args[i] = arg;
    }
    if (ast_measure(copy)) return copy;
    return step_fail(&query->source, ast->pos,
                     "with its aliases written out, this expression is too large; compute them in a subquery");
}

static const struct ast *with_aliases(const struct selecting_query *query, const struct ast *ast, size_t count,
                                      enum precedence precedence) {
    return replace_aliases(&(struct replacing){query, count, precedence}, ast);
}

/* Names each entry as it was written, and lets it use the aliases before it. */
static bool prepare_entries(struct selecting_query *query, struct ast_items written) {
    query->entries = written;
    if (!select_expand_stars(&query->source, &query->entries)) return false;
    query->shown = query->entries.count;
    for (size_t i = 0; i < query->shown; i++) {
        struct ast_item *entry = &query->entries.items[i];
        if (!entry->alias_count && !is_generator(entry->ast))
            *entry = named_item(query->arena, entry->ast, step_default_name(&query->source, entry->ast));
        entry->ast = with_aliases(query, entry->ast, i, COLUMN_FIRST);
        if (!entry->ast) return false;
    }
    return true;
}

/* ---- GROUP BY ---- */

static void add_key(struct selecting_query *query, const struct ast *ast) {
    if (find_same(query, query->keys, ast) >= 0) return;
    int entry = find_same(query, query->entries, ast);
    struct ast_item key = entry < 0 ? (struct ast_item){ast} : query->entries.items[entry];
    key.ast = ast;
    ARENA_PUSH(query->arena, query->keys.items, query->keys.count, key);
}

/* The entry that an ordinal names, or -1 after a diagnostic. */
static int find_ordinal(const struct selecting_query *query, const struct ast *ast) {
    int64_t place = ast->value->i64[0];
    if (place >= 1 && (size_t)place <= query->shown) return (int)place - 1;
    diagnose(query->source.diagnostics, ast->pos, "a number here is a column's place in SELECT, from 1 to %zu",
             query->shown);
    return -1;
}

static bool add_written_key(struct selecting_query *query, const struct ast *written) {
    int entry = -1;
    if (is_ordinal(written) && (entry = find_ordinal(query, written)) < 0) return false;
    if (written->kind == AST_NAME && !is_column(query->source.input, written->name) &&
        !find_alias(query, query->shown, written, &entry))
        return false;
    const struct ast *key =
        entry < 0 ? with_aliases(query, written, query->shown, COLUMN_FIRST) : query->entries.items[entry].ast;
    if (key && holds(key, ast_is_aggregate))
        return diagnose(query->source.diagnostics, written->pos,
                        "`%s` is an aggregate, so it cannot be a key; to group by it, compute it in a subquery",
                        ast_text(key, query->arena));
    if (key) add_key(query, key);
    return key != NULL;
}

static bool prepare_keys(struct selecting_query *query, const struct select_clauses *select) {
    bool all = select->key_count == 1 && is_word_all(query->source.input, select->keys[0]), good = true;
    for (size_t i = 0; all && i < query->shown; i++)
        if (!holds(query->entries.items[i].ast, ast_is_aggregate)) add_key(query, query->entries.items[i].ast);
    for (size_t i = 0; !all && i < select->key_count; i++) good &= add_written_key(query, select->keys[i]);
    return good;
}

/* ---- ORDER BY ---- */

/* The entry that a sort key stands for. One that is not selected is added as a hidden entry. -1 after a diagnostic. */
static int find_sort_entry(struct selecting_query *query, const struct ast *written, bool distinct) {
    if (is_ordinal(written)) return find_ordinal(query, written);
    int entry = -1;
    if (written->kind == AST_NAME && !find_alias(query, query->shown, written, &entry)) return -1;
    if (entry >= 0) return entry;
    const struct ast *ast = with_aliases(query, written, query->shown, ALIAS_FIRST);
    if (!ast) return -1;
    entry = find_same(query, query->entries, ast);
    if (entry >= 0) return entry;
    if (distinct) {
        diagnose(query->source.diagnostics, written->pos,
                 "after SELECT DISTINCT, ORDER BY can use only the selected columns; add `%s` to them",
                 ast_text(written, query->arena));
        return -1;
    }
    ARENA_PUSH(query->arena, query->entries.items, query->entries.count,
               named_item(query->arena, ast, delimited_secrets_hide(ast_canonical(ast, query->arena), query->arena)));
    return (int)query->entries.count - 1;
}

/* Whether every name in the tree is one that SELECT gives, so that it can be computed from the result. */
static bool reads_result_alone(const struct selecting_query *query, const struct ast *ast) {
    if (ast_is_aggregate(ast) || ast->kind == AST_STAR) return false;
    for (size_t i = 0; i < ast->arg_count; i++)
        if (!reads_result_alone(query, ast->args[i])) return false;
    if (ast->kind != AST_NAME) return true;
    size_t matches = 0;
    for (size_t i = 0; i < query->shown; i++)
        for (size_t j = 0; j < query->entries.items[i].alias_count; j++)
            matches += name_equal(query->entries.items[i].aliases[j], ast->name);
    return matches == 1;
}

/* For each key, the entry that it sorts by; -1 for one that lower_sort takes as it is. NULL after a diagnostic. */
static int *prepare_order(struct selecting_query *query, struct order order, bool distinct) {
    int *entries = ARENA_ARRAY(query->arena, int, order.count + 1);
    for (size_t i = 0; i < order.count; i++) {
        const struct ast *ast = order.keys[i].ast;
        entries[i] = -1;
        if (reads_result_alone(query, ast) && !is_ordinal(ast)) continue;
        if (order.count == 1 && is_word_all(query->source.input, ast)) continue;
        entries[i] = find_sort_entry(query, ast, distinct);
        if (entries[i] < 0) return NULL;
    }
    return entries;
}

struct op *lower_sort(struct lowering *lowering, struct op *input, struct order order) {
    if (order.count == 1 && is_word_all(input, order.keys[0].ast)) {
        struct ast_sort_key all = order.keys[0];
        order.count = input->schema->field_count;
        order.keys = ARENA_ARRAY(lowering->arena, struct ast_sort_key, order.count);
        for (size_t i = 0; i < order.count; i++) {
            order.keys[i] = all;
            order.keys[i].ast = column_item(lowering->arena, input, i, all.ast->pos).ast;
        }
    }
    struct step_binding step = clause_step(lowering, CLAUSE_SORT, false, input, order.pos);
    return step_needs_stream(&step, "ORDER BY") ? sort_rows(&step, order.keys, order.count) : NULL;
}

static struct op *sort_result(const struct selecting_query *query, struct op *op, struct order order,
                              const int *entries) {
    /* A generator may give several columns, so the entries that were added are counted from the end. */
    size_t added = query->entries.count - query->shown, kept = op->schema->field_count - added;
    order.keys = arena_copy(query->arena, order.keys, order.count * sizeof(*order.keys));
    for (size_t i = 0; i < order.count; i++) {
        if (entries[i] < 0) continue;
        size_t entry = (size_t)entries[i], column = entry;
        for (size_t j = 0; j < entry && j < query->shown; j++)
            column += MAX(query->entries.items[j].alias_count, 1) - 1;
        if (entry >= query->shown) column = kept + entry - query->shown;
        order.keys[i].ast = column_item(query->arena, op, column, order.keys[i].ast->pos).ast;
    }
    op = lower_sort(query->lowering, op, order);
    return op && added ? step_project(&query->source, op, step_pass_all(query->arena, op), kept) : op;
}

/* ---- the whole ---- */

static struct op *aggregate_query(struct lowering *lowering, struct op *input, struct pos pos, struct ast_items keys,
                                  struct ast_items computed, const struct ast *having) {
    struct step_binding step = clause_step(lowering, CLAUSE_AGGREGATE, true, input, pos);
    return step_needs_stream(&step, "an aggregate or DISTINCT") ? aggregate_rows(&step, keys, computed, having) : NULL;
}

struct op *lower_distinct(struct lowering *lowering, struct op *input, struct pos pos) {
    struct ast_items columns = {0};
    for (size_t i = 0; i < input->schema->field_count; i++)
        ARENA_PUSH(lowering->arena, columns.items, columns.count, column_item(lowering->arena, input, i, pos));
    return aggregate_query(lowering, input, pos, columns, columns, NULL);
}

/* A generator over an aggregate runs after it, on its argument. */
static struct op *lower_groups(const struct selecting_query *query, const struct relation *relation) {
    const struct select_clauses *select = &relation->select;
    const struct ast *having = select->having ? with_aliases(query, select->having, query->shown, KEY_FIRST) : NULL;
    if (select->having && !having) return NULL;

    size_t count = query->entries.count;
    struct ast_items computed = {arena_copy(query->arena, query->entries.items, count * sizeof(struct ast_item)),
                                 count};
    struct ast_items after = {arena_copy(query->arena, query->entries.items, count * sizeof(struct ast_item)), count};
    bool generates = false;
    for (size_t i = 0; i < count; i++) {
        const struct ast *ast = computed.items[i].ast, *column = ast_of_column(query->arena, "col", i, ast->pos);
        after.items[i].ast = column;
        if (!is_generator(ast) || ast->arg_count != 1) continue;
        computed.items[i] = (struct ast_item){ast->args[0]};
        struct ast *call = arena_copy(query->arena, ast, sizeof(*ast));
        call->args = arena_copy(query->arena, (const void *)&column, sizeof(const struct ast *));
        after.items[i].ast = call;
        generates = true;
    }
    struct pos pos = select->group_pos.line ? select->group_pos : relation->pos;
    struct op *op = aggregate_query(query->lowering, query->source.input, pos, query->keys, computed, having);
    if (!op || !generates) return op;
    struct step_binding step = clause_step(query->lowering, CLAUSE_SELECT, false, op, relation->pos);
    return select_columns(&step, after);
}

struct op *lower_select(struct lowering *lowering, const struct relation *relation, struct order order) {
    const struct select_clauses *select = &relation->select;
    struct op *op = lower_relation(lowering, relation->inputs[0], select->where);
    if (!op) return NULL;
    if (select->where) {
        struct step_binding step = clause_step(lowering, CLAUSE_FILTER, false, op, select->where_pos);
        struct op *filtered = filter_rows(&step, select->where, "WHERE");
        if (filtered) op = filtered; /* It keeps the columns, so its error need not hide those after it. */
    }

    struct selecting_query query = {lowering, lowering->arena, *lowering->stream};
    query.source.input = op;
    if (!prepare_entries(&query, select->entries) || !prepare_keys(&query, select)) return NULL;
    bool groups = select->key_count || select->having;
    for (size_t i = 0; i < query.shown; i++) groups |= holds(query.entries.items[i].ast, ast_is_aggregate);
    const int *sort_entries = prepare_order(&query, order, relation->distinct);
    if (!sort_entries) return NULL;

    if (groups) {
        op = lower_groups(&query, relation);
    } else {
        struct step_binding step = clause_step(lowering, CLAUSE_SELECT, false, op, relation->pos);
        op = select_columns(&step, query.entries);
    }
    if (op && relation->distinct) op = lower_distinct(lowering, op, relation->pos);
    return op && order.count ? sort_result(&query, op, order, sort_entries) : op;
}

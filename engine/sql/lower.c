/* Turns a query's relations into the operators of steps, from the innermost outward. */
#include "engine/sql/lowering.h"

/* A query of WITH. */
struct named_query {
    struct named_query *outer;
    const struct relation *alias;
    struct op *op; /* NULL when binding has failed. */
    bool read;
};

struct step_binding clause_step(struct lowering *lowering, enum clause clause, bool stateful, struct op *input,
                                struct pos pos) {
    static const char *const names[] = {"filter", "select", "aggregate", "join", "union", "sort", "limit"};
    struct step_binding step = *lowering->stream;
    step.id = arena_printf(step.arena, "%s.%s.%zu", step.id, names[clause], ++lowering->counts[clause]);
    if (stateful && lowering->ids.count) {
        step.id = lowering->ids.items++->text;
        lowering->ids.count--;
    }
    step.input = input;
    step.pos = pos;
    step.in_query = true;
    return step;
}

static struct op *lower_name(struct lowering *lowering, const struct relation *relation) {
    struct named_query *scope = lowering->named, *named = scope;
    while (named && !name_equal(named->alias->name.text, relation->name.text)) named = named->outer;
    if (!named) {
        const char **others = NULL;
        size_t count = 0;
        for (named = scope; named; named = named->outer)
            ARENA_PUSH(lowering->arena, others, count, named->alias->name.text);
        return step_resolve_among(lowering->stream, relation->name, others, count);
    }
    /* Each reader of a table needs operators of its own, so the query is bound again. */
    if (named->read && named->op && named->op->is_table) {
        lowering->named = named->outer;
        named->op = lower_relation(lowering, named->alias, NULL);
        lowering->named = scope;
    }
    named->read = true;
    return named->op;
}

static struct op *rename_columns(struct lowering *lowering, struct op *input, const struct relation *alias) {
    struct projected *columns = NULL;
    size_t count = 0;
    for (size_t i = 0; i < input->schema->field_count; i++)
        if (!input->traits[i].hidden)
            ARENA_PUSH(lowering->arena, columns, count, step_passed(lowering->arena, input, i));
    if (count != alias->columns.count)
        return step_fail(lowering->stream, snippet_pos(alias->name, 0),
                         "'%s' has %zu column%s, so it takes as many names, not %zu", alias->name.text, count,
                         count == 1 ? "" : "s", alias->columns.count);
    for (size_t i = 0; i < count; i++) columns[i].name = alias->columns.items[i].text;
    return step_project(lowering->stream, input, columns, count);
}

static struct op *lower_alias(struct lowering *lowering, const struct relation *alias) {
    struct op *op = lower_relation(lowering, alias->inputs[0], NULL);
    if (op && alias->columns.count) op = rename_columns(lowering, op, alias);
    return op ? step_qualify(lowering->stream, op, alias->name.text) : NULL;
}

static struct op *lower_with(struct lowering *lowering, const struct relation *with) {
    struct named_query *outer = lowering->named;
    bool good = true;
    for (size_t i = 0; i + 1 < with->input_count; i++) {
        const struct relation *alias = with->inputs[i];
        for (size_t j = 0; j < i; j++)
            if (name_equal(with->inputs[j]->name.text, alias->name.text))
                good = diagnose(lowering->diagnostics, alias->pos, "this WITH has two queries named '%s'; rename one",
                                alias->name.text);
        struct named_query named = {lowering->named, alias, lower_relation(lowering, alias, NULL)};
        lowering->named = arena_copy(lowering->arena, &named, sizeof(named));
        good &= named.op != NULL;
    }
    struct op *op = lower_relation(lowering, with->inputs[with->input_count - 1], NULL);
    lowering->named = outer;
    return good ? op : NULL;
}

/* What messages call one side of a join. */
static const char *side_name(const struct relation *relation) {
    while (relation->kind == RELATION_JOIN || relation->kind == RELATION_LATERAL) relation = relation->inputs[0];
    return relation->name.text[0] ? relation->name.text : "subquery";
}

static struct snippet_list shared_columns(struct arena *arena, struct op *const sides[2], struct pos pos) {
    struct snippet *names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < sides[LEFT]->schema->field_count; i++) {
        const char *name = sides[LEFT]->schema->fields[i].name;
        bool shared = false;
        for (size_t j = 0; j < sides[RIGHT]->schema->field_count; j++)
            shared |= !sides[RIGHT]->traits[j].hidden && name_equal(name, sides[RIGHT]->schema->fields[j].name);
        if (!shared || sides[LEFT]->traits[i].hidden) continue;
        struct pos *where = ARENA_ARRAY(arena, struct pos, strlen(name) + 1);
        for (size_t j = 0; j <= strlen(name); j++) where[j] = pos;
        ARENA_PUSH(arena, names, count, (struct snippet){name, where});
    }
    return (struct snippet_list){names, count};
}

static struct op *lower_join(struct lowering *lowering, const struct relation *relation, const struct ast *where) {
    struct join_clause clause = relation->join;
    /* WHERE cannot be pushed into a side that the join pads with nulls, nor into the right of a semi or anti join. */
    bool reaches[2] = {clause.kind != JOIN_RIGHT_OUTER && clause.kind != JOIN_FULL_OUTER,
                       clause.kind == JOIN_INNER || clause.kind == JOIN_RIGHT_OUTER};
    struct op *sides[2];
    for (enum side side = LEFT; side <= RIGHT; side++) {
        sides[side] = lower_relation(lowering, relation->inputs[side], reaches[side] ? where : NULL);
        clause.names[side] = side_name(relation->inputs[side]);
    }
    if (!sides[LEFT] || !sides[RIGHT]) return NULL;
    clause.right = sides[RIGHT];
    if (relation->natural) clause.using = shared_columns(lowering->arena, sides, relation->pos);
    if (clause.kind == JOIN_INNER && !clause.using.count) clause.where = where;
    bool of_streams = !sides[LEFT]->is_table && !sides[RIGHT]->is_table;
    struct step_binding step = clause_step(lowering, CLAUSE_JOIN, of_streams, sides[LEFT], relation->pos);
    return join_inputs(&step, &clause);
}

static struct op *lower_lateral_view(struct lowering *lowering, const struct relation *view, const struct ast *where) {
    struct op *input = lower_relation(lowering, view->inputs[0], where);
    if (!input) return NULL;
    struct step_binding step = clause_step(lowering, CLAUSE_SELECT, false, input, view->pos);
    return select_lateral_view(&step, &view->generator, view->name.text);
}

static struct op *lower_union(struct lowering *lowering, const struct relation *relation) {
    struct op **inputs = ARENA_ARRAY(lowering->arena, struct op *, relation->input_count);
    struct pos *places = ARENA_ARRAY(lowering->arena, struct pos, relation->input_count);
    bool good = true;
    for (size_t i = 0; i < relation->input_count; i++) {
        inputs[i] = lower_relation(lowering, relation->inputs[i], NULL);
        places[i] = relation->inputs[i]->pos;
        good &= inputs[i] != NULL;
    }
    struct step_binding step = clause_step(lowering, CLAUSE_UNION, false, inputs[0], relation->pos);
    struct op *op = good ? union_by_position(&step, inputs, places, relation->input_count) : NULL;
    return op && relation->distinct ? lower_distinct(lowering, op, relation->pos) : op;
}

static struct op *lower_ordered(struct lowering *lowering, const struct relation *sort) {
    if (sort->inputs[0]->kind == RELATION_SELECT) return lower_select(lowering, sort->inputs[0], sort->order);
    struct op *input = lower_relation(lowering, sort->inputs[0], NULL);
    return input ? lower_sort(lowering, input, sort->order) : NULL;
}

static struct op *lower_limit(struct lowering *lowering, const struct relation *limit) {
    struct op *input = lower_relation(lowering, limit->inputs[0], NULL);
    struct error ignored;
    struct scope scope = {.arena = lowering->arena, .zone = lowering->stream->zone};
    const struct expr *most = expr_bind(&scope, limit->limit, &ignored);
    if (!most || most->kind != EXPR_LITERAL || most->type->id != TYPE_INT || !most->value->valid[0] ||
        most->value->i64[0] < 0)
        return step_fail(lowering->stream, limit->limit->pos, "LIMIT takes a constant INT of 0 or more, such as 10");
    struct step_binding step = clause_step(lowering, CLAUSE_LIMIT, true, input, limit->pos);
    return input && step_needs_stream(&step, "LIMIT") ? limit_rows(&step, most->value->i64[0]) : NULL;
}

struct op *lower_relation(struct lowering *lowering, const struct relation *relation, const struct ast *where) {
    if (!step_count(lowering->stream, relation->pos)) return NULL;
    switch (relation->kind) {
    case RELATION_NAME: return lower_name(lowering, relation);
    case RELATION_ALIAS: return lower_alias(lowering, relation);
    case RELATION_JOIN: return lower_join(lowering, relation, where);
    case RELATION_LATERAL: return lower_lateral_view(lowering, relation, where);
    case RELATION_SELECT: return lower_select(lowering, relation, (struct order){0});
    case RELATION_UNION: return lower_union(lowering, relation);
    case RELATION_SORT: return lower_ordered(lowering, relation);
    case RELATION_LIMIT: return lower_limit(lowering, relation);
    case RELATION_WITH: return lower_with(lowering, relation);
    }
    return NULL;
}

struct op *query_bind(const struct step_binding *stream, struct snippet text, struct snippet_list ids) {
    struct error err;
    const struct relation *relation = query_parse(text, stream->arena, &err);
    if (!relation) {
        diagnose_error(stream->diagnostics, &err);
        return NULL;
    }
    struct lowering lowering = {stream, stream->arena, stream->diagnostics, .ids = ids};
    struct op *op = lower_relation(&lowering, relation, NULL);
    if (op && lowering.ids.count)
        diagnose(stream->diagnostics, snippet_pos(lowering.ids.items[0], 0),
                 "the query has no stateful step left for the id '%s'; remove it", lowering.ids.items[0].text);
    return op;
}

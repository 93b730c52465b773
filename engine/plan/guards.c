/*
 * Decides where rows are guarded. A source's value is followed for as long as steps pass it on as it is, and checked on
 * the edge into the operator that uses it, so that other branches still get the row. A use after a stateful step is
 * checked before that step, which would otherwise remember a row that is to be replayed.
 */
#include "engine/guard.h"
#include "engine/plan/plan.h"

/* Where a column's values come from. A union gives it several of these. */
struct lineage {
    struct guarded_value value; /* Without `expr` and `use`. */
    bool after_state;
};

struct lineages {
    struct lineage *items;
    size_t count;
};

struct demand {
    const struct expr *expr; /* A column, or a field of one. */
    enum value_use use;
    bool of_rescued, of_placeholder; /* Which kinds of substitute for the real value are refused. */
};

struct guarded_op {
    struct lineages *columns; /* NULL when none has any. */
    struct demand *put_off;   /* On its own columns: those that have to be met before a stateful step. */
    size_t put_off_count;
};

struct guard_plan {
    struct arena *arena;
    struct guarded_op *ops; /* By operator index. */
};

/* The column that `expr` is, or is a field of; or NULL. */
static const struct expr *root_of(const struct expr *expr) {
    while (expr && expr->kind == EXPR_CALL && strcmp(expr->name, ".") == 0 && expr->args[0]->type->id == TYPE_STRUCT)
        expr = expr->args[0];
    return expr && expr->kind == EXPR_COLUMN ? expr : NULL;
}

static void extend_path(struct arena *arena, struct guarded_value *value, const struct expr *expr) {
    if (expr->kind == EXPR_COLUMN) return;
    extend_path(arena, value, expr->args[0]);
    const char **path = ARENA_ARRAY(arena, const char *, value->path_length + 1);
    bytes_put(path, value->path, value->path_length * sizeof(*path));
    path[value->path_length++] = expr->args[0]->type->fields[expr->column].name;
    value->path = path;
}

static bool same_origin(const struct guarded_value *a, const struct guarded_value *b) {
    bool same = a->is_placeholder == b->is_placeholder && a->rescued_column == b->rescued_column &&
                a->path_length == b->path_length;
    for (size_t i = 0; same && i < a->path_length; i++) same = strcmp(a->path[i], b->path[i]) == 0;
    return same;
}

/* For each of the operator's columns, an expression over `input`, or NULL. */
static const struct expr **trace_all(struct arena *arena, const struct op *op, size_t input) {
    const struct expr **traces = ARENA_ARRAY(arena, const struct expr *, op->schema->field_count);
    size_t first = input ? op->inputs[0]->schema->field_count : 0;
    for (size_t i = 0; i < op->schema->field_count; i++)
        if (op->type->trace)
            traces[i] = op->type->trace(op, input, i, arena);
        else if (!op->type->aggregate && i >= first) /* The others give their inputs' columns, side by side. */
            traces[i] = op_trace_passing(op, input, i - first, arena);
    return traces;
}

/* For each of the input's columns, one of the operator's that is just that, or -1. */
static int *find_places(struct arena *arena, const struct op *op, size_t input, const struct expr *const *traces) {
    size_t count = op->inputs[input]->schema->field_count;
    int *places = memset(ARENA_ARRAY(arena, int, count + 1), -1, count * sizeof(int));
    for (size_t i = op->schema->field_count; i-- > 0;)
        if (traces[i] && traces[i]->kind == EXPR_COLUMN) places[traces[i]->column] = (int)i;
    return places;
}

static void add_lineage(struct guard_plan *plan, const struct op *op, size_t column, struct lineage lineage) {
    struct guarded_op *own = &plan->ops[op->index];
    if (!own->columns) own->columns = ARENA_ARRAY(plan->arena, struct lineages, op->schema->field_count);
    struct lineages *list = &own->columns[column];
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].after_state == lineage.after_state && same_origin(&list->items[i].value, &lineage.value))
            return;
    ARENA_PUSH(plan->arena, list->items, list->count, lineage);
}

static void start_lineages(struct guard_plan *plan, const struct scan *scan) {
    const struct type *schema = scan->op.schema;
    size_t rescued = 0;
    while (rescued < schema->field_count && !schema->fields[rescued].is_rescued_data) rescued++;
    for (size_t i = 0; i < schema->field_count; i++) {
        if (i == rescued || scan->op.traits[i].hidden) continue;
        struct guarded_value value = {.path = &schema->fields[i].name,
                                      .path_length = 1,
                                      .rescued_column = rescued,
                                      .is_inherited = schema != scan->source->schema};
        if (rescued < schema->field_count) add_lineage(plan, &scan->op, i, (struct lineage){value});
        value.is_placeholder = scan->source->is_placeholder;
        if (value.is_placeholder) add_lineage(plan, &scan->op, i, (struct lineage){value});
    }
}

static void follow_input(struct guard_plan *plan, const struct op *op, size_t input) {
    const struct lineages *from = plan->ops[op->inputs[input]->index].columns;
    if (!from) return;
    const struct expr **traces = trace_all(plan->arena, op, input);
    const int *places = find_places(plan->arena, op, input, traces);
    for (size_t i = 0; i < op->schema->field_count; i++) {
        const struct expr *root = root_of(traces[i]);
        for (size_t j = 0; root && j < from[root->column].count; j++) {
            struct lineage lineage = from[root->column].items[j];
            if (!lineage.value.is_placeholder) {
                if (places[lineage.value.rescued_column] < 0) continue;
                lineage.value.rescued_column = (size_t)places[lineage.value.rescued_column];
            }
            extend_path(plan->arena, &lineage.value, traces[i]);
            lineage.after_state |= op->type->keyed != NULL;
            add_lineage(plan, op, i, lineage);
        }
    }
}

struct guard_plan *guard_plan_new(const struct plan *bound) {
    struct guard_plan *plan = ARENA_NEW(bound->arena, struct guard_plan);
    *plan = (struct guard_plan){bound->arena, ARENA_ARRAY(bound->arena, struct guarded_op, bound->op_count)};
    for (size_t i = 0; i < bound->op_count; i++) {
        const struct op *op = bound->ops[i];
        if (op->type == &scan_type) start_lineages(plan, (const struct scan *)op);
        for (size_t j = 0; j < op->input_count; j++) follow_input(plan, op, j);
    }
    return plan;
}

/* The edge from one input, while its guard is made. */
struct guarding {
    struct arena *arena;
    struct op *input;
    struct guarded_op *from;
    struct edge_guard guard;
    const int *places;
};

/* Whether a JSON path, such as $.a['b c'][0], leads to the value, into it, or to what holds it. */
static bool path_meets(struct arena *arena, struct str given, const struct guarded_value *value) {
    const char *at = arena_strndup(arena, given.data, given.length);
    at += *at == '$';
    for (size_t i = 0; i < value->path_length && (*at == '.' || strncmp(at, "['", 2) == 0); i++) {
        bool is_quoted = *at == '[';
        at += is_quoted ? 2 : 1;
        size_t length = strcspn(at, is_quoted ? "'" : ".[");
        if (!name_equal(arena_strndup(arena, at, length), value->path[i])) return false;
        at += length;
        at += is_quoted ? strspn(at, "']") : 0;
    }
    return true;
}

static bool is_column(const struct expr *expr, size_t column) {
    return expr->kind == EXPR_COLUMN && expr->column == column;
}

/* Whether the expression reads the rescued data, and not only for other values. */
static bool deals_with(struct arena *arena, const struct expr *expr, const struct guarded_value *value) {
    if (expr->kind == EXPR_CALL && strcmp(expr->name, "get_json_object") == 0 &&
        is_column(expr->args[0], value->rescued_column) && expr->args[1]->kind == EXPR_LITERAL)
        return path_meets(arena, expr->args[1]->value->str[0], value);
    bool deals = is_column(expr, value->rescued_column);
    for (size_t i = 0; i < expr->arg_count && !deals; i++) deals = deals_with(arena, expr->args[i], value);
    return deals;
}

static void add_value(struct guarding *edge, struct guarded_value value) {
    for (struct guarded_value *known = edge->guard.values; known < edge->guard.values + edge->guard.count; known++) {
        if (!same_origin(known, &value) || root_of(known->expr)->column != root_of(value.expr)->column) continue;
        if (value.use == USE_KEY) known->use = USE_KEY;
        return;
    }
    ARENA_PUSH(edge->arena, edge->guard.values, edge->guard.count, value);
    if (!value.is_placeholder) edge->input->needed[value.rescued_column] = true;
}

/*
 * `whole` is the expression that makes the demand, or NULL.
 * With `if_unsaved`, the demand holds only where the rescued data does not pass the operator.
 */
static void meet(struct guarding *edge, struct demand demand, const struct expr *whole, bool if_unsaved) {
    const struct lineages *lineages = &edge->from->columns[root_of(demand.expr)->column];
    for (size_t i = 0; i < lineages->count; i++) {
        struct guarded_value value = lineages->items[i].value;
        extend_path(edge->arena, &value, demand.expr);
        if (value.is_placeholder ? !demand.of_placeholder
                                 : !demand.of_rescued || (whole && deals_with(edge->arena, whole, &value)) ||
                                       (if_unsaved && edge->places[value.rescued_column] >= 0))
            continue;
        if (lineages->items[i].after_state) {
            ARENA_PUSH(edge->arena, edge->from->put_off, edge->from->put_off_count,
                       (struct demand){demand.expr, demand.use, !value.is_placeholder, value.is_placeholder != NULL});
            continue;
        }
        value.expr = demand.expr;
        value.use = demand.use;
        add_value(edge, value);
    }
}

static void meet_reads(struct guarding *edge, const struct expr *expr, const struct expr *whole) {
    if (root_of(expr)) {
        meet(edge, (struct demand){expr, USE_READ, true, true}, whole, false);
        return;
    }
    for (size_t i = 0; i < expr->arg_count; i++) meet_reads(edge, expr->args[i], whole);
}

static void meet_sink(struct guarding *edge, const struct sink_op *sink_op) {
    const struct type *schema = sink_op->op.schema;
    edge->guard.is_at_sink = true;
    for (size_t i = 0, place = 0; i < schema->field_count; i++) {
        if (!sink_op->op.needed[i]) continue;
        bool is_key = sink_op->sink->is_key && sink_op->sink->is_key[place];
        place++;
        struct demand demand = {expr_of_field(edge->arena, schema, i), is_key ? USE_KEY : USE_MERGED, true, is_key};
        if (is_key || sink_op->sink->merges) meet(edge, demand, NULL, false);
    }
}

static void meet_step(struct guarding *edge, const struct op *op, size_t input, const struct guarded_op *own) {
    const struct expr **traces = trace_all(edge->arena, op, input);
    edge->places = find_places(edge->arena, op, input, traces);
    for (const struct op_read *read = op->reads; read < op->reads + op->read_count; read++) {
        if (read->input != input) continue;
        if (read->is_key && root_of(read->expr))
            meet(edge, (struct demand){read->expr, USE_KEY, true, true}, NULL, false);
        else
            meet_reads(edge, read->expr, read->expr);
    }
    for (size_t i = 0; i < op->schema->field_count; i++) {
        if (!op->needed[i] || !traces[i]) continue;
        if (root_of(traces[i]))
            meet(edge, (struct demand){traces[i], USE_UNSAVED, .of_rescued = true}, NULL, true);
        else
            meet_reads(edge, traces[i], traces[i]);
    }
    for (size_t i = 0; i < own->put_off_count; i++) {
        struct demand demand = own->put_off[i];
        demand.expr = expr_substitute(edge->arena, demand.expr, traces);
        if (root_of(demand.expr)) meet(edge, demand, NULL, false);
    }
}

void guard_plan_inputs(struct guard_plan *plan, struct op *op) {
    for (size_t i = 0; i < op->input_count; i++) {
        struct op *input = op->inputs[i];
        struct guarding edge = {plan->arena, input, &plan->ops[input->index]};
        if (!edge.from->columns) continue;
        if (op->type == &sink_op_type)
            meet_sink(&edge, (const struct sink_op *)op);
        else
            meet_step(&edge, op, i, &plan->ops[op->index]);
        for (size_t j = 0; j < input->output_count && edge.guard.count; j++)
            if (input->outputs[j].op == op && input->outputs[j].input == i)
                input->outputs[j].guard = arena_copy(plan->arena, &edge.guard, sizeof(edge.guard));
    }
}

/* Resolves the names of a pipeline file, and binds each stream's steps to operators. */
#include "engine/plan/planner.h"

#include "core/text/suggest.h"
#include "engine/operators/steps.h"
#include "engine/sql/query.h"

/* Rows are pushed through the graph by recursion, so these bound the stack as well as the plan. */
#define MOST_STEPS 2000
#define MOST_NESTED_STREAMS 200

struct step_binding planner_binding(struct planner *planner, const struct node *key) {
    return (struct step_binding){.id = key->scalar.text,
                                 .pos = key->pos,
                                 .from = key->scalar.text,
                                 .zone = planner->pipeline->settings.zone,
                                 .arena = planner->arena,
                                 .diagnostics = planner->diagnostics,
                                 .planner = planner};
}

struct op *planner_bind_step(const struct step_type *type, const struct node *key, struct step_binding step) {
    static const struct option_def id_option[] = {{.name = "id", .type = OPT_STRING}, {0}};
    struct option_set own = {type->options, arena_zalloc(step.arena, type->options_size)};
    struct declaration *owner = step.planner->current;
    ARENA_PUSH(step.arena, owner->steps, owner->step_count, (struct declaration){PLAN_STEP, key, {step.node, {own}}});
    struct option_set sets[] = {own, {id_option, (void *)&step.id}};
    if (type->options && !options_read(step.node, arena_printf(step.arena, "step '%s'", type->name), sets,
                                       type->takes_id ? 2 : 1, step.arena, step.diagnostics))
        return NULL;
    step.options = own.target;
    if (!step.input || step.node->broken) return NULL;
    bool needs_stream = type == &aggregate_step || type == &deduplicate_step || type == &sort_step;
    if (needs_stream && !step_needs_stream(&step, arena_printf(step.arena, "`%s`", type->name))) return NULL;
    return type->bind(&step);
}

bool step_count(const struct step_binding *step, struct pos pos) {
    if (++step->planner->step_count == MOST_STEPS + 1)
        diagnose(step->diagnostics, pos, "a pipeline can have at most %d steps; split it", MOST_STEPS);
    return step->planner->step_count <= MOST_STEPS;
}

/* The index in all_steps, or -1 after a diagnostic. */
static int find_step(struct planner *planner, const struct node *step) {
    if (step->kind != NODE_MAP || !step->count) {
        diagnose(planner->diagnostics, step->pos,
                 "a step is a name with a colon and its arguments, such as `- filter: price > 0`");
        return -1;
    }
    const struct node *key = step->entries[0].key;
    struct suggestion suggestion = {.wanted = key->scalar.text};
    struct buffer names = {.arena = planner->arena};
    for (int i = 0; all_steps[i]; i++) {
        if (strcmp(all_steps[i]->name, key->scalar.text) != 0) {
            suggestion_offer(&suggestion, all_steps[i]->name);
            buffer_printf(&names, "%s%s", i ? ", " : "; the steps are ", all_steps[i]->name);
            continue;
        }
        if (step->count == 1) return i;
        const struct node *extra = step->entries[1].key;
        diagnose(planner->diagnostics, extra->pos,
                 "'%s' stands beside step '%s'; indent it further if it is an option of that step, or put '- ' before "
                 "it if it is the next step",
                 extra->scalar.text, key->scalar.text);
        return -1;
    }
    diagnose(planner->diagnostics, key->pos, "unknown step '%s'%s", key->scalar.text,
             suggestion.best ? suggestion_hint(&suggestion) : buffer_text(&names));
    return -1;
}

/* After a step fails, the columns are unknown, so the later ones are checked only for their names and options. */
static struct op *bind_steps(struct planner *planner, const struct declaration *stream, const char *from,
                             const struct node *steps, struct op *op) {
    struct step_binding whole = planner_binding(planner, stream->key);
    int *kinds = ARENA_ARRAY(planner->arena, int, steps->count);
    for (size_t i = 0; i < steps->count; i++) {
        const struct node *node = steps->entries[i].value;
        if (!step_count(&whole, node->pos)) return NULL;
        kinds[i] = find_step(planner, node);
        if (kinds[i] < 0) {
            op = NULL;
            continue;
        }
        size_t number = 0;
        for (size_t j = 0; j <= i; j++) number += kinds[j] == kinds[i];

        const struct step_type *type = all_steps[kinds[i]];
        struct step_binding step = planner_binding(planner, node->entries[0].key);
        step.id = arena_printf(planner->arena, "%s.%s.%zu", stream->key->scalar.text, type->name, number);
        step.from = from;
        step.node = node->entries[0].value;
        step.input = op;
        bool narrows = op && (type == &filter_step || type == &expect_step);
        struct op *bound = planner_bind_step(type, node->entries[0].key, step);
        if (bound || !narrows) op = bound; /* A step that keeps the columns need not hide errors after it. */
    }
    return op;
}

static void check_stream_form(struct planner *planner, const struct node *node, const char *what) {
    const char *rival = node_get(node, "from") ? "from" : "steps";
    if (node_get(node, "sql") && node_get(node, rival))
        diagnose(planner->diagnostics, node_pos(node, rival),
                 "%s has `sql`, so it takes no `%s`: the query names what it reads, and another stream can add steps",
                 what, rival);
    if (!node_get(node, "sql") && node_get(node, "id"))
        diagnose(planner->diagnostics, node_pos(node, "id"), "`id` goes with `sql`; a step takes its own `id`");
}

static struct op *bind_stream(struct planner *planner) {
    struct declaration *stream = planner->current;
    struct stream_options *options = ARENA_NEW(planner->arena, struct stream_options);
    stream->options.sets[0] = (struct option_set){stream_option_defs, options};
    const char *what = arena_printf(planner->arena, "stream '%s'", stream->key->scalar.text);
    bool good = options_read(stream->options.node, what, stream->options.sets, 1, planner->arena, planner->diagnostics);
    check_stream_form(planner, stream->options.node, what);
    struct step_binding binding = planner_binding(planner, stream->key);
    if (options->sql.text) return query_bind(&binding, options->sql, options->ids);
    if (good && !options->from.text)
        diagnose(planner->diagnostics, stream->key->pos, "%s needs the option 'from', or a query as 'sql'", what);
    struct op *op = options->from.text ? step_resolve(&binding, options->from) : NULL;
    if (!options->steps || options->steps->kind == NODE_NULL) return op;
    if (options->steps->kind == NODE_LIST) return bind_steps(planner, stream, options->from.text, options->steps, op);
    diagnose(planner->diagnostics, options->steps->pos, "steps must be a list, not %s; put '- ' before each step",
             node_kind_name(options->steps));
    return NULL;
}

/* A table is bound anew for each reader, so that each join can be filled and refilled on its own. */
static struct op *bind_named(struct planner *planner, struct named *named) {
    if (named->bound && !(named->op && named->op->is_table)) return named->op;
    named->binding = true;
    planner->depth++;
    struct declaration *reader = planner->current, *own = planner->current = named->declaration;
    *own = (struct declaration){own->kind, own->key, {own->options.node}};
    named->op = own->kind == PLAN_STREAM ? bind_stream(planner) : bind_source(planner);
    planner->current = reader;
    planner->depth--;
    named->binding = false;
    named->bound = true;
    return named->op;
}

static struct named *find_named(const struct planner *planner, const char *name) {
    for (size_t i = 0; i < planner->name_count; i++)
        if (name_equal(planner->names[i].declaration->key->scalar.text, name)) return &planner->names[i];
    return NULL;
}

static struct op *resolve(struct planner *planner, struct snippet name, const char *const *others, size_t other_count) {
    struct pos pos = snippet_pos(name, 0);
    text_list_add(&planner->current->inputs, name.text, planner->arena);
    if (name_equal(name.text, "rejects")) return planner->pipeline->plan->rejects;
    struct named *named = find_named(planner, name.text);
    if (!named) {
        struct suggestion suggestion = {.wanted = name.text};
        suggestion_offer(&suggestion, "rejects");
        for (size_t i = 0; i < other_count; i++) suggestion_offer(&suggestion, others[i]);
        for (size_t i = 0; i < planner->name_count; i++)
            suggestion_offer(&suggestion, planner->names[i].declaration->key->scalar.text);
        diagnose(planner->diagnostics, pos, "there is no source, table or stream named '%s'%s", name.text,
                 suggestion_hint(&suggestion));
        return NULL;
    }
    named->used = true;
    if (named->binding)
        diagnose(planner->diagnostics, pos, "stream '%s' would read its own rows; name a source or another stream",
                 name.text);
    else if (planner->depth >= MOST_NESTED_STREAMS)
        diagnose(planner->diagnostics, pos, "streams can be at most %d deep; merge some", MOST_NESTED_STREAMS);
    else
        return bind_named(planner, named);
    return NULL;
}

struct op *step_resolve_among(const struct step_binding *step, struct snippet name, const char *const *others,
                              size_t other_count) {
    struct op *target = resolve(step->planner, name, others, other_count);
    return target ? step_qualify(step, target, name.text) : NULL;
}

struct op *step_resolve(const struct step_binding *step, struct snippet name) {
    return step_resolve_among(step, name, NULL, 0);
}

static void declare(struct plan *plan, const struct node *map, enum plan_kind kind) {
    for (size_t i = 0; map && i < map->count; i++)
        ARENA_PUSH(plan->arena, plan->declarations, plan->declaration_count,
                   (struct declaration){kind, map->entries[i].key, {map->entries[i].value}});
}

static void add_name(struct planner *planner, struct declaration *declaration) {
    const struct node *key = declaration->key;
    const struct named *taken = find_named(planner, key->scalar.text);
    if (name_equal(key->scalar.text, "rejects"))
        diagnose(planner->diagnostics, key->pos,
                 "every pipeline has a stream named 'rejects'; give this %s another name",
                 plan_kind_names[declaration->kind]);
    else if (taken)
        diagnose(planner->diagnostics, key->pos,
                 "'%s' already names the %s on line %d; sources, tables and streams share their names",
                 key->scalar.text, plan_kind_names[taken->declaration->kind], taken->declaration->key->pos.line);
    else
        ARENA_PUSH(planner->arena, planner->names, planner->name_count, (struct named){declaration});
}

static struct op *new_rejects(struct planner *planner, const struct node *key) {
    struct step_binding binding = planner_binding(planner, key);
    struct op *op = step_new_op(&binding, &rejects_type, sizeof(*op), NULL, 0);
    op->schema = rejects_schema(planner->arena);
    op->traits = ARENA_ARRAY(planner->arena, struct column_trait, op->schema->field_count);
    return op;
}

static bool reads(const struct op *op, const struct op *upstream, const struct op ***seen, size_t *seen_count,
                  struct arena *arena) {
    if (op == upstream) return true;
    for (size_t i = 0; i < *seen_count; i++)
        if ((*seen)[i] == op) return false;
    ARENA_PUSH(arena, *seen, *seen_count, op);
    for (size_t i = 0; i < op->input_count; i++)
        if (reads(op->inputs[i], upstream, seen, seen_count, arena)) return true;
    return false;
}

static bool a_sink_reads_rejects(const struct plan *plan) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct op **seen = NULL;
    size_t seen_count = 0;
    for (size_t i = 0; i < plan->sink_op_count; i++)
        if (reads(&plan->sink_ops[i]->op, plan->rejects, &seen, &seen_count, arena)) return true;
    return false;
}

void plan_bind(struct pipeline *pipeline, struct diagnostics *diagnostics) {
    struct plan *plan = pipeline->plan;
    const struct settings *settings = &pipeline->settings;
    struct planner planner = {pipeline, pipeline->connectors, plan->arena, diagnostics};
    const struct node rejects_key = {.scalar = {"rejects"}, .pos = {pipeline->shown_path, 1, 1}};
    plan->rejects = new_rejects(&planner, &rejects_key);
    plan->leftover_rejects = new_rejects(&planner, &rejects_key);
    declare(plan, settings->sources, PLAN_SOURCE);
    declare(plan, settings->tables, PLAN_TABLE);
    declare(plan, settings->streams, PLAN_STREAM);
    declare(plan, settings->sinks, PLAN_SINK);
    /* Sinks come last, so every name is known when they are bound. */
    for (size_t i = 0; i < plan->declaration_count; i++) {
        planner.current = &plan->declarations[i];
        if (planner.current->kind != PLAN_SINK) add_name(&planner, planner.current);
        struct sink_op *sink_op = planner.current->kind == PLAN_SINK ? bind_sink(&planner) : NULL;
        if (sink_op) ARENA_PUSH(planner.arena, plan->sink_ops, plan->sink_op_count, sink_op);
    }
    bool whole = diagnostics_error_count(diagnostics) == 0 && !plan->unbound;
    for (size_t i = 0; i < planner.name_count; i++) {
        const struct declaration *named = planner.names[i].declaration;
        if (!planner.names[i].used && whole)
            diagnose_warning(diagnostics, named->key->pos, "%s '%s' leads to no sink, so it is not run",
                             plan_kind_names[named->kind], named->key->scalar.text);
    }
    /* What leads to no sink is only checked, so nothing waits for its sources to infer a schema. */
    bool unbound = plan->unbound;
    size_t inferring_count = plan->inferring_count;
    for (size_t i = 0; i < planner.name_count; i++)
        if (!planner.names[i].bound) bind_named(&planner, &planner.names[i]);
    plan->unbound = unbound;
    plan->inferring_count = inferring_count;

    if (plan->unbound) {
        plan->sink_op_count = 0;
        return;
    }
    struct op *unread[] = {plan->leftover_rejects, plan->rejects};
    plan->rejects_folder =
        bind_rejects_folder(&planner, &rejects_key, unread, a_sink_reads_rejects(pipeline->plan) ? 1 : 2);
    if (plan->rejects_folder) ARENA_PUSH(planner.arena, plan->sink_ops, plan->sink_op_count, plan->rejects_folder);
}

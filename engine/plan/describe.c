/* Makes the description of engine/description.h from a bound pipeline. */
#include "engine/description.h"
#include "engine/plan/plan.h"

const char *const plan_kind_names[] = {"source", "table", "stream", "step", "sink"};

const void *option_parsed(const struct bound_options *options, const char *name) {
    const void *field;
    return options_find(options->sets, COUNT_OF(options->sets), name, &field) ? field : NULL;
}

struct bound_options option_section(const struct bound_options *options, const char *name) {
    const void *field;
    const struct option_def *def = options_find(options->sets, COUNT_OF(options->sets), name, &field);
    if (!def || !*(void *const *)field) return (struct bound_options){0};
    return (struct bound_options){node_get(options->node, name), {{def->table, *(void *const *)field}}};
}

/* ---- the plan's nodes ---- */

/* A step may be several operators, which share its id. Whether `op` and its `input` belong to one step. */
static bool continues_step(const struct op *op, const struct op *input) {
    return op->type != &sink_op_type && input->input_count && op->type != &alias_type && input->type != &alias_type &&
           strcmp(op->id, input->id) == 0;
}

/* Whether the operator stands for a node: a scan, a sink of the user's, or the last operator of a step. */
static bool is_node(const struct plan *plan, const struct op *op) {
    for (size_t i = 0; i < op->output_count; i++)
        if (continues_step(op->outputs[i].op, op)) return false;
    return op->type != &alias_type && op->type != &rejects_type && op != &plan->rejects_folder->op;
}

static void note_state(const struct op *op, struct plan_node *node) {
    for (size_t i = 0; i < op->input_count; i++)
        if (continues_step(op, op->inputs[i])) note_state(op->inputs[i], node);
    if (!op->type->keyed) return;
    node->type = op->type->name;
    node->is_stateful = true;
    if (!op->run) return;
    struct state_size size = keyed_state_size(op->run->state);
    node->state_keys = size.keys;
    node->state_bytes = size.stored_bytes;
    node->rows_late = op->run->rows_late;
}

static struct plan_node node_of(const struct op *op) {
    struct plan_node node = {PLAN_STEP, op->id, op->id, op->type->name, .rows = op->run ? op->run->rows : 0, .lag = -1};
    if (op->type == &scan_type) {
        const struct scan *scan = (const struct scan *)op;
        node.kind = op->is_table ? PLAN_TABLE : PLAN_SOURCE;
        node.name = scan->name;
        node.type = scan->source->type->name;
        node.lag_unit = scan->source->type->lag_unit ? scan->source->type->lag_unit : "";
    } else if (op->type == &sink_op_type) {
        node.kind = PLAN_SINK;
        node.name = ((const struct sink_op *)op)->name;
        node.type = ((const struct sink_op *)op)->sink->type->name;
    }
    note_state(op, &node);
    return node;
}

size_t plan_nodes(const struct plan *plan, struct arena *arena, struct plan_node **nodes) {
    size_t count = 0;
    *nodes = ARENA_ARRAY(arena, struct plan_node, plan->op_count);
    for (size_t i = 0; i < plan->op_count; i++)
        if (is_node(plan, plan->ops[i])) (*nodes)[count++] = node_of(plan->ops[i]);
    return count;
}

/* ---- their details ---- */

static void describe_watermark(struct arena *arena, const struct watermark *watermark, struct watermark_details *out) {
    *out = (struct watermark_details){watermark->op.schema->fields[watermark->column].name,
                                      watermark->delay_us,
                                      watermark->idle_after_us,
                                      watermark->max_ahead_us,
                                      watermark->ignores_future,
                                      watermark->per_partition};
    for (size_t i = 0; i < watermark->tap_count; i++)
        if (watermark->taps[i]->condition_count)
            text_list_add(&out->filtered_readers, watermark->taps[i]->reader->id, arena);
}

static void describe_state(struct arena *arena, const struct stateful *stateful, struct plan_details *out) {
    const struct op *op = stateful->op;
    const struct watermark_group *group = op->after_watermark ? stateful->group : NULL;
    out->state = (op->type->summary ? op->type->summary : op->type->definition)(op, arena);
    if (op->type->retention) out->retention = op->type->retention(op, arena);
    for (size_t i = 0; group && i < group->tap_count; i++) {
        size_t first = 0;
        while (group->taps[first]->watermark != group->taps[i]->watermark) first++;
        if (first == i) text_list_add(&out->watermarks, group->taps[i]->watermark->op.id, arena);
    }
}

/* Adds what `op`, and the operators of the same step before it, read and do. */
static void describe_operator(const struct plan *plan, struct arena *arena, struct op *op, struct plan_details *out) {
    for (size_t i = 0; i < op->input_count; i++) {
        struct op *input = op->inputs[i];
        if (continues_step(op, input)) {
            describe_operator(plan, arena, input, out);
            continue;
        }
        while (input->type == &alias_type) input = input->inputs[0];
        text_list_add(&out->inputs, node_of(input).name, arena);
    }
    for (size_t i = 0; i < op->expression_count; i++) text_list_add(&out->expressions, op->expressions[i], arena);
    if (as_watermark(op)) describe_watermark(arena, as_watermark(op), &out->watermark);
    for (size_t i = 0; i < plan->stateful_count; i++)
        if (plan->statefuls[i]->op == op) describe_state(arena, plan->statefuls[i], out);
}

static void add_node(const struct plan *plan, struct arena *arena, struct op *op, struct description *out) {
    struct plan_node node = node_of(op);
    struct plan_details *details = ARENA_NEW(arena, struct plan_details);
    details->pos = op->pos;
    describe_operator(plan, arena, op, details);
    if (op->type == &scan_type) {
        const struct scan *scan = (struct scan *)op;
        details->identity = scan->source->identity;
        details->local_path = scan->source->local_path;
        if (!scan_lacks_schema(scan)) details->schema = op_visible_columns(op, arena);
        for (size_t i = 0; details->schema && op->needed && i < details->schema->field_count; i++)
            if (!op->needed[i]) text_list_add(&details->unused_columns, op->schema->fields[i].name, arena);
    } else if (op->type == &sink_op_type) {
        const struct sink *sink = ((struct sink_op *)op)->sink;
        details->identity = sink->identity;
        details->schema = ((struct sink_op *)op)->sink_schema;
        details->mode = mode_names[op->mode];
        const char *promise = sink->type->capabilities & SINK_EXACTLY_ONCE ? "exactly once" : "at least once";
        details->delivery = sink->delivery ? sink->delivery : promise;
        details->sink = sink;
        details->merges = sink->merges;
    } else if (op->schema != op->inputs[0]->schema) {
        details->schema = op_visible_columns(op, arena);
    }
    for (size_t i = 0; i < out->declaration_count; i++)
        if (out->declarations[i].kind == node.kind && strcmp(out->declarations[i].key->scalar.text, node.name) == 0)
            details->declaration = &out->declarations[i];
    node.details = details;
    ARENA_PUSH(arena, out->nodes, out->node_count, node);
}

struct description pipeline_describe(const struct pipeline *pipeline, struct arena *arena) {
    const struct plan *plan = pipeline->plan;
    struct description out = {&pipeline->settings, plan->declarations, plan->declaration_count, !plan->unbound,
                              .has_watermark = plan->tap_count > 0};
    for (size_t i = 0; plan->unbound && i < plan->inferring_count; i++)
        add_node(plan, arena, &plan->inferring[i]->op, &out);
    for (size_t i = 0; i < plan->op_count; i++)
        if (is_node(plan, plan->ops[i])) add_node(plan, arena, plan->ops[i], &out);
    if (!plan->unbound && keeps_rejects_in_folder(plan)) out.rejects_folder = pipeline->rejects_path;
    return out;
}

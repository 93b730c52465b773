/* `weir explain`: the plan in words, in the order in which rows go through it. */
#include "core/text/ddl.h"
#include "core/time/interval_text.h"
#include "engine/plan/plan.h"

#include <inttypes.h>

struct explaining {
    const struct pipeline *pipeline;
    struct arena *arena;
    struct buffer *out;
};

static void put(const struct explaining *explaining, const char *label, const char *text) {
    buffer_printf(explaining->out, "    %-10s %s\n", label, text);
}

static bool is_alias(const struct op *op) { return strcmp(op->type->name, "alias") == 0; }

/* A step may be several operators, which share its id. */
static bool continues_step(const struct op *op, const struct op *input) {
    return op->type != &sink_op_type && input->type != &scan_type && input->type != &rejects_type && !is_alias(op) &&
           !is_alias(input) && strcmp(op->id, input->id) == 0;
}

static bool ends_step(const struct op *op) {
    for (size_t i = 0; i < op->output_count; i++)
        if (continues_step(op->outputs[i].op, op)) return false;
    return !is_alias(op) && op->type != &rejects_type;
}

static void append_inputs(struct buffer *names, const struct op *op) {
    for (size_t i = 0; i < op->input_count; i++) {
        const struct op *input = op->inputs[i];
        if (is_alias(input) || continues_step(op, input))
            append_inputs(names, input);
        else
            buffer_printf(names, "%s%s", names->length ? ", " : "",
                          input->type == &scan_type ? ((const struct scan *)input)->name : input->id);
    }
}

static void put_inputs(const struct explaining *explaining, const struct op *op) {
    struct buffer names = {.arena = explaining->arena};
    append_inputs(&names, op);
    put(explaining, "from", buffer_text(&names));
}

/* With `unread`, only those that nothing reads. */
static const struct type *columns_of(struct arena *arena, const struct op *op, bool unread) {
    struct field *fields = ARENA_ARRAY(arena, struct field, op->schema->field_count);
    size_t count = 0;
    for (size_t i = 0; i < op->schema->field_count; i++)
        if (!op->traits[i].hidden && !(unread && op->needed[i])) fields[count++] = op->schema->fields[i];
    return type_struct(arena, fields, count);
}

static void put_columns(const struct explaining *explaining, const struct op *op) {
    put(explaining, "columns", ddl_schema_text(explaining->arena, columns_of(explaining->arena, op, false)));
}

static void put_heading(const struct explaining *explaining, const char *kind, const char *name, const struct op *op,
                        const char *type, const char *identity) {
    buffer_printf(explaining->out, "\n%s %s: %s, line %d\n", kind, name, type, op->pos.line);
    if (strcmp(name, op->id) != 0) put(explaining, "id", op->id);
    if (identity && *identity) put(explaining, op->type == &sink_op_type ? "writes" : "reads", identity);
}

static void explain_scan(const struct explaining *explaining, const struct scan *scan) {
    const struct op *op = &scan->op;
    put_heading(explaining, op->is_table ? "table" : "source", scan->name, op, scan->source->type->name,
                scan->source->identity);
    if (scan_lacks_schema(scan)) {
        put(explaining, "columns", "not known until its first data; `weir preview` shows them");
        return;
    }
    put_columns(explaining, op);
    if (scan->source->infers_schema && !scan->source->keeps_schema) put(explaining, "schema", "follows the data");
    if (!op->needed) return;
    const struct type *unread = columns_of(explaining->arena, op, true);
    struct buffer names = {.arena = explaining->arena};
    for (size_t i = 0; i < unread->field_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", unread->fields[i].name);
    if (names.length) put(explaining, "not used", buffer_text(&names));
}

static void explain_watermark(const struct explaining *explaining, const struct watermark *watermark) {
    struct buffer text = {.arena = explaining->arena};
    buffer_printf(&text, "the latest %s, less %s", watermark->op.schema->fields[watermark->column].name,
                  duration_text(watermark->delay_us).text);
    if (watermark->idle_after_us) buffer_printf(&text, "; idle after %s", duration_text(watermark->idle_after_us).text);
    if (watermark->max_ahead_us)
        buffer_printf(&text, "; rejects rows more than %s ahead", duration_text(watermark->max_ahead_us).text);
    else if (!watermark->ignores_future)
        buffer_append_text(&text, "; follows any time in the future");
    if (watermark->per_partition) buffer_append_text(&text, "; the slowest partition counts");
    put(explaining, "watermark", buffer_text(&text));
    for (size_t i = 0; i < watermark->tap_count; i++)
        if (watermark->taps[i]->condition_count)
            put(explaining, "",
                arena_printf(explaining->arena, "for %s, rows that a later filter removes do not move it, as in Spark",
                             watermark->taps[i]->reader->id));
}

static void explain_state(const struct explaining *explaining, const struct op *op) {
    const char *definition = op->type->definition(op, explaining->arena), *join = strstr(definition, " join on ");
    /* A join's condition is spelled for the checkpoint, not for people. */
    if (join && op->input_count == 2)
        definition =
            arena_printf(explaining->arena, "%.*s join: the rows of both sides", (int)(join - definition), definition);
    put(explaining, "state", definition);
    if (op->type->retention) put(explaining, "bound", op->type->retention(op, explaining->arena));
    for (size_t i = 0; i < explaining->pipeline->plan->stateful_count; i++) {
        const struct stateful *stateful = explaining->pipeline->plan->statefuls[i];
        if (stateful->op != op || !op->after_watermark || !stateful->group) continue;
        struct buffer names = {.arena = explaining->arena};
        size_t count = 0;
        for (size_t j = 0; j < stateful->group->tap_count; j++) {
            const struct watermark *watermark = stateful->group->taps[j]->watermark;
            bool named = false;
            for (size_t k = 0; k < j; k++) named |= stateful->group->taps[k]->watermark == watermark;
            if (!named) buffer_printf(&names, "%s%s", count++ ? ", " : "", watermark->op.id);
        }
        put(explaining, "watermark",
            arena_printf(explaining->arena, "%s%s", count > 1 ? "the lowest of " : "", buffer_text(&names)));
    }
}

static void explain_parts(const struct explaining *explaining, struct op *op) {
    for (size_t i = 0; i < op->input_count; i++)
        if (continues_step(op, op->inputs[i])) explain_parts(explaining, op->inputs[i]);
    if (as_watermark(op)) explain_watermark(explaining, as_watermark(op));
    if (op->type->stateful) explain_state(explaining, op);
}

static void explain_step(const struct explaining *explaining, struct op *op) {
    buffer_printf(explaining->out, "\nstep %s, line %d\n", op->id, op->pos.line);
    put_inputs(explaining, op);
    explain_parts(explaining, op);
    if (op->schema != op->inputs[0]->schema) put_columns(explaining, op);
}

static void explain_sink_op(const struct explaining *explaining, const struct sink_op *sink_op) {
    const struct sink *sink = sink_op->sink;
    put_heading(explaining, "sink", sink_op->name, &sink_op->op, sink->type->name, sink->identity);
    put_inputs(explaining, &sink_op->op);
    put(explaining, "columns", ddl_schema_text(explaining->arena, sink_op->sink_schema));
    put(explaining, "mode", mode_names[sink_op->op.mode]);
    put(explaining, "delivery", sink->delivery ? sink->delivery : "exactly once");
}

static const char *trigger_text(const struct settings *settings, struct arena *arena) {
    switch (settings->trigger) {
    case TRIGGER_INTERVAL: return arena_printf(arena, "every %s", duration_text(settings->interval_us).text);
    case TRIGGER_AVAILABLE_NOW: return "available_now: reads what is there, and stops";
    case TRIGGER_REAL_TIME:
        return arena_printf(arena, "real_time, committed every %s",
                            duration_text(settings->checkpoint_interval_us).text);
    default: return "default: a batch as soon as there is data";
    }
}

static const char *late_text(const struct settings *settings, struct arena *arena) {
    const char *fate = settings->late_rows == LATE_ROWS_KEEP ? "go to rejects" : "are only counted";
    struct row_limit limit = settings->max_late;
    if (limit.count == INT64_MAX) return fate;
    return arena_printf(arena, "%s; more than %s in a batch stop the pipeline", fate,
                        limit.count < 0 ? arena_printf(arena, "%g%%", limit.share * 100)
                                        : arena_printf(arena, "%" PRId64, limit.count));
}

void pipeline_explain(const struct pipeline *pipeline, struct buffer *out) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct explaining explaining = {pipeline, arena, out};
    const struct settings *settings = &pipeline->settings;
    buffer_printf(out, "pipeline %s%s\n", settings->name, settings->enabled ? "" : " (not enabled)");
    put(&explaining, "trigger", trigger_text(settings, arena));
    put(&explaining, "checkpoint", settings->checkpoint);
    if (pipeline->plan->unbound) {
        for (size_t i = 0; i < pipeline->plan->inferring_count; i++)
            explain_scan(&explaining, pipeline->plan->inferring[i]);
        buffer_append_text(out, "\nThe steps and sinks can be explained once every source has a schema.\n");
        return;
    }
    if (pipeline->plan->tap_count) put(&explaining, "late rows", late_text(settings, arena));
    put(&explaining, "rejects", keeps_rejects_in_folder(pipeline->plan) ? pipeline->rejects_path : "read by a sink");
    for (size_t i = 0; i < pipeline->plan->op_count; i++) {
        struct op *op = pipeline->plan->ops[i];
        if (op->type == &scan_type)
            explain_scan(&explaining, (struct scan *)op);
        else if (op->type != &sink_op_type && ends_step(op))
            explain_step(&explaining, op);
        else if (op->type == &sink_op_type && op != &pipeline->plan->rejects_folder->op)
            explain_sink_op(&explaining, (struct sink_op *)op);
    }
}

/* `weir explain`: the plan's description in words, in the order in which rows go through it. */
#include "config/size_text.h"
#include "core/text/ddl.h"
#include "core/time/interval_text.h"
#include "daemon/cli/pipeline_operand.h"
#include "daemon/service/memory_limits.h"
#include "daemon/service/terminal.h"
#include "engine/description.h"
#include "engine/plan/plan.h"
#include "engine/run/pace.h"

#include <inttypes.h>

/* Nothing for a text that is NULL or empty. */
static void put(struct buffer *out, const char *label, const char *text) {
    if (text && *text) buffer_printf(out, "    %-10s %s\n", label, text);
}

static void put_list(struct buffer *out, const char *label, const char *before, struct text_list list) {
    struct buffer text = {.arena = out->arena};
    for (size_t i = 0; i < list.count; i++) buffer_printf(&text, "%s%s", i ? ", " : before, list.items[i]);
    put(out, label, buffer_text(&text));
}

static void put_watermark(struct buffer *out, const struct watermark_details *watermark) {
    struct buffer text = {.arena = out->arena};
    buffer_printf(&text, "the latest %s, less %s", watermark->column, duration_text(watermark->delay_us).text);
    if (watermark->idle_after_us) buffer_printf(&text, "; idle after %s", duration_text(watermark->idle_after_us).text);
    if (watermark->max_ahead_us)
        buffer_printf(&text, "; rejects rows more than %s ahead", duration_text(watermark->max_ahead_us).text);
    else if (!watermark->ignores_future)
        buffer_append_text(&text, "; follows any time in the future");
    if (watermark->per_partition) buffer_append_text(&text, "; the slowest partition counts");
    put(out, "watermark", buffer_text(&text));
    for (size_t i = 0; i < watermark->filtered_readers.count; i++)
        put(out, "",
            arena_printf(out->arena, "for %s, rows that a later filter removes do not move it, as in Spark",
                         watermark->filtered_readers.items[i]));
}

static void put_merge(struct buffer *out, const struct plan_details *sink) {
    struct bound_options merge = option_section(&sink->declaration->options, "merge");
    const struct snippet_list *key = option_parsed(&merge, "key");
    struct buffer text = {.arena = out->arena};
    for (size_t i = 0; key && i < key->count; i++)
        buffer_printf(&text, "%s%s", i ? ", " : "merge by key ", key->items[i].text);
    if (strcmp(sink->mode, "append") != 0) buffer_printf(&text, "; it gets the rows of %s mode", sink->mode);
    put(out, "mode", buffer_text(&text));
}

static void put_node(struct buffer *out, const struct plan_node *node) {
    const struct plan_details *details = node->details;
    bool is_step = node->kind == PLAN_STEP;
    buffer_printf(out, "\n%s %s%s%s, line %d\n", plan_kind_names[node->kind], node->name, is_step ? "" : ": ",
                  is_step ? "" : node->type, details->pos.line);
    if (strcmp(node->name, node->id) != 0) put(out, "id", node->id);
    put(out, node->kind == PLAN_SINK ? "writes" : "reads", details->identity);
    put_list(out, "from", "", details->inputs);
    for (size_t i = 0; i < details->expressions.count; i++)
        put(out, i ? "" : "evaluates", details->expressions.items[i]);
    if (details->watermark.column) put_watermark(out, &details->watermark);
    put(out, "state", details->state);
    put(out, "bound", details->retention);
    put_list(out, "watermark", details->watermarks.count > 1 ? "the lowest of " : "", details->watermarks);
    if (!details->schema) {
        if (!is_step) put(out, "columns", "not known until its first data; `weir preview` shows them");
        return;
    }
    put(out, "columns", ddl_schema_text(out->arena, details->schema));
    if (details->declaration && details->declaration->infers_schema) put(out, "schema", "follows the data");
    put_list(out, "not used", "", details->unused_columns);
    if (details->merges)
        put_merge(out, details);
    else
        put(out, "mode", details->mode);
    put(out, "delivery", details->delivery);
    struct sink_facts facts = {out->arena};
    if (details->sink && details->sink->type->explain) details->sink->type->explain(details->sink, &facts);
    for (size_t i = 0; i < facts.count; i++)
        append_escaped_line(out, "    %-10s %s", facts.items[i].label, facts.items[i].text);
}

static const char *trigger_text(const struct settings *settings, struct arena *arena) {
    switch (settings->trigger) {
    case TRIGGER_INTERVAL: return arena_printf(arena, "every %s", duration_text(settings->interval_us).text);
    case TRIGGER_AVAILABLE_NOW: return "available_now: reads what is there, and stops";
    case TRIGGER_REAL_TIME:
        return arena_printf(arena, "real_time, committed every %s",
                            duration_text(settings->checkpoint_interval_us).text);
    case TRIGGER_AT_ONCE: return "a batch as soon as there is data, whatever it costs";
    default:
        return arena_printf(arena,
                            "default: a batch as soon as there is data; a trickle's small batches are spaced by %s for "
                            "each file made and %s for each MiB rewritten, up to %s apart",
                            duration_text(PACE_FILE_US).text, duration_text(PACE_MIB_US).text,
                            duration_text(PACE_LONGEST_US).text);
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

static const char *memory_text(const struct pipeline *pipeline, struct arena *arena) {
    memory_limit_fit_alone(pipeline);
    return arena_printf(arena, "%s%s", size_text(memory_use_of(pipeline_budget(pipeline)).limit).text,
                        pipeline->settings.has_memory_limit ? "" : " by default, or less beside other pipelines");
}

static enum exit_status explain_file(const struct pipeline_file *file, const struct arguments *arguments) {
    (void)arguments;
    AUTO_ARENA struct arena *arena = arena_new();
    struct description plan = pipeline_describe(file->pipeline, arena);
    struct buffer out = {.arena = arena}, redacted = {.arena = arena};
    buffer_printf(&out, "pipeline %s%s\n", plan.settings->name, plan.settings->enabled ? "" : " (not enabled)");
    put(&out, "trigger", trigger_text(plan.settings, arena));
    put(&out, "checkpoint", plan.settings->checkpoint);
    put(&out, "memory", memory_text(file->pipeline, arena));
    if (plan.has_watermark) put(&out, "late rows", late_text(plan.settings, arena));
    if (plan.is_bound) put(&out, "rejects", plan.rejects_folder ? plan.rejects_folder : "read by a sink");
    for (size_t i = 0; i < plan.node_count; i++) put_node(&out, &plan.nodes[i]);
    if (!plan.is_bound)
        buffer_append_text(&out, "\nThe steps and sinks can be explained once every source has a schema.\n");

    print_diagnostics(file->diagnostics);
    diagnostics_redact(file->diagnostics, buffer_text(&out), &redacted);
    (void)fputs(buffer_text(&redacted), stdout);
    return EXIT_OK;
}

static enum exit_status explain(const struct arguments *arguments) {
    return with_pipeline_file(arguments, 0, explain_file);
}

const struct command explain_command = {
    .name = "explain",
    .operands = "FILE",
    .summary = "show a pipeline's steps, columns, state and guarantees",
    .details = "Shows each source, step and sink with its id and columns, the watermarks, how long state is\n"
               "kept, and what each sink promises after a crash. It uses no network and writes nothing.",
    .example = "weir explain clicks.yaml",
    .run = explain,
};

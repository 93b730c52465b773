/* `weir inspect` and `weir check`: one snapshot of a checkpoint, read beside a running daemon. */
#include "config/secret_marks.h"
#include "config/size_text.h"
#include "core/json/json_write.h"
#include "core/os/fs.h"
#include "engine/definition.h"
#include "engine/plan/parts.h"
#include "engine/run/run.h"
#include "engine/secret_columns.h"

#include <errno.h>
#include <inttypes.h>

#define BATCHES_SHOWN 10
#define ENTRIES_AT_ONCE 1024

static bool write_out(struct buffer *text, FILE *out, struct error *err) {
    bool written = !text->length || fwrite(text->data, 1, text->length, out) == text->length;
    text->length = 0;
    return written || error_system(err, errno, "cannot write the output");
}

/* The same for JSON lines of `schema`. */
static bool write_rows(struct buffer *text, const struct type *schema, FILE *out, struct error *err) {
    if (!schema_has_secrets(schema)) return write_out(text, out, err);
    AUTO_ARENA struct arena *scratch = arena_new();
    AUTO_BUFFER struct buffer shown = {0};
    for (const char *line = buffer_text(text); *line; arena_reset(scratch)) {
        size_t length = strcspn(line, "\n");
        struct str row = json_hide_secrets(scratch, (struct str){line, length}, schema);
        buffer_printf(&shown, "%.*s\n", STR_ARGS(row));
        line += length + (line[length] == '\n');
    }
    text->length = 0;
    return write_out(&shown, out, err);
}

static struct instant_text watermark_text(int64_t watermark_us) {
    if (watermark_us == NO_WATERMARK) return (struct instant_text){"none"};
    return watermark_us == FINAL_WATERMARK ? (struct instant_text){"flushed"} : instant_text(watermark_us);
}

static bool show_batches(struct checkpoint *checkpoint, struct buffer *text, struct error *err) {
    struct batch_record batches[BATCHES_SHOWN];
    size_t count = COUNT_OF(batches);
    if (!checkpoint_recent_batches(checkpoint, batches, &count, err)) return false;
    if (!count) {
        buffer_append_text(text, "\nNo batch has committed yet.\n");
        return true;
    }
    buffer_printf(text, "\n%8s  %-24s %10s %10s %9s %9s %8s  %s\n", "batch", "planned", "in", "out", "rejected", "late",
                  "ms", "watermark");
    while (count--) {
        const struct batch_record *batch = &batches[count];
        buffer_printf(
            text, "%8" PRId64 "  %-24s %10" PRId64 " %10" PRId64 " %9" PRId64 " %9" PRId64 " %8" PRId64 "  %s\n",
            batch->id, instant_text(batch->clock_us).text, batch->rows_in, batch->rows_out, batch->rows_rejected,
            batch->rows_late, batch->duration_us / US_PER_MS, watermark_text(batch->watermark_us).text);
    }
    return true;
}

static bool show_step(struct run *run, struct part part, struct buffer *text, struct error *err) {
    int64_t watermark_us = NO_WATERMARK;
    if (!kv_get_i64(part_records(run->checkpoint, run->arena, part), STEP_WATERMARK_KEY, &watermark_us, err))
        return false;
    struct keyed_state *state = keyed_state_open(run->checkpoint, part.id, NULL, err);
    if (!state) return false;
    struct state_size size = keyed_state_size(state);
    keyed_state_close(state);
    buffer_printf(text, "%" PRId64 " key%s in %s; watermark %s\n", size.keys, size.keys == 1 ? "" : "s",
                  size_text(size.stored_bytes).text, watermark_text(watermark_us).text);
    return true;
}

static bool show_sink(struct run *run, struct part part, struct buffer *text, struct error *err) {
    struct commit_marker published, pending;
    struct buffer receipt = {.arena = run->arena};
    if (!sink_markers_load(part_records(run->checkpoint, run->arena, part), &published, &pending, &receipt, err))
        return false;
    if (published.batch_id >= 0)
        buffer_printf(text, "last written in batch %" PRId64 "\n", published.batch_id);
    else
        buffer_append_text(text, "nothing written yet\n");
    if (pending.batch_id >= 0)
        buffer_printf(text, "batch %" PRId64 " is committed and waits to be published\n", pending.batch_id);
    return true;
}

static bool show_part(struct run *run, struct part part, struct buffer *text, struct error *err) {
    const struct op *op = part_find(run->pipeline, part.kind, part.id);
    const char *today = op ? part_of(run->arena, op).definition : NULL;
    if (strcmp(part.kind, "step") == 0 && !definition_recall(run->checkpoint, today, run->arena, &part.definition, err))
        return false;
    bool current = today && strcmp(today, part.definition) == 0;
    struct buffer details = {.arena = run->arena};
    if (strcmp(part.kind, "step") == 0 && !show_step(run, part, &details, err)) return false;
    if (strcmp(part.kind, "sink") == 0 && !show_sink(run, part, &details, err)) return false;
    if (current && op->type == &scan_type) {
        const struct source *source = ((const struct scan *)op)->source;
        if (!source->type->describe(source, part_space(run->checkpoint, part), &details, err)) return false;
    }
    if (!current)
        buffer_append_text(&details, op ? "the pipeline file now says otherwise\n" : "not in the pipeline file\n");

    buffer_printf(text, "\n%s %s: %s\n", part.kind, part.id, marks_hide(part.definition, run->arena));
    for (const char *line = buffer_text(&details); *line;) {
        size_t length = strcspn(line, "\n");
        buffer_printf(text, "    %.*s\n", (int)length, line);
        line += length + (line[length] == '\n');
    }
    return true;
}

static bool show_overview(struct run *run, FILE *out, struct error *err) {
    const struct settings *settings = &run->pipeline->settings;
    struct part *parts;
    size_t count;
    if (!parts_stored(run->checkpoint, run->arena, &parts, &count, err) ||
        !kv_get(pipeline_space(run->checkpoint), STR("sealed"), NULL, &run->sealed, err))
        return false;
    struct buffer text = {.arena = run->arena};
    buffer_printf(&text, "pipeline %s: checkpoint %s, id %s%s\n", settings->name, settings->checkpoint,
                  checkpoint_id(run->checkpoint), run->sealed ? ", sealed by --flush" : "");
    static const char *const kinds[] = {"source", "step", "sink"};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        for (size_t i = 0; i < count; i++)
            if (strcmp(parts[i].kind, kinds[kind]) == 0 && !show_part(run, parts[i], &text, err)) return false;
    return show_batches(run->checkpoint, &text, err) && write_out(&text, out, err);
}

static bool write_state(struct run *run, struct op *op, FILE *out, struct error *err) {
    if (!op_open(run, op, err)) return false;
    keyed_state_scan(op->run->state, SCAN_ALL, NO_WATERMARK);
    const struct type *schema = op->type->state_schema(op, run->arena);
    const struct json_writer *writer =
        json_writer_new(run->arena, schema, (struct json_style){.zone = run->pipeline->settings.zone});
    AUTO_ARENA struct arena *scratch = arena_new();
    AUTO_BUFFER struct buffer text = {0};
    for (unsigned shard = 0; shard < STATE_SHARDS; shard++) {
        struct state_entry *entries[ENTRIES_AT_ONCE];
        for (size_t count = ENTRIES_AT_ONCE; count == ENTRIES_AT_ONCE;) {
            if (!state_scan_next(keyed_state_shard(op->run->state, shard), entries, &count, err)) return false;
            arena_reset(scratch);
            if (count) json_writer_append_lines(writer, &text, op->type->state_rows(op, entries, count, scratch));
            if (!write_rows(&text, schema, out, err)) return false;
        }
    }
    return true;
}

static bool show_state(struct run *run, const char *id, FILE *out, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    struct op *op = part_find(pipeline, "step", id);
    if (!op) {
        struct buffer ids = {.arena = run->arena};
        for (size_t i = 0; i < pipeline->plan->stateful_count; i++)
            buffer_printf(&ids, "%s%s", i ? ", " : "it has ", pipeline->plan->statefuls[i]->op->id);
        return error_set(err, ERR_FATAL, "%s has no stateful step '%s'; %s", pipeline->shown_path, id,
                         ids.length ? buffer_text(&ids) : "it has none at all");
    }
    struct part part = part_of(run->arena, op);
    struct buffer stored = {.arena = run->arena};
    bool found;
    if (!kv_get(parts_space(run->checkpoint), str_of(part.name), &stored, &found, err)) return false;
    if (!found) return true;
    const char *before = buffer_text(&stored);
    if (!definition_recall(run->checkpoint, part.definition, run->arena, &before, err)) return false;
    if (strcmp(before, part.definition) == 0) return write_state(run, op, out, err);
    return error_at(err, op->pos, "the state of step '%s' was written as \"%s\"%s; undo the edit to read it", id,
                    before, definition_difference(before, part.definition));
}

static bool show_rows(struct run *run, const char *name, FILE *out, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    struct buffer text = {.arena = run->arena};
    for (size_t i = 0; i < pipeline->plan->sink_op_count; i++) {
        const struct sink_op *sink_op = pipeline->plan->sink_ops[i];
        if (!sink_op->sink->type->show) continue;
        if (strcmp(sink_op->name, name) == 0 || strcmp(sink_op->op.id, name) == 0) {
            text.length = 0;
            struct kv kv = part_space(run->checkpoint, part_of(run->arena, &sink_op->op));
            return sink_op->sink->type->show(kv, &text, err) && write_rows(&text, sink_op->sink_schema, out, err);
        }
        buffer_printf(&text, "%s%s", text.length ? ", " : "it has ", sink_op->name);
    }
    return error_set(err, ERR_FATAL, "%s has no sink '%s' of type memory; %s", pipeline->shown_path, name,
                     text.length ? buffer_text(&text) : "only that type keeps rows to show");
}

bool pipeline_inspect(struct pipeline *pipeline, const char *step, const char *sink, FILE *out, struct error *err) {
    const struct settings *settings = &pipeline->settings;
    if (!fs_exists(settings->checkpoint))
        return error_set(
            err, ERR_FATAL,
            "pipeline '%s' has no checkpoint at %s; it has not run yet, or it runs with another --state-dir",
            settings->name, settings->checkpoint);
    struct run run = run_prepare(pipeline, (struct run_options){0});
    run.checkpoint = checkpoint_open(settings->checkpoint, settings->name, CHECKPOINT_READ, err);
    bool shown = run.checkpoint && (step   ? show_state(&run, step, out, err)
                                    : sink ? show_rows(&run, sink, out, err)
                                           : show_overview(&run, out, err));
    run_close(&run);
    return shown;
}

static bool try_steps(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->op_count; i++)
        if (!op_open(run, run->plan->ops[i], err)) return false;
    return watermarks_load(run, err);
}

bool pipeline_check_edits(struct pipeline *pipeline, struct error *err) {
    const struct settings *settings = &pipeline->settings;
    if (pipeline->plan->unbound || !settings->enabled || !fs_exists(settings->checkpoint)) return true;
    struct run run = run_prepare(pipeline, (struct run_options){0});
    run.checkpoint = checkpoint_open(settings->checkpoint, NULL, CHECKPOINT_READ, err);
    bool refused = run.checkpoint &&
                   !(edits_check(pipeline, run.checkpoint, run.arena, false, err) && try_steps(&run, err)) &&
                   err->kind == ERR_CONFIG;
    run_close(&run);
    return !refused;
}

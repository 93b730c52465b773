/* `weir inspect` and `weir check`: one snapshot of a checkpoint, read beside a running daemon. */
#include "config/delimited_secrets.h"
#include "core/json/json_write.h"
#include "core/os/fs.h"
#include "engine/definition.h"
#include "engine/description.h"
#include "engine/keyed_op.h"
#include "engine/plan/parts.h"
#include "engine/run/run.h"
#include "engine/secret_columns.h"

#include <errno.h>

/* Writes JSON lines of `schema` without their secrets, and empties `text`. */
static bool write_rows(struct buffer *text, const struct type *schema, FILE *out, struct error *err) {
    AUTO_ARENA struct arena *scratch = arena_new();
    bool has_secrets = schema_has_secrets(schema);
    for (struct str rest = buffer_str(text), line; str_take_line(&rest, &line); arena_reset(scratch)) {
        if (has_secrets) line = json_hide_secrets(scratch, line, schema);
        if (fprintf(out, "%.*s\n", STR_ARGS(line)) < 0) return error_system(err, errno, "cannot write the output");
    }
    text->length = 0;
    return true;
}

static bool describe_part(struct run *run, struct part part, struct stored_node *out, struct arena *arena,
                          struct error *err) {
    enum plan_kind kind = out->node.kind;
    const struct op *op = part_find(run->pipeline, part.kind, part.id);
    const char *today = op ? part_of(arena, op).definition : NULL;
    struct kv records = part_records(run->checkpoint, arena, part);
    if (kind == PLAN_STEP && !definition_recall(run->checkpoint, today, arena, &part.definition, err)) return false;
    out->definition = delimited_secrets_hide(part.definition, arena);
    out->status = !op ? STORED_REMOVED : strcmp(today, part.definition) == 0 ? STORED_CURRENT : STORED_EDITED;
    struct buffer text = {.arena = arena};
    if (kind == PLAN_STEP) {
        if (!kv_get_i64(records, STEP_WATERMARK_KEY, &out->watermark_us, err)) return false;
        struct keyed_state *state = keyed_state_open(run->checkpoint, part.id, NULL, err);
        if (!state) return false;
        struct state_size size = keyed_state_size(state);
        keyed_state_close(state);
        out->node.state_keys = size.keys;
        out->node.state_bytes = size.stored_bytes;
    } else if (kind == PLAN_SINK) {
        struct commit_marker published, pending;
        if (!sink_markers_load(records, &published, &pending, &text, err)) return false;
        out->published_id = published.batch_id;
        out->pending_id = pending.batch_id;
    } else if (op && out->status == STORED_CURRENT) {
        const struct source *source = ((const struct scan *)op)->source;
        if (!source->type->describe(source, part_space(run->checkpoint, part), &text, err)) return false;
        out->position = buffer_text(&text);
    }
    return true;
}

static bool describe_checkpoint(struct run *run, struct arena *arena, struct checkpoint_description *out,
                                struct error *err) {
    struct part *parts;
    size_t count;
    *out = (struct checkpoint_description){arena_strdup(arena, checkpoint_id(run->checkpoint)),
                                           .batch_count = COUNT_OF(out->batches)};
    if (!parts_stored(run->checkpoint, arena, &parts, &count, err)) return false;
    for (enum plan_kind kind = PLAN_SOURCE; kind <= PLAN_SINK; kind++) {
        for (size_t i = 0; i < count; i++) {
            if (strcmp(parts[i].kind, plan_kind_names[kind]) != 0) continue;
            struct stored_node node = {
                {kind, parts[i].id, parts[i].id}, .position = "", .watermark_us = NO_WATERMARK, .pending_id = -1};
            if (!describe_part(run, parts[i], &node, arena, err)) return false;
            ARENA_PUSH(arena, out->nodes, out->node_count, node);
        }
    }
    return kv_get(pipeline_space(run->checkpoint), STR("sealed"), NULL, &out->sealed, err) &&
           checkpoint_recent_batches(run->checkpoint, out->batches, &out->batch_count, err);
}

struct state_dump {
    const struct op *op;
    const struct type *schema;
    const struct json_writer *writer;
    FILE *out;
};

static bool write_some_rows(const struct state_dump *dump, const struct due_entries *entries, struct error *err) {
    AUTO_ARENA struct arena *scratch = arena_new();
    AUTO_BUFFER struct buffer text = {0};
    const struct batch *rows = dump->op->type->keyed->state_rows(dump->op, entries, scratch, err);
    if (rows && rows->selection.count) json_writer_append_lines(dump->writer, &text, rows);
    return rows && write_rows(&text, dump->schema, dump->out, err);
}

static bool write_entries(void *context, const struct due_entries *entries, struct error *err) {
    struct due_entries found = *entries;
    found.resume = &(size_t){0};
    do {
        if (!write_some_rows(context, &found, err)) return false;
    } while (*found.resume);
    return true;
}

static bool write_state(struct run *run, struct op *op, FILE *out, struct error *err) {
    USE_BUDGET(run->pipeline->budget);
    if (!op_open(run, op, err)) return false;
    size_t limit = budget_limit(run->pipeline->budget);
    keyed_state_set_limit(op->run->state, limit, limit / 2);
    const struct type *schema = op->type->keyed->state_schema(op, run->arena);
    struct state_dump dump = {
        op, schema, json_writer_new(run->arena, schema, (struct json_style){.zone = run->pipeline->settings.zone}),
        out};
    return keyed_visit(op, FAMILY_KEYS, SCAN_ALL, write_entries, &dump, err) &&
           keyed_visit(op, FAMILY_PAGES, SCAN_ALL, write_entries, &dump, err);
}

static bool dump_state(struct run *run, const char *id, FILE *out, struct error *err) {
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

static bool dump_sink(struct run *run, const char *name, FILE *out, struct error *err) {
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

static bool open_to_read(struct run *run, struct error *err) {
    const struct settings *settings = &run->pipeline->settings;
    if (!fs_exists(settings->checkpoint))
        return error_set(
            err, ERR_FATAL,
            "pipeline '%s' has no checkpoint at %s; it has not run yet, or it runs with another --state-dir",
            settings->name, settings->checkpoint);
    run->checkpoint = checkpoint_open(settings->checkpoint, settings->name, CHECKPOINT_READ, err);
    return run->checkpoint;
}

bool pipeline_describe_checkpoint(struct pipeline *pipeline, struct arena *arena, struct checkpoint_description *out,
                                  struct error *err) {
    CLEANUP(run_close) struct run run = run_prepare(pipeline, (struct run_options){0});
    return open_to_read(&run, err) && describe_checkpoint(&run, arena, out, err);
}

bool pipeline_dump_rows(struct pipeline *pipeline, const char *step, const char *sink, FILE *out, struct error *err) {
    CLEANUP(run_close) struct run run = run_prepare(pipeline, (struct run_options){0});
    return open_to_read(&run, err) && (step ? dump_state(&run, step, out, err) : dump_sink(&run, sink, out, err));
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

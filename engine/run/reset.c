/* `weir reset`: clears or moves the parts that are named, and nothing else. Batch ids go on from where they were. */
#include "core/os/fs.h"
#include "core/text/suggest.h"
#include "engine/definition.h"
#include "engine/plan/parts.h"

#include <inttypes.h>

struct resetting {
    const struct pipeline *pipeline;
    struct checkpoint *checkpoint;
    struct arena *arena;
    struct part *stored;
    size_t stored_count;
    struct buffer *account;
};

static bool reset_sink(struct resetting *reset, struct part part, struct error *err) {
    struct commit_marker published, pending;
    struct buffer receipt = {.arena = reset->arena};
    if (!sink_markers_load(part_records(reset->checkpoint, reset->arena, part), &published, &pending, &receipt, err))
        return false;
    buffer_printf(reset->account, "sink '%s': starts afresh from the next batch; what it has written stays\n", part.id);
    if (pending.batch_id >= 0)
        buffer_printf(reset->account, "sink '%s': what it has not yet published of batch %" PRId64 " is discarded\n",
                      part.id, pending.batch_id);
    /* From now until it publishes, marker_judge accepts any commit marker of this sink. */
    return part_forget(reset->checkpoint, reset->arena, part, err) &&
           kv_put_i64(part_space(reset->checkpoint, part), SINK_RESET_KEY, 1, err);
}

static bool reset_source(struct resetting *reset, struct part part, const char *to, struct error *err) {
    const struct op *op = part_find(reset->pipeline, part.kind, part.id);
    if (!part_forget(reset->checkpoint, reset->arena, part, err)) return false;
    buffer_printf(reset->account, "source '%s': forgets what it has read", part.id);
    if (op) buffer_printf(reset->account, ", and starts %s%s", to ? "at " : "as a new source would", to ? to : "");
    buffer_append_char(reset->account, '\n');
    if (!to) return true;

    const struct source *source = op ? ((const struct scan *)op)->source : NULL;
    if (!source || !source->type->move)
        return error_set(err, ERR_FATAL, "source '%s' %s, so it cannot be moved; leave out --to", part.id,
                         source ? "has only one place to start" : "is no longer in the pipeline file");
    return source->type->move(source, part_space(reset->checkpoint, part), to, err);
}

static bool reset_part(struct resetting *reset, struct part part, const char *to, struct error *err) {
    if (strcmp(part.kind, "source") == 0) return reset_source(reset, part, to, err);
    if (strcmp(part.kind, "sink") == 0) return reset_sink(reset, part, err);
    buffer_printf(reset->account, "step '%s': loses its state and its watermark\n", part.id);
    if (!part_forget(reset->checkpoint, reset->arena, part, err)) return false;
    /* It stays in the list of parts, or the next start would refuse it as new. */
    const struct op *op = part_find(reset->pipeline, part.kind, part.id);
    return !op || definitions_put(parts_space(reset->checkpoint), str_of(part.name),
                                  str_of(part_of(reset->arena, op).definition), err);
}

static bool reset_named(struct resetting *reset, const char *kind, const char *id, const char *to, struct error *err) {
    if (!id) return true;
    struct buffer known = {.arena = reset->arena};
    struct suggestion suggestion = {.wanted = id};
    for (size_t i = 0; i < reset->stored_count; i++) {
        struct part part = reset->stored[i];
        if (strcmp(part.kind, kind) != 0) continue;
        if (strcmp(part.id, id) == 0) return reset_part(reset, part, to, err);
        buffer_printf(&known, "%s%s", known.length ? ", " : "; the checkpoint has ", part.id);
        suggestion_offer(&suggestion, part.id);
    }
    const struct op *op = part_find(reset->pipeline, kind, id);
    if (op) return reset_part(reset, part_of(reset->arena, op), to, err);
    return error_set(err, ERR_FATAL, "there is no %s with the id '%s'%s%s", kind, id, buffer_text(&known),
                     suggestion_hint(&suggestion));
}

static bool reset_all(struct resetting *reset, struct error *err) {
    for (size_t i = 0; i < reset->stored_count; i++)
        if (!reset_part(reset, reset->stored[i], NULL, err)) return false;
    /* A table is no part, but keeps its inferred schema where a source does. */
    for (size_t i = 0; i < reset->pipeline->plan->inferring_count; i++) {
        const char *id = reset->pipeline->plan->inferring[i]->op.id;
        struct part part = {"source", id, arena_printf(reset->arena, "source/%s", id)};
        if (!part_forget(reset->checkpoint, reset->arena, part, err)) return false;
    }
    buffer_printf(reset->account, "pipeline '%s': starts afresh, so its sinks may get rows that they already have\n",
                  reset->pipeline->settings.name);
    return kv_clear(tables_space(reset->checkpoint), err) &&
           checkpoint_claim(reset->checkpoint, reset->pipeline, err) &&
           kv_delete(pipeline_space(reset->checkpoint), STR("sealed"), err);
}

static bool apply(struct resetting *reset, const struct reset_request *request, struct error *err) {
    if (!parts_stored(reset->checkpoint, reset->arena, &reset->stored, &reset->stored_count, err)) return false;
    if (request->all) return reset_all(reset, err);
    if (!reset_named(reset, "source", request->source, request->to, err) ||
        !reset_named(reset, "step", request->step, NULL, err) || !reset_named(reset, "sink", request->sink, NULL, err))
        return false;
    if (request->source)
        buffer_append_text(reset->account,
                           "sinks keep what they have written, and get rows that are read again a second time\n");
    if (request->source && reset->pipeline->plan->stateful_count > (request->step != NULL))
        buffer_append_text(reset->account, "steps keep their state and watermarks, so rows that are read again may be "
                                           "late or count twice; --all clears them\n");
    if (request->step && !request->source)
        buffer_append_text(reset->account, "sources stay where they are, so the step's results leave out the rows read "
                                           "so far; --all reads them again\n");
    return true;
}

bool pipeline_reset(struct pipeline *pipeline, const struct reset_request *request, struct buffer *account,
                    struct error *err) {
    const struct settings *settings = &pipeline->settings;
    if (!fs_exists(settings->checkpoint)) {
        if (!request->all)
            return error_set(err, ERR_FATAL,
                             "pipeline '%s' has no checkpoint at %s; it has not run yet, or it runs with another "
                             "--state-dir",
                             settings->name, settings->checkpoint);
        buffer_printf(account, "pipeline '%s': gets a new checkpoint, %s\n", settings->name, settings->checkpoint);
        if (request->dry_run) return true;
    }
    AUTO_ARENA struct arena *arena = arena_new();
    struct resetting reset = {.pipeline = pipeline, .arena = arena, .account = account};
    reset.checkpoint = checkpoint_open(settings->checkpoint, settings->name, CHECKPOINT_WRITE, err);
    if (!reset.checkpoint) return false;
    /* A dry run does the same work, and closing discards it. */
    bool done =
        apply(&reset, request, err) &&
        (request->dry_run || (checkpoint_flush(reset.checkpoint, err) && checkpoint_shrink(reset.checkpoint, err)));
    checkpoint_close(reset.checkpoint);
    return done;
}

/* --resume: the checkpoint's positions as Spark's starting options. What would leave a gap or a repeat is refused. */
#include "connectors/delta/read/position.h"
#include "connectors/delta/read/read.h"
#include "connectors/kafka/kafka.h"
#include "core/os/fs.h"
#include "daemon/cli/export/job.h"
#include "engine/plan/parts.h"

#include <inttypes.h>

static bool run_first(struct error *err) { return error_remedy(err, (struct remedy){.needs_run = true}); }

static bool read_kafka(struct job *job, const struct scan *scan, struct kv kv, const char **start, struct error *err) {
    struct kafka_position *positions;
    size_t count;
    if (!kafka_source_positions(scan->source, kv, job->arena, &positions, &count, err)) return false;
    if (!count) {
        error_set(err, ERR_FATAL, "source '%s' has no offsets yet for some of its topics", scan->name);
        return run_first(err);
    }
    struct buffer json = {.arena = job->arena};
    const char *last_topic = NULL;
    for (size_t i = 0; i < count; i++)
        topics_json_add(&json, &last_topic, positions[i].topic, "{}",
                        arena_printf(job->arena, "\"%d\": %" PRId64, positions[i].partition, positions[i].offset));
    *start = py_string(job, buffer_text(&json));
    return true;
}

static bool read_delta(struct job *job, const struct scan *scan, struct kv kv, const char **start, struct error *err) {
    struct buffer table_id = {.arena = job->arena};
    struct delta_position position;
    AUTO_BUFFER struct buffer unread = {0};
    if (!delta_position_load(kv, &table_id, &position, err) || !delta_unread_load(kv, &unread, err)) return false;
    *start = py_number(job, position.version);
    if (position.version >= 0 && !position.index && !position.in_snapshot && !unread.length) return true;
    error_set(err, ERR_FATAL, "Spark starts only at a whole commit, and source '%s' has not read to the end of one",
              scan->name);
    return run_first(err);
}

static bool read_source(struct job *job, struct checkpoint *checkpoint, const struct scan *scan, struct error *err) {
    struct kv kv = part_space(checkpoint, part_of(job->arena, &scan->op));
    const char **start = &frame_find(job, scan->name)->resume_start;
    if (scan->source->type == &kafka_source) return read_kafka(job, scan, kv, start, err);
    if (scan->source->type == &delta_source) return read_delta(job, scan, kv, start, err);
    diagnose(job->diagnostics, scan->op.pos,
             "--resume takes over Kafka offsets and Delta versions, and Spark would read `%s` source '%s' from "
             "its start; move away what weir has read, and export without --resume",
             scan->source->type->name, scan->name);
    return true;
}

static bool check_published(struct job *job, struct checkpoint *checkpoint, const struct sink_op *sink_op,
                            struct error *err) {
    struct commit_marker published, pending;
    struct buffer receipt = {.arena = job->arena};
    struct kv markers = part_records(checkpoint, job->arena, part_of(job->arena, &sink_op->op));
    if (!sink_markers_load(markers, &published, &pending, &receipt, err)) return false;
    if (pending.batch_id < 0) return true;
    error_set(err, ERR_FATAL, "batch %" PRId64 " is committed, but may not have reached sink '%s'", pending.batch_id,
              sink_op->name);
    return run_first(err);
}

static bool read_checkpoint(struct job *job, struct checkpoint *checkpoint, struct error *err) {
    const struct pipeline *pipeline = job->pipeline;
    if (pipeline->plan->unbound) {
        error_set(err, ERR_FATAL, "pipeline '%s' has not read its sources yet", pipeline->settings.name);
        return run_first(err);
    }
    if (!edits_check(pipeline, checkpoint, job->arena, false, err)) return false;
    for (size_t i = 0; i < pipeline->plan->sink_op_count; i++)
        if (!check_published(job, checkpoint, pipeline->plan->sink_ops[i], err)) return false;
    for (size_t i = 0; i < pipeline->plan->source_count; i++)
        if (!read_source(job, checkpoint, pipeline->plan->sources[i], err)) return false;
    for (size_t i = 0; i < pipeline->plan->stateful_count; i++)
        diagnose_warning(job->diagnostics, pipeline->plan->statefuls[i]->op->pos, "step '%s' is stateful: " STATE_STAYS,
                         pipeline->plan->statefuls[i]->op->id);
    return true;
}

bool resume_read(struct job *job, struct error *err) {
    const struct settings *settings = &job->pipeline->settings;
    if (!fs_exists(settings->checkpoint))
        return error_set(err, ERR_FATAL,
                         "pipeline '%s' has no checkpoint at %s to resume from; name its --state-dir, or export "
                         "without --resume",
                         settings->name, settings->checkpoint);
    if (checkpoint_is_locked(settings->checkpoint))
        return error_set(err, ERR_FATAL,
                         "pipeline '%s' is running, so Spark would repeat what it reads from now on; stop it, or set "
                         "`enabled: false` and reload",
                         settings->name);
    struct checkpoint *checkpoint = checkpoint_open(settings->checkpoint, settings->name, CHECKPOINT_READ, err);
    if (!checkpoint) return false;
    bool read = read_checkpoint(job, checkpoint, err);
    checkpoint_close(checkpoint);
    return read;
}

/* Opens everything that a run needs, which is also recovery after a crash, and closes it again. */
#include "config/secret_list.h"
#include "core/os/fs.h"
#include "engine/definition.h"
#include "engine/plan/parts.h"
#include "engine/run/route.h"
#include "engine/run/run.h"
#include "engine/run/text_order.h"

#include <inttypes.h>

bool blame(const struct op *op, struct error *err) {
    if (err->kind == ERR_CANCELLED) return false;
    if (op->type == &scan_type)
        return error_prefix(err, "%s '%s'", op->is_table ? "table" : "source", ((const struct scan *)op)->name);
    if (op->type == &sink_op_type) return error_prefix(err, "sink '%s'", ((const struct sink_op *)op)->name);
    return error_prefix(err, "step '%s'", op->id);
}

struct connector_context connector_context(const struct run *run, const struct op *op) {
    return (struct connector_context){
        .id = op->id,
        .pipeline_name = checkpoint_pipeline(run->checkpoint),
        .checkpoint_id = checkpoint_id(run->checkpoint),
        .checkpoint_path = run->pipeline->settings.checkpoint,
        .kv = op->is_table ? tables_space(run->checkpoint) : part_space(run->checkpoint, part_of(run->arena, op)),
        .reporter = run->options.reporter,
        .pool = run->options.pool,
        .available_now = run->options.available_now,
        .real_time = run->real_time,
        .stopping = run_cancelled(run),
        .disk_reserve = run->pipeline->settings.disk_reserve,
    };
}

/* What a source writes outside `save` is made durable at once, since no batch may follow to commit it. */
static bool end_call(const struct scan *scan, bool succeeded, struct error *err) {
    return (succeeded && (!scan->run->has_written || kv_sync(scan->run->context.kv, err))) || blame(&scan->op, err);
}

bool scan_open(struct run *run, struct scan *scan, struct error *err) {
    scan->run->context = connector_context(run, &scan->op);
    scan->source->wake_fd = -1;
    scan->run->offer = (struct offer){0};
    scan->run->opened = true;
    scan->run->loaded = false;
    scan->run->has_written = false;
    if (!scan->op.is_table) scan->run->context.kv.has_changed = &scan->run->has_written;
    return end_call(scan, scan->source->type->open(scan->source, &scan->run->context, scan->op.needed, err), err);
}

void scan_close(struct scan *scan) {
    if (scan->run->opened) scan->source->type->close(scan->source);
    scan->run->opened = false;
}

bool scan_offer(struct scan *scan, bool ahead, struct error *err) {
    const struct source_type *type = scan->source->type;
    scan->run->offer = (struct offer){0};
    scan->run->has_written = false;
    return end_call(scan, (ahead && type->extend ? type->extend : type->plan)(scan->source, &scan->run->offer, err),
                    err);
}

bool scan_release(const struct scan *scan, struct error *err) {
    scan->run->has_written = false;
    return !scan->source->type->release || end_call(scan, scan->source->type->release(scan->source, err), err);
}

bool op_open(struct run *run, struct op *op, struct error *err) {
    struct op_context context = {
        .read_only = !run->options.reporter, .reporter = run->options.reporter, .stopping = run_cancelled(run)};
    struct part part = {0};
    if (part_kind(op)) {
        part = part_of(run->arena, op);
        op->run->records = part_records(run->checkpoint, run->arena, part);
        context.kv = part_space(run->checkpoint, part);
    }
    if (op->type == &scan_type) text_order_watch((struct scan *)op, run->arena);
    if (op->type->keyed) {
        op->run->state = keyed_state_open(run->checkpoint, op->id, run->options.pool, err);
        if (!op->run->state) return blame(op, err);
        op->run->shard_count = keyed_state_shard_count(op->run->state);
    }
    op->run->context = context;
    op->run->opened = true;
    if (!op->type->open || op->type->open(op, &context, err)) return true;
    return err->kind == ERR_CONFIG && part.kind && edits_refuse(run->pipeline, part, err);
}

static void report_migration(const struct run *run) {
    struct migration migration = checkpoint_migration(run->checkpoint);
    if (migration.from)
        report(run->options.reporter, REPORT_INFO,
               "migrated checkpoint %s from format %" PRId64 " to format %" PRId64
               ", with all its state and unpublished "
               "output; an older weir can no longer open it",
               run->pipeline->settings.checkpoint, migration.from, migration.to);
}

static bool open_checkpoint(struct run *run, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    const char *path = pipeline->settings.checkpoint;
    if (pipeline->had_checkpoint && !fs_exists(path)) return checkpoint_lost(path, err);
    run->checkpoint = checkpoint_open(path, pipeline->settings.name, CHECKPOINT_WRITE, err);
    if (!run->checkpoint) return false;
    report_migration(run);
    run->pipeline->had_checkpoint = true;
    checkpoint_watch_stop(run->checkpoint, run_cancelled(run));
    if (!pipeline_load_inferred_schemas(run->pipeline, run->checkpoint, &run->schema_changed, err)) return false;
    if (run->schema_changed) return error_cancelled(err);
    if (pipeline->plan->unbound) return true;
    return checkpoint_set_cache(run->checkpoint, cache_budget(pipeline), err) &&
           kv_get(pipeline_space(run->checkpoint), STR("sealed"), NULL, &run->sealed, err) &&
           edits_check(pipeline, run->checkpoint, run->arena, true, err);
}

static void report_start(const struct run *run) {
    const struct plan *plan = run->plan;
    int64_t last_id = checkpoint_last_batch(run->checkpoint).id;
    if (last_id >= 0) report(run->options.reporter, REPORT_INFO, "continuing after batch %" PRId64, last_id);
    for (size_t i = 0; i < plan->sink_op_count; i++)
        if (plan->sink_ops[i]->run->pending.batch_id >= 0)
            report(run->options.reporter, REPORT_INFO,
                   "batch %" PRId64 " was committed but perhaps not published to sink '%s'; finishing that",
                   plan->sink_ops[i]->run->pending.batch_id, plan->sink_ops[i]->name);
}

static void prepare_op(struct op *op, struct arena *arena) {
    op->run = ARENA_NEW(arena, struct op_run);
    op->run->shard_count = EMIT_SHARDS;
    if (op->type == &scan_type) ((struct scan *)op)->run = ARENA_NEW(arena, struct scan_run);
    if (op->type == &sink_op_type) ((struct sink_op *)op)->run = ARENA_NEW(arena, struct sink_run);
}

struct run run_prepare(struct pipeline *pipeline, struct run_options options) {
    struct plan *plan = pipeline->plan;
    struct arena *arena = arena_new();
    for (size_t i = 0; i < plan->inferring_count; i++) prepare_op(&plan->inferring[i]->op, arena);
    for (size_t i = 0; i < plan->op_count; i++) prepare_op(plan->ops[i], arena);
    options.available_now |= pipeline_is_finite(pipeline);
    return (struct run){.pipeline = pipeline,
                        .plan = plan,
                        .options = options,
                        .real_time = pipeline->settings.trigger == TRIGGER_REAL_TIME && !options.available_now,
                        .arena = arena,
                        .batch.lock = PTHREAD_MUTEX_INITIALIZER,
                        .rejects.folder_bytes = INT64_MAX,
                        .claim_lock = PTHREAD_MUTEX_INITIALIZER,
                        .tasks = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}};
}

/*
 * Steps are opened before connectors, because a step can still refuse an edit, and a connector may make writes durable.
 */
bool run_open(struct run *run, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    if (!real_time_open(run, err) || !open_checkpoint(run, err)) return false;
    if (pipeline->plan->unbound) {
        progress_opened(run);
        return true;
    }
    for (size_t i = 0; i < pipeline->plan->op_count; i++)
        if (!op_open(run, pipeline->plan->ops[i], err)) return false;
    share_memory(pipeline);
    if (!watermarks_load(run, err)) return false;

    for (size_t i = 0; i < pipeline->plan->sink_op_count; i++)
        if (!sink_op_open(run, pipeline->plan->sink_ops[i], err)) return false;
    for (size_t i = 0; i < pipeline->plan->table_count; i++)
        if (!scan_open(run, pipeline->plan->tables[i], err)) return false;
    for (size_t i = 0; i < pipeline->plan->source_count; i++)
        if (!scan_open(run, pipeline->plan->sources[i], err)) return false;
    if (!route_open(pipeline, err)) return false;
    bool has_secrets = pipeline->plan->stateful_count && node_reads_secrets(pipeline->settings.streams);
    if (!definitions_clean(run->checkpoint, has_secrets, run->options.reporter, err)) return false;
    report_start(run);
    progress_opened(run);
    return publish_and_release(run, err);
}

static void close_op(struct op *op) {
    if (!op->run) return;
    if (op->type == &scan_type) scan_close((struct scan *)op);
    if (op->type == &sink_op_type) sink_op_close((struct sink_op *)op);
    if (op->run->opened && op->type->close) op->type->close(op);
    if (op->run->state) keyed_state_close(op->run->state);
    op->run = NULL;
    if (op->type == &scan_type) ((struct scan *)op)->run = NULL;
    if (op->type == &sink_op_type) ((struct sink_op *)op)->run = NULL;
}

void run_close(struct run *run) {
    const struct plan *plan = run->plan;
    tasks_free_spares(run);
    limits_forget_files(run);
    for (size_t i = 0; i < plan->inferring_count; i++) close_op(&plan->inferring[i]->op);
    for (size_t i = 0; i < plan->op_count; i++) close_op(plan->ops[i]);
    if (run->checkpoint) checkpoint_close(run->checkpoint);
    real_time_close(run);
    arena_free(run->arena);
}

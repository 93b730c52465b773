/* Gathers the counters that a pipeline's reporter gets. */
#include "engine/run/run.h"

#define ADVANCE_GAP_US (50 * US_PER_MS)

struct memory_use memory_use_of(const struct budget *budget) {
    return (struct memory_use){(int64_t)budget_limit(budget), (int64_t)budget_used(budget),
                               (int64_t)budget_peak(budget)};
}

static struct progress progress_of(const struct run *run, const struct batch_record *record, struct arena *arena) {
    const struct plan *plan = run->plan;
    struct progress progress = {.batch_id = record->id,
                                .clock_us = record->clock_us,
                                .rows_in = record->rows_in,
                                .rows_out = record->rows_out,
                                .rows_rejected = record->rows_rejected,
                                .rows_late = record->rows_late,
                                .has_watermark = plan->tap_count > 0,
                                .has_state = plan->stateful_count > 0,
                                .watermark_us = record->watermark_us,
                                .memory = memory_use_of(run->pipeline->budget)};
    progress.node_count = plan_nodes(plan, arena, &progress.nodes);
    for (size_t i = 0; i < progress.node_count; i++) {
        progress.state_keys += progress.nodes[i].state_keys;
        progress.state_bytes += progress.nodes[i].state_bytes;
    }
    return progress;
}

void progress_opened(struct run *run) {
    struct reporter *reporter = run->options.reporter;
    if (!reporter->opened) return;
    AUTO_ARENA struct arena *arena = arena_new();
    struct batch_record last = checkpoint_last_batch(run->checkpoint);
    last.rows_in = last.rows_out = last.rows_rejected = last.rows_late = 0; /* An earlier run has reported them. */
    struct progress progress = progress_of(run, &last, arena);
    reporter->opened(reporter, checkpoint_id(run->checkpoint), &progress);
}

void progress_phase(struct run *run, enum run_phase phase) {
    if (!run->commit.overlaps) progress_commit_phase(run, phase);
}

void progress_commit_phase(struct run *run, enum run_phase phase) {
    struct reporter *reporter = run->options.reporter;
    if (reporter->phase && phase != run->phase) reporter->phase(reporter, phase);
    run->phase = phase;
}

void progress_busy(struct run *run, bool is_busy) {
    run->options.reporter->activity.started_us = is_busy ? clock_steady_us() : 0;
}

void progress_read(struct run *run, struct scan *scan, int64_t rows) {
    scan->op.run->rows += rows;
    if (run->options.reporter) run->options.reporter->activity.rows_read += rows;
}

/* Without `offer.size`, the amount offered is the drop in lag. */
static int64_t offered_units(const struct scan *scan) {
    if (!scan->run->offer.has_data) return 0;
    return scan->run->offer.size ? scan->run->offer.size : MAX(scan->run->last_lag - scan->run->offer.lag, 1);
}

static double share_claimed(const struct scan *scan) {
    const struct source *source = scan->source;
    if (source->type->share_claimed) return source->type->share_claimed(source);
    return scan->run->offer.size ? MIN((double)scan->op.run->rows / (double)scan->run->offer.size, 1) : 0;
}

/* Sources are read in their order, so those before `reading` have been read whole; with NULL, all have. */
static void advance(struct run *run, const struct scan *reading) {
    struct reporter *reporter = run->options.reporter;
    double sum = 0, through = 1;
    size_t count = 0;
    for (size_t i = 0; i < run->plan->source_count; i++) {
        const struct scan *scan = run->plan->sources[i];
        double offered = (double)offered_units(scan);
        double total = (double)scan->run->units_read + offered + (double)scan->run->offer.lag;
        double share = scan == reading ? share_claimed(scan) : through;
        if (scan == reading) through = 0;
        if (total <= 0) continue;
        sum += ((double)scan->run->units_read + share * offered) / total;
        count++;
    }
    if (count) reporter->advance(reporter, sum / (double)count);
}

static bool reports_advance(const struct run *run) {
    return run->options.available_now && run->options.reporter && run->options.reporter->advance && !run->plan->unbound;
}

void progress_claimed(struct run *run, const struct scan *scan) {
    if (!reports_advance(run) || scan->op.is_table || scan->source->samples) return;
    int64_t now_us = clock_steady_us();
    if (now_us - run->times.advanced_us < ADVANCE_GAP_US) return;
    run->times.advanced_us = now_us;
    advance(run, scan);
}

/* The topics are copied, since the source may plan its next batch before this one is reported. */
static void note_lag(const struct scan *scan, struct plan_node *node, struct arena *arena) {
    const struct offer *offer = &scan->run->offer;
    node->lag = offer->lag;
    for (size_t i = 0; scan->source->has_partitions && i < offer->unread_count; i++) {
        const struct unread *unread = &offer->unread[i];
        ARENA_PUSH(arena, node->partitions, node->partition_count,
                   (struct partition_lag){arena_strdup(arena, unread->topic), unread->partition,
                                          unread->left + (offer->has_data ? 0 : unread->offered)});
    }
}

struct progress progress_of_batch(struct run *run, const struct batch_record *record, struct arena *arena) {
    if (reports_advance(run)) advance(run, NULL);
    struct progress progress = progress_of(run, record, arena);
    struct scan **next = run->plan->sources; /* They are in plan order too. */
    for (size_t i = 0; i < progress.node_count; i++) {
        if (progress.nodes[i].kind != PLAN_SOURCE) continue;
        struct scan *scan = *next++;
        note_lag(scan, &progress.nodes[i], arena);
        scan->run->units_read += offered_units(scan);
        scan->run->last_lag = scan->run->offer.lag;
    }
    return progress;
}

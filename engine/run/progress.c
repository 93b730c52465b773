/* Gathers the figures that a pipeline's reporter gets. */
#include "engine/run/run.h"

#define ADVANCE_GAP_US (50 * US_PER_MS)

/* All but the counts of rows and the lag. */
static struct progress standing(const struct run *run, const struct batch_record *record, struct arena *arena) {
    const struct pipeline *pipeline = run->pipeline;
    struct progress progress = {
        .batch_id = record->id, .clock_us = record->clock_us, .watermark_us = record->watermark_us};
    if (pipeline->unbound) return progress;
    struct state_progress *states = ARENA_ARRAY(arena, struct state_progress, pipeline->stateful_count);
    for (size_t i = 0; i < pipeline->stateful_count; i++) {
        const struct op *op = pipeline->statefuls[i]->op;
        struct state_size size = keyed_state_size(op->state);
        states[i] = (struct state_progress){op->id, op->type->name, size.keys, size.stored_bytes, op->rows_late};
        progress.state_keys += size.keys;
        progress.state_bytes += size.stored_bytes;
    }
    progress.has_watermark = pipeline->tap_count > 0;
    progress.has_state = pipeline->stateful_count > 0;
    progress.state_count = pipeline->stateful_count;
    progress.states = states;
    return progress;
}

void progress_opened(struct run *run) {
    struct reporter *reporter = run->options.reporter;
    if (!reporter->opened) return;
    AUTO_ARENA struct arena *arena = arena_new();
    struct batch_record last = checkpoint_last_batch(run->checkpoint);
    struct progress progress = standing(run, &last, arena);
    reporter->opened(reporter, checkpoint_id(run->checkpoint), &progress);
}

void progress_phase(struct run *run, enum run_phase phase) {
    struct reporter *reporter = run->options.reporter;
    if (reporter->phase && phase != run->phase) reporter->phase(reporter, phase);
    run->phase = phase;
}

/* A source that does not say how much it offers shows it by the fall of its lag. */
static int64_t offered_units(const struct scan *scan) {
    if (!scan->offer.has_data) return 0;
    return scan->offer.size ? scan->offer.size : MAX(scan->last_lag - scan->offer.lag, 1);
}

static double share_claimed(const struct scan *scan) {
    const struct source *source = scan->source;
    if (source->type->share_claimed) return source->type->share_claimed(source);
    return scan->offer.size ? MIN((double)scan->op.rows / (double)scan->offer.size, 1) : 0;
}

/* Sources are read in their order, so those before `reading` are through; with NULL, all are. */
static void advance(struct run *run, const struct scan *reading) {
    struct reporter *reporter = run->options.reporter;
    double sum = 0, through = 1;
    size_t count = 0;
    for (size_t i = 0; i < run->pipeline->source_count; i++) {
        const struct scan *scan = run->pipeline->sources[i];
        double offered = (double)offered_units(scan);
        double total = (double)scan->units_read + offered + (double)scan->offer.lag;
        double share = scan == reading ? share_claimed(scan) : through;
        if (scan == reading) through = 0;
        if (total <= 0) continue;
        sum += ((double)scan->units_read + share * offered) / total;
        count++;
    }
    if (count) reporter->advance(reporter, sum / (double)count);
}

static bool reports_advance(const struct run *run) {
    return run->options.available_now && run->options.reporter && run->options.reporter->advance &&
           !run->pipeline->unbound;
}

void progress_claimed(struct run *run, const struct scan *scan) {
    if (!reports_advance(run) || scan->op.is_table || scan->source->samples) return;
    int64_t now_us = clock_steady_us();
    if (now_us - run->advanced_us < ADVANCE_GAP_US) return;
    run->advanced_us = now_us;
    advance(run, scan);
}

struct progress progress_of_batch(struct run *run, const struct batch_record *record, struct arena *arena) {
    const struct pipeline *pipeline = run->pipeline;
    if (reports_advance(run)) advance(run, NULL);
    struct source_progress *sources = ARENA_ARRAY(arena, struct source_progress, pipeline->source_count);
    for (size_t i = 0; i < pipeline->source_count; i++) {
        struct scan *scan = pipeline->sources[i];
        sources[i] = (struct source_progress){scan->name, scan->op.rows, scan->offer.lag, scan->source->type->lag_unit};
        scan->units_read += offered_units(scan);
        scan->last_lag = scan->offer.lag;
    }
    struct progress progress = standing(run, record, arena);
    progress.rows_in = record->rows_in;
    progress.rows_out = record->rows_out;
    progress.rows_rejected = record->rows_rejected;
    progress.rows_late = record->rows_late;
    progress.source_count = pipeline->source_count;
    progress.sources = sources;
    return progress;
}

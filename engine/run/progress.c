/* Gathers the figures that a pipeline's reporter gets. */
#include "engine/run/run.h"

#define ADVANCE_GAP_US (50 * US_PER_MS)

/* All but the counts of rows and the lag. */
static struct progress standing(const struct run *run, const struct batch_record *record, struct arena *arena) {
    const struct plan *plan = run->plan;
    struct progress progress = {
        .batch_id = record->id, .clock_us = record->clock_us, .watermark_us = record->watermark_us};
    if (plan->unbound) return progress;
    struct state_progress *states = ARENA_ARRAY(arena, struct state_progress, plan->stateful_count);
    for (size_t i = 0; i < plan->stateful_count; i++) {
        const struct op *op = plan->statefuls[i]->op;
        struct state_size size = keyed_state_size(op->run->state);
        states[i] = (struct state_progress){op->id, op->type->name, size.keys, size.stored_bytes, op->run->rows_late};
        progress.state_keys += size.keys;
        progress.state_bytes += size.stored_bytes;
    }
    progress.has_watermark = plan->tap_count > 0;
    progress.has_state = plan->stateful_count > 0;
    progress.state_count = plan->stateful_count;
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
    if (!scan->run->offer.has_data) return 0;
    return scan->run->offer.size ? scan->run->offer.size : MAX(scan->run->last_lag - scan->run->offer.lag, 1);
}

static double share_claimed(const struct scan *scan) {
    const struct source *source = scan->source;
    if (source->type->share_claimed) return source->type->share_claimed(source);
    return scan->run->offer.size ? MIN((double)scan->op.run->rows / (double)scan->run->offer.size, 1) : 0;
}

/* Sources are read in their order, so those before `reading` are through; with NULL, all are. */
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

struct progress progress_of_batch(struct run *run, const struct batch_record *record, struct arena *arena) {
    const struct plan *plan = run->plan;
    if (reports_advance(run)) advance(run, NULL);
    struct source_progress *sources = ARENA_ARRAY(arena, struct source_progress, plan->source_count);
    for (size_t i = 0; i < plan->source_count; i++) {
        struct scan *scan = plan->sources[i];
        sources[i] = (struct source_progress){scan->name, scan->op.run->rows, scan->run->offer.lag,
                                              scan->source->type->lag_unit};
        scan->run->units_read += offered_units(scan);
        scan->run->last_lag = scan->run->offer.lag;
    }
    struct progress progress = standing(run, record, arena);
    progress.rows_in = record->rows_in;
    progress.rows_out = record->rows_out;
    progress.rows_rejected = record->rows_rejected;
    progress.rows_late = record->rows_late;
    progress.source_count = plan->source_count;
    progress.sources = sources;
    return progress;
}

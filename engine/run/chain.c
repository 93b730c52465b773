/*
 * In a chain of pipelines, one writes what the next reads. Each publishes whether it is behind its own input, and asks
 * the same of those upstream, whose backlog then holds its watermark (holds.c).
 *
 * A pipeline that never catches up counts catch-up rounds. Such a round ends when it has read as much as was waiting
 * when the round began, and still has nearly as much left.
 *
 * Each also publishes for how long the default trigger may be keeping rows back, there or further up. Downstream, that
 * much silence is not idleness. And it publishes since when that has kept the oldest rows back (spacing_holds.c).
 */
#include "engine/run/run.h"

/* An upstream pipeline counts as behind for this much longer, since its last batch takes a moment to become visible. */
#define SHOWS_WITHIN_US (2 * US_PER_SECOND)

static void ask_upstream(struct chain *chain, struct scan *scan) {
    struct upstream_lag *known = &scan->run->upstream, before = *known;
    int64_t now_us = clock_steady_us();
    int64_t polled_within_us = scan->source->local_path ? 0 : scan->run->offer.retry_us;
    chain->upstream_lag(chain, scan->name, now_us - SHOWS_WITHIN_US - polled_within_us, known);
    if (known->is_behind) scan->run->upstream_done_us = INT64_MAX;
    if (before.is_behind && known->rounds != before.rounds) chain->count_round(chain);
    if (known->is_behind || !before.is_behind) return;
    scan->run->upstream_done_us = MIN(scan->run->upstream_done_us, now_us + SHOWS_WITHIN_US);
    before.held_us = known->held_us;
    if (now_us < scan->run->upstream_done_us) *known = before;
}

static void publish_delay(const struct run *run) {
    int64_t delay_us = 0;
    for (size_t i = 0; i < run->plan->source_count; i++)
        delay_us = MAX(delay_us, run->plan->sources[i]->run->upstream.delay_us);
    if (clock_steady_us() < run->times.spaced_us) delay_us += PACE_LONGEST_US;
    run->options.chain->set_delay(run->options.chain, delay_us);
}

void chain_note_spacing(struct run *run) {
    if (!run->options.chain) return;
    run->times.spaced_us = clock_steady_us() + SHOWS_WITHIN_US;
    publish_delay(run);
}

void chain_note_waiting(struct run *run, int64_t since_us) {
    if (run->options.chain) run->options.chain->hold_back(run->options.chain, since_us);
    chain_note_spacing(run);
}

void chain_note_published(struct run *run) {
    if (!run->options.chain) return;
    int64_t held_us = NOTHING_HELD;
    for (size_t i = 0; i < run->plan->source_count; i++)
        held_us = MIN(held_us, run->plan->sources[i]->run->upstream.held_us);
    run->options.chain->end_holding(run->options.chain, held_us);
}

void chain_note_offers(struct run *run) {
    struct chain *chain = run->options.chain;
    if (!chain) return;
    bool is_behind = false, is_unsure = false, has_data = false;
    chain->begin_asking(chain, !run->options.available_now);
    for (size_t i = 0; i < run->plan->source_count; i++) {
        struct scan *scan = run->plan->sources[i];
        ask_upstream(chain, scan);
        is_behind |= scan->run->upstream.is_behind || scan->run->offer.lag > 0;
        is_unsure |= scan->run->offer.unreachable;
        has_data |= scan->run->offer.has_data;
    }
    publish_delay(run);
    run->catches_up = !is_behind && !is_unsure;
    if (is_behind || (run->catches_up && !has_data)) chain->set_behind(chain, is_behind);
}

/* Whether this batch ends a round, with at least three quarters as much lag as the round began with. */
static bool ends_round(struct scan *scan) {
    const struct offer *offer = &scan->run->offer;
    if (!offer->has_data) return false;
    if (!offer->lag || offer->lag_is_vague) scan->run->round_lag = scan->run->round_left = 0;
    scan->run->round_left -= offer->size;
    if (scan->run->round_left > 0 || offer->lag_is_vague) return false;
    bool is_stuck = scan->run->round_lag && offer->lag >= scan->run->round_lag - scan->run->round_lag / 4;
    scan->run->round_lag = scan->run->round_left = offer->lag;
    return is_stuck;
}

void chain_note_batch(struct run *run) {
    struct chain *chain = run->options.chain;
    if (!chain) return;
    for (size_t i = 0; i < run->plan->source_count; i++)
        if (ends_round(run->plan->sources[i])) chain->count_round(chain);
    if (run->catches_up && !run->commit.overlaps) chain->set_behind(chain, false);
    chain_note_published(run);
}

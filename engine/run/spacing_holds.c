/*
 * Rows that the default trigger keeps back in a pipeline upstream must not become late by that. Had they gone at once,
 * they would have met the watermark of that moment. So a group notes its watermarks with the times at which their rows
 * were offered, and uses only those from before the oldest such wait began. On an endless trickle that moves on with
 * each batch upstream.
 */
#include "engine/run/run.h"

/* Watermarks that are noted within one such period are kept as one. */
#define NOTE_PERIOD_US US_PER_SECOND

struct upstream_spacing spacing_upstream_of(const struct watermark_group *group) {
    struct upstream_spacing spacing = {NOTHING_HELD};
    for (size_t i = 0; i < group->tap_count; i++) {
        for (size_t j = 0; j < group->taps[i]->hold_count; j++) {
            const struct upstream_lag *lag = &group->taps[i]->holds[j]->scan->run->upstream;
            if (lag->has_writers) spacing.held_us = MIN(spacing.held_us, lag->held_us);
            spacing.delay_us = MAX(spacing.delay_us, lag->delay_us);
        }
    }
    return spacing;
}

void spacing_hold_note(struct watermark_group *group, int64_t offered_us) {
    struct spacing_hold *hold = &group->spacing;
    if (hold->count == COUNT_OF(hold->waiting) ||
        (hold->count && hold->waiting[hold->count - 1].offered_us / NOTE_PERIOD_US == offered_us / NOTE_PERIOD_US))
        hold->count--;
    hold->waiting[hold->count++] = (struct noted_watermark){offered_us, group->watermark_us};
}

void spacing_hold_release(struct watermark_group *group) {
    struct spacing_hold *hold = &group->spacing;
    int64_t held_us = spacing_upstream_of(group).held_us;
    size_t count = 0;
    while (count < hold->count && hold->waiting[count].offered_us <= held_us)
        hold->released_us = hold->waiting[count++].watermark_us;
    hold->count -= count;
    memmove(hold->waiting, hold->waiting + count, hold->count * sizeof *hold->waiting);
}

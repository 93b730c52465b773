#include "connectors/kafka/shares.h"

#include <math.h>

#define BISECTIONS 64
/* One eighth of a batch is split evenly for the partitions that are not MEASURED, so that a small one soon ends. */
#define EVEN_PART 8

/* What is not in its range yet. */
static int64_t lag_of(const struct partition *partition) {
    return partition->active ? MAX(partition->latest - partition->end, 0) : 0;
}

/*
 * What is known of a partition's event time: nothing, how far it has come, or also its offsets per microsecond. A
 * partition with NO_TIME holds the watermark back entirely, so those are served first.
 */
enum basis { NO_TIME, NO_RATE, MEASURED, KINDS };

static enum basis basis_of(const struct partition *partition) {
    if (partition->reached_us == UNKNOWN_TIME) return NO_TIME;
    return partition->offsets_per_us > 0 ? MEASURED : NO_RATE;
}

static double offsets_until(const struct partition *partition, double time_us) {
    double offsets = (time_us - (double)partition->reached_us) * partition->offsets_per_us;
    return fmin(fmax(offsets, 0), (double)lag_of(partition));
}

/* The event time that the measured partitions reach together with `budget` offsets. */
static double common_end_us(const struct partitions *partitions, double budget) {
    double low_us = (double)INT64_MIN, high_us = (double)INT64_MAX;
    for (int step = 0; step < BISECTIONS; step++) {
        double middle_us = low_us / 2 + high_us / 2, offsets = 0;
        for (size_t i = 0; i < partitions->count; i++)
            if (basis_of(partitions->items[i]) == MEASURED) offsets += offsets_until(partitions->items[i], middle_us);
        *(offsets < budget ? &low_us : &high_us) = middle_us;
    }
    return high_us;
}

/* Without event times this is Spark's rule: in proportion to lag, rounded down, but at least one offset. */
void shares_cut(const struct partitions *partitions, const struct event_time *time, int64_t max_offsets,
                struct offer *offer) {
    double lags[KINDS] = {0};
    int64_t even_share = time && partitions->count ? max_offsets / EVEN_PART / (int64_t)partitions->count : 0;
    for (size_t i = 0; i < partitions->count; i++) {
        struct partition *partition = partitions->items[i];
        const struct partition_time *known = time ? event_time_find(time, partition->topic, partition->id) : NULL;
        partition->reached_us = known ? event_time_reached(time, known) : UNKNOWN_TIME;
        partition->offsets_per_us = known ? known->past.offsets_per_us : 0;
        int64_t first = basis_of(partition) == MEASURED ? 0 : MIN(lag_of(partition), even_share);
        partition->end += first;
        offer->size += first;
        max_offsets -= first;
        lags[basis_of(partition)] += (double)lag_of(partition);
    }
    double timed_lag = lags[NO_RATE] + lags[MEASURED], timed_budget = fmax((double)max_offsets - lags[NO_TIME], 0);
    bool all_fit = timed_lag <= timed_budget;
    double end_us = all_fit ? 0 : common_end_us(partitions, timed_budget * (lags[MEASURED] / timed_lag));
    for (size_t i = 0; i < partitions->count; i++) {
        struct partition *partition = partitions->items[i];
        int64_t lag = lag_of(partition);
        if (!lag) continue;
        double share = (double)lag;
        if (basis_of(partition) == NO_TIME)
            share = (double)max_offsets * ((double)lag / lags[NO_TIME]);
        else if (!all_fit && basis_of(partition) == NO_RATE)
            share = timed_budget * ((double)lag / timed_lag);
        else if (!all_fit)
            share = fmin(offsets_until(partition, end_us), timed_budget);
        int64_t taken = share >= (double)lag ? lag : MAX((int64_t)share, 1);
        partition->end += taken;
        offer->size += taken;
        offer->lag += lag - taken;
    }
    offer->has_data = offer->size > 0;
}

void shares_list(const struct partitions *partitions, struct buffer *list, struct offer *offer) {
    list->length = 0;
    for (size_t i = 0; i < partitions->count; i++) {
        const struct partition *partition = partitions->items[i];
        if (!partition->active) continue;
        struct unread unread = {partition->topic, partition->id, partition->end - partition->position,
                                MAX(partition->latest - partition->end, 0)};
        buffer_append(list, &unread, sizeof unread);
    }
    offer->unread = (const struct unread *)(const void *)list->data;
    offer->unread_count = list->length / sizeof *offer->unread;
}

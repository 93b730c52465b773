/* Divides a batch's offsets among the partitions. */
#pragma once

#include "connectors/kafka/partition.h"

/*
 * Moves each partition's `end` on from its `position`, and sets the offer's sizes. With `time`, which may be NULL, the
 * partitions that are furthest behind in event time get the most, so that few windows are open at once.
 */
void shares_cut(const struct partitions *partitions, const struct event_time *time, int64_t max_offsets,
                struct offer *offer);
/* Lists the ranges in the offer as `unread`. They are in `list`, whose bytes it replaces. */
void shares_list(const struct partitions *partitions, struct buffer *list, struct offer *offer);

#include "connectors/delta/read/order.h"

#include "connectors/common/lake/partition_values.h"

#include <stdlib.h>

int64_t delta_earliest_time(const struct delta_inputs *inputs, const struct delta_input *input) {
    if (!inputs->event_time || inputs->event_time->column < 0) return UNKNOWN_TIME;
    AUTO_ARENA struct arena *arena = arena_new();
    struct lake_bounds bounds =
        lake_file_bounds(input->view, (size_t)inputs->event_time->column, &input->file, inputs->zone, arena);
    if (bounds.all_null || bounds.rows == 0) return INT64_MAX;
    const struct column *least = bounds.values;
    int64_t time_us;
    bool is_known = least->valid[0] && !__builtin_mul_overflow(least->i64[0], inputs->event_time->unit_us, &time_us);
    return is_known ? time_us : UNKNOWN_TIME;
}

static int compare_times(const void *a, const void *b) {
    const struct delta_input *left = a, *right = b;
    if (left->earliest_us != right->earliest_us) return left->earliest_us < right->earliest_us ? -1 : 1;
    return (left->position.index > right->position.index) - (left->position.index < right->position.index);
}

void delta_order_by_time(struct delta_input *inputs, size_t count) {
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        if (inputs[i].joins_previous) return;
        is_sorted &= compare_times(&inputs[i - 1], &inputs[i]) < 0;
    }
    if (is_sorted) return;
    qsort(inputs, count, sizeof *inputs, compare_times);
    for (size_t i = 0; i < count; i++) inputs[i].is_reordered = true;
}

struct unread delta_unread(const struct delta_input *inputs, size_t count, size_t offered) {
    struct unread unread = {NULL, 0, (int64_t)offered, (int64_t)(count - offered), INT64_MAX, INT64_MAX};
    for (size_t i = 0; i < count; i++) {
        unread.earliest_us = MIN(unread.earliest_us, inputs[i].earliest_us);
        if (i >= offered) unread.earliest_left_us = MIN(unread.earliest_left_us, inputs[i].earliest_us);
    }
    return unread;
}

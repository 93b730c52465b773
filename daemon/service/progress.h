/* What the log, the status and the metrics share about a batch's progress. */
#pragma once

#include "core/base/buffer.h"
#include "engine/report.h"

#define FOR_EACH_NODE(node, progress)                                                                                  \
    for (const struct plan_node *node = (progress)->nodes; node && node < (progress)->nodes + (progress)->node_count;  \
         node++)

/* The engine lends a progress for one call. The copy lives in `arena`. */
struct progress progress_copy(const struct progress *progress, struct arena *arena);

/* Several batches as one: rows and durations add up, and all else is as the last batch left it. Zeroed, it is empty. */
struct progress_total {
    struct arena *arena; /* Owns `sum`. */
    struct progress sum;
};

/* A node keeps its counts through an edit of the plan, for as long as it keeps its id. */
void progress_total_add(struct progress_total *total, const struct progress *later);

/* False before the first watermark and after --flush, when it is no time. */
static inline bool progress_has_watermark_time(const struct progress *progress) {
    return progress->has_watermark && progress->watermark_us != INT64_MIN && progress->watermark_us != INT64_MAX;
}

/* Starts an object in a JSON array that is open at the end of `out`. */
static inline void begin_object(struct buffer *out) {
    buffer_append_text(out, out->data[out->length - 1] == '[' ? "{" : ",{");
}

static inline double per_second(int64_t rows, int64_t span_us) {
    return span_us > 0 ? (double)rows * US_PER_SECOND / (double)span_us : 0;
}

/* As further members of a JSON object. */
void progress_append_memory(struct buffer *out, struct memory_use memory);

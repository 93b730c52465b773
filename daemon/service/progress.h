/* What the log, the status and the metrics share about a batch's progress. */
#pragma once

#include "core/base/arena.h"
#include "engine/report.h"

/* The engine lends it for one call; this keeps it. */
struct progress progress_copy(const struct progress *progress, struct arena *arena);

/* False before the first watermark and after --flush, when it is no time. */
static inline bool progress_has_watermark_time(const struct progress *progress) {
    return progress->has_watermark && progress->watermark_us != INT64_MIN && progress->watermark_us != INT64_MAX;
}

static inline double per_second(int64_t rows, int64_t span_us) {
    return span_us > 0 ? (double)rows * US_PER_SECOND / (double)span_us : 0;
}

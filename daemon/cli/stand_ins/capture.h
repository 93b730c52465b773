/* A sink that keeps its rows for the command that runs the pipeline, in place of the pipeline's own. */
#pragma once

#include "engine/connector.h"

struct captured_batch {
    int64_t id;
    int64_t rows;
    struct buffer lines; /* JSON, as the console prints it. */
};

/* Set `arena`, `name` and `most_rows`, and zero the rest. It outlasts every binding of the pipeline. */
struct capture {
    struct arena *arena; /* Its own, since sinks take rows on different threads. */
    const char *name;
    int64_t most_rows; /* That `lines` holds of one batch. */

    /* From the last binding, and as long-lived as that. */
    const struct type *schema;
    const struct time_zone *zone;
    enum output_mode mode;

    struct captured_batch *batches; /* Those with rows, and in complete mode the others too. */
    size_t batch_count;
};

/* It rejects the rows that `real` would, as far as that can tell without its destination. */
struct sink *capture_bind(const struct connector_binding *binding, struct sink *real, struct capture *capture);

/* The batches from this one on make up what the sink now holds: in complete mode, the last alone. */
static inline size_t capture_first_batch(const struct capture *capture) {
    return capture->mode == MODE_COMPLETE && capture->batch_count ? capture->batch_count - 1 : 0;
}

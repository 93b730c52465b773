/* Runs one pipeline to the end of its input on the calling thread, for a command other than `weir run`. */
#pragma once

#include "engine/pipeline.h"

struct foreground {
    const struct diagnostics *diagnostics; /* For its secrets. */
    bool flush;
    struct buffer *messages; /* Takes a line for each warning, in place of the log. Optional. */
    bool quiet;              /* Only warnings are logged. */

    /* Sums over the batches that it ran. */
    int64_t batches, first_batch_id;
    int64_t rows_in, rows_out, rows_rejected;
};

/* Nothing is tried again but a sink. SIGINT and SIGTERM make it fail with ERR_CANCELLED. */
bool foreground_run(struct foreground *foreground, struct pipeline *pipeline, struct error *err);

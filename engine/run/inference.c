/* For `weir check`: infers the schemas of local sources as a first run would, with a checkpoint in memory. */
#include "engine/run/run.h"

/* A file that has just been written is ready within this time. One that is still growing is not sampled. */
#define READY_PATIENCE_US (2 * US_PER_SECOND)

static void ignore_message(struct reporter *reporter, enum report_level level, const char *message) {
    (void)reporter, (void)level, (void)message;
}

/* Whatever goes wrong leaves the schema unknown, and the run reports it. */
static void sample(struct run *run, struct scan *scan) {
    struct error err;
    int64_t deadline_us = clock_steady_us() + READY_PATIENCE_US;
    if (!scan_open(run, scan, &err)) return;
    while (infer_from_sample(run, scan, &err) && scan->run->offer.not_ready && !scan->run->offer.has_data &&
           clock_steady_us() < deadline_us)
        scans_wait(run, &scan, 1, deadline_us - clock_steady_us());
}

bool pipeline_infer_local(struct pipeline *pipeline) {
    struct diagnostics *trial = diagnostics_new();
    pipeline_bind(pipeline, trial);
    bool can_sample = pipeline->plan->unbound && !diagnostics_error_count(trial);
    diagnostics_free(trial);
    if (!can_sample) return false;

    struct reporter quiet = {.message = ignore_message};
    struct run run = run_prepare(pipeline, (struct run_options){pool_new(1), &quiet, .available_now = true});
    struct error err;
    run.checkpoint = checkpoint_open_scratch(&err);
    for (size_t i = 0; run.checkpoint && i < pipeline->plan->inferring_count; i++) {
        struct scan *scan = pipeline->plan->inferring[i];
        if (scan_lacks_schema(scan) && scan->source->local_path) sample(&run, scan);
    }
    run_close(&run);
    pool_free(run.options.pool);
    return run.schema_changed;
}

/*
 * Schema inference and schema changes. When a source infers another schema, the batch is abandoned and the run ends.
 * The pipeline is bound again, and the next run commits the new schema with its first batch. So the checkpoint never
 * holds a schema with which no batch has committed.
 */
#include "engine/run/run.h"

#define FIRST_RESAMPLE_US (250 * US_PER_MS)
#define LONGEST_RESAMPLE_US (10 * US_PER_SECOND)

bool infer_schema(struct run *run, struct scan *scan, struct error *err) {
    if (!scan->source->infers_schema) return true;
    AUTO_BUFFER struct buffer changed = {0};
    struct offer offer = {0};
    if (!scan->source->type->infer(scan->source, &changed, &offer, err)) return blame(&scan->op, err);
    if (!scan->source->schema) scan->run->offer = offer;

    struct inferred_schema *inferred = pipeline_inferred_schema(run->pipeline, scan->op.id);
    if (!changed.length || str_equal(buffer_str(&changed), buffer_str(&inferred->bytes))) return true;
    if (!commit_join(run, err)) return false;
    inferred->bytes.length = 0;
    buffer_append(&inferred->bytes, changed.data, changed.length);
    inferred->fresh = run->schema_changed = true;
    return error_cancelled(err);
}

bool infer_from_sample(struct run *run, struct scan *scan, struct error *err) {
    if (!scan->source->samples) return infer_schema(run, scan, err);
    if (!scan_offer(scan, false, err)) return false;
    return !scan->run->offer.has_data || (flow_scan(run, scan, err) && infer_schema(run, scan, err));
}

/* Words why a source still has no schema, unless it is only waiting for input to become ready. */
static void note_lack(const struct run *run, struct scan *scan, struct arena *arena) {
    struct offer *offer = &scan->run->offer;
    if (offer->unreadable || offer->not_ready || offer->unreachable) return;
    if (scan->source->has_declared_schema)
        offer->unreadable = "its columns are not known yet, and nothing can run until they are";
    else if (run->batch.first_reject.rank == UINT64_MAX)
        offer->unreadable = "it has no data to infer its schema from, and nothing can run until it has; add data, or "
                            "declare the columns with `schema`";
    else
        offer->unreadable = arena_printf(arena,
                                         "it has no good record to infer its schema from, and nothing can run until it "
                                         "has; correct `format`, or declare the columns with `schema`. The first bad "
                                         "one: %s",
                                         run->batch.first_reject.text);
}

/* The sample was not saved, and a source offers a range only once, so it is reopened to be sampled again. */
static bool reopen_sampled(struct run *run, struct scan *const *scans, size_t count, struct error *err) {
    for (size_t i = 0; i < count; i++) {
        if (!scans[i]->run->offer.has_data) continue;
        scan_close(scans[i]);
        if (!scan_open(run, scans[i], err)) return false;
    }
    return true;
}

bool infer_first_schemas(struct run *run, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    struct scan **scans = NULL;
    size_t count = 0;
    for (size_t i = 0; i < pipeline->plan->inferring_count; i++) {
        struct scan *scan = pipeline->plan->inferring[i];
        if (!scan_lacks_schema(scan)) continue;
        if (!scan_open(run, scan, err)) return false;
        ARENA_PUSH(run->arena, scans, count, scan);
    }
    for (struct backoff backoff = {FIRST_RESAMPLE_US, LONGEST_RESAMPLE_US};
         count && !cancel_is_set(&pipeline->stop.token);) {
        AUTO_ARENA struct arena *arena = arena_new();
        bool sampled = false;
        for (size_t i = 0; i < count; i++) {
            run->batch.first_reject.rank = UINT64_MAX;
            if (!infer_from_sample(run, scans[i], err) && !table_await(run, scans[i], arena, err)) return false;
            note_lack(run, scans[i], arena);
            if (scans[i]->run->offer.unreadable && run->options.available_now) return unreadable_fail(scans[i], err);
            sampled |= scans[i]->run->offer.has_data;
        }
        progress_phase(run, PHASE_UNREACHABLE);
        unreadable_warn(run, scans, count);
        if (run->options.chain) run->options.chain->set_behind(run->options.chain, false);
        if (!sampled) {
            scans_wait(run, scans, count, INT64_MAX);
            continue;
        }
        if (run_sleep(run, backoff_next_us(&backoff)) && !reopen_sampled(run, scans, count, err)) return false;
    }
    return true;
}

const struct scan *fresh_declared_scan(struct pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->plan->inferring_count; i++) {
        const struct scan *scan = pipeline->plan->inferring[i];
        if (scan->source->has_declared_schema && pipeline_inferred_schema(pipeline, scan->op.id)->fresh) return scan;
    }
    return NULL;
}

bool rebind(struct pipeline *pipeline, struct error *err) {
    struct diagnostics *diagnostics = diagnostics_new();
    pipeline_bind(pipeline, diagnostics);
    bool bound = diagnostics_first_error(diagnostics, err);
    diagnostics_free(diagnostics);
    if (bound) return true;
    err->pos.file = err->pos.file ? pipeline->shown_path : NULL;
    const struct scan *declared = fresh_declared_scan(pipeline);
    if (declared) return error_prefix(err, "with the columns that '%s' has now", declared->name);
    return error_prefix(err, "with the schema that was inferred (schema_hints can add a column or set its type)");
}

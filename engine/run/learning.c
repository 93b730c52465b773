/*
 * Sources that learn their schema. News ends the run; the pipeline is bound again, and the next run stores the news
 * as it opens, so a schema that the steps cannot work with is never kept.
 */
#include "engine/run/run.h"

bool learn_from(struct run *run, struct scan *scan, struct error *err) {
    if (!scan->source->learns) return true;
    AUTO_BUFFER struct buffer news = {0};
    struct offer offer = {0};
    if (!scan->source->type->learn(scan->source, &news, &offer, err)) return blame(&scan->op, err);
    if (!scan->source->schema) scan->offer = offer;

    struct lesson *lesson = pipeline_lesson(run->pipeline, scan->op.id);
    if (!news.length || str_equal(buffer_str(&news), buffer_str(&lesson->bytes))) return true;
    lesson->bytes.length = 0;
    buffer_append(&lesson->bytes, news.data, news.length);
    lesson->fresh = run->learned = true;
    return error_cancelled(err);
}

bool learn_first(struct run *run, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    struct scan **scans = NULL;
    size_t count = 0;
    for (size_t i = 0; i < pipeline->learner_count; i++) {
        struct scan *scan = pipeline->learners[i];
        if (scan->source->schema) continue;
        if (!scan_open(run, scan, err)) return false;
        ARENA_PUSH(run->arena, scans, count, scan);
    }
    for (bool reported = false; !pipeline->stopping; reported = true) {
        bool more_to_come = !run->options.available_now;
        for (size_t i = 0; i < count; i++) {
            if (!learn_from(run, scans[i], err)) return false;
            more_to_come |= scans[i]->offer.unsettled || scans[i]->offer.unreachable;
        }
        if (!reported)
            report(run->options.reporter, REPORT_INFO,
                   "source '%s' has no data to infer its schema from, and nothing can run until it has; `schema` "
                   "declares one",
                   scans[0]->name);
        if (!more_to_come) break;
        scans_wait(run, scans, count, INT64_MAX);
    }
    return true;
}

bool rebind(struct pipeline *pipeline, struct error *err) {
    struct diagnostics *diagnostics = diagnostics_new();
    pipeline_bind(pipeline, diagnostics);
    bool bound = diagnostics_first_error(diagnostics, err);
    diagnostics_free(diagnostics);
    if (bound) return true;
    err->pos.file = err->pos.file ? pipeline->shown_path : NULL;
    return error_prefix(err, "with the schema that was inferred");
}

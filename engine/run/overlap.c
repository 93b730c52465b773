/* Decides whether a batch's commit may overlap the next batch. That pays only with a backlog. */
#include "core/os/fs.h"
#include "engine/run/run.h"

/* After a batch this small, the next would be read long before the commit beside it has ended. */
#define FEWEST_ROWS_TO_OVERLAP 1000

/* A table that may read what the sink writes has to see each batch in the next. */
static bool may_read(const struct source *table, const struct sink *sink) {
    if (!table->local_path && !sink->local_path) return strcmp(table->type->name, sink->type->name) == 0;
    if (!table->local_path || !sink->local_path) return false;
    AUTO_ARENA struct arena *arena = arena_new();
    const char *read = path_resolve_links(table->local_path, arena),
               *written = path_resolve_links(sink->local_path, arena);
    return strncmp(read, written, MIN(strlen(read), strlen(written))) == 0;
}

static bool sink_overlaps(const struct plan *plan, const struct sink *sink) {
    for (size_t i = 0; i < plan->table_count; i++)
        if (may_read(plan->tables[i]->source, sink)) return false;
    return sink->type->capabilities & SINK_OVERLAPS;
}

bool sources_plan_ahead(const struct plan *plan) {
    for (size_t i = 0; i < plan->source_count; i++)
        if (!(plan->sources[i]->source->type->capabilities & SOURCE_PLANS_AHEAD)) return false;
    return true;
}

bool has_backlog(const struct plan *plan) {
    for (size_t i = 0; i < plan->source_count; i++)
        if (plan->sources[i]->run->offer.has_data && plan->sources[i]->run->offer.lag > 0) return true;
    return false;
}

bool may_overlap(const struct run *run) {
    const struct pipeline *pipeline = run->pipeline;
    bool waits_for_trigger = !run->options.available_now && pipeline->settings.trigger == TRIGGER_INTERVAL;
    if (run->real_time || waits_for_trigger || pipeline->stop.winding_down || refusals_wait(run) ||
        run->commit.record.rows_in < FEWEST_ROWS_TO_OVERLAP || pipeline_fresh_inferred_schema(pipeline))
        return false;
    /* The next batch would measure the rejects folder before this one's rejects are in it. */
    if (run->rejects.folder_bytes >= pipeline->settings.rejects_limit) return false;
    for (size_t i = 0; i < run->plan->sink_op_count; i++)
        if (!sink_overlaps(run->plan, run->plan->sink_ops[i]->sink)) return false;
    return sources_plan_ahead(run->plan) && has_backlog(run->plan);
}

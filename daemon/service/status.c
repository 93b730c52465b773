#include "daemon/service/status.h"

#include "core/json/json_write.h"
#include "daemon/service/progress.h"
#include "daemon/service/terminal.h"

#include <inttypes.h>
#include <math.h>

#define NAMES_IN_LINE 3

static void append_text_field(struct buffer *out, const char *before, const char *text) {
    buffer_append_text(out, before);
    if (text)
        json_append_string(out, str_of(text));
    else
        buffer_append_text(out, "null");
}

static void append_plan(struct buffer *out, const struct progress *total) {
    FOR_EACH_NODE(node, total) {
        begin_object(out);
        append_text_field(out, "\"kind\":", plan_kind_names[node->kind]);
        append_text_field(out, ",\"id\":", node->id);
        buffer_printf(out, ",\"numRows\":%" PRId64 ",\"numLateRows\":%" PRId64 ",\"partitions\":[", node->rows,
                      node->rows_late);
        for (size_t i = 0; i < node->partition_count; i++) {
            begin_object(out);
            append_text_field(out, "\"topic\":", node->partitions[i].topic);
            buffer_printf(out, ",\"partition\":%d,\"lag\":%" PRId64 "}", node->partitions[i].partition,
                          node->partitions[i].lag);
        }
        buffer_append_text(out, "]}");
    }
}

static void append_pipeline(struct buffer *out, const struct slot_report *report) {
    const struct stats_snapshot *snapshot = &report->stats;
    const struct progress *total = &snapshot->total;
    begin_object(out);
    append_text_field(out, "\"name\":", report->slot->name);
    append_text_field(out, ",\"file\":", report->slot->path);
    append_text_field(out, ",\"status\":", status_names[report->status]);
    append_text_field(out, ",\"problem\":", report->problem);
    if (total->batch_id < 0)
        buffer_append_text(out, ",\"batchId\":null");
    else
        buffer_printf(out, ",\"batchId\":%" PRId64, total->batch_id);
    append_text_field(out, ",\"batchTime\":", total->batch_id >= 0 ? utc_text(total->clock_us).text : NULL);
    if (report->batch.started_us)
        buffer_printf(out, ",\"currentBatch\":{\"durationMs\":%" PRId64 ",\"numRowsRead\":%" PRId64 "}",
                      report->batch.duration_us / US_PER_MS, report->batch.rows_read);
    else
        buffer_append_text(out, ",\"currentBatch\":null");
    if (report->batch.wait_us)
        buffer_printf(out, ",\"nextBatchInMs\":%" PRId64, report->batch.wait_us / US_PER_MS);
    else
        buffer_append_text(out, ",\"nextBatchInMs\":null");
    append_text_field(
        out, ",\"watermark\":", progress_has_watermark_time(total) ? utc_text(total->watermark_us).text : NULL);
    buffer_printf(out,
                  ",\"inputRowsPerSecond\":%.1f,\"numInputRows\":%" PRId64 ",\"numOutputRows\":%" PRId64
                  ",\"numRejectedRows\":%" PRId64 ",\"numLateRows\":%" PRId64,
                  snapshot->rows_per_second, total->rows_in, total->rows_out, total->rows_rejected, total->rows_late);
    if (total->has_state)
        buffer_printf(out, ",\"stateKeys\":%" PRId64 ",\"stateBytes\":%" PRId64, total->state_keys, total->state_bytes);
    else
        buffer_append_text(out, ",\"stateKeys\":null,\"stateBytes\":null");
    if (report->memory.limit)
        progress_append_memory(out, report->memory);
    else
        buffer_append_text(out, ",\"memoryLimitBytes\":null,\"memoryBytes\":null,\"memoryPeakBytes\":null");
    buffer_append_text(out, ",\"sources\":[");
    FOR_EACH_NODE(source, total) {
        if (source->lag < 0) continue;
        begin_object(out);
        append_text_field(out, "\"name\":", source->name);
        buffer_printf(out, ",\"lag\":%" PRId64 ",\"lagUnit\":\"%s\"}", source->lag, source->lag_unit);
    }
    buffer_append_text(out, "],\"plan\":[");
    append_plan(out, total);
    buffer_append_text(out, "],\"rowsBySecond\":[");
    for (size_t i = 0; i < HISTORY_SECONDS; i++)
        buffer_printf(out, "%s%" PRId64, i ? "," : "", snapshot->rows_by_second[i]);
    buffer_append_text(out, "]}");
}

void status_append_json(const struct service *service, struct buffer *out) {
    AUTO_ARENA struct arena *arena = arena_new();
    buffer_append_char(out, '[');
    for (size_t i = 0; i < service->count; i++) {
        struct slot_report report = slot_report(service->slots[i], arena);
        append_pipeline(out, &report);
    }
    buffer_append_char(out, ']');
}

struct tally {
    size_t count;
    struct buffer names;
};

static void count_in(struct tally *tally, const char *name, struct arena *arena) {
    tally->names.arena = arena;
    if (tally->count && tally->count <= NAMES_IN_LINE) buffer_append_text(&tally->names, ", ");
    if (tally->count <= NAMES_IN_LINE)
        append_escaped(&tally->names, str_of(tally->count < NAMES_IN_LINE ? name : "..."));
    tally->count++;
}

bool status_append_line(const struct service *service, bool with_rate, struct buffer *out) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct tally tallies[STATUS_COUNT] = {0}, refused = {0};
    double rows_per_second = 0, share_read = 0;
    for (size_t i = 0; i < service->count; i++) {
        const struct slot *slot = service->slots[i];
        struct slot_report report = slot_report(slot, arena);
        count_in(&tallies[report.status], slot->name, arena);
        if (slot->refusal.failure && slot->current) count_in(&refused, slot->name, arena);
        rows_per_second += report.stats.rows_per_second;
        share_read += slot->runner ? report.stats.share_read : 1;
    }
    buffer_printf(out, "%zu running", tallies[STATUS_RUNNING].count);
    for (size_t i = STATUS_RUNNING + 1; i < STATUS_COUNT; i++)
        if (tallies[i].count)
            buffer_printf(out, ", %zu %s (%s)", tallies[i].count, status_names[i], buffer_text(&tallies[i].names));
    if (refused.count) buffer_printf(out, "; edit refused (%s)", buffer_text(&refused.names));
    if (with_rate && service->setup.options.available_now && service->count)
        buffer_printf(out, "; %d%% read", (int)(100 * share_read / (double)service->count));
    else if (with_rate)
        buffer_printf(out, "; %s/s", count_text(llround(rows_per_second), "rows").text);
    return !tallies[STATUS_FAILED].count && !tallies[STATUS_INVALID].count;
}

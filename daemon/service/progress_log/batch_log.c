#include "daemon/service/progress_log/batch_log.h"

#include "config/size_text.h"
#include "core/json/json_write.h"
#include "core/os/clock.h"
#include "daemon/service/log.h"
#include "daemon/service/terminal.h"
#include "engine/expr/uuid.h"

#include <inttypes.h>
#include <stdio.h>

/* The first BURST_ENTRIES entries may come at any speed. After them, one comes in each ENTRY_GAP_US. */
#define BURST_ENTRIES 20
#define ENTRY_GAP_US (10 * US_PER_SECOND)

void batch_log_open(struct batch_log *log, const char *hex_id) {
    (void)snprintf(log->id, sizeof log->id, "%.8s-%.4s-%.4s-%.4s-%.12s", hex_id, hex_id + 8, hex_id + 12, hex_id + 16,
                   hex_id + 20);
    uint8_t bytes[16];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)random_u64();
    *uuid_v4_put(log->run_id, bytes) = '\0';
    log->previous_clock_us = 0;
}

static void append_lag(struct buffer *out, const struct progress *progress) {
    bool any = false;
    size_t source_count = 0;
    FOR_EACH_NODE(node, progress) source_count += node->kind == PLAN_SOURCE;
    FOR_EACH_NODE(source, progress) {
        if (source->lag <= 0) continue;
        buffer_printf(out, "%s%s", any ? ", " : "; lag ", count_text(source->lag, source->lag_unit).text);
        if (source_count > 1) buffer_printf(out, " in %s", source->name);
        any = true;
    }
    if (!any) buffer_append_text(out, "; lag 0");
}

static void describe(struct buffer *out, const struct progress *progress, int64_t batch_count) {
    if (batch_count == 1)
        buffer_printf(out, "batch %" PRId64, progress->batch_id);
    else
        buffer_printf(out, "batches %" PRId64 " to %" PRId64, progress->batch_id - batch_count + 1, progress->batch_id);
    buffer_printf(out, ": %s in, %s out, %s rejected, %s late", count_text(progress->rows_in, "rows").text,
                  count_text(progress->rows_out, NULL).text, count_text(progress->rows_rejected, NULL).text,
                  count_text(progress->rows_late, NULL).text);
    if (progress->has_watermark)
        buffer_printf(out, "; watermark %s",
                      progress_has_watermark_time(progress) ? utc_text(progress->watermark_us).text
                      : progress->watermark_us == INT64_MIN ? "none yet"
                                                            : "at the end");
    if (progress->has_state)
        buffer_printf(out, "; state %s, %s", count_text(progress->state_keys, "keys").text,
                      size_text(progress->state_bytes).text);
    append_lag(out, progress);
    if (progress->duration_us < US_PER_SECOND)
        buffer_printf(out, "; %" PRId64 " ms", progress->duration_us / US_PER_MS);
    else
        buffer_printf(out, "; %.2f s", (double)progress->duration_us / US_PER_SECOND);
}

static void append_input_fields(struct buffer *out, int64_t rows, int64_t since_previous_us, int64_t duration_us) {
    buffer_printf(out, ",\"numInputRows\":%" PRId64 ",\"inputRowsPerSecond\":%.1f,\"processedRowsPerSecond\":%.1f",
                  rows, per_second(rows, since_previous_us), per_second(rows, duration_us));
}

static const char *spark_operator_name(const char *kind) {
    if (strcmp(kind, "aggregate") == 0) return "stateStoreSave";
    if (strcmp(kind, "deduplicate") == 0) return "dedupe";
    return strcmp(kind, "join") == 0 ? "symmetricHashJoin" : kind;
}

static void append_fields(struct buffer *out, const struct batch_log *log) {
    const struct progress *progress = &log->held.sum;
    int64_t since_previous_us = log->previous_clock_us ? progress->clock_us - log->previous_clock_us : 0;
    int64_t duration_ms = progress->duration_us / US_PER_MS;
    buffer_append_text(out, ",\"id\":");
    json_append_string(out, str_of(log->id));
    buffer_printf(out,
                  ",\"runId\":\"%s\",\"batchId\":%" PRId64 ",\"numBatches\":%" PRId64 ",\"batchDuration\":%" PRId64,
                  log->run_id, progress->batch_id, log->held_count, duration_ms);
    append_input_fields(out, progress->rows_in, since_previous_us, progress->duration_us);
    buffer_printf(out, ",\"numRejectedRows\":%" PRId64 ",\"numLateRows\":%" PRId64, progress->rows_rejected,
                  progress->rows_late);
    progress_append_memory(out, progress->memory);
    buffer_printf(out, ",\"durationMs\":{\"triggerExecution\":%" PRId64 "},\"eventTime\":{", duration_ms);
    if (progress_has_watermark_time(progress))
        buffer_printf(out, "\"watermark\":\"%s\"", utc_text(progress->watermark_us).text);
    buffer_append_text(out, "},\"stateOperators\":[");
    FOR_EACH_NODE(step, progress) {
        if (!step->is_stateful) continue;
        begin_object(out);
        buffer_printf(out, "\"operatorName\":\"%s\",\"stepId\":", spark_operator_name(step->type));
        json_append_string(out, str_of(step->id));
        buffer_printf(out,
                      ",\"numRowsTotal\":%" PRId64 ",\"memoryUsedBytes\":%" PRId64
                      ",\"numRowsDroppedByWatermark\":%" PRId64 "}",
                      step->state_keys, step->state_bytes, step->rows_late);
    }
    buffer_append_text(out, "],\"sources\":[");
    FOR_EACH_NODE(source, progress) {
        if (source->kind != PLAN_SOURCE) continue;
        begin_object(out);
        buffer_append_text(out, "\"description\":");
        json_append_string(out, str_of(source->name));
        append_input_fields(out, source->rows, since_previous_us, progress->duration_us);
        buffer_printf(out, ",\"metrics\":{\"lag\":%" PRId64 ",\"lagUnit\":\"%s\"}}", source->lag, source->lag_unit);
    }
    buffer_printf(out, "],\"sink\":{\"numOutputRows\":%" PRId64 "}", progress->rows_out);
}

void batch_log_flush(struct batch_log *log) {
    if (!log->held_count) return;
    struct buffer message = {.arena = log->held.arena}, fields = {.arena = log->held.arena};
    describe(&message, &log->held.sum, log->held_count);
    append_fields(&fields, log);
    log_entry(REPORT_INFO, log->held.sum.clock_us, log->pipeline, buffer_str(&message), buffer_str(&fields));
    log->previous_clock_us = log->held.sum.clock_us;
    log->held_count = 0;
    arena_free(log->held.arena);
    log->held = (struct progress_total){0};
}

void batch_log_tick(struct batch_log *log) {
    if (!log->held_count) return;
    int64_t now_us = clock_steady_us();
    if (log->coalesces && log->spent_until_us - now_us > (BURST_ENTRIES - 1) * ENTRY_GAP_US) return;
    log->spent_until_us = MAX(log->spent_until_us, now_us) + ENTRY_GAP_US;
    batch_log_flush(log);
}

void batch_log_add(struct batch_log *log, const struct progress *progress) {
    log->held_count++;
    progress_total_add(&log->held, progress);
    batch_log_tick(log);
}

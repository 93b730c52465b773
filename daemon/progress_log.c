#include "daemon/progress_log.h"

#include "config/size_text.h"
#include "core/clock.h"
#include "core/json_write.h"
#include "core/time_text.h"
#include "daemon/log.h"

#include <inttypes.h>
#include <stdio.h>

struct progress_log progress_log_start(const char *pipeline) {
    struct progress_log log = {.pipeline = pipeline};
    uint64_t high = random_u64(), low = random_u64();
    (void)snprintf(log.run_id, sizeof log.run_id, "%08x-%04x-4%03x-%04x-%012" PRIx64, (unsigned)(high >> 32),
                   (unsigned)(high >> 16) & 0xFFFF, (unsigned)high & 0xFFF, 0x8000 | (unsigned)(low >> 50),
                   low & 0xFFFFFFFFFFFF);
    return log;
}

/* "1,234 rows", and "1 row" without the unit's last letter. `unit` is a plural, or NULL for none. */
static void append_count(struct buffer *out, const char *before, int64_t count, const char *unit) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    buffer_append_text(out, before);
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0) buffer_append_char(out, ',');
        buffer_append_char(out, digits[i]);
    }
    if (unit) buffer_printf(out, " %.*s", (int)strlen(unit) - (count == 1), unit);
}

static void append_watermark(struct buffer *out, int64_t watermark_us) {
    char text[TIME_TEXT_MAX];
    buffer_append(out, text, (size_t)(timestamp_put_iso(text, watermark_us, time_zone_utc(), TIME_MILLIS) - text));
}

static void append_lag(struct buffer *out, const struct progress *progress) {
    bool any = false;
    for (size_t i = 0; i < progress->source_count; i++) {
        const struct source_progress *source = &progress->sources[i];
        if (source->lag <= 0) continue;
        append_count(out, any ? ", " : "; lag ", source->lag, source->lag_unit);
        if (progress->source_count > 1) buffer_printf(out, " in %s", source->name);
        any = true;
    }
    if (!any) buffer_append_text(out, "; lag 0");
}

static void describe(struct buffer *out, const struct progress *progress) {
    buffer_printf(out, "batch %" PRId64, progress->batch_id);
    append_count(out, ": ", progress->rows_in, "rows");
    append_count(out, " in, ", progress->rows_out, NULL);
    append_count(out, " out, ", progress->rows_rejected, NULL);
    append_count(out, " rejected, ", progress->rows_late, NULL);
    buffer_append_text(out, " late");
    if (progress->has_watermark) {
        buffer_append_text(out, "; watermark ");
        if (progress->watermark_us == INT64_MIN)
            buffer_append_text(out, "none yet");
        else if (progress->watermark_us == INT64_MAX)
            buffer_append_text(out, "at the end");
        else
            append_watermark(out, progress->watermark_us);
    }
    if (progress->has_state) {
        append_count(out, "; state ", progress->state_keys, "keys");
        buffer_printf(out, ", %s", size_text(progress->state_bytes).text);
    }
    append_lag(out, progress);
    if (progress->duration_us < US_PER_SECOND)
        buffer_printf(out, "; %" PRId64 " ms", progress->duration_us / US_PER_MS);
    else
        buffer_printf(out, "; %.2f s", (double)progress->duration_us / US_PER_SECOND);
}

static double per_second(int64_t rows, int64_t span_us) {
    return span_us > 0 ? (double)rows * US_PER_SECOND / (double)span_us : 0;
}

static void append_input_fields(struct buffer *out, int64_t rows, int64_t since_previous_us, int64_t duration_us) {
    buffer_printf(out, ",\"numInputRows\":%" PRId64 ",\"inputRowsPerSecond\":%.1f,\"processedRowsPerSecond\":%.1f",
                  rows, per_second(rows, since_previous_us), per_second(rows, duration_us));
}

static void append_fields(struct buffer *out, const struct progress_log *log, const struct progress *progress) {
    int64_t since_previous_us = log->previous_clock_us ? progress->clock_us - log->previous_clock_us : 0;
    int64_t duration_ms = progress->duration_us / US_PER_MS;
    buffer_printf(out, ",\"runId\":\"%s\",\"batchId\":%" PRId64 ",\"batchDuration\":%" PRId64, log->run_id,
                  progress->batch_id, duration_ms);
    append_input_fields(out, progress->rows_in, since_previous_us, progress->duration_us);
    buffer_printf(out, ",\"numRejectedRows\":%" PRId64 ",\"numLateRows\":%" PRId64, progress->rows_rejected,
                  progress->rows_late);
    buffer_printf(out, ",\"durationMs\":{\"triggerExecution\":%" PRId64 "},\"eventTime\":{", duration_ms);
    if (progress->has_watermark && progress->watermark_us != INT64_MIN && progress->watermark_us != INT64_MAX) {
        buffer_append_text(out, "\"watermark\":\"");
        append_watermark(out, progress->watermark_us);
        buffer_append_char(out, '"');
    }
    buffer_append_text(out, "},\"stateOperators\":[");
    if (progress->has_state)
        buffer_printf(out,
                      "{\"numRowsTotal\":%" PRId64 ",\"memoryUsedBytes\":%" PRId64
                      ",\"numRowsDroppedByWatermark\":%" PRId64 "}",
                      progress->state_keys, progress->state_bytes, progress->rows_late);
    buffer_append_text(out, "],\"sources\":[");
    for (size_t i = 0; i < progress->source_count; i++) {
        const struct source_progress *source = &progress->sources[i];
        buffer_append_text(out, i ? ",{\"description\":" : "{\"description\":");
        json_append_string(out, str_of(source->name));
        append_input_fields(out, source->rows, since_previous_us, progress->duration_us);
        buffer_printf(out, ",\"metrics\":{\"lag\":%" PRId64 ",\"lagUnit\":\"%s\"}}", source->lag,
                      source->lag_unit ? source->lag_unit : "");
    }
    buffer_printf(out, "],\"sink\":{\"numOutputRows\":%" PRId64 "}", progress->rows_out);
}

void progress_log_write(struct progress_log *log, const struct progress *progress) {
    AUTO_BUFFER struct buffer message = {0};
    AUTO_BUFFER struct buffer fields = {0};
    describe(&message, progress);
    append_fields(&fields, log, progress);
    log_entry(REPORT_INFO, progress->clock_us, log->pipeline, buffer_str(&message), buffer_str(&fields));
    log->previous_clock_us = progress->clock_us;
}

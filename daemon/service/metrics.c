#include "daemon/service/metrics.h"

#include "core/text/utf8.h"
#include "daemon/service/progress.h"
#include "daemon/service/version.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct page {
    struct buffer *out;
    const struct slot_report *reports;
    size_t count;
    const char *family; /* The one being written. */
};

static void begin_family(struct page *page, const char *name, const char *type, const char *help) {
    buffer_printf(page->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
    page->family = name;
}

static void append_label(struct buffer *out, char before, const char *name, const char *value) {
    buffer_printf(out, "%c%s=\"", before, name);
    for (const char *end = value + strlen(value); value < end;) {
        size_t size = utf8_valid_size(value, end);
        if (!size)
            buffer_printf(out, "\\\\x%02x", (unsigned char)*value);
        else if (strchr("\\\"\n", *value))
            buffer_printf(out, "\\%c", *value == '\n' ? 'n' : *value);
        else
            buffer_append(out, value, size);
        value += MAX(size, 1);
    }
    buffer_append_char(out, '"');
}

/* `labels` are names and values in turn, ending with NULL; or NULL. */
static void append_sample(const struct page *page, const struct slot_report *report, const char *const *labels,
                          double value) {
    buffer_append_text(page->out, page->family);
    append_label(page->out, '{', "pipeline", report->slot->name);
    for (; labels && *labels; labels += 2) append_label(page->out, ',', labels[0], labels[1]);
    buffer_printf(page->out, "} %.16g\n", value);
}

#define FOR_EACH_REPORT(report, page)                                                                                  \
    for (const struct slot_report *report = (page)->reports; report < (page)->reports + (page)->count; report++)
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static double seconds(int64_t us) { return (double)us / US_PER_SECOND; }

static void append_counters(struct page *page) {
#define AT(field) offsetof(struct stats_snapshot, field)
    static const struct {
        const char *name, *help;
        size_t offset;
        double unit;
    } counters[] = {
        {"weir_batches_total", "Batches committed and published.", AT(batches), 1},
        {"weir_input_rows_total", "Records read from all sources.", AT(total.rows_in), 1},
        {"weir_output_rows_total", "Rows written to the sinks.", AT(total.rows_out), 1},
        {"weir_rejected_rows_total", "Rows rejected for any reason but lateness.", AT(total.rows_rejected), 1},
        {"weir_late_rows_total", "Rows that came after the watermark.", AT(total.rows_late), 1},
        {"weir_retries_total", "Failures after which the pipeline was started again.", AT(retries), 1},
        {"weir_batch_seconds_total", "Time spent in batches.", AT(total.duration_us), US_PER_SECOND},
    };
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        begin_family(page, counters[i].name, "counter", counters[i].help);
        FOR_EACH_REPORT(report, page) {
            int64_t value;
            memcpy(&value, (const char *)&report->stats + counters[i].offset, sizeof value);
            append_sample(page, report, NULL, (double)value / counters[i].unit);
        }
    }
}

static void append_statuses(struct page *page) {
    begin_family(page, "weir_pipeline_status", "gauge", "1 for the status that the pipeline is in.");
    FOR_EACH_REPORT(report, page) {
        for (size_t i = 0; i < STATUS_COUNT; i++)
            append_sample(page, report, LABELS("status", status_names[i]), report->status == i);
    }
    begin_family(page, "weir_file_refused", "gauge", "1 while the pipeline's file, as last loaded, is refused.");
    FOR_EACH_REPORT(report, page) append_sample(page, report, NULL, report->slot->refusal.failure != NULL);
}

static void append_last_batch(struct page *page) {
    begin_family(page, "weir_last_batch_timestamp_seconds", "gauge", "When the last batch began.");
    FOR_EACH_REPORT(report, page) {
        if (report->stats.total.batch_id >= 0) append_sample(page, report, NULL, seconds(report->stats.total.clock_us));
    }
    begin_family(page, "weir_watermark_timestamp_seconds", "gauge", "The lowest watermark of the last batch.");
    FOR_EACH_REPORT(report, page) {
        if (progress_has_watermark_time(&report->stats.total))
            append_sample(page, report, NULL, seconds(report->stats.total.watermark_us));
    }
}

static void append_memory(struct page *page) {
    begin_family(page, "weir_memory_limit_bytes", "gauge",
                 "The pipeline's memory_limit, as stated or as fitted to the machine.");
    FOR_EACH_REPORT(report, page) {
        if (report->memory.limit) append_sample(page, report, NULL, (double)report->memory.limit);
    }
    begin_family(page, "weir_memory_used_bytes", "gauge", "What the pipeline holds against that limit.");
    FOR_EACH_REPORT(report, page) {
        if (report->memory.limit) append_sample(page, report, NULL, (double)report->memory.used);
    }
    begin_family(page, "weir_memory_peak_bytes", "gauge", "The most that it has held since its file was loaded.");
    FOR_EACH_REPORT(report, page) {
        if (report->memory.limit) append_sample(page, report, NULL, (double)report->memory.peak);
    }
}

enum node_gauge { GAUGE_LAG, GAUGE_KEYS, GAUGE_BYTES };

static void append_nodes(struct page *page, enum node_gauge gauge, const char *name, const char *help) {
    begin_family(page, name, "gauge", help);
    FOR_EACH_REPORT(report, page) {
        FOR_EACH_NODE(node, &report->stats.total) {
            if (gauge == GAUGE_LAG && node->lag >= 0)
                append_sample(page, report, LABELS("source", node->name, "unit", node->lag_unit), (double)node->lag);
            if (gauge != GAUGE_LAG && node->is_stateful)
                append_sample(page, report, LABELS("step", node->id),
                              (double)(gauge == GAUGE_KEYS ? node->state_keys : node->state_bytes));
        }
    }
}

static int64_t resident_bytes(void) {
    FILE *file = fopen("/proc/self/statm", "re");
    char line[128];
    const char *pages = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (file) (void)fclose(file);
    return pages ? strtoll(pages, NULL, 10) * sysconf(_SC_PAGESIZE) : -1;
}

static void append_process(struct page *page, int64_t started_us) {
    begin_family(page, "weir_build_info", "gauge", "Always 1; the label names the version.");
    buffer_printf(page->out, "%s{version=\"" WEIR_VERSION "\"} 1\n", page->family);
    begin_family(page, "process_start_time_seconds", "gauge", "When the daemon started.");
    buffer_printf(page->out, "%s %.3f\n", page->family, seconds(started_us));
    begin_family(page, "process_cpu_seconds_total", "counter", "Processor time used.");
    buffer_printf(page->out, "%s %.3f\n", page->family, (double)clock() / CLOCKS_PER_SEC);
    int64_t resident = resident_bytes();
    if (resident < 0) return;
    begin_family(page, "process_resident_memory_bytes", "gauge", "Memory in use.");
    buffer_printf(page->out, "%s %" PRId64 "\n", page->family, resident);
}

void metrics_append(const struct service *service, int64_t started_us, struct buffer *out) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct slot_report *reports = ARENA_ARRAY(arena, struct slot_report, service->count);
    struct page page = {out, reports};
    /* A file that does not run may have another's name, and a series must not come twice. */
    for (size_t i = 0; i < service->count; i++)
        if (service_find(service, service->slots[i]->name) == service->slots[i])
            reports[page.count++] = slot_report(service->slots[i], arena);
    append_statuses(&page);
    append_counters(&page);
    append_last_batch(&page);
    append_memory(&page);
    append_nodes(&page, GAUGE_LAG, "weir_source_lag", "Input that was waiting beyond the last batch.");
    append_nodes(&page, GAUGE_KEYS, "weir_state_keys", "Keys that a step keeps.");
    append_nodes(&page, GAUGE_BYTES, "weir_state_bytes", "The size of a step's state in the checkpoint.");
    append_process(&page, started_us);
}

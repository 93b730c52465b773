#include "daemon/cli/status_table.h"

#include "config/size_text.h"
#include "core/text/utf8.h"
#include "core/time/interval_text.h"
#include "daemon/cli/control_client.h"
#include "daemon/service/current_batch.h"
#include "daemon/service/terminal.h"

#include <math.h>

#define GAP 2
#define SECONDS_A_BAR 4
/* A shorter batch would only make a line flicker under --watch. */
#define NOTED_BATCH_US (3 * US_PER_SECOND)

enum { NAME, STATUS, BATCH, RATE, TREND, ROWS_IN, ROWS_OUT, REJECTED, LATE, LAG, WATERMARK, STATE, MEMORY, COLUMNS };

static const struct {
    const char *heading;
    bool to_the_right;
} columns[COLUMNS] = {
    {"PIPELINE"},  {"STATUS"},      {"BATCH", true},    {"ROWS/S", true}, {"LAST MINUTE"},
    {"IN", true},  {"OUT", true},   {"REJECTED", true}, {"LATE", true},   {"LAG", true},
    {"WATERMARK"}, {"STATE", true}, {"MEMORY", true},
};

static const int dispensable[] = {BATCH, ROWS_OUT, ROWS_IN, LATE, WATERMARK, STATE, MEMORY};

struct line {
    const char *cells[COLUMNS];
    const char *colour; /* Of its status. */
};

static bool is_among(const char *status, const char *words) { return *status && strstr(words, status); }

static const char *colour_of(const char *status) {
    if (is_among(status, "failed invalid")) return COLOUR_RED;
    if (is_among(status, "finished disabled")) return COLOUR_DIM;
    return strcmp(status, "running") == 0 ? COLOUR_GREEN : COLOUR_YELLOW;
}

bool status_has_failure(const json_t *pipelines) {
    for (size_t i = 0; i < json_array_size(pipelines); i++)
        if (is_among(json_text(json_array_get(pipelines, i), "status"), "failed invalid")) return true;
    return false;
}

static const char *escaped(const char *text, struct arena *arena) {
    struct buffer out = {.arena = arena};
    append_escaped(&out, str_of(text));
    return buffer_text(&out);
}

static const char *count_cell(const json_t *pipeline, const char *key, struct arena *arena) {
    if (!json_is_integer(json_object_get(pipeline, key))) return "-";
    return arena_strdup(arena, count_text(json_count(pipeline, key), NULL).text);
}

static const char *lag_cell(const json_t *sources, struct arena *arena) {
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *source = json_array_get(sources, i);
        if (json_count(source, "lag") > 0)
            buffer_printf(&out, "%s%s", out.length ? " + " : "",
                          count_text(json_count(source, "lag"), json_text(source, "lagUnit")).text);
    }
    return out.length ? buffer_text(&out) : json_array_size(sources) ? "0" : "-";
}

static const char *memory_cell(const json_t *pipeline, struct arena *arena) {
    int64_t limit = json_count(pipeline, "memoryLimitBytes");
    if (!limit) return "-";
    return arena_printf(arena, "%s of %s", size_text(json_count(pipeline, "memoryBytes")).text, size_text(limit).text);
}

/* The lowest bar is for no rows at all. The last second is not over, so it is left out. */
static const char *sparkline(const json_t *rows_by_second, struct arena *arena) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t seconds = MAX(json_array_size(rows_by_second), 1) - 1, count = seconds / SECONDS_A_BAR;
    int64_t *sums = ARENA_ARRAY(arena, int64_t, count), highest = 1;
    for (size_t i = 0; i < count * SECONDS_A_BAR; i++) {
        sums[i / SECONDS_A_BAR] += json_integer_value(json_array_get(rows_by_second, seconds % SECONDS_A_BAR + i));
        highest = MAX(highest, sums[i / SECONDS_A_BAR]);
    }
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        buffer_append_text(&out, bars[sums[i] <= 0 ? 0 : (size_t)ceil(7.0 * (double)sums[i] / (double)highest)]);
    return buffer_text(&out);
}

static struct line line_of(const json_t *pipeline, struct arena *arena) {
    const char *watermark = json_text(pipeline, "watermark");
    double rate = json_number_value(json_object_get(pipeline, "inputRowsPerSecond"));
    bool has_state = json_is_integer(json_object_get(pipeline, "stateKeys"));
    return (struct line){
        .colour = colour_of(json_text(pipeline, "status")),
        .cells = {
            [NAME] = escaped(json_text(pipeline, "name"), arena),
            [STATUS] = escaped(json_text(pipeline, "status"), arena),
            [BATCH] = count_cell(pipeline, "batchId", arena),
            [RATE] = rate > 0 && rate < 10 ? arena_printf(arena, "%.1f", rate)
                                           : arena_strdup(arena, count_text(llround(rate), NULL).text),
            [TREND] = sparkline(json_object_get(pipeline, "rowsBySecond"), arena),
            [ROWS_IN] = count_cell(pipeline, "numInputRows", arena),
            [ROWS_OUT] = count_cell(pipeline, "numOutputRows", arena),
            [REJECTED] = count_cell(pipeline, "numRejectedRows", arena),
            [LATE] = count_cell(pipeline, "numLateRows", arena),
            [LAG] = lag_cell(json_object_get(pipeline, "sources"), arena),
            [WATERMARK] = *watermark ? arena_printf(arena, "%.*sZ", (int)strcspn(watermark, "."), watermark) : "-",
            [STATE] = has_state
                          ? arena_printf(arena, "%s, %s", count_text(json_count(pipeline, "stateKeys"), "keys").text,
                                         size_text(json_count(pipeline, "stateBytes")).text)
                          : "-",
            [MEMORY] = memory_cell(pipeline, arena),
        }};
}

/* A column that is left out has the width 0. */
static void measure(const struct line *lines, size_t count, struct table_style style, size_t widths[COLUMNS]) {
    size_t total = 0;
    for (size_t column = 0; column < COLUMNS; column++) {
        widths[column] = 0;
        if (column == TREND && !style.sparklines) continue;
        for (size_t i = 0; i < count; i++)
            widths[column] = MAX(widths[column], utf8_length(str_of(lines[i].cells[column])));
        total += widths[column] + GAP;
    }
    for (size_t i = 0; style.columns && total - GAP > style.columns && i < COUNT_OF(dispensable); i++) {
        total -= widths[dispensable[i]] + GAP;
        widths[dispensable[i]] = 0;
    }
}

static void append_line(struct buffer *out, const struct line *line, const size_t widths[COLUMNS], bool colour) {
    int owed = 0; /* Blanks are written only when something follows them. */
    for (size_t column = 0; column < COLUMNS; column++) {
        if (!widths[column]) continue;
        int blanks = (int)(widths[column] - utf8_length(str_of(line->cells[column])));
        bool coloured = colour && line->colour && column == STATUS;
        buffer_printf(out, "%*s%s%s%s", owed + (columns[column].to_the_right ? blanks : 0), "",
                      coloured ? line->colour : "", line->cells[column], coloured ? COLOUR_OFF : "");
        owed = GAP + (columns[column].to_the_right ? 0 : blanks);
    }
    buffer_append_char(out, '\n');
}

static void append_notes(struct buffer *out, const json_t *pipeline, const char *name) {
    const char *problem = json_text(pipeline, "problem");
    if (*problem) buffer_printf(out, "%s: %s\n", name, escaped(problem, out->arena));
    int64_t wait_us = json_count(pipeline, "nextBatchInMs") * US_PER_MS;
    if (wait_us >= NOTED_BATCH_US)
        buffer_printf(out, "%s: small batches are being spaced, and the next starts in %s\n", name,
                      duration_text(wait_us / US_PER_SECOND * US_PER_SECOND).text);
    const json_t *current = json_object_get(pipeline, "currentBatch");
    struct current_batch batch = {.duration_us = json_count(current, "durationMs") * US_PER_MS,
                                  .rows_read = json_count(current, "numRowsRead")};
    if (batch.duration_us < NOTED_BATCH_US) return;
    buffer_printf(out, "%s: ", name);
    current_batch_append(out, batch);
    buffer_append_char(out, '\n');
}

void status_table_append(struct buffer *out, const json_t *pipelines, struct table_style style) {
    AUTO_ARENA struct arena *arena = arena_new();
    size_t count = json_array_size(pipelines), widths[COLUMNS];
    struct line *lines = ARENA_ARRAY(arena, struct line, count + 1);
    for (size_t column = 0; column < COLUMNS; column++) lines[0].cells[column] = columns[column].heading;
    for (size_t i = 0; i < count; i++) lines[i + 1] = line_of(json_array_get(pipelines, i), arena);
    measure(lines, count + 1, style, widths);
    for (size_t i = 0; i <= count; i++) append_line(out, &lines[i], widths, style.colour);

    struct buffer notes = {.arena = arena};
    for (size_t i = 0; i < count; i++) append_notes(&notes, json_array_get(pipelines, i), lines[i + 1].cells[NAME]);
    if (notes.length) buffer_printf(out, "\n%s", buffer_text(&notes));
}

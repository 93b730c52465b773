/* A query. Binding folds its constants, so this also runs the functions. */
#include "tests/fuzz/loading.h"

#define SOURCE                                                                                                         \
    "{type: files, path: in, format: json, watermark: {column: ts, delay: 1s}, schema: 'id INT, i INT, j INT, n INT, " \
    "big BIGINT, x DOUBLE, d DECIMAL(10,2), flag BOOLEAN, s STRING, key STRING, ts TIMESTAMP, day DATE, "              \
    "xs ARRAY<INT>, tags ARRAY<STRING>, m MAP<STRING,INT>, p STRUCT<a INT, b STRING>'}"

static void fuzz(struct str input, struct arena *scratch) {
    static const char *const modes[] = {"append", "update", "complete"};
    struct buffer text = {.arena = scratch};
    buffer_printf(&text,
                  "sources: {events: " SOURCE ", other: " SOURCE "}\n"
                  "tables: {names: {type: files, path: names, format: json, schema: key STRING}}\n"
                  "sinks: {out: {type: console, from: result, mode: %s}}\n"
                  "streams:\n  result:\n    sql: |1\n     ",
                  modes[take_choice(&input, COUNT_OF(modes))]);
    for (size_t i = 0; i < input.length; i++) {
        char next = input.data[i];
        buffer_append_char(&text, next == '\n' || next == '\r' ? ' ' : next);
        if (next == '$') buffer_append_char(&text, ' '); /* No variables. */
    }
    load_pipeline(buffer_str(&text), scratch);
}

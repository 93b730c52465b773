/* What the targets of file formats share. */
#pragma once

#include "connectors/common/formats/inference/drift.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/format_rig.h"

#define SIMPLE_COLUMNS "n INT, s STRING, x DOUBLE, d DECIMAL(20,3), b BOOLEAN, ts TIMESTAMP, day DATE, raw BINARY"
#define ALL_COLUMNS SIMPLE_COLUMNS ", xs ARRAY<BIGINT>, m MAP<STRING,FLOAT>, p STRUCT<a INT, q ARRAY<STRUCT<z STRING>>>"

typedef struct transcript file_reader(const struct decoder *decoder, struct str file);

static void ignore(struct reporter *reporter, enum report_level level, const char *message) {
    (void)reporter, (void)level, (void)message;
}

/* Reads the file as the engine would: again, for as long as it changes the schema. */
static inline const struct decoder *infer_schema(const char *options, struct str file, file_reader *read) {
    struct buffer inferred = {.arena = arena};
    for (int round = 0;; round++) {
        ASSERT(round < 100);
        struct decoder *decoder = decoder_after(options, FRAMING_STREAM, buffer_str(&inferred));
        ASSERT(decoder);
        static struct reporter quiet = {ignore};
        static const struct cancel stopping;
        static const struct connector_context context = {.id = "s", .reporter = &quiet, .stopping = &stopping};
        decoder_open(decoder, &context);
        struct source source = {0};
        decoder_describe_inference(decoder, &source);
        read(decoder, file);
        struct error err;
        inferred = (struct buffer){.arena = arena};
        if (!source.infers_schema || !decoder_infer(decoder, &inferred, &err) || !inferred.length) return decoder;
        buffer_text(&inferred); /* The engine ends it with a NUL. */
    }
}

/* Where a file is cut into ranges must change nothing. */
static inline void fuzz_text_file(struct str input, const char *const *options, size_t count) {
    set_up();
    const char *chosen = options[take_choice(&input, count)];
    size_t range_size = 1 + take_choice(&input, 256);
    const struct decoder *decoder = infer_schema(chosen, input, read_whole);
    struct transcript whole = read_whole(decoder, input), cut = read_in_ranges(decoder, input, range_size, RANGE_LAST);
    /* Without a schema there are no rows to compare: a sample goes to no sink. */
    ASSERT((decoder->drift && decoder->drift->sampling) || strcmp(whole.rows, cut.rows) == 0);
    tear_down();
}

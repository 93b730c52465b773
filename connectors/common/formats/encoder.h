/* Columns to bytes, for every sink. An encoder is read-only, so threads share it. */
#pragma once

#include "connectors/common/formats/compression.h"
#include "connectors/common/formats/format.h"
#include "engine/rescue/rescue.h"

struct encoder {
    const struct format_type *format;
    void *state; /* The format's own. */
    enum framing framing;
    const struct type *schema; /* Of the columns that are written. */
    const size_t *sources;     /* For each, its place in a batch. */
    const struct time_zone *zone;
    struct str header; /* What each file of lines starts with; it may be empty. */
};

/*
 * `format` comes from an OPT_VARIANT row, or is {&json_format} for a sink without that option. Writes the columns i of
 * binding->schema for which written[i] is set; NULL means all. NULL after a diagnostic.
 */
struct encoder *encoder_bind(const struct connector_binding *binding, const struct option_choice *format,
                             const bool *written, enum framing framing);
/*
 * Before encoder_bind, for an inferred schema: narrows binding->schema to what the format can hold, and
 * returns what fits rows to that, or NULL if they need nothing. `rescuer` may be NULL, as may `is_partition`, which
 * marks the columns that are written elsewhere.
 */
const struct fit *encoder_fit(const struct rescuer *rescuer, const struct format_type *format, const bool *is_partition,
                              struct connector_binding *binding);

/* Appends the slots `rows` of the batch, each ended by a newline. */
void encode_lines(const struct encoder *encoder, const struct batch *batch, struct selection rows, struct buffer *out);
/* One message for each of `rows`, in their order and without a newline. A null message has NULL `data`. */
struct str *encode_messages(const struct encoder *encoder, struct arena *arena, const struct batch *batch,
                            struct selection rows);

/*
 * The body of a format's `encode`, inlined so that a row costs no indirect call. `batch` has the columns of
 * encoder->schema. Without `messages` each row is ended by a newline; with them, each gets its row's length.
 * `append_row` returns false for a row whose message is null.
 */
static ALWAYS_INLINE void encode_rows(const struct encoder *encoder, const struct batch *batch, struct buffer *out,
                                      struct str *messages,
                                      bool (*append_row)(const struct encoder *encoder, struct column *const *columns,
                                                         uint32_t row, struct buffer *out)) {
    FOR_EACH_ROW (row, batch->selection) {
        size_t start = out->length;
        bool has_message = append_row(encoder, batch->columns, row, out);
        if (messages)
            messages[row_index] = (struct str){has_message ? "" : NULL, out->length - start};
        else
            buffer_append_char(out, '\n');
    }
}

/* Where the bytes of a micro-batch's files go. Those of each `name` come in order. */
struct file_output {
    bool (*append)(void *context, struct str name, struct str bytes, struct error *err);
    void *context;
};

/* For a format whose files are not lines. A writer makes all the files of one micro-batch. */
struct file_writer_type {
    enum compression compression; /* The default. */
    /* `written` is as for encoder_bind. NULL, with an ERR_CONFIG, if the format cannot hold the columns. */
    const void *(*layout_new)(struct arena *arena, const struct type *schema, const bool *written,
                              enum compression compression, struct error *err);
    void *(*writer_new)(const void *layout, struct file_output output, struct room room);
    /* Any thread: turns `rows` into a part, in the piece's arena. It may reject rows. */
    const void *(*encode)(void *writer, struct piece *piece, const struct batch *batch, struct selection rows);
    /* One thread at a time, in row order: adds a part to the file `name`. */
    bool (*append)(void *writer, struct str name, const void *part, struct error *err);
    /* Completes all files. `pool` may be NULL. */
    bool (*finish)(void *writer, struct pool *pool, struct error *err);
    void (*writer_free)(void *writer);
};

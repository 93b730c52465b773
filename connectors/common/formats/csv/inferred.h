/*
 * What a CSV source has learned of how its values are written, so that a file which does not show that is read like
 * the others. The checkpoint keeps it in a line before the schema's lesson. The first file to show something is news:
 * the batch is run again with it, so neither the order of the files nor the thread count changes a reading.
 */
#pragma once

#include "connectors/common/formats/decoder.h"

struct csv_conventions {
    char decimal_mark;    /* Of files that are not delimited by commas; 0 when unknown. */
    bool is_mark_assumed; /* A number was read with it, but none proves it. */
    bool quotes_all;      /* Even numbers are in quotes, so `""` is null. */
};

/* Takes them off the front of what a checkpoint keeps. */
struct csv_conventions csv_inferred_take(struct str *inferred);
/* Sets rules->lesson, and returns the rest of binding->learned. */
struct str csv_inferred_bind(const struct connector_binding *binding, struct csv_rules *rules);
struct csv_conventions csv_known_conventions(const struct decoder *decoder);
/* Any thread may call it. True when the source has news, so that this batch will be read again. */
bool csv_inferred_note(const struct decoder *decoder, struct csv_conventions conventions, struct input_origin origin);

/* Call it after the schema has set source->learns. */
void csv_inferred_describe(const struct decoder *decoder, struct source *source);
void csv_inferred_reset(const struct decoder *decoder);
/* As decoder_infer, with the schema's part. */
bool csv_infer(const struct decoder *decoder, struct buffer *out, struct error *err);

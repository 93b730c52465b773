/*
 * The conventions that a CSV source has inferred of how its values are written, so that a file which does not show them
 * is read like the others. The checkpoint keeps them in a line before the inferred schema. The first file to show one
 * is a schema change: the batch is run again, so neither the order of the files nor the thread count changes a reading.
 */
#pragma once

#include "connectors/common/formats/csv/options.h"

struct csv_conventions {
    char decimal_mark;    /* Of files that are not delimited by commas; 0 when unknown. */
    bool is_mark_assumed; /* A number was read with it, but none proves it. */
    bool quotes_all;      /* Even numbers are in quotes, so `""` is null. */
};

struct csv_inferred {
    struct csv_conventions known;
    struct str schema; /* The DDL that follows the line. */
    bool will_infer;   /* The engine will call `infer`. */

    pthread_mutex_t lock; /* Guards what follows. */
    struct csv_conventions found;
    uint64_t mark_rank;  /* Lower for a file that proves its mark, and then for an earlier one. */
    struct arena *arena; /* Of the sample's headers. Each `open` resets it. */
    struct sampled_header *headers;
    size_t header_count;
};

/* Takes the line of conventions, if any, off the front of the text that the checkpoint keeps. */
struct csv_conventions csv_inferred_take(struct str *inferred);
/* Sets rules->inferred, and returns the rest of binding->inferred_schema. */
struct str csv_inferred_bind(const struct connector_binding *binding, struct csv_rules *rules);
struct csv_conventions csv_known_conventions(const struct decoder *decoder);
/* Any thread may call it. True when the source has a new convention, so that this batch will be read again. */
bool csv_inferred_note(const struct decoder *decoder, struct csv_conventions conventions, struct input_origin origin);

/* Call it after the schema has set source->infers_schema. */
void csv_inferred_describe(const struct decoder *decoder, struct source *source);
void csv_inferred_reset(struct decoder *decoder, const struct connector_context *context);
/* As decoder_infer, with the schema's part. */
bool csv_infer(const struct decoder *decoder, struct buffer *out, struct error *err);

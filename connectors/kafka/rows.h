/* Fetched records as rows: Spark's columns, or a decoded value with those columns in `_metadata`. */
#pragma once

#include "connectors/common/formats/decoder.h"
#include "connectors/kafka/record.h"

enum tombstones { TOMBSTONES_SKIP, TOMBSTONES_KEEP };

struct row_options {
    struct decoder_options value;
    struct option_choice key_format;
    struct snippet key_schema;
    const struct node *schema_registry;
    enum tombstones tombstones;
};
extern const struct option_def row_option_defs[];

struct row_maker {
    const struct type *schema;
    struct decoder *value, *key; /* NULL for bytes. */
    struct str value_inferred, key_inferred;
    enum tombstones tombstones;
    bool *needed;
    _Atomic int64_t skipped_tombstones;
};

/* False after a diagnostic. */
bool row_maker_bind(struct row_maker *maker, const struct connector_binding *binding,
                    const struct row_options *options);
/* Copies which columns are read, and returns whether the headers are among them. */
bool row_maker_open(struct row_maker *maker, const struct connector_context *context, const bool *needed);
/* These two are decoder_describe_inference and decoder_infer, for the value and the key together. */
void row_maker_describe_inference(const struct row_maker *maker, struct source *source);
bool row_maker_infer(const struct row_maker *maker, struct buffer *inferred, struct error *err);
/* Asks the schema registry for the topic's schemas, where there is none yet. Sets `*has_change` if it has any. */
bool row_maker_consult(const struct row_maker *maker, const char *topic, bool *has_change, struct error *err);
/* Any thread: emits or rejects each of `records`, which live in the piece's arena. */
bool row_maker_emit(struct row_maker *maker, struct piece *piece, const struct buffer *records);

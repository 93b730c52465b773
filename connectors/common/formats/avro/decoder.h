/* Reads Avro under any number of writers' schemas into one set of columns, and infers those from the schemas. */
#pragma once

#include "connectors/common/formats/file_reader.h"

struct avro_decoder; /* The `state` of a decoder. */
struct avro_step;
struct conversion;
struct debezium_avro;

/* As in struct format_type and struct registry_format. */
bool avro_decoder_bind(const struct connector_binding *binding, const struct read_options *options,
                       struct decoder *source);
void avro_decoder_open(struct decoder *source, const struct connector_context *context);
bool avro_decoder_infer(const struct decoder *source, struct buffer *inferred, struct error *err);
bool avro_decode_messages(const struct record_set *messages, struct batch **batch, struct error *err);
bool avro_fetch_schema(const struct decoder *source, const char *topic, bool *has_change, struct error *err);
extern const struct file_reader_type avro_file_reader;

/* How one writer's values become rows. */
struct avro_reading {
    const struct avro_step *step;
    const struct conversion *conversion;
    const struct debezium_avro *changes; /* In place of `conversion`, for change events. */
    size_t growth;                       /* As conversion_growth. */
    const char *mismatch;                /* If set, why every record is rejected. */
    const struct avro_step *whole;       /* For a file's rejects: it reads all fields. NULL if they make no type. */
};

/* As conversion_apply, for what reading->step has read. */
struct batch *avro_reading_convert(const struct avro_reading *reading, struct arena *arena, struct input_origin origin,
                                   struct column *rows, const char **problems);

/*
 * Any thread: the plan for a file's schema, which lasts as long as `arena`. NULL for a schema change, and for a bad
 * schema, which also sets `*problem`.
 */
const struct avro_reading *avro_decoder_plan(struct avro_decoder *decoder, struct arena *arena, struct str schema,
                                             struct input_origin origin, const char **problem);
/* Fills in `named` from a file's schema, if that is a record. */
void avro_decoder_name_columns(const struct avro_decoder *decoder, struct str schema, struct named_columns *named);

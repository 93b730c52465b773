/* Reads Avro under any number of writers' schemas into one set of columns, and learns from those schemas. */
#pragma once

#include "connectors/common/formats/format.h"
#include "connectors/common/formats/registry/client.h"
#include "core/data/batch.h"

struct avro_decoder;
struct avro_step;
struct conversion;
struct debezium_avro;

/*
 * Once `source` has its schema. Messages need a registry, which it takes from binding->node. NULL after a diagnostic.
 * It lives in binding->arena.
 */
struct avro_decoder *avro_decoder_bind(const struct connector_binding *binding, const struct decoder *source,
                                       bool reads_messages);
/* NULL while it has learned no column. */
const struct type *avro_decoder_schema(const struct avro_decoder *decoder);
bool avro_decoder_learns(const struct avro_decoder *decoder);
/* Whether the values are no records, so that the one column is the value itself. */
bool avro_decoder_is_bare(const struct avro_decoder *decoder);
size_t avro_decoder_max_record_size(const struct avro_decoder *decoder);
const struct time_zone *avro_decoder_zone(const struct avro_decoder *decoder);
/* It forgets plans and news, so nothing may be decoding. decoder_select follows, if not all columns are needed. */
void avro_decoder_open(struct avro_decoder *decoder, const struct cancel *stopping);

/*
 * Any thread. As decode_messages, except that strings are views of `messages`, and that it fails when the registry
 * does not answer. `*batch` is NULL when a writer's schema is news. `subject` is that of their topic.
 */
bool avro_decode_messages(struct avro_decoder *decoder, struct arena *arena, const char *subject,
                          const struct str *messages, uint32_t count, struct batch **batch, const char ***failures,
                          struct error *err);

/* While it has no columns: takes the subject's latest schema, if there is one, as news that goes before any other. */
bool avro_decoder_consult(struct avro_decoder *decoder, const char *subject, struct error *err);
/* Whether it has met a schema that changes the columns. Nothing may be decoding. */
bool avro_decoder_has_change(const struct avro_decoder *decoder);
/* As decoder_infer. */
bool avro_decoder_infer(struct avro_decoder *decoder, struct buffer *inferred, struct error *err);

/* How one writer's values become rows. */
struct avro_reading {
    const struct avro_step *step;
    const struct conversion *conversion;
    const struct debezium_avro *changes; /* In place of that, for change events. */
    const char *mismatch;                /* If set, why each of them is rejected. */
    const struct avro_step *whole;       /* For a file's rejects: it reads all fields. NULL if they make no type. */
};

/* As conversion_apply, for what reading->step has read. */
struct batch *avro_reading_convert(const struct avro_reading *reading, struct arena *arena, struct input_origin origin,
                                   struct column *rows, const char ***misfits);

/* For container.c; any thread. It lasts as long as `arena`. NULL for news, or a bad schema's `*problem`. */
const struct avro_reading *avro_decoder_plan(struct avro_decoder *decoder, struct arena *arena, struct str schema,
                                             struct input_origin origin, const char **problem);
/* Fills in `named` from a file's schema, if that is a record. */
void avro_decoder_name_columns(const struct avro_decoder *decoder, struct str schema, struct named_columns *named);

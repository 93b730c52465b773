/* Reads Avro under any number of writers' schemas into one set of columns, and learns from those schemas. */
#pragma once

#include "connectors/formats/avro/registry.h"
#include "core/batch.h"

struct avro_decoder;
struct avro_step;

/*
 * Without `declared` columns it has those of binding->learned. Messages need a registry, which it takes from
 * binding->node. NULL after a diagnostic. It lives in binding->arena.
 */
struct avro_decoder *avro_decoder_bind(const struct connector_binding *binding, const struct type *declared,
                                       bool reads_messages, size_t max_record_size);
/* NULL while it has learned no column. */
const struct type *avro_decoder_schema(const struct avro_decoder *decoder);
bool avro_decoder_learns(const struct avro_decoder *decoder);
/* Whether the values are no records, so that the one column is the value itself. */
bool avro_decoder_is_bare(const struct avro_decoder *decoder);
size_t avro_decoder_max_record_size(const struct avro_decoder *decoder);
/* NULL for files. It has to be opened. */
struct registry *avro_decoder_registry(const struct avro_decoder *decoder);
/* Which columns to fill; NULL for all. Nothing may be decoding. */
void avro_decoder_select(struct avro_decoder *decoder, const bool *needed);

/*
 * Any thread. As decode_messages, except that strings are views of `messages`, and that it returns NULL when the
 * registry does not answer. Without a schema it only takes note of the writers'.
 */
struct batch *avro_decode_messages(struct avro_decoder *decoder, struct arena *arena, const struct str *messages,
                                   uint32_t count, const char ***failures, struct error *err);

/* Takes note of the subject's latest schema, if it has one. */
bool avro_decoder_consult(struct avro_decoder *decoder, const char *subject, struct error *err);
/* Whether a schema that it took note of changes the columns. Nothing may be decoding. */
bool avro_decoder_has_news(const struct avro_decoder *decoder);
/* Appends all that it has learned, with any news, for binding->learned. It is text without control characters but \n.
 */
void avro_decoder_learned(struct avro_decoder *decoder, struct buffer *out);

/* For container.c. Any thread. The plan outlives `arena`, or lives in it. NULL with `*problem` for a bad schema. */
const struct avro_step *avro_decoder_plan(struct avro_decoder *decoder, struct arena *arena, struct str schema,
                                          int64_t rank, const char **problem);
/* What a plan fills, and the batch that shows those columns. */
struct column *avro_decoder_rows(const struct avro_decoder *decoder, struct arena *arena, uint32_t count);
struct batch *avro_decoder_batch(const struct avro_decoder *decoder, struct arena *arena, struct column *rows);

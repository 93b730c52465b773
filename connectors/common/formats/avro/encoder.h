/* Rows as Avro messages in Confluent's wire format, under a schema that is made from the columns. */
#pragma once

#include "connectors/common/formats/registry/client.h"
#include "core/data/column.h"

struct avro_encoder;

/* Takes the registry from binding->node. NULL after a diagnostic. It lives in binding->arena. */
struct avro_encoder *avro_encoder_bind(const struct connector_binding *binding, const struct type *schema);
/* Forgets the ids that it was given. */
void avro_encoder_open(struct avro_encoder *encoder, const struct cancel *stopping);

/* Appends a message, with room for the id. `columns` has one for each field of the schema. */
void avro_append_row(const struct avro_encoder *encoder, struct column *const *columns, uint32_t row,
                     struct buffer *out);
/* Any thread: the schema's id for the values of `topic`, for which it registers the schema when first asked. */
bool avro_encoder_id(struct avro_encoder *encoder, struct str topic, uint32_t *id, struct error *err);
void avro_set_id(char *message, uint32_t id);

/* Rows as Avro messages in Confluent's wire format, under a schema that is made from the columns. */
#pragma once

#include "connectors/common/formats/encoder.h"

/* As in struct format_type and struct registry_format. */
bool avro_encoder_bind(const struct connector_binding *binding, const void *options, struct encoder *base);
void avro_encode(const struct encoder *base, const struct batch *batch, struct buffer *out, struct str *messages);
void avro_encoder_open(const struct encoder *base, const struct cancel *stopping);
bool avro_register_schema(const struct encoder *base, struct str topic, uint32_t *id, struct error *err);
const struct type *avro_latest_schema(const struct encoder *base, struct str topic, struct arena *arena,
                                      struct error *err);

/* The parts of CSV's `format_type` and `record_format` that have files of their own. */
#pragma once

#include "connectors/common/formats/encoder.h"
#include "connectors/common/formats/records/record_format.h"

extern const struct record_format csv_records;

struct str csv_trim_message(struct str message);
const char *csv_frame_message(struct message_framer *framer, struct str text);

bool csv_encoder_bind(const struct connector_binding *binding, const void *options, struct encoder *encoder);
void csv_encode(const struct encoder *encoder, const struct batch *batch, struct buffer *out, struct str *messages);

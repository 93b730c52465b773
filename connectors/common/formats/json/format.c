/* `format: json` */
#include "connectors/common/formats/encoder.h"
#include "connectors/common/formats/json/json.h"
#include "core/json/json_write.h"

static bool bind_encoder(const struct connector_binding *binding, const void *options, struct encoder *encoder) {
    (void)options;
    encoder->state =
        (void *)json_writer_new(binding->arena, encoder->schema, (struct json_style){.zone = binding->zone});
    return true;
}

static bool append_row(const struct encoder *encoder, struct column *const *columns, uint32_t row, struct buffer *out) {
    json_writer_append_row(encoder->state, out, columns, row);
    return true;
}

static void encode(const struct encoder *encoder, const struct batch *batch, struct buffer *out, struct str *messages) {
    if (messages)
        encode_rows(encoder, batch, out, messages, append_row);
    else
        json_writer_append_lines(encoder->state, out, batch);
}

const struct format_type json_format = {
    .name = "json",
    .title = "JSON",
    .capabilities = FORMAT_CASE_SENSITIVE | FORMAT_OMITS_NULLS | FORMAT_CARRIES_CHANGES | FORMAT_WRITES_JSON,
    .spark = {"json", "json", SPARK_JSON},
    .read_doc = "`json` is objects: one a line, over several lines, or in a top-level array.",
    .read_options = (const struct option_def[]){{SCHEMA_OPTIONS}, {ENCODING_OPTIONS}, {RECORD_SIZE_OPTIONS}, {0}},
    .read_options_size = sizeof(struct read_options),
    .records = &json_records,
    .bind_decoder = decoder_bind_schema,
    .write_doc = "`json` is one object a row.",
    .extension = ".json",
    .bind_encoder = bind_encoder,
    .encode = encode,
};

/* `format: avro` */
#include "connectors/common/formats/registry/format.h"
#include "connectors/common/formats/avro/decoder.h"
#include "connectors/common/formats/avro/encoder.h"
#include "connectors/common/formats/avro/schema.h"

static bool takes_name(const char *name, bool is_nested) {
    (void)is_nested;
    return avro_name_is_valid(name);
}

static const struct registry_format registry = {
    .decode = avro_decode_messages,
    .fetch_schema = avro_fetch_schema,
    .open_encoder = avro_encoder_open,
    .register_schema = avro_register_schema,
    .latest_schema = avro_latest_schema,
};

const struct format_type avro_format = {
    .name = "avro",
    .title = "Avro",
    .capabilities = FORMAT_STATES_TYPES | FORMAT_CARRIES_CHANGES | FORMAT_COUNTS_MILLIS,
    .spark = {"avro", .package = "spark-avro"},
    .read_doc = "[`avro`](avro.md) is container files, or messages with a `schema_registry`.",
    .read_options = (const struct option_def[]){{SCHEMA_OPTIONS}, {RECORD_SIZE_OPTIONS}, {0}},
    .read_options_size = sizeof(struct read_options),
    .file_reader = &avro_file_reader,
    .bind_decoder = avro_decoder_bind,
    .open = avro_decoder_open,
    .infer = avro_decoder_infer,
    .write_doc = "[`avro`](avro.md) needs a `schema_registry`.",
    .bind_encoder = avro_encoder_bind,
    .encode = avro_encode,
    .takes_name = takes_name,
    .registry = &registry,
};

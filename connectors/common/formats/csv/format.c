/* `format: csv` */
#include "connectors/common/formats/csv/csv.h"
#include "connectors/common/formats/csv/inferred.h"
#include "core/text/ddl.h"

static bool bind_decoder(const struct connector_binding *binding, const struct read_options *options,
                         struct decoder *decoder) {
    struct csv_rules *rules = decoder->state = ARENA_NEW(binding->arena, struct csv_rules);
    struct connector_binding own = *binding;
    bool good = csv_rules_bind(&own, (const struct csv_read_options *)options, decoder->framing, rules);
    decoder->has_header = rules->has_header || rules->skip_rows;
    struct snippet declared = options->schema;
    if (!declared.text && decoder->framing == FRAMING_MESSAGES)
        return DIAGNOSE_OPTION(
            binding, "format",
            "CSV messages have no header, so they need a schema; add one, such as schema: id BIGINT, name STRING");
    good &= decoder_bind_schema(&own, options, decoder);
    struct pos pos = declared.text ? snippet_pos(declared, 0) : node_pos(binding->node, "schema_hints");
    for (size_t i = 0; decoder->schema && i < decoder->schema->field_count; i++) {
        struct field field = decoder->schema->fields[i];
        if (type_is_nested(field.type))
            good = diagnose(binding->diagnostics, pos,
                            "CSV cannot hold column '%s' of type %s; read it as STRING, then use from_json or split",
                            field.name, ddl_type_text(binding->arena, field.type));
    }
    return good;
}

const struct format_type csv_format = {
    .name = "csv",
    .title = "CSV",
    .capabilities = FORMAT_DELIMITED | FORMAT_HIDES_TRUNCATION,
    .spark = {"csv", "csv", SPARK_CSV},
    .read_doc = "`csv` is RFC 4180.",
    .read_options = (const struct option_def[]){{SCHEMA_OPTIONS},
                                                {ENCODING_OPTIONS},
                                                {RECORD_SIZE_OPTIONS},
                                                {"CSV", OPT_GROUP, .table = csv_read_option_defs},
                                                {0}},
    .read_options_size = sizeof(struct csv_read_options),
    .records = &csv_records,
    .bind_decoder = bind_decoder,
    .open = csv_inferred_reset,
    .describe_inference = csv_inferred_describe,
    .infer = csv_infer,
    .write_doc = "`csv` is RFC 4180, with null as an empty cell and the empty string as `\"\"`; it takes no nested or "
                 "`BINARY` column.",
    .write_options = (const struct option_def[]){{"CSV", OPT_GROUP, .table = csv_write_option_defs}, {0}},
    .write_options_size = sizeof(struct csv_write_options),
    .extension = ".csv",
    .bind_encoder = csv_encoder_bind,
    .encode = csv_encode,
};

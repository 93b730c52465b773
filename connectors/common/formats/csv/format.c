/* `format: csv` */
#include "connectors/common/formats/csv/inferred.h"
#include "connectors/common/formats/csv/read.h"
#include "connectors/common/formats/csv/write.h"
#include "connectors/common/formats/encoder.h"
#include "core/text/ddl.h"

static bool bind_decoder(const struct connector_binding *binding, const struct read_options *options,
                         struct decoder *decoder) {
    struct csv_rules *rules = decoder->state = ARENA_NEW(binding->arena, struct csv_rules);
    struct connector_binding own = *binding;
    bool good = csv_rules_bind(&own, (const struct csv_read_options *)options, decoder->framing, rules);
    decoder->has_header = rules->has_header || rules->skip_rows;
    struct snippet declared = options->schema;
    if (!declared.text && decoder->framing == FRAMING_MESSAGES)
        return diagnose(
            binding->diagnostics, node_pos(binding->node, "format"),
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

static bool check_csv_columns(const struct connector_binding *binding, const struct type *schema) {
    /* A column that the data brings must not stop the pipeline, so it is written as JSON or base64. */
    if (binding->schema_is_inferred) return true;
    bool good = true;
    for (size_t i = 0; i < schema->field_count; i++) {
        struct field field = schema->fields[i];
        if (!type_is_nested(field.type) && field.type->id != TYPE_BINARY) continue;
        good = diagnose(binding->diagnostics, node_pos(binding->node, "format"),
                        "CSV cannot hold column '%s' of type %s; %s, or use format: json", field.name,
                        ddl_type_text(binding->arena, field.type),
                        field.type->id == TYPE_BINARY   ? "turn it into text with base64 or a cast"
                        : field.type->id == TYPE_STRUCT ? "select its fields or turn it into text with to_json"
                                                        : "turn it into text with to_json");
    }
    return good;
}

static bool bind_encoder(const struct connector_binding *binding, const void *own, struct encoder *encoder) {
    const struct csv_write_options *options = own;
    struct csv_style *style = encoder->state = ARENA_NEW(binding->arena, struct csv_style);
    *style = (struct csv_style){.zone = binding->zone, .escape_formulas = options->escape_formulas};
    bool good = check_csv_columns(binding, encoder->schema);
    if (!csv_dialect_bind(binding, &options->dialect, &style->dialect) ||
        !csv_check_header(binding, binding->node, &options->dialect, encoder->framing))
        return false;
    if (!style->dialect.quote)
        return diagnose(binding->diagnostics, node_pos(binding->node, "quote"),
                        "quote cannot be empty: a cell that holds the delimiter could not be written");
    if (options->dialect.header && encoder->framing == FRAMING_STREAM) {
        struct buffer header = {.arena = binding->arena};
        csv_append_header(style, encoder->schema, &header);
        encoder->header = buffer_str(&header);
        style->header = (struct str){header.data, header.length - 1};
    }
    return good;
}

static bool append_row(const struct encoder *encoder, struct column *const *columns, uint32_t row, struct buffer *out) {
    csv_append_row(encoder->state, columns, encoder->schema->field_count, row, out);
    return true;
}

static void encode(const struct encoder *encoder, const struct batch *batch, struct buffer *out, struct str *messages) {
    encode_rows(encoder, batch, out, messages, append_row);
}

const struct format_type csv_format = {
    .name = "csv",
    .title = "CSV",
    .capabilities = FORMAT_DELIMITED | FORMAT_HIDES_TRUNCATION,
    .spark_name = "csv",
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
    .bind_encoder = bind_encoder,
    .encode = encode,
};

/* `format: text`: each line is one STRING. */
#include "connectors/common/formats/encoder.h"
#include "connectors/common/formats/records/record_format.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"
#include "core/values/value_text.h"

/* Reading */

static bool decode(struct record_set *set) {
    records_check_utf8(set);
    const struct record_set own = *set; /* A copy, which the stores below cannot alias. */
    struct column *value = own.rows->children;
    for (uint32_t i = 0, count = own.rows->type->field_count ? own.count : 0; i < count; i++)
        if (own.records[i].data && !own.failures[i]) column_set_str(value, i, own.records[i]);
    return true;
}

static const struct record_format records = {.decode = decode, LINE_FRAMING};

/* Writing */

static bool bind_encoder(const struct connector_binding *binding, const void *options, struct encoder *encoder) {
    (void)options;
    const struct type *schema = encoder->schema;
    if (schema->field_count == 1 && (schema->fields[0].type->id == TYPE_STRING || binding->schema_is_inferred))
        return true;
    return DIAGNOSE_OPTION(binding, "format",
                           "format text writes one STRING column, but gets %s; select one, or use format: json or csv",
                           ddl_schema_text(binding->arena, schema));
}

static bool append_row(const struct encoder *encoder, struct column *const *columns, uint32_t row, struct buffer *out) {
    if (!columns[0]->valid[row]) return false;
    if (type_is_nested(columns[0]->type))
        json_append_value(out, columns[0], row, (struct json_style){.zone = encoder->zone});
    else
        value_text_append(out, columns[0], row, encoder->zone);
    return true;
}

static void encode(const struct encoder *encoder, const struct batch *batch, struct buffer *out, struct str *messages) {
    encode_rows(encoder, batch, out, messages, append_row);
}

/* Text is one column, so columns that inference adds later are left out. An input with rescued data stays as it is. */
static const struct type *text_columns(const struct rescuer *rescuer, struct arena *arena, const struct type *input,
                                       const enum column_need *needs) {
    struct field *fields = NULL;
    size_t count = 0;
    bool has_text = false;
    for (size_t i = 0; i < input->field_count; i++) {
        const struct field *field = &input->fields[i];
        if (field->is_rescued_data) return input;
        if (has_text && needs[i] == NEED_NOTHING && name_is_inferred(rescuer->inferred_columns, field->name)) continue;
        has_text |= needs[i] == NEED_NOTHING;
        ARENA_PUSH(arena, fields, count, *field);
    }
    return type_struct(arena, fields, count);
}

static const char *advise_other_format(const void *context, struct arena *arena, const struct misfit *misfit) {
    (void)context;
    (void)arena;
    (void)misfit;
    return "use format json or csv, since text is one column";
}

static const struct fit *fit(const struct rescuer *rescuer, const struct target_rules *rules,
                             struct connector_binding *binding) {
    const enum column_need *needs = rules->needs;
    const struct type *input = binding->schema;
    binding->schema = text_columns(rescuer, binding->arena, input, needs);
    return fit_new(binding->arena,
                   &(struct fit_rules){rescuer, input, binding->schema, needs, .advise = advise_other_format});
}

const struct format_type text_format = {
    .name = "text",
    .title = "text",
    .capabilities = FORMAT_HIDES_TRUNCATION,
    .spark = {"text", "text", SPARK_TEXT},
    .read_doc = "`text` gives each line as the column `value`.",
    .read_options = (const struct option_def[]){{ENCODING_OPTIONS}, {RECORD_SIZE_OPTIONS}, {0}},
    .read_options_size = sizeof(struct read_options),
    .columns = "value STRING",
    .records = &records,
    .write_doc = "`text` writes a single `STRING` column as it is.",
    .extension = ".txt",
    .bind_encoder = bind_encoder,
    .encode = encode,
    .fit = fit,
};

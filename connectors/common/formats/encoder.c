/* Rows as JSON lines, CSV, text or Avro. */
#include "connectors/common/formats/avro/encoder.h"
#include "connectors/common/formats/csv/write.h"
#include "connectors/common/formats/format.h"
#include "core/base/memory.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"
#include "core/values/value_text.h"

#define AT(member) offsetof(struct encoder_options, member)

const struct option_def encoder_option_defs[] = {
    {"format", OPT_CHOICE, AT(format), .fallback = "json", .choices = format_names,
     .doc = "`json` is one object a row. `csv` is RFC 4180, with null as an empty cell and the empty string as `\"\"`; "
            "it takes no nested or `BINARY` column. `text` writes a single `STRING` column as it is. "
            "[`avro`](avro.md) is for Kafka alone, and [`parquet`](parquet.md) for files."},
    {"header", OPT_BOOL, AT(csv.header), .fallback = "true",
     .doc = "CSV: each file starts with the names of its columns. Messages have no header."},
    {"delimiter", OPT_STRING, AT(csv.delimiter),
     .doc = "CSV: one or more characters between cells, or `tab`; `,` by default."},
    {"quote", OPT_STRING, AT(csv.quote), .doc = "CSV: the character around a cell that needs it; `\"` by default."},
    {"escape", OPT_STRING, AT(csv.escape),
     .doc = "CSV: the character before a quote inside quotes. By default the quote is doubled."},
    {"decimal_mark", OPT_STRING, AT(csv.decimal_mark), .doc = "CSV: `.` (the default) or `,`."},
    {"escape_formulas", OPT_BOOL, AT(escape_formulas), .fallback = "true",
     .doc =
         "CSV: puts `'` before text that starts with `=`, `+`, `-`, `@`, a tab or a carriage return, so that it stays "
         "text in a spreadsheet. Numbers are untouched."},
    {0},
};

static const char *const csv_option_names[] = {
    "header", "delimiter", "quote", "escape", "decimal_mark", "escape_formulas", NULL,
};

struct encoder {
    enum format_id format;
    const struct type *schema; /* Of the columns that are written. */
    const size_t *sources;     /* For each, its place in a batch. */
    const struct time_zone *zone;
    const struct json_writer *json;
    struct avro_encoder *avro;
    struct csv_style csv;
    struct str header;
};

static void choose_columns(const struct connector_binding *binding, const bool *written, struct encoder *encoder) {
    const struct type *schema = binding->schema;
    struct field *fields = ARENA_ARRAY(binding->arena, struct field, schema->field_count);
    size_t *sources = ARENA_ARRAY(binding->arena, size_t, schema->field_count), count = 0;
    for (size_t i = 0; i < schema->field_count; i++) {
        if (written && !written[i]) continue;
        fields[count] = schema->fields[i];
        sources[count++] = i;
    }
    encoder->schema = type_struct(binding->arena, fields, count);
    encoder->sources = sources;
}

static struct pos option_pos(const struct connector_binding *binding, const char *name) {
    return binding->node ? node_pos(binding->node, name) : (struct pos){0};
}

static bool check_csv_columns(const struct connector_binding *binding, const struct type *schema) {
    /* A column that the data brings must not stop the pipeline, so it is written as JSON or base64. */
    if (binding->schema_is_inferred) return true;
    bool good = true;
    for (size_t i = 0; i < schema->field_count; i++) {
        struct field field = schema->fields[i];
        if (!type_is_nested(field.type) && field.type->id != TYPE_BINARY) continue;
        good = diagnose(binding->diagnostics, option_pos(binding, "format"),
                        "CSV cannot hold column '%s' of type %s; %s, or use format: json", field.name,
                        ddl_type_text(binding->arena, field.type),
                        field.type->id == TYPE_BINARY   ? "turn it into text with base64 or a cast"
                        : field.type->id == TYPE_STRUCT ? "select its fields or turn it into text with to_json"
                                                        : "turn it into text with to_json");
    }
    return good;
}

static bool bind_csv(const struct connector_binding *binding, const struct encoder_options *options,
                     enum framing framing, struct encoder *encoder) {
    encoder->csv = (struct csv_style){.zone = binding->zone, .escape_formulas = options->escape_formulas};
    bool good = check_csv_columns(binding, encoder->schema);
    if (!csv_dialect_bind(binding, &options->csv, framing, &encoder->csv.dialect)) return false;
    if (!encoder->csv.dialect.quote)
        return diagnose(binding->diagnostics, option_pos(binding, "quote"),
                        "quote cannot be empty: a cell that holds the delimiter could not be written");
    if (options->csv.header && framing == FRAMING_STREAM) {
        struct buffer header = {.arena = binding->arena};
        csv_append_header(&encoder->csv, encoder->schema, &header);
        encoder->header = buffer_str(&header);
        encoder->csv.header = (struct str){header.data, header.length - 1};
    }
    return good;
}

static bool bind_text(const struct connector_binding *binding, const struct type *schema) {
    if (schema->field_count == 1 && (schema->fields[0].type->id == TYPE_STRING || binding->schema_is_inferred))
        return true;
    return diagnose(binding->diagnostics, option_pos(binding, "format"),
                    "format text writes one STRING column, but gets %s; select one, or use format: json or csv",
                    ddl_schema_text(binding->arena, schema));
}

static bool bind_avro(const struct connector_binding *binding, enum framing framing, struct encoder *encoder) {
    if (framing != FRAMING_MESSAGES)
        return diagnose(binding->diagnostics, option_pos(binding, "format"),
                        "only a kafka sink writes Avro; use format: json, csv, text or parquet");
    encoder->avro = avro_encoder_bind(binding, encoder->schema);
    return encoder->avro != NULL;
}

struct encoder *encoder_bind(const struct connector_binding *binding, const struct encoder_options *options,
                             const bool *written, enum framing framing) {
    struct encoder *encoder = ARENA_NEW(binding->arena, struct encoder);
    encoder->format = options->format;
    encoder->zone = binding->zone;
    choose_columns(binding, written, encoder);
    if (options->format == FORMAT_CSV) return bind_csv(binding, options, framing, encoder) ? encoder : NULL;
    bool good = refuse_foreign_options(binding, csv_option_names, "csv", options->format);
    if (options->format == FORMAT_TEXT)
        good &= bind_text(binding, encoder->schema);
    else if (options->format == FORMAT_PARQUET)
        good &= framing == FRAMING_STREAM || diagnose(binding->diagnostics, option_pos(binding, "format"),
                                                      "only a files sink writes Parquet; choose another format");
    else if (options->format == FORMAT_AVRO)
        good &= bind_avro(binding, framing, encoder);
    else
        encoder->json = json_writer_new(binding->arena, encoder->schema, (struct json_style){.zone = binding->zone});
    return good ? encoder : NULL;
}

struct avro_encoder *encoder_avro(const struct encoder *encoder) {
    return encoder->avro;
}

const char *encoder_extension(const struct encoder *encoder) {
    static const char *const extensions[] = {
        [FORMAT_JSON] = ".json", [FORMAT_CSV] = ".csv", [FORMAT_TEXT] = ".txt", [FORMAT_PARQUET] = ".parquet"};
    return extensions[encoder->format];
}

struct str encoder_header(const struct encoder *encoder) {
    return encoder->header;
}

/* The caller frees it. */
static struct column **written_columns(const struct encoder *encoder, const struct batch *batch) {
    struct column **columns = mem_alloc((encoder->schema->field_count + 1) * sizeof(struct column *));
    for (size_t i = 0; i < encoder->schema->field_count; i++) columns[i] = batch->columns[encoder->sources[i]];
    return columns;
}

static void append_line(const struct encoder *encoder, const struct column *column, uint32_t row, struct buffer *out) {
    if (!column->valid[row]) return;
    if (type_is_nested(column->type))
        json_append_value(out, column, row, (struct json_style){.zone = encoder->zone});
    else
        value_text_append(out, column, row, encoder->zone);
}

static void append_row(const struct encoder *encoder, struct column *const *columns, uint32_t row, struct buffer *out) {
    switch (encoder->format) {
    case FORMAT_JSON: json_writer_append_row(encoder->json, out, columns, row); break;
    case FORMAT_CSV: csv_append_row(&encoder->csv, columns, encoder->schema->field_count, row, out); break;
    case FORMAT_PARQUET: ASSERT(false); break;
    case FORMAT_AVRO: avro_append_row(encoder->avro, columns, row, out); break;
    case FORMAT_TEXT: append_line(encoder, columns[0], row, out); break;
    }
}

void encode_lines(const struct encoder *encoder, const struct batch *batch, struct selection rows, struct buffer *out) {
    AUTO_FREE struct column **columns = written_columns(encoder, batch);
    if (encoder->format == FORMAT_JSON) {
        struct batch chosen = {.schema = encoder->schema, .columns = columns, .size = batch->size, .selection = rows};
        json_writer_append_lines(encoder->json, out, &chosen);
        return;
    }
    FOR_EACH_ROW (row, rows) {
        append_row(encoder, columns, row, out);
        buffer_append_char(out, '\n');
    }
}

struct str *encode_messages(const struct encoder *encoder, struct arena *arena, const struct batch *batch,
                            struct selection rows) {
    AUTO_FREE struct column **columns = written_columns(encoder, batch);
    struct str *messages = ARENA_ARRAY(arena, struct str, rows.count);
    struct buffer out = {.arena = arena};
    for (uint32_t i = 0; i < rows.count; i++) {
        size_t start = out.length;
        append_row(encoder, columns, rows.rows[i], &out);
        messages[i].length = out.length - start;
    }
    const char *at = buffer_text(&out);
    for (uint32_t i = 0; i < rows.count; at += messages[i++].length)
        if (encoder->format != FORMAT_TEXT || columns[0]->valid[rows.rows[i]]) messages[i].data = at;
    return messages;
}

/* The options of reading, their checks, and the decoder that they bind. */
#include "connectors/formats/decoder.h"

#include "connectors/formats/avro/decoder.h"
#include "connectors/formats/drift.h"
#include "connectors/formats/encoding.h"
#include "connectors/formats/notices.h"
#include "connectors/formats/parquet/decoder.h"
#include "core/ddl.h"

#define AT(member) offsetof(struct decoder_options, member)

const struct option_def decoder_option_defs[] = {
    {"format", OPT_CHOICE, AT(format), .choices = format_names,
     .doc = "`json` is objects: one a line, over several lines, or in a top-level array. `csv` is RFC 4180, and "
            "`text` gives each line as the column `value`. Files may be compressed with gzip or zstd. "
            "[`avro`](avro.md) is container files, or messages with a `schema_registry`. "
            "[`parquet`](parquet.md) is for files alone."},
    {"schema", OPT_SNIPPET, AT(schema),
     .doc = "The columns, in Spark's DDL: `id BIGINT, ts TIMESTAMP`. Without it they are [inferred](schemas.md). A "
            "JSON key must have "
            "its column's letter case, as in Spark; a CSV header need not. A column that the data lacks is null."},
    {"timestamp_format", OPT_SNIPPET, AT(timestamp_format),
     .doc = "A pattern such as `dd/MM/yyyy HH:mm:ss`, or `epoch_seconds`, `epoch_millis` or `epoch_micros`. "
            "By default, text like `2026-03-01T12:00:00Z` or a number of seconds."},
    {"date_format", OPT_SNIPPET, AT(date_format),
     .doc = "The same for dates. By default, text like `2026-03-01` or `1 Mar 2026`."},
    {"time_zone", OPT_SNIPPET, AT(time_zone), .doc = "The zone of times that name none. By default, the pipeline's."},
    {"encoding", OPT_STRING, AT(encoding), .fallback = "UTF-8",
     .doc = "Such as `windows-1252`, `UTF-16LE` or `Shift_JIS`; `iconv -l` lists them. A file's byte-order mark "
            "overrules it."},
    {"max_record_size", OPT_SIZE, AT(max_record_size), .fallback = "16 MiB", .min = 1, .max = 1 << 30,
     .doc = "A longer record is rejected, and only its start is kept."},
    {"header", OPT_BOOL, AT(csv.header), .fallback = "true",
     .doc = "CSV: each file starts with the names of its columns, in any order. Without a header, and in messages, "
            "cells are in the schema's order."},
    {"delimiter", OPT_STRING, AT(csv.delimiter),
     .doc = "CSV: the character between cells, or `tab`. By default a comma, semicolon, tab or `|`, as each file's "
            "header shows; a comma where there is no header."},
    {"quote", OPT_STRING, AT(csv.quote),
     .doc = "CSV: the character around a cell that holds a delimiter or a line break; `\"` by default, `''` for none."},
    {"escape", OPT_STRING, AT(csv.escape),
     .doc = "CSV: the character before a quote inside quotes. By default the quote is doubled; Spark writes `\\`."},
    {"skip_rows", OPT_INT, AT(skip_rows),
     .doc = "CSV: lines to pass over at the top of each file. By default, a title above the header is detected."},
    {"decimal_mark", OPT_STRING, AT(csv.decimal_mark),
     .doc = "CSV: `.` or `,`. By default a point, unless a file that is not delimited by commas shows decimal commas."},
    {"null_values", OPT_NODE, AT(null_values),
     .doc = "CSV: a text, or a list of them, that means null when it is not in quotes. An empty cell always does, "
            "and listing `''` makes `\"\"` null too. By default, `NULL`, `NA` and the like are null in a column that "
            "is no `STRING`."},
    {"Inference and evolution", OPT_GROUP, AT(evolution), .table = evolution_option_defs},
    {0},
};

static const char *const csv_option_names[] = {
    "header", "delimiter", "quote", "escape", "skip_rows", "decimal_mark", "null_values", NULL,
};
static const char *const typed_option_names[] = {
    "schema",           "timestamp_format",    "date_format", "time_zone", "schema_hints",
    "schema_evolution", "rescued_data_column", "max_columns", NULL};

static bool refuse_options(const struct connector_binding *binding, const struct option_def *table) {
    bool good = true;
    for (const struct option_def *def = table; def->name; def++)
        if (def->type == OPT_GROUP)
            good &= refuse_options(binding, def->table);
        else if (node_get(binding->node, def->name))
            good = diagnose(binding->diagnostics, node_pos(binding->node, def->name),
                            "%s needs a format; add format: json, csv, text or avro", def->name);
    return good;
}

bool decoder_refuse_options(const struct connector_binding *binding) {
    return refuse_options(binding, decoder_option_defs);
}

/* Sets `*schema` to NULL when the option is not given. False after a diagnostic. */
static bool parse_declared(const struct connector_binding *binding, struct snippet text, const struct type **schema) {
    struct error err;
    *schema = text.text ? ddl_parse_schema(text, binding->arena, &err) : NULL;
    return !text.text || *schema || diagnose_error(binding->diagnostics, &err);
}

static bool bind_schema(const struct connector_binding *binding, const struct decoder_options *options,
                        enum framing framing, struct decoder *decoder) {
    struct snippet text = options->schema;
    if (!text.text && decoder->format == FORMAT_CSV && framing == FRAMING_MESSAGES)
        return diagnose(
            binding->diagnostics, node_pos(binding->node, "format"),
            "CSV messages have no header, so they need a schema; add one, such as schema: id BIGINT, name STRING");
    if (!parse_declared(binding, text, &decoder->schema) || !drift_bind(binding, &options->evolution, decoder))
        return false;
    struct pos pos = text.text ? snippet_pos(text, 0) : node_pos(binding->node, "schema_hints");
    bool good = true;
    for (size_t i = 0; i < decoder->schema->field_count && decoder->format == FORMAT_CSV; i++) {
        struct field field = decoder->schema->fields[i];
        if (type_is_nested(field.type))
            good = diagnose(binding->diagnostics, pos,
                            "CSV cannot hold column '%s' of type %s; read it as STRING, then use from_json or split",
                            field.name, ddl_type_text(binding->arena, field.type));
    }
    return good;
}

static bool bind_spelling(const struct connector_binding *binding, struct snippet text,
                          const struct time_spelling **spelling) {
    if (!text.text) return true;
    struct error err;
    *spelling = time_spelling_parse(text, binding->arena, &err);
    return *spelling || diagnose_error(binding->diagnostics, &err);
}

static bool bind_rules(const struct connector_binding *binding, const struct decoder_options *options,
                       struct value_rules *rules) {
    bool good = bind_spelling(binding, options->timestamp_format, &rules->timestamp);
    good &= bind_spelling(binding, options->date_format, &rules->date);
    rules->zone = binding->zone;
    if (!options->time_zone.text) return good;
    struct error err;
    rules->zone = time_zone_require(str_of(options->time_zone.text), ERR_CONFIG, &err);
    if (rules->zone) return good;
    err.pos = node_pos(binding->node, "time_zone");
    return diagnose_error(binding->diagnostics, &err);
}

static bool add_null_value(const struct connector_binding *binding, const struct node *node, struct decoder *decoder) {
    if (node->kind == NODE_NULL)
        return diagnose(binding->diagnostics, node->pos, "YAML reads this as nothing; put it in quotes, as 'NULL'");
    if (node->kind != NODE_SCALAR)
        return diagnose(binding->diagnostics, node->pos, "null_values takes a text or a list of texts, not %s",
                        node_kind_name(node));
    ARENA_PUSH(binding->arena, decoder->null_values, decoder->null_value_count, str_of(node->scalar.text));
    return true;
}

static bool bind_csv(const struct connector_binding *binding, const struct decoder_options *options,
                     enum framing framing, struct decoder *decoder) {
    bool good = csv_dialect_bind(binding, &options->csv, framing, &decoder->dialect);
    decoder->has_header = options->csv.header && framing != FRAMING_MESSAGES;
    decoder->detects_delimiter = decoder->has_header && !options->csv.delimiter;
    decoder->detects_title = decoder->has_header && !node_get(binding->node, "skip_rows");
    decoder->detects_decimal_mark = decoder->has_header && framing == FRAMING_STREAM && !options->csv.decimal_mark;
    decoder->detects_nulls = !node_get(binding->node, "null_values");
    decoder->detects_quoting = decoder->detects_nulls && framing == FRAMING_STREAM;
    decoder->skip_rows = options->skip_rows;
    if (framing == FRAMING_MESSAGES && options->skip_rows)
        good = diagnose(binding->diagnostics, node_pos(binding->node, "skip_rows"),
                        "a message holds one record, so there are no rows to skip; remove skip_rows");
    const struct node *nulls = node_get(binding->node, "null_values");
    if (nulls && nulls->kind != NODE_LIST) return add_null_value(binding, nulls, decoder) && good;
    for (size_t i = 0; nulls && i < nulls->count; i++)
        good &= add_null_value(binding, nulls->entries[i].value, decoder);
    return good;
}

static bool bind_encoding(const struct connector_binding *binding, const char *name, struct decoder *decoder) {
    if (!name || encoding_is_utf8(name)) return true;
    decoder->encoding = name;
    return encoding_is_known(name) ||
           diagnose(binding->diagnostics, node_pos(binding->node, "encoding"),
                    "unknown encoding '%s'; use a name that `iconv -l` lists, such as windows-1252 or UTF-16LE", name);
}

/* For a format whose data has types of its own: of typed_option_names it takes `schema` alone. */
static bool refuse_typing_options(const struct connector_binding *binding, enum format_id format) {
    return refuse_foreign_options(binding, typed_option_names + 1, "json or csv", format);
}

static bool bind_avro(const struct connector_binding *binding, struct snippet text, enum framing framing,
                      struct decoder *decoder) {
    bool good = refuse_typing_options(binding, FORMAT_AVRO);
    good &= refuse_foreign_options(binding, (const char *const[]){"encoding", NULL}, "json, csv or text", FORMAT_AVRO);
    const struct type *declared;
    if (!parse_declared(binding, text, &declared)) return false;
    decoder->avro = avro_decoder_bind(binding, declared, framing == FRAMING_MESSAGES, decoder->max_record_size);
    if (!decoder->avro) return false;
    decoder->schema = avro_decoder_schema(decoder->avro);
    if (!decoder->schema) decoder->schema = type_struct(binding->arena, &(struct field){0}, 0);
    return good;
}

static bool bind_parquet(const struct connector_binding *binding, struct snippet text, enum framing framing,
                         struct decoder *decoder) {
    if (framing == FRAMING_MESSAGES)
        return diagnose(binding->diagnostics, node_pos(binding->node, "format"),
                        "Parquet is a format of files, not of messages; use json, csv, text or avro");
    static const char *const text_option_names[] = {"encoding", "max_record_size", NULL};
    bool good = refuse_typing_options(binding, FORMAT_PARQUET);
    good &= refuse_foreign_options(binding, text_option_names, "json, csv or text", FORMAT_PARQUET);
    const struct type *declared;
    if (!parse_declared(binding, text, &declared)) return false;
    decoder->parquet = parquet_decoder_bind(binding, declared);
    if (decoder->parquet) decoder->schema = parquet_decoder_schema(decoder->parquet);
    return good && decoder->parquet;
}

struct decoder *decoder_bind(const struct connector_binding *binding, const struct decoder_options *options,
                             enum framing framing) {
    if (!node_get(binding->node, "format")) {
        diagnose(binding->diagnostics, node_pos(binding->node, "format"),
                 "'%s' needs a format; add format: json, csv, text%s or avro", binding->name,
                 framing != FRAMING_MESSAGES ? ", parquet" : "");
        return NULL;
    }
    struct decoder *decoder = ARENA_NEW(binding->arena, struct decoder);
    decoder->format = options->format;
    decoder->max_record_size = (size_t)options->max_record_size;
    decoder->arena = binding->arena;
    decoder->owner = arena_printf(binding->arena, "%s '%s'", binding->is_table ? "table" : "source", binding->name);
    decoder->notices = ARENA_NEW(binding->arena, struct notices);
    bool good = options->format == FORMAT_CSV
                    ? bind_csv(binding, options, framing, decoder)
                    : refuse_foreign_options(binding, csv_option_names, "csv", options->format);
    good &= bind_encoding(binding, options->encoding, decoder);
    if (options->format == FORMAT_TEXT) {
        good &= refuse_foreign_options(binding, typed_option_names, "json or csv", FORMAT_TEXT);
        decoder->schema = type_struct(binding->arena, &(struct field){"value", type_of(TYPE_STRING)}, 1);
    } else if (options->format == FORMAT_PARQUET) {
        good &= bind_parquet(binding, options->schema, framing, decoder);
    } else if (options->format == FORMAT_AVRO) {
        good &= bind_avro(binding, options->schema, framing, decoder);
    } else {
        good &= bind_schema(binding, options, framing, decoder);
        good &= bind_rules(binding, options, &decoder->rules);
    }
    decoder->needed = decoder->schema;
    if (!decoder->output) decoder->output = decoder->schema;
    return good ? decoder : NULL;
}

const struct type *decoder_schema(const struct decoder *decoder) { return decoder->output; }
enum format_id decoder_format(const struct decoder *decoder) { return decoder->format; }
struct avro_decoder *decoder_avro(const struct decoder *decoder) {
    return decoder->avro;
}
struct parquet_decoder *decoder_parquet(const struct decoder *decoder) {
    return decoder->parquet;
}

void decoder_open(struct decoder *decoder, const struct connector_context *context) {
    decoder->reporter = context->reporter;
    if (decoder->avro) avro_decoder_open(decoder->avro, context->stopping);
    if (decoder->drift) drift_forget_news(decoder->drift);
}

void decoder_select(struct decoder *decoder, const bool *needed) {
    if (decoder->parquet) {
        parquet_decoder_select(decoder->parquet, needed);
        return;
    }
    if (decoder->avro) {
        avro_decoder_select(decoder->avro, needed);
        return;
    }
    /* Any column may have something to rescue or to learn, so all are converted. */
    if (decoder->drift) {
        bytes_put(decoder->drift->wanted, needed, decoder->schema->field_count * sizeof(*needed));
        return;
    }
    AUTO_ARENA struct arena *scratch = arena_new();
    struct field *fields = ARENA_ARRAY(scratch, struct field, decoder->schema->field_count);
    size_t count = 0;
    for (size_t i = 0; i < decoder->schema->field_count; i++)
        if (needed[i]) fields[count++] = decoder->schema->fields[i];
    /* A pipeline that keeps reopening must not fill its arena. */
    if (!type_equal(type_struct(scratch, fields, count), decoder->needed))
        decoder->needed = type_struct(decoder->arena, fields, count);
}

/* The options of reading, their checks, and the decoder that they bind. */
#include "connectors/common/formats/decoder.h"

#include "connectors/common/formats/avro/decoder.h"
#include "connectors/common/formats/avro/inferred.h"
#include "connectors/common/formats/csv/inferred.h"
#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/notices.h"
#include "connectors/common/formats/records/encoding.h"
#include "core/data/unavailable.h"
#include "core/text/ddl.h"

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
    {"Times", OPT_GROUP, AT(times), .table = time_option_defs},
    {"encoding", OPT_STRING, AT(encoding), .fallback = "UTF-8",
     .doc = "Such as `windows-1252`, `UTF-16LE` or `Shift_JIS`; `iconv -l` lists them. A file's byte-order mark "
            "overrules it."},
    {"max_record_size", OPT_SIZE, AT(max_record_size), .fallback = "16 MiB", .min = 1, .max = 1 << 30,
     .doc = "A longer record is rejected, and only its start is kept."},
    {"CSV", OPT_GROUP, AT(csv), .table = csv_read_option_defs},
    {"Inference and evolution", OPT_GROUP, AT(evolution), .table = evolution_option_defs},
    {"Change events", OPT_GROUP, AT(envelope), .table = envelope_option_defs},
    {0},
};

static const char *const typed_option_names[] = {
    "schema",       "timestamp_format", "date_format",         "time_zone",   "zone_abbreviations",
    "schema_hints", "schema_evolution", "rescued_data_column", "max_columns", NULL};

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
    if (!parse_declared(binding, text, &decoder->schema)) return false;
    bool good = time_rules_bind(binding, &options->times, decoder->schema, &decoder->rules);
    decoder->clock_zone = options->times.time_zone.text ? decoder->rules.zone : time_zone_utc();
    if (!drift_bind(binding, &options->evolution, decoder)) return false;
    struct pos pos = text.text ? snippet_pos(text, 0) : node_pos(binding->node, "schema_hints");
    for (size_t i = 0; i < decoder->schema->field_count && decoder->format == FORMAT_CSV; i++) {
        struct field field = decoder->schema->fields[i];
        if (type_is_nested(field.type))
            good = diagnose(binding->diagnostics, pos,
                            "CSV cannot hold column '%s' of type %s; read it as STRING, then use from_json or split",
                            field.name, ddl_type_text(binding->arena, field.type));
    }
    return good;
}

static bool bind_encoding(const struct connector_binding *binding, const char *name, struct decoder *decoder) {
    if (!name || encoding_is_utf8(name)) return true;
    decoder->encoding = name;
    return encoding_is_known(name) ||
           diagnose(binding->diagnostics, node_pos(binding->node, "encoding"),
                    "unknown encoding '%s'; use a name that `iconv -l` lists, such as windows-1252 or UTF-16LE", name);
}

static bool bind_avro(const struct connector_binding *binding, const struct decoder_options *options,
                      enum framing framing, struct decoder *decoder) {
    bool good =
        refuse_foreign_options(binding, (const char *const[]){"encoding", NULL}, "json, csv or text", FORMAT_AVRO);
    struct connector_binding own = *binding;
    own.inferred_schema = avro_inferred_read(binding->arena, binding->inferred_schema).schema;
    if (!bind_schema(&own, options, framing, decoder)) return false;
    decoder->avro = avro_decoder_bind(binding, decoder, framing == FRAMING_MESSAGES);
    return good && decoder->avro;
}

static bool bind_parquet(const struct connector_binding *binding, const struct decoder_options *options,
                         enum framing framing, struct decoder *decoder) {
    if (framing == FRAMING_MESSAGES)
        return diagnose(binding->diagnostics, node_pos(binding->node, "format"),
                        "Parquet is a format of files, not of messages; use json, csv, text or avro");
    static const char *const text_option_names[] = {"encoding", "max_record_size", NULL};
    bool good = refuse_foreign_options(binding, text_option_names, "json, csv or text", FORMAT_PARQUET);
    return bind_schema(binding, options, framing, decoder) && good;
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
    struct connector_binding own = *binding;
    binding = &own;
    bool good = options->format == FORMAT_CSV ? csv_rules_bind(&own, &options->csv, framing, &decoder->csv)
                                              : csv_refuse_options(binding, options->format);
    good &= bind_encoding(binding, options->encoding, decoder);
    if (options->format == FORMAT_TEXT) {
        good &= refuse_foreign_options(binding, typed_option_names, "json, csv, avro or parquet", FORMAT_TEXT);
        decoder->schema = type_struct(binding->arena, &(struct field){"value", type_of(TYPE_STRING)}, 1);
    } else if (options->format == FORMAT_PARQUET) {
        good &= bind_parquet(binding, options, framing, decoder);
    } else if (options->format == FORMAT_AVRO) {
        good &= bind_avro(binding, options, framing, decoder);
    } else {
        good &= bind_schema(binding, options, framing, decoder);
    }
    decoder->needed = decoder->schema;
    if (!decoder->output) decoder->output = decoder->schema;
    return good && envelope_bind(binding, &options->envelope, decoder) ? decoder : NULL;
}

const struct type *decoder_schema(const struct decoder *decoder) { return decoder->output; }
enum format_id decoder_format(const struct decoder *decoder) { return decoder->format; }
struct avro_decoder *decoder_avro(const struct decoder *decoder) {
    return decoder->avro;
}

void decoder_open(struct decoder *decoder, const struct connector_context *context) {
    decoder->reporter = context->reporter;
    if (decoder->avro) avro_decoder_open(decoder->avro, context->stopping);
    if (decoder->drift) drift_reset(decoder->drift);
    if (decoder->format == FORMAT_CSV) csv_inferred_reset(decoder);
}

void decoder_describe_inference(const struct decoder *decoder, struct source *source) {
    drift_describe_inference(decoder, source);
    if (decoder->envelope) source->is_placeholder = value_is_unavailable;
    if (decoder->format == FORMAT_CSV) csv_inferred_describe(decoder, source);
}

bool decoder_infer(const struct decoder *decoder, struct buffer *inferred, struct error *err) {
    if (decoder->avro) return avro_decoder_infer(decoder->avro, inferred, err);
    return decoder->format == FORMAT_CSV ? csv_infer(decoder, inferred, err) : drift_infer(decoder, inferred, err);
}

void decoder_select(struct decoder *decoder, const bool *needed) {
    /* Any column may have something to rescue or to infer, so all are converted. */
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

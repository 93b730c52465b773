/* The options of reading, their checks, and the decoder that they bind. */
#include "connectors/common/formats/decoder.h"

#include "config/size_text.h"
#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/notices.h"
#include "core/data/unavailable.h"
#include "core/text/ddl.h"
#include "core/text/encoding.h"

#define FILE_FORMAT_OPTION                                                                                             \
    "format", OPT_VARIANT, offsetof(struct decoder_options, format),                                                   \
        .variant = formats_to_read_files, .doc = "Files of text may be compressed with gzip or zstd."

const struct option_def file_decoder_option_defs[] = {
    {FILE_FORMAT_OPTION},
    {"Change events", OPT_GROUP, offsetof(struct decoder_options, envelope), .table = envelope_option_defs},
    {0},
};

/* envelope_bind tells a table why it takes no change events. */
const struct option_def table_decoder_option_defs[] = {
    {FILE_FORMAT_OPTION},
    {.offset = offsetof(struct decoder_options, envelope), .table = envelope_option_defs},
};

const struct option_def message_decoder_option_defs[] = {
    {"format", OPT_VARIANT, offsetof(struct decoder_options, format), .variant = formats_to_read_messages},
    {"Change events", OPT_GROUP, offsetof(struct decoder_options, envelope), .table = envelope_option_defs},
    {0},
};

#define AT(member) offsetof(struct read_options, member)

const struct option_def schema_option_defs[] = {
    {"schema", OPT_SNIPPET, AT(schema),
     .doc = "The columns, in Spark's DDL: `id BIGINT, ts TIMESTAMP`. Without it they are [inferred](schemas.md). A "
            "JSON key must have "
            "its column's letter case, as in Spark; a CSV header need not. A column that the data lacks is null."},
    {"Times", OPT_GROUP, AT(times), .table = time_option_defs},
    {"Inference and evolution", OPT_GROUP, AT(evolution), .table = evolution_option_defs},
    {0},
};

const struct option_def encoding_option_defs[] = {
    {"encoding", OPT_STRING, AT(encoding), .fallback = "UTF-8",
     .doc = "Such as `windows-1252`, `UTF-16LE` or `Shift_JIS`; `iconv -l` lists them. A file's byte-order mark "
            "overrules it."},
    {0},
};

const struct option_def record_size_option_defs[] = {
    {"max_record_size", OPT_SIZE, AT(max_record_size), .fallback = "16 MiB", .min = 1, .max = 1 << 30,
     .doc = "A longer record is rejected, and only its start is kept."},
    {0},
};

bool decoder_refuse_options(const struct connector_binding *binding, const struct decoder_options *options) {
    bool good = options_refuse_foreign(binding->node, &options->format, binding->diagnostics);
    for (const struct option_def *def = envelope_option_defs; def->name; def++)
        if (node_get(binding->node, def->name))
            good = DIAGNOSE_OPTION(binding, def->name, "%s needs a format; add format: json or avro", def->name);
    return good;
}

bool schema_bind(const struct connector_binding *binding, struct snippet text, const struct type **schema) {
    struct error err;
    return !text.text || (*schema = ddl_parse_schema(text, binding->arena, &err)) ||
           diagnose_error(binding->diagnostics, &err);
}

bool decoder_bind_schema(const struct connector_binding *binding, const struct read_options *options,
                         struct decoder *decoder) {
    if (!schema_bind(binding, options->schema, &decoder->schema)) return false;
    bool good = time_rules_bind(binding, &options->times, decoder->schema, &decoder->rules);
    decoder->clock_zone = options->times.time_zone.text ? decoder->rules.zone : time_zone_utc();
    return drift_bind(binding, options, decoder) && good;
}

static bool bind_encoding(const struct connector_binding *binding, const char *name, struct decoder *decoder) {
    if (!name || encoding_is_utf8(name)) return true;
    decoder->encoding = name;
    return encoding_is_known(name) ||
           DIAGNOSE_OPTION(binding, "encoding",
                           "unknown encoding '%s'; use a name that `iconv -l` lists, such as windows-1252 or UTF-16LE",
                           name);
}

static struct decoder *bind_format(const struct connector_binding *binding, const struct read_options *options,
                                   struct decoder start) {
    const struct format_type *format = start.format;
    struct decoder *decoder = arena_copy(binding->arena, &start, sizeof start);
    decoder->max_record_size = (size_t)options->max_record_size;
    decoder->arena = binding->arena;
    decoder->owner = arena_printf(binding->arena, "%s '%s'", binding->is_table ? "table" : "source", binding->name);
    decoder->notices = ARENA_NEW(binding->arena, struct notices);
    bool good = bind_encoding(binding, options->encoding, decoder);
    good &= schema_bind(binding, (struct snippet){.text = format->columns}, &decoder->schema);
    decoder->is_bare = format->columns && decoder->schema->field_count == 1;
    if (format->bind_decoder) good &= format->bind_decoder(binding, options, decoder);
    decoder->needed = decoder->schema;
    if (!decoder->output) decoder->output = decoder->schema;
    return good ? decoder : NULL;
}

struct decoder *decoder_bind(const struct connector_binding *binding, const struct decoder_options *options,
                             enum framing framing) {
    const struct option_choice *choice = &options->format;
    if (!choice->type) {
        DIAGNOSE_OPTION(binding, "format", "'%s' needs a format; add format: %s", binding->name,
                        option_choices_text(choice->def, NULL, binding->arena));
        return NULL;
    }
    struct read_options *own = choice->options;
    own->node = binding->node;
    bool good = options_refuse_foreign(binding->node, choice, binding->diagnostics);
    struct decoder *decoder = bind_format(binding, own, (struct decoder){choice->type, .framing = framing});
    return good && decoder && envelope_bind(binding, &options->envelope, decoder) ? decoder : NULL;
}

struct decoder *decoder_bind_key(const struct connector_binding *binding, const struct decoder_options *values,
                                 const struct format_type *format, struct snippet schema) {
    struct read_options *own = arena_zalloc(binding->arena, format->read_options_size);
    options_read(NULL, binding->name, &(struct option_set){format->read_options, own}, 1, binding->arena,
                 binding->diagnostics);
    memcpy(own, values->format.options, format == values->format.type ? format->read_options_size : sizeof *own);
    own->node = NULL;
    own->schema = schema;
    own->evolution = (struct evolution_options){0};
    struct decoder start = {format, .framing = FRAMING_MESSAGES, .is_key = true};
    /* In text, the key of a change event may have the same wrapper as its value. */
    if (values->envelope.kind && format->records && format->capabilities & FORMAT_CARRIES_CHANGES)
        start.envelope = &values->envelope;
    return bind_format(binding, own, start);
}

void decoder_open(struct decoder *decoder, const struct connector_context *context) {
    decoder->reporter = context->reporter;
    decoder->checkpoint_path = context->checkpoint_path;
    if (decoder->drift) drift_reset(decoder->drift);
    if (decoder->format->open) decoder->format->open(decoder, context);
}

void decoder_describe_inference(const struct decoder *decoder, struct source *source) {
    source->infers_schema = drift_may_change_schema(decoder->drift);
    source->samples = decoder->drift && decoder->drift->sampling;
    if (decoder->envelope) source->is_placeholder = value_is_unavailable;
    if (decoder->format->describe_inference) decoder->format->describe_inference(decoder, source);
}

bool decoder_infer(const struct decoder *decoder, struct buffer *inferred, struct error *err) {
    return (decoder->format->infer ? decoder->format->infer : drift_infer)(decoder, inferred, err);
}

void decoder_select(struct decoder *decoder, const bool *needed) {
    /* Any column may have something to rescue or to infer, so all are converted. */
    if (decoder->drift) {
        bytes_put(decoder->drift->wanted, needed, decoder->schema->field_count * sizeof(*needed));
        return;
    }
    AUTO_ARENA struct arena *scratch = arena_new();
    /* A pipeline that keeps reopening must not fill its arena. */
    if (!type_equal(schema_subset(scratch, decoder->schema, needed), decoder->needed))
        decoder->needed = schema_subset(decoder->arena, decoder->schema, needed);
}

const char *decoder_record_limit_text(const struct decoder *decoder, struct arena *arena) {
    size_t limit = decoder_record_limit(decoder);
    if (limit == decoder->max_record_size)
        return arena_printf(arena, "max_record_size (%zu bytes); raise that if it is meant to be", limit);
    return arena_printf(arena, "the %s that memory_limit (%s) allows one record; raise that if it is meant to be",
                        size_text((int64_t)limit).text, size_text((int64_t)budget_limit(budget_current())).text);
}

const char *too_long_message(const struct decoder *decoder, struct arena *arena) {
    return arena_printf(arena, "the record is longer than %s", decoder_record_limit_text(decoder, arena));
}

bool decoder_reads_column(const struct decoder *decoder, size_t column) {
    /* Any column may have something to rescue. */
    if (decoder->drift) return decoder->drift->rescued_column || decoder->drift->wanted[column];
    for (size_t i = 0; i < decoder->needed->field_count; i++)
        if (decoder->needed->fields[i].name == decoder->schema->fields[column].name) return true;
    return false;
}

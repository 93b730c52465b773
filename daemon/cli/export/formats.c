/* How records are read and written: weir's options for formats as Spark's. */
#include "connectors/common/formats/csv/inferred.h"
#include "core/data/inferred_column.h"
#include "core/text/ddl.h"
#include "daemon/cli/export/job.h"

#define NO_COMMAS "Spark's numbers have a decimal point; use STRING columns, and `replace`"
#define NO_REGISTRY "Spark has no client for a schema registry; read the values as bytes, and decode them in the job"

const struct treatment decoding_treatments[] = {
    {"format schema schema_hints timestamp_format date_format time_zone encoding header delimiter quote escape"},
    {"null_values decimal_mark skip_rows multi_line pad_short_rows schema_evolution rescued_data_column"},
    {"max_record_size max_columns", "Spark has no such limit."},
    {"zone_abbreviations", .refusal = "Spark gives each abbreviation a meaning of its own; read the column as STRING, "
                                      "and replace the abbreviation with an offset in a step"},
    {"schema_registry", .refusal = NO_REGISTRY},
    {"envelope decimal_handling", .refusal = "Spark does not unwrap Debezium's events or decode their decimals; merge "
                                             "them into a Delta table with weir, and read that in the job"},
    {0},
};

const struct treatment encoding_treatments[] = {
    {"format header delimiter quote escape decimal_mark escape_formulas"},
    {"schema_registry", .refusal = "Spark has no client for a schema registry; write JSON, or encode in the job"},
    {0},
};

const struct format_type *format_of(struct job *job, const struct bound_options *options, const char *key,
                                    enum format_use use) {
    static const char *const uses[] = {"read files", "write files", "read or write messages"};
    /* It lets the export go on, to find what else there is to refuse. */
    static const struct format_type refused = {.spark = {"", ""}};
    const struct format_type *format = ((const struct option_choice *)option_parsed(options, key))->type;
    if (!format) return NULL;
    option_text(job, options->node, key); /* Refuses a secret. */
    struct spark_format spark = format->spark;
    need_package(job, spark.package);
    bool has_name = use == USE_MESSAGES || (use == USE_READ_FILES ? spark.reader : spark.writer);
    bool needs_syntax = use == USE_MESSAGES || format_parses_values(format);
    if (has_name && (spark.syntax || !needs_syntax)) return format;
    diagnose(job->diagnostics, node_pos(options->node, key),
             "format `%s` cannot be exported: the job has no way to %s in it; use another format, such as json",
             format->name, uses[use]);
    return &refused;
}

static void add_dialect(struct job *job, struct text_list *options, const struct node *node) {
    const char *quote = option_value(job, node, "quote"), *escape = option_value(job, node, "escape");
    words_add_pair(job, options, "sep",
                   option_is(node, "delimiter", "tab") ? "\"\\t\"" : option_value(job, node, "delimiter"));
    words_add_pair(job, options, "quote", quote);
    words_add_pair(job, options, "escape", escape ? escape : quote ? quote : "'\"'");
    if (option_is(node, "decimal_mark", ",")) refuse_option(job, node, "decimal_mark", NO_COMMAS);
}

struct text_list csv_writing_options(struct job *job, const struct node *options) {
    struct text_list words = {0};
    add_dialect(job, &words, options);
    words_add_pair(job, &words, "ignoreLeadingWhiteSpace", "\"false\"");
    words_add_pair(job, &words, "ignoreTrailingWhiteSpace", "\"false\"");
    return words;
}

static void add_csv_reading(struct job *job, struct text_list *options, const struct frame *frame) {
    const struct node *node = frame->node;
    struct str stored = frame->declaration->inferred_schema;
    if (!node_get(node, "decimal_mark") && csv_inferred_take(&stored).decimal_mark == ',')
        diagnose(job->diagnostics, frame->key->pos,
                 "'%s' cannot be exported: its files have decimal commas, and " NO_COMMAS, frame->key->scalar.text);
    add_dialect(job, options, node);
    if (option_number(job, frame->options, "skip_rows"))
        refuse_option(job, node, "skip_rows",
                      "Spark reads a file from its first line; remove the titles from the files");
    if (option_flag(job, frame->options, "pad_short_rows"))
        refuse_option(job, node, "pad_short_rows",
                      "Spark pads a short row only in the mode that also turns bad values into nulls; remove it");
    if (node_get(node, "escape") && option_is(node, "quote", ""))
        refuse_option(job, node, "escape", "Spark takes an escape only inside quotes; dump the data as CSV");
    else if (node_get(node, "escape"))
        py_comment(job, "Unlike weir: an escape works only inside quotes, and \\N is not null.");
    const struct node *nulls = node_get(node, "null_values");
    if (nulls && nulls->count > 1) refuse_option(job, node, "null_values", "Spark takes one such text; keep one");
    if (nulls && nulls->count == 1) nulls = nulls->entries[0].value;
    if (nulls && nulls->scalar.text) words_add_pair(job, options, "nullValue", value_of(job, nulls, "null_values"));
    py_comment(job, "Unlike weir: no delimiter, title, decimal comma or word for null is detected, and \"\" is null.");
}

/* The job cannot infer a type later, and text holds any value. */
static const struct type *with_text_for_pending(struct job *job, const struct type *type) {
    if (type_is_pending(type)) return type_of(TYPE_STRING);
    if (!type_is_nested(type)) return type;
    struct field *fields = arena_copy(job->arena, type->fields, type->field_count * sizeof(*fields));
    for (size_t i = 0; i < type->field_count; i++) fields[i].type = with_text_for_pending(job, fields[i].type);
    return type_nested(job->arena, type->id, fields, type->field_count);
}

static const char *schema_to_read(struct job *job, const struct frame *frame, bool marks_corrupt,
                                  struct decoding *decoding) {
    const struct type *schema = frame->declaration->schema;
    bool is_inferred = frame->declaration->infers_schema;
    if (!schema) {
        diagnose(job->diagnostics, frame->key->pos,
                 "'%s' cannot be exported yet: Spark needs its columns; give it a `schema`, or run the pipeline once "
                 "so that it infers one",
                 frame->key->scalar.text);
        return "";
    }
    option_text(job, frame->node, "schema"); /* These two refuse a secret. */
    option_text(job, frame->node, "partition_columns");
    if (is_inferred)
        py_comment(job, "Unlike weir: the schema stays as it is now. New columns are ignored, and nothing is rescued.");
    schema = with_text_for_pending(job, schema);
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < schema->field_count; i++) {
        struct field field = schema->fields[i];
        if (is_inferred && strcmp(field.name, "_rescued_data") == 0)
            words_add(job, &decoding->afterward, ".withColumn(\"_rescued_data\", F.lit(None).cast(\"string\"))");
        else
            ARENA_PUSH(job->arena, fields, count, field);
    }
    if (marks_corrupt) ARENA_PUSH(job->arena, fields, count, (struct field){CORRUPT, type_of(TYPE_STRING)});
    const struct type *read = type_struct(job->arena, fields, count);
    return py_string(job, ddl_schema_text(job->arena, times_to_read(job, frame->node, read, decoding)));
}

struct decoding decoding_of(struct job *job, const struct frame *frame, const struct format_type *format,
                            bool marks_corrupt) {
    static const char no_rescue[] = "Spark rescues nothing, and notices no new column; remove it";
    const struct node *node = frame->node;
    struct decoding decoding = {format};
    bool is_csv = format->spark.syntax == SPARK_CSV;
    if (option_chose(frame->options, "schema_evolution", "rescue") ||
        option_chose(frame->options, "schema_evolution", "fail_on_new_columns"))
        refuse_option(job, node, "schema_evolution", no_rescue);
    if (!option_is(node, "rescued_data_column", "")) refuse_option(job, node, "rescued_data_column", no_rescue);
    if (format->capabilities & FORMAT_STATES_TYPES)
        py_comment(job, "Unlike weir: a file whose type Spark cannot read as the column's stops the job.");
    decoding.schema = schema_to_read(job, frame, marks_corrupt, &decoding);
    if (is_csv) add_csv_reading(job, &decoding.options, frame);
    if (option_is(node, "encoding", "UTF-8") || !node_get(node, "encoding")) return decoding;
    if (is_csv && option_is(node, "type", "files"))
        words_add_pair(job, &decoding.options, "encoding", option_value(job, node, "encoding"));
    else
        refuse_option(job, node, "encoding",
                      "the job takes other encodings only for CSV files; convert the input to UTF-8");
    return decoding;
}

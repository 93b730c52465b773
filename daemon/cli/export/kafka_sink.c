/* The Kafka sink. Spark's connector moves bytes, so formats become expressions before it. */
#include "daemon/cli/export/job.h"

/* Through STRING, which any simple type can be cast to, and which leaves bytes as they are. */
static const char *as_bytes(struct job *job, const char *column) {
    return arena_printf(job->arena, "%s.cast(\"string\").cast(\"binary\")", column);
}

static const char *headers_column(struct job *job, const struct node *headers) {
    if (headers->kind == NODE_SCALAR) {
        job->helpers[HELPER_HEADERS] = true;
        return arena_printf(job->arena, "kafka_headers(rows, %s)", sql_column(job, headers));
    }
    struct text_list each = {0};
    for (const struct node_entry *entry = headers->entries; entry < headers->entries + headers->count; entry++)
        words_add(job, &each,
                  arena_printf(job->arena, "F.struct(F.lit(%s).alias(\"key\"), %s.alias(\"value\"))",
                               value_of(job, entry->key, "header"), as_bytes(job, sql_column(job, entry->value))));
    return arena_printf(job->arena, "F.array(%s)", py_joined(job, each, ", "));
}

static const char *value_column(struct job *job, const struct bound_options *sink, const char *topic_column) {
    const char *rows = topic_column ? arena_printf(job->arena, "rows.drop(%s)", py_string(job, topic_column)) : "rows";
    enum spark_syntax syntax = format_of(job, sink, "format", USE_MESSAGES)->spark.syntax;
    if (syntax == SPARK_TEXT) return arena_printf(job->arena, "columns(%s)[0]", rows);
    job->helpers[HELPER_SPELLING] = true;
    if (syntax != SPARK_CSV) return arena_printf(job->arena, "F.to_json(F.struct(*columns(%s)), SPELLING)", rows);
    bool escapes = option_flag(job, sink, "escape_formulas");
    job->helpers[HELPER_ESCAPE_FORMULAS] |= escapes;
    return arena_printf(job->arena, "F.to_csv(F.struct(*%s(%s)), SPELLING | %s)",
                        escapes ? "escape_formulas" : "columns", rows,
                        py_dict(job, csv_writing_options(job, sink->node)));
}

void write_kafka_records(struct job *job, const struct bound_options *sink) {
    const struct node *options = sink->node;
    const struct node *key = node_get(options, "key"), *tombstone = node_get(options, "tombstone_when");
    const struct node *headers = node_get(options, "headers");
    const char *topic_column = option_text(job, options, "topic_column"),
               *value = value_column(job, sink, topic_column);
    job->helpers[HELPER_COLUMNS] = true;
    py_line(job, "return rows.select(");
    job->depth++;
    if (topic_column) py_line(job, "%s.alias(\"topic\"),", py_column(job, NULL, topic_column));
    if (key) py_line(job, "%s.alias(\"key\"),", as_bytes(job, sql_column(job, key)));
    if (tombstone)
        value = arena_printf(job->arena, "F.when(%s, None).otherwise(%s)", sql_column(job, tombstone), value);
    py_line(job, "%s.alias(\"value\"),", value);
    if (headers && (headers->kind == NODE_SCALAR || headers->count))
        py_line(job, "%s.alias(\"headers\"),", headers_column(job, headers));
    job->depth--;
    py_line(job, ")");
}

void write_kafka_destination(struct job *job, const struct node *options) {
    py_line(job, ".format(\"kafka\")");
    write_kafka_client(job, options);
    if (node_get(options, "topic_column")) return;
    py_option(job, "topic",
              node_get(options, "topic") ? option_value(job, options, "topic") : event_hub_name(job, options));
}

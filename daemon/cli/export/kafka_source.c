/* The Kafka source. Spark's connector moves bytes, so formats become expressions after it. */
#include "connectors/kafka/subscription.h"
#include "daemon/cli/export/job.h"

#include <inttypes.h>

void topics_json_add(struct buffer *json, const char **last_topic, const char *topic, const char *brackets,
                     const char *entry) {
    if (*last_topic && strcmp(*last_topic, topic) == 0) {
        json->length -= 2;
        buffer_append_text(json, ", ");
    } else {
        if (*last_topic) json->length--;
        buffer_printf(json, "%s\"%s\": %c", *last_topic ? ", " : "{", topic, brackets[0]);
    }
    buffer_printf(json, "%s%c}", entry, brackets[1]);
    *last_topic = topic;
}

static struct subscription write_subscription(struct job *job, const struct frame *frame) {
    const struct node *node = frame->node;
    struct subscription subscription = {0};
    struct subscription_options options = {*(const struct snippet_list *)option_parsed(frame->options, "topics"),
                                           snippet_of(option_text(job, node, "topic_pattern")),
                                           node_get(node, "assign")};
    plain_text(job, node_get(node, "topics"));
    plain_text(job, options.assign);
    if (!options.topics.count && !options.topic_pattern.text && !options.assign) {
        py_option(job, "subscribe", event_hub_name(job, node));
        options.topic_pattern = snippet_of(".*");
    }
    struct connector_binding binding = {frame->key->scalar.text, node, .arena = job->arena,
                                        .diagnostics = job->diagnostics};
    if (!subscription_bind(&subscription, &binding, &options, NULL)) return subscription;

    struct buffer json = {.arena = job->arena};
    const char *last_topic = NULL;
    for (size_t i = 0; i < subscription.assigned_count; i++)
        topics_json_add(&json, &last_topic, subscription.assigned[i].topic, "[]",
                        arena_printf(job->arena, "%d", subscription.assigned[i].partition));
    if (json.length)
        py_option(job, "assign", py_string(job, buffer_text(&json)));
    else if (subscription.topic_count)
        py_option(
            job, "subscribe",
            py_string(job, py_joined(job, (struct text_list){subscription.topics, subscription.topic_count}, ",")));
    py_option(job, "subscribePattern", option_value(job, node, "topic_pattern"));
    return subscription;
}

static const char *offsets_json(struct job *job, const struct node *options, struct starts starts) {
    struct buffer json = {.arena = job->arena};
    const char *last_topic = NULL;
    for (const struct start *start = starts.items; start < starts.items + starts.count; start++) {
        if (start->partition == EVERY_PARTITION || start->kind == START_TIME)
            refuse_option(job, options, "starting_offsets",
                          "Spark takes one start for all, or an offset for every partition; write one of those");
        int64_t offset = start->kind == START_EARLIEST ? -2 : start->kind == START_LATEST ? -1 : start->value;
        topics_json_add(&json, &last_topic, start->topic, "{}",
                        arena_printf(job->arena, "\"%d\": %" PRId64, start->partition, offset));
    }
    return py_string(job, buffer_text(&json));
}

static void write_start(struct job *job, const struct frame *frame, const struct subscription *subscription) {
    if (frame->resume_start) {
        py_comment(job, "The first offsets that weir has not read.");
        py_option(job, "startingOffsets", frame->resume_start);
        return;
    }
    const struct node *node = node_get(frame->node, "starting_offsets");
    struct starts starts = {0};
    struct error err;
    plain_text(job, node);
    if (!starts_read(&starts, node, subscription, job->pipeline->settings.zone, job->arena, &err))
        diagnose_error(job->diagnostics, &err);
    struct start first = starts.count ? starts.items[0] : (struct start){START_EARLIEST};
    if (first.topic) {
        py_comment(job, "Unlike weir: every partition has to be named here; -2 is its earliest offset.");
        py_option(job, "startingOffsets", offsets_json(job, frame->node, starts));
    } else if (first.kind == START_TIME) {
        py_option(job, "startingTimestamp", py_number(job, first.value));
        py_option(job, "startingOffsetsByTimestampStrategy", "\"latest\"");
    } else {
        py_option(job, "startingOffsets", first.kind == START_LATEST ? "\"latest\"" : "\"earliest\"");
    }
}

static const char *decoded(struct job *job, const char *column, const struct format_type *format, const char *schema,
                           struct text_list options) {
    const char *text = arena_printf(job->arena, "F.col(\"%s\").cast(\"string\")", column);
    if (format->spark.syntax == SPARK_TEXT) return text;
    struct text_list arguments = {(const char *[]){text, schema, py_dict(job, options)}, options.count ? 3 : 2};
    return py_nested_call(job, format->spark.syntax == SPARK_CSV ? "F.from_csv" : "F.from_json", arguments);
}

static const char *metadata_column(struct job *job, const struct frame *frame, struct text_list options) {
    const struct format_type *format = format_of(job, frame->options, "key_format", USE_MESSAGES);
    const char *key = "\"key\"";
    if (format)
        key = arena_printf(job->arena, "%s.alias(\"key\")",
                           decoded(job, "key", format, option_value(job, frame->node, "key_schema"), options));
    const char *fields[] = {key, "\"topic\", \"partition\", \"offset\", \"timestamp\", \"timestampType\", \"headers\"",
                            "F.isnull(\"value\").alias(\"tombstone\")"};
    return arena_printf(job->arena, "%s.alias(\"_metadata\")",
                        py_nested_call(job, "F.struct", (struct text_list){fields, COUNT_OF(fields)}));
}

static void write_decoding(struct job *job, struct frame *frame, const struct format_type *format) {
    bool is_text = format->spark.syntax == SPARK_TEXT;
    bool drops = !is_text && job->pipeline->settings.on_error != ON_ERROR_FAIL;
    struct decoding decoding = decoding_of(job, frame, format, drops);
    frame->has_metadata = job->reads_metadata;
    const char *metadata = frame->has_metadata ? metadata_column(job, frame, decoding.options) : NULL;
    /* Without any option, Spark would look for damage only in the columns that the filter names. */
    words_add_pair(job, &decoding.options, "mode", drops ? "\"PERMISSIVE\"" : "\"FAILFAST\"");
    struct text_list columns = {0};
    words_add(job, &columns,
              arena_printf(job->arena, "%s.alias(\"value\")",
                           decoded(job, "value", format, decoding.schema, decoding.options)));
    if (metadata) words_add(job, &columns, metadata);
    py_comment(job, "Unlike weir: each message is one record, uncompressed and without Confluent's framing.");
    py_call(job, ".select", columns);
    if (!is_text) py_line(job, ".select(\"value.*\"%s)", metadata ? ", \"_metadata\"" : "");
    if (drops) {
        py_comment(job, "Unlike weir: a malformed record is dropped unseen, also for a value that nothing reads.");
        py_line(job, ".where(\"" CORRUPT " IS NULL\")");
        py_line(job, ".drop(\"" CORRUPT "\")");
    }
    for (size_t i = 0; i < decoding.afterward.count; i++) py_line(job, "%s", decoding.afterward.items[i]);
}

void write_kafka_source(struct job *job, struct frame *frame) {
    static const struct treatment treatments[] = {
        {"type id watermark connection brokers event_hubs properties topics topic_pattern assign starting_offsets"},
        {"max_offsets_per_trigger fail_on_data_loss tombstones key_format key_schema"},
        {"group", "Spark copies no offsets to a consumer group, so lag tools will not see this job."},
        {"discovery_interval", "Spark looks for new partitions in each batch."},
        {0},
    };
    const struct node *node = frame->node;
    const struct format_type *format = format_of(job, frame->options, "format", USE_MESSAGES);
    TREAT_OPTIONS(job, node, treatments, decoding_treatments);
    py_line(job, "spark.readStream.format(\"kafka\")");
    py_option(job, "kafka.isolation.level", "\"read_committed\"");
    write_kafka_client(job, node);
    struct subscription subscription = write_subscription(job, frame);
    write_start(job, frame, &subscription);
    py_number_option(job, "maxOffsetsPerTrigger", frame->options, "max_offsets_per_trigger");
    if (!option_flag(job, frame->options, "fail_on_data_loss")) py_option(job, "failOnDataLoss", "False");
    if (job->reads_metadata || !format) py_option(job, "includeHeaders", "True");
    py_line(job, ".load()");
    if (!option_chose(frame->options, "tombstones", "keep")) py_line(job, ".where(\"value IS NOT NULL\")");
    if (format) write_decoding(job, frame, format);
}

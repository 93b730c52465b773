/*
 * The `kafka` sink: its options, and the staging of a batch. A batch is spooled until it has committed, and
 * publisher.c then sends it. Under real_time, an at-least-once sink sends rows as they come, and spools only while it
 * cannot.
 *
 * `publish` may run beside the next batch's `begin`, `encode` and `append`. Those three therefore leave the publisher
 * alone, except under real_time, where batches never overlap. The sides share only the topic limits, which have a lock.
 */
#include "connectors/common/staging/spooled_sink.h"
#include "connectors/kafka/publisher.h"
#include "connectors/kafka/sink_values.h"
#include "core/os/clock.h"
#include "engine/expr/expr.h"
#include "engine/sink_memory.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>

extern const struct sink_type kafka_sink;

enum delivery { EXACTLY_ONCE, AT_LEAST_ONCE };

struct sink_options {
    struct kafka_options kafka;
    struct message_options message;
    enum delivery delivery;
};

static const struct option_def option_defs[] = {
    {.name = "Connection",
     .type = OPT_GROUP,
     .offset = offsetof(struct sink_options, kafka),
     .table = kafka_option_defs},
    {.name = "delivery",
     .type = OPT_CHOICE,
     .offset = offsetof(struct sink_options, delivery),
     .choices = (const char *const[]){"exactly_once", "at_least_once", NULL},
     .fallback = "exactly_once",
     .doc = "`exactly_once` writes each batch in a transaction, for readers with `isolation.level=read_committed`. "
            "`at_least_once` needs no transactions, and may repeat a batch after a crash. With "
            "`trigger: real_time` it has to be stated, and only `at_least_once` writes rows as they come."},
    {.name = "Records",
     .type = OPT_GROUP,
     .offset = offsetof(struct sink_options, message),
     .table = message_option_defs},
    {0},
};

static const struct kafka_property reserved[] = {
    {"group.id", "a sink joins no group"},
    {"isolation.level", "it is for readers"},
    {"delivery.report.only.error", "weir checks every delivery"},
    {0},
};

struct kafka_sink {
    struct spooled_sink spooled;
    const struct kafka_settings *settings;
    struct message_maker messages;
    struct pos pos;
    /* These outlast `close`, since a refusal of rows that were sent early closes the sink. */
    struct topic_limits *limits;

    bool sends_early;      /* Rows go to Kafka before their batch commits. */
    bool has_sent;         /* Some of this batch's have. */
    char first_topic[256]; /* With `topic_column`: that of the first row. */
    struct kafka_publisher publisher;
};

/* The columns that say where a message goes, and what it replaces or deletes there. */
static const bool *key_columns(const struct message_maker *maker, const struct connector_binding *binding) {
    bool *is_key = ARENA_ARRAY(binding->arena, bool, binding->schema->field_count);
    if (!maker->topic) is_key[maker->topic_column] = true;
    if (maker->key) expr_mark_columns(maker->key, is_key);
    if (maker->tombstone_when) expr_mark_columns(maker->tombstone_when, is_key);
    return is_key;
}

static struct sink *sink_bind(const struct connector_binding *binding) {
    const struct sink_options *options = binding->options;
    struct kafka_sink *sink = ARENA_NEW(binding->arena, struct kafka_sink);
    sink->pos = node_pos(binding->node, "brokers");
    sink->settings = kafka_settings_bind(binding, "sink", &options->kafka, reserved);
    if (!sink->settings && options->kafka.event_hubs) return NULL; /* It may have named the topic. */
    if (!message_maker_bind(&sink->messages, binding, &options->message, sink->settings ? sink->settings->hub : NULL) ||
        !sink->settings)
        return NULL;
    if (options->delivery == AT_LEAST_ONCE && kafka_settings_get(sink->settings, "transactional.id")) {
        diagnose(binding->diagnostics, node_pos(options->kafka.properties, "transactional.id"),
                 "transactional.id is for delivery: exactly_once");
        return NULL;
    }
    if (binding->real_time && !node_get(binding->node, "delivery")) {
        diagnose(binding->diagnostics, binding->node->pos,
                 "with trigger: real_time, a Kafka sink has to state its delivery: at_least_once writes rows as they "
                 "come and may repeat them after a crash; exactly_once writes them at each checkpoint_interval");
        return NULL;
    }
    struct producer_sizes sizes = {kafka_settings_number(sink->settings, "message.max.bytes", DEFAULT_MAX_SIZE)};
    if (!producer_check_settings(sink->settings, binding, options->delivery == EXACTLY_ONCE, sizes)) return NULL;
    sink->limits = limits_new(binding->arena);
    const char *topic = sink->messages.topic;
    sink->spooled.base = (struct sink){&kafka_sink, topic ? arena_printf(binding->arena, "Kafka topic '%s'", topic)
                                                          : "Kafka topics that a column names"};
    sink->spooled.base.is_key = key_columns(&sink->messages, binding);
    sink->spooled.base.eager = options->delivery == AT_LEAST_ONCE;
    sink->spooled.base.delivery =
        sink->spooled.base.eager ? "at least once" : "exactly once, for readers of committed records";
    return &sink->spooled.base;
}

static bool sink_open(struct sink *base, const struct connector_context *context, const struct sink_recovery *recovery,
                      struct error *err) {
    struct kafka_sink *sink = (struct kafka_sink *)base;
    value_maker_open(sink->messages.values, context);
    sink->sends_early = base->eager && context->real_time;
    sink->first_topic[0] = '\0';
    sink->publisher = (struct kafka_publisher){context,      sink->settings, &sink->messages,
                                               sink->limits, sink->pos,      .exactly_once = !base->eager};
    return spooled_open(base, context, recovery, err) && kafka_publisher_open(&sink->publisher, recovery, err);
}

static void sink_close(struct sink *base) {
    kafka_publisher_close(&((struct kafka_sink *)base)->publisher);
    spooled_close(base);
}

static void sink_begin(struct sink *base, struct commit_marker marker) {
    struct kafka_sink *sink = (struct kafka_sink *)base;
    sink->has_sent = base->backed_up = false;
    limits_expire(sink->limits);
    spooled_begin(base, marker);
}

static bool sink_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **chunk) {
    struct kafka_sink *sink = (struct kafka_sink *)base;
    struct buffer *messages = *chunk = ARENA_NEW(piece->arena, struct buffer);
    messages->arena = piece->arena;
    struct str topic = str_of(sink->messages.topic ? sink->messages.topic : "");
    bool must_split;
    if (!messages_make(&sink->messages, limits_of(sink->limits, topic), piece, batch, messages, &must_split))
        return false;
    if (must_split) *chunk = &sink_wants_halves;
    return true;
}

static bool sink_append(struct sink *base, void *chunk, struct error *err) {
    struct kafka_sink *sink = (struct kafka_sink *)base;
    struct str messages = buffer_str(chunk), first = messages;
    if (messages.length == 0) return true;
    struct str topic = message_next(&first).topic;
    if (topic.data && !sink->first_topic[0])
        (void)snprintf(sink->first_topic, sizeof sink->first_topic, "%.*s", STR_ARGS(topic));
    if (sink->sends_early && sink->publisher.producer.client && !base->backed_up) {
        const char *breach;
        sink->has_sent = true;
        enum sent sent =
            kafka_publisher_send(&sink->publisher, &messages, &breach, ((struct buffer *)chunk)->arena, err);
        if (sent == SENT_ALL) return true;
        if (sent == SENT_UNTIL_FAILURE || (sent == SENT_UNTIL_NO_TOPIC && err->kind != ERR_TRANSIENT)) return false;
    }
    base->backed_up = sink->sends_early;
    return spooled_append(base, &messages, err);
}

/* A message that the brokers refused should not go unnoticed until the batch closes. */
static bool sink_end_round(struct sink *base, struct error *err) {
    struct kafka_sink *sink = (struct kafka_sink *)base;
    return !sink->has_sent || producer_check(&sink->publisher.producer, err);
}

/* The receipt is the time of staging, in eight little-endian bytes, and then the spool's. */
static bool sink_stage(struct sink *base, struct buffer *receipt, struct error *err) {
    struct kafka_sink *sink = (struct kafka_sink *)base;
    AUTO_BUFFER struct buffer spooled = {0};
    if (!spooled_stage(base, &spooled, err)) return false;
    if (sink->has_sent && !producer_flush(&sink->publisher.producer, err)) return false;
    if (spooled.length) {
        uint64_t now_us = htole64((uint64_t)clock_wall_us());
        buffer_append(receipt, &now_us, sizeof now_us);
        buffer_append(receipt, spooled.data, spooled.length);
    }
    return !(spooled.length || sink->has_sent) || kafka_publisher_store(&sink->publisher, sink->first_topic, err);
}

static bool sink_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    struct kafka_sink *sink = (struct kafka_sink *)base;
    uint64_t staged_us = 0;
    if (receipt.length <= sizeof staged_us || !sink->publisher.marker.topic)
        return error_set(err, ERR_FATAL, "the checkpoint's record of batch %" PRId64 " is damaged", marker.batch_id);
    memcpy(&staged_us, receipt.data, sizeof staged_us);
    struct str spooled = {receipt.data + sizeof staged_us, receipt.length - sizeof staged_us};
    return kafka_publisher_publish(&sink->publisher, &sink->spooled.spool, marker, (int64_t)le64toh(staged_us), spooled,
                                   err);
}

const struct sink_type kafka_sink = {
    .name = "kafka",
    .doc = "Writes each row as a record to Kafka or Azure Event Hubs, exactly once or at least once.",
    .options = option_defs,
    .options_size = sizeof(struct sink_options),
    .modes = 1U << MODE_APPEND | 1U << MODE_UPDATE | 1U << MODE_COMPLETE,
    .capabilities = SINK_OVERLAPS,
    .bind = sink_bind,
    .open = sink_open,
    .begin = sink_begin,
    .encode = sink_encode,
    .append = sink_append,
    .end_round = sink_end_round,
    .stage = sink_stage,
    .publish = sink_publish,
    .release = spooled_release,
    .close = sink_close,
};

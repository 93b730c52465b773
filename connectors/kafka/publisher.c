#include "connectors/kafka/publisher.h"

#include "connectors/kafka/cluster.h"
#include "core/base/crash_point.h"
#include "engine/refusals.h"

#define LARGEST_MAX_SIZE 100000000

/* Connecting */

/* The user's message.max.bytes overrides `max_size`. */
static void assume_limits(const struct kafka_publisher *publisher, int64_t max_size, bool needs_key) {
    max_size = kafka_settings_number(publisher->settings, "message.max.bytes", max_size);
    limits_assume(publisher->limits, (struct message_limits){max_size, .needs_key = needs_key});
}

static bool inspect_cluster(struct kafka_publisher *publisher, struct kafka_client *reader, struct error *err) {
    const char *topic = publisher->marker.topic, *known = publisher->cluster_id;
    const struct cluster_metadata *metadata = cluster_list(reader, &topic, topic ? 1 : 0, err);
    if (!metadata) return false;
    if (cluster_is_other(metadata, known)) {
        error_at(err, publisher->pos,
                 "the brokers belong to cluster %s, but this sink has written to cluster %s. Name the right brokers",
                 metadata->cluster_id, known);
        return sink_offer_reset(publisher->context, true, "If these brokers need only rows from now on", err);
    }
    if (!known) publisher->cluster_id = arena_strdup(publisher->arena, metadata->cluster_id);

    struct topic_config config = {0};
    bool can_ask = publisher->messages->topic && !metadata->topics[0].error;
    if (can_ask && !cluster_topic_config(reader, topic, &config, err)) return false;
    int64_t size = config.unanswered ? LARGEST_MAX_SIZE : DEFAULT_MAX_SIZE;
    assume_limits(publisher, config.max_size ? MAX(1000, MIN(config.max_size, LARGEST_MAX_SIZE)) : size,
                  config.compacted);
    return true;
}

static void close_client(struct kafka_client **client) { kafka_client_close(*client); }

static struct kafka_client *open_reader(const struct kafka_publisher *publisher, const char *isolation,
                                        struct error *err) {
    const char *group = publisher->marker.group;
    const struct kafka_property fixed[] = {
        {"isolation.level", isolation},
        {"enable.auto.commit", "false"},
        {"allow.auto.create.topics", "false"},
        {group ? "group.id" : NULL, group},
        {0},
    };
    struct kafka_client_spec spec = {.type = RD_KAFKA_CONSUMER, .fixed = fixed, .secondary = true};
    return kafka_client_open(publisher->settings, publisher->context, spec, err);
}

/*
 * The marker is read twice. The first read does not wait for an open transaction, so that a stale copy of the
 * checkpoint is refused before it fences the rightful daemon. The second is final: opening the producer has ended that
 * transaction.
 */
static bool connect_producer(struct kafka_publisher *publisher, struct error *err) {
    struct kafka_marker *marker = &publisher->marker;
    CLEANUP(close_client) struct kafka_client *first = open_reader(publisher, "read_uncommitted", err);
    if (!first) return false;
    CLEANUP(close_client)
    struct kafka_client *second = marker->group ? open_reader(publisher, "read_committed", err) : NULL;
    if ((second || !marker->group) && inspect_cluster(publisher, first, err) && kafka_marker_read(marker, first, err) &&
        producer_open(&publisher->producer, publisher->settings, publisher->context, marker->group,
                      limits_producer_sizes(publisher->limits), err) &&
        kafka_marker_read(marker, second, err)) {
        report(publisher->context->reporter, REPORT_DEBUG, "%s is ready to write", publisher->settings->owner);
        return true;
    }
    producer_close(&publisher->producer);
    return false;
}

/* True when the brokers had refused messages and that has narrowed the limits, so the next producer gets further. */
static bool close_producer(struct kafka_publisher *publisher) {
    struct refused_messages refused = producer_give_up(&publisher->producer);
    bool narrowed = limits_narrow(publisher->limits, publisher->producer.client, &refused);
    producer_close(&publisher->producer);
    return narrowed;
}

bool kafka_publisher_open(struct kafka_publisher *publisher, const struct sink_recovery *recovery, struct error *err) {
    const struct connector_context *context = publisher->context;
    struct arena *arena = publisher->arena = arena_new();
    struct kafka_marker *marker = &publisher->marker;
    *marker = (struct kafka_marker){context, kafka_settings_get(publisher->settings, "transactional.id"),
                                    .arrived_batch_id = -1, .in_doubt_batch_id = recovery->pending.batch_id};
    if (publisher->exactly_once && !marker->group)
        marker->group = arena_printf(arena, "weir-%s-%s", context->checkpoint_id, context->id);
    if (!kv_get(context->kv, MARKER_EXPECTED_KEY, NULL, &marker->is_expected, err) ||
        !kv_get_text(context->kv, "cluster", arena, &publisher->cluster_id, err) ||
        !kv_get_text(context->kv, "mark_topic", arena, &marker->topic, err))
        return false;
    if (publisher->messages->topic) marker->topic = publisher->messages->topic;
    /* While the brokers are unreachable, no row is rejected for a limit that they have yet to state. */
    assume_limits(publisher, publisher->messages->topic ? LARGEST_MAX_SIZE : DEFAULT_MAX_SIZE, false);

    if (connect_producer(publisher, err)) {
        /* A marker that was deleted while no batch was in doubt must not put the next batch in doubt. */
        if (!marker->is_expected || marker->exists || marker->in_doubt_batch_id >= 0) return true;
        marker->is_expected = false;
        return kv_delete(context->kv, MARKER_EXPECTED_KEY, err);
    }
    if (err->kind != ERR_TRANSIENT) return false;
    report(context->reporter, REPORT_WARNING, "%s: %s; trying again when there is output", publisher->settings->owner,
           err->message);
    return true;
}

void kafka_publisher_close(struct kafka_publisher *publisher) {
    close_producer(publisher);
    arena_free(publisher->arena);
}

bool kafka_publisher_store(struct kafka_publisher *publisher, const char *topic, struct error *err) {
    if (publisher->is_stored) return true;
    if (!publisher->marker.topic) publisher->marker.topic = arena_strdup(publisher->arena, topic);
    publisher->is_stored = publisher->cluster_id != NULL;
    struct kv kv = publisher->context->kv;
    return kv_put(kv, STR("mark_topic"), str_of(publisher->marker.topic), err) &&
           (!publisher->cluster_id || kv_put(kv, STR("cluster"), str_of(publisher->cluster_id), err));
}

/* Sending */

static struct str topic_of(const struct kafka_publisher *publisher, const struct message *message) {
    return message->topic.data ? message->topic : str_of(publisher->marker.topic);
}

enum sent kafka_publisher_send(struct kafka_publisher *publisher, struct str *messages, const char **breach,
                               struct arena *arena, struct error *err) {
    rd_kafka_topic_t *topic = NULL;
    struct message_limits limits = {0};
    for (struct str rest = *messages, name = {0}; rest.length; *messages = rest) {
        struct message message = message_next(&rest);
        if (!topic || (message.topic.data && !str_equal(name, message.topic))) {
            name = topic_of(publisher, &message);
            topic = producer_topic(&publisher->producer, name, err);
            if (!topic) return SENT_UNTIL_NO_TOPIC;
            limits = limits_of(publisher->limits, name);
        }
        *breach = message_breach(&message, limits, arena);
        if (*breach) return SENT_UNTIL_BREACH;
        if (!producer_send(&publisher->producer, topic, &message, err)) return SENT_UNTIL_FAILURE;
    }
    return SENT_ALL;
}

/* Sends a spooled record's messages, and refuses those that are beyond the limits. */
static bool send_or_refuse(void *context, struct str messages, struct error *err) {
    struct kafka_publisher *publisher = context;
    AUTO_ARENA struct arena *arena = arena_new();
    while (!cancel_is_set(publisher->context->stopping)) {
        const char *breach;
        enum sent sent = kafka_publisher_send(publisher, &messages, &breach, arena, err);
        if (sent != SENT_UNTIL_BREACH) return sent == SENT_ALL;
        struct message message = message_next(&messages);
        struct str topic = topic_of(publisher, &message);
        struct refusal refusal = {.number = publisher->refused_count++,
                                  .row_json = message_as_json(publisher->messages, &message, arena),
                                  .message = arena_printf(arena, "for topic '%.*s', %s", STR_ARGS(topic), breach),
                                  .is_encoded = true};
        if (!refusals_add(publisher->context, &refusal, err)) return false;
    }
    return error_cancelled(err);
}

static bool send_batch(struct kafka_publisher *publisher, const struct spool *spool, struct commit_marker batch,
                       int64_t staged_us, struct str spooled, struct error *err) {
    struct producer *producer = &publisher->producer;
    publisher->refused_count = 0;
    if (publisher->exactly_once && !kafka_marker_begin(&publisher->marker, producer, batch, staged_us, err))
        return false;
    if (!refusals_clear(publisher->context, err) ||
        !spool_read(spool, batch, spooled, send_or_refuse, publisher, err) || !producer_flush(producer, err))
        return false;
    /* Once the batch has arrived, nothing could tell again which of its rows were refused. */
    if (publisher->refused_count && !kv_sync(publisher->context->kv, err)) return false;
    CRASH_POINT("kafka_sent");
    if (!publisher->exactly_once) return true;
    publisher->marker.in_doubt_batch_id = batch.batch_id;
    if (!producer_commit(producer, err)) return false;
    publisher->marker.arrived_batch_id = batch.batch_id;
    CRASH_POINT("kafka_committed");
    return true;
}

bool kafka_publisher_publish(struct kafka_publisher *publisher, const struct spool *spool, struct commit_marker batch,
                             int64_t staged_us, struct str spooled, struct error *err) {
    do {
        if (!publisher->producer.client && !connect_producer(publisher, err)) return false;
        if (publisher->marker.arrived_batch_id == batch.batch_id ||
            send_batch(publisher, spool, batch, staged_us, spooled, err))
            return true;
    } while (close_producer(publisher) && err->kind == ERR_TRANSIENT);
    return false;
}

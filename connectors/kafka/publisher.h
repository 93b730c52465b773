/* The side of the `kafka` sink that talks to the brokers: it connects, and sends committed batches. */
#pragma once

#include "connectors/common/staging/spool.h"
#include "connectors/kafka/limits.h"
#include "connectors/kafka/marker.h"

/* librdkafka's default message.max.bytes, and a little under the brokers'. */
#define DEFAULT_MAX_SIZE 1000000

struct kafka_publisher {
    /* Set by the sink before kafka_publisher_open. */
    const struct connector_context *context;
    const struct kafka_settings *settings;
    const struct message_maker *messages;
    struct topic_limits *limits;
    struct pos pos; /* Of `brokers`. */
    bool exactly_once;

    struct arena *arena;
    struct producer producer;
    struct kafka_marker marker;
    const char *cluster_id; /* NULL until the brokers have answered. */
    bool is_stored;         /* The checkpoint has the cluster's id and the marker's topic. */
    uint64_t refused_count; /* In this try at a batch. */
};

/* Brokers that are unreachable are only a warning. kafka_publisher_close is due even when this fails. */
bool kafka_publisher_open(struct kafka_publisher *publisher, const struct sink_recovery *recovery, struct error *err);
void kafka_publisher_close(struct kafka_publisher *publisher);
/* For `stage` of a batch with output: records where it goes. The marker stays on the first topic that is ever given. */
bool kafka_publisher_store(struct kafka_publisher *publisher, const char *topic, struct error *err);
/* Sends the batch that `spooled`, a receipt of `spool`, stands for, unless Kafka has it already. */
bool kafka_publisher_publish(struct kafka_publisher *publisher, const struct spool *spool, struct commit_marker batch,
                             int64_t staged_us, struct str spooled, struct error *err);

enum sent {
    SENT_ALL,
    SENT_UNTIL_BREACH,   /* The next message is beyond its topic's limits, and `*breach` says how. */
    SENT_UNTIL_NO_TOPIC, /* Looking up the next message's topic has failed. The producer can go on. */
    SENT_UNTIL_FAILURE,
};

/* Sends from the front of `*messages`, and removes what it has sent. The producer must be open. */
enum sent kafka_publisher_send(struct kafka_publisher *publisher, struct str *messages, const char **breach,
                               struct arena *arena, struct error *err);

/* Sends messages, inside a transaction or not. After any failure, close it and open another. */
#pragma once

#include "connectors/kafka/client.h"
#include "connectors/kafka/message.h"

/* Zeroed, it is closed. */
struct producer {
    struct kafka_client *client;
    const struct kafka_settings *settings;
    const struct connector_context *context;
    const char *transactional_id; /* NULL for none. */
    int64_t began_us;             /* 0 outside a transaction. */
    rd_kafka_topic_t **topics;    /* Those that are known to exist. */
    size_t topic_count;
    struct reminder delay;

    /* The messages since it last made room in the library's queue. */
    int recent_count;
    size_t recent_bytes;
    size_t queue_bytes; /* The most that the queue can hold. */
    size_t charged;     /* To the budget, for that queue. */
};

/* In bytes. */
struct producer_sizes {
    int64_t message;
    int64_t batch; /* Of messages that travel together; 0 leaves it to the properties. */
};

/* At bind time. False after a diagnostic, when the user's properties clash with each other or with a producer's. */
bool producer_check_settings(const struct kafka_settings *settings, const struct connector_binding *binding,
                             bool transactional, struct producer_sizes sizes);
/* With an id, this fences every earlier producer of that id and ends its open transaction. */
bool producer_open(struct producer *producer, const struct kafka_settings *settings,
                   const struct connector_context *context, const char *transactional_id, struct producer_sizes sizes,
                   struct error *err);
/* Before closing: drops what is still on its way, and says what the brokers have refused for its contents. */
struct refused_messages producer_give_up(struct producer *producer);
/* Aborts an open transaction if the broker answers at once. */
void producer_close(struct producer *producer);

/* NULL when the topic does not exist and the brokers do not create it. */
rd_kafka_topic_t *producer_topic(struct producer *producer, struct str name, struct error *err);
bool producer_begin(struct producer *producer, struct error *err);
bool producer_send(struct producer *producer, rd_kafka_topic_t *topic, const struct message *message,
                   struct error *err);
/* Fails if a message has failed by now. It does not wait. */
bool producer_check(struct producer *producer, struct error *err);
/* Returns when the brokers have all that was sent. */
bool producer_flush(struct producer *producer, struct error *err);
/* Adds to the transaction an offset of partition 0 of `topic`, for the group that is named like the producer. */
bool producer_add_offset(struct producer *producer, const char *topic, int64_t offset, const char *metadata,
                         struct error *err);
/* After a failure, the transaction may have committed or not. */
bool producer_commit(struct producer *producer, struct error *err);

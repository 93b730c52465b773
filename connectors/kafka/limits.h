/*
 * What topics have turned out not to take. A sink cannot always ask beforehand: the login may lack DescribeConfigs, a
 * column may name the topic, or its settings may have changed. The brokers then refuse a whole request, without saying
 * for which message, so each refusal narrows the limits until the batch passes without the messages beyond them.
 */
#pragma once

#include "connectors/kafka/client.h"
#include "connectors/kafka/message.h"

struct learned_limits {
    struct arena *arena;
    struct topic_limits *topics;
    size_t topic_count;
    int64_t batch_size; /* For struct producer_sizes. */
    int64_t expires_us;
};

/* It lasts as long as `owner`. */
void limits_init(struct learned_limits *learned, struct arena *owner);
/* Between batches. Forgets everything after a while, since the topic may have been changed to take more. */
void limits_expire(struct learned_limits *learned);
/* `assumed`, narrowed by what is known of the topic. */
struct message_limits limits_of(const struct learned_limits *learned, struct str topic, struct message_limits assumed);
/* True when a limit was narrowed, so that another try gets further. False when the refusal is no message's fault. */
bool limits_learn(struct learned_limits *learned, struct kafka_client *client, const struct refused_messages *refused,
                  struct message_limits assumed);

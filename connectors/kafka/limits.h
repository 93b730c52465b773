/*
 * What a sink's topics accept. A sink cannot always ask beforehand: the login may lack DescribeConfigs, a column may
 * name the topic, or its settings may have changed. The brokers then refuse a whole request, without saying for which
 * message, so each refusal narrows the limits until the batch passes without the messages beyond them.
 *
 * `publish` narrows them while the next batch's `encode` reads them, so any thread may call these functions.
 */
#pragma once

#include "connectors/kafka/producer.h"

struct topic_limits;

/* The result lasts as long as `owner`. */
struct topic_limits *limits_new(struct arena *owner);
/* Sets the limits of topics that have refused nothing. */
void limits_assume(struct topic_limits *limits, struct message_limits assumed);
/* Forgets the refusals after a while, since a topic may have been changed to accept more. */
void limits_expire(struct topic_limits *limits);
struct message_limits limits_of(struct topic_limits *limits, struct str topic);
struct producer_sizes limits_producer_sizes(struct topic_limits *limits);
/* True when a limit was narrowed, so that another try gets further. False when the refusal is no message's fault. */
bool limits_narrow(struct topic_limits *limits, struct kafka_client *client, const struct refused_messages *refused);

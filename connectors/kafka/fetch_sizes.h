/*
 * How much to fetch. Brokers bound a fetch by its packed size, and librdkafka unpacks all of it at once, to a thousand
 * times that or more. So fetches start small, and follow what the records are seen to unpack to.
 */
#pragma once

#include "connectors/kafka/client.h"

/* A client cannot change these, so the fetcher replaces its client. */
struct fetch_sizes {
    size_t fetch_bytes; /* Packed, from each broker. */
    size_t queue_bytes, queue_messages;
};

/* What has been seen since the sizes were last judged. */
struct fetch_tally {
    struct kafka_fetches before; /* The client's count then. */
    size_t messages;
    size_t value_bytes, other_bytes; /* The library's limit on its queue counts only values. */
    bool has_drained;                /* The last pull emptied the queue. */
};

struct fetch_sizes fetch_sizes_cautious(void);
/* Headers are costly to measure, so those of the first message stand for all. */
void fetch_tally_add(struct fetch_tally *tally, rd_kafka_message_t *const *messages, size_t count);
/* Once the tally says enough, empties it. True if it has changed `sizes`, which is only by a wide margin. */
bool fetch_sizes_adapt(struct fetch_sizes *sizes, struct fetch_tally *tally, struct kafka_fetches fetches);

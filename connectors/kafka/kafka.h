/* The Kafka connector. README.md explains the model. */
#pragma once

#include "engine/connector.h"

extern const struct source_type kafka_source;

struct kafka_position {
    const char *topic;
    int32_t partition;
    int64_t offset; /* The first that was not read. */
};

/* Without `open`: the committed positions, topic by topic. None unless all that the source names has one. */
bool kafka_source_positions(const struct source *source, struct kv kv, struct arena *arena,
                            struct kafka_position **positions, size_t *count, struct error *err);

/* A client that did not close in time still has threads inside librdkafka. */
bool kafka_is_still_closing(void);

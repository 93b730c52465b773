/*
 * An exactly-once sink's commit marker. It is an offset of a consumer group of the sink's own, committed in the batch's
 * transaction: the offset is the batch's id, and its metadata names the checkpoint and the token. Kafka deletes it with
 * the group or the topic, or after a week without a batch.
 */
#pragma once

#include "connectors/kafka/producer.h"

/* In the sink's `kv`: Kafka was given a marker. */
#define MARKER_EXPECTED_KEY STR("marked")

struct kafka_marker {
    const struct connector_context *context;
    const char *group;         /* Also the transactional id. NULL for at-least-once, which has no marker. */
    const char *topic;         /* The offset is of its partition 0. NULL until a row has named a topic. */
    bool exists;               /* Kafka has a marker of this checkpoint's, if only the one that stands for no batch. */
    bool is_expected;          /* MARKER_EXPECTED_KEY is set, so a marker that is missing was deleted. */
    int64_t arrived_batch_id;  /* A pending batch that Kafka is known to have, or -1. */
    int64_t in_doubt_batch_id; /* The last batch whose transaction may have committed unnoticed, or -1. */
};

/* Reads the marker with a consumer of its group, and has the engine judge it. */
bool kafka_marker_read(struct kafka_marker *marker, struct kafka_client *reader, struct error *err);
/* Begins the batch's transaction, with its marker. Fails if the batch is in doubt and the earlier marker is gone. */
bool kafka_marker_begin(struct kafka_marker *marker, struct producer *producer, struct commit_marker batch,
                        int64_t staged_us, struct error *err);

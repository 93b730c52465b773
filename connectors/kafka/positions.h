/* A source's partitions, where each starts and stands, and the checkpoint's records of that. */
#pragma once

#include "connectors/kafka/cluster.h"
#include "connectors/kafka/partition.h"
#include "connectors/kafka/subscription.h"

struct positions {
    /* Set by the source before positions_load. */
    const struct connector_context *context;
    const struct subscription *subscription;
    struct starts starts;
    const struct time_zone *zone;
    struct kafka_client *client;
    struct arena *arena; /* Lasts until the source closes. */
    const char *owner;
    struct pos pos; /* Of the source, in its pipeline file. */
    bool fail_on_data_loss;

    struct partitions partitions;
    const char *cluster_id; /* NULL in a new checkpoint. */
    bool started;           /* Since opening, the cluster was checked and every partition got a position. */
    bool not_ready;         /* A partition is not listed, but has not been missing for long enough to be sure. */
    bool checkpoint_failed; /* The last refresh failed in the checkpoint, not in the cluster. */
    struct reminder absence;
    struct error missing; /* Its message is empty unless nothing that the source names exists. */
};

bool positions_load(struct positions *positions, struct error *err);
/* Whether each topic and partition that the source names has a position. */
bool positions_cover_subscription(const struct positions *positions);
/* Writes the positions that have moved into the checkpoint. */
bool positions_store(struct positions *positions, struct error *err);
/* Whether positions_store has anything to write. */
bool positions_have_moved(const struct positions *positions);
/* Records the cluster, and that starting_offsets has been applied to all that the source names. */
bool positions_store_started(struct positions *positions, const char *cluster_id, struct arena *arena,
                             struct error *err);

/* NULL for a partition that is not known. A partition that is added is not active until it is placed. */
struct partition *positions_find(const struct positions *positions, const char *topic, int32_t id);
struct partition *positions_add(struct positions *positions, const char *topic, int32_t id);
bool positions_choose_start(struct positions *positions, const struct partition *partition, struct start *start,
                            struct arena *arena, struct error *err);
void partition_place(struct partition *partition, int64_t position, struct fingerprint last);

/* For `weir inspect` and `weir reset --to`, as in struct source_type. */
bool positions_describe(const struct source *base, struct kv kv, struct buffer *out, struct error *err);
bool positions_move(struct kv kv, const char *when, const struct subscription *subscription,
                    const struct time_zone *zone, struct error *err);

/*
 * Keeps the source's partitions in step with the cluster and with the checkpoint: which there are, where each starts
 * and ends, and whether records were lost.
 */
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
    bool unsettled;         /* A partition is not listed, but has not been missing for long enough to be sure. */
    bool checkpoint_failed; /* Tells a survey's failure that waiting does not cure from the cluster's. */
    struct reminder absence;
};

bool positions_load(struct positions *positions, struct error *err);
/* Whether each topic and partition that the source names has a position. */
bool positions_cover_subscription(const struct positions *positions);
/* Writes the positions that have moved into the checkpoint. */
bool positions_store(struct positions *positions, struct error *err);

/* For `weir inspect` and `weir reset --to`, as in struct source_type. */
bool positions_describe(struct kv kv, struct buffer *out, struct error *err);
bool positions_move(struct kv kv, const char *when, const struct subscription *subscription,
                    const struct time_zone *zone, struct error *err);

enum survey {
    SURVEY_LOSSES,   /* Whether the partitions and their records are still there. It leaves the checkpoint alone. */
    SURVEY_DISCOVER, /* Also which are new. It flushes their positions, so no batch may be running. */
    SURVEY_ENDS,     /* Only where the partitions end; SURVEY_DISCOVER follows when something is amiss. */
};

/* ERR_TRANSIENT when the cluster cannot tell now; it may be asked again. */
bool positions_survey(struct positions *positions, enum survey survey, struct error *err);

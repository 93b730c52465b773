/* Requests to a cluster. Each waits as kafka_call_await does, and fails as kafka_fail does, or is cancelled. */
#pragma once

#include "connectors/kafka/client.h"

struct topic_metadata {
    const char *name;
    int32_t partition_count;
    rd_kafka_resp_err_t error; /* Why it has no partitions: it does not exist, or may not be used. */
};

/* It lasts until the client's next call. */
struct cluster_metadata {
    const char *cluster_id; /* "" when the brokers give none. */
    struct topic_metadata *topics;
    size_t topic_count;
    bool all_topics;
    rd_kafka_topic_t *only; /* When one topic is asked for. */
    rd_kafka_resp_err_t error;
};

/* Describes the named topics in their order, or with no names all that the cluster has. */
const struct cluster_metadata *cluster_list(struct kafka_client *client, const char *const *names, size_t count,
                                            struct error *err);

/*
 * For a cluster that has failed: whether it answers cluster_list's request again. It never waits. `*probe` is NULL at
 * first, and no other call may start until this has returned true.
 */
bool cluster_is_back(struct kafka_client *client, const char *const *names, size_t count,
                     const struct cluster_metadata **probe);

/* Has the client look the topics up afresh, unless it is busy. It never waits. */
void cluster_refresh(struct kafka_client *client, const char *const *names, size_t count);

struct offset_query {
    const char *topic;
    int32_t partition;
    /*
     * Asks with RD_KAFKA_OFFSET_BEGINNING, RD_KAFKA_OFFSET_END (the end of what is committed) or a time in
     * milliseconds. Gets the offset, or RD_KAFKA_OFFSET_END when no record is as late as the time.
     */
    int64_t offset;
};

bool cluster_offsets(struct kafka_client *client, struct offset_query *queries, size_t count, struct error *err);

/* What the client's group has committed for partition 0, or a negative offset. It lasts until the next call. */
bool cluster_committed(struct kafka_client *client, const char *topic, int64_t *offset, const char **metadata,
                       struct error *err);

/* Zero where the brokers do not say: not every login may ask, and not every broker can tell. */
struct topic_config {
    int64_t max_size;
    bool has_policy, compacted;
    bool unanswered; /* The request timed out. Some clusters never answer it, so that is no failure. */
};

bool cluster_topic_config(struct kafka_client *client, const char *topic, struct topic_config *config,
                          struct error *err);

/* Whether the brokers are not the cluster `known_id`. An id that is NULL or empty proves nothing. */
static inline bool cluster_is_other(const struct cluster_metadata *metadata, const char *known_id) {
    return known_id && *known_id && *metadata->cluster_id && strcmp(known_id, metadata->cluster_id) != 0;
}

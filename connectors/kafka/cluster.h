/* Questions to a cluster. Each waits as kafka_job_wait does, and fails as kafka_fail does, or is cancelled. */
#pragma once

#include "connectors/kafka/client.h"

struct topic_facts {
    const char *name;
    int32_t partition_count;
    rd_kafka_resp_err_t error; /* Why it has none: it does not exist, or may not be used. */
};

/* It lasts until the client's next job. */
struct listing {
    const char *cluster_id; /* "" when the brokers give none. */
    struct topic_facts *topics;
    size_t topic_count;
    bool all_topics;
    rd_kafka_topic_t **asked;
    rd_kafka_resp_err_t error;
};

/* Describes the named topics in their order, or with no names all that the cluster has. */
const struct listing *cluster_list(struct kafka_client *client, const char *const *names, size_t count,
                                   struct error *err);

/*
 * For a cluster that has failed: whether it answers the same question again. It never waits. `*probe` is NULL at
 * first, and no other job may start until this has returned true.
 */
bool cluster_is_back(struct kafka_client *client, const char *const *names, size_t count, const struct listing **probe);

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

/* What the client's group has committed for partition 0: a negative offset for nothing. It lasts until the next job. */
bool cluster_committed(struct kafka_client *client, const char *topic, int64_t *offset, const char **metadata,
                       struct error *err);

/* Zero where the brokers do not say: not every login may ask, and not every broker can tell. */
struct topic_rules {
    int64_t max_size;
    bool has_policy, compacted;
    bool unanswered; /* Rather than refused. Some clusters never answer, so it is no failure. */
};

bool cluster_topic_rules(struct kafka_client *client, const char *topic, struct topic_rules *rules, struct error *err);

static inline bool topic_is_absent(const struct topic_facts *topic) {
    return topic->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

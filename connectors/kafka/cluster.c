#include "connectors/kafka/cluster.h"

static void describe_topic(struct topic_facts *facts, const struct rd_kafka_metadata_topic *topic) {
    facts->error = topic->err;
    facts->partition_count = topic->err ? 0 : topic->partition_cnt;
}

struct listing_job {
    struct listing listing;
    struct arena *arena;
};

static rd_kafka_resp_err_t list_all(rd_kafka_t *handle, struct listing *listing, struct arena *arena) {
    const struct rd_kafka_metadata *metadata = NULL;
    rd_kafka_resp_err_t error = rd_kafka_metadata(handle, 1, NULL, &metadata, KAFKA_CALL_TIMEOUT_MS);
    if (error) return error;
    listing->topic_count = (size_t)metadata->topic_cnt;
    listing->topics = ARENA_ARRAY(arena, struct topic_facts, listing->topic_count);
    for (size_t i = 0; i < listing->topic_count; i++) {
        listing->topics[i].name = arena_strdup(arena, metadata->topics[i].topic);
        describe_topic(&listing->topics[i], &metadata->topics[i]);
    }
    rd_kafka_metadata_destroy(metadata);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* One request a topic: the call for all the topics that a handle knows can have the broker create them. */
static rd_kafka_resp_err_t list_named(rd_kafka_t *handle, struct listing *listing) {
    for (size_t i = 0; i < listing->topic_count; i++) {
        if (!listing->asked[i]) return RD_KAFKA_RESP_ERR__INVALID_ARG;
        const struct rd_kafka_metadata *metadata = NULL;
        rd_kafka_resp_err_t error = rd_kafka_metadata(handle, 0, listing->asked[i], &metadata, KAFKA_CALL_TIMEOUT_MS);
        if (error) return error;
        listing->topics[i].error = RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
        if (metadata->topic_cnt == 1) describe_topic(&listing->topics[i], &metadata->topics[0]);
        rd_kafka_metadata_destroy(metadata);
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static void run_listing(rd_kafka_t *handle, void *argument) {
    struct listing_job *job = argument;
    struct listing *listing = &job->listing;
    listing->error = listing->all_topics ? list_all(handle, listing, job->arena) : list_named(handle, listing);
    if (listing->error) return;
    char *id = rd_kafka_clusterid(handle, 0);
    listing->cluster_id = arena_strdup(job->arena, id ? id : "");
    if (id) rd_kafka_mem_free(handle, id);
}

static const struct listing *start_listing(struct kafka_client *client, struct arena *arena, const char *const *names,
                                           size_t count) {
    struct listing_job *job = ARENA_NEW(arena, struct listing_job);
    job->arena = arena;
    job->listing = (struct listing){.all_topics = count == 0,
                                    .topic_count = count,
                                    .topics = ARENA_ARRAY(arena, struct topic_facts, count),
                                    .asked = ARENA_ARRAY(arena, rd_kafka_topic_t *, count)};
    for (size_t i = 0; i < count; i++) {
        job->listing.topics[i].name = arena_strdup(arena, names[i]);
        job->listing.asked[i] = kafka_topic(client, names[i]);
    }
    kafka_job_start(client, run_listing, job);
    return &job->listing;
}

const struct listing *cluster_list(struct kafka_client *client, const char *const *names, size_t count,
                                   struct error *err) {
    if (!kafka_job_wait(client, err)) return NULL;
    const struct listing *listing = start_listing(client, kafka_job_prepare(client), names, count);
    if (!kafka_job_wait(client, err)) return NULL;
    if (listing->error) {
        kafka_unreachable(client, err, rd_kafka_err2str(listing->error));
        return NULL;
    }
    kafka_answered(client);
    return listing;
}

bool cluster_is_back(struct kafka_client *client, const char *const *names, size_t count,
                     const struct listing **probe) {
    if (kafka_job_running(client)) return false;
    if (*probe && !(*probe)->error) {
        *probe = NULL;
        kafka_answered(client);
        return true;
    }
    *probe = start_listing(client, kafka_job_prepare(client), names, count);
    return false;
}

void cluster_refresh(struct kafka_client *client, const char *const *names, size_t count) {
    if (!kafka_job_running(client)) start_listing(client, kafka_job_prepare(client), names, count);
}

struct offsets_job {
    struct offset_query *queries;
    size_t count;
    rd_kafka_resp_err_t error;
    const struct offset_query *failed; /* When the error is one partition's. */
};

static void run_offsets(rd_kafka_t *handle, void *argument) {
    struct offsets_job *job = argument;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)job->count);
    for (struct offset_query *query = job->queries; query < job->queries + job->count; query++)
        rd_kafka_topic_partition_list_add(list, query->topic, query->partition)->offset = query->offset;
    job->error = rd_kafka_offsets_for_times(handle, list, KAFKA_CALL_TIMEOUT_MS);
    for (size_t i = 0; i < job->count && !job->error; i++) {
        const rd_kafka_topic_partition_t *answer = &list->elems[i];
        /* A partition without a leader is not asked, and its question comes back as the answer. */
        bool unanswered = job->queries[i].offset < 0 ? answer->offset < 0 : answer->offset == job->queries[i].offset;
        job->error = answer->err || !unanswered ? answer->err : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
        if (job->error) job->failed = &job->queries[i];
        job->queries[i].offset = answer->offset;
    }
    rd_kafka_topic_partition_list_destroy(list);
}

bool cluster_offsets(struct kafka_client *client, struct offset_query *queries, size_t count, struct error *err) {
    if (count == 0) return true;
    if (!kafka_job_wait(client, err)) return false;
    struct arena *arena = kafka_job_prepare(client);
    struct offsets_job *job = ARENA_NEW(arena, struct offsets_job);
    job->queries = arena_copy(arena, queries, count * sizeof *queries);
    job->count = count;
    for (size_t i = 0; i < count; i++) job->queries[i].topic = arena_strdup(arena, queries[i].topic);
    kafka_job_start(client, run_offsets, job);
    if (!kafka_job_wait(client, err)) return false;
    if (job->failed)
        return kafka_fail(client, err, ERR_TRANSIENT, "cannot get the offsets of topic '%s' partition %d: %s",
                          job->failed->topic, job->failed->partition, rd_kafka_err2str(job->error));
    if (job->error)
        return kafka_fail(client, err, ERR_TRANSIENT, "cannot get offsets from Kafka: %s",
                          rd_kafka_err2str(job->error));
    for (size_t i = 0; i < count; i++) queries[i].offset = job->queries[i].offset;
    kafka_answered(client);
    return true;
}

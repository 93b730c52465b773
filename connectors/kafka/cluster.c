#include "connectors/kafka/cluster.h"

#include <stdlib.h>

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

/*
 * The library asks either for one topic, or for all that it has handles of. The latter creates topics if the client
 * may, so a producer names one at a time.
 */
static rd_kafka_resp_err_t list_named(rd_kafka_t *handle, struct listing *listing) {
    for (size_t i = 0; i < listing->topic_count; i++)
        if (!listing->asked[i]) return RD_KAFKA_RESP_ERR__INVALID_ARG;
    const struct rd_kafka_metadata *metadata = NULL;
    rd_kafka_topic_t *only = listing->topic_count == 1 ? listing->asked[0] : NULL;
    rd_kafka_resp_err_t error = rd_kafka_metadata(handle, 0, only, &metadata, KAFKA_CALL_TIMEOUT_MS);
    if (error) return error;
    for (struct topic_facts *facts = listing->topics; facts < listing->topics + listing->topic_count; facts++) {
        facts->error = RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
        for (int i = 0; i < metadata->topic_cnt; i++)
            if (strcmp(metadata->topics[i].topic, facts->name) == 0) describe_topic(facts, &metadata->topics[i]);
    }
    rd_kafka_metadata_destroy(metadata);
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
    kafka_note_denial(client, job->error);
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

struct committed_job {
    struct arena *arena;
    const char *topic, *metadata;
    int64_t offset;
    rd_kafka_resp_err_t error;
};

static void run_committed(rd_kafka_t *handle, void *argument) {
    struct committed_job *job = argument;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, job->topic, 0);
    job->error = rd_kafka_committed(handle, list, KAFKA_CALL_TIMEOUT_MS);
    const rd_kafka_topic_partition_t *answer = &list->elems[0];
    if (!job->error) job->error = answer->err; /* The call can succeed while its partition has failed. */
    job->offset = answer->offset;
    job->metadata = answer->metadata ? arena_strndup(job->arena, answer->metadata, answer->metadata_size) : "";
    rd_kafka_topic_partition_list_destroy(list);
}

bool cluster_committed(struct kafka_client *client, const char *topic, int64_t *offset, const char **metadata,
                       struct error *err) {
    if (!kafka_job_wait(client, err)) return false;
    struct arena *arena = kafka_job_prepare(client);
    struct committed_job *job = ARENA_NEW(arena, struct committed_job);
    *job = (struct committed_job){.arena = arena, .topic = arena_strdup(arena, topic)};
    kafka_job_start(client, run_committed, job);
    if (!kafka_job_wait(client, err)) return false;
    bool denied = kafka_note_denial(client, job->error);
    if (job->error)
        return kafka_fail(client, err, ERR_TRANSIENT, "cannot read the mark on topic '%s': %s%s", topic,
                          rd_kafka_err2str(job->error),
                          denied ? "; allow Read on the topic and on the group named like the transactional id "
                                   "(by default, prefix 'weir-'), or set delivery: at_least_once"
                                 : "");
    *offset = job->offset;
    *metadata = job->metadata;
    return true;
}

struct rules_job {
    const char *topic;
    struct topic_rules rules;
    rd_kafka_resp_err_t error;
};

static void read_rules(const rd_kafka_ConfigResource_t *resource, struct topic_rules *rules) {
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]), *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (value && strcmp(name, "max.message.bytes") == 0) rules->max_size = strtoll(value, NULL, 10);
        if (!value || strcmp(name, "cleanup.policy") != 0) continue;
        rules->has_policy = true;
        rules->compacted = strstr(value, "compact") != NULL;
    }
}

static void run_rules(rd_kafka_t *handle, void *argument) {
    struct rules_job *job = argument;
    rd_kafka_queue_t *queue = rd_kafka_queue_new(handle);
    rd_kafka_ConfigResource_t *topic = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, job->topic);
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(handle, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    char ignored[128];
    rd_kafka_AdminOptions_set_request_timeout(options, KAFKA_CALL_TIMEOUT_MS / 2, ignored, sizeof ignored);
    rd_kafka_DescribeConfigs(handle, &topic, 1, options, queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ConfigResource_destroy(topic);

    rd_kafka_event_t *answer = rd_kafka_queue_poll(queue, KAFKA_CALL_TIMEOUT_MS);
    job->error = answer ? rd_kafka_event_error(answer) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (!job->error) {
        size_t count = 0;
        const rd_kafka_ConfigResource_t **resources =
            rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(answer), &count);
        if (count == 1) read_rules(resources[0], &job->rules);
    }
    if (answer) rd_kafka_event_destroy(answer);
    rd_kafka_queue_destroy(queue);
}

bool cluster_topic_rules(struct kafka_client *client, const char *topic, struct topic_rules *rules, struct error *err) {
    if (!kafka_job_wait(client, err)) return false;
    struct arena *arena = kafka_job_prepare(client);
    struct rules_job *job = ARENA_NEW(arena, struct rules_job);
    job->topic = arena_strdup(arena, topic);
    kafka_job_start(client, run_rules, job);
    if (!kafka_job_wait(client, err)) return false;
    *rules = job->rules;
    rules->unanswered = job->error == RD_KAFKA_RESP_ERR__TIMED_OUT || job->error == RD_KAFKA_RESP_ERR__TRANSPORT;
    return true;
}

#include "connectors/kafka/cluster.h"

#include <stdlib.h>

/* Waits for the client's earlier call, and returns the arena for the next; NULL on failure. */
static struct arena *prepare(struct kafka_client *client, struct error *err) {
    return kafka_call_await(client, err) ? kafka_call_prepare(client) : NULL;
}

static bool ask(struct kafka_client *client, kafka_call *function, void *argument, struct error *err) {
    kafka_call_start(client, function, argument);
    return kafka_call_await(client, err);
}

static struct topic_metadata topic_of(const char *name, const struct rd_kafka_metadata_topic *topic) {
    return (struct topic_metadata){name, topic->err ? 0 : topic->partition_cnt, topic->err};
}

/*
 * The library asks for all topics, for one, or for all that it has handles of. The last creates topics if the client
 * may, so a producer names one at a time.
 */
static void run_metadata(rd_kafka_t *handle, struct arena *arena, void *argument) {
    struct cluster_metadata *metadata = argument;
    const struct rd_kafka_metadata *answer = NULL;
    if (!metadata->error)
        metadata->error =
            rd_kafka_metadata(handle, metadata->all_topics, metadata->only, &answer, KAFKA_CALL_TIMEOUT_MS);
    if (!answer) return;
    for (int i = 0; i < answer->topic_cnt; i++) {
        const struct rd_kafka_metadata_topic *topic = &answer->topics[i];
        if (metadata->all_topics)
            ARENA_PUSH(arena, metadata->topics, metadata->topic_count,
                       topic_of(arena_strdup(arena, topic->topic), topic));
        for (size_t j = 0; !metadata->all_topics && j < metadata->topic_count; j++)
            if (strcmp(topic->topic, metadata->topics[j].name) == 0)
                metadata->topics[j] = topic_of(metadata->topics[j].name, topic);
    }
    rd_kafka_metadata_destroy(answer);
    char *id = rd_kafka_clusterid(handle, 0);
    metadata->cluster_id = arena_strdup(arena, id ? id : "");
    if (id) rd_kafka_mem_free(handle, id);
}

static const struct cluster_metadata *start_metadata(struct kafka_client *client, const char *const *names,
                                                     size_t count) {
    struct arena *arena = kafka_call_prepare(client);
    struct cluster_metadata *metadata = ARENA_NEW(arena, struct cluster_metadata);
    metadata->all_topics = count == 0;
    for (size_t i = 0; i < count; i++) {
        ARENA_PUSH(arena, metadata->topics, metadata->topic_count,
                   (struct topic_metadata){arena_strdup(arena, names[i]), 0, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART});
        rd_kafka_topic_t *topic = kafka_topic(client, names[i]);
        if (!topic) metadata->error = RD_KAFKA_RESP_ERR__INVALID_ARG;
        if (count == 1) metadata->only = topic;
    }
    kafka_call_start(client, run_metadata, metadata);
    return metadata;
}

const struct cluster_metadata *cluster_list(struct kafka_client *client, const char *const *names, size_t count,
                                            struct error *err) {
    if (!kafka_call_await(client, err)) return NULL;
    const struct cluster_metadata *metadata = start_metadata(client, names, count);
    if (!kafka_call_await(client, err)) return NULL;
    if (metadata->error) {
        kafka_unreachable(client, err, rd_kafka_err2str(metadata->error));
        return NULL;
    }
    kafka_answered(client);
    return metadata;
}

bool cluster_is_back(struct kafka_client *client, const char *const *names, size_t count,
                     const struct cluster_metadata **probe) {
    if (kafka_call_is_running(client)) return false;
    bool answered = *probe && !(*probe)->error;
    if (answered) kafka_answered(client);
    *probe = answered ? NULL : start_metadata(client, names, count);
    return answered;
}

void cluster_refresh(struct kafka_client *client, const char *const *names, size_t count) {
    if (!kafka_call_is_running(client)) start_metadata(client, names, count);
}

struct offsets_call {
    struct offset_query *queries;
    size_t count;
    rd_kafka_resp_err_t error;
    const struct offset_query *failed; /* When the error is one partition's. */
};

static void run_offsets(rd_kafka_t *handle, struct arena *arena, void *argument) {
    (void)arena;
    struct offsets_call *call = argument;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)call->count);
    for (struct offset_query *query = call->queries; query < call->queries + call->count; query++)
        rd_kafka_topic_partition_list_add(list, query->topic, query->partition)->offset = query->offset;
    call->error = rd_kafka_offsets_for_times(handle, list, KAFKA_CALL_TIMEOUT_MS);
    for (size_t i = 0; i < call->count && !call->error; i++) {
        const rd_kafka_topic_partition_t *answer = &list->elems[i];
        /* A partition without a leader is not asked, and its question comes back as the answer. */
        bool unanswered = call->queries[i].offset < 0 ? answer->offset < 0 : answer->offset == call->queries[i].offset;
        call->error = answer->err || !unanswered ? answer->err : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
        if (call->error) call->failed = &call->queries[i];
        call->queries[i].offset = answer->offset;
    }
    rd_kafka_topic_partition_list_destroy(list);
}

bool cluster_offsets(struct kafka_client *client, struct offset_query *queries, size_t count, struct error *err) {
    if (count == 0) return true;
    struct arena *arena = prepare(client, err);
    if (!arena) return false;
    struct offsets_call *call = ARENA_NEW(arena, struct offsets_call);
    call->queries = arena_copy(arena, queries, count * sizeof *queries);
    call->count = count;
    for (size_t i = 0; i < count; i++) call->queries[i].topic = arena_strdup(arena, queries[i].topic);
    if (!ask(client, run_offsets, call, err)) return false;
    kafka_note_denial(client, call->error);
    if (call->failed)
        return kafka_fail(client, err, ERR_TRANSIENT, "cannot get the offsets of topic '%s' partition %d: %s",
                          call->failed->topic, call->failed->partition, rd_kafka_err2str(call->error));
    if (call->error)
        return kafka_fail(client, err, ERR_TRANSIENT, "cannot get offsets from Kafka: %s",
                          rd_kafka_err2str(call->error));
    for (size_t i = 0; i < count; i++) queries[i].offset = call->queries[i].offset;
    kafka_answered(client);
    return true;
}

struct committed_call {
    const char *topic, *metadata;
    int64_t offset;
    rd_kafka_resp_err_t error;
};

static void run_committed(rd_kafka_t *handle, struct arena *arena, void *argument) {
    struct committed_call *call = argument;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, call->topic, 0);
    call->error = rd_kafka_committed(handle, list, KAFKA_CALL_TIMEOUT_MS);
    const rd_kafka_topic_partition_t *answer = &list->elems[0];
    if (!call->error) call->error = answer->err; /* The call can succeed while its partition has failed. */
    call->offset = answer->offset;
    call->metadata = answer->metadata ? arena_strndup(arena, answer->metadata, answer->metadata_size) : "";
    rd_kafka_topic_partition_list_destroy(list);
}

bool cluster_committed(struct kafka_client *client, const char *topic, int64_t *offset, const char **metadata,
                       struct error *err) {
    struct arena *arena = prepare(client, err);
    if (!arena) return false;
    struct committed_call *call = ARENA_NEW(arena, struct committed_call);
    call->topic = arena_strdup(arena, topic);
    if (!ask(client, run_committed, call, err)) return false;
    bool denied = kafka_note_denial(client, call->error);
    if (call->error)
        return kafka_fail(client, err, ERR_TRANSIENT, "cannot read the commit marker on topic '%s': %s%s", topic,
                          rd_kafka_err2str(call->error),
                          denied ? "; allow Read on the topic and on the group named like the transactional id "
                                   "(by default, prefix 'weir-'), or set delivery: at_least_once"
                                 : "");
    *offset = call->offset;
    *metadata = call->metadata;
    return true;
}

struct config_call {
    const char *topic;
    struct topic_config config;
    rd_kafka_resp_err_t error;
};

static void read_config(const rd_kafka_ConfigResource_t *resource, struct topic_config *config) {
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]), *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (value && strcmp(name, "max.message.bytes") == 0) config->max_size = strtoll(value, NULL, 10);
        if (!value || strcmp(name, "cleanup.policy") != 0) continue;
        config->has_policy = true;
        config->compacted = strstr(value, "compact") != NULL;
    }
}

static void run_config(rd_kafka_t *handle, struct arena *arena, void *argument) {
    (void)arena;
    struct config_call *call = argument;
    rd_kafka_queue_t *queue = rd_kafka_queue_new(handle);
    rd_kafka_ConfigResource_t *topic = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, call->topic);
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(handle, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    char ignored[128];
    rd_kafka_AdminOptions_set_request_timeout(options, KAFKA_CALL_TIMEOUT_MS / 2, ignored, sizeof ignored);
    rd_kafka_DescribeConfigs(handle, &topic, 1, options, queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ConfigResource_destroy(topic);

    rd_kafka_event_t *answer = rd_kafka_queue_poll(queue, KAFKA_CALL_TIMEOUT_MS);
    call->error = answer ? rd_kafka_event_error(answer) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (!call->error) {
        size_t count = 0;
        const rd_kafka_ConfigResource_t **resources =
            rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(answer), &count);
        if (count == 1) read_config(resources[0], &call->config);
    }
    if (answer) rd_kafka_event_destroy(answer);
    rd_kafka_queue_destroy(queue);
}

bool cluster_topic_config(struct kafka_client *client, const char *topic, struct topic_config *config,
                          struct error *err) {
    struct arena *arena = prepare(client, err);
    if (!arena) return false;
    struct config_call *call = ARENA_NEW(arena, struct config_call);
    call->topic = arena_strdup(arena, topic);
    if (!ask(client, run_config, call, err)) return false;
    *config = call->config;
    config->unanswered = call->error == RD_KAFKA_RESP_ERR__TIMED_OUT || call->error == RD_KAFKA_RESP_ERR__TRANSPORT;
    return true;
}

#include "connectors/kafka/positions.h"

#include "connectors/kafka/fetcher.h"

#include <inttypes.h>
#include <stdlib.h>

/*
 * In the checkpoint:
 *   offset/TOPIC/PARTITION   "POSITION FINGERPRINT_OFFSET FINGERPRINT_STAMP"
 *   cluster                  the cluster's id
 *   started/...              a topic, pattern or assigned partition to which starting_offsets has been applied
 *   reset_to                 from `weir reset`: stands in for starting_offsets, once
 */
#define OFFSET_PREFIX "offset/"

struct partition *positions_find(const struct positions *positions, const char *topic, int32_t id) {
    for (size_t i = 0; i < positions->partitions.count; i++) {
        struct partition *partition = positions->partitions.items[i];
        if (partition->id == id && strcmp(partition->topic, topic) == 0) return partition;
    }
    return NULL;
}

struct partition *positions_add(struct positions *positions, const char *topic, int32_t id) {
    struct partition *partition = ARENA_NEW(positions->arena, struct partition);
    *partition = (struct partition){.topic = arena_strdup(positions->arena, topic), .id = id, .saved = NOT_SAVED};
    ARENA_PUSH(positions->arena, positions->partitions.items, positions->partitions.count, partition);
    return partition;
}

void partition_place(struct partition *partition, int64_t position, struct fingerprint last) {
    partition_forget(partition);
    partition->position = partition->end = partition->fetched = position;
    partition->last = partition->seen = last;
    partition->active = partition->needs_check = true;
    partition->replaced = false;
}

static bool load_offset(void *context, struct str key, struct str value, struct error *err) {
    struct positions *positions = context;
    AUTO_ARENA struct arena *arena = arena_new();
    char *topic = arena_strndup(arena, key.data, key.length) + strlen(OFFSET_PREFIX);
    char *slash = strrchr(topic, '/'), *text = arena_strndup(arena, value.data, value.length), *rest = NULL;
    int64_t position = strtoll(text, &rest, 10);
    struct fingerprint last = {.offset = strtoll(rest, &rest, 10)};
    last.stamp = strtoull(rest, &rest, 10);
    if (!slash || rest == text || *rest || position < 0 || last.offset >= position)
        return error_set(err, ERR_FATAL, "the checkpoint's record '%.*s' is damaged", STR_ARGS(key));
    *slash = '\0';
    int32_t id = (int32_t)strtol(slash + 1, NULL, 10);
    if (!subscription_has_topic(positions->subscription, topic) ||
        !subscription_has_partition(positions->subscription, topic, id))
        return true;
    struct partition *partition = positions_add(positions, topic, id);
    partition_place(partition, position, last);
    partition->saved = position;
    return true;
}

bool positions_load(struct positions *positions, struct error *err) {
    const char *reset_to = NULL;
    if (!kv_scan(positions->context->kv, STR(OFFSET_PREFIX), load_offset, positions, err) ||
        !kv_get_text(positions->context->kv, "cluster", positions->arena, &positions->cluster_id, err) ||
        !kv_get_text(positions->context->kv, "reset_to", positions->arena, &reset_to, err))
        return false;
    if (!reset_to) return true;
    struct node when = {.kind = NODE_SCALAR, .pos = positions->pos, .scalar = snippet_of(reset_to)};
    return starts_read(&positions->starts, &when, positions->subscription, positions->zone, positions->arena, err) ||
           error_prefix(err, "`weir reset --to %s` has to be run again", reset_to);
}

static bool describe_offset(void *context, struct str key, struct str value, struct error *err) {
    (void)err;
    struct str name = {key.data + strlen(OFFSET_PREFIX), key.length - strlen(OFFSET_PREFIX)};
    const char *space = memchr(value.data, ' ', value.length);
    if (space) value.length = (size_t)(space - value.data);
    buffer_printf(context, "%.*s: next offset %.*s\n", STR_ARGS(name), STR_ARGS(value));
    return true;
}

bool positions_describe(const struct source *base, struct kv kv, struct buffer *out, struct error *err) {
    (void)base;
    size_t before = out->length;
    if (!kv_scan(kv, STR(OFFSET_PREFIX), describe_offset, out, err)) return false;
    if (out->length == before) buffer_append_text(out, "no offsets yet\n");
    return true;
}

bool positions_move(struct kv kv, const char *when, const struct subscription *subscription,
                    const struct time_zone *zone, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct starts starts = {0};
    struct node node = {.kind = NODE_SCALAR, .scalar = snippet_of(when)};
    return (starts_read(&starts, &node, subscription, zone, arena, err) || error_prefix(err, "--to")) &&
           kv_put(kv, STR("reset_to"), str_of(when), err);
}

static int64_t position_to_save(const struct partition *partition) {
    return partition->active ? partition->position : NOT_SAVED;
}

bool positions_store(struct positions *positions, struct error *err) {
    AUTO_BUFFER struct buffer key = {0};
    AUTO_BUFFER struct buffer value = {0};
    struct kv kv = positions->context->kv;
    for (size_t i = 0; i < positions->partitions.count; i++) {
        struct partition *partition = positions->partitions.items[i];
        if (position_to_save(partition) == partition->saved && !partition->moved) continue;
        key.length = value.length = 0;
        buffer_printf(&key, OFFSET_PREFIX "%s/%d", partition->topic, partition->id);
        buffer_printf(&value, "%" PRId64 " %" PRId64 " %" PRIu64, partition->position, partition->last.offset,
                      partition->last.stamp);
        if (partition->active ? !kv_put(kv, buffer_str(&key), buffer_str(&value), err)
                              : !kv_delete(kv, buffer_str(&key), err))
            return false;
        partition->saved = position_to_save(partition);
        partition->moved = false;
    }
    return true;
}

static struct str started_key(const struct subscription *subscription, const char *topic, int32_t partition,
                              struct arena *arena) {
    if (subscription->pattern) return str_of(arena_printf(arena, "started/pattern/%s", subscription->pattern));
    if (subscription->assigned_count) return str_of(arena_printf(arena, "started/topic/%s/%d", topic, partition));
    return str_of(arena_printf(arena, "started/topic/%s", topic));
}

bool positions_store_started(struct positions *positions, const char *cluster_id, struct arena *arena,
                             struct error *err) {
    const struct subscription *subscription = positions->subscription;
    struct kv kv = positions->context->kv;
    size_t count = subscription->pattern ? 1 : MAX(subscription->assigned_count, subscription->topic_count);
    for (size_t i = 0; i < count; i++) {
        struct assigned entry = subscription->assigned_count ? subscription->assigned[i] : (struct assigned){0};
        if (!entry.topic && !subscription->pattern) entry.topic = subscription->topics[i];
        if (!kv_put(kv, started_key(subscription, entry.topic, entry.partition, arena), STR("yes"), err)) return false;
    }
    if (*cluster_id || !positions->cluster_id) positions->cluster_id = arena_strdup(positions->arena, cluster_id);
    return kv_put(kv, STR("cluster"), str_of(positions->cluster_id), err) && kv_delete(kv, STR("reset_to"), err);
}

static bool reads_topic_already(const struct positions *positions, const char *topic) {
    for (size_t i = 0; i < positions->partitions.count; i++)
        if (positions->partitions.items[i]->active && strcmp(positions->partitions.items[i]->topic, topic) == 0)
            return true;
    return false;
}

bool positions_cover_subscription(const struct positions *positions) {
    const struct subscription *subscription = positions->subscription;
    for (size_t i = 0; i < subscription->topic_count; i++)
        if (!reads_topic_already(positions, subscription->topics[i])) return false;
    return positions->partitions.count >= subscription->assigned_count;
}

/* starting_offsets applies to the partitions that a topic had when it was first named. A later one starts at 0. */
bool positions_choose_start(struct positions *positions, const struct partition *partition, struct start *start,
                            struct arena *arena, struct error *err) {
    const struct subscription *subscription = positions->subscription;
    bool started = positions->started;
    struct str key = started_key(subscription, partition->topic, partition->id, arena);
    positions->checkpoint_failed = !started && !kv_get(positions->context->kv, key, NULL, &started, err);
    if (positions->checkpoint_failed) return false;
    if (started)
        *start = (struct start){.kind = START_OFFSET};
    else if (!subscription->assigned_count && reads_topic_already(positions, partition->topic))
        *start = (struct start){.kind = START_EARLIEST};
    else
        *start = start_of(&positions->starts, partition->topic, partition->id);
    return true;
}

bool positions_have_moved(const struct positions *positions) {
    for (size_t i = 0; i < positions->partitions.count; i++) {
        const struct partition *partition = positions->partitions.items[i];
        if (partition->moved || position_to_save(partition) != partition->saved) return true;
    }
    return false;
}

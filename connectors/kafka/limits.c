#include "connectors/kafka/limits.h"

#include "connectors/kafka/cluster.h"
#include "core/os/clock.h"
#include "core/os/mutex.h"

#define LIFETIME_US (5 * US_PER_MINUTE)

struct narrowed {
    struct str topic;
    struct message_limits limits;
};

struct topic_limits {
    pthread_mutex_t lock;
    struct arena *arena; /* For `topics`. */
    struct message_limits assumed;
    struct narrowed *topics;
    size_t topic_count;
    int64_t batch_size, expires_us;
};

static void free_arena(void *arena) { arena_free(arena); }

struct topic_limits *limits_new(struct arena *owner) {
    struct topic_limits limits = {PTHREAD_MUTEX_INITIALIZER, arena_new()};
    arena_on_free(owner, free_arena, limits.arena);
    return arena_copy(owner, &limits, sizeof limits);
}

void limits_assume(struct topic_limits *limits, struct message_limits assumed) {
    HOLD_MUTEX(&limits->lock);
    limits->assumed = assumed;
}

void limits_expire(struct topic_limits *limits) {
    HOLD_MUTEX(&limits->lock);
    if (!limits->topic_count || clock_steady_us() < limits->expires_us) return;
    arena_reset(limits->arena);
    limits->topics = NULL;
    limits->topic_count = limits->batch_size = 0;
}

static struct narrowed *find(const struct topic_limits *limits, struct str topic) {
    for (size_t i = 0; i < limits->topic_count; i++)
        if (str_equal(limits->topics[i].topic, topic)) return &limits->topics[i];
    return NULL;
}

static struct message_limits stricter(const struct narrowed *known, struct message_limits assumed) {
    if (!known) return assumed;
    struct message_limits limits = known->limits.max_size < assumed.max_size ? known->limits : assumed;
    limits.needs_key = known->limits.needs_key || assumed.needs_key;
    return limits;
}

struct message_limits limits_of(struct topic_limits *limits, struct str topic) {
    HOLD_MUTEX(&limits->lock);
    return stricter(find(limits, topic), limits->assumed);
}

struct producer_sizes limits_producer_sizes(struct topic_limits *limits) {
    HOLD_MUTEX(&limits->lock);
    return (struct producer_sizes){limits->assumed.max_size, limits->batch_size};
}

/* A message is only blamed for its size by the topic's stated limit, or when it was refused on its own. */
static void narrow_sizes(struct message_limits *limits, int64_t *batch_size, const struct refused_messages *refused,
                         int64_t stated_size) {
    if (stated_size && stated_size < MAX(limits->max_size, *batch_size)) {
        limits->max_size = MIN(limits->max_size, stated_size);
        *batch_size = MIN(*batch_size, stated_size);
    } else if (refused->count == 1 || refused->smallest_size >= *batch_size) {
        limits->max_size = MIN(limits->max_size, refused->smallest_size + RECORD_OVERHEAD - 1);
        limits->size_is_inferred = true;
    } else {
        *batch_size = MAX(1, MIN(*batch_size, refused->total_size + refused->count * RECORD_OVERHEAD) / 2);
    }
}

bool limits_narrow(struct topic_limits *limits, struct kafka_client *client, const struct refused_messages *refused) {
    struct topic_config config = {0};
    struct error unanswered;
    if (!refused->error || !cluster_topic_config(client, refused->topic, &config, &unanswered)) return false;
    HOLD_MUTEX(&limits->lock);
    struct str topic = str_of(refused->topic);
    struct message_limits before = stricter(find(limits, topic), limits->assumed), after = before;
    int64_t batch_size_before = limits->batch_size ? limits->batch_size : limits->assumed.max_size;
    int64_t batch_size = batch_size_before;
    if (refused->error == RD_KAFKA_RESP_ERR_INVALID_RECORD)
        after.needs_key |= refused->has_keyless && (config.compacted || !config.has_policy);
    else
        narrow_sizes(&after, &batch_size, refused, config.max_size);
    if (after.needs_key == before.needs_key && after.max_size == before.max_size && batch_size == batch_size_before)
        return false;

    if (!find(limits, topic))
        ARENA_PUSH(limits->arena, limits->topics, limits->topic_count,
                   (struct narrowed){str_of(arena_strdup(limits->arena, refused->topic))});
    find(limits, topic)->limits = after;
    if (batch_size != batch_size_before) limits->batch_size = batch_size;
    limits->expires_us = clock_steady_us() + LIFETIME_US;
    return true;
}

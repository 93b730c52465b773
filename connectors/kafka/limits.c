#include "connectors/kafka/limits.h"

#include "connectors/kafka/cluster.h"
#include "core/os/clock.h"

#define LIFETIME_US (5 * US_PER_MINUTE)

struct topic_limits {
    struct str topic;
    struct message_limits limits;
};

static void free_arena(void *arena) { arena_free(arena); }

void limits_init(struct learned_limits *learned, struct arena *owner) {
    *learned = (struct learned_limits){.arena = arena_new()};
    arena_on_free(owner, free_arena, learned->arena);
}

void limits_expire(struct learned_limits *learned) {
    if (!learned->topic_count || clock_steady_us() < learned->expires_us) return;
    arena_reset(learned->arena);
    *learned = (struct learned_limits){.arena = learned->arena};
}

static struct topic_limits *find(const struct learned_limits *learned, struct str topic) {
    for (size_t i = 0; i < learned->topic_count; i++)
        if (str_equal(learned->topics[i].topic, topic)) return &learned->topics[i];
    return NULL;
}

struct message_limits limits_of(const struct learned_limits *learned, struct str topic, struct message_limits assumed) {
    const struct topic_limits *known = find(learned, topic);
    if (!known) return assumed;
    struct message_limits limits = known->limits.max_size < assumed.max_size ? known->limits : assumed;
    limits.needs_key = known->limits.needs_key || assumed.needs_key;
    return limits;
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

bool limits_learn(struct learned_limits *learned, struct kafka_client *client, const struct refused_messages *refused,
                  struct message_limits assumed) {
    struct topic_rules rules = {0};
    struct error unanswered;
    if (!refused->error || !cluster_topic_rules(client, refused->topic, &rules, &unanswered)) return false;
    struct str topic = str_of(refused->topic);
    struct message_limits before = limits_of(learned, topic, assumed), limits = before;
    int64_t batch_size_before = learned->batch_size ? learned->batch_size : assumed.max_size;
    int64_t batch_size = batch_size_before;
    if (refused->error == RD_KAFKA_RESP_ERR_INVALID_RECORD)
        limits.needs_key |= refused->has_keyless && (rules.compacted || !rules.has_policy);
    else
        narrow_sizes(&limits, &batch_size, refused, rules.max_size);
    if (limits.needs_key == before.needs_key && limits.max_size == before.max_size && batch_size == batch_size_before)
        return false;

    if (!find(learned, topic))
        ARENA_PUSH(learned->arena, learned->topics, learned->topic_count,
                   (struct topic_limits){str_of(arena_strdup(learned->arena, refused->topic))});
    find(learned, topic)->limits = limits;
    if (batch_size != batch_size_before) learned->batch_size = batch_size;
    learned->expires_us = clock_steady_us() + LIFETIME_US;
    return true;
}

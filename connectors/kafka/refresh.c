#include "connectors/kafka/refresh.h"

#include "core/os/clock.h"

#include <inttypes.h>

/* A broker can be a moment behind the others in knowing a topic. */
#define MISSING_GRACE_US (2 * US_PER_SECOND)

/* Losses */

/* True, after a warning that ends in `outcome`, when the pipeline is to go on regardless. */
static bool tolerate_loss(struct positions *positions, const struct partition *partition, const char *loss,
                          const char *outcome, struct error *err) {
    if (!positions->fail_on_data_loss) {
        report(positions->context->reporter, REPORT_WARNING, "%s: topic '%s' partition %d %s; %s", positions->owner,
               partition->topic, partition->id, loss, outcome);
        return true;
    }
    error_set(
        err, ERR_FATAL,
        "topic '%s' partition %d %s. To accept the loss and keep the other positions, set fail_on_data_loss: false",
        partition->topic, partition->id, loss);
    return error_remedy(err, (struct remedy){.starts_over = true, .source = positions->context->id});
}

static bool check_offsets(struct positions *positions, struct partition *partition, int64_t latest, struct arena *arena,
                          struct error *err) {
    /* What is being fetched may be past an end that was asked for a moment ago. */
    int64_t next = partition->fetching ? partition->position : partition->fetched;
    if (latest < next || partition->replaced) {
        const char *loss =
            latest < next
                ? arena_printf(arena,
                               "was read up to offset %" PRId64 " but now ends at %" PRId64
                               ": the topic was re-created or truncated",
                               next, latest)
                : arena_printf(arena,
                               "was read up to offset %" PRId64 " and now ends at %" PRId64 ", but offset %" PRId64
                               " holds another record than it did: the topic was re-created or truncated",
                               next, latest, partition->seen.offset);
        if (!tolerate_loss(positions, partition, loss, "reading it again from its earliest offset", err)) return false;
        partition_place(partition, partition->earliest, NO_FINGERPRINT);
        partition->moved = true;
    } else if (!partition->fetching && next < partition->earliest) {
        const char *loss = arena_printf(arena,
                                        "is to be read from offset %" PRId64 " but now starts at %" PRId64
                                        ": the records between were deleted before they were read",
                                        next, partition->earliest);
        if (!tolerate_loss(positions, partition, loss, "skipping them", err)) return false;
        partition->fetched = partition->earliest;
        if (partition->end == partition->position && !partition_holds_records(partition))
            partition->position = partition->end = partition->earliest;
    }
    partition->needs_check = false;
    return true;
}

static const struct topic_metadata *find_topic(const struct cluster_metadata *metadata, const char *name) {
    for (size_t i = 0; i < metadata->topic_count; i++)
        if (strcmp(metadata->topics[i].name, name) == 0) return &metadata->topics[i];
    return NULL;
}

static bool check_presence(struct positions *positions, const struct cluster_metadata *metadata, struct arena *arena,
                           struct error *err) {
    int64_t now_us = clock_steady_us();
    const struct topic_metadata *topic = NULL;
    positions->not_ready = false;
    for (size_t i = 0; i < positions->partitions.count; i++) {
        struct partition *partition = positions->partitions.items[i];
        if (!topic || strcmp(topic->name, partition->topic) != 0) topic = find_topic(metadata, partition->topic);
        int32_t count = topic ? topic->partition_count : 0;
        if (!partition->active || partition->id < count) {
            partition->missing_since_us = 0;
            continue;
        }
        if (!partition->missing_since_us) partition->missing_since_us = now_us;
        if (now_us - partition->missing_since_us < MISSING_GRACE_US) {
            positions->not_ready = true;
            continue;
        }
        const char *loss = arena_printf(arena, "was read up to offset %" PRId64 " but is gone: the topic was %s",
                                        partition->position, count ? "re-created with fewer partitions" : "deleted");
        if (!tolerate_loss(positions, partition, loss, "going on without it", err)) return false;
        partition_place(partition, 0, NO_FINGERPRINT);
        partition->active = false;
    }
    return true;
}

/*
 * A list of all topics silently leaves out those that the login may not describe. Only when asked by name do the
 * brokers tell such a topic from one that was deleted.
 */
static const struct cluster_metadata *list_subscribed(struct positions *positions, struct arena *arena,
                                                      struct error *err) {
    const struct subscription *subscription = positions->subscription;
    const struct cluster_metadata *all =
        cluster_list(positions->client, subscription->topics, subscription->topic_count, err);
    if (!all || !all->all_topics) return all;
    struct cluster_metadata *metadata = ARENA_NEW(arena, struct cluster_metadata);
    metadata->cluster_id = arena_strdup(arena, all->cluster_id);
    for (const struct topic_metadata *topic = all->topics; topic < all->topics + all->topic_count; topic++)
        if (subscription_has_topic(subscription, topic->name))
            ARENA_PUSH(arena, metadata->topics, metadata->topic_count,
                       (struct topic_metadata){arena_strdup(arena, topic->name), topic->partition_count, topic->error});

    size_t listed = metadata->topic_count, missing_count = 0;
    const char **missing = NULL;
    for (size_t i = 0; i < positions->partitions.count; i++) {
        const struct partition *partition = positions->partitions.items[i];
        if (!partition->active || find_topic(metadata, partition->topic)) continue;
        ARENA_PUSH(arena, missing, missing_count, partition->topic);
        ARENA_PUSH(arena, metadata->topics, metadata->topic_count, (struct topic_metadata){partition->topic});
    }
    if (!missing_count) return metadata;
    const struct cluster_metadata *named = cluster_list(positions->client, missing, missing_count, err);
    if (!named) return NULL;
    for (size_t i = 0; i < missing_count; i++) {
        metadata->topics[listed + i].partition_count = named->topics[i].partition_count;
        metadata->topics[listed + i].error = named->topics[i].error;
    }
    return metadata;
}

static bool fail_to_read(struct positions *positions, const struct topic_metadata *topic, struct error *err) {
    const char *remedy = "";
    if (kafka_note_denial(positions->client, topic->error))
        remedy = positions->subscription->pattern
                     ? "; allow Describe and Read on it, or change topic_pattern to leave it out"
                     : "; allow Describe and Read on it";
    return kafka_fail(positions->client, err, ERR_TRANSIENT, "cannot read topic '%s': %s%s", topic->name,
                      rd_kafka_err2str(topic->error), remedy);
}

static bool check_metadata(struct positions *positions, const struct cluster_metadata *metadata, struct arena *arena,
                           struct error *err) {
    if (cluster_is_other(metadata, positions->cluster_id)) {
        error_at(err, positions->pos,
                 "the brokers belong to cluster %s, but the checkpoint holds offsets of cluster %s, which mean "
                 "nothing there. Name the right brokers",
                 metadata->cluster_id, positions->cluster_id);
        return error_remedy(err, (struct remedy){.starts_over = true,
                                                 .source = positions->context->id,
                                                 .purpose = "If these brokers have only records that were never read",
                                                 .to = "earliest"});
    }
    for (const struct topic_metadata *topic = metadata->topics; topic < metadata->topics + metadata->topic_count;
         topic++)
        if (topic->error && topic->error != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
            return fail_to_read(positions, topic, err);
    return check_presence(positions, metadata, arena, err);
}

/* New partitions */

static bool lists_any(const struct positions *positions, const struct cluster_metadata *metadata) {
    for (const struct topic_metadata *topic = metadata->topics; topic < metadata->topics + metadata->topic_count;
         topic++)
        for (int32_t id = 0; id < topic->partition_count; id++)
            if (subscription_has_partition(positions->subscription, topic->name, id)) return true;
    return false;
}

/* Something that the source names is not there. A daemon waits for it; a run that is to end cannot. */
static bool note_absence(struct positions *positions, const struct cluster_metadata *metadata, const char *what,
                         struct error *err) {
    error_at(err, positions->pos, "%s does not exist; check the name, or create it", what);
    if (positions->context->available_now) return false;
    if (!lists_any(positions, metadata))
        positions->missing = *err;
    else if (reminder_due(&positions->absence))
        report(positions->context->reporter, REPORT_WARNING, "%s: %s does not exist; waiting for it", positions->owner,
               what);
    return true;
}

static bool is_listed(const struct cluster_metadata *metadata, const char *topic, int32_t partition) {
    const struct topic_metadata *found = find_topic(metadata, topic);
    return found && partition < found->partition_count;
}

static bool check_names(struct positions *positions, const struct cluster_metadata *metadata, struct arena *arena,
                        struct error *err) {
    const struct subscription *subscription = positions->subscription;
    positions->missing.message[0] = '\0';
    if (subscription->pattern && !positions->started && !lists_any(positions, metadata))
        report(positions->context->reporter, REPORT_WARNING,
               "%s: topic_pattern matches no topic that this login may see; it has to match a whole name",
               positions->owner);
    for (size_t i = 0; i < subscription->topic_count; i++)
        if (!is_listed(metadata, subscription->topics[i], 0))
            return note_absence(positions, metadata, arena_printf(arena, "topic '%s'", subscription->topics[i]), err);
    for (size_t i = 0; i < subscription->assigned_count; i++) {
        struct assigned assigned = subscription->assigned[i];
        if (!is_listed(metadata, assigned.topic, assigned.partition))
            return note_absence(positions, metadata,
                                arena_printf(arena, "topic '%s' partition %d", assigned.topic, assigned.partition),
                                err);
    }
    for (size_t i = 0; !positions->cluster_id && i < positions->starts.count; i++) {
        struct start start = positions->starts.items[i];
        if (start.topic && !is_listed(metadata, start.topic, start.partition) && is_listed(metadata, start.topic, 0))
            return error_at(err, start.pos, "topic '%s' has no partition %d", start.topic, start.partition);
    }
    return true;
}

/* The offsets that a refresh looks up for one partition. */
struct lookup {
    struct partition *partition;
    bool is_new;
    struct start start;
    int64_t earliest, latest, at_time;
};

struct lookups {
    struct lookup *items;
    size_t count;
};

static bool find_new(struct positions *positions, const struct cluster_metadata *metadata, struct lookups *lookups,
                     struct arena *arena, struct error *err) {
    for (const struct topic_metadata *topic = metadata->topics; topic < metadata->topics + metadata->topic_count;
         topic++) {
        for (int32_t id = 0; id < topic->partition_count; id++) {
            if (!subscription_has_partition(positions->subscription, topic->name, id)) continue;
            struct lookup lookup = {.partition = positions_find(positions, topic->name, id), .is_new = true};
            if (!lookup.partition) lookup.partition = positions_add(positions, topic->name, id);
            if (lookup.partition->active) continue;
            if (!positions_choose_start(positions, lookup.partition, &lookup.start, arena, err)) return false;
            ARENA_PUSH(arena, lookups->items, lookups->count, lookup);
        }
    }
    return true;
}

enum question { ASK_EARLIEST, ASK_LATEST, ASK_TIME };

static bool ask(struct positions *positions, struct lookups lookups, enum question question, struct arena *arena,
                struct error *err) {
    struct offset_query *queries = ARENA_ARRAY(arena, struct offset_query, lookups.count);
    int64_t **answers = ARENA_ARRAY(arena, int64_t *, lookups.count);
    size_t count = 0;
    for (size_t i = 0; i < lookups.count; i++) {
        struct lookup *lookup = &lookups.items[i];
        if (question == ASK_TIME && lookup->start.kind != START_TIME) continue;
        int64_t asked[] = {RD_KAFKA_OFFSET_BEGINNING, RD_KAFKA_OFFSET_END, lookup->start.value};
        int64_t *answer[] = {&lookup->earliest, &lookup->latest, &lookup->at_time};
        queries[count] = (struct offset_query){lookup->partition->topic, lookup->partition->id, asked[question]};
        answers[count++] = answer[question];
    }
    if (!cluster_offsets(positions->client, queries, count, err)) return false;
    for (size_t i = 0; i < count; i++) *answers[i] = queries[i].offset;
    return true;
}

static bool place_new(struct positions *positions, const struct lookup *lookup, struct error *err) {
    struct partition *partition = lookup->partition;
    int64_t offset = lookup->start.value;
    switch (lookup->start.kind) {
    case START_EARLIEST: offset = lookup->earliest; break;
    case START_LATEST: offset = lookup->latest; break;
    case START_TIME: offset = lookup->at_time < 0 ? lookup->latest : MIN(lookup->at_time, lookup->latest); break;
    case START_OFFSET: break;
    }
    if (offset > lookup->latest)
        return error_at(err, lookup->start.pos,
                        "cannot start topic '%s' partition %d at offset %" PRId64 ": it ends at %" PRId64,
                        partition->topic, partition->id, offset, lookup->latest);
    partition_place(partition, offset, NO_FINGERPRINT);
    bool plain = !positions->started && lookup->start.kind == START_EARLIEST;
    report(positions->context->reporter, plain ? REPORT_DEBUG : REPORT_INFO,
           "%s: topic '%s' partition %d starts at offset %" PRId64, positions->owner, partition->topic, partition->id,
           offset);
    return true;
}

static bool apply_lookup(struct positions *positions, const struct lookup *lookup, struct arena *arena,
                         struct error *err) {
    struct partition *partition = lookup->partition;
    if (lookup->is_new && !place_new(positions, lookup, err)) return false;
    partition->earliest = MIN(lookup->earliest, lookup->latest);
    if (!check_offsets(positions, partition, lookup->latest, arena, err)) return false;
    bool ends_are_fixed = positions->started && positions->context->available_now;
    partition->latest = ends_are_fixed ? MIN(partition->latest, lookup->latest) : lookup->latest;
    return true;
}

static struct lookups known_partitions(const struct positions *positions, struct arena *arena) {
    struct lookups lookups = {0};
    for (size_t i = 0; i < positions->partitions.count; i++)
        if (positions->partitions.items[i]->active)
            ARENA_PUSH(arena, lookups.items, lookups.count,
                       (struct lookup){.partition = positions->partitions.items[i]});
    return lookups;
}

/* Sets `*suspect` when an end has gone back, which only a full refresh can explain. */
static bool refresh_end_offsets(struct positions *positions, bool *suspect, struct arena *arena, struct error *err) {
    struct lookups lookups = known_partitions(positions, arena);
    if (!ask(positions, lookups, ASK_LATEST, arena, err)) return false;
    for (size_t i = 0; i < lookups.count; i++) {
        struct partition *partition = lookups.items[i].partition;
        partition->latest = lookups.items[i].latest;
        *suspect |= partition->latest < partition->position;
    }
    return true;
}

bool positions_refresh(struct positions *positions, enum refresh kind, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    if (kind == REFRESH_END_OFFSETS) {
        bool suspect = false;
        /* A deleted topic makes this request fail too. */
        if (!refresh_end_offsets(positions, &suspect, arena, err)) suspect = true;
        if (!suspect) return true;
        kind = REFRESH_PARTITIONS;
    }

    const struct cluster_metadata *metadata = list_subscribed(positions, arena, err);
    if (!metadata || !check_metadata(positions, metadata, arena, err)) return false;
    if (positions->not_ready) return true;
    const char *cluster_id = arena_strdup(arena, metadata->cluster_id);
    struct lookups lookups = known_partitions(positions, arena);
    bool discover = kind == REFRESH_PARTITIONS && !(positions->started && positions->context->available_now);
    if (discover &&
        !(check_names(positions, metadata, arena, err) && find_new(positions, metadata, &lookups, arena, err)))
        return false;

    if (!ask(positions, lookups, ASK_EARLIEST, arena, err) || !ask(positions, lookups, ASK_LATEST, arena, err) ||
        !ask(positions, lookups, ASK_TIME, arena, err))
        return false;
    for (size_t i = 0; i < lookups.count; i++)
        if (!apply_lookup(positions, &lookups.items[i], arena, err)) return false;
    if (kind != REFRESH_PARTITIONS || (positions->started && !positions_have_moved(positions))) return true;

    bool stored = (positions->started || positions_store_started(positions, cluster_id, arena, err)) &&
                  positions_store(positions, err);
    positions->started = stored;
    positions->checkpoint_failed = !stored;
    return stored;
}

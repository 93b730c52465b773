#include "connectors/kafka/survey.h"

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
        partition_place(partition, partition->earliest, NO_LANDMARK);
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
    partition->in_doubt = false;
    return true;
}

static const struct topic_facts *find_topic(const struct listing *listing, const char *name) {
    for (size_t i = 0; i < listing->topic_count; i++)
        if (strcmp(listing->topics[i].name, name) == 0) return &listing->topics[i];
    return NULL;
}

static bool check_presence(struct positions *positions, const struct listing *listing, struct arena *arena,
                           struct error *err) {
    int64_t now_us = clock_steady_us();
    const struct topic_facts *topic = NULL;
    positions->not_ready = false;
    for (size_t i = 0; i < positions->partitions.count; i++) {
        struct partition *partition = positions->partitions.items[i];
        if (!topic || strcmp(topic->name, partition->topic) != 0) topic = find_topic(listing, partition->topic);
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
        partition_place(partition, 0, NO_LANDMARK);
        partition->active = false;
    }
    return true;
}

/*
 * A list of all topics silently leaves out those that the login may not describe. Only when asked by name do the
 * brokers tell such a topic from one that was deleted.
 */
static const struct listing *list_subscribed(struct positions *positions, struct arena *arena, struct error *err) {
    const struct subscription *subscription = positions->subscription;
    const struct listing *all = cluster_list(positions->client, subscription->topics, subscription->topic_count, err);
    if (!all || !all->all_topics) return all;
    struct listing *listing = ARENA_NEW(arena, struct listing);
    listing->cluster_id = arena_strdup(arena, all->cluster_id);
    for (const struct topic_facts *topic = all->topics; topic < all->topics + all->topic_count; topic++)
        if (subscription_has_topic(subscription, topic->name))
            ARENA_PUSH(arena, listing->topics, listing->topic_count,
                       (struct topic_facts){arena_strdup(arena, topic->name), topic->partition_count, topic->error});

    size_t listed = listing->topic_count, missing_count = 0;
    const char **missing = NULL;
    for (size_t i = 0; i < positions->partitions.count; i++) {
        const struct partition *partition = positions->partitions.items[i];
        if (!partition->active || find_topic(listing, partition->topic)) continue;
        ARENA_PUSH(arena, missing, missing_count, partition->topic);
        ARENA_PUSH(arena, listing->topics, listing->topic_count, (struct topic_facts){partition->topic});
    }
    if (!missing_count) return listing;
    const struct listing *named = cluster_list(positions->client, missing, missing_count, err);
    if (!named) return NULL;
    for (size_t i = 0; i < missing_count; i++) {
        listing->topics[listed + i].partition_count = named->topics[i].partition_count;
        listing->topics[listed + i].error = named->topics[i].error;
    }
    return listing;
}

static bool fail_to_read(struct positions *positions, const struct topic_facts *topic, struct error *err) {
    const char *remedy = "";
    if (kafka_note_denial(positions->client, topic->error))
        remedy = positions->subscription->pattern
                     ? "; allow Describe and Read on it, or change topic_pattern to leave it out"
                     : "; allow Describe and Read on it";
    return kafka_fail(positions->client, err, ERR_TRANSIENT, "cannot read topic '%s': %s%s", topic->name,
                      rd_kafka_err2str(topic->error), remedy);
}

static bool check_listing(struct positions *positions, const struct listing *listing, struct arena *arena,
                          struct error *err) {
    if (positions->cluster_id && *positions->cluster_id && *listing->cluster_id &&
        strcmp(positions->cluster_id, listing->cluster_id) != 0) {
        error_at(err, positions->pos,
                 "the brokers belong to cluster %s, but the checkpoint holds offsets of cluster %s, which mean "
                 "nothing there. Name the right brokers",
                 listing->cluster_id, positions->cluster_id);
        return error_remedy(err, (struct remedy){.starts_over = true,
                                                 .source = positions->context->id,
                                                 .purpose = "If these brokers have only records that were never read",
                                                 .to = "earliest"});
    }
    for (const struct topic_facts *topic = listing->topics; topic < listing->topics + listing->topic_count; topic++)
        if (topic->error && !topic_is_absent(topic)) return fail_to_read(positions, topic, err);
    return check_presence(positions, listing, arena, err);
}

/* New partitions */

static bool lists_any(const struct positions *positions, const struct listing *listing) {
    for (const struct topic_facts *topic = listing->topics; topic < listing->topics + listing->topic_count; topic++)
        for (int32_t id = 0; id < topic->partition_count; id++)
            if (subscription_has_partition(positions->subscription, topic->name, id)) return true;
    return false;
}

/* Something that the source names is not there. A daemon waits for it; a run that is to end cannot. */
static bool note_absence(struct positions *positions, const struct listing *listing, const char *what,
                         struct error *err) {
    error_at(err, positions->pos, "%s does not exist; check the name, or create it", what);
    if (positions->context->available_now) return false;
    if (!lists_any(positions, listing))
        positions->lack = *err;
    else if (reminder_due(&positions->absence))
        report(positions->context->reporter, REPORT_WARNING, "%s: %s does not exist; waiting for it", positions->owner,
               what);
    return true;
}

static bool is_listed(const struct listing *listing, const char *topic, int32_t partition) {
    const struct topic_facts *facts = find_topic(listing, topic);
    return facts && partition < facts->partition_count;
}

static bool check_names(struct positions *positions, const struct listing *listing, struct arena *arena,
                        struct error *err) {
    const struct subscription *subscription = positions->subscription;
    positions->lack.message[0] = '\0';
    if (subscription->pattern && !positions->started && !lists_any(positions, listing))
        report(positions->context->reporter, REPORT_WARNING,
               "%s: topic_pattern matches no topic that this login may see; it has to match a whole name",
               positions->owner);
    for (size_t i = 0; i < subscription->topic_count; i++)
        if (!is_listed(listing, subscription->topics[i], 0))
            return note_absence(positions, listing, arena_printf(arena, "topic '%s'", subscription->topics[i]), err);
    for (size_t i = 0; i < subscription->assigned_count; i++) {
        struct assigned assigned = subscription->assigned[i];
        if (!is_listed(listing, assigned.topic, assigned.partition))
            return note_absence(positions, listing,
                                arena_printf(arena, "topic '%s' partition %d", assigned.topic, assigned.partition),
                                err);
    }
    for (size_t i = 0; !positions->cluster_id && i < positions->starts.count; i++) {
        struct start start = positions->starts.items[i];
        if (start.topic && !is_listed(listing, start.topic, start.partition) && is_listed(listing, start.topic, 0))
            return error_at(err, start.pos, "topic '%s' has no partition %d", start.topic, start.partition);
    }
    return true;
}

/* One partition's part in a survey. */
struct finding {
    struct partition *partition;
    bool is_new;
    struct start start;
    int64_t earliest, latest, at_time;
};

struct findings {
    struct finding *items;
    size_t count;
};

static bool find_new(struct positions *positions, const struct listing *listing, struct findings *findings,
                     struct arena *arena, struct error *err) {
    for (const struct topic_facts *topic = listing->topics; topic < listing->topics + listing->topic_count; topic++) {
        for (int32_t id = 0; id < topic->partition_count; id++) {
            if (!subscription_has_partition(positions->subscription, topic->name, id)) continue;
            struct finding finding = {.partition = positions_find(positions, topic->name, id), .is_new = true};
            if (!finding.partition) finding.partition = positions_add(positions, topic->name, id);
            if (finding.partition->active) continue;
            if (!positions_choose_start(positions, finding.partition, &finding.start, arena, err)) return false;
            ARENA_PUSH(arena, findings->items, findings->count, finding);
        }
    }
    return true;
}

enum question { ASK_EARLIEST, ASK_LATEST, ASK_TIME };

static bool ask(struct positions *positions, struct findings findings, enum question question, struct arena *arena,
                struct error *err) {
    struct offset_query *queries = ARENA_ARRAY(arena, struct offset_query, findings.count);
    int64_t **answers = ARENA_ARRAY(arena, int64_t *, findings.count);
    size_t count = 0;
    for (size_t i = 0; i < findings.count; i++) {
        struct finding *finding = &findings.items[i];
        if (question == ASK_TIME && finding->start.kind != START_TIME) continue;
        int64_t asked[] = {RD_KAFKA_OFFSET_BEGINNING, RD_KAFKA_OFFSET_END, finding->start.value};
        int64_t *answer[] = {&finding->earliest, &finding->latest, &finding->at_time};
        queries[count] = (struct offset_query){finding->partition->topic, finding->partition->id, asked[question]};
        answers[count++] = answer[question];
    }
    if (!cluster_offsets(positions->client, queries, count, err)) return false;
    for (size_t i = 0; i < count; i++) *answers[i] = queries[i].offset;
    return true;
}

static bool place_new(struct positions *positions, const struct finding *finding, struct error *err) {
    struct partition *partition = finding->partition;
    int64_t offset = finding->start.value;
    switch (finding->start.kind) {
    case START_EARLIEST: offset = finding->earliest; break;
    case START_LATEST: offset = finding->latest; break;
    case START_TIME: offset = finding->at_time < 0 ? finding->latest : MIN(finding->at_time, finding->latest); break;
    case START_OFFSET: break;
    }
    if (offset > finding->latest)
        return error_at(err, finding->start.pos,
                        "cannot start topic '%s' partition %d at offset %" PRId64 ": it ends at %" PRId64,
                        partition->topic, partition->id, offset, finding->latest);
    partition_place(partition, offset, NO_LANDMARK);
    bool plain = !positions->started && finding->start.kind == START_EARLIEST;
    report(positions->context->reporter, plain ? REPORT_DEBUG : REPORT_INFO,
           "%s: topic '%s' partition %d starts at offset %" PRId64, positions->owner, partition->topic, partition->id,
           offset);
    return true;
}

static bool apply_finding(struct positions *positions, const struct finding *finding, struct arena *arena,
                          struct error *err) {
    struct partition *partition = finding->partition;
    if (finding->is_new && !place_new(positions, finding, err)) return false;
    partition->earliest = MIN(finding->earliest, finding->latest);
    if (!check_offsets(positions, partition, finding->latest, arena, err)) return false;
    bool frozen = positions->started && positions->context->available_now;
    partition->latest = frozen ? MIN(partition->latest, finding->latest) : finding->latest;
    return true;
}

static struct findings known_partitions(const struct positions *positions, struct arena *arena) {
    struct findings findings = {0};
    for (size_t i = 0; i < positions->partitions.count; i++)
        if (positions->partitions.items[i]->active)
            ARENA_PUSH(arena, findings.items, findings.count,
                       (struct finding){.partition = positions->partitions.items[i]});
    return findings;
}

/* Sets `*suspect` when an end has gone back, which only a full survey can explain. */
static bool survey_ends(struct positions *positions, bool *suspect, struct arena *arena, struct error *err) {
    struct findings findings = known_partitions(positions, arena);
    if (!ask(positions, findings, ASK_LATEST, arena, err)) return false;
    for (size_t i = 0; i < findings.count; i++) {
        struct partition *partition = findings.items[i].partition;
        partition->latest = findings.items[i].latest;
        *suspect |= partition->latest < partition->position;
    }
    return true;
}

bool positions_survey(struct positions *positions, enum survey survey, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    if (survey == SURVEY_ENDS) {
        bool suspect = false;
        /* A deleted topic makes the short question fail too. */
        if (!survey_ends(positions, &suspect, arena, err)) suspect = true;
        if (!suspect) return true;
        survey = SURVEY_DISCOVER;
    }

    const struct listing *listing = list_subscribed(positions, arena, err);
    if (!listing || !check_listing(positions, listing, arena, err)) return false;
    if (positions->not_ready) return true;
    const char *cluster_id = arena_strdup(arena, listing->cluster_id);
    struct findings findings = known_partitions(positions, arena);
    bool discover = survey == SURVEY_DISCOVER && !(positions->started && positions->context->available_now);
    if (discover &&
        !(check_names(positions, listing, arena, err) && find_new(positions, listing, &findings, arena, err)))
        return false;

    if (!ask(positions, findings, ASK_EARLIEST, arena, err) || !ask(positions, findings, ASK_LATEST, arena, err) ||
        !ask(positions, findings, ASK_TIME, arena, err))
        return false;
    for (size_t i = 0; i < findings.count; i++)
        if (!apply_finding(positions, &findings.items[i], arena, err)) return false;
    if (survey != SURVEY_DISCOVER || (positions->started && !positions_have_moved(positions))) return true;

    bool stored = (positions->started || positions_store_started(positions, cluster_id, arena, err)) &&
                  positions_store(positions, err) && kv_sync(positions->context->kv, err);
    positions->started = stored;
    positions->checkpoint_failed = !stored;
    return stored;
}

#include "connectors/kafka/positions.h"

#include "connectors/kafka/fetcher.h"
#include "core/clock.h"

#include <inttypes.h>
#include <stdlib.h>

/*
 * In the checkpoint:
 *   offset/TOPIC/PARTITION   "POSITION LANDMARK_OFFSET LANDMARK_STAMP"
 *   cluster                  the cluster's id
 *   started/...              a topic, pattern or assigned partition to which starting_offsets has been applied
 *   reset_to                 from `weir reset`: stands in for starting_offsets, once
 */
#define OFFSET_PREFIX "offset/"

/* A broker can be a moment behind the others in knowing a topic. */
#define MISSING_GRACE_US (2 * US_PER_SECOND)

static struct partition *find_partition(const struct positions *positions, const char *topic, int32_t id) {
    for (size_t i = 0; i < positions->partitions.count; i++) {
        struct partition *partition = positions->partitions.items[i];
        if (partition->id == id && strcmp(partition->topic, topic) == 0) return partition;
    }
    return NULL;
}

static struct partition *add_partition(struct positions *positions, const char *topic, int32_t id) {
    struct partition *partition = ARENA_NEW(positions->arena, struct partition);
    *partition = (struct partition){.topic = arena_strdup(positions->arena, topic), .id = id, .saved = NOT_SAVED};
    ARENA_PUSH(positions->arena, positions->partitions.items, positions->partitions.count, partition);
    return partition;
}

static void place(struct partition *partition, int64_t position, struct landmark last) {
    partition_forget(partition);
    partition->position = partition->end = partition->fetched = position;
    partition->last = partition->seen = last;
    partition->active = partition->in_doubt = true;
    partition->replaced = false;
}

static bool load_offset(void *context, struct str key, struct str value, struct error *err) {
    struct positions *positions = context;
    AUTO_ARENA struct arena *arena = arena_new();
    char *topic = arena_strndup(arena, key.data, key.length) + strlen(OFFSET_PREFIX);
    char *slash = strrchr(topic, '/'), *text = arena_strndup(arena, value.data, value.length), *rest = NULL;
    int64_t position = strtoll(text, &rest, 10);
    struct landmark last = {.offset = strtoll(rest, &rest, 10)};
    last.stamp = strtoull(rest, &rest, 10);
    if (!slash || rest == text || *rest || position < 0 || last.offset >= position)
        return error_set(err, ERR_FATAL, "the checkpoint's record '%.*s' is damaged", STR_ARGS(key));
    *slash = '\0';
    int32_t id = (int32_t)strtol(slash + 1, NULL, 10);
    if (!subscription_has_topic(positions->subscription, topic) ||
        !subscription_has_partition(positions->subscription, topic, id))
        return true;
    struct partition *partition = add_partition(positions, topic, id);
    place(partition, position, last);
    partition->saved = position;
    return true;
}

/* NULL in `*text` when the key is absent. */
static bool load_text(struct positions *positions, struct str key, const char **text, struct error *err) {
    struct buffer value = {.arena = positions->arena};
    bool found = false;
    if (!kv_get(positions->context->kv, key, &value, &found, err)) return false;
    *text = found ? buffer_text(&value) : NULL;
    return true;
}

bool positions_load(struct positions *positions, struct error *err) {
    const char *reset_to = NULL;
    if (!kv_scan(positions->context->kv, STR(OFFSET_PREFIX), load_offset, positions, err) ||
        !load_text(positions, STR("cluster"), &positions->cluster_id, err) ||
        !load_text(positions, STR("reset_to"), &reset_to, err))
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

bool positions_describe(struct kv kv, struct buffer *out, struct error *err) {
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

/* Losses */

static const char *reset_command(const struct positions *positions, struct arena *arena) {
    return arena_printf(arena, "`weir reset %s --source %s --to earliest`",
                        positions->pos.file ? positions->pos.file : "FILE", positions->context->id);
}

/* True, after a warning that ends in `outcome`, when the pipeline is to go on regardless. */
static bool tolerate_loss(struct positions *positions, const struct partition *partition, const char *loss,
                          const char *outcome, struct error *err) {
    if (!positions->fail_on_data_loss) {
        report(positions->context->reporter, REPORT_WARNING, "%s: topic '%s' partition %d %s; %s", positions->owner,
               partition->topic, partition->id, loss, outcome);
        return true;
    }
    AUTO_ARENA struct arena *arena = arena_new();
    return error_set(err, ERR_FATAL,
                     "topic '%s' partition %d %s. To read every partition afresh, run %s; to accept the loss and "
                     "keep the other positions, set fail_on_data_loss: false",
                     partition->topic, partition->id, loss, reset_command(positions, arena));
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
        place(partition, partition->earliest, NO_LANDMARK);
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
    positions->unsettled = false;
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
            positions->unsettled = true;
            continue;
        }
        const char *loss = arena_printf(arena, "was read up to offset %" PRId64 " but is gone: the topic was %s",
                                        partition->position, count ? "re-created with fewer partitions" : "deleted");
        if (!tolerate_loss(positions, partition, loss, "going on without it", err)) return false;
        place(partition, 0, NO_LANDMARK);
        partition->active = false;
    }
    return true;
}

static bool check_listing(struct positions *positions, const struct listing *listing, struct arena *arena,
                          struct error *err) {
    if (positions->cluster_id && *positions->cluster_id && *listing->cluster_id &&
        strcmp(positions->cluster_id, listing->cluster_id) != 0)
        return error_at(err, positions->pos,
                        "the brokers belong to cluster %s, but the checkpoint holds offsets of cluster %s, which mean "
                        "nothing there. Name the right brokers, or start over on these with %s",
                        listing->cluster_id, positions->cluster_id, reset_command(positions, arena));
    for (const struct topic_facts *topic = listing->topics; topic < listing->topics + listing->topic_count; topic++)
        if (topic->error && !topic_is_absent(topic) && subscription_has_topic(positions->subscription, topic->name))
            return kafka_fail(positions->client, err, ERR_TRANSIENT, "cannot read topic '%s': %s", topic->name,
                              rd_kafka_err2str(topic->error));
    return check_presence(positions, listing, arena, err);
}

/* New partitions */

/* Something that the source names is not there. A daemon waits for it; a run that is to end cannot. */
static bool note_absence(struct positions *positions, const char *what, struct error *err) {
    if (positions->context->available_now)
        return error_at(err, positions->pos, "%s does not exist; check the name, or create it", what);
    if (reminder_due(&positions->absence))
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
    for (size_t i = 0; i < subscription->topic_count; i++)
        if (!is_listed(listing, subscription->topics[i], 0))
            return note_absence(positions, arena_printf(arena, "topic '%s'", subscription->topics[i]), err);
    for (size_t i = 0; i < subscription->assigned_count; i++) {
        struct assigned assigned = subscription->assigned[i];
        if (!is_listed(listing, assigned.topic, assigned.partition))
            return note_absence(
                positions, arena_printf(arena, "topic '%s' partition %d", assigned.topic, assigned.partition), err);
    }
    for (size_t i = 0; !positions->cluster_id && i < positions->starts.count; i++) {
        struct start start = positions->starts.items[i];
        if (start.topic && !is_listed(listing, start.topic, start.partition) && is_listed(listing, start.topic, 0))
            return error_at(err, start.pos, "topic '%s' has no partition %d", start.topic, start.partition);
    }
    return true;
}

static struct str started_key(const struct subscription *subscription, const char *topic, int32_t partition,
                              struct arena *arena) {
    if (subscription->pattern) return str_of(arena_printf(arena, "started/pattern/%s", subscription->pattern));
    if (subscription->assigned_count) return str_of(arena_printf(arena, "started/topic/%s/%d", topic, partition));
    return str_of(arena_printf(arena, "started/topic/%s", topic));
}

static bool store_started(struct positions *positions, const char *cluster_id, struct arena *arena, struct error *err) {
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

/* starting_offsets is for what was there when it was first named. All of a later partition is owed, from offset 0. */
static bool choose_start(struct positions *positions, const struct partition *partition, struct start *start,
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
        if (!subscription_has_topic(positions->subscription, topic->name)) continue;
        for (int32_t id = 0; id < topic->partition_count; id++) {
            if (!subscription_has_partition(positions->subscription, topic->name, id)) continue;
            struct finding finding = {.partition = find_partition(positions, topic->name, id), .is_new = true};
            if (!finding.partition) finding.partition = add_partition(positions, topic->name, id);
            if (finding.partition->active) continue;
            if (!choose_start(positions, finding.partition, &finding.start, arena, err)) return false;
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
    place(partition, offset, NO_LANDMARK);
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

static bool has_moved(const struct positions *positions) {
    for (size_t i = 0; i < positions->partitions.count; i++) {
        const struct partition *partition = positions->partitions.items[i];
        if (partition->moved || position_to_save(partition) != partition->saved) return true;
    }
    return false;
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

    const struct subscription *subscription = positions->subscription;
    const struct listing *listing =
        cluster_list(positions->client, subscription->topics, subscription->topic_count, err);
    if (!listing || !check_listing(positions, listing, arena, err)) return false;
    if (positions->unsettled) return true;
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
    if (survey != SURVEY_DISCOVER || (positions->started && !has_moved(positions))) return true;

    bool stored = (positions->started || store_started(positions, cluster_id, arena, err)) &&
                  positions_store(positions, err) && checkpoint_flush(positions->context->kv.checkpoint, err);
    positions->started = stored;
    positions->checkpoint_failed = !stored;
    return stored;
}

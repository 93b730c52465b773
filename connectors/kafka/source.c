/* The `kafka` source: plans a range of offsets for each partition, and waits while the brokers are unreachable. */
#include "connectors/kafka/fetcher.h"
#include "connectors/kafka/kafka.h"
#include "connectors/kafka/mirror.h"
#include "connectors/kafka/refresh.h"
#include "connectors/kafka/replay.h"
#include "connectors/kafka/rows.h"
#include "connectors/kafka/shares.h"
#include "core/os/clock.h"

#include <inttypes.h>
#include <sys/eventfd.h>

/* What a schema is inferred from, whatever the limit of a batch. */
#define SAMPLE_OFFSETS 100000
#define CLAIM_WAIT_US (20 * US_PER_MS)
#define SOON_US (250 * US_PER_MS)
/* Fetches of a deleted topic are retried for ever, so a range that stands still for this long is checked. */
#define STALL_US (2 * US_PER_SECOND)
#define STALL_WARNING_US (10 * US_PER_SECOND)

struct source_options {
    struct kafka_options kafka;
    struct subscription_options subscription;
    struct row_options rows;
    int64_t max_offsets, discovery_interval_us;
    bool fail_on_data_loss;
    const char *group;
};

static const struct option_def option_defs[] = {
    {.name = "Connection",
     .type = OPT_GROUP,
     .offset = offsetof(struct source_options, kafka),
     .table = kafka_option_defs},
    {.name = "Topics",
     .type = OPT_GROUP,
     .offset = offsetof(struct source_options, subscription),
     .table = subscription_option_defs},
    {.name = "max_offsets_per_trigger",
     .type = OPT_INT,
     .offset = offsetof(struct source_options, max_offsets),
     .fallback = "1000000",
     .min = 1,
     .doc = "About the most offsets in one micro-batch. Each partition gets a share in proportion to its lag, or "
            "under a watermark by how far behind it is in event time."},
    {.name = "fail_on_data_loss",
     .type = OPT_BOOL,
     .offset = offsetof(struct source_options, fail_on_data_loss),
     .fallback = "true",
     .doc = "Stops the pipeline when unread records were deleted, or a topic was deleted or re-created. With `false` "
            "it warns and goes on from the earliest offset that is left."},
    {.name = "group",
     .type = OPT_STRING,
     .offset = offsetof(struct source_options, group),
     .doc = "A consumer group to which offsets are copied after each batch, for lag tools. They are never read back."},
    {.name = "discovery_interval",
     .type = OPT_DURATION,
     .offset = offsetof(struct source_options, discovery_interval_us),
     .fallback = "10 seconds",
     .min = 100 * US_PER_MS,
     .doc = "How often to look for new partitions and topics."},
    {.name = "Records", .type = OPT_GROUP, .offset = offsetof(struct source_options, rows), .table = row_option_defs},
    {0},
};

static const struct kafka_property reserved[] = {
    {"group.id", "offsets live in the checkpoint; to copy them to a group, use the option 'group'"},
    {"auto.offset.reset", "use the options 'starting_offsets' and 'fail_on_data_loss'"},
    {"enable.auto.commit", "offsets live in the checkpoint; to copy them to a group, use the option 'group'"},
    {"auto.commit.enable", "offsets live in the checkpoint; to copy them to a group, use the option 'group'"},
    {"enable.auto.offset.store", "offsets live in the checkpoint"},
    {"enable.partition.eof", "weir needs it to find the end of a batch"},
    {0},
};

/* All that `close` undoes. */
struct session {
    struct connector_context context;
    struct positions positions;
    struct fetcher fetcher;
    struct mirror mirror;
    struct replay_records replay; /* Replay input, in place of the three above. */
    struct buffer unread;         /* The offer's list of that name. */
    int64_t next_discovery_us;
    int64_t progress_us, checked_us; /* When the range last moved, and when a stall was last checked. */
    int64_t tombstones;              /* Skipped in committed batches, and not yet reported. */
    bool unreachable;
    int64_t unreachable_since_us;
    struct error outage;
    const struct cluster_metadata *probe;
    struct reminder outage_reminder, stall_reminder, tombstone_reminder;
};

struct kafka_source {
    struct source base;
    const struct source_options *options;
    const struct kafka_settings *settings;
    struct subscription subscription;
    struct starts starts;
    struct row_maker rows;
    const struct time_zone *zone;
    struct pos pos;
    struct session session;
};

static struct source *source_bind(const struct connector_binding *binding) {
    const struct source_options *options = binding->options;
    struct kafka_source *source = ARENA_NEW(binding->arena, struct kafka_source);
    source->options = options;
    source->zone = binding->zone;
    source->pos = node_pos(binding->node, "brokers");
    source->settings = kafka_settings_bind(binding, "source", &options->kafka, reserved);
    bool good = row_maker_bind(&source->rows, binding, &options->rows) && source->settings;
    if (!source->settings && options->kafka.event_hubs) return NULL; /* It may have named the topic. */
    if (!subscription_bind(&source->subscription, binding, &options->subscription,
                           source->settings ? source->settings->hub : NULL))
        return NULL;
    struct error err = {0};
    if (!starts_read(&source->starts, options->subscription.starting_offsets, &source->subscription, binding->zone,
                     binding->arena, &err))
        good = diagnose_error(binding->diagnostics, &err);
    if (options->group && !*options->group)
        good = diagnose(binding->diagnostics, node_pos(binding->node, "group"), "group cannot be empty");
    /* Brokers and topics may be edited; the cluster is checked once it answers. */
    source->base =
        (struct source){&kafka_source, source->rows.schema, "Kafka", -1, .adds_metadata = true, .has_partitions = true};
    row_maker_describe_inference(&source->rows, &source->base);
    return good ? &source->base : NULL;
}

static bool source_open(struct source *base, const struct connector_context *context, const bool *needed,
                        struct error *err) {
    struct kafka_source *source = (struct kafka_source *)base;
    struct session *session = &source->session;
    const char *owner = source->settings->owner, *group = source->options->group;
    session->context = *context;
    session->positions = (struct positions){.context = &session->context,
                                            .subscription = &source->subscription,
                                            .starts = source->starts,
                                            .zone = source->zone,
                                            .arena = arena_new(),
                                            .owner = owner,
                                            .pos = source->pos,
                                            .fail_on_data_loss = source->options->fail_on_data_loss};
    struct positions *positions = &session->positions;
    if (!positions_load(positions, err)) return false;

    /* Metadata requests have a client of their own: on the fetcher's they would queue behind its long poll. */
    const struct kafka_property fixed[] = {{"enable.auto.commit", "false"}, {group ? "group.id" : NULL, group}, {0}};
    positions->client = kafka_client_open(source->settings, context,
                                          (struct kafka_client_spec){.type = RD_KAFKA_CONSUMER, .fixed = fixed}, err);
    if (!positions->client ||
        !fetcher_open(&session->fetcher, source->settings, &session->context, &positions->partitions, err))
        return false;
    session->fetcher.with_headers = row_maker_open(&source->rows, context, needed);
    session->mirror = (struct mirror){positions->client, &positions->partitions, context->reporter, owner, group};
    base->wake_fd = session->fetcher.wake_fd;
    return true;
}

static void remind_of_outage(struct kafka_source *source) {
    struct session *session = &source->session;
    if (kafka_has_new_advice(session->positions.client)) {
        kafka_unreachable(session->positions.client, &session->outage, "no answer");
        session->outage_reminder = (struct reminder){0};
    }
    /* The engine reports a refusal. */
    if (kafka_is_refused(session->positions.client) || !reminder_due(&session->outage_reminder)) return;
    int64_t minutes = (clock_steady_us() - session->unreachable_since_us) / US_PER_MINUTE;
    if (minutes)
        report(session->context.reporter, REPORT_WARNING, "%s: %s; still waiting after %" PRId64 " min",
               source->settings->owner, session->outage.message, minutes);
    else
        report(session->context.reporter, REPORT_WARNING, "%s: %s; waiting", source->settings->owner,
               session->outage.message);
}

/* A cluster that cannot answer is no failure, but sets `unreachable`. While that is set, this does not wait. */
static bool refresh(struct kafka_source *source, enum refresh kind, struct error *err) {
    struct session *session = &source->session;
    struct positions *positions = &session->positions;
    if (session->unreachable && !cluster_is_back(positions->client, source->subscription.topics,
                                                 source->subscription.topic_count, &session->probe)) {
        remind_of_outage(source);
        return true;
    }
    if (positions_refresh(positions, kind, err)) {
        if (session->unreachable)
            report(session->context.reporter, REPORT_INFO, "%s: Kafka answers again", positions->owner);
        session->unreachable = false;
        session->outage_reminder = (struct reminder){0};
        if (kind != REFRESH_END_OFFSETS && !positions->not_ready) session->fetcher.needs_refresh = false;
        return true;
    }
    if (err->kind != ERR_TRANSIENT || positions->checkpoint_failed) return false;
    if (!session->unreachable) session->unreachable_since_us = clock_steady_us();
    session->unreachable = true;
    session->outage = *err;
    remind_of_outage(source);
    return true;
}

static void report_tombstones(struct kafka_source *source, bool finally) {
    struct session *session = &source->session;
    if (!session->tombstones || !(finally || reminder_due(&session->tombstone_reminder))) return;
    report(session->context.reporter, REPORT_INFO, "%s: skipped %" PRId64 " tombstone%s", source->settings->owner,
           session->tombstones, session->tombstones == 1 ? "" : "s");
    session->tombstones = 0;
}

/* A schema from a registry is offered like a sample, so that a topic without records has its columns too. */
static bool consult_registry(struct kafka_source *source, struct offer *offer, struct error *err) {
    const struct partitions *partitions = &source->session.positions.partitions;
    for (size_t i = 0; i < partitions->count; i++) {
        const char *topic = partitions->items[i]->topic;
        bool is_new = i == 0 || strcmp(topic, partitions->items[i - 1]->topic) != 0;
        if (is_new && !row_maker_consult(&source->rows, topic, &offer->has_data, err)) return false;
    }
    return true;
}

static bool source_plan(struct source *base, struct offer *offer, struct error *err) {
    struct kafka_source *source = (struct kafka_source *)base;
    struct session *session = &source->session;
    struct positions *positions = &session->positions;
    struct partitions *partitions = &positions->partitions;
    for (size_t i = 0; i < partitions->count; i++) partitions->items[i]->end = partitions->items[i]->position;
    report_tombstones(source, false);

    bool ends_are_fixed = session->context.available_now && positions->started;
    bool refresh_due = !positions->started || session->unreachable || positions->not_ready ||
                       (!ends_are_fixed && clock_steady_us() >= session->next_discovery_us);
    bool arrivals = session->context.real_time && !refresh_due &&
                    fetcher_offer_arrivals(&session->fetcher, source->options->max_offsets, offer);
    if (!arrivals) fetcher_look_ahead(&session->fetcher);
    if (refresh_due || session->fetcher.needs_refresh) {
        session->mirror.behind |= !positions->started;
        if (!refresh(source, REFRESH_PARTITIONS, err)) return false;
        session->next_discovery_us = clock_steady_us() + source->options->discovery_interval_us;
    } else if (!ends_are_fixed && !arrivals && !refresh(source, REFRESH_END_OFFSETS, err)) {
        return false;
    }
    offer->unreachable = session->unreachable;
    if (!session->unreachable && positions->missing.message[0]) offer->unreadable = positions->missing.message;
    if (session->unreachable && kafka_is_refused(positions->client)) offer->unreadable = session->outage.message;
    offer->not_ready = positions->not_ready;
    offer->retry_us = SOON_US;
    bool is_ready = !offer->unreachable && !offer->not_ready;
    if (is_ready && !arrivals)
        shares_cut(partitions, base->event_time, base->samples ? SAMPLE_OFFSETS : source->options->max_offsets, offer);
    if (is_ready) shares_list(partitions, &session->unread, offer);
    offer->holds_watermark = !is_ready;
    bool all_fetching = fetcher_resume(&session->fetcher);
    session->progress_us = 0;
    if (!is_ready) return true;
    if (base->samples && !consult_registry(source, offer, err)) return false;

    bool mirroring = mirror_serve(&session->mirror);
    /* Records that are held already will wake nobody. */
    if (all_fetching && !mirroring && !fetcher_holds_records(&session->fetcher))
        offer->retry_us = MAX(session->next_discovery_us - clock_steady_us(), US_PER_MS);
    return true;
}

/* A start at `latest` has to be durable before anything is read, so it waits for the batch to close. */
static bool source_extend(struct source *base, struct offer *offer, struct error *err) {
    offer->unreachable = !((struct kafka_source *)base)->session.positions.started;
    return offer->unreachable || source_plan(base, offer, err);
}

/* No record of the range has come for a while. Fails if none ever will, as when the topic was deleted. */
static bool check_stall(struct kafka_source *source, struct error *err) {
    struct session *session = &source->session;
    struct fetcher *fetcher = &session->fetcher;
    int64_t now_us = clock_steady_us();
    bool urgent = fetcher->needs_refresh || session->unreachable || session->positions.not_ready;
    if (now_us - MAX(session->checked_us, session->progress_us) >= (urgent ? SOON_US : STALL_US)) {
        if (!refresh(source, REFRESH_DATA_LOSS, err)) return false;
        session->checked_us = clock_steady_us();
        if (session->unreachable) session->progress_us = session->checked_us;
    }
    if (session->unreachable && kafka_is_refused(session->positions.client))
        return error_set(err, session->outage.kind, "%s", session->outage.message);
    if (!session->unreachable && !fetcher_check(fetcher, err)) return false;
    rd_kafka_poll(kafka_handle(fetcher->client), 0);
    fetcher_resume(fetcher);
    if (now_us - session->progress_us >= STALL_WARNING_US && reminder_due(&session->stall_reminder)) {
        struct error stall;
        kafka_fail(fetcher->client, &stall, ERR_TRANSIENT, "the brokers answer, but send no records%s%s",
                   fetcher->problem[0] ? ": " : "", fetcher->problem);
        report(session->context.reporter, REPORT_WARNING, "%s: %s; waiting", source->settings->owner, stall.message);
    }
    return true;
}

static bool source_open_replay(struct source *base, const struct connector_context *context, const bool *needed,
                               const struct replay_item *items, size_t count, struct error *err) {
    struct kafka_source *source = (struct kafka_source *)base;
    source->session.context = *context;
    row_maker_open(&source->rows, context, needed);
    return replay_records_open(&source->session.replay, items, count, err);
}

static enum claim source_claim(struct source *base, struct piece *piece, void **work) {
    struct kafka_source *source = (struct kafka_source *)base;
    struct session *session = &source->session;
    struct fetcher *fetcher = &session->fetcher;
    if (session->replay.arena) return replay_records_claim(&session->replay, piece, work);
    if (fetcher_is_done(fetcher)) return CLAIM_END;
    if (!fetcher_adapt(fetcher, piece->err)) return CLAIM_FAILED;
    if (!session->progress_us) session->progress_us = clock_steady_us();
    struct buffer *records = ARENA_NEW(piece->arena, struct buffer);
    records->arena = piece->arena;
    fetcher_take(fetcher, records);
    if (!records->length && !fetcher_is_done(fetcher)) {
        fetcher_wait(fetcher, session->context.stopping, CLAIM_WAIT_US);
        fetcher_take(fetcher, records);
    }
    if (records->length) {
        session->progress_us = clock_steady_us();
        *work = records;
        return CLAIM_PIECE;
    }
    if (fetcher_is_done(fetcher)) return CLAIM_END;
    return check_stall(source, piece->err) ? CLAIM_AGAIN : CLAIM_FAILED;
}

static bool source_read(struct source *base, struct piece *piece, void *work) {
    return row_maker_emit(&((struct kafka_source *)base)->rows, piece, work);
}

static bool source_infer(struct source *base, struct buffer *inferred, struct offer *offer, struct error *err) {
    (void)offer;
    return row_maker_infer(&((struct kafka_source *)base)->rows, inferred, err);
}

static bool source_save(struct source *base, struct error *err) {
    struct kafka_source *source = (struct kafka_source *)base;
    struct positions *positions = &source->session.positions;
    for (size_t i = 0; i < positions->partitions.count; i++)
        positions->partitions.items[i]->position = positions->partitions.items[i]->end;
    source->session.mirror.behind = false; /* These positions are not to be mirrored before `release`. */
    /* Waiting for the range may have used up the wake-up for what follows it. */
    eventfd_write(base->wake_fd, 1);
    return positions_store(positions, err);
}

static bool source_release(struct source *base, struct error *err) {
    (void)err;
    struct kafka_source *source = (struct kafka_source *)base;
    struct session *session = &source->session;
    session->tombstones += atomic_exchange(&source->rows.skipped_tombstones, 0);
    if (!session->positions.started) return true; /* The brokers may be another cluster's. */
    session->mirror.behind = true;
    mirror_serve(&session->mirror);
    return true;
}

static void source_close(struct source *base) {
    struct kafka_source *source = (struct kafka_source *)base;
    struct session *session = &source->session;
    report_tombstones(source, true);
    atomic_store(&source->rows.skipped_tombstones, 0);
    if (session->unreachable || !session->positions.started) session->mirror.group = NULL;
    replay_records_close(&session->replay);
    mirror_close(&session->mirror);
    fetcher_close(&session->fetcher);
    kafka_client_close(session->positions.client);
    arena_free(session->positions.arena);
    buffer_free(&session->unread);
    *session = (struct session){0};
    base->wake_fd = -1;
}

static bool source_move(const struct source *base, struct kv kv, const char *when, struct error *err) {
    const struct kafka_source *source = (const struct kafka_source *)base;
    return positions_move(kv, when, &source->subscription, source->zone, err);
}

bool kafka_source_positions(const struct source *source, struct kv kv, struct arena *arena,
                            struct kafka_position **positions, size_t *count, struct error *err) {
    struct positions stored = {.context = &(struct connector_context){.kv = kv},
                               .subscription = &((const struct kafka_source *)source)->subscription,
                               .arena = arena};
    if (!positions_load(&stored, err)) return false;
    *count = positions_cover_subscription(&stored) ? stored.partitions.count : 0;
    *positions = ARENA_ARRAY(arena, struct kafka_position, *count);
    for (size_t i = 0; i < *count; i++) {
        const struct partition *partition = stored.partitions.items[i];
        (*positions)[i] = (struct kafka_position){partition->topic, partition->id, partition->position};
    }
    return true;
}

const struct source_type kafka_source = {
    .name = "kafka",
    .doc = "Reads committed records from Kafka or Azure Event Hubs. Offsets live in the checkpoint.",
    .options = option_defs,
    .options_size = sizeof(struct source_options),
    .capabilities = SOURCE_PLANS_AHEAD,
    .lag_unit = "offsets",
    .bind = source_bind,
    .open = source_open,
    .plan = source_plan,
    .extend = source_extend,
    .claim = source_claim,
    .read = source_read,
    .infer = source_infer,
    .save = source_save,
    .release = source_release,
    .close = source_close,
    .describe = positions_describe,
    .move = source_move,
    .open_replay = source_open_replay,
};

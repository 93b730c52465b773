/*
 * The `kafka` sink. A batch is spooled until it has committed, and then sent. For exactly-once it goes in one
 * transaction with its mark, an offset of a group of the sink's own, which tells after a crash whether it arrived.
 * Under real_time, an at-least-once sink sends rows as they come, and spools only while it cannot.
 */
#include "connectors/common/staging/spool.h"
#include "connectors/kafka/cluster.h"
#include "connectors/kafka/kafka.h"
#include "connectors/kafka/limits.h"
#include "connectors/kafka/producer.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/time/interval_text.h"
#include "engine/expr/expr.h"
#include "engine/refusals.h"
#include "state/checkpoint.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>

/* librdkafka's default, and a little under the brokers'. */
#define DEFAULT_MAX_SIZE 1000000
#define LARGEST_MAX_SIZE 100000000
/* The brokers' default offsets.retention.minutes. */
#define MARK_LIFETIME_US (7 * US_PER_DAY)

enum delivery { EXACTLY_ONCE, AT_LEAST_ONCE };

struct sink_options {
    struct kafka_options kafka;
    struct message_options message;
    enum delivery delivery;
};

static const struct option_def option_defs[] = {
    {.name = "Connection",
     .type = OPT_GROUP,
     .offset = offsetof(struct sink_options, kafka),
     .table = kafka_option_defs},
    {.name = "delivery",
     .type = OPT_CHOICE,
     .offset = offsetof(struct sink_options, delivery),
     .choices = (const char *const[]){"exactly_once", "at_least_once", NULL},
     .fallback = "exactly_once",
     .doc = "`exactly_once` writes each batch in a transaction, for readers with `isolation.level=read_committed`. "
            "`at_least_once` needs no transactions, and may repeat a batch after a crash. With "
            "`trigger: real_time` it has to be stated, and only `at_least_once` writes rows as they come."},
    {.name = "Records",
     .type = OPT_GROUP,
     .offset = offsetof(struct sink_options, message),
     .table = message_option_defs},
    {0},
};

static const struct kafka_property reserved[] = {
    {"group.id", "a sink joins no group"},
    {"isolation.level", "it is for readers"},
    {"delivery.report.only.error", "weir checks every delivery"},
    {0},
};

/* All that `close` undoes. */
struct session {
    struct connector_context context;
    struct arena *arena;
    struct spool spool;
    struct producer producer;
    const char *transactional_id; /* Also the mark's group. NULL for at-least-once. */
    const char *mark_topic;       /* The mark stands on its partition 0. NULL until a row has named one. */
    const char *cluster_id;       /* NULL until the brokers have answered. */
    bool stored;                  /* The checkpoint has those two. */
    bool sent;                    /* This batch has sent messages ahead of its commit. */
    bool was_reset;
    struct commit_marker published;
    struct commit_marker found; /* In Kafka, when the producer was opened. */
    bool has_mark;     /* Kafka had a mark of this checkpoint's then, if only the one that stands for no batch. */
    bool expects_mark; /* The checkpoint says that Kafka was given a mark, so that one which is missing was deleted. */
    int64_t doubtful_batch_id; /* The last one that may have arrived without a word of that. */
    _Atomic int64_t max_size;
    atomic_bool needs_key;
};

struct kafka_sink {
    struct sink base;
    const struct kafka_settings *settings;
    struct message_maker messages;
    enum delivery delivery;
    struct pos pos;
    struct learned_limits learned; /* It outlasts a session, which a refusal of rows sent ahead of their commit ends. */
    struct session session;
};

static int64_t configured_max_size(const struct kafka_sink *sink, int64_t fallback) {
    return kafka_settings_number(sink->settings, "message.max.bytes", fallback);
}

/* The columns that say where a message goes, and what it replaces or deletes there. */
static const bool *key_columns(const struct message_maker *maker, const struct connector_binding *binding) {
    bool *is_key = ARENA_ARRAY(binding->arena, bool, binding->schema->field_count);
    if (!maker->topic) is_key[maker->topic_column] = true;
    if (maker->key) expr_mark_columns(maker->key, is_key);
    if (maker->tombstone_when) expr_mark_columns(maker->tombstone_when, is_key);
    return is_key;
}

static struct sink *sink_bind(const struct connector_binding *binding) {
    const struct sink_options *options = binding->options;
    struct kafka_sink *sink = ARENA_NEW(binding->arena, struct kafka_sink);
    sink->delivery = options->delivery;
    sink->pos = node_pos(binding->node, "brokers");
    sink->settings = kafka_settings_bind(binding, "sink", &options->kafka, reserved);
    if (!sink->settings && options->kafka.event_hubs) return NULL; /* It may have named the topic. */
    if (!message_maker_bind(&sink->messages, binding, &options->message, sink->settings ? sink->settings->hub : NULL) ||
        !sink->settings)
        return NULL;
    if (sink->delivery == AT_LEAST_ONCE && kafka_settings_get(sink->settings, "transactional.id")) {
        diagnose(binding->diagnostics, node_pos(options->kafka.properties, "transactional.id"),
                 "transactional.id is for delivery: exactly_once");
        return NULL;
    }
    if (binding->real_time && !node_get(binding->node, "delivery")) {
        diagnose(binding->diagnostics, binding->node->pos,
                 "with trigger: real_time, a Kafka sink has to state its delivery: at_least_once writes rows as they "
                 "come and may repeat them after a crash; exactly_once writes them at each checkpoint_interval");
        return NULL;
    }
    struct producer_sizes sizes = {configured_max_size(sink, DEFAULT_MAX_SIZE)};
    if (!producer_check_settings(sink->settings, binding, sink->delivery == EXACTLY_ONCE, sizes)) return NULL;
    limits_init(&sink->learned, binding->arena);
    const char *topic = sink->messages.topic;
    sink->base = (struct sink){&kafka_sink, topic ? arena_printf(binding->arena, "Kafka topic '%s'", topic)
                                                  : "Kafka topics that a column names"};
    sink->base.is_key = key_columns(&sink->messages, binding);
    sink->base.eager = sink->delivery == AT_LEAST_ONCE;
    sink->base.delivery = sink->base.eager ? "at least once" : "exactly once, for readers of committed records";
    return &sink->base;
}

static bool advise_reset(const struct kafka_sink *sink, bool starts_over, const char *purpose, struct error *err) {
    return error_remedy(
        err, (struct remedy){.starts_over = starts_over, .sink = sink->session.context.id, .purpose = purpose});
}

/* Marks */

static bool marker_equal(struct commit_marker a, struct commit_marker b) {
    return a.batch_id >= 0 && a.batch_id == b.batch_id && a.token == b.token;
}

#define NO_BATCH_TEXT "none"

/* The offset is the batch's id, and this is its metadata. */
static char *mark_text(struct commit_marker marker) {
    if (marker.batch_id < 0) return mem_printf("weir %s " NO_BATCH_TEXT, marker.checkpoint_id);
    return mem_printf("weir %s %016" PRIx64, marker.checkpoint_id, marker.token);
}

/* A mark that another checkpoint left under a transactional.id of the user's counts as none. */
static bool read_mark(struct kafka_sink *sink, struct kafka_client *reader, struct error *err) {
    struct session *session = &sink->session;
    const char *checkpoint = session->context.checkpoint_id, *text = NULL;
    int64_t offset = -1;
    session->found = (struct commit_marker){checkpoint, -1, 0};
    session->has_mark = false;
    if (!session->mark_topic) return true;
    if (!cluster_committed(reader, session->mark_topic, &offset, &text, err)) return false;
    AUTO_FREE char *prefix = mem_printf("weir %s ", checkpoint);
    session->has_mark = offset >= 0 && strncmp(text, prefix, strlen(prefix)) == 0;
    if (session->has_mark && strcmp(text + strlen(prefix), NO_BATCH_TEXT) != 0)
        session->found = (struct commit_marker){checkpoint, offset, strtoull(text + strlen(prefix), NULL, 16)};
    return true;
}

/* `next` is the batch to be published next. An older mark is harmless: the sink was at-least-once since. */
static bool check_mark(struct kafka_sink *sink, struct commit_marker next, struct error *err) {
    struct commit_marker found = sink->session.found, published = sink->session.published;
    if (marker_equal(found, next) || marker_equal(found, published) ||
        (sink->session.was_reset && published.batch_id < 0) ||
        found.batch_id < (published.batch_id >= 0 ? published.batch_id : next.batch_id) || found.batch_id < 0)
        return true;
    error_set(err, ERR_FATAL,
              "Kafka holds a batch %" PRId64 " that this checkpoint did not write: it is a copy of one that has gone "
              "on, or was restored from a backup. Run the pipeline from the newest checkpoint",
              found.batch_id);
    return advise_reset(sink, true, "To write from this one, and accept repeated rows", err);
}

/* Connecting */

static bool inspect_cluster(struct kafka_sink *sink, struct kafka_client *reader, struct error *err) {
    struct session *session = &sink->session;
    const struct listing *listing = cluster_list(reader, &session->mark_topic, session->mark_topic ? 1 : 0, err);
    if (!listing) return false;
    const char *known = session->cluster_id;
    if (known && *known && *listing->cluster_id && strcmp(known, listing->cluster_id) != 0) {
        error_at(err, sink->pos,
                 "the brokers belong to cluster %s, but this sink has written to cluster %s. Name the right brokers",
                 listing->cluster_id, known);
        return advise_reset(sink, true, "If these brokers need only rows from now on", err);
    }
    if (!known) session->cluster_id = arena_strdup(session->arena, listing->cluster_id);

    struct topic_rules rules = {0};
    bool can_ask = sink->messages.topic && !listing->topics[0].error;
    if (can_ask && !cluster_topic_rules(reader, sink->messages.topic, &rules, err)) return false;
    session->needs_key = rules.compacted;
    int64_t size = rules.unanswered ? LARGEST_MAX_SIZE : DEFAULT_MAX_SIZE;
    if (rules.max_size) size = MAX(1000, MIN(rules.max_size, LARGEST_MAX_SIZE));
    session->max_size = configured_max_size(sink, size);
    return true;
}

static struct message_limits assumed_limits(const struct session *session) {
    return (struct message_limits){.max_size = session->max_size, .needs_key = session->needs_key};
}

/* True when the brokers had refused messages, and the next producer will get further for what that has shown. */
static bool close_producer(struct kafka_sink *sink) {
    struct producer *producer = &sink->session.producer;
    struct refused_messages refused = producer_give_up(producer);
    bool learned = limits_learn(&sink->learned, producer->client, &refused, assumed_limits(&sink->session));
    producer_close(producer);
    return learned;
}

static void close_client(struct kafka_client **client) { kafka_client_close(*client); }

static struct kafka_client *open_reader(struct kafka_sink *sink, const char *isolation, struct error *err) {
    const char *group = sink->session.transactional_id;
    const struct kafka_property fixed[] = {
        {"isolation.level", isolation},
        {"enable.auto.commit", "false"},
        {"allow.auto.create.topics", "false"},
        {group ? "group.id" : NULL, group},
        {0},
    };
    struct kafka_client_spec spec = {.type = RD_KAFKA_CONSUMER, .fixed = fixed, .secondary = true};
    return kafka_client_open(sink->settings, &sink->session.context, spec, err);
}

/*
 * The mark is read twice. First without waiting for an open transaction, so that a stale copy of the checkpoint is
 * refused before it fences the daemon that is in the right; and then, for good, once that transaction is settled.
 */
static bool connect_producer(struct kafka_sink *sink, struct commit_marker next, struct error *err) {
    struct session *session = &sink->session;
    const char *id = session->transactional_id;
    CLEANUP(close_client) struct kafka_client *scout = open_reader(sink, "read_uncommitted", err);
    if (!scout) return false;
    CLEANUP(close_client) struct kafka_client *reader = id ? open_reader(sink, "read_committed", err) : NULL;
    if ((id && !reader) || !inspect_cluster(sink, scout, err)) return false;
    if (id && !(read_mark(sink, scout, err) && check_mark(sink, next, err))) return false;
    struct producer_sizes sizes = {session->max_size, sink->learned.batch_size};
    if (producer_open(&session->producer, sink->settings, &session->context, id, sizes, err) &&
        (!id || (read_mark(sink, reader, err) && check_mark(sink, next, err)))) {
        report(session->context.reporter, REPORT_DEBUG, "%s is ready to write", sink->settings->owner);
        return true;
    }
    producer_close(&session->producer);
    return false;
}

static bool sink_open(struct sink *base, const struct connector_context *context, const struct sink_recovery *recovery,
                      struct error *err) {
    struct kafka_sink *sink = (struct kafka_sink *)base;
    struct session *session = &sink->session;
    struct checkpoint *checkpoint = context->kv.checkpoint;
    session->context = *context;
    message_maker_open(&sink->messages, context);
    session->arena = arena_new();
    session->published = recovery->published;
    session->was_reset = recovery->was_reset;
    session->found.batch_id = -1;
    session->doubtful_batch_id = recovery->pending.batch_id;
    /* While the brokers are down, no row is rejected for a limit that they have yet to state. */
    session->max_size = configured_max_size(sink, sink->messages.topic ? LARGEST_MAX_SIZE : DEFAULT_MAX_SIZE);
    if (sink->delivery == EXACTLY_ONCE) {
        const char *given = kafka_settings_get(sink->settings, "transactional.id");
        session->transactional_id =
            given ? given : arena_printf(session->arena, "weir-%s-%s", context->checkpoint_id, context->id);
    }
    if (!spool_open(&session->spool, &session->context, recovery, err) ||
        !kv_get(session->context.kv, STR("marked"), NULL, &session->expects_mark, err) ||
        !kv_get_text(session->context.kv, "cluster", session->arena, &session->cluster_id, err) ||
        !kv_get_text(session->context.kv, "mark_topic", session->arena, &session->mark_topic, err))
        return false;
    if (sink->messages.topic) session->mark_topic = sink->messages.topic;

    struct commit_marker next = recovery->pending;
    if (next.batch_id < 0) next = (struct commit_marker){.batch_id = checkpoint_last_batch(checkpoint).id + 1};
    if (connect_producer(sink, next, err)) {
        /* A mark that went while no batch was in doubt must not put the next one in doubt. */
        if (!session->expects_mark || session->has_mark || session->doubtful_batch_id >= 0) return true;
        session->expects_mark = false;
        return kv_delete(context->kv, STR("marked"), err);
    }
    if (err->kind != ERR_TRANSIENT) return false;
    report(context->reporter, REPORT_WARNING, "%s: %s; trying again when there is output", sink->settings->owner,
           err->message);
    return true;
}

static void sink_close(struct sink *base) {
    struct session *session = &((struct kafka_sink *)base)->session;
    close_producer((struct kafka_sink *)base);
    spool_close(&session->spool);
    arena_free(session->arena);
    *session = (struct session){0};
}

/* Staging */

/*
 * Sends from the front of `*messages`, up to one that its topic would refuse; `*breach` then says why. On failure,
 * `*lost` says that the producer has failed, not just a look-up.
 */
static bool send_some(struct kafka_sink *sink, struct str *messages, const char **breach, bool *lost,
                      struct arena *arena, struct error *err) {
    struct session *session = &sink->session;
    rd_kafka_topic_t *topic = NULL;
    struct message_limits limits = {0};
    struct str name = str_of(session->mark_topic);
    for (struct str rest = *messages; rest.length; *messages = rest) {
        struct message message = message_next(&rest);
        if (message.topic.data && !str_equal(name, message.topic)) {
            name = message.topic;
            topic = NULL;
        }
        if (!topic) {
            topic = producer_topic(&session->producer, name, err);
            if (!topic) return false;
            limits = limits_of(&sink->learned, name, assumed_limits(session));
        }
        *breach = message_breach(&message, limits, arena);
        if (*breach) return true;
        *lost = !producer_send(&session->producer, topic, &message, err);
        if (*lost) return false;
    }
    return true;
}

static void sink_begin(struct sink *base, struct commit_marker marker) {
    struct kafka_sink *sink = (struct kafka_sink *)base;
    sink->session.sent = base->backed_up = false;
    limits_expire(&sink->learned);
    spool_begin(&sink->session.spool, marker);
}

static bool sink_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **part) {
    struct kafka_sink *sink = (struct kafka_sink *)base;
    struct buffer *messages = ARENA_NEW(piece->arena, struct buffer);
    messages->arena = piece->arena;
    struct message_limits limits = assumed_limits(&sink->session);
    if (sink->messages.topic) limits = limits_of(&sink->learned, str_of(sink->messages.topic), limits);
    *part = messages;
    return messages_make(&sink->messages, limits, piece, batch, messages);
}

static bool sink_append(struct sink *base, void *part, struct error *err) {
    struct session *session = &((struct kafka_sink *)base)->session;
    struct str messages = buffer_str(part), first = messages;
    if (messages.length == 0) return true;
    if (!session->mark_topic) {
        struct str topic = message_next(&first).topic;
        session->mark_topic = arena_strndup(session->arena, topic.data, topic.length);
    }
    if (!base->eager || !session->context.real_time) return spool_append(&session->spool, messages, err);
    if (session->producer.client && !base->backed_up) {
        const char *breach = NULL;
        bool lost = false;
        session->sent = true;
        bool good =
            send_some((struct kafka_sink *)base, &messages, &breach, &lost, ((struct buffer *)part)->arena, err);
        if (good && !breach) return true;
        if (!good && (lost || err->kind != ERR_TRANSIENT)) return false;
    }
    base->backed_up = true;
    return spool_append(&session->spool, messages, err);
}

/* A message that the brokers refused should not go unnoticed until the batch closes. */
static bool sink_end_round(struct sink *base, struct error *err) {
    struct session *session = &((struct kafka_sink *)base)->session;
    return !session->sent || producer_check(&session->producer, err);
}

/* The receipt is the time of staging, in eight little-endian bytes, and then the spool's. */
static bool sink_stage(struct sink *base, struct buffer *receipt, struct error *err) {
    struct session *session = &((struct kafka_sink *)base)->session;
    AUTO_BUFFER struct buffer spooled = {0};
    if (!spool_stage(&session->spool, &spooled, err)) return false;
    if (session->sent && !producer_flush(&session->producer, err)) return false;
    if (spooled.length) {
        uint64_t now_us = htole64((uint64_t)clock_wall_us());
        buffer_append(receipt, &now_us, sizeof now_us);
        buffer_append(receipt, spooled.data, spooled.length);
    }
    if (session->stored || !(spooled.length || session->sent)) return true;
    session->stored = session->cluster_id != NULL;
    return kv_put(session->context.kv, STR("mark_topic"), str_of(session->mark_topic), err) &&
           (!session->cluster_id || kv_put(session->context.kv, STR("cluster"), str_of(session->cluster_id), err));
}

/* Publishing */

/* One try at sending a batch. */
struct sending {
    struct kafka_sink *sink;
    uint64_t refused_count;
};

static bool refuse_first(struct sending *sending, struct str *messages, const char *breach, struct arena *arena,
                         struct error *err) {
    struct kafka_sink *sink = sending->sink;
    struct message message = message_next(messages);
    struct str topic = message.topic.data ? message.topic : str_of(sink->session.mark_topic);
    struct refusal refusal = {.number = sending->refused_count++,
                              .row_json = message_as_json(&sink->messages, &message, arena),
                              .message = arena_printf(arena, "for topic '%.*s', %s", STR_ARGS(topic), breach),
                              .is_encoded = true};
    return refusals_add(&sink->session.context, &refusal, err);
}

static bool send_messages(void *context, struct str messages, struct error *err) {
    struct sending *sending = context;
    AUTO_ARENA struct arena *arena = arena_new();
    while (messages.length) {
        if (cancel_is_set(sending->sink->session.context.stopping)) return error_cancelled(err);
        const char *breach = NULL;
        bool lost = false;
        if (!send_some(sending->sink, &messages, &breach, &lost, arena, err) ||
            (breach && !refuse_first(sending, &messages, breach, arena, err)))
            return false;
    }
    return true;
}

/*
 * Brokers refuse a transaction's first request until they have wound up the one before. The library repeats the mark's
 * after retry.backoff.ms, but a record's only after a fixed 20 ms, so the mark goes first.
 */
static bool begin_with_mark(struct session *session, struct commit_marker marker, struct error *err) {
    struct producer *producer = &session->producer;
    AUTO_FREE char *text = mark_text(marker);
    if (!producer_topic(producer, str_of(session->mark_topic), err) || !producer_begin(producer, err) ||
        !producer_add_offset(producer, session->mark_topic, MAX(marker.batch_id, 0), text, err))
        return false;
    CRASH_POINT("kafka_marked");
    return true;
}

/*
 * A missing mark has to mean one thing. So Kafka has a mark before any batch can arrive, and the checkpoint knows that:
 * from then on, a batch that did not arrive leaves an older mark, and no mark means that it was deleted.
 */
static bool establish_mark(struct session *session, struct error *err) {
    if (!session->has_mark) {
        struct commit_marker none = {session->found.checkpoint_id, -1, 0};
        if (!begin_with_mark(session, none, err) || !producer_commit(&session->producer, err)) return false;
        session->has_mark = true;
        CRASH_POINT("kafka_first_mark");
    }
    if (session->expects_mark) return true;
    session->expects_mark =
        kv_put(session->context.kv, STR("marked"), STR("yes"), err) && kv_sync(session->context.kv, err);
    return session->expects_mark;
}

static bool send_batch(struct kafka_sink *sink, struct commit_marker marker, struct str spooled, struct error *err) {
    struct session *session = &sink->session;
    struct producer *producer = &session->producer;
    bool transactional = session->transactional_id != NULL;
    struct sending sending = {sink};
    if (transactional && !(establish_mark(session, err) && begin_with_mark(session, marker, err))) return false;
    if (!refusals_clear(&session->context, err) ||
        !spool_read(&session->spool, marker, spooled, send_messages, &sending, err) || !producer_flush(producer, err))
        return false;
    if (sending.refused_count && !kv_sync(session->context.kv, err)) return false;
    CRASH_POINT("kafka_sent");
    if (!transactional) return true;
    session->doubtful_batch_id = marker.batch_id;
    if (!producer_commit(producer, err)) return false;
    CRASH_POINT("kafka_committed");
    return true;
}

/* The age counts for a batch that was left by a version which kept no record of having marked. */
static bool check_mark_is_kept(struct kafka_sink *sink, struct commit_marker marker, int64_t staged_us,
                               struct error *err) {
    struct session *session = &sink->session;
    int64_t age_us = clock_wall_us() - staged_us;
    if (!session->transactional_id || session->has_mark || marker.batch_id != session->doubtful_batch_id ||
        (!session->expects_mark && age_us < MARK_LIFETIME_US))
        return true;
    error_set(err, ERR_FATAL,
              "cannot tell whether batch %" PRId64 " reached Kafka: its mark in group '%s' is gone. The group or topic "
              "'%s' was deleted, or 7 days have passed. The batch was made %s ago: look for its rows at the end of the "
              "topic, with a read_committed consumer. If they are not there, run once with delivery: at_least_once, "
              "which sends them",
              marker.batch_id, session->transactional_id, session->mark_topic,
              duration_text(MAX(age_us / US_PER_SECOND, 1) * US_PER_SECOND).text);
    return advise_reset(sink, false, "If they are there", err);
}

static bool deliver(struct kafka_sink *sink, struct commit_marker marker, int64_t staged_us, struct str spooled,
                    struct error *err) {
    struct session *session = &sink->session;
    do {
        if (!session->producer.client && !connect_producer(sink, marker, err)) return false;
        if (marker_equal(session->found, marker) ||
            (check_mark_is_kept(sink, marker, staged_us, err) && send_batch(sink, marker, spooled, err)))
            return true;
    } while (close_producer(sink) && err->kind == ERR_TRANSIENT);
    return false;
}

static bool sink_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    struct kafka_sink *sink = (struct kafka_sink *)base;
    struct session *session = &sink->session;
    uint64_t staged_us = 0;
    if (receipt.length <= sizeof staged_us || !session->mark_topic)
        return error_set(err, ERR_FATAL, "the checkpoint's record of batch %" PRId64 " is damaged", marker.batch_id);
    memcpy(&staged_us, receipt.data, sizeof staged_us);
    struct str spooled = {receipt.data + sizeof staged_us, receipt.length - sizeof staged_us};

    if (!marker_equal(session->published, marker) && !deliver(sink, marker, (int64_t)le64toh(staged_us), spooled, err))
        return false;
    session->published = marker;
    return true;
}

static bool sink_release(struct sink *base, struct commit_marker marker, struct error *err) {
    return spool_release(&((struct kafka_sink *)base)->session.spool, marker, err);
}

const struct sink_type kafka_sink = {
    .name = "kafka",
    .doc = "Writes each row as a record to Kafka or Azure Event Hubs, exactly once or at least once.",
    .options = option_defs,
    .options_size = sizeof(struct sink_options),
    .modes = 1U << MODE_APPEND | 1U << MODE_UPDATE | 1U << MODE_COMPLETE,
    .bind = sink_bind,
    .open = sink_open,
    .begin = sink_begin,
    .encode = sink_encode,
    .append = sink_append,
    .end_round = sink_end_round,
    .stage = sink_stage,
    .publish = sink_publish,
    .release = sink_release,
    .close = sink_close,
};

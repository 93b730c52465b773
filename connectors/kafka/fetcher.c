#include "connectors/kafka/fetcher.h"

#include "config/size_text.h"
#include "connectors/kafka/cluster.h"
#include "connectors/kafka/workarounds.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/os/pool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>

#define PIECE_BYTES budget_share(128, (size_t)512 << 10)
#define PULL_COUNT 128
/* Shared among the partitions. One that holds more than its share is not fetched until its range catches up. */
#define HELD_BYTES budget_share(16, (size_t)16 << 20)
#define HELD_BYTES_MIN (32 * 1024)
/* With many partitions or large records, the shares add up to more. Past this, early records are fetched again. */
#define MOST_HELD_BYTES budget_share(8, SIZE_MAX)
#define MOST_ARRIVALS 16384
/* Less than this is one thread's work, and far from filling the queue. */
#define FEW_BYTES ((size_t)128 << 10)
#define RETRY_US (500 * US_PER_MS)
/* A fetch that fails this often at one offset was not damaged on its way, nor caught a permission being changed. */
#define TRIES_AT_AN_OFFSET 3
#define LARGEST_MESSAGE_BYTES 1000000 /* The library's default. */
/*
 * The most that the library takes in one response, or unpacks of one zstd batch. It triples its buffer for a batch that
 * does not state its size, so only a third of this is certain. It stays below what a TLS alert reads as (advice.c).
 */
#define RECEIVE_BYTES ((int64_t)budget_share(1, (size_t)320 << 20))
/* The library wants the receive limit to exceed a fetch by this much. */
#define RESPONSE_FRAMING_BYTES 512

/* Memory is the queue and one fetch for each broker, unpacked. */
static struct kafka_client *open_client(const struct fetcher *fetcher, struct error *err) {
    const struct kafka_settings *settings = fetcher->settings;
    AUTO_ARENA struct arena *arena = arena_new();
    /* The library refuses these limits unless each is within the next, so ours give way to the user's. */
    int64_t fetch_bytes = kafka_settings_number(settings, "fetch.max.bytes", (int64_t)fetcher->sizes.fetch_bytes);
    int64_t receive_bytes = kafka_settings_number(settings, "receive.message.max.bytes",
                                                  MAX(RECEIVE_BYTES, fetch_bytes + RESPONSE_FRAMING_BYTES));
    fetch_bytes = MIN(fetch_bytes, receive_bytes - RESPONSE_FRAMING_BYTES);
    const struct kafka_property defaults[] = {
        {"queued.min.messages", arena_printf(arena, "%zu", fetcher->sizes.queue_messages)},
        {"queued.max.messages.kbytes", arena_printf(arena, "%zu", fetcher->sizes.queue_bytes >> 10)},
        {"fetch.max.bytes", arena_printf(arena, "%" PRId64, fetch_bytes)},
        {"receive.message.max.bytes", arena_printf(arena, "%" PRId64, receive_bytes)},
        {"fetch.error.backoff.ms", "100"},
        {"check.crcs", "true"},
        workaround_queue_backoff(),
        {0},
    };
    const struct kafka_property fixed[] = {
        {"auto.offset.reset", "error"},
        {"enable.partition.eof", "true"},
        {"enable.auto.commit", "false"},
        {"auto.commit.enable", "false"},
        {"enable.auto.offset.store", "false"},
        /* For a consumer it is only the least that fetch.max.bytes may be. */
        {"message.max.bytes", arena_printf(arena, "%" PRId64, MAX(MIN(fetch_bytes, LARGEST_MESSAGE_BYTES), 1000))},
        {0},
    };
    struct kafka_client_spec spec = {RD_KAFKA_CONSUMER, defaults, fixed, .secondary = true, .counts_fetches = true};
    return kafka_client_open(settings, fetcher->context, spec, err);
}

static void take_client(struct fetcher *fetcher, struct kafka_client *client) {
    fetcher->client = client;
    kafka_answered(fetcher->client); /* Nothing is fetched before a refresh has shown the protocol to be right. */
    fetcher->queue = rd_kafka_queue_new(kafka_handle(fetcher->client));
    uint64_t one = 1;
    rd_kafka_queue_io_event_enable(fetcher->queue, fetcher->wake_fd, &one, sizeof one);
}

bool fetcher_open(struct fetcher *fetcher, const struct kafka_settings *settings,
                  const struct connector_context *context, struct partitions *partitions, struct error *err) {
    *fetcher = (struct fetcher){.settings = settings,
                                .context = context,
                                .partitions = partitions,
                                .sizes = fetch_sizes_cautious(),
                                .budget = budget_current()};
    fetcher->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (fetcher->wake_fd < 0) return error_system(err, errno, "cannot make an event descriptor");
    struct kafka_client *client = open_client(fetcher, err);
    if (client) take_client(fetcher, client);
    return client != NULL;
}

static void charge_queue(struct fetcher *fetcher, size_t bytes) {
    budget_charge(fetcher->budget, (ptrdiff_t)(bytes - fetcher->charged));
    fetcher->charged = bytes;
}

/* The library drops what the queue still has of the partition. */
static void stop_fetching(struct partition *partition) {
    if (!partition->fetching) return;
    BLOCKING_SECTION; /* The call waits for the library's main thread. */
    rd_kafka_consume_stop(partition->handle, partition->id);
    partition->fetching = false;
}

static void drop_held(struct partition *partition) {
    buffer_free(&partition->held);
    partition->held_start = 0;
}

void partition_forget(struct partition *partition) {
    stop_fetching(partition);
    drop_held(partition);
    partition->event_position = 0;
}

/* What is held stays, and each partition can start again at `fetched`. */
static void close_client(struct fetcher *fetcher) {
    for (size_t i = 0; i < fetcher->partitions->count; i++) {
        struct partition *partition = fetcher->partitions->items[i];
        stop_fetching(partition);
        partition->handle = NULL;
        partition->event_position = 0;
    }
    if (fetcher->queue) {
        rd_kafka_queue_io_event_enable(fetcher->queue, -1, NULL, 0);
        rd_kafka_queue_destroy(fetcher->queue);
    }
    kafka_client_close(fetcher->client);
    fetcher->queue = NULL;
    fetcher->client = NULL;
    fetcher->tally = (struct fetch_tally){0};
    charge_queue(fetcher, 0);
}

void fetcher_close(struct fetcher *fetcher) {
    if (!fetcher->partitions) return;
    close_client(fetcher);
    for (size_t i = 0; i < fetcher->partitions->count; i++) partition_forget(fetcher->partitions->items[i]);
    fd_close(&fetcher->wake_fd);
    *fetcher = (struct fetcher){0};
}

bool fetcher_adapt(struct fetcher *fetcher, struct error *err) {
    if (kafka_settings_get(fetcher->settings, "fetch.max.bytes") ||
        !fetch_sizes_adapt(&fetcher->sizes, &fetcher->tally, kafka_fetches(fetcher->client)))
        return true;
    report(fetcher->context->reporter, REPORT_DEBUG, "%s: now fetches %s at a time, and queues up to %zu records",
           fetcher->settings->owner, size_text((int64_t)fetcher->sizes.fetch_bytes).text,
           fetcher->sizes.queue_messages);
    struct kafka_client *client = open_client(fetcher, err);
    if (!client) return false;
    close_client(fetcher);
    take_client(fetcher, client);
    fetcher_resume(fetcher);
    return true;
}

static bool holds_its_share(const struct fetcher *fetcher, const struct partition *partition) {
    size_t share = MAX(HELD_BYTES / fetcher->partitions->count, (size_t)HELD_BYTES_MIN);
    return partition->held.length - partition->held_start >= share;
}

static void note_problem(struct fetcher *fetcher, struct partition *partition, const char *reason) {
    (void)snprintf(fetcher->problem, sizeof fetcher->problem, "topic '%s' partition %d, offset %lld: %s",
                   partition->topic, partition->id, (long long)partition->fetched, reason);
    partition->not_before_us = clock_steady_us() + RETRY_US;
}

/* Fetching starts at the last record that was seen, to check that it is still the same (struct fingerprint). */
static bool start_fetching(struct fetcher *fetcher, struct partition *partition) {
    if (partition->needs_check || clock_steady_us() < partition->not_before_us) return false;
    if (!partition->handle) partition->handle = kafka_topic(fetcher->client, partition->topic);
    int64_t from = partition->seen.offset >= partition->earliest ? partition->seen.offset : partition->fetched;
    partition->fetching =
        partition->handle && rd_kafka_consume_start_queue(partition->handle, partition->id, from, fetcher->queue) == 0;
    if (!partition->fetching) note_problem(fetcher, partition, rd_kafka_err2str(rd_kafka_last_error()));
    return partition->fetching;
}

bool fetcher_resume(struct fetcher *fetcher) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char **topics = NULL;
    size_t topic_count = 0;
    bool all_started = true;
    fetcher->unfinished = fetcher->next_held = 0;
    for (size_t i = 0; i < fetcher->partitions->count; i++) {
        struct partition *partition = fetcher->partitions->items[i];
        if (!partition->active) continue;
        bool unfinished = partition->fetched < partition->end;
        fetcher->unfinished += unfinished;
        if (partition->fetching || (!unfinished && holds_its_share(fetcher, partition))) continue;
        bool is_new = !partition->handle || partition->not_before_us;
        all_started &= start_fetching(fetcher, partition);
        if (!partition->fetching || !is_new) continue;
        partition->not_before_us = 0;
        if (topic_count == 0 || strcmp(topics[topic_count - 1], partition->topic) != 0)
            ARENA_PUSH(arena, topics, topic_count, partition->topic);
    }
    /* On its own the library would take minutes to notice a partition that was added. */
    if (topic_count) cluster_refresh(fetcher->client, topics, topic_count);
    return all_started;
}

static void advance(struct fetcher *fetcher, struct partition *partition, int64_t offset) {
    if (offset <= partition->fetched) return;
    fetcher->unfinished -= partition->fetched < partition->end && offset >= partition->end;
    partition->fetched = offset;
}

static void stop_for_check(struct fetcher *fetcher, struct partition *partition) {
    stop_fetching(partition);
    partition->needs_check = fetcher->needs_refresh = true;
}

static bool is_blocked(const struct fetch_failure *failure) {
    const struct partition *partition = failure->partition;
    return partition && partition->fetched == failure->offset && partition->fetched < partition->end;
}

/* Counts for one partition at a time, and only errors that waiting for the brokers does not cure. */
static void count_failure(struct fetcher *fetcher, const struct partition *partition, rd_kafka_resp_err_t error) {
    if (!kafka_error_is_denial(error) && error != RD_KAFKA_RESP_ERR__BAD_COMPRESSION &&
        error != RD_KAFKA_RESP_ERR__BAD_MSG && error != RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED)
        return;
    struct fetch_failure *failure = &fetcher->failure;
    if (!is_blocked(failure)) *failure = (struct fetch_failure){partition, partition->fetched};
    if (failure->partition != partition) return;
    failure->error = error;
    failure->count++;
}

static const char *too_large_advice(const struct fetcher *fetcher, struct arena *arena) {
    int64_t own = kafka_settings_number(fetcher->settings, "receive.message.max.bytes", 0);
    if (!own && RECEIVE_BYTES == (int64_t)budget_share(1, SIZE_MAX))
        return arena_printf(arena,
                            "unpacks to more than memory_limit (%s) allows: set that to three times the batch's "
                            "unpacked size. Or else it ",
                            size_text((int64_t)budget_limit(budget_current())).text);
    return arena_printf(arena,
                        "unpacks to more than the property receive.message.max.bytes allows (%" PRId64
                        "): set that to three times the batch's unpacked size. Or else it ",
                        own ? own : RECEIVE_BYTES);
}

bool fetcher_check(struct fetcher *fetcher, struct error *err) {
    struct kafka_client *client = fetcher->client;
    if (kafka_is_refused(client)) return kafka_unreachable(client, err, "refused");
    const struct fetch_failure *failure = &fetcher->failure;
    if (!is_blocked(failure) || failure->count < TRIES_AT_AN_OFFSET) return true;
    const struct partition *partition = failure->partition;
    const char *reason = rd_kafka_err2str(failure->error);
    if (kafka_note_denial(client, failure->error))
        return kafka_fail(client, err, ERR_TRANSIENT, "cannot read topic '%s': %s; allow Describe and Read on it",
                          partition->topic, reason);
    AUTO_ARENA struct arena *arena = arena_new();
    const char *too_large = too_large_advice(fetcher, arena);
    return kafka_fail(client, err, ERR_FATAL,
                      "cannot read topic '%s' partition %d at offset %" PRId64 " (%s). The record batch there %sis "
                      "damaged, or in a form that librdkafka %s cannot read; to go on without it, delete the "
                      "partition's records up to its end, and set fail_on_data_loss: false",
                      partition->topic, partition->id, failure->offset, reason,
                      failure->error == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ? too_large : "", rd_kafka_version_str());
}

static void take_error(struct fetcher *fetcher, struct partition *partition, const rd_kafka_message_t *message) {
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        advance(fetcher, partition, message->offset);
        return;
    }
    /* After a damaged batch the library goes on with the next one, which would skip records. */
    stop_for_check(fetcher, partition);
    count_failure(fetcher, partition, message->err);
    if (message->err != RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET || partition->not_before_us)
        note_problem(fetcher, partition, rd_kafka_message_errstr(message));
    else
        partition->not_before_us = clock_steady_us();
}

static void check_fingerprint(struct fetcher *fetcher, struct partition *partition, const rd_kafka_message_t *message) {
    if (message->offset != partition->seen.offset) return;
    AUTO_BUFFER struct buffer copy = {0};
    partition->replaced =
        record_fingerprint(record_append(&copy, partition, message, false)).stamp != partition->seen.stamp;
    if (partition->replaced) stop_for_check(fetcher, partition);
}

static size_t held_bytes(const struct fetcher *fetcher) {
    size_t bytes = 0;
    for (size_t i = 0; i < fetcher->partitions->count; i++) bytes += fetcher->partitions->items[i]->held.length;
    return bytes;
}

/* Where the messages of one pull go. */
struct intake {
    struct buffer *records; /* NULL between ranges, when every record is held. */
    size_t most_bytes;      /* Of `records`. Large messages beyond that are held for the next pieces. */
    size_t held_bytes;      /* Of all partitions; 0 until it is needed. */
};

/* For a record that came before its range. The first is always held, since it shows that there is more to read. */
static bool can_hold(const struct fetcher *fetcher, struct intake *intake, const rd_kafka_message_t *message) {
    if (!intake->held_bytes) intake->held_bytes = held_bytes(fetcher);
    if (intake->held_bytes >= MOST_HELD_BYTES) return false;
    intake->held_bytes += message->len + message->key_len;
    return true;
}

static void take_record(struct fetcher *fetcher, struct partition *partition, const rd_kafka_message_t *message,
                        struct intake *intake) {
    if (message->offset < partition->fetched) {
        check_fingerprint(fetcher, partition, message);
        return;
    }
    bool in_range = intake->records && message->offset < partition->end;
    if (!in_range && !can_hold(fetcher, intake, message)) {
        advance(fetcher, partition, message->offset);
        stop_fetching(partition);
        return;
    }
    bool in_piece = in_range && intake->records->length < intake->most_bytes;
    partition->seen = record_fingerprint(
        record_append(in_piece ? intake->records : &partition->held, partition, message, fetcher->with_headers));
    advance(fetcher, partition, message->offset + 1);
    fetcher->problem[0] = '\0';
    if (in_piece)
        partition->last = partition->seen;
    else if (in_range)
        fetcher->next_held = 0;
    else if (holds_its_share(fetcher, partition))
        stop_fetching(partition);
}

static struct partition *partition_of(const struct fetcher *fetcher, const rd_kafka_message_t *message) {
    for (size_t i = 0; i < fetcher->partitions->count; i++) {
        struct partition *partition = fetcher->partitions->items[i];
        if (partition->id == message->partition && partition->handle == message->rkt) return partition;
    }
    return NULL;
}

/* Takes some messages from the queue. False when that has emptied it. */
static bool pull(struct fetcher *fetcher, struct buffer *records) {
    rd_kafka_message_t *messages[PULL_COUNT];
    ssize_t count = rd_kafka_consume_batch_queue(fetcher->queue, 0, messages, PULL_COUNT);
    if (count > 0) fetch_tally_add(&fetcher->tally, messages, (size_t)count);
    fetcher->tally.has_drained = count < PULL_COUNT;
    struct intake intake = {records, 2 * PIECE_BYTES};
    struct partition *partition = NULL;
    for (ssize_t i = 0; i < count; i++) {
        rd_kafka_message_t *message = messages[i];
        if (!partition || partition->id != message->partition || partition->handle != message->rkt)
            partition = partition_of(fetcher, message);
        if (partition && message->err)
            partition->event_position = MAX(partition->event_position, workaround_position_after(message));
        if (partition && partition->fetching) {
            if (message->err)
                take_error(fetcher, partition, message);
            else
                take_record(fetcher, partition, message, &intake);
        }
        rd_kafka_message_destroy(message);
    }
    if (count > 0) kafka_answered(fetcher->client);
    const struct fetch_tally *tally = &fetcher->tally;
    size_t queued = count == PULL_COUNT ? rd_kafka_queue_length(fetcher->queue) : 0;
    charge_queue(fetcher, queued ? queued * ((tally->value_bytes + tally->other_bytes) / tally->messages) : 0);
    return count == PULL_COUNT;
}

static void clear_wake(const struct fetcher *fetcher) {
    eventfd_t ignored = 0;
    eventfd_read(fetcher->wake_fd, &ignored);
}

bool fetcher_holds_records(const struct fetcher *fetcher) {
    for (size_t i = 0; i < fetcher->partitions->count; i++)
        if (partition_holds_records(fetcher->partitions->items[i])) return true;
    return false;
}

/* Up to the last fetch's high watermark. A partition that holds no record may be behind an open transaction. */
static int64_t waiting_offsets(const struct fetcher *fetcher, const struct partition *partition) {
    int64_t low = 0, high = 0;
    if (partition_holds_records(partition))
        rd_kafka_get_watermark_offsets(kafka_handle(fetcher->client), partition->topic, partition->id, &low, &high);
    return MAX(high, partition->fetched) - partition->position;
}

bool fetcher_offer_arrivals(struct fetcher *fetcher, int64_t max_offsets, struct offer *offer) {
    const struct partitions *partitions = fetcher->partitions;
    fetcher->queue_had_room = false;
    clear_wake(fetcher);
    rd_kafka_poll(kafka_handle(fetcher->client), 0);
    for (int pulled = 0; pull(fetcher, NULL); pulled += PULL_COUNT)
        if (pulled >= MOST_ARRIVALS) return false;
    int64_t waiting = 0;
    for (size_t i = 0; i < partitions->count; i++)
        if (partitions->items[i]->active) waiting += waiting_offsets(fetcher, partitions->items[i]);
    if (fetcher->needs_refresh || held_bytes(fetcher) >= MOST_HELD_BYTES ||
        waiting > MIN(max_offsets, 4 * MOST_ARRIVALS))
        return false;
    for (size_t i = 0; i < partitions->count; i++)
        if (partitions->items[i]->active) partitions->items[i]->end = partitions->items[i]->fetched;
    offer->has_data = waiting > 0;
    offer->is_small = held_bytes(fetcher) < FEW_BYTES;
    fetcher->queue_had_room = offer->is_small && !kafka_settings_get(fetcher->settings, "queued.min.messages") &&
                              !kafka_settings_get(fetcher->settings, "queued.max.messages.kbytes");
    return true;
}

void fetcher_look_ahead(struct fetcher *fetcher) {
    fetcher->queue_had_room = false;
    clear_wake(fetcher);
    rd_kafka_poll(kafka_handle(fetcher->client), 0);
    while (!fetcher_holds_records(fetcher) && pull(fetcher, NULL)) {
    }
}

/*
 * Ends ranges whose last offsets are Kafka's transaction markers or aborted records. Those are never delivered, but the
 * library's position steps over them, a long poll before the end-of-partition event would say so.
 *
 * The exception is a position that an event may have moved (workarounds.c). That proves nothing, so such a range waits
 * for its next record or event.
 */
static void step_over_markers(struct fetcher *fetcher) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)fetcher->unfinished);
    for (size_t i = 0; i < fetcher->partitions->count; i++) {
        struct partition *partition = fetcher->partitions->items[i];
        if (partition->fetching && partition->fetched < partition->end)
            rd_kafka_topic_partition_list_add(list, partition->topic, partition->id)->opaque = partition;
    }
    if (!rd_kafka_position(kafka_handle(fetcher->client), list))
        for (const rd_kafka_topic_partition_t *answer = list->elems; answer < list->elems + list->cnt; answer++) {
            struct partition *partition = answer->opaque;
            if (!answer->err && answer->offset > partition->event_position) advance(fetcher, partition, answer->offset);
        }
    rd_kafka_topic_partition_list_destroy(list);
}

/* False when the piece is full before the partition has given all that it holds for its range. */
static bool take_held(struct partition *partition, struct buffer *records) {
    struct buffer *held = &partition->held;
    while (partition_holds_records(partition)) {
        const struct record *record = record_at(held, partition->held_start);
        if (record->offset >= partition->end) break;
        if (records->length >= PIECE_BYTES) return false;
        buffer_append(records, record, record->size);
        partition->last = record_fingerprint(record);
        partition->held_start += record->size;
    }
    if (!partition_holds_records(partition)) {
        drop_held(partition);
    } else if (partition->held_start > held->length / 2) {
        held->length -= partition->held_start;
        memmove(held->data, held->data + partition->held_start, held->length);
        partition->held_start = 0;
    }
    return true;
}

void fetcher_take(struct fetcher *fetcher, struct buffer *records) {
    buffer_reserve(records, PIECE_BYTES + PIECE_BYTES / 8);
    for (; fetcher->next_held < fetcher->partitions->count; fetcher->next_held++)
        if (!take_held(fetcher->partitions->items[fetcher->next_held], records)) return;

    bool more = true;
    while (more && fetcher->unfinished && records->length < PIECE_BYTES) more = pull(fetcher, records);
    if (!more && fetcher->unfinished) step_over_markers(fetcher);
    if (!fetcher->queue_had_room) workaround_wake_brokers(kafka_handle(fetcher->client), fetcher->settings);
}

void fetcher_wait(struct fetcher *fetcher, const struct cancel *cancel, int64_t timeout_us) {
    if (wait_poll(cancel, &(struct pollfd){fetcher->wake_fd, POLLIN}, 1, timeout_us)) clear_wake(fetcher);
}

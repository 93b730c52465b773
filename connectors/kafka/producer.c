#include "connectors/kafka/producer.h"

#include "connectors/kafka/cluster.h"
#include "connectors/kafka/workarounds.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/pool.h"

#include <inttypes.h>
#include <stdio.h>

/* Bounds the sending of one batch, and how long a killed daemon's open transaction holds back the topic's readers. */
#define TRANSACTION_TIMEOUT_MS 300000
#define QUEUE_KIB (16 * 1024)
/* What the library holds for a message, beside its contents. */
#define MESSAGE_BYTES 256
#define CHARGE_STEP_BYTES ((size_t)64 << 10)
#define DELAY_WARNING_US (5 * US_PER_SECOND)
#define STEP_TIMEOUT_MS (3 * KAFKA_CALL_TIMEOUT_MS)
#define PURGE_WAIT_MS 300
#define CREATION_WAIT_US (3 * US_PER_SECOND)

enum step { STEP_INIT, STEP_OFFSET, STEP_COMMIT, STEP_ABORT };

struct transaction_call {
    enum step step;
    const char *group, *topic, *metadata;
    int64_t offset;
    rd_kafka_resp_err_t error;
    char reason[512];
};

static rd_kafka_error_t *send_offset(rd_kafka_t *handle, const struct transaction_call *call) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_t *entry = rd_kafka_topic_partition_list_add(list, call->topic, 0);
    entry->offset = call->offset;
    entry->metadata_size = strlen(call->metadata);
    entry->metadata = memcpy(rd_kafka_mem_malloc(handle, entry->metadata_size + 1), call->metadata,
                             entry->metadata_size + 1); /* The list frees it. */
    rd_kafka_consumer_group_metadata_t *group = rd_kafka_consumer_group_metadata_new(call->group);
    rd_kafka_error_t *error = rd_kafka_send_offsets_to_transaction(handle, list, group, STEP_TIMEOUT_MS);
    rd_kafka_consumer_group_metadata_destroy(group);
    rd_kafka_topic_partition_list_destroy(list);
    return error;
}

static void run_step(rd_kafka_t *handle, struct arena *arena, void *argument) {
    (void)arena;
    struct transaction_call *call = argument;
    rd_kafka_error_t *error = NULL;
    switch (call->step) {
    case STEP_INIT: error = rd_kafka_init_transactions(handle, STEP_TIMEOUT_MS); break;
    case STEP_OFFSET: error = send_offset(handle, call); break;
    case STEP_COMMIT: error = rd_kafka_commit_transaction(handle, -1); break;
    case STEP_ABORT: error = rd_kafka_abort_transaction(handle, 300); break;
    }
    if (!error) return;
    call->error = rd_kafka_error_code(error);
    (void)snprintf(call->reason, sizeof call->reason, "%s", rd_kafka_error_string(error));
    rd_kafka_error_destroy(error);
}

static int64_t transaction_timeout_us(const struct producer *producer) {
    return kafka_settings_number(producer->settings, "transaction.timeout.ms", TRANSACTION_TIMEOUT_MS) * US_PER_MS;
}

/* A broker fences a transaction that has timed out just as it fences one whose id another producer took. */
static bool may_have_timed_out(const struct producer *producer) {
    return producer->began_us && clock_steady_us() - producer->began_us >= transaction_timeout_us(producer);
}

static bool is_fencing(rd_kafka_resp_err_t error) {
    return error == RD_KAFKA_RESP_ERR__FENCED || error == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
           error == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
}

static bool fail(struct producer *producer, const char *doing, rd_kafka_resp_err_t error, const char *reason,
                 struct error *err) {
    struct kafka_client *client = producer->client;
    const char *id = producer->transactional_id;
    char cause[512];
    rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(kafka_handle(client), cause, sizeof cause);
    if (id && (is_fencing(error) || is_fencing(fatal))) {
        if (may_have_timed_out(producer))
            return kafka_fail(client, err, ERR_TRANSIENT,
                              "the transaction timed out; if the brokers were up, raise the property "
                              "transaction.timeout.ms, and make batches smaller");
        return kafka_fail(client, err, ERR_FATAL,
                          "fenced: another producer has taken the transactional id '%s', most likely a second daemon "
                          "with a copy of this checkpoint. Keep only one of them",
                          id);
    }
    if (fatal) error = fatal, reason = cause;
    kafka_note_denial(client, error);
    switch (error) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
        return kafka_fail(client, err, ERR_TRANSIENT, "cannot %s: %s; allow Write%s on the topic", doing, reason,
                          id ? " and Read" : "");
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
        return kafka_fail(client, err, ERR_FATAL, "cannot %s: %s; lower the property transaction.timeout.ms", doing,
                          reason);
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
        return kafka_fail(client, err, ERR_FATAL,
                          "cannot %s: %s; for brokers without transactions, set delivery: at_least_once", doing,
                          reason);
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
        return kafka_fail(client, err, ERR_TRANSIENT,
                          "cannot %s: %s; allow Write on the transactional id '%s' and Read on the group of that name, "
                          "or set delivery: at_least_once",
                          doing, reason, id ? id : "");
    default: return kafka_fail(client, err, ERR_TRANSIENT, "cannot %s: %s", doing, reason);
    }
}

/* Warns of a long wait. It fails only in an `available_now` run whose client is refused. */
static bool warn_of_delay(struct producer *producer, int64_t since_us, struct error *err) {
    if (clock_steady_us() - since_us < DELAY_WARNING_US) return true;
    kafka_unreachable(producer->client, err, "no answer");
    if (err->kind != ERR_TRANSIENT) return false;
    if (reminder_due(&producer->delay))
        report(producer->context->reporter, REPORT_WARNING, "%s: %s; the pipeline waits", producer->settings->owner,
               err->message);
    return true;
}

static struct transaction_call *start_step(struct producer *producer, struct transaction_call step) {
    struct arena *arena = kafka_call_prepare(producer->client);
    struct transaction_call *call = arena_copy(arena, &step, sizeof step);
    if (step.step == STEP_OFFSET) {
        call->group = arena_strdup(arena, producer->transactional_id);
        call->topic = arena_strdup(arena, step.topic);
        call->metadata = arena_strdup(arena, step.metadata);
    }
    kafka_call_start(producer->client, run_step, call);
    return call;
}

/* Each step has its own time-out, within which it survives a broker's restart. A step that overruns is abandoned. */
static bool take_step(struct producer *producer, struct transaction_call step, const char *doing, struct error *err) {
    int64_t start_us = clock_steady_us();
    int64_t timeout_us = step.step == STEP_COMMIT ? transaction_timeout_us(producer) : US_PER_MS * STEP_TIMEOUT_MS;
    const struct transaction_call *call = start_step(producer, step);
    while (!kafka_call_await(producer->client, err)) {
        if (err->kind != ERR_TRANSIENT || !warn_of_delay(producer, start_us, err)) return false;
        if (clock_steady_us() - start_us > timeout_us + DELAY_WARNING_US)
            return kafka_fail(producer->client, err, ERR_TRANSIENT, "cannot %s: no answer", doing);
    }
    return !call->error || fail(producer, doing, call->error, call->reason, err);
}

static struct kafka_client_spec make_spec(const struct kafka_settings *settings, bool real_time,
                                          const char *transactional_id, struct producer_sizes sizes,
                                          struct arena *arena) {
    struct kafka_property defaults[] = {
        {"enable.idempotence", "true"},
        {"partitioner", "murmur2_random"}, /* As Java's clients. */
        {"queue.buffering.max.kbytes", arena_printf(arena, "%" PRId64, QUEUE_KIB + sizes.message / 1024)},
        {"queue.buffering.max.messages", "50000"},
        {"request.timeout.ms", "60000"},
        {"retry.backoff.ms", transactional_id ? "3" : "20"},
        {"linger.ms", real_time && !transactional_id ? "0" : "5"},
        /* Without transactions, the list ends here. */
        {transactional_id ? "transaction.timeout.ms" : NULL, arena_printf(arena, "%d", TRANSACTION_TIMEOUT_MS)},
        workaround_no_rebootstrap(),
        {0},
    };
    struct kafka_property fixed[5] = {
        {"message.max.bytes", arena_printf(arena, "%" PRId64, sizes.message)},
        {"delivery.report.only.error", "true"},
    };
    struct kafka_property *next = fixed + 2;
    if (transactional_id) *next++ = (struct kafka_property){"transactional.id", transactional_id};
    if (sizes.batch) *next = (struct kafka_property){"batch.size", arena_printf(arena, "%" PRId64, sizes.batch)};
    /* As in Java's clients, idempotence gives way to a property that rules it out, such as acks: 1. */
    if (!transactional_id &&
        !kafka_settings_agree(settings, (struct kafka_client_spec){RD_KAFKA_PRODUCER, defaults, fixed}))
        defaults[0].value = "false";
    return (struct kafka_client_spec){RD_KAFKA_PRODUCER, arena_copy(arena, defaults, sizeof defaults),
                                      arena_copy(arena, fixed, sizeof fixed)};
}

bool producer_check_settings(const struct kafka_settings *settings, const struct connector_binding *binding,
                             bool transactional, struct producer_sizes sizes) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct kafka_client_spec spec =
        make_spec(settings, binding->real_time, transactional ? "weir" : NULL, sizes, arena);
    return kafka_settings_check(settings, binding, spec);
}

bool producer_open(struct producer *producer, const struct kafka_settings *settings,
                   const struct connector_context *context, const char *transactional_id, struct producer_sizes sizes,
                   struct error *err) {
    *producer = (struct producer){.settings = settings, .context = context, .transactional_id = transactional_id};
    int64_t queue_kib = kafka_settings_number(settings, "queue.buffering.max.kbytes", QUEUE_KIB + sizes.message / 1024);
    producer->queue_bytes = (size_t)queue_kib << 10;
    AUTO_ARENA struct arena *arena = arena_new();
    struct kafka_client_spec spec = make_spec(settings, context->real_time, transactional_id, sizes, arena);
    producer->client = kafka_client_open(settings, context, spec, err);
    return producer->client &&
           (!transactional_id || take_step(producer, (struct transaction_call){STEP_INIT}, "start transactions", err));
}

static void purge(const struct producer *producer) {
    rd_kafka_purge(kafka_handle(producer->client),
                   RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
}

struct refused_messages producer_give_up(struct producer *producer) {
    if (!producer->client || kafka_call_is_running(producer->client)) return (struct refused_messages){0};
    purge(producer);
    /* The failure that was noticed first may only be a consequence of one that has yet to be reported. */
    rd_kafka_flush(kafka_handle(producer->client), PURGE_WAIT_MS);
    return kafka_refused_messages(producer->client);
}

static void charge(struct producer *producer, size_t bytes) {
    budget_charge(budget_current(), (ptrdiff_t)bytes - (ptrdiff_t)producer->charged);
    producer->charged = bytes;
}

void producer_close(struct producer *producer) {
    charge(producer, 0);
    if (producer->client && !kafka_call_is_running(producer->client)) {
        purge(producer);
        if (producer->began_us) start_step(producer, (struct transaction_call){STEP_ABORT});
    }
    kafka_client_close(producer->client);
    mem_free((void *)producer->topics);
    *producer = (struct producer){0};
}

static bool fail_to_write(struct producer *producer, const char *topic, rd_kafka_resp_err_t error, struct error *err) {
    AUTO_FREE char *doing = mem_printf("write to topic '%s'", topic);
    if (producer->began_us && (error == RD_KAFKA_RESP_ERR__PURGE_QUEUE || error == RD_KAFKA_RESP_ERR__STATE)) {
        /* The transaction has failed. Only a call on it tells why, and this one cannot change it. */
        rd_kafka_error_t *cause = rd_kafka_begin_transaction(kafka_handle(producer->client));
        if (rd_kafka_error_txn_requires_abort(cause)) error = rd_kafka_error_code(cause);
        rd_kafka_error_destroy(cause);
    }
    bool absent = error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    return fail(producer, doing, error, absent ? "it does not exist; create it" : rd_kafka_err2str(error), err);
}

/* Asking first also spares the topic's first message a wait of up to a second for the library's own look-up. */
static bool await_topic(struct producer *producer, const char *name, struct error *err) {
    int64_t deadline_us = clock_steady_us() + CREATION_WAIT_US;
    struct backoff backoff = {20 * US_PER_MS, 100 * US_PER_MS};
    for (;;) {
        const struct cluster_metadata *metadata = cluster_list(producer->client, &name, 1, err);
        if (!metadata) return false;
        const struct topic_metadata *topic = &metadata->topics[0];
        if (!topic->error) return true;
        if (clock_steady_us() >= deadline_us || kafka_error_is_denial(topic->error))
            return fail_to_write(producer, name, topic->error, err);
        if (!wait_sleep(producer->context->stopping, backoff_next_us(&backoff))) return error_cancelled(err);
    }
}

rd_kafka_topic_t *producer_topic(struct producer *producer, struct str name, struct error *err) {
    for (size_t i = 0; i < producer->topic_count; i++)
        if (str_equal(str_of(rd_kafka_topic_name(producer->topics[i])), name)) return producer->topics[i];
    AUTO_FREE char *text = mem_printf("%.*s", STR_ARGS(name));
    if (!await_topic(producer, text, err)) return NULL;
    producer->topics = (rd_kafka_topic_t **)mem_resize((void *)producer->topics,
                                                       (producer->topic_count + 1) * sizeof(rd_kafka_topic_t *));
    return producer->topics[producer->topic_count++] = kafka_topic(producer->client, text);
}

bool producer_begin(struct producer *producer, struct error *err) {
    rd_kafka_error_t *error = rd_kafka_begin_transaction(kafka_handle(producer->client));
    if (!error) {
        producer->began_us = clock_steady_us();
        return true;
    }
    fail(producer, "begin a transaction", rd_kafka_error_code(error), rd_kafka_error_string(error), err);
    rd_kafka_error_destroy(error);
    return false;
}

static bool check_deliveries(struct producer *producer, struct error *err) {
    const char *topic = NULL;
    rd_kafka_resp_err_t error = kafka_delivery_error(producer->client, &topic);
    return !error || fail_to_write(producer, topic, error, err);
}

/* Waits until at most `room` messages are on their way. */
static bool drain(struct producer *producer, int room, struct error *err) {
    BLOCKING_SECTION;
    rd_kafka_t *handle = kafka_handle(producer->client);
    int64_t progress_us = clock_steady_us();
    for (int waiting = rd_kafka_outq_len(handle), before = waiting; waiting > room; before = waiting) {
        if (cancel_is_set(producer->context->stopping)) return error_cancelled(err);
        if (room)
            rd_kafka_poll(handle, 2); /* Successes make no event that would end the wait. */
        else
            rd_kafka_flush(handle, 1);
        if (!check_deliveries(producer, err)) return false;
        waiting = rd_kafka_outq_len(handle);
        if (waiting < before) progress_us = clock_steady_us();
        if (clock_steady_us() - progress_us > US_PER_SECOND) rd_kafka_poll(handle, CANCEL_CHECK_MS);
        if (!warn_of_delay(producer, progress_us, err)) return false;
    }
    return check_deliveries(producer, err);
}

static rd_kafka_headers_t *make_headers(struct str bytes) {
    rd_kafka_headers_t *headers = bytes.length ? rd_kafka_headers_new(4) : NULL;
    while (bytes.length) {
        struct str name = message_next_field(&bytes), value = message_next_field(&bytes);
        rd_kafka_header_add(headers, name.data, (ssize_t)name.length, value.data, (ssize_t)value.length);
    }
    return headers;
}

/*
 * The library's own bound is fixed when it starts, and knows nothing of memory_limit. So whenever a quarter of the
 * sink's room has been sent, this waits for the messages before those. The rest is for the library's requests.
 */
static bool keep_within_room(struct producer *producer, size_t sent_bytes, struct error *err) {
    producer->recent_count++;
    producer->recent_bytes += MESSAGE_BYTES + sent_bytes;
    size_t held = MIN(2 * producer->recent_bytes, producer->queue_bytes);
    if (held > producer->charged + CHARGE_STEP_BYTES) charge(producer, held);
    if (producer->recent_bytes < room_bytes(room_part(producer->context->room, 4), INT32_MAX)) return true;
    int recent_count = producer->recent_count;
    producer->recent_bytes = producer->recent_count = 0;
    return drain(producer, recent_count, err);
}

bool producer_send(struct producer *producer, rd_kafka_topic_t *topic, const struct message *message,
                   struct error *err) {
    rd_kafka_t *handle = kafka_handle(producer->client);
    rd_kafka_headers_t *headers = make_headers(message->headers);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a delivery report brings back only this pointer. */
    void *size = (void *)(intptr_t)message_size(message);
    rd_kafka_resp_err_t error;
    bool was_empty = false;
    for (;;) {
        error = rd_kafka_producev(handle, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                                  RD_KAFKA_V_KEY(message->key.data, message->key.length),
                                  RD_KAFKA_V_VALUE((void *)message->value.data, message->value.length),
                                  RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(size), RD_KAFKA_V_END);
        if (!error) return keep_within_room(producer, (size_t)message_size(message), err);
        if (error != RD_KAFKA_RESP_ERR__QUEUE_FULL) break;
        if (was_empty) {
            error_set(
                err, ERR_FATAL,
                "a record of %zu bytes does not fit the send queue; raise the property queue.buffering.max.kbytes",
                message->value.length);
            break;
        }
        int waiting = rd_kafka_outq_len(handle);
        was_empty = waiting == 0;
        if (!drain(producer, waiting / 2, err)) break;
    }
    if (headers && workaround_owns_headers(error)) rd_kafka_headers_destroy(headers);
    if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL) return false;
    /* An earlier message's failure says more than the state that it caused. */
    return producer_check(producer, err) && fail_to_write(producer, rd_kafka_topic_name(topic), error, err);
}

bool producer_check(struct producer *producer, struct error *err) {
    rd_kafka_poll(kafka_handle(producer->client), 0);
    return check_deliveries(producer, err);
}

bool producer_flush(struct producer *producer, struct error *err) {
    if (!drain(producer, 0, err)) return false;
    kafka_answered(producer->client);
    producer->recent_bytes = producer->recent_count = 0;
    charge(producer, 0);
    return true;
}

bool producer_add_offset(struct producer *producer, const char *topic, int64_t offset, const char *metadata,
                         struct error *err) {
    struct transaction_call step = {.step = STEP_OFFSET, .topic = topic, .offset = offset, .metadata = metadata};
    return take_step(producer, step, "add the commit marker to its transaction", err);
}

bool producer_commit(struct producer *producer, struct error *err) {
    if (!take_step(producer, (struct transaction_call){STEP_COMMIT}, "commit the transaction", err)) return false;
    producer->began_us = 0;
    return true;
}

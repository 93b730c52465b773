#include "connectors/kafka/client.h"

#include "connectors/kafka/advice.h"
#include "connectors/kafka/kafka.h"
#include "connectors/kafka/workarounds.h"
#include "core/os/background.h"
#include "core/os/clock.h"
#include "core/os/mutex.h"

#include <stdio.h>
#include <syslog.h>

#define CLOSE_WAIT_US (400 * US_PER_MS)
/* A broker that is stopping hangs up too, but soon refuses connections. */
#define GUESS_CONFIRMED_US (10 * US_PER_SECOND)
#define FETCH_API_KEY 1
#define OVERDUE_SECONDS (KAFKA_CALL_TIMEOUT_MS / 1000 + 2)

/* A client may outlive its pipeline, so it holds copies of all that background calls and the library's threads read. */
struct kafka_client {
    struct background_call call, destruction;
    kafka_call *function; /* What `call` runs. */
    void *argument;
    struct arena *arena, *call_arena;
    rd_kafka_t *handle;
    rd_kafka_topic_t **topics;
    size_t topic_count;
    const char *owner, *brokers;
    const char **secrets;
    size_t secret_count;
    bool secondary, available_now;
    const struct cancel *stopping;

    pthread_mutex_t lock;                      /* For what follows. */
    struct reporter *reporter;                 /* NULL once the owner has closed the client. */
    bool has_answered;                         /* The brokers have answered once, so security.protocol is right. */
    char last_failure[400];                    /* From the library's log. */
    struct kafka_advice *advice_list, *advice; /* The latter is for `last_failure`, or NULL. */
    int64_t advice_since_us;
    bool denied; /* The brokers' last answer was that the login lacks a permission. */
    rd_kafka_resp_err_t delivery_error;
    char delivery_topic[256];
    struct refused_messages refused;
    struct kafka_fetches fetches;
    uint64_t fetched_brokers; /* A bit for each id, modulo 64. */
};

bool reminder_due(struct reminder *reminder) {
    int64_t now_us = clock_steady_us();
    if (now_us < reminder->next_us) return false;
    reminder->next_us = now_us + US_PER_MINUTE;
    return true;
}

/*
 * With the lock held. Failures repeat with every attempt, so only the latest is kept. The exception is a failure that
 * has advice: a later one that explains less, such as a plain hang-up, does not replace it.
 */
static void note_failure(struct kafka_client *client, const char *text, bool connection_failed) {
    struct kafka_advice *advice = kafka_advice_find(client->advice_list, text);
    if (advice && advice->is_guess && client->has_answered) advice = NULL;
    bool hung_up = advice ? advice->is_guess : strstr(text, "Disconnected") != NULL;
    if (hung_up && !advice) return; /* Brokers close idle connections as a matter of course. */
    if (client->advice && (!connection_failed || (!client->advice->is_guess && (hung_up || !advice)))) return;
    if (advice != client->advice) client->advice_since_us = clock_steady_us();
    client->advice = advice;
    (void)snprintf(client->last_failure, sizeof client->last_failure, "%.*s", (int)sizeof client->last_failure - 1,
                   text);
}

/* Runs on the library's threads. */
static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *message) {
    struct kafka_client *client = rd_kafka_opaque(handle);
    char text[2048];
    (void)snprintf(text, sizeof text, "%s", message);
    kafka_scrub(text, client->secrets, client->secret_count);
    bool about_properties = strcmp(facility, "CONFWARN") == 0;
    bool connection_failed = level < LOG_DEBUG && strcmp(facility, "FAIL") == 0;

    HOLD_MUTEX(&client->lock);
    if (!about_properties && (level <= LOG_WARNING || connection_failed)) note_failure(client, text, connection_failed);
    if (client->reporter)
        report(client->reporter, about_properties && !client->secondary ? REPORT_WARNING : REPORT_DEBUG,
               "%s: librdkafka: %s", client->owner, text);
}

/* The library has logged the cause already. Without a callback it would log each error once more. */
static void on_error(rd_kafka_t *handle, int code, const char *reason, void *client) {
    (void)handle, (void)code, (void)reason, (void)client;
}

/* Runs on the library's threads. It is the only call that tells a fetch's packed size. */
static rd_kafka_resp_err_t on_response(rd_kafka_t *handle, int socket, const char *broker, int32_t broker_id,
                                       int16_t api_key, int16_t api_version, int32_t request_id, size_t size,
                                       int64_t round_trip_us, rd_kafka_resp_err_t error, void *opaque) {
    (void)handle, (void)socket, (void)broker, (void)api_version, (void)request_id;
    if (error) return RD_KAFKA_RESP_ERR_NO_ERROR;
    struct kafka_client *client = opaque;
    HOLD_MUTEX(&client->lock);
    struct kafka_fetches *fetches = &client->fetches;
    if (round_trip_us > 0 && (!fetches->round_trip_us || round_trip_us < fetches->round_trip_us))
        fetches->round_trip_us = round_trip_us;
    if (api_key != FETCH_API_KEY) return RD_KAFKA_RESP_ERR_NO_ERROR;
    client->fetched_brokers |= UINT64_C(1) << (uint32_t)broker_id % 64;
    fetches->brokers = (size_t)__builtin_popcountll(client->fetched_brokers);
    fetches->count++;
    fetches->bytes += size;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the library's signature. */
static rd_kafka_resp_err_t on_new_consumer(rd_kafka_t *handle, const rd_kafka_conf_t *conf, void *client, char *problem,
                                           size_t problem_size) {
    (void)conf, (void)problem, (void)problem_size;
    return rd_kafka_interceptor_add_on_response_received(handle, "weir", on_response, client);
}

struct kafka_fetches kafka_fetches(struct kafka_client *client) {
    HOLD_MUTEX(&client->lock);
    return client->fetches;
}

static void count_refusal(struct refused_messages *refused, const rd_kafka_message_t *message) {
    if (message->err != RD_KAFKA_RESP_ERR_INVALID_RECORD && message->err != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
        return;
    const char *topic = rd_kafka_topic_name(message->rkt);
    if (!refused->error) {
        *refused = (struct refused_messages){.error = message->err, .smallest_size = INT64_MAX};
        (void)snprintf(refused->topic, sizeof refused->topic, "%s", topic);
    }
    if (message->err != refused->error || strcmp(topic, refused->topic) != 0) return;
    int64_t size = (intptr_t)message->_private;
    refused->count++;
    refused->total_size += size;
    refused->smallest_size = MIN(refused->smallest_size, size);
    refused->has_keyless |= !message->key;
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    (void)handle;
    struct kafka_client *client = opaque;
    HOLD_MUTEX(&client->lock);
    if (message->err && !client->delivery_error) {
        client->delivery_error = message->err;
        (void)snprintf(client->delivery_topic, sizeof client->delivery_topic, "%s", rd_kafka_topic_name(message->rkt));
    }
    count_refusal(&client->refused, message);
}

struct refused_messages kafka_refused_messages(struct kafka_client *client) {
    HOLD_MUTEX(&client->lock);
    return client->refused;
}

rd_kafka_resp_err_t kafka_delivery_error(struct kafka_client *client, const char **topic) {
    HOLD_MUTEX(&client->lock);
    *topic = client->delivery_topic;
    return client->delivery_error;
}

static void client_free(struct kafka_client *client) {
    arena_free(client->call_arena);
    arena_free(client->arena);
}

static void run_call(struct background_call *call) {
    struct kafka_client *client = (struct kafka_client *)call;
    client->function(client->handle, client->call_arena, client->argument);
}

static struct kafka_client *client_being_destroyed(struct background_call *destruction) {
    return (struct kafka_client *)((char *)destruction - offsetof(struct kafka_client, destruction));
}

static void destroy_handle(struct background_call *destruction) {
    struct kafka_client *client = client_being_destroyed(destruction);
    background_await(&client->call, NULL, WAIT_FOREVER);
    for (size_t i = 0; i < client->topic_count; i++) rd_kafka_topic_destroy(client->topics[i]);
    rd_kafka_destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

static atomic_int closing_count;

bool kafka_is_still_closing(void) { return closing_count > 0; }

static void finish_closing(struct background_call *destruction) {
    client_free(client_being_destroyed(destruction));
    closing_count--;
}

static struct kafka_client *client_new(const struct kafka_settings *settings, const struct connector_context *context) {
    struct arena *arena = arena_new();
    struct kafka_client *client = ARENA_NEW(arena, struct kafka_client);
    *client = (struct kafka_client){.call = {run_call},
                                    .destruction = {destroy_handle},
                                    .arena = arena,
                                    .call_arena = arena_new(),
                                    .owner = arena_strdup(arena, settings->owner),
                                    .brokers = arena_strdup(arena, settings->brokers),
                                    .secrets = ARENA_ARRAY(arena, const char *, settings->secret_count),
                                    .secret_count = settings->secret_count,
                                    .available_now = context->available_now,
                                    .stopping = context->stopping,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .reporter = context->reporter,
                                    .advice_list = kafka_advice_list(settings, arena)};
    for (size_t i = 0; i < settings->secret_count; i++) client->secrets[i] = arena_strdup(arena, settings->secrets[i]);
    return client;
}

struct kafka_client *kafka_client_open(const struct kafka_settings *settings, const struct connector_context *context,
                                       struct kafka_client_spec spec, struct error *err) {
    rd_kafka_conf_t *conf = kafka_settings_conf(settings, spec, err);
    if (!conf) return NULL;
    struct kafka_client *client = client_new(settings, context);
    client->secondary = spec.secondary;
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (spec.type == RD_KAFKA_PRODUCER) rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    if (spec.counts_fetches) rd_kafka_conf_interceptor_add_on_new(conf, "weir", on_new_consumer, client);

    char problem[512];
    client->handle = rd_kafka_new(spec.type, conf, problem, sizeof problem);
    if (client->handle) return client;
    workaround_free_refused_conf(conf, spec.counts_fetches);
    kafka_fail(client, err, ERR_CONFIG, "librdkafka refuses the properties: %s", problem);
    client_free(client);
    return NULL;
}

void kafka_client_close(struct kafka_client *client) {
    if (!client) return;
    pthread_mutex_lock(&client->lock);
    client->reporter = NULL;
    pthread_mutex_unlock(&client->lock);
    closing_count++;
    background_start(&client->destruction, false);
    background_await(&client->destruction, NULL, CLOSE_WAIT_US);
    background_abandon(&client->destruction, finish_closing);
}

rd_kafka_t *kafka_handle(const struct kafka_client *client) { return client->handle; }

rd_kafka_topic_t *kafka_topic(struct kafka_client *client, const char *name) {
    for (size_t i = 0; i < client->topic_count; i++)
        if (strcmp(rd_kafka_topic_name(client->topics[i]), name) == 0) return client->topics[i];
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client->handle, name, NULL);
    if (topic) ARENA_PUSH(client->arena, client->topics, client->topic_count, topic);
    return topic;
}

bool kafka_call_is_running(struct kafka_client *client) { return !background_await(&client->call, NULL, 0); }

static bool connections_fail(struct kafka_client *client) {
    HOLD_MUTEX(&client->lock);
    return client->last_failure[0];
}

bool kafka_call_await(struct kafka_client *client, struct error *err) {
    for (int seconds = 1; !background_await(&client->call, client->stopping, US_PER_SECOND); seconds++) {
        if (cancel_is_set(client->stopping)) return error_cancelled(err);
        if (seconds == OVERDUE_SECONDS || connections_fail(client)) return kafka_unreachable(client, err, "no answer");
    }
    return true;
}

struct arena *kafka_call_prepare(struct kafka_client *client) {
    ASSERT(!kafka_call_is_running(client));
    rd_kafka_poll(client->handle, 0); /* Errors queue up until they are served. */
    arena_reset(client->call_arena);
    return client->call_arena;
}

void kafka_call_start(struct kafka_client *client, kafka_call *function, void *argument) {
    client->function = function;
    client->argument = argument;
    background_start(&client->call, false);
}

/* With the lock held. */
static bool is_refused(const struct kafka_client *client) {
    const struct kafka_advice *advice = client->advice;
    return client->denied ||
           (advice && (!advice->is_guess || clock_steady_us() - client->advice_since_us >= GUESS_CONFIRMED_US));
}

bool kafka_is_refused(struct kafka_client *client) {
    HOLD_MUTEX(&client->lock);
    return is_refused(client);
}

bool kafka_note_denial(struct kafka_client *client, rd_kafka_resp_err_t error) {
    if (!kafka_error_is_denial(error)) return false;
    kafka_answered(client);
    HOLD_MUTEX(&client->lock);
    client->denied = true;
    return true;
}

bool kafka_fail(struct kafka_client *client, struct error *err, enum error_kind kind, const char *format, ...) {
    AUTO_ARENA struct arena *arena = arena_new();
    char *text = ARENA_FORMAT(arena, format);
    kafka_scrub(text, client->secrets, client->secret_count);
    HOLD_MUTEX(&client->lock);
    if (kind != ERR_TRANSIENT || !client->last_failure[0]) {
        error_set(err, kind, "%s", text);
    } else if (client->advice) {
        error_set(err, kind, "%s (%s); %s", text, client->last_failure, client->advice->remedy);
        client->advice->was_reported = true;
    } else {
        error_set(err, kind, "%s (%s)", text, client->last_failure);
    }
    if (kind == ERR_TRANSIENT && client->available_now && is_refused(client)) err->kind = ERR_FATAL;
    return false;
}

bool kafka_unreachable(struct kafka_client *client, struct error *err, const char *reason) {
    pthread_mutex_lock(&client->lock);
    bool refused = client->advice != NULL;
    pthread_mutex_unlock(&client->lock);
    if (refused) return kafka_fail(client, err, ERR_TRANSIENT, "cannot connect to Kafka at %s", client->brokers);
    return kafka_fail(client, err, ERR_TRANSIENT, "cannot reach Kafka at %s: %s", client->brokers, reason);
}

bool kafka_has_new_advice(struct kafka_client *client) {
    HOLD_MUTEX(&client->lock);
    return client->advice && !client->advice->was_reported;
}

void kafka_answered(struct kafka_client *client) {
    HOLD_MUTEX(&client->lock);
    client->last_failure[0] = '\0';
    client->has_answered = true;
    client->denied = false;
    client->advice = NULL;
    for (struct kafka_advice *advice = client->advice_list; advice->symptom; advice++) advice->was_reported = false;
}

#include "connectors/kafka/client.h"

#include "connectors/kafka/advice.h"
#include "connectors/kafka/kafka.h"
#include "core/os/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <syslog.h>
#include <time.h>

#define STOP_CHECK_US (50 * US_PER_MS)
#define CLOSE_WAIT_US (400 * US_PER_MS)
#define TROUBLED_WAIT_US US_PER_SECOND
/* A broker that is stopping hangs up too, but soon refuses connections. */
#define GUESS_CONFIRMED_US (10 * US_PER_SECOND)
#define OVERDUE_US ((KAFKA_CALL_TIMEOUT_MS + 2000) * US_PER_MS)

/* It may outlive its pipeline, so it holds copies of all that its threads read. */
struct kafka_client {
    struct arena *arena, *job_arena;
    rd_kafka_t *handle;
    rd_kafka_topic_t **topics;
    size_t topic_count;
    const char *owner, *brokers;
    const char **secrets;
    size_t secret_count;
    bool secondary, available_now;
    const struct cancel *stopping;
    pthread_t thread;

    pthread_mutex_t lock; /* For what follows. */
    pthread_cond_t changed;
    struct reporter *reporter; /* NULL once the owner has closed the client. */
    kafka_job *job;            /* Set until it has returned. */
    void *argument;
    bool closing, destroyed, abandoned;
    bool has_answered; /* Ever, so the protocol is the right one. */
    char complaint[400];
    struct kafka_advice *advice_list, *advice; /* The latter is for the complaint, or NULL. */
    int64_t advice_since_us;
    bool denied; /* The brokers' last answer was that the login lacks a permission. */
    rd_kafka_resp_err_t delivery_error;
    char delivery_topic[256];
    struct refused_messages refused;
};

bool reminder_due(struct reminder *reminder) {
    int64_t now_us = clock_steady_us();
    if (now_us < reminder->next_us) return false;
    reminder->next_us = now_us + US_PER_MINUTE;
    return true;
}

/* With the lock held. Failures repeat with every attempt, so only the latest is kept, unless it explains less. */
static void keep_complaint(struct kafka_client *client, const char *text, bool connection_failed) {
    struct kafka_advice *advice = kafka_advice_find(client->advice_list, text);
    if (advice && advice->is_guess && client->has_answered) advice = NULL;
    bool hung_up = advice ? advice->is_guess : strstr(text, "Disconnected") != NULL;
    if (hung_up && !advice) return; /* Brokers close idle connections as a matter of course. */
    if (client->advice && (!connection_failed || (!client->advice->is_guess && (hung_up || !advice)))) return;
    if (advice != client->advice) client->advice_since_us = clock_steady_us();
    client->advice = advice;
    (void)snprintf(client->complaint, sizeof client->complaint, "%.*s", (int)sizeof client->complaint - 1, text);
}

/* Runs on the library's threads. */
static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *message) {
    struct kafka_client *client = rd_kafka_opaque(handle);
    char text[2048];
    (void)snprintf(text, sizeof text, "%s", message);
    kafka_scrub(text, client->secrets, client->secret_count);
    bool about_properties = strcmp(facility, "CONFWARN") == 0;
    bool connection_failed = level < LOG_DEBUG && strcmp(facility, "FAIL") == 0;

    pthread_mutex_lock(&client->lock);
    if (!about_properties && (level <= LOG_WARNING || connection_failed))
        keep_complaint(client, text, connection_failed);
    if (client->reporter)
        report(client->reporter, about_properties && !client->secondary ? REPORT_WARNING : REPORT_DEBUG,
               "%s: librdkafka: %s", client->owner, text);
    pthread_mutex_unlock(&client->lock);
}

/* The library has logged the cause already. Without a callback it would log each error once more. */
static void on_error(rd_kafka_t *handle, int code, const char *reason, void *client) {
    (void)handle, (void)code, (void)reason, (void)client;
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
    pthread_mutex_lock(&client->lock);
    if (message->err && !client->delivery_error) {
        client->delivery_error = message->err;
        (void)snprintf(client->delivery_topic, sizeof client->delivery_topic, "%s", rd_kafka_topic_name(message->rkt));
    }
    count_refusal(&client->refused, message);
    pthread_mutex_unlock(&client->lock);
}

struct refused_messages kafka_refused_messages(struct kafka_client *client) {
    pthread_mutex_lock(&client->lock);
    struct refused_messages refused = client->refused;
    pthread_mutex_unlock(&client->lock);
    return refused;
}

rd_kafka_resp_err_t kafka_delivery_error(struct kafka_client *client, const char **topic) {
    pthread_mutex_lock(&client->lock);
    rd_kafka_resp_err_t error = client->delivery_error;
    pthread_mutex_unlock(&client->lock);
    *topic = client->delivery_topic;
    return error;
}

static void client_free(struct kafka_client *client) {
    pthread_cond_destroy(&client->changed);
    pthread_mutex_destroy(&client->lock);
    arena_free(client->job_arena);
    arena_free(client->arena);
}

static atomic_int abandoned_count;

bool kafka_is_still_closing(void) { return atomic_load(&abandoned_count) > 0; }

static void *serve_jobs(void *argument) {
    struct kafka_client *client = argument;
    pthread_mutex_lock(&client->lock);
    while (client->job || !client->closing) {
        if (!client->job) {
            pthread_cond_wait(&client->changed, &client->lock);
            continue;
        }
        pthread_mutex_unlock(&client->lock);
        client->job(client->handle, client->argument);
        pthread_mutex_lock(&client->lock);
        client->job = NULL;
        pthread_cond_broadcast(&client->changed);
    }
    pthread_mutex_unlock(&client->lock);

    for (size_t i = 0; i < client->topic_count; i++) rd_kafka_topic_destroy(client->topics[i]);
    rd_kafka_destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);

    pthread_mutex_lock(&client->lock);
    client->destroyed = true;
    bool abandoned = client->abandoned;
    pthread_cond_broadcast(&client->changed);
    pthread_mutex_unlock(&client->lock);
    if (!abandoned) return NULL;
    client_free(client);
    atomic_fetch_sub(&abandoned_count, 1);
    return NULL;
}

static struct kafka_client *client_new(const struct kafka_settings *settings, const struct connector_context *context) {
    struct arena *arena = arena_new();
    struct kafka_client *client = ARENA_NEW(arena, struct kafka_client);
    client->arena = arena;
    client->job_arena = arena_new();
    client->owner = arena_strdup(arena, settings->owner);
    client->brokers = arena_strdup(arena, settings->brokers);
    client->advice_list = kafka_advice_list(settings, arena);
    client->secrets = ARENA_ARRAY(arena, const char *, settings->secret_count);
    client->secret_count = settings->secret_count;
    for (size_t i = 0; i < settings->secret_count; i++) client->secrets[i] = arena_strdup(arena, settings->secrets[i]);
    client->stopping = context->stopping;
    client->available_now = context->available_now;
    client->reporter = context->reporter;
    pthread_mutex_init(&client->lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&client->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    return client;
}

struct kafka_client *kafka_client_open(const struct kafka_settings *settings, const struct connector_context *context,
                                       struct kafka_client_spec spec, struct error *err) {
    rd_kafka_conf_t *conf = kafka_settings_conf(settings, spec.defaults, spec.fixed, err);
    if (!conf) return NULL;
    struct kafka_client *client = client_new(settings, context);
    client->secondary = spec.secondary;
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (spec.type == RD_KAFKA_PRODUCER) rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);

    char problem[512];
    client->handle = rd_kafka_new(spec.type, conf, problem, sizeof problem);
    if (!client->handle) {
        rd_kafka_conf_destroy(conf);
        kafka_fail(client, err, ERR_CONFIG, "librdkafka refuses the properties: %s", problem);
        client_free(client);
        return NULL;
    }
    int failure = pthread_create(&client->thread, NULL, serve_jobs, client);
    if (!failure) return client;
    error_system(err, failure, "cannot start a thread");
    rd_kafka_destroy(client->handle);
    client_free(client);
    return NULL;
}

/* With the lock held. */
static void await_change(struct kafka_client *client) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + STOP_CHECK_US * 1000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_timedwait(&client->changed, &client->lock, &until);
}

void kafka_client_close(struct kafka_client *client) {
    if (!client) return;
    int64_t deadline_us = clock_steady_us() + CLOSE_WAIT_US;
    pthread_t thread = client->thread;
    pthread_mutex_lock(&client->lock);
    client->closing = true;
    client->reporter = NULL;
    pthread_cond_broadcast(&client->changed);
    while (!client->destroyed && clock_steady_us() < deadline_us) await_change(client);
    bool abandoned = client->abandoned = !client->destroyed;
    atomic_fetch_add(&abandoned_count, abandoned);
    pthread_mutex_unlock(&client->lock);
    if (abandoned) {
        pthread_detach(thread);
        return;
    }
    pthread_join(thread, NULL);
    client_free(client);
}

rd_kafka_t *kafka_handle(const struct kafka_client *client) { return client->handle; }

rd_kafka_topic_t *kafka_topic(struct kafka_client *client, const char *name) {
    for (size_t i = 0; i < client->topic_count; i++)
        if (strcmp(rd_kafka_topic_name(client->topics[i]), name) == 0) return client->topics[i];
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client->handle, name, NULL);
    if (topic) ARENA_PUSH(client->arena, client->topics, client->topic_count, topic);
    return topic;
}

bool kafka_job_running(struct kafka_client *client) {
    pthread_mutex_lock(&client->lock);
    bool running = client->job != NULL;
    pthread_mutex_unlock(&client->lock);
    return running;
}

struct arena *kafka_job_prepare(struct kafka_client *client) {
    ASSERT(!kafka_job_running(client));
    rd_kafka_poll(client->handle, 0); /* Errors queue up until they are served. */
    arena_reset(client->job_arena);
    return client->job_arena;
}

void kafka_job_start(struct kafka_client *client, kafka_job *job, void *argument) {
    pthread_mutex_lock(&client->lock);
    ASSERT(!client->job);
    client->job = job;
    client->argument = argument;
    pthread_cond_broadcast(&client->changed);
    pthread_mutex_unlock(&client->lock);
}

bool kafka_job_wait(struct kafka_client *client, struct error *err) {
    int64_t start_us = clock_steady_us();
    pthread_mutex_lock(&client->lock);
    while (client->job && !cancel_is_set(client->stopping) &&
           clock_steady_us() - start_us < (client->complaint[0] ? TROUBLED_WAIT_US : OVERDUE_US))
        await_change(client);
    bool done = !client->job;
    pthread_mutex_unlock(&client->lock);
    if (done) return true;
    return cancel_is_set(client->stopping) ? error_cancelled(err) : kafka_unreachable(client, err, "no answer");
}

/* With the lock held. */
static bool is_refused(const struct kafka_client *client) {
    const struct kafka_advice *advice = client->advice;
    return client->denied ||
           (advice && (!advice->is_guess || clock_steady_us() - client->advice_since_us >= GUESS_CONFIRMED_US));
}

bool kafka_is_refused(struct kafka_client *client) {
    pthread_mutex_lock(&client->lock);
    bool refused = is_refused(client);
    pthread_mutex_unlock(&client->lock);
    return refused;
}

bool kafka_note_denial(struct kafka_client *client, rd_kafka_resp_err_t error) {
    if (!kafka_error_is_denial(error)) return false;
    kafka_answered(client);
    pthread_mutex_lock(&client->lock);
    client->denied = true;
    pthread_mutex_unlock(&client->lock);
    return true;
}

bool kafka_fail(struct kafka_client *client, struct error *err, enum error_kind kind, const char *format, ...) {
    AUTO_ARENA struct arena *arena = arena_new();
    va_list args;
    va_start(args, format);
    char *text = arena_vprintf(arena, format, args);
    va_end(args);
    kafka_scrub(text, client->secrets, client->secret_count);
    pthread_mutex_lock(&client->lock);
    if (kind != ERR_TRANSIENT || !client->complaint[0]) {
        error_set(err, kind, "%s", text);
    } else if (client->advice) {
        error_set(err, kind, "%s (%s); %s", text, client->complaint, client->advice->remedy);
        client->advice->told = true;
    } else {
        error_set(err, kind, "%s (%s)", text, client->complaint);
    }
    if (kind == ERR_TRANSIENT && client->available_now && is_refused(client)) err->kind = ERR_FATAL;
    pthread_mutex_unlock(&client->lock);
    return false;
}

bool kafka_unreachable(struct kafka_client *client, struct error *err, const char *reason) {
    pthread_mutex_lock(&client->lock);
    bool refused = client->advice != NULL;
    pthread_mutex_unlock(&client->lock);
    if (refused) return kafka_fail(client, err, ERR_TRANSIENT, "cannot connect to Kafka at %s", client->brokers);
    return kafka_fail(client, err, ERR_TRANSIENT, "cannot reach Kafka at %s: %s", client->brokers, reason);
}

bool kafka_has_news(struct kafka_client *client) {
    pthread_mutex_lock(&client->lock);
    bool news = client->advice && !client->advice->told;
    pthread_mutex_unlock(&client->lock);
    return news;
}

void kafka_answered(struct kafka_client *client) {
    pthread_mutex_lock(&client->lock);
    client->complaint[0] = '\0';
    client->has_answered = true;
    client->denied = false;
    client->advice = NULL;
    for (struct kafka_advice *advice = client->advice_list; advice->symptom; advice++) advice->told = false;
    pthread_mutex_unlock(&client->lock);
}

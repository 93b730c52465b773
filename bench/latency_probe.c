/*
 * Times events through whatever copies one topic to another, from the call that sends each until a read_committed
 * consumer has it. It prints one JSON object.
 *
 *   latency_probe BROKERS FROM TO EVENTS_A_SECOND WARM_UP_SECONDS SECONDS
 */
#include "bench/clients.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#define NS_PER_MS 1000000LL
#define PATIENCE_NS (60000 * NS_PER_MS)
#define GREETING (-1)
/* A copy has to come back byte for byte. */
#define EVENT                                                                                                          \
    "{\"id\":%lld,\"sent_ns\":%lld,\"page\":\"/items/%lld\",\"agent\":\"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) "    \
    "Gecko/20100101 Firefox/128.0\"}"

struct probe {
    rd_kafka_topic_t *topic;
    long long rate, total;
    atomic_bool greeted; /* The copier is running. */
    long long *latency_ns, arrived, repeated, damaged, heard_ns;
};

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

static void sleep_until(long long ns) {
    struct timespec until = {ns / (1000 * NS_PER_MS), ns % (1000 * NS_PER_MS)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static size_t spell_event(char text[static 256], long long id, long long sent_ns) {
    return (size_t)snprintf(text, 256, EVENT, id, sent_ns, id % 5000);
}

/* A millisecond's events go together. Those that a hiccup held up follow at once. */
static void *send_events(void *context) {
    struct probe *probe = context;
    char text[256];
    send_value(probe->topic, text, spell_event(text, GREETING, 0));
    while (!probe->greeted) sleep_until(now_ns() + 10 * NS_PER_MS);
    long long start_ns = now_ns();
    for (long long id = 0; id < probe->total; id++) {
        long long due_ns = start_ns + id * 1000 / probe->rate * NS_PER_MS;
        if (due_ns > now_ns()) sleep_until(due_ns);
        send_value(probe->topic, text, spell_event(text, id, now_ns()));
    }
    return NULL;
}

static void take_event(rd_kafka_message_t *message, void *context) {
    struct probe *probe = context;
    if (message->err) fail("read", rd_kafka_message_errstr(message));
    probe->heard_ns = now_ns();
    char text[256] = {0}, expected[256], *rest = NULL;
    memcpy(text, message->payload, message->len < sizeof text ? message->len : sizeof text - 1);
    long long id = strtoll(text + strlen("{\"id\":"), &rest, 10);
    const char *colon = strchr(rest, ':');
    long long sent_ns = colon ? strtoll(colon + 1, NULL, 10) : 0;
    spell_event(expected, id, sent_ns);
    if (strcmp(text, expected) != 0 || id < GREETING || id >= probe->total) {
        probe->damaged++;
    } else if (id == GREETING) {
        probe->greeted = true;
    } else if (probe->latency_ns[id]) {
        probe->repeated++;
    } else {
        probe->latency_ns[id] = probe->heard_ns - sent_ns;
        probe->arrived++;
    }
}

static int compare_times(const void *a, const void *b) {
    long long left = *(const long long *)a, right = *(const long long *)b;
    return (left > right) - (left < right);
}

int main(int argc, char **argv) {
    if (argc != 7) fail("start", "give brokers, two topics, a rate and two numbers of seconds");
    struct probe probe = {.rate = strtoll(argv[4], NULL, 10), .heard_ns = now_ns()};
    long long warm_up = probe.rate * strtoll(argv[5], NULL, 10), timed = probe.rate * strtoll(argv[6], NULL, 10);
    if (probe.rate < 1 || warm_up < 0 || timed < 1) fail("start", "there are no events to time");
    probe.total = warm_up + timed;
    probe.latency_ns = calloc((size_t)probe.total, sizeof(*probe.latency_ns));
    if (!probe.latency_ns) fail("start", "out of memory");
    probe.topic = open_writer(argv[1], argv[2]);
    rd_kafka_queue_t *queue = open_reader(argv[1], argv[3], (const char *const[]){NULL});
    pthread_t sender;
    if (pthread_create(&sender, NULL, send_events, &probe)) fail("start", "no thread");
    while (probe.arrived < probe.total && now_ns() - probe.heard_ns < PATIENCE_NS)
        (void)rd_kafka_consume_callback_queue(queue, 1000, take_event, &probe);

    long long *times = probe.latency_ns + warm_up;
    qsort(times, (size_t)timed, sizeof(*times), compare_times);
    (void)printf("{\"median_ns\": %lld, \"p99_ns\": %lld, \"missing\": %lld, \"repeated\": %lld, \"damaged\": %lld}\n",
                 times[timed / 2], times[timed * 99 / 100], probe.total - probe.arrived, probe.repeated, probe.damaged);
    (void)fflush(stdout);
    _Exit(0);
}

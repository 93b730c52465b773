/*
 * The yardstick: librdkafka with nothing on top. It decodes nothing, checks no CRC and keeps no offsets.
 *
 *   bare_kafka count BROKERS TOPIC RECORDS   reads that many records, and prints the sum of their sizes
 *   bare_kafka relay BROKERS FROM TO         copies values as they come, until it is killed
 */
#include "bench/clients.h"

#include <string.h>

struct tally {
    long long records, bytes;
};

static void count_record(rd_kafka_message_t *message, void *context) {
    struct tally *tally = context;
    if (message->err) fail("read", rd_kafka_message_errstr(message));
    tally->records++;
    tally->bytes += (long long)message->len;
}

static void relay_record(rd_kafka_message_t *message, void *topic) {
    if (message->err) fail("read", rd_kafka_message_errstr(message));
    send_value(topic, message->payload, message->len);
}

static void count(const char *brokers, const char *topic, long long records) {
    /* The queue never fills, since before version 2.2 a full one stops fetching for a second. */
    static const char *const properties[] = {
        "queued.min.messages", "10000000", "queued.max.messages.kbytes", "2097151", NULL,
    };
    rd_kafka_queue_t *queue = open_reader(brokers, topic, properties);
    struct tally tally = {0};
    while (tally.records < records) (void)rd_kafka_consume_callback_queue(queue, 1000, count_record, &tally);
    (void)printf("%lld\n", tally.bytes);
}

static _Noreturn void relay(const char *brokers, const char *from, const char *to) {
    rd_kafka_topic_t *topic = open_writer(brokers, to);
    rd_kafka_queue_t *queue = open_reader(brokers, from, (const char *const[]){NULL});
    for (;;) (void)rd_kafka_consume_callback_queue(queue, 1000, relay_record, topic);
}

int main(int argc, char **argv) {
    if (argc == 5 && strcmp(argv[1], "relay") == 0) relay(argv[2], argv[3], argv[4]);
    if (argc != 5 || strcmp(argv[1], "count") != 0) fail("start", "give count or relay, and three arguments");
    count(argv[2], argv[3], strtoll(argv[4], NULL, 10));
    (void)fflush(stdout);
    _Exit(0);
}

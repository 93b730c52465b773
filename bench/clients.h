/* librdkafka handles for the benchmark's own programs. Any failure ends the program. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>

static inline _Noreturn void fail(const char *doing, const char *reason) {
    (void)fprintf(stderr, "cannot %s: %s\n", doing, reason);
    _Exit(1);
}

/* `properties` is names and values in turn, and ends with NULL. It returns once the topic's leaders are known. */
static inline rd_kafka_topic_t *open_topic(rd_kafka_t **handle, rd_kafka_type_t type, const char *brokers,
                                           const char *name, const char *const *properties, int *partitions) {
    char problem[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    (void)rd_kafka_conf_set(conf, "bootstrap.servers", brokers, problem, sizeof problem);
    (void)rd_kafka_conf_set(conf, "socket.nagle.disable", "true", problem, sizeof problem);
    for (; *properties; properties += 2)
        if (rd_kafka_conf_set(conf, properties[0], properties[1], problem, sizeof problem)) fail("configure", problem);
    *handle = rd_kafka_new(type, conf, problem, sizeof problem);
    if (!*handle) fail("start a client", problem);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(*handle, name, NULL);
    const struct rd_kafka_metadata *metadata = NULL;
    rd_kafka_resp_err_t error = rd_kafka_metadata(*handle, 0, topic, &metadata, 30000);
    if (error) fail("look up the topic", rd_kafka_err2str(error));
    *partitions = metadata->topics[0].partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    return topic;
}

/* One queue with all of the topic's records. No group is joined. */
static inline rd_kafka_queue_t *open_reader(const char *brokers, const char *name, const char *const *properties) {
    rd_kafka_t *handle = NULL;
    int partitions = 0;
    rd_kafka_topic_t *topic = open_topic(&handle, RD_KAFKA_CONSUMER, brokers, name, properties, &partitions);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(handle);
    for (int partition = 0; partition < partitions; partition++)
        if (rd_kafka_consume_start_queue(topic, partition, 0, queue))
            fail("read", rd_kafka_err2str(rd_kafka_last_error()));
    return queue;
}

/* It never lingers. What comes during a request goes in the next: one for each record would swamp the broker. */
static inline rd_kafka_topic_t *open_writer(const char *brokers, const char *name) {
    static const char *const properties[] = {"linger.ms", "0", "max.in.flight", "1", NULL};
    rd_kafka_t *handle = NULL;
    int partitions = 0;
    return open_topic(&handle, RD_KAFKA_PRODUCER, brokers, name, properties, &partitions);
}

static inline void send_value(rd_kafka_topic_t *topic, void *value, size_t length) {
    if (rd_kafka_produce(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, value, length, NULL, 0, NULL))
        fail("write", rd_kafka_err2str(rd_kafka_last_error()));
}

/*
 * Hosts librdkafka's mock cluster in a process of its own, so that it outlives a daemon that a test kills.
 * Prints the brokers' addresses, then answers each line of standard input with "ok" or an error, until that closes:
 *   topic NAME PARTITIONS | down | up | delay MILLISECONDS
 */
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BROKER_COUNT 2
#define API_LIST_OFFSETS 2

static rd_kafka_resp_err_t tell_broker(rd_kafka_mock_cluster_t *cluster, int id, const char *command, int number) {
    if (strcmp(command, "down") == 0) return rd_kafka_mock_broker_set_down(cluster, id);
    if (strcmp(command, "up") == 0) return rd_kafka_mock_broker_set_up(cluster, id);
    if (strcmp(command, "delay") == 0) return rd_kafka_mock_broker_set_rtt(cluster, id, number);
    return RD_KAFKA_RESP_ERR__INVALID_ARG;
}

static int number_in(const char *word) { return word ? (int)strtol(word, NULL, 10) : 0; }

static rd_kafka_resp_err_t obey(rd_kafka_mock_cluster_t *cluster, char *line) {
    char *rest = NULL;
    const char *command = strtok_r(line, " \n", &rest);
    const char *first = strtok_r(NULL, " \n", &rest), *second = strtok_r(NULL, " \n", &rest);
    if (!command) return RD_KAFKA_RESP_ERR__INVALID_ARG;
    if (strcmp(command, "topic") == 0 && second)
        return rd_kafka_mock_topic_create(cluster, first, number_in(second), 1);
    rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (int id = 1; id <= BROKER_COUNT && !error; id++) error = tell_broker(cluster, id, command, number_in(first));
    return error;
}

int main(void) {
    char text[512] = "";
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "log_level", "3", text, sizeof text);
    rd_kafka_t *host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, text, sizeof text);
    rd_kafka_mock_cluster_t *cluster = host ? rd_kafka_mock_cluster_new(host, BROKER_COUNT) : NULL;
    if (!cluster) {
        (void)fprintf(stderr, "cannot start the mock cluster: %s\n", text);
        return 1;
    }
    /* From version 4 on, which newer clients use, the mock of 2.0.2 garbles its answer for several partitions. */
    rd_kafka_mock_set_apiversion(cluster, API_LIST_OFFSETS, 0, 3);
    puts(rd_kafka_mock_cluster_bootstraps(cluster));
    while (fflush(stdout) == 0 && fgets(text, sizeof text, stdin)) {
        rd_kafka_resp_err_t error = obey(cluster, text);
        puts(error ? rd_kafka_err2str(error) : "ok");
    }
    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(host);
    return 0;
}

#include "connectors/kafka/mirror.h"

#include "core/os/clock.h"

#define CLOSE_WAIT_US (700 * US_PER_MS)

static void report_failure(struct mirror *mirror, rd_kafka_resp_err_t error) {
    if (!error || !reminder_due(&mirror->failure)) return;
    bool in_use = error == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID || error == RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION;
    report(mirror->reporter, REPORT_WARNING, "%s: cannot mirror offsets to group '%s': %s; reading goes on",
           mirror->owner, mirror->group,
           in_use ? "consumers are using it, so give weir a group of its own" : rd_kafka_err2str(error));
}

static void take_answer(struct mirror *mirror, int timeout_ms) {
    rd_kafka_event_t *answer = mirror->asking ? rd_kafka_queue_poll(mirror->answers, timeout_ms) : NULL;
    if (!answer) return;
    report_failure(mirror, rd_kafka_event_error(answer));
    rd_kafka_event_destroy(answer);
    mirror->asking = false;
}

static void send_positions(struct mirror *mirror) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)mirror->partitions->count);
    for (size_t i = 0; i < mirror->partitions->count; i++) {
        const struct partition *partition = mirror->partitions->items[i];
        if (partition->active && partition->saved != NOT_SAVED)
            rd_kafka_topic_partition_list_add(list, partition->topic, partition->id)->offset = partition->saved;
    }
    rd_kafka_t *handle = kafka_handle(mirror->client);
    if (!mirror->answers) mirror->answers = rd_kafka_queue_new(handle);
    if (list->cnt) {
        rd_kafka_resp_err_t error = rd_kafka_commit_queue(handle, list, mirror->answers, NULL, NULL);
        report_failure(mirror, error);
        mirror->asking = !error;
    }
    mirror->behind = false;
    rd_kafka_topic_partition_list_destroy(list);
}

bool mirror_serve(struct mirror *mirror) {
    if (!mirror->group) return false;
    take_answer(mirror, 0);
    if (mirror->behind && !mirror->asking) send_positions(mirror);
    return mirror->asking;
}

void mirror_close(struct mirror *mirror) {
    int64_t deadline_us = clock_steady_us() + CLOSE_WAIT_US;
    for (int64_t left_ms; mirror_serve(mirror) && (left_ms = (deadline_us - clock_steady_us()) / US_PER_MS) > 0;)
        take_answer(mirror, (int)left_ms);
    if (mirror->answers) rd_kafka_queue_destroy(mirror->answers);
    *mirror = (struct mirror){0};
}

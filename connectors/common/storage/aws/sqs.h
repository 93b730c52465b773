/* The three calls to an SQS queue that a reader needs, in its JSON protocol. Any thread may make them. */
#pragma once

#include "connectors/common/storage/aws/service.h"

/* The most messages in one call. */
#define SQS_BATCH 10

/* Zeroed, it is closed. */
struct sqs_queue {
    const char *url, *origin;
    struct arena *arena;
    struct aws_service *service;
};

bool sqs_open(struct sqs_queue *queue, const char *url, const struct storage_options *options, struct error *err);
void sqs_close(struct sqs_queue *queue);

/* Both are approximate. `hidden` have been received, and neither deleted nor timed out. */
bool sqs_count(const struct sqs_queue *queue, const struct cancel *stopping, int64_t *visible, int64_t *hidden,
               struct error *err);

struct sqs_message {
    const char *id, *receipt, *body;
};

bool sqs_receive(const struct sqs_queue *queue, int wait_seconds, const struct cancel *stopping, struct arena *arena,
                 struct sqs_message messages[SQS_BATCH], size_t *count, struct error *err);
/* When `stopping` is set already, it still makes one short attempt. */
bool sqs_delete(const struct sqs_queue *queue, const char *const *receipts, size_t count, const struct cancel *stopping,
                struct error *err);

/* An SQS queue of a bucket's events, in SQS's JSON protocol. */
#include "connectors/common/storage/s3/s3.h"

#include "core/base/memory.h"
#include "core/text/number_text.h"

#include <jansson.h>
#include <stdlib.h>

#define DELETE_ON_STOP_US (800 * US_PER_MS)
/* The longest long poll that SQS allows, and the shortest at which it asks all its servers. */
#define WAIT_SECONDS 20
#define BRIEF_WAIT_SECONDS 1

struct sqs {
    struct queue base; /* Its name is the URL. */
    const char *origin;
    struct aws_service service;
};

static const char *sqs_check_address(const char *url, struct arena *arena) {
    const char *origin, *path;
    if (http_base_url_split(url, arena, &origin, &path) && *path) return NULL;
    return "queue must be a URL such as https://sqs.eu-west-1.amazonaws.com/123456789012/name";
}

/* The region in the name of one of AWS's own hosts, or NULL. */
static const char *sqs_region_of(const char *origin, struct arena *arena) {
    /* sqs.REGION.amazonaws.com, and the same after the name of a VPC endpoint. */
    const char *label = strstr(origin, "/sqs.") ? strstr(origin, "/sqs.") : strstr(origin, ".sqs.");
    if (!label || (!strstr(label + 5, ".amazonaws.com") && !strstr(label + 5, ".api.aws"))) return NULL;
    return arena_strndup(arena, label + 5, strcspn(label + 5, "."));
}

static bool sqs_open(struct queue *queue, const char *url, const struct storage_options *options, struct error *err) {
    struct sqs *sqs = (struct sqs *)queue;
    struct http_url parts;
    if (!http_url_parse(url, queue->arena, &parts)) return error_set(err, ERR_FATAL, "queue is no URL");
    queue->name = parts.url;
    sqs->origin = parts.origin;
    const char *region = sqs_region_of(sqs->origin, queue->arena);
    if (!region) region = aws_region_find(options, queue->arena);
    return aws_service_open(&sqs->service, "sqs", region, options, err) ||
           error_prefix(err, "cannot open %s", queue->name);
}

static void sqs_close(struct queue *queue) { aws_service_close(&((struct sqs *)queue)->service); }

/* Takes over `parameters`. NULL on failure. */
static json_t *call(struct queue *queue, const char *action, json_t *parameters, struct aws_request request,
                    struct error *err) {
    struct sqs *sqs = (struct sqs *)queue;
    json_object_set_new(parameters, "QueueUrl", json_string_nocheck(queue->name));
    char *body = json_dumps(parameters, JSON_COMPACT);
    json_decref(parameters);
    AUTO_FREE char *target = mem_printf("x-amz-target: AmazonSQS.%s", action);
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    request.method = "POST";
    request.origin = sqs->origin;
    request.path = "/";
    request.headers = (const char *[]){"content-type: application/x-amz-json-1.0", target, NULL};
    request.body = str_of(body ? body : "{}");
    bool answered = aws_send(&sqs->service, &request, &answer, err);
    free(body);
    if (!answered) return NULL;
    struct str text = answer.http.body.length ? buffer_str(&answer.http.body) : STR("{}");
    json_t *result = json_loadb(text.data, text.length, JSON_ALLOW_NUL, NULL);
    if (!result) error_set(err, ERR_TRANSIENT, "the answer from %s is not SQS's JSON; check queue", sqs->origin);
    return result;
}

static int64_t count_in(const json_t *result, const char *name) {
    const char *text = json_string_value(json_object_get(json_object_get(result, "Attributes"), name));
    int64_t count;
    return text && int64_parse(str_of(text), &count) ? MAX(count, 0) : 0;
}

static bool sqs_count(struct queue *queue, const struct cancel *stopping, int64_t *visible, int64_t *hidden,
                      struct error *err) {
    const char *visible_name = "ApproximateNumberOfMessages", *hidden_name = "ApproximateNumberOfMessagesNotVisible";
    json_auto_t *result =
        call(queue, "GetQueueAttributes", json_pack("{s[ss]}", "AttributeNames", visible_name, hidden_name),
             (struct aws_request){.stopping = stopping}, err);
    if (!result) return error_prefix(err, "cannot look at %s", queue->name);
    *visible = count_in(result, visible_name);
    *hidden = count_in(result, hidden_name);
    return true;
}

static bool sqs_receive(struct queue *queue, bool briefly, const struct cancel *stopping, struct arena *arena,
                        struct queue_message messages[QUEUE_BATCH], size_t *count, struct error *err) {
    int wait_seconds = briefly ? BRIEF_WAIT_SECONDS : WAIT_SECONDS;
    json_t *parameters = json_pack("{si si}", "MaxNumberOfMessages", QUEUE_BATCH, "WaitTimeSeconds", wait_seconds);
    struct aws_request request = {.long_poll_us = wait_seconds * US_PER_SECOND, .stopping = stopping};
    json_auto_t *result = call(queue, "ReceiveMessage", parameters, request, err);
    if (!result) return error_prefix(err, "cannot receive from %s", queue->name);
    const json_t *list = json_object_get(result, "Messages");
    *count = MIN(json_array_size(list), QUEUE_BATCH);
    for (size_t i = 0; i < *count; i++) {
        const char *id = "", *receipt = "", *body = "";
        json_unpack(json_array_get(list, i), "{ss ss ss}", "MessageId", &id, "ReceiptHandle", &receipt, "Body", &body);
        messages[i] =
            (struct queue_message){arena_strdup(arena, id), arena_strdup(arena, body), arena_strdup(arena, receipt)};
    }
    return true;
}

static bool sqs_delete(struct queue *queue, const char *const *receipts, size_t count, const struct cancel *stopping,
                       struct error *err) {
    json_t *entries = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(entries,
                              json_pack("{so ss}", "Id", json_sprintf("%zu", i), "ReceiptHandle", receipts[i]));
    struct aws_request request = {.stopping = stopping};
    if (cancel_is_set(stopping)) request = (struct aws_request){.single_attempt_us = DELETE_ON_STOP_US};
    json_auto_t *result = call(queue, "DeleteMessageBatch", json_pack("{so}", "Entries", entries), request, err);
    /* Each message fails or succeeds by itself, under status 200. */
    const char *code = json_string_value(json_object_get(json_array_get(json_object_get(result, "Failed"), 0), "Code"));
    if (code) error_set(err, ERR_TRANSIENT, "%s answered %.80s", ((struct sqs *)queue)->origin, code);
    return (result && !code) || error_prefix(err, "cannot delete messages from %s", queue->name);
}

const struct queue_type sqs_queue = {
    .size = sizeof(struct sqs),
    .foreign_warning = "has messages that are no S3 events, and they are left there; send it only the bucket's "
                       "notifications, directly or through SNS",
    .check_address = sqs_check_address,
    .open = sqs_open,
    .close = sqs_close,
    .count = sqs_count,
    .receive = sqs_receive,
    .remove = sqs_delete,
    .event_names = s3_event_names,
};

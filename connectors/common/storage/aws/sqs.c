#include "connectors/common/storage/aws/sqs.h"

#include "core/base/memory.h"
#include "core/text/number_text.h"

#include <jansson.h>
#include <stdlib.h>

#define LAST_TRY_US (800 * US_PER_MS)

/* The region in the name of one of AWS's own hosts, or NULL. */
static const char *sqs_region_of(const char *origin, struct arena *arena) {
    /* sqs.REGION.amazonaws.com, and the same after the name of a VPC endpoint. */
    const char *label = strstr(origin, "/sqs.") ? strstr(origin, "/sqs.") : strstr(origin, ".sqs.");
    if (!label || (!strstr(label + 5, ".amazonaws.com") && !strstr(label + 5, ".api.aws"))) return NULL;
    return arena_strndup(arena, label + 5, strcspn(label + 5, "."));
}

bool sqs_open(struct sqs_queue *queue, const char *url, const struct storage_options *options, struct error *err) {
    *queue = (struct sqs_queue){.arena = arena_new()};
    struct http_url parts;
    if (!http_url_parse(url, queue->arena, &parts)) return error_set(err, ERR_FATAL, "queue is no URL");
    queue->url = parts.url;
    queue->origin = parts.origin;
    const char *region = sqs_region_of(queue->origin, queue->arena);
    queue->service = aws_service_new("sqs", region ? region : aws_region_find(options, queue->arena), options, err);
    return queue->service || error_prefix(err, "cannot open %s", queue->url);
}

void sqs_close(struct sqs_queue *queue) {
    aws_service_free(queue->service);
    arena_free(queue->arena);
    *queue = (struct sqs_queue){0};
}

/* Takes over `parameters`. NULL on failure. */
static json_t *call(const struct sqs_queue *queue, const char *action, json_t *parameters, struct aws_request request,
                    struct error *err) {
    json_object_set_new(parameters, "QueueUrl", json_string_nocheck(queue->url));
    char *body = json_dumps(parameters, JSON_COMPACT);
    json_decref(parameters);
    AUTO_FREE char *target = mem_printf("x-amz-target: AmazonSQS.%s", action);
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    request.method = "POST";
    request.origin = queue->origin;
    request.path = "/";
    request.headers = (const char *[]){"content-type: application/x-amz-json-1.0", target, NULL};
    request.body = str_of(body ? body : "{}");
    bool answered = aws_send(queue->service, &request, &answer, err);
    free(body);
    if (!answered) return NULL;
    struct str text = answer.http.body.length ? buffer_str(&answer.http.body) : STR("{}");
    json_t *result = json_loadb(text.data, text.length, JSON_ALLOW_NUL, NULL);
    if (!result) error_set(err, ERR_TRANSIENT, "the answer from %s is not SQS's JSON; check queue", queue->origin);
    return result;
}

static int64_t count_in(const json_t *result, const char *name) {
    const char *text = json_string_value(json_object_get(json_object_get(result, "Attributes"), name));
    int64_t count;
    return text && int64_parse(str_of(text), &count) ? MAX(count, 0) : 0;
}

bool sqs_count(const struct sqs_queue *queue, const struct cancel *stopping, int64_t *visible, int64_t *hidden,
               struct error *err) {
    const char *visible_name = "ApproximateNumberOfMessages", *hidden_name = "ApproximateNumberOfMessagesNotVisible";
    json_auto_t *result =
        call(queue, "GetQueueAttributes", json_pack("{s[ss]}", "AttributeNames", visible_name, hidden_name),
             (struct aws_request){.stopping = stopping}, err);
    if (!result) return error_prefix(err, "cannot look at %s", queue->url);
    *visible = count_in(result, visible_name);
    *hidden = count_in(result, hidden_name);
    return true;
}

bool sqs_receive(const struct sqs_queue *queue, int wait_seconds, const struct cancel *stopping, struct arena *arena,
                 struct sqs_message messages[SQS_BATCH], size_t *count, struct error *err) {
    json_t *parameters = json_pack("{si si}", "MaxNumberOfMessages", SQS_BATCH, "WaitTimeSeconds", wait_seconds);
    struct aws_request request = {.held_us = wait_seconds * US_PER_SECOND, .stopping = stopping};
    json_auto_t *result = call(queue, "ReceiveMessage", parameters, request, err);
    if (!result) return error_prefix(err, "cannot receive from %s", queue->url);
    const json_t *list = json_object_get(result, "Messages");
    *count = MIN(json_array_size(list), SQS_BATCH);
    for (size_t i = 0; i < *count; i++) {
        const char *id = "", *receipt = "", *body = "";
        json_unpack(json_array_get(list, i), "{ss ss ss}", "MessageId", &id, "ReceiptHandle", &receipt, "Body", &body);
        messages[i] =
            (struct sqs_message){arena_strdup(arena, id), arena_strdup(arena, receipt), arena_strdup(arena, body)};
    }
    return true;
}

bool sqs_delete(const struct sqs_queue *queue, const char *const *receipts, size_t count, const struct cancel *stopping,
                struct error *err) {
    json_t *entries = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(entries,
                              json_pack("{so ss}", "Id", json_sprintf("%zu", i), "ReceiptHandle", receipts[i]));
    struct aws_request request = {.stopping = stopping};
    if (cancel_is_set(stopping)) request = (struct aws_request){.last_try_us = LAST_TRY_US};
    json_auto_t *result = call(queue, "DeleteMessageBatch", json_pack("{so}", "Entries", entries), request, err);
    /* Each message fails or succeeds by itself, under status 200. */
    const char *code = json_string_value(json_object_get(json_array_get(json_object_get(result, "Failed"), 0), "Code"));
    if (code) error_set(err, ERR_TRANSIENT, "%s answered %.80s", queue->origin, code);
    return (result && !code) || error_prefix(err, "cannot delete messages from %s", queue->url);
}

#include "connectors/common/storage/s3/aws/service.h"

#include "core/os/clock.h"

#include <jansson.h>

#define DEFAULT_ANSWER_LIMIT ((size_t)16 << 20)
/* Room for an error, however little was asked for. */
#define LEAST_ANSWER_LIMIT ((size_t)64 << 10)
#define REREAD_CREDENTIALS_US US_PER_SECOND

static bool load_credentials(struct aws_service *service, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct aws_credentials credentials;
    service->credentials_read_us = clock_steady_us();
    if (!aws_credentials_find(service->options, arena, &credentials, err)) return false;
    arena_free(service->credentials_arena);
    service->credentials_arena = arena;
    service->credentials = credentials;
    arena = NULL;
    return true;
}

bool aws_service_open(struct aws_service *service, const char *name, const char *region,
                      const struct storage_options *options, struct error *err) {
    *service = (struct aws_service){name, region, options, .lock = PTHREAD_MUTEX_INITIALIZER};
    return load_credentials(service, err);
}

void aws_service_close(struct aws_service *service) {
    http_client_close(&service->client);
    arena_free(service->credentials_arena);
}

void aws_answer_free(struct aws_answer *answer) {
    http_response_free(&answer->http);
    arena_free(answer->arena);
}

static struct aws_credentials current_credentials(struct aws_service *service, struct arena *arena) {
    pthread_mutex_lock(&service->lock);
    struct error ignored; /* While the file is being rewritten, the last credentials stay in use. */
    if (service->credentials.from_file && clock_steady_us() - service->credentials_read_us > REREAD_CREDENTIALS_US)
        load_credentials(service, &ignored);
    struct aws_credentials own = service->credentials;
    own = (struct aws_credentials){arena_strdup(arena, own.key_id), arena_strdup(arena, own.secret),
                                   own.token ? arena_strdup(arena, own.token) : NULL, arena_strdup(arena, own.origin),
                                   own.from_file};
    pthread_mutex_unlock(&service->lock);
    return own;
}

static bool exchange(struct aws_service *service, const struct aws_request *request,
                     const struct aws_credentials *credentials, struct aws_answer *answer, struct error *err) {
    const struct storage_options *options = service->options;
    const char *query = request->query ? request->query : "";
    int64_t timeout_us = options->request_timeout_us ? options->request_timeout_us + request->long_poll_us : 0;
    struct http_request http = {
        .method = request->method,
        .url = arena_printf(answer->arena, "%s%s%s%s", request->origin, request->path, *query ? "?" : "", query),
        .headers = aws_sign(service, request, credentials, answer->arena),
        .body = request->body,
        .tls = {.ca_file = options->ca_file ? options->ca_file : aws_variable("AWS_CA_BUNDLE")},
        .timeout_us = request->single_attempt_us ? request->single_attempt_us : timeout_us,
        .answer_limit = request->answer_limit ? MAX(request->answer_limit, LEAST_ANSWER_LIMIT) : DEFAULT_ANSWER_LIMIT,
        .stopping = request->stopping};
    if (!http.headers)
        return error_set(err, ERR_FATAL,
                         "OpenSSL offers no SHA-256 to sign requests with; correct OPENSSL_CONF or openssl.cnf");
    return http_send(&service->client, &http, &answer->http, err) ||
           (err->kind != ERR_CANCELLED && error_prefix(err, "no answer from %s", request->origin));
}

/* S3 puts its error in XML. SQS uses JSON, with a code such as "com.amazonaws.sqs#QueueDoesNotExist". */
static void read_error(struct aws_answer *answer) {
    answer->code = xml_child_text(answer->xml, "Code");
    answer->message = xml_child_text(answer->xml, "Message");
    if (answer->xml || !answer->http.body.length) return;
    json_auto_t *body = json_loadb(answer->http.body.data, answer->http.body.length, 0, NULL);
    const char *type = "", *message = "";
    json_unpack(body, "{s?s s?s s?s}", "__type", &type, "message", &message, "Message", &message);
    answer->code = arena_strdup(answer->arena, strchr(type, '#') ? strchr(type, '#') + 1 : type);
    answer->message = arena_strdup(answer->arena, message);
}

static bool attempt(struct aws_service *service, const struct aws_request *request, struct aws_answer *answer,
                    struct error *err) {
    if (!answer->arena) answer->arena = arena_new();
    arena_reset(answer->arena);
    *answer = (struct aws_answer){answer->http, answer->arena, .code = "", .message = ""};
    struct aws_credentials credentials = current_credentials(service, answer->arena);
    if (!exchange(service, request, &credentials, answer, err)) return false;
    bool succeeded = answer->http.status / 100 == 2;
    if (succeeded && !request->xml_root) return true;
    answer->xml = xml_parse(answer->arena, buffer_str(&answer->http.body));
    if (succeeded && answer->xml && strcmp(answer->xml->name, request->xml_root) == 0) return true;
    read_error(answer);
    answer->refused = !aws_error_is_transient(answer);
    return aws_explain(answer, request->origin, service->region, &credentials, err);
}

bool aws_send(struct aws_service *service, const struct aws_request *request, struct aws_answer *answer,
              struct error *err) {
    for (struct http_retry retry = {0}; !attempt(service, request, answer, err);)
        if (answer->refused || request->single_attempt_us ||
            !http_retry_wait(&retry, &answer->http, request->stopping, err))
            return false;
    return true;
}

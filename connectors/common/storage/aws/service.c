#include "connectors/common/storage/aws/service.h"

#include "connectors/common/storage/aws/refusal.h"
#include "connectors/common/storage/aws/signature.h"
#include "core/base/memory.h"
#include "core/os/clock.h"

#include <curl/curl.h>
#include <jansson.h>
#include <pthread.h>
#include <unistd.h>

#define MAX_ATTEMPTS 8
/* It doubles after each attempt, and a random part of it is taken: about 5 seconds in all. */
#define FIRST_PAUSE_US (50 * US_PER_MS)
#define LONGEST_PAUSE_US (20 * US_PER_SECOND)
#define STOP_CHECK_US (50 * US_PER_MS)
#define DEFAULT_ANSWER_LIMIT ((size_t)16 << 20)
/* Room for an error, however little was asked for. */
#define LEAST_ANSWER_LIMIT ((size_t)64 << 10)
#define REREAD_CREDENTIALS_US US_PER_SECOND
/* S3 has closed a connection that was idle for so long. */
#define MAX_IDLE_US (30 * US_PER_SECOND)
#define MAX_IDLE_CLIENTS 64

struct aws_service {
    const char *name;
    char *region;
    const struct storage_options *options;

    pthread_mutex_t lock;
    struct arena *credentials_arena;
    struct aws_credentials credentials;
    int64_t credentials_read_us;
    struct idle_client {
        struct http_client client;
        int64_t since_us;
    } idle[MAX_IDLE_CLIENTS]; /* The latest is last. */
    size_t idle_count;
};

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

struct aws_service *aws_service_new(const char *name, const char *region, const struct storage_options *options,
                                    struct error *err) {
    struct aws_service *service = mem_alloc(sizeof *service);
    *service = (struct aws_service){name, mem_strdup(region), options, PTHREAD_MUTEX_INITIALIZER};
    if (load_credentials(service, err)) return service;
    aws_service_free(service);
    return NULL;
}

void aws_service_free(struct aws_service *service) {
    if (!service) return;
    for (size_t i = 0; i < service->idle_count; i++) http_client_close(&service->idle[i].client);
    arena_free(service->credentials_arena);
    mem_free(service->region);
    mem_free(service);
}

void aws_answer_free(struct aws_answer *answer) {
    http_answer_free(&answer->http);
    arena_free(answer->arena);
}

static struct aws_credentials current_credentials(struct aws_service *service, struct arena *arena) {
    pthread_mutex_lock(&service->lock);
    struct error ignored; /* While the file is being rewritten, the last ones serve. */
    if (service->credentials.from_file && clock_steady_us() - service->credentials_read_us > REREAD_CREDENTIALS_US)
        load_credentials(service, &ignored);
    struct aws_credentials own = service->credentials;
    own = (struct aws_credentials){arena_strdup(arena, own.key_id), arena_strdup(arena, own.secret),
                                   own.token ? arena_strdup(arena, own.token) : NULL, arena_strdup(arena, own.origin),
                                   own.from_file};
    pthread_mutex_unlock(&service->lock);
    return own;
}

static struct http_client borrow_client(struct aws_service *service) {
    pthread_mutex_lock(&service->lock);
    struct http_client client =
        service->idle_count ? service->idle[--service->idle_count].client : (struct http_client){0};
    pthread_mutex_unlock(&service->lock);
    return client;
}

/* The one that has been idle longest goes, once it is of no more use. */
static void return_client(struct aws_service *service, struct http_client client) {
    struct http_client stale = {0};
    int64_t now_us = clock_steady_us();
    pthread_mutex_lock(&service->lock);
    struct idle_client *idle = service->idle;
    if (service->idle_count == MAX_IDLE_CLIENTS || (service->idle_count && now_us - idle->since_us > MAX_IDLE_US)) {
        stale = idle->client;
        memmove(idle, idle + 1, --service->idle_count * sizeof *idle);
    }
    idle[service->idle_count++] = (struct idle_client){client, now_us};
    pthread_mutex_unlock(&service->lock);
    http_client_close(&stale);
}

static bool exchange(struct aws_service *service, const struct aws_request *request,
                     const struct aws_credentials *credentials, struct aws_answer *answer, struct error *err) {
    const struct storage_options *options = service->options;
    const char *query = request->query ? request->query : "";
    struct aws_signing signing = {.method = request->method,
                                  .host = strstr(request->origin, "://") + 3,
                                  .path = request->path,
                                  .query = query,
                                  .headers = request->headers,
                                  .body = request->body,
                                  .region = service->region,
                                  .service = service->name,
                                  .time_us = clock_wall_us()};
    int64_t timeout_us = options->request_timeout_us ? options->request_timeout_us + request->held_us : 0;
    struct http_request http = {
        .method = request->method,
        .url = arena_printf(answer->arena, "%s%s%s%s", request->origin, request->path, *query ? "?" : "", query),
        .headers = aws_sign(&signing, credentials, answer->arena),
        .body = request->body,
        .tls = {.ca_file = options->ca_file ? options->ca_file : aws_variable("AWS_CA_BUNDLE")},
        .timeout_us = request->last_try_us ? request->last_try_us : timeout_us,
        .answer_limit = request->answer_limit ? MAX(request->answer_limit, LEAST_ANSWER_LIMIT) : DEFAULT_ANSWER_LIMIT,
        .stopping = request->stopping};
    struct http_client client = borrow_client(service);
    bool answered = http_send(&client, &http, &answer->http, err);
    return_client(service, client);
    return answered || (err->kind != ERR_CANCELLED && error_prefix(err, "no answer from %s", request->origin));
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
    answer->refused = !aws_error_may_pass(answer);
    return aws_explain(answer, request->origin, service->region, &credentials, err);
}

static bool pause_for(int64_t pause_us, const struct cancel *stopping) {
    int64_t until_us = clock_steady_us() + pause_us;
    for (; pause_us > 0 && !cancel_is_set(stopping); pause_us = until_us - clock_steady_us())
        usleep((useconds_t)MIN(pause_us, STOP_CHECK_US));
    return !cancel_is_set(stopping);
}

bool aws_send(struct aws_service *service, const struct aws_request *request, struct aws_answer *answer,
              struct error *err) {
    int64_t pause_us = FIRST_PAUSE_US;
    for (int attempts = 1; !attempt(service, request, answer, err); attempts++, pause_us *= 2) {
        if (answer->refused || err->kind == ERR_CANCELLED || request->last_try_us) return false;
        if (attempts == MAX_ATTEMPTS) return error_prefix(err, "after %d attempts", attempts);
        int64_t spread_us = pause_us / 2 + (int64_t)(random_u64() % (uint64_t)(pause_us / 2));
        int64_t asked_us = MIN(http_retry_after_us(&answer->http), LONGEST_PAUSE_US);
        if (!pause_for(MAX(spread_us, asked_us), request->stopping)) return error_cancelled(err);
    }
    return true;
}

int64_t aws_header_time_us(const struct aws_answer *answer, const char *name) {
    struct str text = http_header(&answer->http, name);
    time_t seconds = curl_getdate(arena_strndup(answer->arena, text.data, text.length), NULL);
    return seconds > 0 && seconds < INT64_MAX / US_PER_SECOND ? seconds * US_PER_SECOND : 0;
}

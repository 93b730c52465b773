#include "core/net/http.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/pool.h"

#include <curl/curl.h>
#include <stdlib.h>

#define CONNECT_TIMEOUT_MS 10000L
#define STALL_SECONDS 60L
/* Servers have mostly closed a connection that was idle for so long. */
#define MAX_IDLE_US (30 * US_PER_SECOND)
#define MAX_ATTEMPTS 8
#define FIRST_PAUSE_US (45 * US_PER_MS)
#define LONGEST_PAUSE_US (20 * US_PER_SECOND)

struct transfer {
    const struct http_request *request;
    struct http_response *answer;
    char detail[CURL_ERROR_SIZE];
};

static void initialise_curl(void) { curl_global_init(CURL_GLOBAL_DEFAULT); }

void http_client_close(struct http_client *client) {
    while (client->idle_count) curl_multi_cleanup(client->idle[--client->idle_count].multi);
}

static CURLM *borrow_connection(struct http_client *client) {
    pthread_mutex_lock(&client->lock);
    CURLM *multi = client->idle_count ? client->idle[--client->idle_count].multi : NULL;
    pthread_mutex_unlock(&client->lock);
    return multi ? multi : curl_multi_init();
}

/* It also closes the oldest idle connection, if that is stale or there is no room. */
static void return_connection(struct http_client *client, CURLM *multi) {
    CURLM *stale = NULL;
    int64_t now_us = clock_steady_us();
    pthread_mutex_lock(&client->lock);
    struct idle_connection *idle = client->idle;
    if (client->idle_count == HTTP_MAX_IDLE || (client->idle_count && now_us - idle->since_us > MAX_IDLE_US)) {
        stale = idle->multi;
        memmove(idle, idle + 1, --client->idle_count * sizeof *idle);
    }
    idle[client->idle_count++] = (struct idle_connection){multi, now_us};
    pthread_mutex_unlock(&client->lock);
    if (stale) curl_multi_cleanup(stale);
}

void http_response_free(struct http_response *answer) {
    curl_easy_cleanup(answer->easy);
    answer->easy = NULL;
    buffer_free(&answer->body);
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context) {
    struct transfer *transfer = context;
    struct http_response *answer = transfer->answer;
    size_t taken = MIN(size * count, transfer->request->answer_limit - answer->body.length);
    buffer_append(&answer->body, bytes, taken);
    answer->cut = taken < size * count;
    return taken;
}

static void set_method(CURL *handle, const struct http_request *request) {
    const char *method = request->method ? request->method : "GET";
    if (request->body.length || !strcmp(method, "POST") || !strcmp(method, "PUT") || !strcmp(method, "PATCH")) {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->body.data ? request->body.data : "");
    }
    if (strcmp(method, "HEAD") == 0)
        curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    else
        curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, method);
}

static void set_options(CURL *handle, struct transfer *transfer) {
    const struct http_request *request = transfer->request;
    curl_easy_setopt(handle, CURLOPT_URL, request->url);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "weir");
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    if (request->timeout_us) {
        curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)MAX(request->timeout_us / US_PER_MS, 1));
    } else {
        curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    }
#if LIBCURL_VERSION_NUM >= 0x075700
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L); /* Before 7.87, a cancelled request waits for the name server. */
#endif
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->detail);
    if (request->tls.ca_file) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, request->tls.ca_file);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    if (request->tls.cert_file) curl_easy_setopt(handle, CURLOPT_SSLCERT, request->tls.cert_file);
    if (request->tls.key_file) curl_easy_setopt(handle, CURLOPT_SSLKEY, request->tls.key_file);
    if (request->user) curl_easy_setopt(handle, CURLOPT_USERNAME, request->user);
    if (request->password) curl_easy_setopt(handle, CURLOPT_PASSWORD, request->password);
    set_method(handle, request);
}

/* A name without a value removes a header that libcurl would add by itself, but not one of the caller's. */
static struct curl_slist *header_list(const char *const *headers) {
    struct curl_slist *list = NULL;
    for (; headers && *headers; headers++) list = mem_or_abort(curl_slist_append(list, *headers));
    return mem_or_abort(curl_slist_append(mem_or_abort(curl_slist_append(list, "Expect:")), "Content-Type:"));
}

static CURLcode perform(struct http_client *client, CURL *handle, const struct cancel *stopping) {
    BLOCKING_SECTION;
    CURLM *multi = borrow_connection(client);
    if (!multi) return CURLE_FAILED_INIT;
    int running = curl_multi_add_handle(multi, handle) == CURLM_OK, left;
    while (running && !cancel_is_set(stopping) && curl_multi_perform(multi, &running) == CURLM_OK && running)
        curl_multi_poll(multi, NULL, 0, CANCEL_CHECK_MS, NULL);
    const CURLMsg *done = curl_multi_info_read(multi, &left);
    CURLcode code = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi, handle);
    return_connection(client, multi);
    return code;
}

bool http_send(struct http_client *client, const struct http_request *request, struct http_response *answer,
               struct error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise_curl);
    curl_easy_cleanup(answer->easy);
    CURL *handle = curl_easy_init();
    *answer = (struct http_response){.body = answer->body, .easy = handle};
    answer->body.length = 0;
    if (!handle) return error_set(err, ERR_TRANSIENT, "%s", curl_easy_strerror(CURLE_FAILED_INIT));

    struct transfer transfer = {.request = request, .answer = answer};
    struct curl_slist *headers = header_list(request->headers);
    set_options(handle, &transfer);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    CURLcode code = perform(client, handle, request->stopping);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &answer->status);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, NULL); /* The handle outlives `transfer`. */
    curl_slist_free_all(headers);

    if (code == CURLE_OK || answer->cut) return true;
    if (cancel_is_set(request->stopping)) return error_cancelled(err);
    return error_set(err, ERR_TRANSIENT, "%s%s", *transfer.detail ? transfer.detail : curl_easy_strerror(code),
                     code == CURLE_PEER_FAILED_VERIFICATION ? "; for a private authority, give its ca_file" : "");
}

static const char *header_value(const struct http_response *answer, const char *name) {
    struct curl_header *header;
    return curl_easy_header(answer->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value : "";
}

struct str http_header(const struct http_response *answer, const char *name) {
    const char *value = header_value(answer, name);
    return (struct str){value, strcspn(value, "\r\n")}; /* libcurl 7 leaves the line's end in an empty value. */
}

int64_t http_header_time_us(const struct http_response *answer, const char *name) {
    time_t seconds = curl_getdate(header_value(answer, name), NULL);
    return seconds > 0 && seconds < INT64_MAX / US_PER_SECOND ? seconds * US_PER_SECOND : 0;
}

int64_t http_retry_after_us(const struct http_response *answer) {
    char *end;
    int64_t seconds = strtoll(header_value(answer, "Retry-After"), &end, 10);
    if (*end) seconds = http_header_time_us(answer, "Retry-After") / US_PER_SECOND - clock_wall_us() / US_PER_SECOND;
    return MIN(MAX(seconds, 0), INT32_MAX) * US_PER_SECOND;
}

bool http_status_is_transient(long status) {
    return (status >= 500 && status != 501) || status == 408 || status == 429;
}

bool http_retry_wait(struct http_retry *retry, const struct http_response *answer, const struct cancel *cancel,
                     struct error *err) {
    if (err->kind != ERR_TRANSIENT) return false;
    if (retry->failures++ == 0) retry->backoff = (struct backoff){FIRST_PAUSE_US, LONGEST_PAUSE_US};
    if (retry->failures == MAX_ATTEMPTS) return error_prefix(err, "after %d attempts", MAX_ATTEMPTS);
    int64_t asked_us = MIN(http_retry_after_us(answer), LONGEST_PAUSE_US);
    return wait_sleep(cancel, MAX(backoff_next_us(&retry->backoff), asked_us)) || error_cancelled(err);
}

static const char *url_part(struct arena *arena, CURLU *url, CURLUPart part, unsigned flags) {
    char *text = NULL;
    const char *copy = curl_url_get(url, part, &text, flags) == CURLUE_OK ? arena_strdup(arena, text) : NULL;
    curl_free(text);
    return copy;
}

static void free_url(CURLU **url) { curl_url_cleanup(*url); }

bool http_url_parse(const char *text, struct arena *arena, struct http_url *url) {
    CLEANUP(free_url) CURLU *parts = mem_or_abort(curl_url());
    if (curl_url_set(parts, CURLUPART_URL, text, 0) != CURLUE_OK) return false;
    url->user = url_part(arena, parts, CURLUPART_USER, CURLU_URLDECODE);
    url->password = url_part(arena, parts, CURLUPART_PASSWORD, CURLU_URLDECODE);
    curl_url_set(parts, CURLUPART_USER, NULL, 0);
    curl_url_set(parts, CURLUPART_PASSWORD, NULL, 0);
    url->url = url_part(arena, parts, CURLUPART_URL, 0);
    if (!url->url || (strncmp(url->url, "http://", 7) != 0 && strncmp(url->url, "https://", 8) != 0)) return false;
    const char *host = strstr(url->url, "://") + 3;
    url->origin = arena_strndup(arena, url->url, (size_t)(host - url->url) + strcspn(host, "/?#"));
    return true;
}

bool http_base_url_split(const char *text, struct arena *arena, const char **origin, const char **path) {
    struct http_url url;
    if (!strstr(text, "://") || !http_url_parse(text, arena, &url) || url.user || strpbrk(url.url, "?#")) return false;
    const char *rest = url.url + strlen(url.origin);
    size_t length = strlen(rest);
    while (length && rest[length - 1] == '/') length--;
    *origin = url.origin;
    *path = arena_strndup(arena, rest, length);
    return true;
}

bool http_location(const struct http_response *answer, const struct http_url *from, struct arena *arena,
                   struct http_url *to) {
    struct str location = http_header(answer, "Location");
    CLEANUP(free_url) CURLU *parts = mem_or_abort(curl_url());
    if (!location.length || curl_url_set(parts, CURLUPART_URL, from->url, 0) != CURLUE_OK ||
        curl_url_set(parts, CURLUPART_URL, arena_strndup(arena, location.data, location.length), 0) != CURLUE_OK)
        return false;
    const char *whole = url_part(arena, parts, CURLUPART_URL, 0);
    return whole && http_url_parse(whole, arena, to);
}

#include "core/net/http.h"

#include "core/os/clock.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#define CONNECT_TIMEOUT_MS 10000L
#define STALL_SECONDS 60L
#define STOP_CHECK_MS 100
#define HEADERS_LIMIT ((size_t)256 << 10)

struct transfer {
    const struct http_request *request;
    struct http_answer *answer;
    char detail[CURL_ERROR_SIZE];
};

static void initialise_curl(void) { curl_global_init(CURL_GLOBAL_DEFAULT); }

void http_client_close(struct http_client *client) {
    if (client->connections) curl_multi_cleanup(client->connections);
    client->connections = NULL;
}

void http_answer_free(struct http_answer *answer) {
    buffer_free(&answer->headers);
    buffer_free(&answer->body);
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context) {
    struct transfer *transfer = context;
    struct http_answer *answer = transfer->answer;
    size_t taken = MIN(size * count, transfer->request->answer_limit - answer->body.length);
    buffer_append(&answer->body, bytes, taken);
    answer->cut = taken < size * count;
    return taken;
}

static size_t take_header(char *bytes, size_t size, size_t count, void *context) {
    struct buffer *headers = context;
    /* What came before a status line was a proxy's, or an interim answer's. */
    if (size * count > 5 && memcmp(bytes, "HTTP/", 5) == 0) headers->length = 0;
    if (headers->length + size * count <= HEADERS_LIMIT) buffer_append(headers, bytes, size * count);
    return size * count;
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

static CURL *new_handle(struct transfer *transfer) {
    const struct http_request *request = transfer->request;
    CURL *handle = curl_easy_init();
    ASSERT(handle);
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
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L); /* Stopping does not wait for a name server. */
#endif
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, &transfer->answer->headers);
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
    return handle;
}

/* A name without a value takes away a header that libcurl would add by itself, but not one of the caller's. */
static struct curl_slist *header_list(const char *const *headers) {
    struct curl_slist *list = NULL;
    for (; headers && *headers; headers++) list = curl_slist_append(list, *headers);
    return curl_slist_append(curl_slist_append(list, "Expect:"), "Content-Type:");
}

static CURLcode perform(CURLM *connections, CURL *handle, const struct cancel *stopping) {
    curl_multi_add_handle(connections, handle);
    int running = 1, left;
    while (!cancel_is_set(stopping) && curl_multi_perform(connections, &running) == CURLM_OK && running)
        curl_multi_poll(connections, NULL, 0, STOP_CHECK_MS, NULL);
    const CURLMsg *done = curl_multi_info_read(connections, &left);
    CURLcode code = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(connections, handle);
    return code;
}

bool http_send(struct http_client *client, const struct http_request *request, struct http_answer *answer,
               struct error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise_curl);
    if (!client->connections) client->connections = curl_multi_init();
    answer->headers.length = answer->body.length = 0;
    answer->cut = false;

    struct transfer transfer = {.request = request, .answer = answer};
    struct curl_slist *headers = header_list(request->headers);
    CURL *handle = new_handle(&transfer);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    CURLcode code = perform(client->connections, handle, request->stopping);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &answer->status);
    curl_easy_cleanup(handle);
    curl_slist_free_all(headers);

    if (code == CURLE_OK || answer->cut) return true;
    if (cancel_is_set(request->stopping)) return error_cancelled(err);
    return error_set(err, ERR_TRANSIENT, "%s%s", *transfer.detail ? transfer.detail : curl_easy_strerror(code),
                     code == CURLE_PEER_FAILED_VERIFICATION ? "; for a private authority, give its ca_file" : "");
}

static bool is_blank(char byte) { return byte == ' ' || byte == '\t' || byte == '\r'; }

struct str http_header(const struct http_answer *answer, const char *name) {
    size_t name_length = strlen(name);
    for (struct str rest = buffer_str(&answer->headers); rest.length;) {
        const char *line = rest.data, *end = memchr(line, '\n', rest.length);
        if (!end) break;
        rest = (struct str){end + 1, rest.length - (size_t)(end + 1 - line)};
        if ((size_t)(end - line) <= name_length || line[name_length] != ':' ||
            strncasecmp(line, name, name_length) != 0)
            continue;
        const char *value = line + name_length + 1;
        while (value < end && is_blank(*value)) value++;
        while (end > value && is_blank(end[-1])) end--;
        return (struct str){value, (size_t)(end - value)};
    }
    return STR("");
}

int64_t http_retry_after_us(const struct http_answer *answer) {
    struct str value = http_header(answer, "Retry-After");
    char text[64], *end;
    if (!value.length || value.length >= sizeof text) return 0;
    *bytes_put(text, value.data, value.length) = '\0';
    int64_t seconds = strtoll(text, &end, 10);
    if (*end) seconds = curl_getdate(text, NULL) - clock_wall_us() / US_PER_SECOND;
    return MIN(MAX(seconds, 0), INT32_MAX) * US_PER_SECOND;
}

static const char *url_part(struct arena *arena, CURLU *url, CURLUPart part, unsigned flags) {
    char *text = NULL;
    const char *copy = curl_url_get(url, part, &text, flags) == CURLUE_OK ? arena_strdup(arena, text) : NULL;
    curl_free(text);
    return copy;
}

static void free_url(CURLU **url) { curl_url_cleanup(*url); }

bool http_url_parse(const char *text, struct arena *arena, struct http_url *url) {
    CLEANUP(free_url) CURLU *parts = curl_url();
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

bool http_location(const struct http_answer *answer, const struct http_url *from, struct arena *arena,
                   struct http_url *to) {
    struct str location = http_header(answer, "Location");
    CLEANUP(free_url) CURLU *parts = curl_url();
    if (!location.length || curl_url_set(parts, CURLUPART_URL, from->url, 0) != CURLUE_OK ||
        curl_url_set(parts, CURLUPART_URL, arena_strndup(arena, location.data, location.length), 0) != CURLUE_OK)
        return false;
    const char *whole = url_part(arena, parts, CURLUPART_URL, 0);
    return whole && http_url_parse(whole, arena, to);
}

/*
 * HTTP requests through libcurl, for every connector. Certificates and host names are verified, no redirect is
 * followed, and the path is sent as it is written. A request ends soon after its cancel token is set.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/os/wait.h"

#define HTTP_MAX_IDLE 64

/* A session: it keeps connections open between requests. Zeroed, it is ready. Many threads may send through it. */
struct http_client {
    pthread_mutex_t lock;
    struct idle_connection {
        void *multi; /* libcurl's multi handle, which owns the connection. */
        int64_t since_us;
    } idle[HTTP_MAX_IDLE]; /* Oldest first. */
    size_t idle_count;
};

/* Closes the connections. The session may be used again. */
void http_client_close(struct http_client *client);

/* Paths of PEM files, or NULL. */
struct http_tls {
    const char *ca_file; /* In place of the system's authorities. */
    const char *cert_file, *key_file;
};

struct http_request {
    const char *method; /* NULL for GET. */
    const char *url;
    const char *const *headers; /* Each "Name: value"; ends with NULL. Optional. */
    struct str body;            /* Sent when there is one, or the method is POST, PUT or PATCH. */
    const char *user, *password;
    struct http_tls tls;
    int64_t timeout_us;  /* For the whole exchange. With 0, it fails only when nothing has moved for a minute. */
    size_t answer_limit; /* A longer body is read no further, and is `cut`. */
    const struct cancel *stopping; /* Optional. */
};

/* Zeroed at first. It may serve one request after another. */
struct http_response {
    long status;
    struct buffer body;
    bool cut;
    void *easy; /* libcurl's easy handle, which holds the headers. */
};

void http_response_free(struct http_response *answer);
#define AUTO_RESPONSE CLEANUP(http_response_free)

/*
 * True when the server answered, with any status. Otherwise ERR_CANCELLED, or ERR_TRANSIENT with the reason alone, to
 * which the caller prefixes what it was doing. The server may then have acted on the request, or not.
 */
bool http_send(struct http_client *client, const struct http_request *request, struct http_response *answer,
               struct error *err);

/* The value of the first header with this name in any letter case; empty when there is none. */
struct str http_header(const struct http_response *answer, const char *name);
/* The HTTP date in a header, or 0. */
int64_t http_header_time_us(const struct http_response *answer, const char *name);
/* How long Retry-After asks to wait, as seconds or as a date; 0 when it does not. */
int64_t http_retry_after_us(const struct http_response *answer);

/* Whether a request that got this status may succeed when it is sent again. */
bool http_status_is_transient(long status);

/* The attempts of one request. Zeroed at first. */
struct http_retry {
    int failures;
    struct backoff backoff;
};

/*
 * Call it after a failed attempt, whose error is in `err`. It waits, at least as long as Retry-After asks, and returns
 * whether to try again. It gives up on an error that is not transient, and after about 5 seconds of pauses. The caller
 * keeps the loop, so that it can sign each attempt afresh and judge each answer by its service's rules:
 *     while (!attempt(...)) if (!http_retry_wait(&retry, &answer, cancel, err)) return false;
 */
bool http_retry_wait(struct http_retry *retry, const struct http_response *answer, const struct cancel *cancel,
                     struct error *err);

struct http_url {
    const char *url;    /* Without credentials. */
    const char *origin; /* "https://host:port": all that is safe to show, as a path or a query may hold a token. */
    const char *user, *password; /* Or NULL. */
};

/* False unless `text` is one http:// or https:// URL. */
bool http_url_parse(const char *text, struct arena *arena, struct http_url *url);
/* Splits a URL that paths are appended to. False if it has a user or a query. `*path` has no final slash. */
bool http_base_url_split(const char *text, struct arena *arena, const char **origin, const char **path);
/* Where the answer to a request for `from` points. False unless it names an http:// or https:// URL. */
bool http_location(const struct http_response *answer, const struct http_url *from, struct arena *arena,
                   struct http_url *to);

/*
 * HTTP requests through libcurl, for every connector. Certificates and host names are verified, no redirect is
 * followed, the path is sent as it is written, and a request gives way within a tenth of a second when told to stop.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"

#include "core/os/wait.h"

/* Keeps connections open from one request to the next. Zeroed, it is ready. One thread uses it at a time. */
struct http_client {
    void *connections;
};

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
struct http_answer {
    long status;
    struct buffer headers, body;
    bool cut;
};

void http_answer_free(struct http_answer *answer);
#define AUTO_ANSWER CLEANUP(http_answer_free)

/*
 * True when the server answered, with any status. Otherwise ERR_CANCELLED, or ERR_TRANSIENT with the reason alone, to
 * which the caller prefixes what it was doing. The server may then have acted on the request, or not.
 */
bool http_send(struct http_client *client, const struct http_request *request, struct http_answer *answer,
               struct error *err);

/* The value of the first header with this name in any letter case; empty when there is none. */
struct str http_header(const struct http_answer *answer, const char *name);
/* How long Retry-After asks to wait, as seconds or as a date; 0 when it does not. */
int64_t http_retry_after_us(const struct http_answer *answer);

struct http_url {
    const char *url;    /* Without credentials. */
    const char *origin; /* "https://host:port": all that is safe to show, as a path or a query may hold a token. */
    const char *user, *password; /* Or NULL. */
};

/* False unless `text` is one http:// or https:// URL. */
bool http_url_parse(const char *text, struct arena *arena, struct http_url *url);
/* Where the answer to a request for `from` points. False unless it names an http:// or https:// URL. */
bool http_location(const struct http_answer *answer, const struct http_url *from, struct arena *arena,
                   struct http_url *to);

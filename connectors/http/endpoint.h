/* The server that an `http` sink writes to, and what each of its answers means for the rows. */
#pragma once

#include "core/net/http.h"
#include "engine/connector.h"

struct endpoint_options {
    const char *url;
    int method;
    const struct node *headers;
    int64_t timeout_us;
    struct http_tls tls;
};
extern const struct option_def endpoint_option_defs[];

struct endpoint {
    const struct endpoint_options *options;
    struct http_url url;
    const char **headers, **secrets;
    size_t header_count, secret_count;
    bool has_content_type;

    const struct cancel *stopping;
    struct http_client client;
    int64_t retry_at_us;       /* On the steady clock, from Retry-After. */
    struct error last_failure; /* Repeated, without a request, until then. */
};

/* False after a diagnostic. */
bool endpoint_bind(struct endpoint *endpoint, const struct endpoint_options *options,
                   const struct connector_binding *binding);

enum outcome {
    OUTCOME_DELIVERED,
    OUTCOME_REDIRECTED, /* Delivered, as far as a 302 shows. */
    OUTCOME_TOO_LARGE,
    OUTCOME_REFUSED, /* Because of the body's contents. */
};

/*
 * Sends one request. False when the same request has to be sent again later. Unless the outcome is OUTCOME_DELIVERED,
 * `message` quotes the server's answer.
 */
bool endpoint_send(struct endpoint *endpoint, struct str body, const char *content_type, const char *idempotency_key,
                   enum outcome *outcome, struct buffer *message, struct error *err);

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

    struct http_client client;
    int64_t retry_at_us; /* On the steady clock, from Retry-After. */
    struct error last_failure;
};

/* False after a diagnostic. */
bool endpoint_bind(struct endpoint *endpoint, const struct endpoint_options *options,
                   const struct connector_binding *binding);

struct parcel {
    struct str body;
    const char *content_type, *idempotency_key;
    const struct cancel *stopping;
};

enum verdict {
    VERDICT_DELIVERED,
    VERDICT_REDIRECTED, /* Delivered, as far as a 302 shows. */
    VERDICT_TOO_LARGE,
    VERDICT_REFUSED, /* For what the body holds. */
};

/* True when it need not be sent again as it is. Unless it was plainly delivered, `outcome` quotes the answer. */
bool endpoint_send(struct endpoint *endpoint, const struct parcel *parcel, enum verdict *verdict,
                   struct buffer *outcome, struct error *err);

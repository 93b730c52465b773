#include "connectors/http/endpoint.h"

#include "connectors/http/redirect.h"
#include "core/os/clock.h"
#include "core/text/utf8.h"

#include <ctype.h>
#include <strings.h>

#define ANSWER_LIMIT ((size_t)64 << 10)
#define QUOTED_CHARACTERS 200
#define LONGEST_RETRY_AFTER_US (60 * US_PER_MINUTE)
#define SHORTEST_SECRET 4

#define AT(member) offsetof(struct endpoint_options, member)

static const char *const methods[] = {"POST", "PUT", "PATCH", NULL};

const struct option_def endpoint_option_defs[] = {
    {"url", OPT_STRING, AT(url), .required = true,
     .doc = "`https://` or `http://`, with `user:password@` for basic authentication. Messages show only its host."},
    {"method", OPT_CHOICE, AT(method), .choices = methods, .fallback = "POST", .doc = "Of every request."},
    {"headers", OPT_MAP, AT(headers), .doc = "More headers, such as `Authorization`, or another `Content-Type`."},
    {"timeout", OPT_DURATION, AT(timeout_us), .fallback = "30 seconds", .min = US_PER_MS,
     .doc = "A request that has no whole answer by then is sent again."},
    {"ca_file", OPT_PATH, AT(tls.ca_file), .doc = "The authorities to trust, as PEM, in place of the system's."},
    {"cert_file", OPT_PATH, AT(tls.cert_file), .doc = "A client certificate, as PEM."},
    {"key_file", OPT_PATH, AT(tls.key_file), .doc = "Its key, unless `cert_file` holds that too."},
    {0},
};

static void note_secret(struct endpoint *endpoint, struct arena *arena, const char *secret) {
    if (secret && strlen(secret) >= SHORTEST_SECRET)
        ARENA_PUSH(arena, endpoint->secrets, endpoint->secret_count, secret);
}

static bool bind_header(struct endpoint *endpoint, const struct node_entry *entry,
                        const struct connector_binding *binding) {
    static const char *const reserved[] = {"Idempotency-Key", "Content-Length", "Transfer-Encoding"};
    const char *name = entry->key->scalar.text, *value = entry->value->scalar.text;
    bool is_token = *name;
    for (const char *at = name; *at; at++) is_token &= isalnum((unsigned char)*at) || strchr("!#$%&'*+-.^_`|~", *at);
    if (!is_token)
        return diagnose(binding->diagnostics, entry->key->pos,
                        "a header's name is letters, digits and dashes, without spaces; write Name: value");
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcasecmp(name, reserved[i]) == 0)
            return diagnose(binding->diagnostics, entry->key->pos, "weir sets %s for each request; remove it", name);
    for (const char *at = value; *at; at++)
        if (iscntrl((unsigned char)*at) && *at != '\t')
            return diagnose(binding->diagnostics, entry->value->pos,
                            "the value of header '%s' holds a line break or a control character; write it on one line",
                            name);
    endpoint->has_content_type |= strcasecmp(name, "Content-Type") == 0;
    if (entry->value->secret) note_secret(endpoint, binding->arena, value);
    if (entry->value->secret && strchr(value, ' ')) note_secret(endpoint, binding->arena, strrchr(value, ' ') + 1);
    /* libcurl sends a header without a value only if it is written "Name;". */
    ARENA_PUSH(binding->arena, endpoint->headers, endpoint->header_count,
               arena_printf(binding->arena, *value ? "%s: %s" : "%s;%s", name, value));
    return true;
}

bool endpoint_bind(struct endpoint *endpoint, const struct endpoint_options *options,
                   const struct connector_binding *binding) {
    const struct node *url = node_get(binding->node, "url");
    endpoint->options = options;
    bool good = true;
    if (http_url_parse(options->url, binding->arena, &endpoint->url)) {
        note_secret(endpoint, binding->arena, endpoint->url.password);
        if (url->secret) note_secret(endpoint, binding->arena, endpoint->url.url + strlen(endpoint->url.origin));
    } else if (!url->unread) {
        good = diagnose(binding->diagnostics, url->pos,
                        "url must start with https:// or http://, and have a host and no spaces, such as "
                        "https://example.com/events");
    }
    if (options->tls.key_file && !options->tls.cert_file)
        good = diagnose(binding->diagnostics, node_pos(binding->node, "key_file"), "key_file needs a cert_file");
    for (size_t i = 0; options->headers && i < options->headers->count; i++)
        good &= bind_header(endpoint, &options->headers->entries[i], binding);
    return good;
}

/* The start of the answer's body on one line. Secrets are hidden, since servers quote credentials that they refuse. */
static void quote_answer(const struct endpoint *endpoint, const struct http_response *answer, struct buffer *out) {
    buffer_printf(out, "%s answered %ld", endpoint->url.origin, answer->status);
    const char *at = answer->body.data, *end = at ? at + answer->body.length : NULL;
    while (at != end && isspace((unsigned char)end[-1])) end--;
    if (at == end) return;
    buffer_append_text(out, " (");
    for (size_t shown = 0; at < end && shown < QUOTED_CHARACTERS; shown++) {
        size_t hidden = 0, size = utf8_valid_size(at, end);
        for (size_t i = 0; i < endpoint->secret_count; i++) {
            size_t length = strlen(endpoint->secrets[i]);
            if (length <= (size_t)(end - at) && memcmp(at, endpoint->secrets[i], length) == 0)
                hidden = MAX(hidden, length);
        }
        if (hidden)
            buffer_append_text(out, "***");
        else if (!size || iscntrl((unsigned char)*at))
            buffer_append_char(out, ' ');
        else
            buffer_append(out, at, size);
        at += hidden ? hidden : MAX(size, 1);
    }
    buffer_append_text(out, at < end ? "...)" : ")");
}

#define CORRECT_CREDENTIALS "correct the credentials in `headers` or `url`, and reload"

/* For a status after which the request is sent again. */
static const char *advice_for(long status) {
    switch (status) {
    case 401:
    case 403: return "; " CORRECT_CREDENTIALS;
    case 404:
    case 410:
    case 414: return "; correct `url`, and reload";
    case 405: return "; correct `method` or `url`, and reload";
    case 406:
    case 431: return "; correct `headers`, and reload";
    case 407: return "; the proxy wants a login, which goes in the URL in https_proxy or http_proxy";
    case 415: return "; set the Content-Type that it wants in `headers`, and reload";
    default: return "";
    }
}

static bool classify(struct endpoint *endpoint, const struct http_response *answer, enum outcome *outcome,
                     struct buffer *message, struct error *err) {
    long status = answer->status;
    *outcome = OUTCOME_DELIVERED;
    if (status >= 200 && status < 300) return true;
    quote_answer(endpoint, answer, message);
    /* Only these statuses blame the body. Any other would be the same whatever the rows were. */
    if (status == 400 || status == 413 || status == 422) {
        *outcome = status == 413 ? OUTCOME_TOO_LARGE : OUTCOME_REFUSED;
        return true;
    }
    const char *advice = advice_for(status);
    if (status >= 300 && status < 400) {
        enum redirect redirect = redirect_of(methods[endpoint->options->method], &endpoint->url, answer);
        if (status == 302) *outcome = OUTCOME_REDIRECTED;
        if (redirect == REDIRECT_TO_RESULT) return true;
        advice = redirect == REDIRECT_TO_LOGIN
                     ? "; it points to a login page, so " CORRECT_CREDENTIALS
                     : "; redirects are not followed, so if it has moved, set `url` to the new place, and reload";
    }
    int64_t wait_us = MIN(http_retry_after_us(answer), LONGEST_RETRY_AFTER_US);
    endpoint->retry_at_us = wait_us ? clock_steady_us() + wait_us : 0;
    error_set(err, ERR_TRANSIENT, "%s%s", buffer_text(message), advice);
    endpoint->last_failure = *err;
    return false;
}

bool endpoint_send(struct endpoint *endpoint, struct str body, const char *content_type, const char *idempotency_key,
                   enum outcome *outcome, struct buffer *message, struct error *err) {
    if (clock_steady_us() < endpoint->retry_at_us) {
        *err = endpoint->last_failure;
        return false;
    }
    AUTO_ARENA struct arena *arena = arena_new();
    const char **headers = ARENA_ARRAY(arena, const char *, endpoint->header_count + 3);
    size_t count = 0;
    for (; count < endpoint->header_count; count++) headers[count] = endpoint->headers[count];
    headers[count++] = arena_printf(arena, "Idempotency-Key: \"%s\"", idempotency_key);
    if (!endpoint->has_content_type) headers[count] = arena_printf(arena, "Content-Type: %s", content_type);

    const struct endpoint_options *options = endpoint->options;
    struct http_request request = {.method = methods[options->method],
                                   .url = endpoint->url.url,
                                   .headers = headers,
                                   .body = body,
                                   .user = endpoint->url.user,
                                   .password = endpoint->url.password,
                                   .tls = options->tls,
                                   .timeout_us = options->timeout_us,
                                   .answer_limit = ANSWER_LIMIT,
                                   .stopping = endpoint->stopping};
    AUTO_RESPONSE struct http_response answer = {0};
    if (http_send(&endpoint->client, &request, &answer, err)) return classify(endpoint, &answer, outcome, message, err);
    return err->kind != ERR_CANCELLED && error_prefix(err, "no answer from %s", endpoint->url.origin);
}

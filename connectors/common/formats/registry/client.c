#include "connectors/common/formats/registry/client.h"

#include "core/base/memory.h"
#include "core/json/json_write.h"
#include "core/net/http.h"
#include "core/os/clock.h"
#include "core/os/wait.h"
#include "core/text/percent.h"

#include <inttypes.h>
#include <jansson.h>

#define OPTION "schema_registry"
#define MEDIA_TYPE "application/vnd.schemaregistry.v1+json"
#define MAX_REFERENCES 200
#define REQUEST_TIMEOUT_US (30 * US_PER_SECOND)
/* For this long after a request has failed, others fail with its error, so that queued threads do not each retry. */
#define FAILURE_LIFETIME_US US_PER_SECOND
/*
 * How long a missing schema is waited for, since a replica may lag. After a wait in vain the limit is short for a
 * while, so that messages with garbage ids cannot stall a topic.
 */
#define LAG_US (10 * US_PER_SECOND)
#define SHORT_LAG_US US_PER_SECOND
#define SHORT_LAG_PERIOD_US US_PER_MINUTE
#define FIRST_LAG_PAUSE_US (100 * US_PER_MS)

json_t *schema_json_parse(struct str text, struct error *err) {
    json_error_t problem;
    json_t *json = json_loadb(text.length ? text.data : "", text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (!json) error_set(err, ERR_DATA, "it is not valid JSON at byte %d", problem.position);
    return json;
}

enum { SUBJECT_NOT_FOUND = 40401, VERSION_NOT_FOUND = 40402, SCHEMA_NOT_FOUND = 40403 };

struct registry_options {
    const char *url, *user, *password, *ca_file;
};

#define AT(member) offsetof(struct registry_options, member)

static const struct option_def option_defs[] = {
    {"url", OPT_STRING, AT(url), .required = true},
    {"user", OPT_STRING, AT(user)},
    {"password", OPT_STRING, AT(password), .secret = true},
    {"ca_file", OPT_PATH, AT(ca_file)},
    {0},
};

struct registry {
    struct registry_options options; /* `url` has no credentials, and no slash at its end. */
    const struct cancel *stopping;
    _Atomic int64_t short_lag_until_us;
    pthread_mutex_t lock; /* Guards the rest. */
    struct http_client client;
    struct error failure;
    int64_t failed_until_us;
};

/* Options */

/* Moves any credentials out of the URL, so that messages can show it. */
static bool split_url(struct arena *arena, struct registry_options *options) {
    struct http_url url;
    if (!http_url_parse(options->url, arena, &url) || strpbrk(url.url, "?#@,")) return false;
    if (!options->user) options->user = url.user;
    if (!options->password) options->password = url.password;
    const char *text = url.url;
    size_t length = strlen(text);
    while (text[length - 1] == '/') length--;
    options->url = arena_strndup(arena, text, length);
    return true;
}

static void close_client(void *client) { http_client_close(client); }

struct registry *registry_bind(const struct connector_binding *binding) {
    const struct node *node = node_get(binding->node, OPTION);
    if (!node || (node->kind != NODE_SCALAR && node->kind != NODE_MAP)) {
        diagnose(binding->diagnostics, node_pos(binding->node, node ? OPTION : "format"),
                 "Avro in Kafka needs " OPTION ": a URL, or a mapping of url, user and password");
        return NULL;
    }
    struct registry *registry = ARENA_NEW(binding->arena, struct registry);
    pthread_mutex_init(&registry->lock, NULL);
    struct registry_options *options = &registry->options;
    if (node->kind == NODE_SCALAR)
        options->url = node->scalar.text;
    else if (!options_read(node, OPTION, &(struct option_set){option_defs, options}, 1, binding->arena,
                           binding->diagnostics))
        return NULL;
    const struct node *url = node->kind == NODE_SCALAR ? node : node_get(node, "url");
    if (!url->unread && !split_url(binding->arena, options)) {
        diagnose(binding->diagnostics, url->pos,
                 OPTION " takes one URL that starts with http:// or https://, such as https://registry:8081");
        return NULL;
    }
    if (options->password && !options->user) {
        diagnose(binding->diagnostics, node_pos(node, "password"), "password needs 'user'");
        return NULL;
    }
    if (options->password) diagnostics_add_secret(binding->diagnostics, str_of(options->password));
    arena_on_free(binding->arena, close_client, &registry->client);
    return registry;
}

bool registry_refuse(const struct connector_binding *binding) {
    return !node_get(binding->node, OPTION) ||
           diagnose(binding->diagnostics, node_pos(binding->node, OPTION), OPTION " needs format: avro");
}

void registry_open(struct registry *registry, const struct cancel *stopping) {
    registry->stopping = stopping;
    registry->failed_until_us = 0;
}

/* HTTP */

struct response {
    long status;
    json_t *json; /* NULL when the body is not JSON. */
};

static void response_free(struct response *response) { json_decref(response->json); }

static const char *message_of(const struct response *response) {
    const char *message = json_string_value(json_object_get(response->json, "message"));
    return message ? message : "no reason given";
}

static bool fail_unexpected(const struct registry *registry, const char *path, const struct response *response,
                            struct error *err) {
    const char *advice = response->status == 401 || response->status == 403
                             ? "check its user and password, and their rights"
                         : response->status >= 500 || response->status == 429 ? message_of(response)
                                                                              : "check that the URL is a registry's";
    return error_set(err, ERR_TRANSIENT, "the schema registry at %s answers %.300s with HTTP %ld: %.300s",
                     registry->options.url, path, response->status, advice);
}

/* Sends a request, with retries. Registering a schema is idempotent, so a POST may be repeated too. */
static bool exchange(struct registry *registry, const char *path, const char *post, struct response *response,
                     struct error *err) {
    const struct registry_options *options = &registry->options;
    const char *headers[] = {"Accept: " MEDIA_TYPE ", application/json", post ? "Content-Type: " MEDIA_TYPE : NULL,
                             NULL};
    AUTO_FREE char *url = mem_printf("%s%s", options->url, path);
    struct http_request http = {.method = post ? "POST" : "GET",
                                .url = url,
                                .headers = headers,
                                .body = post ? str_of(post) : STR(""),
                                .user = options->user,
                                .password = options->password,
                                .tls = {.ca_file = options->ca_file},
                                .timeout_us = REQUEST_TIMEOUT_US,
                                .answer_limit = MAX_SCHEMA_SIZE,
                                .stopping = registry->stopping};
    AUTO_RESPONSE struct http_response reply = {0};
    int64_t deadline_us = clock_steady_us() + REQUEST_TIMEOUT_US; /* A registry that hangs is reported at once. */
    for (struct http_retry retry = {0};;) {
        if (http_send(&registry->client, &http, &reply, err) &&
            (!reply.cut || error_set(err, ERR_TRANSIENT, "its answer is longer than 4 MiB"))) {
            response_free(response);
            *response = (struct response){reply.status, schema_json_parse(buffer_str(&reply.body), err)};
            if (!http_status_is_transient(reply.status)) return true;
            fail_unexpected(registry, path, response, err);
        } else if (err->kind != ERR_CANCELLED) {
            error_prefix(err, "cannot ask the schema registry at %s", options->url);
        }
        if (clock_steady_us() >= deadline_us || !http_retry_wait(&retry, &reply, registry->stopping, err)) return false;
    }
}

static bool request(struct registry *registry, const char *path, const char *post, struct response *response,
                    struct error *err) {
    wait_lock(&registry->lock);
    bool just_failed = clock_steady_us() < registry->failed_until_us;
    bool answered = !just_failed && exchange(registry, path, post, response, &registry->failure);
    if (!answered) *err = registry->failure;
    if (!answered && !just_failed) registry->failed_until_us = clock_steady_us() + FAILURE_LIFETIME_US;
    pthread_mutex_unlock(&registry->lock);
    return answered;
}

/* The API */

/* A bare 404 may come from a proxy or a wrong URL, and so says nothing about the schema. */
static bool is_not_found(const struct response *response) {
    json_int_t code = json_integer_value(json_object_get(response->json, "error_code"));
    return response->status == 404 &&
           (code == SUBJECT_NOT_FOUND || code == VERSION_NOT_FOUND || code == SCHEMA_NOT_FOUND);
}

/* The caller frees it. */
static char *path_with(const char *start, struct str subject, const char *rest) {
    AUTO_BUFFER struct buffer escaped = {0};
    percent_encode(&escaped, subject, PERCENT_UNRESERVED);
    return mem_printf("%s%s%s", start, buffer_text(&escaped), rest);
}

static char *subject_path(const char *subject, const char *rest) {
    return path_with("/subjects/", str_of(subject), rest);
}

/* The length of the ":.context:" that starts a subject outside the default context, or 0. */
static int context_length(const char *subject) {
    const char *end = subject && text_starts_with(subject, ":.") ? strchr(subject + 2, ':') : NULL;
    return end ? (int)(end + 1 - subject) : 0;
}

struct fetch {
    struct registry *registry;
    json_t *bundle, *visited;
    size_t size;
    bool is_missing; /* The registry does not have the schema, or one that it refers to. */
};

static bool fetch_schema(struct fetch *fetch, const char *path, struct error *err);

/* `parent` is the subject of the schema that has the reference, if the registry's answer named it. */
static bool fetch_reference(struct fetch *fetch, const char *parent, const json_t *reference, struct error *err) {
    const char *name = json_string_value(json_object_get(reference, "subject"));
    if (!name) return error_set(err, ERR_DATA, "one of its references names no subject");
    AUTO_FREE char *subject =
        mem_printf("%.*s%s", context_length(name) ? 0 : context_length(parent), parent ? parent : "", name);
    json_int_t version = json_integer_value(json_object_get(reference, "version"));
    /* A version that was deleted softly still serves the schemas that refer to it. */
    AUTO_FREE char *rest = mem_printf("/versions/%" JSON_INTEGER_FORMAT "?deleted=true", version);
    AUTO_FREE char *path = subject_path(subject, rest);
    if (json_object_get(fetch->visited, path)) return true;
    if (json_object_size(fetch->visited) == MAX_REFERENCES)
        return error_set(err, ERR_DATA, "it has more than %d references", MAX_REFERENCES);
    json_object_set_new(fetch->visited, path, json_true());
    return fetch_schema(fetch, path, err) ||
           (err->kind == ERR_DATA && error_prefix(err, "its reference to subject '%.100s'", subject));
}

static bool fetch_schema(struct fetch *fetch, const char *path, struct error *err) {
    CLEANUP(response_free) struct response response = {0};
    if (!request(fetch->registry, path, NULL, &response, err)) return false;
    fetch->is_missing = is_not_found(&response);
    if (fetch->is_missing)
        return error_set(err, ERR_DATA, "the schema registry at %s does not have it", fetch->registry->options.url);
    const char *text = json_string_value(json_object_get(response.json, "schema"));
    if (response.status != 200 || !text) return fail_unexpected(fetch->registry, path, &response, err);
    const char *type = json_string_value(json_object_get(response.json, "schemaType"));
    if (type && strcmp(type, "AVRO") != 0) return error_set(err, ERR_DATA, "it is of type %.20s, not Avro", type);
    fetch->size += strlen(text);
    if (fetch->size > MAX_SCHEMA_SIZE) return error_set(err, ERR_DATA, "it is longer than 4 MiB");

    const char *subject = json_string_value(json_object_get(response.json, "subject"));
    const json_t *references = json_object_get(response.json, "references");
    for (size_t i = 0; i < json_array_size(references); i++)
        if (!fetch_reference(fetch, subject, json_array_get(references, i), err)) return false;
    json_t *schema = schema_json_parse(str_of(text), err);
    if (schema && json_array_append_new(fetch->bundle, schema) != 0) mem_exhausted();
    return schema != NULL;
}

/* `other_path`, which may be NULL, is tried when there is nothing at the first. */
static json_t *fetch_bundle(struct registry *registry, const char *path, const char *other_path, bool *is_missing,
                            struct error *err) {
    json_auto_t *bundle = json_array();
    json_auto_t *visited = json_object();
    struct fetch fetch = {registry, bundle, visited};
    bool whole = fetch_schema(&fetch, path, err);
    if (other_path && fetch.is_missing && !fetch.size) whole = fetch_schema(&fetch, other_path, err);
    *is_missing = !whole && err->kind == ERR_DATA && fetch.is_missing;
    return whole ? json_incref(bundle) : NULL;
}

json_t *registry_schema(struct registry *registry, uint32_t id, struct str subject, int64_t seen_us,
                        struct error *err) {
    if (id > INT32_MAX) {
        error_set(err, ERR_DATA, "no registry gives so large an id");
        return NULL;
    }
    /* A producer may name subjects after its records, and not every registry then looks beyond the topic's. */
    AUTO_FREE char *anywhere = mem_printf("/schemas/ids/%" PRIu32, id);
    AUTO_FREE char *query = mem_printf("%s?subject=", anywhere);
    AUTO_FREE char *path = path_with(query, subject, "");
    int64_t until_us = seen_us + (clock_steady_us() < registry->short_lag_until_us ? SHORT_LAG_US : LAG_US);
    for (struct backoff backoff = {FIRST_LAG_PAUSE_US, SHORT_LAG_US};;) {
        bool is_missing;
        json_t *bundle = fetch_bundle(registry, path, anywhere, &is_missing, err);
        if (!is_missing) return bundle;
        int64_t left_us = until_us - clock_steady_us();
        if (left_us <= 0) {
            if (backoff.delay_us) registry->short_lag_until_us = clock_steady_us() + SHORT_LAG_PERIOD_US;
            return NULL;
        }
        /* The next request reports a cancellation. */
        wait_sleep(registry->stopping, MIN(backoff_next_us(&backoff), left_us));
    }
}

json_t *registry_latest(struct registry *registry, const char *subject, struct error *err) {
    AUTO_FREE char *path = subject_path(subject, "/versions/latest");
    bool is_missing;
    return fetch_bundle(registry, path, NULL, &is_missing, err);
}

bool registry_register(struct registry *registry, const char *subject, const char *schema, uint32_t *id,
                       struct error *err) {
    AUTO_BUFFER struct buffer post = {0};
    buffer_append_text(&post, "{\"schema\":");
    json_append_string(&post, str_of(schema));
    buffer_append_char(&post, '}');
    /* The schema is looked up first, so that a read-only login works once someone else has registered it. */
    for (bool adds = false;; adds = true) {
        AUTO_FREE char *path = subject_path(subject, adds ? "/versions" : "");
        CLEANUP(response_free) struct response response = {0};
        if (!request(registry, path, buffer_text(&post), &response, err)) return false;
        if (!adds && is_not_found(&response)) continue;
        if (response.status == 409 || response.status == 422)
            return error_set(err, ERR_FATAL,
                             "the schema registry at %s refuses the sink's schema for subject '%s' (%.400s); change "
                             "the columns or the subject's compatibility level, or write to another topic",
                             registry->options.url, subject, message_of(&response));
        const json_t *number = json_object_get(response.json, "id");
        *id = (uint32_t)json_integer_value(number);
        return (response.status == 200 && json_is_integer(number)) || fail_unexpected(registry, path, &response, err);
    }
}

/* A client of the REST API of Confluent's schema registry. Any thread may use it; requests go one at a time. */
#pragma once

#include "engine/connector.h"

struct registry;
/* jansson.h cannot be included beside core/json/json_read.h, so no header here does. */
struct json_t;

/* Of a schema's text, in a registry or in a file. */
#define MAX_SCHEMA_SIZE (4 << 20)
/* NULL, with an ERR_DATA, for text that is not JSON. */
struct json_t *schema_json_parse(struct str text, struct error *err);

/* For the option `schema_registry`, an OPT_NODE. */
#define REGISTRY_OPTION_DOC                                                                                            \
    "For `avro`: the URL of a schema registry, or a mapping of `url`, `user`, `password` and `ca_file`."

/* From that option of binding->node. NULL after a diagnostic. It lives in binding->arena. */
struct registry *registry_bind(const struct connector_binding *binding);
/* For a connector that has no use for the option: false after a diagnostic, if it is set. */
bool registry_refuse(const struct connector_binding *binding);
/* Call it before any request. Requests are cancelled once `stopping` is set. */
void registry_open(struct registry *registry, const struct cancel *stopping);

/*
 * These return a bundle for avro_schema_parse, or NULL. The error is ERR_DATA when the registry says that it has no
 * such Avro schema, and ERR_TRANSIENT for any other failure.
 */
struct json_t *registry_latest(struct registry *registry, const char *subject, struct error *err);
/*
 * An id is unique only within a context, which the subject selects. A schema that is missing may not have reached this
 * replica yet, so it is waited for until some seconds after `seen_us`: when, on the steady clock, the id was in use.
 */
struct json_t *registry_schema(struct registry *registry, uint32_t id, struct str subject, int64_t seen_us,
                               struct error *err);

/* Finds the schema under the subject, or adds it there. ERR_FATAL when the registry refuses it. */
bool registry_register(struct registry *registry, const char *subject, const char *schema, uint32_t *id,
                       struct error *err);

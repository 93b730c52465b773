/* How to reach a cluster: the options that the source and the sink share, checked and turned into properties. */
#pragma once

#include "engine/connector.h"

#include <librdkafka/rdkafka.h>

/* Embed as an OPT_GROUP with .table = kafka_option_defs. */
struct kafka_options {
    struct snippet_list brokers;
    const char *event_hubs;
    const struct node *properties;
};
extern const struct option_def kafka_option_defs[];

/* Lists of these end with {0}. */
struct kafka_property {
    const char *name, *value;
};

struct kafka_settings {
    const char *owner;   /* "source 'clicks'" */
    const char *brokers; /* For messages, after kafka_scrub. */
    const char *hub;     /* The topic that an Event Hubs connection string names, or NULL. */
    bool is_event_hubs;
    struct kafka_property *properties;
    size_t property_count;
    const char **secrets;
    size_t secret_count;
};

/*
 * `kind` is "source" or "sink". `reserved` names the properties that the user may not set, each with the reason as
 * its value. NULL after a diagnostic.
 */
const struct kafka_settings *kafka_settings_bind(const struct connector_binding *binding, const char *kind,
                                                 const struct kafka_options *options,
                                                 const struct kafka_property *reserved);

struct kafka_client_spec {
    rd_kafka_type_t type;
    /* The user's properties override `defaults`, and `fixed` overrides both. Either may be NULL. */
    const struct kafka_property *defaults, *fixed;
    bool secondary;      /* It shares the user's properties with another client, which reports those without effect. */
    bool counts_fetches; /* For kafka_fetches. Open it only after another client has accepted the settings. */
};

rd_kafka_conf_t *kafka_settings_conf(const struct kafka_settings *settings, struct kafka_client_spec spec,
                                     struct error *err);
/* The user's or the preset's value, or NULL. */
const char *kafka_settings_get(const struct kafka_settings *settings, const char *name);
int64_t kafka_settings_number(const struct kafka_settings *settings, const char *name, int64_t fallback);

/* Whether the library would make such a client, TLS and the login aside. These two touch no file and no network. */
bool kafka_settings_agree(const struct kafka_settings *settings, struct kafka_client_spec spec);
/* False after a diagnostic that names the user's property. */
bool kafka_settings_check(const struct kafka_settings *settings, const struct connector_binding *binding,
                          struct kafka_client_spec spec);

/* Overwrites each of the secrets in `text`, which never grows. */
void kafka_scrub(char *text, const char *const *secrets, size_t secret_count);
/* NULL when Kafka takes `name` for a topic, else the rule that it breaks. */
const char *kafka_topic_name_fault(struct str name);

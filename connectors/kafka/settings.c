#include "connectors/kafka/settings.h"

#include "core/base/memory.h"
#include "core/text/suggest.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#define LONGEST_RECONNECT_MS 2000

const struct option_def kafka_option_defs[] = {
    {.name = "brokers",
     .type = OPT_LIST,
     .offset = offsetof(struct kafka_options, brokers),
     .doc = "Brokers to start from, as `host:port`. Required unless `event_hubs` is given."},
    {.name = "event_hubs",
     .type = OPT_STRING,
     .offset = offsetof(struct kafka_options, event_hubs),
     .secret = true,
     .doc = "An Azure Event Hubs connection string. It sets the broker, the login and the time-outs, and its "
            "`EntityPath` is the default topic."},
    {.name = "properties",
     .type = OPT_MAP,
     .offset = offsetof(struct kafka_options, properties),
     .doc = "Properties for librdkafka, such as `security.protocol` and `sasl.username`."},
    {0},
};

static const struct kafka_property common_defaults[] = {
    {"client.id", "weir"},
    {"socket.nagle.disable", "true"},
    {"socket.keepalive.enable", "true"},
    {"log.thread.name", "false"},
    {0},
};

static const struct kafka_property always_reserved[] = {
    {"bootstrap.servers", "use the option 'brokers'"},
    {"metadata.broker.list", "use the option 'brokers'"},
    {"log.queue", "weir writes the log"},
    {"enabled_events", "weir serves the client's events"},
    {0},
};

/* Azure cuts a connection that is idle for 240 seconds, without telling either side. */
static const struct kafka_property event_hubs_preset[] = {
    {"security.protocol", "SASL_SSL"}, {"sasl.mechanism", "PLAIN"},           {"sasl.username", "$ConnectionString"},
    {"metadata.max.age.ms", "180000"}, {"connections.max.idle.ms", "180000"}, {0},
};

/* Parts of the names of properties whose values are secret. */
static const char *const secret_words[] = {"password",           "secret", "passphrase", "key.pem", "jaas",
                                           "oauthbearer.config", NULL};
/* The same of those with which making a client reads files, runs kinit or asks for a token. */
static const char *const io_words[] = {"security.", "ssl.", "sasl.", "https.", "plugin.", NULL};

static void add_property(struct kafka_settings *settings, struct arena *arena, const char *name, const char *value) {
    ARENA_PUSH(arena, settings->properties, settings->property_count, (struct kafka_property){name, value});
}

static void add_secret(struct kafka_settings *settings, struct arena *arena, const char *secret) {
    if (secret && *secret) ARENA_PUSH(arena, settings->secrets, settings->secret_count, secret);
}

void kafka_scrub(char *text, const char *const *secrets, size_t secret_count) {
    for (size_t i = 0; i < secret_count; i++) {
        size_t length = strlen(secrets[i]), stars = MIN(length, (size_t)3);
        for (char *at = text; (at = strstr(at, secrets[i])); at += stars) {
            memset(at, '*', stars);
            memmove(at + stars, at + length, strlen(at + length) + 1);
        }
    }
}

const char *kafka_topic_name_fault(struct str name) {
    if (name.length == 0 || name.length > 249) return "a topic's name has 1 to 249 characters";
    if (str_equal(name, STR(".")) || str_equal(name, STR(".."))) return "a topic cannot be named '.' or '..'";
    for (size_t i = 0; i < name.length; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        if (byte > 127 || !(isalnum(byte) || byte == '.' || byte == '_' || byte == '-'))
            return "a topic's name holds only ASCII letters, digits, '.', '_' and '-'";
    }
    return NULL;
}

/* One value of "Key=value;Key=value", or NULL. */
static const char *connection_string_field(const char *text, const char *key, struct arena *arena) {
    size_t key_length = strlen(key);
    while (*text) {
        text += strspn(text, "; ");
        size_t length = strcspn(text, ";");
        if (length > key_length && strncasecmp(text, key, key_length) == 0 && text[key_length] == '=')
            return arena_strndup(arena, text + key_length + 1, length - key_length - 1);
        text += length;
    }
    return NULL;
}

static bool bind_event_hubs(struct kafka_settings *settings, const struct connector_binding *binding,
                            const char *text) {
    struct arena *arena = binding->arena;
    const char *endpoint = connection_string_field(text, "Endpoint", arena);
    const char *key = connection_string_field(text, "SharedAccessKey", arena);
    const char *signature = connection_string_field(text, "SharedAccessSignature", arena);
    const char *host = endpoint && strncasecmp(endpoint, "sb://", 5) == 0 ? endpoint + 5 : "";
    int host_length = (int)strcspn(host, ":/");
    if (host_length == 0 || (!key && !signature))
        return diagnose(binding->diagnostics, node_pos(binding->node, "event_hubs"),
                        "event_hubs is not a connection string; copy one from the portal's shared access policies, "
                        "of the form Endpoint=sb://NAMESPACE.servicebus.windows.net/;SharedAccessKeyName=...;"
                        "SharedAccessKey=...");
    add_secret(settings, arena, text);
    add_secret(settings, arena, key);
    add_secret(settings, arena, signature);
    settings->brokers = arena_printf(arena, "%.*s:9093", host_length, host);
    settings->is_event_hubs = true;
    settings->hub = connection_string_field(text, "EntityPath", arena);
    for (const struct kafka_property *preset = event_hubs_preset; preset->name; preset++)
        add_property(settings, arena, preset->name, preset->value);
    add_property(settings, arena, "sasl.password", text);
    return true;
}

static void bind_brokers(struct kafka_settings *settings, const struct connector_binding *binding,
                         struct snippet_list brokers) {
    const struct node *node = node_get(binding->node, "brokers");
    struct buffer joined = {.arena = binding->arena};
    for (size_t i = 0; i < brokers.count; i++) {
        buffer_printf(&joined, "%s%s", i ? "," : "", brokers.items[i].text);
        if (node && (node->secret || (node->kind == NODE_LIST && i < node->count && node->entries[i].value->secret)))
            add_secret(settings, binding->arena, brokers.items[i].text);
    }
    settings->brokers = buffer_text(&joined);
}

static const char *reserved_reason(const struct kafka_property *reserved, const char *name) {
    if (strncmp(name, "topic.", 6) == 0) name += 6; /* librdkafka takes topic properties under this prefix too. */
    for (; reserved->name; reserved++)
        if (strcmp(reserved->name, name) == 0) return reserved->value;
    return NULL;
}

static bool diagnose_unknown_property(struct diagnostics *diagnostics, const struct node *key, const char *reason) {
    const char *name = key->scalar.text;
    if (!strstr(reason, "No such")) return diagnose(diagnostics, key->pos, "property '%s': %s", name, reason);
    if (strncmp(name, "kafka.", 6) == 0)
        return diagnose(diagnostics, key->pos, "unknown property '%s'; leave out Spark's prefix 'kafka.'", name);

    /* The library's dump leaves out properties without a default, such as these. */
    static const char *const unset[] = {
        "sasl.username",    "sasl.password",   "sasl.mechanism",           "ssl.key.location",
        "ssl.key.password", "ssl.ca.location", "ssl.certificate.location",
    };
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(unset); i++) suggestion_offer(&suggestion, unset[i]);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    size_t count = 0;
    const char **dump = rd_kafka_conf_dump(conf, &count);
    for (size_t i = 0; i < count; i += 2) suggestion_offer(&suggestion, dump[i]);
    diagnose(diagnostics, key->pos, "librdkafka %s has no property '%s'%s", rd_kafka_version_str(), name,
             suggestion_hint(&suggestion));
    rd_kafka_conf_dump_free(dump, count);
    rd_kafka_conf_destroy(conf);
    return false;
}

static bool contains_any(const char *name, const char *const *words) {
    while (*words && !strstr(name, *words)) words++;
    return *words != NULL;
}

static bool bind_property(struct kafka_settings *settings, const struct connector_binding *binding,
                          struct node_entry entry, const struct kafka_property *reserved) {
    const char *name = entry.key->scalar.text;
    const char *value = entry.value->scalar.text ? entry.value->scalar.text : "";
    const char *reason = reserved_reason(always_reserved, name);
    if (!reason) reason = reserved_reason(reserved, name);
    if (reason) return diagnose(binding->diagnostics, entry.key->pos, "property '%s' cannot be set: %s", name, reason);
    bool secret = entry.value->secret || contains_any(name, secret_words);
    if (secret) add_secret(settings, binding->arena, value);
    add_property(settings, binding->arena, name, value);

    char problem[512] = "";
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, name, value, problem, sizeof problem);
    rd_kafka_conf_destroy(conf);
    if (result == RD_KAFKA_CONF_OK) return true;
    if (result == RD_KAFKA_CONF_UNKNOWN) return diagnose_unknown_property(binding->diagnostics, entry.key, problem);
    /* The library may quote a part of the value, which scrubbing would not find. */
    return diagnose(binding->diagnostics, entry.value->pos, "property '%s': %s", name,
                    secret && !strstr(name, "jaas") ? "librdkafka does not accept this value" : problem);
}

const struct kafka_settings *kafka_settings_bind(const struct connector_binding *binding, const char *kind,
                                                 const struct kafka_options *options,
                                                 const struct kafka_property *reserved) {
    struct kafka_settings *settings = ARENA_NEW(binding->arena, struct kafka_settings);
    settings->owner = arena_printf(binding->arena, "%s '%s'", kind, binding->name);
    bool good = !options->event_hubs || bind_event_hubs(settings, binding, options->event_hubs);
    if (options->brokers.count) bind_brokers(settings, binding, options->brokers);
    if (good && !settings->brokers)
        good = diagnose(binding->diagnostics, node_pos(binding->node, "brokers"),
                        "%s needs 'brokers', such as localhost:9092", settings->owner);
    for (size_t i = 0; options->properties && i < options->properties->count; i++)
        good &= bind_property(settings, binding, options->properties->entries[i], reserved);
    /* Sources and sinks both request metadata through a plain consumer. */
    return good && kafka_settings_check(settings, binding, (struct kafka_client_spec){RD_KAFKA_CONSUMER}) ? settings
                                                                                                          : NULL;
}

const char *kafka_settings_get(const struct kafka_settings *settings, const char *name) {
    for (size_t i = settings->property_count; i-- > 0;)
        if (strcmp(settings->properties[i].name, name) == 0) return settings->properties[i].value;
    return NULL;
}

int64_t kafka_settings_number(const struct kafka_settings *settings, const char *name, int64_t fallback) {
    const char *text = kafka_settings_get(settings, name);
    return text ? strtoll(text, NULL, 0) : fallback;
}

static bool set_property(rd_kafka_conf_t *conf, struct kafka_property property, struct error *err) {
    char problem[512];
    if (rd_kafka_conf_set(conf, property.name, property.value, problem, sizeof problem) == RD_KAFKA_CONF_OK)
        return true;
    return error_set(err, ERR_CONFIG, "property '%s': %s", property.name, problem);
}

static bool set_properties(rd_kafka_conf_t *conf, const struct kafka_property *properties, struct error *err) {
    for (; properties && properties->name; properties++)
        if (!set_property(conf, *properties, err)) return false;
    return true;
}

rd_kafka_conf_t *kafka_settings_conf(const struct kafka_settings *settings, struct kafka_client_spec spec,
                                     struct error *err) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    AUTO_FREE char *reconnect_ms =
        mem_printf("%" PRId64, MAX(LONGEST_RECONNECT_MS, kafka_settings_number(settings, "reconnect.backoff.ms", 0)));
    bool good = set_properties(conf, common_defaults, err) && set_properties(conf, spec.defaults, err) &&
                set_property(conf, (struct kafka_property){"reconnect.backoff.max.ms", reconnect_ms}, err) &&
                set_property(conf, (struct kafka_property){"bootstrap.servers", settings->brokers}, err);
    for (size_t i = 0; good && i < settings->property_count; i++)
        good = set_property(conf, settings->properties[i], err);
    if (good && set_properties(conf, spec.fixed, err)) return conf;
    kafka_scrub(err->message, settings->secrets, settings->secret_count);
    rd_kafka_conf_destroy(conf);
    return NULL;
}

/*
 * The library compares properties with each other only when it makes a client, so this makes one that has no brokers,
 * and without the property `omitted`. Returns the library's objection, or "".
 */
static const char *objection(const struct kafka_settings *settings, const char *omitted, struct kafka_client_spec spec,
                             struct arena *arena) {
    struct kafka_settings offline = {.brokers = ""};
    for (const struct kafka_property *property = settings->properties;
         property && property < settings->properties + settings->property_count; property++)
        if (!contains_any(property->name, io_words) && strcmp(property->name, omitted) != 0)
            add_property(&offline, arena, property->name, property->value);
    if (!offline.property_count) return "";
    struct error *err = ARENA_NEW(arena, struct error);
    rd_kafka_conf_t *conf = kafka_settings_conf(&offline, spec, err);
    if (!conf) return err->message;
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_t *handle = rd_kafka_new(spec.type, conf, err->message, sizeof err->message);
    if (!handle) {
        rd_kafka_conf_destroy(conf);
        return err->message;
    }
    rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    return "";
}

bool kafka_settings_agree(const struct kafka_settings *settings, struct kafka_client_spec spec) {
    AUTO_ARENA struct arena *arena = arena_new();
    return !*objection(settings, "", spec, arena);
}

bool kafka_settings_check(const struct kafka_settings *settings, const struct connector_binding *binding,
                          struct kafka_client_spec spec) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *problem = objection(settings, "", spec, arena), *hint = "";
    if (!*problem) return true;
    for (const struct kafka_property *ours = spec.defaults; ours && ours->name; ours++)
        if (strstr(problem, ours->name) && !kafka_settings_get(settings, ours->name))
            hint = arena_printf(arena, "; unless it is given, weir sets %s to %s", ours->name, ours->value);
    for (const struct kafka_property *ours = spec.fixed; ours && ours->name; ours++)
        if (strstr(problem, "idempotence") && strcmp(ours->name, "transactional.id") == 0)
            hint = "; delivery: exactly_once needs idempotence, so leave this property out, or set delivery: "
                   "at_least_once";

    /* The library names properties by any of their aliases. The user's is the one without which it says otherwise. */
    const struct node *properties = node_get(binding->node, "properties");
    for (size_t i = 0; properties && i < properties->count; i++) {
        const struct node *key = properties->entries[i].key;
        if (strcmp(problem, objection(settings, key->scalar.text, spec, arena)) != 0)
            return diagnose(binding->diagnostics, key->pos, "property '%s': %s%s", key->scalar.text, problem, hint);
    }
    return diagnose(binding->diagnostics, node_pos(binding->node, "properties"), "properties: %s%s", problem, hint);
}

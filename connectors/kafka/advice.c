#include "connectors/kafka/advice.h"

#include "connectors/kafka/workarounds.h"

#include <strings.h>

static const char *mechanism_of(const struct kafka_settings *settings) {
    const char *mechanism = kafka_settings_get(settings, "sasl.mechanisms");
    if (!mechanism) mechanism = kafka_settings_get(settings, "sasl.mechanism");
    return mechanism ? mechanism : "GSSAPI";
}

static const char *refused_login(const struct kafka_settings *settings, struct arena *arena) {
    const char *mechanism = mechanism_of(settings), *credentials = "check sasl.username and sasl.password";
    if (settings->is_event_hubs) return "check the connection string in event_hubs";
    if (strncmp(mechanism, "SCRAM", 5) == 0) return workaround_scram_advice(arena, credentials);
    return strcmp(mechanism, "PLAIN") == 0 ? credentials : "check the sasl properties";
}

static const char *missing_mechanism(const struct kafka_settings *settings, struct arena *arena) {
    const char *advice = "check sasl.mechanism";
    return strcmp(mechanism_of(settings), "GSSAPI") == 0 ? workaround_gssapi_advice(arena, advice) : advice;
}

static const char *protocol_name(bool sasl, bool tls) {
    if (sasl) return tls ? "SASL_SSL" : "SASL_PLAINTEXT";
    return tls ? "SSL" : "PLAINTEXT";
}

static const char *other_protocol(struct arena *arena, const char *used, const char *listener, const char *wanted) {
    return arena_printf(arena, "security.protocol is %s: if this port %s, set it to %s", used, listener, wanted);
}

struct kafka_advice *kafka_advice_list(const struct kafka_settings *settings, struct arena *arena) {
    const char *given = kafka_settings_get(settings, "security.protocol");
    bool sasl = given && strncasecmp(given, "sasl", 4) == 0, tls = given && strcasestr(given, "ssl");
    const char *used = protocol_name(sasl, tls);
    const char *wants_tls = other_protocol(arena, used, "expects TLS", protocol_name(sasl, true));
    const char *wants_no_tls = other_protocol(arena, used, "has no TLS", protocol_name(sasl, false));
    const char *wants_login = other_protocol(arena, used, "expects a login", protocol_name(true, tls));
    const char *wants_no_login = other_protocol(arena, used, "takes no SASL login", protocol_name(false, tls));
    const char *wants_certificate = "the broker wants a client certificate that it trusts: check "
                                    "ssl.certificate.location and ssl.key.location";
    const char *wants_trust = "ssl.ca.location has to hold the CA of the broker's certificate, which also has to be in "
                              "date, and made for this host name";

    /*
     * The first symptom that matches decides, even if it has no remedy. librdkafka writes "SSL handshake failed" and
     * its own hints only if it had to wait for the broker's answer, so no symptom or remedy may rest on those.
     */
    const struct kafka_advice list[] = {
        {"SaslAuthenticateRequest failed", NULL}, /* The connection broke before the broker had answered. */
        {"SASL authentication error", refused_login(settings, arena)},
        {"Unsupported SASL mechanism", "set sasl.mechanism to one of those"},
        {"not valid in current SASL state", wants_no_login},
        {"not supported by broker", sasl ? missing_mechanism(settings, arena) : NULL},
        {"certificate verify failed", wants_trust},
        {"alert bad certificate", wants_certificate},
        {"alert certificate", wants_certificate},
        {"alert unknown ca", wants_certificate},
        {"in state SSL_HANDSHAKE", wants_no_tls, .is_guess = true},
        {"Invalid response size 3525", tls ? NULL : wants_tls}, /* The first bytes of a TLS alert, as a number. */
        {"Invalid response size", "if this is a port of Kafka's, raise the property receive.message.max.bytes"},
        {"in state APIVERSION_QUERY", tls ? NULL : wants_tls, .is_guess = true},
        {"in state UP", sasl ? NULL : wants_login, .is_guess = true},
        {0},
    };
    return arena_copy(arena, list, sizeof list);
}

struct kafka_advice *kafka_advice_find(struct kafka_advice *list, const char *message) {
    for (; list->symptom; list++) {
        if (!strstr(message, list->symptom)) continue;
        bool is_slow = strstr(message, "timed out") || strstr(message, "Timed out");
        return list->remedy && !(list->is_guess && is_slow) ? list : NULL;
    }
    return NULL;
}

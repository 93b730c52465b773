#include "connectors/kafka/workarounds.h"

/* Of the library that is loaded, which may be newer than its header. */
static bool is_before(int major, int minor, int patch) {
    return rd_kafka_version() < (major << 24 | minor << 16 | patch << 8);
}

/* From 2.2: a broker's thread that finds the queue full sleeps for this property, which is a second by default. */
struct kafka_property workaround_queue_backoff(void) {
    return (struct kafka_property){is_before(2, 2, 0) ? NULL : "fetch.queue.backoff.ms", "10"};
}

/*
 * Before 2.2: that sleep always takes a second, and room in the queue does not end it. Setting the credentials, here to
 * what they are, is the one call that wakes the thread without a request.
 */
void workaround_wake_brokers(rd_kafka_t *handle, const struct kafka_settings *settings) {
    if (!is_before(2, 2, 0)) return;
    const char *user = kafka_settings_get(settings, "sasl.username");
    const char *password = kafka_settings_get(settings, "sasl.password");
    rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(handle, user ? user : "", password ? password : ""));
}

/*
 * Seen in 2.0: a failing rd_kafka_new frees the interceptors of the caller's configuration, and destroying that would
 * free them again. So it is leaked, which takes a certificate that goes bad between the opening of two clients.
 */
void workaround_free_refused_conf(rd_kafka_conf_t *conf, bool has_interceptor) {
    if (!has_interceptor) rd_kafka_conf_destroy(conf);
}

/*
 * From 2.10: a client bootstraps again after an outage, and a step of a transaction then waits for ever for a
 * coordinator that has left the metadata. A producer whose step fails is replaced anyway, so it need not bootstrap.
 */
struct kafka_property workaround_no_rebootstrap(void) {
    return (struct kafka_property){is_before(2, 10, 0) ? NULL : "metadata.recovery.strategy", "none"};
}

/* From 2.1 to 2.13.0: the position steps over the event's offset, although the next record will have that offset. */
int64_t workaround_position_after(const rd_kafka_message_t *event) { return event->offset + 1; }

/* Before 2.12: the library frees the headers itself if choosing a partition fails. These errors come earlier. */
bool workaround_owns_headers(rd_kafka_resp_err_t error) {
    return error == RD_KAFKA_RESP_ERR__QUEUE_FULL || error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
           error == RD_KAFKA_RESP_ERR__STATE || error == RD_KAFKA_RESP_ERR__FATAL;
}

/* Before 2.6.1. */
const char *workaround_scram_advice(struct arena *arena, const char *fallback) {
    if (!is_before(2, 6, 1)) return fallback;
    return arena_printf(arena,
                        "Kafka 4 refuses every SCRAM login from librdkafka %s, and needs 2.6.1 or later; with older "
                        "brokers, %s",
                        rd_kafka_version_str(), fallback);
}

/* Before 2.11. */
const char *workaround_gssapi_advice(struct arena *arena, const char *fallback) {
    if (!is_before(2, 11, 0)) return fallback;
    return arena_printf(arena, "librdkafka %s cannot use GSSAPI with Kafka 4.0.0, which needs 2.11.0 or later",
                        rd_kafka_version_str());
}

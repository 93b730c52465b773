/*
 * One librdkafka handle. Several of the library's calls can outlive their time-outs, and destroying a handle can hang,
 * so those are background calls, which the client's owner can abandon. A client runs one such call at a time.
 */
#pragma once

#include "connectors/kafka/settings.h"

/* What a background call passes to the library as its time-out. */
#define KAFKA_CALL_TIMEOUT_MS 10000

struct kafka_client;

/* Connects in the background: a broker that is down is no failure. */
struct kafka_client *kafka_client_open(const struct kafka_settings *settings, const struct connector_context *context,
                                       struct kafka_client_spec spec, struct error *err);
/* Returns within half a second. The caller has given back every message and queue of the handle. */
void kafka_client_close(struct kafka_client *client);

rd_kafka_t *kafka_handle(const struct kafka_client *client);
/* The client owns it, and gives the same pointer for the same name. */
rd_kafka_topic_t *kafka_topic(struct kafka_client *client, const char *name);

/* With `counts_fetches`: the answers to its fetches so far. */
struct kafka_fetches {
    size_t count, bytes; /* Packed. */
    size_t brokers;
    int64_t round_trip_us; /* The shortest of any request, since a fetch may wait for records. 0 before the first. */
};
struct kafka_fetches kafka_fetches(struct kafka_client *client);

/* For a producer: why the first message that failed did, and its topic. Failures show once the handle is polled. */
rd_kafka_resp_err_t kafka_delivery_error(struct kafka_client *client, const char **topic);

/* Messages to one topic that failed as invalid, or as too large. One message fails all that travel with it. */
struct refused_messages {
    rd_kafka_resp_err_t error; /* 0 for none. */
    char topic[256];
    int64_t count, total_size, smallest_size; /* Each message's opaque pointer is its size. */
    bool has_keyless;
};
/* For a producer: the first such failure, with the later ones like it. */
struct refused_messages kafka_refused_messages(struct kafka_client *client);

/* The client's owner may be gone before a call returns, so all that the call touches lives in `arena`. */
typedef void kafka_call(rd_kafka_t *handle, struct arena *arena, void *argument);

bool kafka_call_is_running(struct kafka_client *client);
/* The arena for the next call, emptied. No call may be running. */
struct arena *kafka_call_prepare(struct kafka_client *client);
void kafka_call_start(struct kafka_client *client, kafka_call *function, void *argument);
/*
 * Waits until no call is running. Fails with ERR_CANCELLED when the pipeline is stopping, and with ERR_TRANSIENT when
 * the call is overdue, or takes over a second while connections fail. The call then runs on.
 */
bool kafka_call_await(struct kafka_client *client, struct error *err);

/*
 * Whether the client is kept out until somebody acts, unlike in an outage: its login, its TLS settings or its protocol
 * are refused, or it lacks a permission. It stays so until the cluster answers.
 */
bool kafka_is_refused(struct kafka_client *client);
/* If `error`, the brokers' answer, says that a permission is missing: marks the client as refused, and returns true. */
bool kafka_note_denial(struct kafka_client *client, rd_kafka_resp_err_t error);

static inline bool kafka_error_is_denial(rd_kafka_resp_err_t error) {
    return error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
           error == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
           error == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
}

/*
 * Fails with `text`, and for ERR_TRANSIENT with the last failure in the library's log, both without secrets. Nobody
 * watches an `available_now` run, so there ERR_TRANSIENT becomes ERR_FATAL if the client is refused.
 */
PRINTF_LIKE(4)
bool kafka_fail(struct kafka_client *client, struct error *err, enum error_kind kind, const char *format, ...);
/* Fails with ERR_TRANSIENT: the cluster did not answer. `reason` serves when the library gave no better one. */
bool kafka_unreachable(struct kafka_client *client, struct error *err, const char *reason);
/* The library has found a fault in the TLS or SASL settings that no error of this client has named yet. */
bool kafka_has_new_advice(struct kafka_client *client);
/* The cluster has answered, so earlier failures explain nothing any more. */
void kafka_answered(struct kafka_client *client);

/* Limits how often a lasting condition is logged: at once, and then once a minute. Zeroed, it is due. */
struct reminder {
    int64_t next_us;
};
bool reminder_due(struct reminder *reminder);

/* Every workaround for a version of librdkafka. Delete each when the oldest supported version is past its range. */
#pragma once

#include "connectors/kafka/settings.h"

/* These two give a property without a name, which ends a list, where the library does not have it. */
struct kafka_property workaround_queue_backoff(void);
struct kafka_property workaround_no_rebootstrap(void);
/* For a consumer whose queue may have been full, and has room again. */
void workaround_wake_brokers(rd_kafka_t *handle, const struct kafka_settings *settings);
/* How far an error or an end-of-partition event may have moved what rd_kafka_position returns. */
int64_t workaround_position_after(const rd_kafka_message_t *event);
/* Whether the caller of rd_kafka_producev is sure to own its headers still, after this error. */
bool workaround_owns_headers(rd_kafka_resp_err_t error);
/* For a configuration that rd_kafka_new has refused. */
void workaround_free_refused_conf(rd_kafka_conf_t *conf, bool has_interceptor);
/* Advice for a failed login if the library is too old for the SASL mechanism; otherwise `fallback`. */
const char *workaround_scram_advice(struct arena *arena, const char *fallback);
const char *workaround_gssapi_advice(struct arena *arena, const char *fallback);

/* What to do about a connection that fails over TLS or SASL. librdkafka tells the causes apart only in its log. */
#pragma once

#include "connectors/kafka/settings.h"

struct kafka_advice {
    const char *symptom; /* A part of the library's message. */
    const char *remedy;
    bool is_guess;     /* The broker only hung up, as it also does when it stops or finds a connection idle. */
    bool was_reported; /* Set by the client, once an error has carried the remedy. */
};

/* Ends with {0}, and keeps no pointer into `settings`. */
struct kafka_advice *kafka_advice_list(const struct kafka_settings *settings, struct arena *arena);
/* The entry for one of the library's messages, or NULL. */
struct kafka_advice *kafka_advice_find(struct kafka_advice *list, const char *message);

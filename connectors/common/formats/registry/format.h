/* For a format in Confluent's wire format: each message is a zero byte, a schema id in four bytes, and the value. */
#pragma once

#include "engine/connector.h"

#include <endian.h>

struct decoder;
struct encoder;
struct record_set;

struct registry_format {
    /* As decode_messages. */
    bool (*decode)(const struct record_set *set, struct batch **batch, struct error *err);
    /*
     * While the decoder has no columns: notes the latest schema of the topic's subject, if there is one, ahead of any
     * other. Sets `*has_change` if the decoder has met a schema change. Nothing may be decoding.
     */
    bool (*fetch_schema)(const struct decoder *decoder, const char *topic, bool *has_change, struct error *err);

    /* Call it before the two below. It forgets the ids that the registry gave. */
    void (*open_encoder)(const struct encoder *encoder, const struct cancel *stopping);
    /* Any thread: the schema id for `topic`. The first call registers the schema; ERR_FATAL if that is refused. */
    bool (*register_schema)(const struct encoder *encoder, struct str topic, uint32_t *id, struct error *err);
    /* Any thread: the columns of the latest schema for those values, or NULL on failure. */
    const struct type *(*latest_schema)(const struct encoder *encoder, struct str topic, struct arena *arena,
                                        struct error *err);
};

/* The format's `encode` leaves room for the id. */
static inline void registry_set_id(char *message, uint32_t id) {
    id = htobe32(id);
    memcpy(message + 1, &id, sizeof id);
}

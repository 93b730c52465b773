/* Rows as the messages that the sink will send, in the form in which they are spooled. */
#pragma once

#include "connectors/common/formats/encoder.h"

struct message_options {
    const char *topic;
    struct snippet topic_column, key, tombstone_when;
    const struct node *headers, *schema_registry;
    struct option_choice format;
};
extern const struct option_def message_option_defs[];

struct header_expr {
    const char *name;
    const struct expr *value;
};

struct message_maker {
    const char *topic; /* NULL when `topic_column` says. */
    size_t topic_column;
    struct value_maker *values;
    bool is_json;
    const struct expr *key, *tombstone_when; /* Either may be NULL. */
    struct header_expr *headers;
    size_t header_count;
    const struct expr *header_list; /* In place of `headers`. */
};

/* What the topic takes. A row beyond it is rejected, since a committed batch that cannot be sent holds all after it. */
struct message_limits {
    int64_t max_size;
    bool size_is_inferred; /* `max_size` is just below a message that the brokers refused. */
    bool needs_key;
};

/* False after a diagnostic. */
bool message_maker_bind(struct message_maker *maker, const struct connector_binding *binding,
                        const struct message_options *options, const char *default_topic);
/*
 * Any thread: appends a message for each row to `out`, or rejects the row. It fails when a schema registry does. With
 * `*must_split` it has done nothing, since the rows' keys and headers are too large together.
 */
bool messages_make(const struct message_maker *maker, struct message_limits limits, struct piece *piece,
                   const struct batch *batch, struct buffer *out, bool *must_split);

/* Views of spooled bytes, with NULL `data` for null. */
struct message {
    struct str topic; /* Null for the sink's own. */
    struct str key, value;
    struct str headers; /* For message_next_field: a name and a value for each. */
};

/* Kafka's framing of a batch of one record, rounded up. */
#define RECORD_OVERHEAD 128

/* Without that framing. Kafka's varints have one bit less room than ours, so headers are counted with a margin. */
static inline int64_t message_size(const struct message *message) {
    size_t headers = message->headers.length;
    return (int64_t)(message->key.length + message->value.length + headers + headers / 32);
}
/* Why the message is beyond the limits, or NULL. */
const char *message_breach(const struct message *message, struct message_limits limits, struct arena *arena);
/* For `rejects`, when the row itself is no longer at hand: a JSON value, or else the key and the value in base64. */
struct str message_as_json(const struct message_maker *maker, const struct message *message, struct arena *arena);

/* These take from the front of `*bytes`. */
struct message message_next(struct str *bytes);
struct str message_next_field(struct str *bytes);

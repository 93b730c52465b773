/* A message holds what a file with the same bytes would: any number of records, perhaps compressed. */
#pragma once

#include "connectors/common/formats/format.h"

/* Records in the order of their messages. Each array has `count` items. */
struct message_records {
    struct str *texts;     /* For decode_message_records. NULL `data` for a null message. */
    struct str *originals; /* For rejects: read as a message, each gives its record again. */
    const char **failures;
    uint32_t *messages; /* The number of the message that each is from. */
    size_t count, capacity;
};

/*
 * Frames the first of `messages`, and as many more as make about a batch. Returns how many those are. A null message
 * has one record, and so has each of Avro's.
 */
uint32_t frame_messages(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                        const struct str *messages, uint32_t count, struct message_records *records);
/* As decode_messages, for some of their `texts`. It adds to `failures`. Not for Avro. */
struct batch *decode_message_records(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                                     const struct str *texts, uint32_t count, const char **failures);

/* JSON without the zero byte and the schema's id that Confluent's serializer puts before it. */
struct str without_confluent_header(struct str message);

/* A message holds what a file with the same bytes would: any number of records, perhaps compressed. */
#pragma once

#include "connectors/common/formats/decoder.h"

/* Records in the order of their messages. Each array has `count` items. */
struct message_records {
    struct str *texts;     /* For decode_messages. NULL `data` for a null message. */
    struct str *originals; /* For rejects: read as a message, each gives its record again. */
    const char **failures;
    uint32_t *messages; /* The number of the message that each is from. */
    size_t count, capacity;
};

/*
 * Frames the first of `messages`, and as many more as make about a batch. Returns how many those are, or 0 on failure.
 * A null message has one record, and so has each message of a format without `records`.
 */
uint32_t frame_messages(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                        const struct str *messages, uint32_t count, struct message_records *records, struct error *err);
/*
 * Decodes `texts` that `are_framed` by frame_messages, or else messages of one record each. The batch selects those
 * that decoded, has no origin, and may hold views of the messages. It is NULL when they call for another schema: skip
 * them all. Bad data is never a failure, but a schema registry that does not answer is.
 */
bool decode_messages(struct record_set set, bool are_framed, struct batch **batch, struct error *err);

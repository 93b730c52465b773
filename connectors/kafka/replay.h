/* The `kafka` source's part in `weir replay` and `weir test`: replay input as records without keys or headers. */
#pragma once

#include "connectors/kafka/record.h"

/* Zeroed, there are none. */
struct replay_records {
    struct arena *arena;
    struct buffer records;
    size_t claimed; /* Bytes. */
};

/* Each line of a whole file is a value. Its topic is the file's path, and its offset the line's number. */
bool replay_records_open(struct replay_records *replay, const struct replay_item *items, size_t count,
                         struct error *err);
void replay_records_close(struct replay_records *replay);
/* `*work` is a buffer of records. */
enum claim replay_records_claim(struct replay_records *replay, struct piece *piece, void **work);

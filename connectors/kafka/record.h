/*
 * A fetched record as plain bytes, which can be moved and laid end to end. Copying lets each message go back to
 * librdkafka at once: one that is kept pins its whole fetch, and makes destroying the client hang.
 */
#pragma once

#include "connectors/kafka/partition.h"

/* The value, the key and the headers follow it. A header is two int32_t lengths, then its name and its value. */
struct record {
    struct partition *partition;
    int64_t offset, timestamp_ms;
    size_t size;                      /* With what follows; a multiple of 8. */
    int32_t value_length, key_length; /* -1 for null. */
    uint32_t header_count;
    int32_t timestamp_type; /* As Spark numbers them: 0 the producer's time, 1 the broker's, -1 none. */
};

/* Appends the message to `out`, and returns the copy, which moves when `out` grows. */
const struct record *record_append(struct buffer *out, struct partition *partition, const rd_kafka_message_t *message,
                                   bool with_headers);

/* Reads one header, of which the first is at record_headers, and returns where the next one is. */
const char *record_read_header(const char *at, struct str *name, struct str *value);

/* These have NULL `data` for null. */
static inline struct str record_bytes(const char *at, int32_t length) {
    return length < 0 ? (struct str){0} : (struct str){at, (size_t)length};
}
static inline struct str record_value(const struct record *record) {
    return record_bytes((const char *)(record + 1), record->value_length);
}
static inline struct str record_key(const struct record *record) {
    return record_bytes((const char *)(record + 1) + MAX(record->value_length, 0), record->key_length);
}
static inline const char *record_headers(const struct record *record) {
    return (const char *)(record + 1) + MAX(record->value_length, 0) + MAX(record->key_length, 0);
}

static inline const struct record *record_at(const struct buffer *records, size_t at) {
    return (const struct record *)(records->data + at);
}

/* The stamp is kept in checkpoints, so its formula stays. */
static inline struct fingerprint record_fingerprint(const struct record *record) {
    return (struct fingerprint){record->offset,
                                (uint64_t)record->timestamp_ms * 1000003 + (uint64_t)record->value_length};
}

#include "connectors/kafka/record.h"

static uint32_t append_headers(struct buffer *out, const rd_kafka_message_t *message) {
    rd_kafka_headers_t *headers = NULL;
    if (rd_kafka_message_headers(message, &headers)) return 0;
    uint32_t count = 0;
    const char *name = NULL;
    const void *value = NULL;
    for (size_t size = 0; !rd_kafka_header_get_all(headers, count, &name, &value, &size); count++) {
        int32_t lengths[2] = {(int32_t)strlen(name), value ? (int32_t)size : -1};
        buffer_append(out, lengths, sizeof lengths);
        buffer_append_text(out, name);
        if (value) buffer_append(out, value, size);
    }
    return count;
}

const struct record *record_append(struct buffer *out, struct partition *partition, const rd_kafka_message_t *message,
                                   bool with_headers) {
    rd_kafka_timestamp_type_t type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
    int64_t timestamp_ms = rd_kafka_message_timestamp(message, &type);
    size_t start = out->length;
    char *at = buffer_reserve(out, sizeof(struct record) + message->len + message->key_len) + sizeof(struct record);
    if (message->payload) at = bytes_put(at, message->payload, message->len);
    if (message->key) at = bytes_put(at, message->key, message->key_len);
    out->length = (size_t)(at - out->data);
    uint32_t header_count = with_headers ? append_headers(out, message) : 0;
    buffer_reserve(out, 8);
    out->length += -out->length % 8;

    struct record *record = (struct record *)(out->data + start);
    *record = (struct record){
        .partition = partition,
        .offset = message->offset,
        .timestamp_ms = timestamp_ms,
        .size = out->length - start,
        .value_length = message->payload ? (int32_t)message->len : -1,
        .key_length = message->key ? (int32_t)message->key_len : -1,
        .header_count = header_count,
        .timestamp_type = (int32_t)type - (int32_t)RD_KAFKA_TIMESTAMP_CREATE_TIME,
    };
    return record;
}

const char *record_read_header(const char *at, struct str *name, struct str *value) {
    int32_t lengths[2];
    memcpy(lengths, at, sizeof lengths);
    at += sizeof lengths;
    *name = record_bytes(at, lengths[0]);
    *value = record_bytes(at + name->length, lengths[1]);
    return at + name->length + value->length;
}

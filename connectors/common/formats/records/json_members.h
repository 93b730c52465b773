/* Steps through JSON records in place, without a copy. */
#pragma once

#include "connectors/common/formats/records/framing.h"
#include "core/json/json_scan.h"

/* The members of a valid object or array. */
struct json_members {
    struct json_scanner scanner;
    const char *at;
    char closer;
    bool closed;
    struct str key, value; /* `key` is unescaped. */
};

static inline struct json_members json_members_of(struct str value) {
    struct json_members members = {.scanner.end = value.data + value.length,
                                   .closer = value.data[0] == '{' ? '}' : ']'};
    members.at = json_scan_opening(&members.scanner, value.data, members.closer, &members.closed);
    return members;
}

static inline bool json_next_member(struct json_members *members, struct arena *arena) {
    if (members->closed) return false;
    const char *at = members->at;
    if (members->closer == '}') at = json_scan_key(&members->scanner, at, arena, &members->key);
    const char *end = json_skip_value(&members->scanner, at, 0);
    members->value = (struct str){at, (size_t)(end - at)};
    members->at = json_scan_separator(&members->scanner, end, members->closer, &members->closed);
    return true;
}

/* NULL `data` unless the record is one valid object. */
static inline struct str json_object_in(struct str record) {
    record = without_byte_order_mark(record);
    struct json_scanner scanner = {.end = record.data + record.length};
    const char *start = json_skip_space(&scanner, record.data);
    const char *end = *start == '{' ? json_skip_value(&scanner, start, 0) : NULL;
    if (!end || json_skip_space(&scanner, end) != scanner.end) return (struct str){0};
    return (struct str){start, (size_t)(end - start)};
}

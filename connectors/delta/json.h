/*
 * Members of an object that json_parse has checked. Users' own text gets into statistics and `commitInfo`, and Java's
 * writers let through what jansson refuses, such as half a surrogate pair where a text was cut.
 */
#pragma once

#include "core/json/json_read.h"
#include "core/text/number_text.h"

static inline bool json_is(struct str value, enum json_kind kind) {
    return value.length && json_kind_of(value) == kind;
}

/* Empty when it is missing. */
static inline struct str json_member(struct arena *arena, struct str object, const char *name) {
    struct str key, value;
    if (json_is(object, JSON_OBJECT))
        while (json_next(arena, &object, &key, &value))
            if (str_equal(key, str_of(name))) return value;
    return (struct str){0};
}

/* -1 when it is missing or negative. */
static inline int64_t json_member_count(struct arena *arena, struct str object, const char *name) {
    int64_t count;
    return int64_parse(json_member(arena, object, name), &count) && count >= 0 ? count : -1;
}

/* NULL when it is missing, or no string. */
static inline const char *json_member_text(struct arena *arena, struct str object, const char *name) {
    struct str value = json_member(arena, object, name);
    if (!json_is(value, JSON_STRING)) return NULL;
    struct str text = json_string_text(arena, value);
    return arena_strndup(arena, text.data, text.length);
}

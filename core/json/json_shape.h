/* What json_read.c and json_lockstep.c share: the reader, and the reading of one member's value. */
#pragma once

#include "core/json/json_keys.h"
#include "core/json/json_read.h"
#include "core/values/value_read.h"

/* One for each part of the type. */
struct shape {
    const struct type *type;
    const struct shape *parent;
    const char *name;
    unsigned depth;    /* Arrays and objects around it. */
    size_t item_bytes; /* ARRAY and MAP */
    struct shape *children;
    struct json_keys *keys; /* STRUCT */
    const struct value_rules *rules;
};

struct json_reader {
    struct json_scanner scanner;
    struct arena *arena;
    struct value_rules rules; /* The root's. */
    bool lenient;
    struct column_room *room, own_room;
    struct shape root;
    const char *start;          /* Of the last document. */
    enum json_outcome outcome;  /* Of the last document. */
    const struct shape *misfit; /* The innermost value that was not read, and its start. NULL for lack of room. */
    const char *misfit_at;
};

/* The value at `at` of `key`, in an object that goes to `row` of `column`. Returns its end, or NULL. */
const char *json_read_member(struct json_reader *reader, const struct shape *shape, const struct json_key *key,
                             const char *at, struct column *column, uint32_t row);
/* The work of json_read_many. On x86-64 it needs AVX2 and BMI2. */
void json_read_lockstep(struct json_reader *reader, const struct str *texts, const char *const *skip, uint32_t count,
                        struct column *column);

/*
 * Finds which field a key of an object names, for json_read.c. Records mostly repeat their keys in one order and one
 * spelling, so each key remembers its text and its successor, and a right guess costs one comparison.
 */
#pragma once

#include "core/json_scan.h"
#include "core/type.h"

#define JSON_NO_FIELD (-1)

struct json_key {
    char text[SCAN_PREFIX_MAX]; /* All from the comma to the value, as last seen: ` "id": `. */
    unsigned length;            /* Of `text`; above SCAN_PREFIX_MAX while there is none. */
    int field;                  /* Or JSON_NO_FIELD. */
    struct json_key *next;
    struct str name;
};

/* The keys of one STRUCT: its fields, and a bounded number of others that were met. */
struct json_keys {
    struct json_key start;    /* Precedes an object's first key. */
    struct json_key stranger; /* Stands for every unknown key that there was no room for. */
    struct json_key **slots;  /* A hash table. */
    size_t mask, count, limit;
    struct str *unknown; /* The names of the others, each with a NUL after it. */
    size_t unknown_count;
    struct arena *arena;
};

struct json_keys *json_keys_new(struct arena *arena, const struct type *type);

static inline bool json_key_matches(const struct json_key *key, const char *at) {
    return scan_prefix(at, key->text) >= key->length;
}

/* Mixes the name's length and its first and last eight bytes. It reads at least eight. */
static inline size_t json_key_hash(struct str name) {
    uint64_t bytes = name.length >= 8 ? word_load(name.data) * 31 + word_load(name.data + name.length - 8)
                                      : word_load(name.data) & ((UINT64_C(1) << 8 * name.length) - 1);
    return (size_t)(((bytes ^ bytes >> 29) + name.length) * UINT64_C(0x9e3779b97f4a7c15) >> 40);
}

/* After a wrong guess: the key at `at` if it is spelled as last time, else NULL. */
static inline struct json_key *json_keys_probe(const struct json_keys *keys, const char *at) {
    const char *quote = at + (*at == ' ');
    if (*quote != '"') return NULL;
    struct str name = {quote + 1, (size_t)(scan_string(quote + 1, '"', false) - quote - 1)};
    for (size_t slot = json_key_hash(name);; slot++) {
        struct json_key *key = keys->slots[slot & keys->mask];
        if (!key || json_key_matches(key, at)) return key;
    }
}

/* Reads the key at `at` in any spelling, and returns where its value starts. */
const char *json_keys_learn(struct json_keys *keys, struct json_scanner *scanner, const char *at,
                            struct json_key **found);

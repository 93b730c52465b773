/*
 * Finds which field a key of an object names, for json_read.c. Records mostly repeat their keys in one order and one
 * spelling, so each key remembers its text and its successor, and a right guess costs one comparison.
 */
#pragma once

#include "core/data/type.h"
#include "core/json/json_scan.h"
#include "core/time/usual_time.h"

#define JSON_NO_FIELD (-1)

#define JSON_SPELLING_MAX 64

/* The text between the comma and the value, as last seen: ` "id": `. Zeroed, it matches nothing. */
struct json_spelling {
    char text[JSON_SPELLING_MAX];
    uint64_t mask; /* A bit for each of its bytes. */
    size_t length;
};

struct json_key {
    struct json_spelling spelling;
    int field; /* Or JSON_NO_FIELD. */
    struct json_key *next;
    struct str name;
    size_t hash; /* Of the name. */
    /* For json_lockstep.c: */
    uint16_t *lanes; /* The records that have come to this key. */
    size_t lane_count;
    struct time_cache time_cache;
    const struct shape *skipped_shape; /* Of an unknown key whose values are objects. */
};

/* The keys of one STRUCT: its fields, and a bounded number of others that were met. */
struct json_keys {
    struct json_key start;    /* Precedes an object's first key. */
    struct json_key overflow; /* Stands for every unknown key that there was no room for. */
    struct json_key **slots;  /* A hash table. */
    size_t mask, count, limit;
    struct str *unknown; /* The names of the others, each with a NUL after it. */
    size_t unknown_count;
    struct arena *arena;
};

struct json_keys *json_keys_new(struct arena *arena, const struct type *type);

static ALWAYS_INLINE bool json_spelling_matches(const struct json_spelling *spelling, const char *at) {
    if (~scan_same(at, spelling->text) & (uint32_t)spelling->mask) return false;
    return LIKELY(spelling->length - 1 < 32) ||
           (spelling->length && !(~scan_same(at + 32, spelling->text + 32) & spelling->mask >> 32));
}

static inline bool json_key_matches(const struct json_key *key, const char *at) {
    return json_spelling_matches(&key->spelling, at);
}

/* Mixes the name's length and its first, middle and last eight bytes. It reads at least eight. */
static inline size_t json_key_hash(struct str name) {
    size_t span = MIN(name.length, 8); /* No branch, since the lengths of shuffled keys cannot be predicted. */
    uint64_t mask = ~(UINT64_MAX << 4 * span << 4 * span);
    size_t last = name.length - span;
    uint64_t bytes =
        (word_load(name.data) * 31 + word_load(name.data + last / 2) * 5 + word_load(name.data + last)) & mask;
    return (size_t)(((bytes ^ bytes >> 29) + name.length) * UINT64_C(0x9e3779b97f4a7c15) >> 40);
}

/* The key that most likely stands at `at`, or NULL. Only a match of its spelling makes that sure. */
static inline struct json_key *json_keys_guess(const struct json_keys *keys, const char *at) {
    if (*at == ' ') at++;
    if (*at != '"') return NULL;
    size_t hash = json_key_hash((struct str){at + 1, (size_t)(scan_string(at + 1, '"', false) - at - 1)});
    for (size_t slot = hash;; slot++) {
        struct json_key *key = keys->slots[slot & keys->mask];
        if (!key || key->hash == hash) return key;
    }
}

/* The key at `at` if it is spelled as last time, else NULL. */
static inline struct json_key *json_keys_probe(const struct json_keys *keys, const char *at) {
    const struct json_key *first = json_keys_guess(keys, at);
    /* Long names that differ only in their middle share a hash. */
    for (size_t slot = first ? first->hash : 0; first && keys->slots[slot & keys->mask]; slot++)
        if (json_key_matches(keys->slots[slot & keys->mask], at)) return keys->slots[slot & keys->mask];
    return NULL;
}

/* Reads the key at `at` in any spelling, and returns where its value starts. */
const char *json_keys_read(struct json_keys *keys, struct json_scanner *scanner, const char *at,
                           struct json_key **found);

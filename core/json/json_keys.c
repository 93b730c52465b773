#include "core/json/json_keys.h"

/* Objects that are really maps have ever new keys; remembering them all would only cost memory. */
#define UNKNOWN_KEYS_MAX 1024

static void key_init(struct json_keys *keys, struct json_key *key, struct str name, int field) {
    *key = (struct json_key){.field = field, .next = &keys->overflow, .name = name};
}

static struct json_key **find_slot(const struct json_keys *keys, struct str name) {
    for (size_t at = json_key_hash(name);; at++) {
        struct json_key **slot = &keys->slots[at & keys->mask];
        if (!*slot || str_equal((*slot)->name, name)) return slot;
    }
}

/* The table stays at most an eighth full, so that most probes end at their first slot. */
static void grow_table(struct json_keys *keys) {
    struct json_key **old = keys->slots;
    size_t old_size = old ? keys->mask + 1 : 0, size = MAX(old_size * 2, 256);
    keys->slots = ARENA_ARRAY(keys->arena, struct json_key *, size);
    keys->mask = size - 1;
    for (size_t i = 0; i < old_size; i++)
        if (old[i]) *find_slot(keys, old[i]->name) = old[i];
}

static struct json_key *add_key(struct json_keys *keys, struct str name, int field) {
    if (++keys->count * 8 > keys->mask) grow_table(keys);
    name.data = arena_strndup(keys->arena, name.data, name.length);
    if (field == JSON_NO_FIELD) ARENA_PUSH(keys->arena, keys->unknown, keys->unknown_count, name);
    struct json_key *key = arena_alloc(keys->arena, sizeof(*key));
    key_init(keys, key, name, field);
    key->hash = json_key_hash(name);
    return *find_slot(keys, name) = key;
}

struct json_keys *json_keys_new(struct arena *arena, const struct type *type) {
    struct json_keys *keys = ARENA_NEW(arena, struct json_keys);
    keys->arena = arena;
    keys->limit = type->field_count + UNKNOWN_KEYS_MAX;
    key_init(keys, &keys->start, STR(""), JSON_NO_FIELD);
    key_init(keys, &keys->overflow, STR(""), JSON_NO_FIELD);
    grow_table(keys);
    for (size_t i = 0; i < type->field_count; i++) add_key(keys, str_of(type->fields[i].name), (int)i);
    return keys;
}

/* Text with a line break is not kept: it could match across the end of a record. */
static void remember_text(struct json_key *key, const char *text, size_t length) {
    if (length > JSON_SPELLING_MAX || memchr(text, '\n', length) || memchr(text, '\r', length)) return;
    memcpy(key->spelling.text, text, length);
    key->spelling.mask = UINT64_MAX >> (64 - length);
    key->spelling.length = length;
}

const char *json_keys_read(struct json_keys *keys, struct json_scanner *scanner, const char *at,
                           struct json_key **found) {
    struct str name;
    const char *value = json_scan_key(scanner, at, keys->arena, &name);
    if (!value) return NULL;
    struct json_key *key = *find_slot(keys, name);
    if (!key && keys->count < keys->limit) key = add_key(keys, name, JSON_NO_FIELD);
    if (key) remember_text(key, at, (size_t)(value - at));
    *found = key ? key : &keys->overflow;
    return value;
}

/*
 * "merge k", the meaning and a key map to the time of expiry and the sequence. "merge x", that time, big-endian, and
 * the first key map to nothing, so that expiry reads only what is due. This is part of the checkpoint's format.
 */
#include "connectors/merge/history.h"

#include "core/clock.h"
#include "core/hash.h"
#include "core/row_codec.h"

#include <endian.h>

#define ENTRY_PREFIX "merge k"
#define EXPIRY_PREFIX "merge x"
#define NEVER INT64_MAX
#define KEYS_IN_A_STEP 256

static void describe_columns(struct buffer *out, const struct type *schema, const size_t *places, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct type *type = schema->fields[places[i]].type;
        for (const char *at = schema->fields[places[i]].name; *at; at++)
            buffer_append_char(out, (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at));
        /* A number that widens keeps its bytes. */
        buffer_printf(out, " %d %d,", (int)type->layout, type->scale);
    }
    buffer_append_char(out, ';');
}

struct keys {
    struct arena *arena;
    struct str *items;
    size_t count;
};

static bool collect_key(void *context, struct str key, struct str value, struct error *err) {
    (void)value;
    (void)err;
    struct keys *keys = context;
    ARENA_PUSH(keys->arena, keys->items, keys->count,
               (struct str){arena_copy(keys->arena, key.data, key.length), key.length});
    return true;
}

static bool first_keys(struct kv kv, struct str prefix, size_t limit, struct keys *keys, struct error *err) {
    AUTO_BUFFER struct buffer cursor = {0};
    return kv_scan_step(kv, prefix, &cursor, limit, collect_key, keys, err);
}

static int64_t expiry_of(const struct buffer *entry) {
    int64_t expires_us;
    memcpy(&expires_us, entry->data, sizeof expires_us);
    return expires_us;
}

/* Sets `*due` to whether it was. */
static bool expire(const struct history *history, struct str expiry_key, bool *due, struct error *err) {
    uint64_t time;
    size_t head = STR(EXPIRY_PREFIX).length + sizeof time;
    memcpy(&time, expiry_key.data + head - sizeof time, sizeof time);
    *due = (int64_t)be64toh(time) < history->now_us;
    if (!*due) return true;
    struct str key = {expiry_key.data + head, expiry_key.length - head};
    AUTO_BUFFER struct buffer entry = {0};
    bool found;
    if (!kv_delete(history->kv, expiry_key, err) || !kv_get(history->kv, key, &entry, &found, err)) return false;
    return !found || expiry_of(&entry) >= history->now_us || kv_delete(history->kv, key, err);
}

static bool expire_all(const struct history *history, struct error *err) {
    for (size_t limit = 1;; limit = KEYS_IN_A_STEP) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct keys keys = {.arena = arena};
        if (!first_keys(history->kv, STR(EXPIRY_PREFIX), limit, &keys, err)) return false;
        bool due = keys.count > 0;
        for (size_t i = 0; i < keys.count && due; i++)
            if (!expire(history, keys.items[i], &due, err)) return false;
        if (!due) return true;
    }
}

bool history_open(struct history *history, struct kv kv, const struct staged_merge *staged, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer meaning = {.arena = arena};
    describe_columns(&meaning, staged->spooled, staged->shape.key, staged->shape.key_count);
    describe_columns(&meaning, staged->spooled, staged->order, staged->order_count);
    *history = (struct history){kv, staged, clock_wall_us(), hash_bytes(buffer_str(&meaning))};
    struct keys any = {.arena = arena};
    /* Deletes that got an expiry under an earlier setting stay too. */
    if (staged->keep_deletes_us != NEVER && !expire_all(history, err)) return false;
    if (!first_keys(kv, STR(ENTRY_PREFIX), 1, &any, err)) return false;
    history->is_empty = !any.count;
    return true;
}

static bool keep(struct history *history, struct str key, struct str sequence, bool deletes, struct error *err) {
    int64_t expires_us = deletes ? saturating_add(history->now_us, history->staged->keep_deletes_us) : NEVER;
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_append(&bytes, &expires_us, sizeof expires_us);
    buffer_append(&bytes, sequence.data, sequence.length);
    history->is_empty = false;
    if (!kv_put(history->kv, key, buffer_str(&bytes), err)) return false;
    if (expires_us == NEVER) return true;
    uint64_t time = htobe64((uint64_t)expires_us);
    bytes.length = 0;
    buffer_append_text(&bytes, EXPIRY_PREFIX);
    buffer_append(&bytes, &time, sizeof time);
    buffer_append(&bytes, key.data, key.length);
    return kv_put(history->kv, buffer_str(&bytes), STR(""), err);
}

bool history_judge(struct history *history, const struct batch *changes, const struct str *keys, bool *stale,
                   struct error *err) {
    const struct staged_merge *staged = history->staged;
    size_t count = staged->order_count;
    if (!count) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    struct column **ours = columns_at(arena, changes->columns, staged->order, count);
    struct column **kept = ARENA_ARRAY(arena, struct column *, count);
    for (size_t i = 0; i < count; i++) kept[i] = column_new(arena, ours[i]->type, 1);
    const struct str *sequences = rows_encode(arena, ours, count, changes->selection, changes->size, CODEC_EXACT);
    const int64_t *deletes = changes->columns[changes->schema->field_count - 1]->i64;

    bool was_empty = history->is_empty, keeps_all = !staged->shape.sequence_count;
    struct buffer key = {.arena = arena}, entry = {.arena = arena};
    FOR_EACH_ROW (row, changes->selection) {
        key.length = 0;
        buffer_append_text(&key, ENTRY_PREFIX);
        buffer_append(&key, &history->meaning, sizeof history->meaning);
        buffer_append(&key, keys[row].data, keys[row].length);
        bool found = false;
        if (!was_empty && !kv_get(history->kv, buffer_str(&key), &entry, &found, err)) return false;
        if (found) row_decode(arena, entry.data + sizeof(int64_t), kept, count, 0);
        stale[row] = found && columns_compare(ours, row, kept, 0, count) < 0;
        if (stale[row] || !(keeps_all || deletes[row])) continue;
        if (!keep(history, buffer_str(&key), sequences[row], deletes[row], err)) return false;
    }
    return true;
}

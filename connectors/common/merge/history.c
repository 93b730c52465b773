/*
 * A signature is a hash of the names and layouts of the key and sequence columns. The checkpoint has three kinds of
 * record:
 *
 *   "merge k", signature, row's key            -> time of expiry, sequence (an entry)
 *   "merge x", that time (big-endian), the
 *              entry's whole key               -> nothing; an index, so that expiry reads only what is due
 *   "merge m", signature                       -> schema of the key and sequence, number of key columns
 *
 * After a round with partial changes, an entry's sequence is followed by a `struct attempt` and by the sequence, if
 * any, that the key had before that batch. This is part of the checkpoint's format.
 */
#include "connectors/common/merge/history.h"

#include "connectors/common/staging/row_spool.h"
#include "core/base/hash.h"
#include "core/data/row_codec.h"
#include "core/json/exact_cast.h"
#include "core/os/clock.h"

#include <endian.h>

#define ENTRY_PREFIX "merge k"
#define EXPIRY_PREFIX "merge x"
#define SIGNATURE_PREFIX "merge m"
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

/* Deletes the entry if its time has come, which `*due` says. */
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
        if (cancel_is_set(history->stopping)) return error_cancelled(err);
        if (!first_keys(history->kv, STR(EXPIRY_PREFIX), limit, &keys, err)) return false;
        bool due = keys.count > 0;
        for (size_t i = 0; i < keys.count && due; i++)
            if (!expire(history, keys.items[i], &due, err)) return false;
        if (!due) return true;
    }
}

/* The key's columns, and then the sequence's. */
static const struct type *key_and_sequence(struct arena *arena, const struct staged_merge *staged) {
    size_t key_count = staged->shape.key_count, count = key_count + staged->order_count;
    struct field *fields = ARENA_ARRAY(arena, struct field, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = staged->spooled->fields[i < key_count ? staged->shape.key[i] : staged->order[i - key_count]];
    return type_struct(arena, fields, count);
}

struct signatures {
    struct history *history;
    struct arena *arena;
    const struct type *columns;
};

static bool note_signature(void *context, struct str key, struct str value, struct error *err) {
    struct signatures *signatures = context;
    struct history *history = signatures->history;
    struct old_types old_types;
    memcpy(&old_types.signature, key.data + STR(SIGNATURE_PREFIX).length, sizeof old_types.signature);
    if (old_types.signature == history->signature) return true;
    if (!(old_types.columns = receipt_take_schema(signatures->arena, &value, err))) return false;
    bool is_alike = old_types.columns->field_count == signatures->columns->field_count && value.length == 1 &&
                    (uint8_t)*value.data == history->staged->shape.key_count;
    for (size_t i = 0; is_alike && i < old_types.columns->field_count; i++)
        is_alike = name_equal(old_types.columns->fields[i].name, signatures->columns->fields[i].name);
    if (is_alike) ARENA_PUSH(signatures->arena, history->older, history->older_count, old_types);
    return true;
}

static uint64_t signature_of(struct arena *arena, const struct staged_merge *staged) {
    struct buffer signature = {.arena = arena};
    describe_columns(&signature, staged->spooled, staged->shape.key, staged->shape.key_count);
    describe_columns(&signature, staged->spooled, staged->order, staged->order_count);
    return hash_bytes(buffer_str(&signature));
}

bool history_note_types(struct kv kv, const struct staged_merge *staged, struct error *err) {
    if (!staged->order_count) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer key = {.arena = arena}, value = {.arena = arena}, known = {.arena = arena};
    buffer_append_text(&key, SIGNATURE_PREFIX);
    buffer_append(&key, &(uint64_t){signature_of(arena, staged)}, sizeof(uint64_t));
    receipt_put_schema(&value, key_and_sequence(arena, staged));
    buffer_append_char(&value, (char)staged->shape.key_count);
    bool found;
    return kv_get(kv, buffer_str(&key), &known, &found, err) &&
           ((found && str_equal(buffer_str(&known), buffer_str(&value))) ||
            kv_put(kv, buffer_str(&key), buffer_str(&value), err));
}

bool history_open(struct history *history, struct arena *arena, const struct staged_merge *staged,
                  const struct merge_reading *reading, struct error *err) {
    struct kv kv = reading->spool->context->kv;
    *history = (struct history){kv,
                                staged,
                                reading->zone,
                                reading->marker.batch_id,
                                clock_wall_us(),
                                signature_of(arena, staged),
                                .stopping = reading->spool->context->stopping};
    struct keys any = {.arena = arena};
    /* Deletes that got an expiry under an earlier setting stay too. */
    if (staged->keep_deletes_us != NEVER && !expire_all(history, err)) return false;
    if (!first_keys(kv, STR(ENTRY_PREFIX), 1, &any, err)) return false;
    history->is_empty = !any.count;
    struct signatures signatures = {history, arena, key_and_sequence(arena, staged)};
    return history_note_types(kv, staged, err) && kv_scan(kv, STR(SIGNATURE_PREFIX), note_signature, &signatures, err);
}

static void put_entry_key(struct buffer *out, uint64_t signature, struct str key) {
    buffer_append_text(out, ENTRY_PREFIX);
    buffer_append(out, &signature, sizeof signature);
    buffer_append(out, key.data, key.length);
}

bool history_keep(struct history *history, struct str key, struct str entry, bool deletes, struct error *err) {
    if (cancel_is_set(history->stopping)) return error_cancelled(err);
    int64_t expires_us = deletes ? saturating_add(history->now_us, history->staged->keep_deletes_us) : NEVER;
    AUTO_BUFFER struct buffer bytes = {0};
    put_entry_key(&bytes, history->signature, key);
    size_t key_length = bytes.length;
    buffer_append(&bytes, &expires_us, sizeof expires_us);
    buffer_append(&bytes, entry.data, entry.length);
    history->is_empty = false;
    struct str value = {bytes.data + key_length, bytes.length - key_length};
    if (!kv_put(history->kv, (struct str){bytes.data, key_length}, value, err)) return false;
    if (expires_us == NEVER) return true;
    uint64_t time = htobe64((uint64_t)expires_us);
    bytes.length = 0;
    buffer_append_text(&bytes, EXPIRY_PREFIX);
    buffer_append(&bytes, &time, sizeof time);
    put_entry_key(&bytes, history->signature, key);
    return kv_put(history->kv, buffer_str(&bytes), STR(""), err);
}

/* One attempt to publish a batch. */
struct attempt {
    int64_t batch_id, started_us;
};

/* One key's entry. */
struct lookup {
    const struct history *history;
    struct arena *arena;
    struct buffer key, entry;
    bool found;
    struct column **kept;    /* One slot each: the sequence to beat. */
    struct str before_batch; /* The key's sequence, or nothing. */
};

static bool fetch(struct lookup *lookup, uint64_t signature, struct str key, struct error *err) {
    lookup->key.length = 0;
    put_entry_key(&lookup->key, signature, key);
    lookup->before_batch = (struct str){0};
    return kv_get(lookup->history->kv, buffer_str(&lookup->key), &lookup->entry, &lookup->found, err);
}

/*
 * A sequence that a failed attempt at this batch has stored is ignored. Otherwise it would beat the batch's earlier
 * changes, from which a partial change takes values.
 */
static void read_entry(struct lookup *lookup, struct column *const *sequence) {
    const struct history *history = lookup->history;
    size_t count = history->staged->order_count;
    const char *start = lookup->entry.data + sizeof(int64_t), *end = lookup->entry.data + lookup->entry.length;
    const char *at = row_decode(lookup->arena, start, sequence, count, 0);
    lookup->before_batch = (struct str){start, (size_t)(at - start)};
    struct attempt attempt = {-1};
    if (at < end) memcpy(&attempt, at, sizeof attempt);
    if (attempt.batch_id != history->batch_id) return;
    at += sizeof attempt;
    lookup->before_batch = (struct str){at, (size_t)(end - at)};
    if (attempt.started_us == history->now_us) return;
    lookup->found = at < end;
    if (lookup->found) row_decode(lookup->arena, at, sequence, count, 0);
}

/* Looks for the entry that the key got before it, or the sequence, was widened. */
static bool look_under(struct lookup *lookup, const struct old_types *old_types, const struct batch *changes,
                       uint32_t row, struct error *err) {
    const struct staged_merge *staged = lookup->history->staged;
    struct arena *arena = lookup->arena;
    size_t key_count = staged->shape.key_count, count = old_types->columns->field_count;
    struct column **old = ARENA_ARRAY(arena, struct column *, count);
    for (size_t i = 0; i < count; i++) old[i] = column_new(arena, old_types->columns->fields[i].type, 1);
    struct exactness exactness = {lookup->history->zone};
    for (size_t i = 0; i < key_count; i++)
        if (!value_convert_exactly(arena, exactness, old[i],
                                   column_gather(arena, changes->columns[staged->shape.key[i]], &row, 1), 0))
            return true;
    struct lookup other = {lookup->history, arena, .key.arena = arena, .entry.arena = arena};
    if (!fetch(&other, old_types->signature, *rows_encode(arena, old, key_count, selection_all(arena, 1), 1, CODEC_KEY),
               err))
        return false;
    if (other.found) read_entry(&other, old + key_count);
    lookup->found = other.found;
    for (size_t i = 0; lookup->found && i < staged->order_count; i++)
        lookup->found = value_convert_exactly(arena, exactness, lookup->kept[i], old[key_count + i], 0);
    if (lookup->found)
        lookup->before_batch =
            *rows_encode(arena, lookup->kept, staged->order_count, selection_all(arena, 1), 1, CODEC_EXACT);
    return true;
}

bool history_find_stale(const struct history *history, struct arena *arena, const struct batch *changes,
                        const struct str *keys, uint32_t *earlier, bool *stale, struct str *entries,
                        struct error *err) {
    const struct staged_merge *staged = history->staged;
    size_t count = staged->order_count;
    if (!count) return true;
    AUTO_ARENA struct arena *scratch = arena_new();
    struct column **ours = columns_at(arena, changes->columns, staged->order, count);
    struct lookup lookup = {history, scratch, .key.arena = arena, .entry.arena = arena,
                            .kept = ARENA_ARRAY(arena, struct column *, count)};
    for (size_t i = 0; i < count; i++) lookup.kept[i] = column_new(arena, ours[i]->type, 1);
    const struct str *sequences = rows_encode(arena, ours, count, changes->selection, changes->size, CODEC_EXACT);
    const int64_t *deletes = changes->columns[changes->schema->field_count - 1]->i64;

    bool keeps_all = !staged->shape.sequence_count;
    FOR_EACH_ROW (row, changes->selection) {
        if (cancel_is_set(history->stopping)) return error_cancelled(err);
        if (!history->is_empty && !fetch(&lookup, history->signature, keys[row], err)) return false;
        if (lookup.found) read_entry(&lookup, lookup.kept);
        if (history->older_count) arena_reset(scratch);
        for (size_t i = 0; i < history->older_count && !lookup.found && !history->is_empty; i++)
            if (!look_under(&lookup, &history->older[i], changes, row, err)) return false;
        stale[row] = lookup.found && columns_compare(ours, row, lookup.kept, 0, count) < 0;
        for (uint32_t slot = row; earlier && lookup.found && slot != NO_ROW; slot = earlier[slot])
            if (earlier[slot] != NO_ROW && columns_compare(ours, earlier[slot], lookup.kept, 0, count) < 0)
                earlier[slot] = NO_ROW;
        if (stale[row] || !(keeps_all || deletes[row])) continue;
        entries[row] = sequences[row];
        if (!earlier || !keeps_all) continue;
        size_t length = sequences[row].length + sizeof(struct attempt) + lookup.before_batch.length;
        char *entry = arena_alloc(arena, length), *at = bytes_put(entry, sequences[row].data, sequences[row].length);
        at = bytes_put(at, &(struct attempt){history->batch_id, history->now_us}, sizeof(struct attempt));
        bytes_put(at, lookup.before_batch.data, lookup.before_batch.length);
        entries[row] = (struct str){entry, length};
    }
    return true;
}

/*
 * The input is changes to a checkpoint's bytes, four bytes each. State blocks are decoded only behind a checksum, so
 * the promise is this one: the state is refused, or it is exactly what was saved.
 */
#include "core/base/hash.h"
#include "state/keyed.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scratch.h"

#define KEYS 300

static struct error err;

/* Returns how many keys were new, or -1. */
static int64_t upsert_all(struct keyed_state *state) {
    int64_t new_keys = 0;
    for (int64_t number = 0; number < KEYS; number++) {
        struct str bytes = {(const char *)&number, sizeof number};
        struct state_key key = {bytes, hash_bytes(bytes), number};
        struct state_entry *entry;
        bool created;
        if (!state_upsert(keyed_state_shard(state, state_shard_of(key.hash, keyed_state_shard_count(state))), &key, 1,
                          sizeof key.hash, &entry, &created, &err))
            return -1;
        if (created) memcpy(entry->value, &key.hash, sizeof key.hash);
        ASSERT(entry->expiry_us == number && memcmp(entry->value, &key.hash, sizeof key.hash) == 0);
        new_keys += created;
    }
    return new_keys;
}

static struct str whole_checkpoint(void) {
    static struct buffer bytes;
    if (bytes.length) return buffer_str(&bytes);
    ASSERT(fs_remove("whole.db", &err));
    struct checkpoint *checkpoint = checkpoint_open("whole.db", "p", CHECKPOINT_WRITE, &err);
    struct keyed_state *state = keyed_state_open(checkpoint, "step", NULL, &err);
    ASSERT(upsert_all(state) == KEYS && keyed_state_save(state, -1, INT64_MIN, &err));
    ASSERT(checkpoint_commit(checkpoint, &(struct batch_record){0}, &err));
    keyed_state_close(state);
    checkpoint_close(checkpoint);
    ASSERT(fs_read_file("whole.db", 1 << 24, &bytes, &err));
    return buffer_str(&bytes);
}

static void fuzz(struct str input, struct arena *scratch) {
    struct str whole = whole_checkpoint();
    char *bytes = arena_copy(scratch, whole.data, whole.length);
    for (const uint8_t *at = (const uint8_t *)input.data; input.length >= 4; at += 4, input.length -= 4)
        bytes[((size_t)at[0] | (size_t)at[1] << 8 | (size_t)at[2] << 16) % whole.length] ^= (char)at[3];
    ASSERT(fs_remove("p.db-wal", &err) && fs_remove("p.db-shm", &err));
    write_scratch_file("p.db", (struct str){bytes, whole.length});
    struct checkpoint *checkpoint = checkpoint_open("p.db", "p", CHECKPOINT_READ, &err);
    struct keyed_state *state = checkpoint ? keyed_state_open(checkpoint, "step", NULL, &err) : NULL;
    if (state) {
        ASSERT(upsert_all(state) <= 0);
        keyed_state_close(state);
    }
    checkpoint_close(checkpoint);
}

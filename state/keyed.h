/*
 * The keyed state of one step: a map from bytes to bytes, cached in memory and whole in the checkpoint.
 *
 * Keys are spread over shards by hash. Functions that take a shard may run on any thread, one thread to a shard at a
 * time. Those that take the whole state need every shard to be idle, unless they say otherwise.
 *
 * Every entry has an expiry on the watermark's scale. keyed_state_save drops the entries whose expiry is at or below
 * its bound; until then they can be found. Nothing else deletes, and there are no tombstones. So a step that lowers an
 * expiry must not let the entry be dropped until the bound has also passed every earlier expiry: a stored older version
 * would come back.
 */
#pragma once

#include "core/os/pool.h"
#include "state/checkpoint.h"

#define STATE_SHARDS 16
#define EXPIRES_NEVER INT64_MAX

static inline unsigned state_shard_of(uint64_t hash) { return (unsigned)(hash >> 60); }

struct keyed_state;
struct state_shard;

/*
 * An entry stays at its address until the next spill or save, or, when a scan gave it, until that shard's next
 * state_scan_next. Owners read these fields and write the bytes of `value`; the store may keep more after them.
 */
struct state_entry {
    char *value; /* Aligned to 8 bytes. state_resize may move it. */
    uint32_t value_length, key_length;
    int64_t expiry_us;
};

struct str state_entry_key(const struct state_entry *entry);

struct state_key {
    struct str bytes;
    uint64_t hash;     /* hash_bytes(bytes) */
    int64_t expiry_us; /* For the entry, if this creates it. */
};

/* `id` is the step's. Opening does not read all stored keys. The pool, which may be NULL, speeds up writing. */
struct keyed_state *keyed_state_open(struct checkpoint *checkpoint, const char *id, struct pool *pool,
                                     struct error *err);
void keyed_state_close(struct keyed_state *state);
/*
 * The state's share of memory_limit; 128 MiB until this is called. Filters and indexes keep to five eighths of it, so
 * that a spill leaves room. Spilling is still up to the caller.
 */
void keyed_state_set_limit(struct keyed_state *state, size_t bytes);
/* Deletes all that the checkpoint holds for a step that is not open. */
bool keyed_state_drop(struct checkpoint *checkpoint, const char *id, struct error *err);
struct state_shard *keyed_state_shard(struct keyed_state *state, unsigned index);

/*
 * Finds each key's entry, in order, creating a missing one with `new_length` zero bytes. created[i] tells which;
 * a new entry counts as changed. Pass many keys at once: the probes are prefetched.
 */
bool state_upsert(struct state_shard *shard, const struct state_key *keys, size_t count, uint32_t new_length,
                  struct state_entry **entries, bool *created, struct error *err);
/* Call it for an entry whose value you write, or the write is not saved. Cheap when repeated. */
void state_touch(struct state_shard *shard, struct state_entry *entry);
/* These two touch the entry. Growth keeps the old bytes, adds zeros, and is amortised. */
void state_resize(struct state_shard *shard, struct state_entry *entry, uint32_t length);
void state_set_expiry(struct state_shard *shard, struct state_entry *entry, int64_t expiry_us);

enum scan_kind {
    SCAN_DUE,     /* Entries whose expiry is at or below the bound. It costs what it finds, not what is stored. */
    SCAN_CHANGED, /* Entries touched since the last save. */
    SCAN_ALL,
};

/*
 * Starts a scan in every shard, to be read to its end. It gives each entry once, in the order of their hashes, and the
 * owner may change it.
 */
void keyed_state_scan(struct keyed_state *state, enum scan_kind kind, int64_t bound_us);
/* `*count` is the room in `entries` on entry, and how many were found on return: fewer than the room at the end. */
bool state_scan_next(struct state_shard *shard, struct state_entry **entries, size_t *count, struct error *err);

/* Writes the changes into the checkpoint's open transaction and drops the entries at or below `bound_us`. */
bool keyed_state_save(struct keyed_state *state, int64_t bound_us, struct error *err);
/* Frees memory by writing changes early and forgetting entries. It may be called between two state_scan_next. */
bool keyed_state_spill(struct keyed_state *state, struct error *err);

/* Bytes held now. Any thread may ask at any time. */
size_t keyed_state_memory(const struct keyed_state *state);
/* An estimate of the bytes that it would hold with every key in memory. */
size_t keyed_state_whole_memory(const struct keyed_state *state);

struct state_size {
    int64_t keys; /* Exact while all are in memory; otherwise it may count some that have expired. */
    int64_t stored_bytes;
};
struct state_size keyed_state_size(const struct keyed_state *state);

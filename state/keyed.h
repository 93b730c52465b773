/*
 * The keyed state of one step: maps from bytes to bytes, cached in memory and whole in the checkpoint.
 *
 * Keys are spread over shards by hash. Functions that take a shard may run on any thread, one thread to a shard and its
 * other families at a time. Those that take the whole state need every shard to be idle, unless they say otherwise.
 *
 * An entry ends by state_delete, or by its expiry: keyed_state_save drops those at or below its bound, and until then
 * they can be found. Expiry writes nothing, so a step that lowers one must either delete the entry in the end, or keep
 * it until the bound has also passed every earlier expiry. Otherwise a stored older version would come back.
 */
#pragma once

#include "core/os/pool.h"
#include "state/checkpoint.h"

#define MOST_STATE_SHARDS 64
#define EXPIRES_NEVER INT64_MAX

/*
 * As with RocksDB's column families, a shard is several maps, which are searched, scanned and spilled apart. What
 * outgrows a key's own entry goes into the others, in the same shard. The numbers are part of the checkpoint's format.
 */
enum state_family {
    FAMILY_KEYS,   /* One entry for each of the step's keys. Its expiry is the key's timer in event time. */
    FAMILY_PAGES,  /* A large key's items in time order; see pages.h. */
    FAMILY_TIMERS, /* Timers by the clock; see state_set_timer. */
    FAMILY_PARTS,  /* Whatever is only found by its key, such as a set's members. The key starts with a state_new_id. */
    STATE_FAMILIES,
};

struct keyed_state;
struct state_shard;

/*
 * An entry stays at its address until its family is spilled or saved, or, when a scan gave it, until that family's next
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
    uint64_t hash;     /* From state_key_in. In FAMILY_KEYS that is hash_bytes(bytes), which chooses the shard. */
    int64_t expiry_us; /* For the entry, if this creates it. */
};

/* `id` is the step's. Opening does not read all stored keys. The pool, which may be NULL, speeds up writing. */
struct keyed_state *keyed_state_open(struct checkpoint *checkpoint, const char *id, struct pool *pool,
                                     struct error *err);
void keyed_state_close(struct keyed_state *state);
/* The state's share of memory_limit, and the most that the filters and indexes of its spilled entries may take. */
void keyed_state_set_limit(struct keyed_state *state, size_t bytes, size_t filter_bytes);
/* Deletes all that the checkpoint holds for a step that is not open. */
bool keyed_state_drop(struct checkpoint *checkpoint, const char *id, struct error *err);

/* A power of two, which is stored with the state. Any thread may ask these two at any time. */
unsigned keyed_state_shard_count(const struct keyed_state *state);
/* Its FAMILY_KEYS. */
struct state_shard *keyed_state_shard(struct keyed_state *state, unsigned index);
static inline unsigned state_shard_of(uint64_t hash, unsigned shard_count) {
    return (unsigned)((hash >> 32) * shard_count >> 32);
}
/* Another family of the same shard. */
struct state_shard *state_family(struct state_shard *shard, enum state_family family);
enum state_family state_family_of(const struct state_shard *shard);

struct state_key state_key_in(const struct state_shard *shard, struct str bytes, int64_t expiry_us);
/* A number above 0 that this shard has never given. As a varint it makes keys in FAMILY_PARTS that nothing else has. */
uint64_t state_new_id(struct state_shard *shard);

/*
 * Finds each key's entry, in order, creating a missing one with `new_length` zero bytes. created[i] tells which;
 * a new entry counts as changed. Pass many keys at once: the probes are prefetched.
 */
bool state_upsert(struct state_shard *shard, const struct state_key *keys, size_t count, uint32_t new_length,
                  struct state_entry **entries, bool *created, struct error *err);
/* How many keys to pass at once, so that the entries which that reads from the checkpoint take little memory. */
size_t state_keys_at_once(const struct state_shard *shard);
/* `*entry` is NULL when there is none. */
bool state_find(struct state_shard *shard, struct str key, struct state_entry **entry, struct error *err);
/* Call it for an entry whose value you write, or the write is not saved. Cheap when repeated. */
void state_touch(struct state_shard *shard, struct state_entry *entry);
/* These two touch the entry. Growth keeps the old bytes, adds zeros, and is amortised. */
void state_resize(struct state_shard *shard, struct state_entry *entry, uint32_t length);
void state_set_expiry(struct state_shard *shard, struct state_entry *entry, int64_t expiry_us);
/* Only the entry's key may be read afterwards. */
void state_delete(struct state_shard *shard, struct state_entry *entry);
/* Deletes a key that is known to have an entry, without reading that from the checkpoint. */
void state_delete_key(struct state_shard *shard, const struct state_key *key);

/*
 * Sets or moves the key's one timer by the clock; EXPIRES_NEVER clears it. A timer is an entry of FAMILY_TIMERS with
 * the same key and no value, whose expiry is on the clock's scale.
 */
bool state_set_timer(struct state_shard *shard, struct str key, int64_t clock_us, struct error *err);
/* No timer is due before this. While timers are spilled it may be too early, but is then a second past the last save.
 */
int64_t keyed_state_next_timer_us(const struct keyed_state *state);
/* The same for the entries that end by the watermark. */
int64_t keyed_state_next_expiry_us(const struct keyed_state *state);

enum scan_kind {
    SCAN_DUE,     /* Entries whose expiry is at or below the bound. It costs what it finds, not what is stored. */
    SCAN_CHANGED, /* Entries touched since the last save. */
    SCAN_ALL,
};

/*
 * Starts a scan of one family in every shard, to be read to its end. It gives each entry once, in the order of their
 * hashes, and the owner may change it.
 */
void keyed_state_scan(struct keyed_state *state, enum state_family family, enum scan_kind kind, int64_t bound_us);
bool state_is_scanning(const struct state_shard *shard);
/* `*count` is the room in `entries` on entry, and how many were found on return. Large entries come fewer at a time. */
bool state_scan_next(struct state_shard *shard, struct state_entry **entries, size_t *count, struct error *err);

/*
 * Writes the changes into the checkpoint's open transaction. It drops the entries at or below `bound_us`, and the
 * timers at or below `clock_us`.
 */
bool keyed_state_save(struct keyed_state *state, int64_t bound_us, int64_t clock_us, struct error *err);
/* Frees memory by writing changes early and forgetting entries. It may be called between two state_scan_next. */
bool keyed_state_spill(struct keyed_state *state, struct error *err);
/*
 * The same for one family of one shard, in the middle of a piece, and only if the pipeline is over its limit and this
 * would help. It is cheap otherwise, so a loop that may visit any number of entries calls it whenever it holds none.
 * It fails with ERR_CANCELLED when the pipeline is stopping.
 */
bool state_spill_if_short(struct state_shard *shard, struct error *err);
/* Whether that would spill, for a caller that has work to do before it can let go of its entries. */
bool state_is_short(const struct state_shard *shard);

/* How many shards there is room to scan or to save at one time. That is all, unless entries are very large. */
size_t keyed_state_shards_at_once(const struct keyed_state *state);
/* Bytes held now, and those of them that a spill frees. Any thread may ask at any time. */
size_t keyed_state_memory(const struct keyed_state *state);
size_t keyed_state_spillable(const struct keyed_state *state);
/* An estimate of the bytes that it would hold with every entry in memory. */
size_t keyed_state_whole_memory(const struct keyed_state *state);

struct state_size {
    int64_t keys; /* Exact while all are in memory; otherwise it may count some that have expired. */
    int64_t stored_bytes;
};
struct state_size keyed_state_size(const struct keyed_state *state);

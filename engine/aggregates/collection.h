/*
 * The state of a function that keeps every value, or every distinct one. arrays.c and tallies.c compute results from
 * it.
 *
 * Items lie one after another, each a varint length, that many bytes of row_codec, and for some functions a tag of 8
 * bytes: the row's time, or how often the value was seen. A small collection is whole in its group's entry. A large one
 * has only its last items there, and the others in chunks. If its items are distinct, each is also a member: an entry
 * of FAMILY_PARTS whose key is the chunks' id and the item's bytes up to the last that is not 0, and whose value is the
 * tag, if it has one. Percentiles have another large form; see tally_runs.h.
 */
#pragma once

#include "core/base/varint.h"
#include "engine/aggregates/chunks.h"
#include "engine/aggregates/families.h"

struct collection {
    struct blob items;
    uint32_t count; /* Of `items`. */
    /*
     * While it is small, and its items are distinct and many: for numbers a fingerprint of 2 bytes each, and else a
     * hash table of their offsets plus one, at most half full. Once it is large: a `struct large_collection`.
     */
    struct blob index;
    uint32_t is_large;
};

enum { ITEMS, INDEX };

/* For mode(), the bytes of the most frequent item follow it. */
struct large_collection {
    struct chunks chunks;
    uint64_t chunked_count; /* Items in the chunks. */
    int64_t highest_tag;    /* For mode(). */
    /* These two let it be deleted after an edit has dropped its accumulator. */
    uint8_t distinct, tagged;
    uint8_t has_stale_tags; /* Some member's tag has grown since its item was stored. */
    uint8_t unused[5];
};

/* The start of the accumulator's `settings`. */
struct collection_form {
    bool distinct, tagged;
    bool keeps_mode;
};

struct item {
    struct str bytes;
    int64_t tag;
};

static inline const char *item_read(const char *in, bool tagged, struct item *item) {
    uint64_t length;
    in = varint_get(in, &length);
    *item = (struct item){.bytes = {in, length}};
    if (tagged) memcpy(&item->tag, in + length, sizeof(item->tag));
    return in + length + (tagged ? sizeof(item->tag) : 0);
}

/* Takes the first item off a run of them; false at its end. */
static inline bool item_take(struct str *run, bool tagged, struct item *item) {
    if (!run->length) return false;
    const char *next = item_read(run->data, tagged, item);
    *run = (struct str){next, run->length - (size_t)(next - run->data)};
    return true;
}

/* NULL while it is small. Stale once a blob of the entry has been resized. */
static inline struct large_collection *collection_if_large(const struct accumulator *self, struct cell cell) {
    const struct collection *collection = accumulator_state(self, cell);
    return collection->is_large ? (void *)(cell.entry->value + collection->index.offset) : NULL;
}

static inline uint64_t collection_count(const struct accumulator *self, struct cell cell) {
    const struct large_collection *large = collection_if_large(self, cell);
    return ((const struct collection *)accumulator_state(self, cell))->count + (large ? large->chunked_count : 0);
}

static inline uint64_t collection_bytes(const struct accumulator *self, struct cell cell) {
    const struct large_collection *large = collection_if_large(self, cell);
    return blob_of(accumulator_blob(self, cell, ITEMS))->length + (large ? large->chunks.bytes : 0);
}

/* The items come in runs, in the order in which they were first added: each chunk, and then those in the entry. */
static inline uint64_t collection_run_count(const struct accumulator *self, struct cell cell) {
    const struct large_collection *large = collection_if_large(self, cell);
    return 1 + (large ? large->chunks.count : 0);
}

/* `*run` lasts until the next call, or until the entry changes. */
static inline bool collection_run(const struct accumulator *self, struct cell cell, uint64_t number, struct str *run,
                                  const struct heap *heap) {
    const struct large_collection *large = collection_if_large(self, cell);
    if (large && number < large->chunks.count) return chunks_read(&large->chunks, number, run, heap);
    *run = blob_str(accumulator_blob(self, cell, ITEMS));
    return true;
}

/* What a search reads, and where the next item goes. */
static ALWAYS_INLINE void collection_prefetch(const struct accumulator *self, struct cell cell) {
    const struct collection *collection = accumulator_state(self, cell);
    const char *value = cell.entry->value;
    __builtin_prefetch(value + collection->items.offset + collection->items.length);
    __builtin_prefetch(value + (collection->index.length ? collection->index.offset : collection->items.offset));
    __builtin_prefetch(value + collection->index.offset + collection->index.length / 2);
    __builtin_prefetch(value + collection->index.offset + collection->index.length);
}

/* For a kind that has a large form of its own: adds a distinct item, unless the collection is or would be large. */
bool collection_add_if_small(const struct accumulator *self, struct cell cell, struct item item, bool *added,
                             const struct heap *heap);
/* Whether `item` beats `best` as the mode. */
bool item_is_more_frequent(const struct type *type, struct item item, struct item best);
/* Of a large collection that keeps it. */
struct item collection_mode(const struct accumulator *self, struct cell cell);

struct selection collection_prepare(const struct accumulator *self, struct eval *eval, struct selection rows,
                                    struct accumulator_input *input);
bool collection_update(const struct accumulator *self, const struct accumulator_input *input, const struct cell *cells,
                       size_t count, const struct heap *heap);
bool collection_merge(const struct accumulator *self, struct cell into, struct cell from, const struct heap *heap);

/* The members of a kind that are the same for all collections. */
#define COLLECTION_STATE                                                                                               \
    .size = sizeof(struct collection), .blob_count = 2, .keeps_args = true,                                            \
    .blob_offsets = {offsetof(struct collection, items), offsetof(struct collection, index)}
#define COLLECTION_KIND                                                                                                \
    COLLECTION_STATE, .update = collection_update, .merge = collection_merge, .release = collection_release

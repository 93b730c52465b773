#include "engine/aggregates/collection.h"

#include "core/base/hash.h"
#include "core/data/row_codec.h"

/* Up to this many distinct items are searched one by one. */
#define UNINDEXED_ITEMS 8
/* An encoded 64-bit number: the byte that says that it is not null, and its own. */
#define NUMBER_BYTES 9
#define MEMBERS_AT_ONCE 2048
#define MEMBER_BYTES_AT_ONCE ((size_t)256 << 10)
/* Multiplying by it spreads any bits of a number over the highest ones. */
#define SCATTER UINT64_C(0x9e3779b97f4a7c15)

static const struct collection_form *form_of(const struct accumulator *self) { return self->settings; }
static size_t tag_size(const struct accumulator *self) { return form_of(self)->tagged ? sizeof(int64_t) : 0; }

static ALWAYS_INLINE size_t item_size(const struct accumulator *self, struct item item) {
    return varint_size(item.bytes.length) + item.bytes.length + tag_size(self);
}

static ALWAYS_INLINE void put_item(const struct accumulator *self, char *out, struct item item) {
    out = bytes_put_short(varint_put(out, item.bytes.length), item.bytes.data, item.bytes.length);
    if (form_of(self)->tagged) memcpy(out, &item.tag, sizeof(item.tag));
}

static ALWAYS_INLINE bool append_to_entry(const struct accumulator *self, struct cell cell, struct item item,
                                          const struct heap *heap) {
    char *out = blob_extend(heap, accumulator_blob(self, cell, ITEMS), item_size(self, item));
    if (!out) return false;
    put_item(self, out, item);
    ((struct collection *)accumulator_state(self, cell))->count++;
    return true;
}

static ALWAYS_INLINE bool fits_in_entry(const struct accumulator *self, struct cell cell, struct item item) {
    return ((const struct collection *)accumulator_state(self, cell))->items.length + item.bytes.length < INLINE_BYTES;
}

/* ---- small collections ---- */

/* The slot of the index that leads to `bytes`, or the empty one where they belong. */
static uint32_t *find_slot(const struct accumulator *self, struct cell cell, struct str bytes) {
    struct blob_ref index = accumulator_blob(self, cell, INDEX);
    uint32_t *slots = (void *)blob_data(index);
    const char *items = blob_data(accumulator_blob(self, cell, ITEMS));
    size_t mask = blob_of(index)->length / sizeof(*slots) - 1;
    for (size_t at = hash_bytes(bytes) & mask;; at = (at + 1) & mask) {
        if (!slots[at]) return &slots[at];
        struct item item;
        item_read(items + slots[at] - 1, false, &item);
        if (str_equal(item.bytes, bytes)) return &slots[at];
    }
}

static bool grow_index(const struct accumulator *self, struct cell cell, const struct heap *heap) {
    struct blob_ref index = accumulator_blob(self, cell, INDEX);
    uint64_t length = MAX(2 * (uint64_t)blob_of(index)->length, sizeof(uint32_t) * 4 * UNINDEXED_ITEMS);
    if (!blob_resize(heap, index, 0) || !blob_resize(heap, index, length)) return false;
    struct str items = blob_str(accumulator_blob(self, cell, ITEMS));
    for (const char *at = items.data, *next; at < items.data + items.length; at = next) {
        struct item item;
        next = item_read(at, form_of(self)->tagged, &item);
        *find_slot(self, cell, item.bytes) = (uint32_t)(at - items.data) + 1;
    }
    return true;
}

/* The offset plus one of the item with these bytes, or 0. */
static uint32_t search_items(struct str items, bool tagged, struct str bytes) {
    for (const char *at = items.data, *next; at < items.data + items.length; at = next) {
        struct item item;
        next = item_read(at, tagged, &item);
        if (key_equal(item.bytes, bytes)) return (uint32_t)(at - items.data) + 1;
    }
    return 0;
}

static bool holds_numbers(const struct accumulator *self) {
    return self->args[0]->type->layout == LAYOUT_I64 || self->args[0]->type->layout == LAYOUT_F64;
}

static uint64_t number_in(const char *encoded) {
    uint64_t number;
    memcpy(&number, encoded + 1, sizeof(number));
    return number;
}

/* Never 0, which is what follows the last one. */
static uint16_t fingerprint_of(uint64_t number) { return (uint16_t)(number * SCATTER >> 48 | 1); }

/* For a set that has none yet, or that has format 1's hash table. */
static bool make_fingerprints(const struct accumulator *self, struct cell cell, const struct heap *heap) {
    struct blob_ref index = accumulator_blob(self, cell, INDEX);
    size_t length = ((const struct collection *)accumulator_state(self, cell))->count * sizeof(uint16_t);
    blob_abandon(index);
    if (!blob_resize(heap, index, MAX(length, CACHE_LINE)) || !blob_resize(heap, index, length)) return false;
    struct str items = blob_str(accumulator_blob(self, cell, ITEMS));
    uint16_t *out = (void *)blob_data(index);
    for (struct item item; item_take(&items, form_of(self)->tagged, &item);)
        *out++ = fingerprint_of(number_in(item.bytes.data));
    return true;
}

/* The first place, at or after `from`, that has the fingerprint; or SIZE_MAX. It skips four at a time. */
static size_t find_fingerprint(struct str all, size_t from, uint16_t wanted) {
    const uint64_t ones = UINT64_C(0x0001000100010001);
    for (size_t at = from / 4 * 4; at * sizeof(wanted) < all.length; at += 4) {
        uint64_t word;
        memcpy(&word, all.data + at * sizeof(wanted), sizeof(word));
        word ^= wanted * ones;
        if (LIKELY(!((word - ones) & ~word & ones << 15))) continue;
        for (size_t i = 0; i < 4; i++, word >>= 16)
            if (!(uint16_t)word && at + i >= from) return at + i;
    }
    return SIZE_MAX;
}

/*
 * These two set `*found` as search_items would, and note an item that is not there as the next one. Numbers are of one
 * length, so their fingerprints say where they are, and add far less to each commit than a hash table does.
 */
static bool search_fingerprints(const struct accumulator *self, struct cell cell, struct str bytes, uint32_t *found,
                                const struct heap *heap) {
    const struct collection *set = accumulator_state(self, cell);
    if (set->index.length != set->count * sizeof(uint16_t) && !make_fingerprints(self, cell, heap)) return false;
    struct blob_ref index = accumulator_blob(self, cell, INDEX);
    const char *items = blob_data(accumulator_blob(self, cell, ITEMS));
    uint64_t number = number_in(bytes.data);
    uint16_t fingerprint = fingerprint_of(number);
    for (size_t at = 0; (at = find_fingerprint(blob_str(index), at, fingerprint)) != SIZE_MAX; at++) {
        *found = (uint32_t)(at * (1 + NUMBER_BYTES + tag_size(self))) + 1;
        if (number_in(items + *found) == number) return true;
    }
    *found = 0;
    char *out = blob_extend(heap, index, sizeof(fingerprint));
    if (out) memcpy(out, &fingerprint, sizeof(fingerprint));
    return out != NULL;
}

static bool search_table(const struct accumulator *self, struct cell cell, struct str bytes, uint32_t *found,
                         const struct heap *heap) {
    const struct collection *set = accumulator_state(self, cell);
    uint32_t next = set->items.length + 1;
    if (set->count >= set->index.length / sizeof(uint32_t) / 2 && !grow_index(self, cell, heap)) return false;
    uint32_t *slot = find_slot(self, cell, bytes);
    *found = *slot;
    if (!*found) *slot = next;
    return true;
}

static ALWAYS_INLINE bool add_to_small_set(const struct accumulator *self, struct cell cell, struct item item,
                                           const struct heap *heap) {
    struct blob_ref items = accumulator_blob(self, cell, ITEMS);
    uint32_t found;
    if (((const struct collection *)accumulator_state(self, cell))->count < UNINDEXED_ITEMS)
        found = search_items(blob_str(items), form_of(self)->tagged, item.bytes);
    else if (!(holds_numbers(self) ? search_fingerprints : search_table)(self, cell, item.bytes, &found, heap))
        return false;
    if (!found) return append_to_entry(self, cell, item, heap);
    if (form_of(self)->tagged) {
        char *at = blob_data(items) + found - 1;
        struct item seen;
        item_read(at, true, &seen);
        put_item(self, at, (struct item){item.bytes, saturating_add(seen.tag, item.tag)});
    }
    return true;
}

bool collection_add_if_small(const struct accumulator *self, struct cell cell, struct item item, bool *added,
                             const struct heap *heap) {
    *added = !((const struct collection *)accumulator_state(self, cell))->is_large && fits_in_entry(self, cell, item);
    return !*added || add_to_small_set(self, cell, item, heap);
}

/* ---- large collections ---- */

/* Moves the entry's items, and one more, to a new chunk. */
static bool close_chunk(const struct accumulator *self, struct cell cell, struct str bytes, int64_t tag,
                        const struct heap *heap) {
    struct item item = {bytes, tag};
    struct collection *collection = accumulator_state(self, cell);
    struct large_collection *large = collection_if_large(self, cell);
    struct blob_ref items = accumulator_blob(self, cell, ITEMS);
    char *out = chunks_add(&large->chunks, collection->items.length + item_size(self, item), heap);
    if (!out) return false;
    put_item(self, bytes_put(out, blob_data(items), collection->items.length), item);
    large->chunked_count += collection->count + 1;
    collection->count = 0;
    return blob_resize(heap, items, 0);
}

static ALWAYS_INLINE bool append_to_large(const struct accumulator *self, struct cell cell, struct item item,
                                          const struct heap *heap) {
    return fits_in_entry(self, cell, item) ? append_to_entry(self, cell, item, heap)
                                           : close_chunk(self, cell, item.bytes, item.tag, heap);
}

/* Without the zeros at its end, a number mostly fits in a smaller entry. No encoded value starts with another. */
static struct state_key member_key(const struct state_shard *parts, const struct chunks *chunks, struct str bytes,
                                   struct arena *arena) {
    char *start = arena_alloc(arena, VARINT_MAX_SIZE + bytes.length);
    char *end = bytes_put_short(varint_put(start, chunks->id), bytes.data, bytes.length);
    while (!end[-1]) end--;
    return state_key_in(parts, (struct str){start, (size_t)(end - start)}, chunks->expiry_us);
}

bool item_is_more_frequent(const struct type *type, struct item item, struct item best) {
    return item.tag != best.tag ? item.tag > best.tag : compare_encoded(type, item.bytes, best.bytes) < 0;
}

struct item collection_mode(const struct accumulator *self, struct cell cell) {
    struct str index = blob_str(accumulator_blob(self, cell, INDEX));
    size_t skipped = sizeof(struct large_collection);
    return (struct item){{index.data + skipped, index.length - skipped}, collection_if_large(self, cell)->highest_tag};
}

/* Tags only grow, so the mode is always the old one or the item whose tag has just grown. */
static bool note_frequency(const struct accumulator *self, struct cell cell, struct item item,
                           const struct heap *heap) {
    if (!item_is_more_frequent(self->args[0]->type, item, collection_mode(self, cell))) return true;
    if (!blob_resize(heap, accumulator_blob(self, cell, INDEX), sizeof(struct large_collection) + item.bytes.length))
        return false;
    struct large_collection *large = collection_if_large(self, cell);
    large->highest_tag = item.tag;
    memcpy(large + 1, item.bytes.data, item.bytes.length);
    return true;
}

/* Items on their way into large sets. They wait, so that repeats are merged and the store is asked for many at once. */
struct adder {
    const struct accumulator *self;
    const struct heap *heap;
    size_t room; /* The most that will be added, at first. */
    struct waiting_item {
        struct cell cell;
        struct item item;
    } * waiting;
    size_t count, bytes;
    uint16_t *recent; /* By hash: where in `waiting` such an item last was. It may be wrong. */
    unsigned recent_bits;
};

/* Adds each item's tag to its member's, and leaves the total in the item. */
static void add_tags(struct adder *adder, struct state_entry *const *members, const bool *created) {
    struct state_shard *parts = heap_parts(adder->heap);
    for (size_t i = 0; i < adder->count; i++) {
        struct waiting_item *waiting = &adder->waiting[i];
        int64_t *tag = (void *)members[i]->value;
        waiting->item.tag = *tag = saturating_add(*tag, waiting->item.tag);
        state_touch(parts, members[i]);
        if (!created[i]) collection_if_large(adder->self, waiting->cell)->has_stale_tags = true;
    }
}

static bool add_waiting(struct adder *adder) {
    if (!adder->count) return true;
    const struct accumulator *self = adder->self;
    const struct heap *heap = adder->heap;
    struct state_shard *parts = heap_parts(heap);
    size_t mark = arena_used(heap->scratch), count = adder->count;
    struct state_key *keys = arena_alloc(heap->scratch, count * sizeof(*keys));
    struct state_entry **members = arena_alloc(heap->scratch, count * sizeof(struct state_entry *));
    bool *created = arena_alloc(heap->scratch, count * sizeof(*created));
    const struct waiting_item *waiting = adder->waiting;
    for (size_t i = 0; i < count; i++)
        keys[i] = member_key(parts, &collection_if_large(self, waiting[i].cell)->chunks, waiting[i].item.bytes,
                             heap->scratch);
    if (!state_upsert(parts, keys, count, (uint32_t)tag_size(self), members, created, heap->err)) return false;
    if (form_of(self)->tagged) add_tags(adder, members, created);
    for (size_t i = 0; i < count; i++)
        if ((created[i] && !append_to_large(self, waiting[i].cell, waiting[i].item, heap)) ||
            (form_of(self)->keeps_mode && !note_frequency(self, waiting[i].cell, waiting[i].item, heap)))
            return false;
    adder->count = adder->bytes = 0;
    arena_rewind(heap->scratch, mark);
    return state_spill_if_short(parts, heap->err);
}

static void start_waiting(struct adder *adder) {
    adder->room = MIN(adder->room, MEMBERS_AT_ONCE);
    adder->recent_bits = 65 - (unsigned)__builtin_clzll(adder->room);
    adder->waiting = arena_alloc(adder->heap->scratch, adder->room * sizeof(*adder->waiting));
    adder->recent = ARENA_ARRAY(adder->heap->scratch, uint16_t, (size_t)1 << adder->recent_bits);
}

static ALWAYS_INLINE bool add_to_large_set(struct adder *adder, struct cell cell, struct item item) {
    if (UNLIKELY(!adder->waiting)) start_waiting(adder);
    uint64_t hash = item.bytes.length == NUMBER_BYTES ? number_in(item.bytes.data) : hash_bytes(item.bytes);
    uint64_t mixed = (hash + (((uintptr_t)cell.entry + cell.offset) << 20)) * SCATTER;
    uint16_t *recent = &adder->recent[mixed >> (64 - adder->recent_bits)];
    struct waiting_item *same = &adder->waiting[*recent];
    if (*recent < adder->count && same->cell.entry == cell.entry && same->cell.offset == cell.offset &&
        key_equal(same->item.bytes, item.bytes)) {
        same->item.tag = saturating_add(same->item.tag, item.tag);
        return true;
    }
    *recent = (uint16_t)adder->count;
    adder->waiting[adder->count++] = (struct waiting_item){cell, item};
    adder->bytes += item.bytes.length;
    return (adder->count < adder->room && adder->bytes < MEMBER_BYTES_AT_ONCE) || add_waiting(adder);
}

static struct item *read_items(struct str run, bool tagged, size_t *count, struct arena *arena) {
    struct item item, *items = NULL;
    *count = 0;
    while (item_take(&run, tagged, &item)) ARENA_PUSH(arena, items, *count, item);
    return items;
}

/* Brings the tags of some items of a run up to date. */
static bool refresh_tags(const struct accumulator *self, struct cell cell, struct item *items, size_t count,
                         const struct heap *heap) {
    const struct large_collection *large = collection_if_large(self, cell);
    if (!large || !large->has_stale_tags) return true;
    struct state_shard *parts = heap_parts(heap);
    struct state_key *keys = arena_alloc(heap->scratch, count * sizeof(*keys));
    struct state_entry **members = arena_alloc(heap->scratch, count * sizeof(struct state_entry *));
    bool *created = arena_alloc(heap->scratch, count * sizeof(*created));
    for (size_t i = 0; i < count; i++) keys[i] = member_key(parts, &large->chunks, items[i].bytes, heap->scratch);
    if (!state_upsert(parts, keys, count, 0, members, created, heap->err)) return false;
    if (memchr(created, true, count)) return fail_missing_part(heap);
    for (size_t i = 0; i < count; i++) memcpy(&items[i].tag, members[i]->value, sizeof(items[i].tag));
    return true;
}

static void delete_members(const struct large_collection *large, struct str run, const struct heap *heap) {
    struct state_shard *parts = heap_parts(heap);
    size_t mark = arena_used(heap->scratch);
    for (struct item item; item_take(&run, large->tagged, &item);) {
        struct state_key key = member_key(parts, &large->chunks, item.bytes, heap->scratch);
        state_delete_key(parts, &key);
    }
    arena_rewind(heap->scratch, mark);
}

bool collection_release(char *value, void *state, const struct heap *heap) {
    const struct collection *collection = state;
    if (!collection->is_large) return true;
    struct large_collection *large = (void *)(value + collection->index.offset);
    if (large->chunks.expiry_us != EXPIRES_NEVER) return true;
    for (uint64_t number = 0; large->distinct && number <= large->chunks.count; number++) {
        struct str run = {value + collection->items.offset, collection->items.length};
        if (number < large->chunks.count && !chunks_read(&large->chunks, number, &run, heap)) return false;
        delete_members(large, run, heap);
    }
    return chunks_delete_all(&large->chunks, heap);
}

/* ---- both ---- */

static bool make_large(const struct accumulator *self, struct cell cell, const struct heap *heap);

/* The item's bytes lie outside the entry, and last until add_waiting. */
static ALWAYS_INLINE bool add_item(struct adder *adder, struct cell cell, struct item item) {
    const struct accumulator *self = adder->self;
    bool distinct = form_of(self)->distinct;
    if (!((const struct collection *)accumulator_state(self, cell))->is_large) {
        if (fits_in_entry(self, cell, item))
            return distinct ? add_to_small_set(self, cell, item, adder->heap)
                            : append_to_entry(self, cell, item, adder->heap);
        if (!make_large(self, cell, adder->heap)) return false;
    }
    return distinct ? add_to_large_set(adder, cell, item) : append_to_large(self, cell, item, adder->heap);
}

/* Adds the items of a run, which may be in the entry or in a chunk. `from` is the collection that it is of, or NULL. */
static bool add_run(const struct accumulator *self, struct cell cell, struct str run, const struct cell *from,
                    const struct heap *heap) {
    size_t mark = arena_used(heap->scratch), count;
    run.data = arena_copy(heap->scratch, run.data, run.length);
    struct item *items = read_items(run, form_of(self)->tagged, &count, heap->scratch);
    struct adder adder = {self, heap, count};
    bool ok = !from || refresh_tags(self, *from, items, count, heap);
    for (size_t i = 0; ok && i < count; i++) ok = add_item(&adder, cell, items[i]);
    ok = ok && add_waiting(&adder);
    arena_rewind(heap->scratch, mark);
    return ok;
}

/* The same for the items of a blob, a few at a time, since format 1 kept any number in the entry. */
static bool add_blob(const struct accumulator *self, struct cell cell, struct blob items, const struct cell *from,
                     const struct heap *heap) {
    for (size_t done = 0, length; done < items.length; done += length) {
        const char *start = cell.entry->value + items.offset + done;
        struct item item;
        for (length = 0; length < MIN(items.length - done, INLINE_BYTES);)
            length = (size_t)(item_read(start + length, form_of(self)->tagged, &item) - start);
        if (!add_run(self, cell, (struct str){start, length}, from, heap)) return false;
    }
    return true;
}

static bool make_large(const struct accumulator *self, struct cell cell, const struct heap *heap) {
    struct collection *collection = accumulator_state(self, cell);
    struct blob items = collection->items;
    blob_abandon(accumulator_blob(self, cell, ITEMS));
    blob_abandon(accumulator_blob(self, cell, INDEX));
    *collection = (struct collection){.is_large = true};
    struct large_collection large = {chunks_new(cell, heap), .distinct = form_of(self)->distinct,
                                     .tagged = form_of(self)->tagged};
    /* The entry is about to shrink, however large its other cells are. */
    struct heap unlimited = *heap;
    unlimited.limit = INT64_MAX;
    return blob_assign(&unlimited, accumulator_blob(self, cell, INDEX), (struct str){(char *)&large, sizeof(large)}) &&
           add_blob(self, cell, items, NULL, &unlimited);
}

struct selection collection_prepare(const struct accumulator *self, struct eval *eval, struct selection rows,
                                    struct accumulator_input *input) {
    input->prepared = rows_encode(eval->arena, input->args, 1, rows, eval->batch->size,
                                  form_of(self)->distinct ? CODEC_KEY : CODEC_EXACT);
    return rows;
}

/* The small collections come first and the large ones after, since a mix of the two defeats branch prediction. */
bool collection_update(const struct accumulator *self, const struct accumulator_input *input, const struct cell *cells,
                       size_t count, const struct heap *heap) {
    const struct str *encoded = input->prepared;
    const int64_t *tags = self->arg_count > 1 ? input->args[1]->i64 : NULL;
    uint32_t *order = arena_alloc(heap->scratch, 2 * count * sizeof(*order)), *large = order + count;
    size_t small_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        order[small_count] = large[i - small_count] = i;
        small_count += !((const struct collection *)accumulator_state(self, cells[i]))->is_large;
    }
    memmove(order + small_count, large, (count - small_count) * sizeof(*order));
    for (size_t i = 0; i < small_count; i++) collection_prefetch(self, cells[order[i]]);
    struct adder adder = {self, heap, count};
    for (size_t i = 0; i < count; i++) {
        struct cell cell = cells[order[i]];
        if (!add_item(&adder, cell, (struct item){encoded[cell.row], tags ? tags[cell.row] : 1})) return false;
    }
    return add_waiting(&adder);
}

/* It costs the smaller of the two. A list's order does not change by that, since two sessions share no time. */
bool collection_merge(const struct accumulator *self, struct cell into, struct cell from, const struct heap *heap) {
    if (collection_if_large(self, from) && collection_bytes(self, from) > collection_bytes(self, into))
        accumulator_swap(self, into, from);
    for (uint64_t number = 0; number + 1 < collection_run_count(self, from); number++) {
        struct str run;
        if (!collection_run(self, from, number, &run, heap) || !add_run(self, into, run, &from, heap)) return false;
    }
    return add_blob(self, into, *blob_of(accumulator_blob(self, from, ITEMS)), &from, heap);
}

/* The entries of one shard that are in memory. A zeroed table is empty. Private to state/. */
#pragma once

#include "state/keyed.h"
#include "state/slab.h"

/* The key follows it, and then the value, until that outgrows the slot. */
struct hot_entry {
    struct state_entry public;
    uint64_t hash;
    uint32_t slot;
    uint32_t value_slot : SLAB_SLOT_BITS; /* 0 while the value is in the entry's own slot. */
    uint32_t is_deleted : 1;              /* It only waits to be written as a tombstone. */
    uint32_t hides : 1;                   /* It has been deleted since it was last written; see struct record. */
};

/* What the table knows about one page of entries, so that a search can skip the page. */
struct page_summary {
    uint64_t changed;      /* One bit a slot. */
    int64_t min_expiry_us; /* No entry expires earlier; it may be too low. */
};

struct hot_table {
    uint64_t *index; /* Linear probing. A cell is the low half of the hash above the slot number, or 0. */
    size_t index_size;
    size_t count, deleted_count; /* The first includes the second. */
    struct slab entries, values;
    struct page_summary *summaries;
    int64_t *section_min_expiry_us; /* The least `min_expiry_us` of each section of 64 pages. */
    uint32_t *changed_pages;
    size_t summary_count, changed_page_count, changed_count;
    bool has_hiding; /* Some entry may have `hides` set. */
};

struct listed_entry {
    uint64_t hash;
    struct hot_entry *entry;
};

struct entry_list {
    struct listed_entry *items;
    size_t count, capacity;
};

static inline struct hot_entry *hot_entry_of(struct state_entry *entry) { return (struct hot_entry *)entry; }
static inline struct str hot_entry_key(const struct hot_entry *entry) {
    return (struct str){(const char *)(entry + 1), entry->public.key_length};
}

/* For a loop that is about to find keys[at]: starts loading what the later keys will read. */
void hot_table_prefetch(const struct hot_table *table, const struct state_key *keys, size_t count, size_t at);
struct hot_entry *hot_table_find(const struct hot_table *table, const struct state_key *key);
/* The key must be absent. The new entry is unchanged, and the caller fills its value. */
struct hot_entry *hot_table_add(struct hot_table *table, const struct state_key *key, uint32_t value_length);
/* As state_upsert, for keys that are known to be in the table or nowhere. */
void hot_table_upsert(struct hot_table *table, const struct state_key *keys, size_t count, uint32_t new_length,
                      struct state_entry **entries, bool *created);

void hot_table_touch(struct hot_table *table, const struct hot_entry *entry);
void hot_table_resize(struct hot_table *table, struct hot_entry *entry, uint32_t length);
void hot_table_set_expiry(struct hot_table *table, struct hot_entry *entry, int64_t expiry_us);
void hot_table_delete(struct hot_table *table, struct hot_entry *entry);
void hot_table_remove_if_unchanged(struct hot_table *table, struct hot_entry *entry);
/* Removes the entries at or below the bound. Write the changes and mark them before adding any entry. */
void hot_table_evict(struct hot_table *table, int64_t bound_us);
/* `written` are the changed entries, or all. It removes the deleted ones. */
void hot_table_mark_written(struct hot_table *table, struct entry_list written);
void hot_table_clear(struct hot_table *table);
size_t hot_table_bytes(const struct hot_table *table);
static inline size_t hot_table_live_count(const struct hot_table *table) { return table->count - table->deleted_count; }
/* No entry expires earlier. It may be too low until the next eviction. */
int64_t hot_table_min_expiry_us(const struct hot_table *table);

/* In no order, with the deleted ones. The caller frees `items`. */
struct entry_list hot_table_list(struct hot_table *table, enum scan_kind kind, int64_t bound_us);

/* Key order is by hash, then by bytes. All the hashes start with the same `shard_bits` bits. */
void entry_list_sort(struct entry_list *list, unsigned shard_bits);

/* Starts loading an entry that a walk through the list, now at `index`, will soon reach. */
static ALWAYS_INLINE void entry_list_prefetch(const struct entry_list *list, size_t index) {
    enum { FAR = 16, NEAR = 8, LINE = 64 };
    if (index + FAR >= list->count) return;
    const char *far = (const char *)list->items[index + FAR].entry;
    __builtin_prefetch(far);
    __builtin_prefetch(far + LINE - 1);
    const struct state_entry *near = &list->items[index + NEAR].entry->public;
    for (uint32_t at = 0; at < MIN(near->value_length, 4 * LINE); at += LINE) __builtin_prefetch(near->value + at);
    __builtin_prefetch(near->value + near->value_length);
}

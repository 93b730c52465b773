#include "state/hot_table.h"

#include "core/base/memory.h"

#define MIN_INDEX_SIZE 16
#define SECTION_PAGES 64
#define CELLS_AHEAD 24
#define ENTRIES_AHEAD 10

static uint32_t tag_of(uint64_t cell) { return (uint32_t)(cell >> 32); }
static uint64_t cell_of(const struct hot_entry *entry) { return entry->hash << 32 | entry->slot; }
static uint64_t bit_of(const struct hot_entry *entry) { return UINT64_C(1) << entry->slot % SLAB_PAGE_SLOTS; }
static size_t value_offset(size_t key_length) { return sizeof(struct hot_entry) + ((key_length + 7) & ~(size_t)7); }

static struct page_summary *summary_of(const struct hot_table *table, const struct hot_entry *entry) {
    return &table->summaries[entry->slot / SLAB_PAGE_SLOTS];
}

/* The entry for the lowest bit of `slots`. */
static struct hot_entry *first_entry(const struct hot_table *table, size_t page, uint64_t slots) {
    return slab_address(&table->entries, (uint32_t)(page * SLAB_PAGE_SLOTS) + (uint32_t)__builtin_ctzll(slots));
}

/*
 * The index uses the low bits of the hash. Entries read from sorted runs arrive ordered by the high bits, and would
 * cluster.
 */
static void index_put(struct hot_table *table, uint64_t cell) {
    size_t mask = table->index_size - 1, at = tag_of(cell) & mask;
    while (table->index[at]) at = (at + 1) & mask;
    table->index[at] = cell;
}

static void index_remove(struct hot_table *table, uint64_t cell) {
    size_t mask = table->index_size - 1, hole = tag_of(cell) & mask;
    while (table->index[hole] != cell) hole = (hole + 1) & mask;
    for (size_t at = (hole + 1) & mask; table->index[at]; at = (at + 1) & mask) {
        bool probe_passes_hole = ((at - tag_of(table->index[at])) & mask) >= ((at - hole) & mask);
        table->index[hole] = table->index[at];
        hole = probe_passes_hole ? at : hole;
    }
    table->index[hole] = 0;
}

static void index_rebuild(struct hot_table *table, size_t size) {
    AUTO_FREE uint64_t *old = table->index;
    size_t old_size = table->index_size, kept = 0;
    table->index = mem_alloc(size * sizeof *table->index);
    /* Not mem_zalloc: a fresh page that is read before it is written faults twice. */
    memset(table->index, 0, size * sizeof *table->index);
    table->index_size = size;
    for (size_t i = 0; i < old_size; i++) {
        old[kept] = old[i];
        kept += old[i] != 0;
    }
    for (size_t i = 0; i < kept; i++) index_put(table, old[i]);
}

static ALWAYS_INLINE void prefetch_cell(const struct hot_table *table, const struct state_key *key) {
    __builtin_prefetch(&table->index[key->hash & (table->index_size - 1)]);
    __builtin_prefetch(key->bytes.data);
}

static ALWAYS_INLINE void prefetch_entry(const struct hot_table *table, const struct state_key *key) {
    size_t mask = table->index_size - 1, at = key->hash & mask;
    while (table->index[at] && tag_of(table->index[at]) != (uint32_t)key->hash) at = (at + 1) & mask;
    if (!table->index[at]) return;
    const char *entry = slab_address(&table->entries, (uint32_t)table->index[at]);
    __builtin_prefetch(entry);
    __builtin_prefetch(entry + value_offset(key->bytes.length) - 1);
}

void hot_table_prefetch(const struct hot_table *table, const struct state_key *keys, size_t count, size_t at) {
    if (!table->index) return;
    if (at == 0) {
        for (size_t i = 0; i < MIN(count, CELLS_AHEAD); i++) prefetch_cell(table, &keys[i]);
        for (size_t i = 0; i < MIN(count, ENTRIES_AHEAD); i++) prefetch_entry(table, &keys[i]);
    }
    if (at + CELLS_AHEAD < count) prefetch_cell(table, &keys[at + CELLS_AHEAD]);
    if (at + ENTRIES_AHEAD < count) prefetch_entry(table, &keys[at + ENTRIES_AHEAD]);
}

struct hot_entry *hot_table_find(const struct hot_table *table, const struct state_key *key) {
    if (!table->index) return NULL;
    size_t mask = table->index_size - 1;
    for (size_t at = key->hash & mask; table->index[at]; at = (at + 1) & mask) {
        if (tag_of(table->index[at]) != (uint32_t)key->hash) continue;
        struct hot_entry *entry = slab_address(&table->entries, (uint32_t)table->index[at]);
        if (key_equal(hot_entry_key(entry), key->bytes)) return entry;
    }
    return NULL;
}

static void grow_summaries(struct hot_table *table) {
    size_t count = table->entries.page_capacity, sections = count / SECTION_PAGES + 1;
    table->summaries = mem_resize(table->summaries, count * sizeof *table->summaries);
    table->changed_pages = mem_resize(table->changed_pages, count * sizeof *table->changed_pages);
    table->section_min_expiry_us = mem_resize(table->section_min_expiry_us, sections * sizeof(int64_t));
    for (size_t page = table->summary_count; page < count; page++) {
        table->summaries[page] = (struct page_summary){.min_expiry_us = EXPIRES_NEVER};
        if (page % SECTION_PAGES == 0) table->section_min_expiry_us[page / SECTION_PAGES] = EXPIRES_NEVER;
    }
    table->summary_count = count;
}

static void note_expiry(struct hot_table *table, const struct hot_entry *entry) {
    struct page_summary *summary = summary_of(table, entry);
    int64_t *section_min_us = &table->section_min_expiry_us[entry->slot / SLAB_PAGE_SLOTS / SECTION_PAGES];
    summary->min_expiry_us = MIN(summary->min_expiry_us, entry->public.expiry_us);
    *section_min_us = MIN(*section_min_us, entry->public.expiry_us);
}

struct hot_entry *hot_table_add(struct hot_table *table, const struct state_key *key, uint32_t value_length) {
    if (UNLIKELY(table->count * 8 >= table->index_size * 5))
        index_rebuild(table, MAX(table->index_size * 2, MIN_INDEX_SIZE));
    size_t offset = value_offset(key->bytes.length);
    uint32_t slot = slab_alloc(&table->entries, offset + value_length);
    if (UNLIKELY(table->summary_count < table->entries.page_capacity)) grow_summaries(table);
    struct hot_entry *entry = slab_address(&table->entries, slot);
    *entry = (struct hot_entry){
        {(char *)entry + offset, value_length, (uint32_t)key->bytes.length, key->expiry_us}, key->hash, slot};
    bytes_put_short((char *)(entry + 1), key->bytes.data, key->bytes.length);
    note_expiry(table, entry);
    index_put(table, cell_of(entry));
    table->count++;
    return entry;
}

void hot_table_touch(struct hot_table *table, const struct hot_entry *entry) {
    struct page_summary *summary = summary_of(table, entry);
    if (!summary->changed) table->changed_pages[table->changed_page_count++] = entry->slot / SLAB_PAGE_SLOTS;
    table->changed_count += !(summary->changed & bit_of(entry));
    summary->changed |= bit_of(entry);
}

static void revive(struct hot_table *table, struct hot_entry *entry, int64_t expiry_us, uint32_t length) {
    entry->is_deleted = false;
    table->deleted_count--;
    hot_table_resize(table, entry, length);
    hot_table_set_expiry(table, entry, expiry_us);
}

void hot_table_upsert(struct hot_table *table, const struct state_key *keys, size_t count, uint32_t new_length,
                      struct state_entry **entries, bool *created) {
    for (size_t i = 0; i < count; i++) {
        hot_table_prefetch(table, keys, count, i);
        struct hot_entry *entry = hot_table_find(table, &keys[i]);
        created[i] = !entry || entry->is_deleted;
        if (!created[i]) {
            __builtin_prefetch(entry->public.value);
        } else if (UNLIKELY(entry != NULL)) {
            revive(table, entry, keys[i].expiry_us, new_length);
        } else {
            entry = hot_table_add(table, &keys[i], new_length);
            if (new_length) memset(entry->public.value, 0, new_length);
            hot_table_touch(table, entry);
        }
        entries[i] = &entry->public;
    }
}

static void move_value(struct hot_table *table, struct hot_entry *entry, size_t room, uint32_t kept_length) {
    uint32_t slot = slab_alloc(&table->values, MAX(room, 1));
    char *value = slab_address(&table->values, slot);
    memcpy(value, entry->public.value, kept_length);
    if (entry->value_slot) slab_free(&table->values, entry->value_slot);
    entry->value_slot = slot;
    entry->public.value = value;
}

void hot_table_resize(struct hot_table *table, struct hot_entry *entry, uint32_t length) {
    enum { NEVER_SHRUNK_BYTES = 256 };
    uint32_t old_length = entry->public.value_length;
    size_t room = entry->value_slot
                      ? slab_slot_bytes(&table->values, entry->value_slot)
                      : slab_slot_bytes(&table->entries, entry->slot) - value_offset(entry->public.key_length);
    if (length > room)
        move_value(table, entry, MAX(length, (size_t)old_length + old_length / 2), old_length);
    else if (entry->value_slot && room > NEVER_SHRUNK_BYTES && length < room / 4)
        move_value(table, entry, length, MIN(length, old_length));
    if (length > old_length) memset(entry->public.value + old_length, 0, length - old_length);
    entry->public.value_length = length;
    hot_table_touch(table, entry);
}

void hot_table_set_expiry(struct hot_table *table, struct hot_entry *entry, int64_t expiry_us) {
    entry->public.expiry_us = expiry_us;
    note_expiry(table, entry);
    hot_table_touch(table, entry);
}

void hot_table_delete(struct hot_table *table, struct hot_entry *entry) {
    ASSERT(!entry->is_deleted);
    hot_table_resize(table, entry, 0);
    entry->public.expiry_us = EXPIRES_NEVER;
    entry->is_deleted = entry->hides = table->has_hiding = true;
    table->deleted_count++;
}

static void remove_entry(struct hot_table *table, struct hot_entry *entry) {
    struct page_summary *summary = summary_of(table, entry);
    table->changed_count -= (summary->changed & bit_of(entry)) != 0;
    summary->changed &= ~bit_of(entry);
    index_remove(table, cell_of(entry));
    table->count--;
    table->deleted_count -= entry->is_deleted;
    if (entry->value_slot) slab_free(&table->values, entry->value_slot);
    slab_free(&table->entries, entry->slot);
}

void hot_table_remove_if_unchanged(struct hot_table *table, struct hot_entry *entry) {
    if (!(summary_of(table, entry)->changed & bit_of(entry))) remove_entry(table, entry);
}

static void list_slots(const struct hot_table *table, size_t page, uint64_t slots, struct entry_list *list) {
    if (list->capacity - list->count < SLAB_PAGE_SLOTS) {
        list->capacity = list->capacity * 2 + SLAB_PAGE_SLOTS;
        list->items = mem_resize(list->items, list->capacity * sizeof *list->items);
    }
    for (; slots; slots &= slots - 1) {
        struct hot_entry *entry = first_entry(table, page, slots);
        list->items[list->count++] = (struct listed_entry){entry->hash, entry};
    }
}

static void remove_slots(struct hot_table *table, size_t page, uint64_t slots) {
    for (uint64_t rest = slots; rest; rest &= rest - 1)
        __builtin_prefetch(&table->index[first_entry(table, page, rest)->hash & (table->index_size - 1)]);
    for (; slots; slots &= slots - 1) {
        struct hot_entry *entry = first_entry(table, page, slots);
        if (LIKELY(!entry->hides))
            remove_entry(table, entry);
        else if (!entry->is_deleted)
            hot_table_delete(table, entry);
    }
}

/* Lists the page's due entries, or removes them if there is no list, and makes its summary exact. */
static void sweep_page(struct hot_table *table, size_t page, int64_t bound_us, struct entry_list *list) {
    uint64_t due = 0;
    int64_t min_us = EXPIRES_NEVER;
    for (uint64_t rest = table->entries.pages[page].used; rest; rest &= rest - 1) {
        int64_t expiry_us = first_entry(table, page, rest)->public.expiry_us;
        bool is_due = expiry_us <= bound_us;
        due |= (uint64_t)is_due << __builtin_ctzll(rest);
        min_us = MIN(min_us, is_due && !list ? EXPIRES_NEVER : expiry_us);
    }
    table->summaries[page].min_expiry_us = min_us;
    if (list)
        list_slots(table, page, due, list);
    else
        remove_slots(table, page, due);
}

static void sweep(struct hot_table *table, int64_t bound_us, struct entry_list *list) {
    for (size_t first = 0; first < table->entries.page_count; first += SECTION_PAGES) {
        int64_t *section_min_us = &table->section_min_expiry_us[first / SECTION_PAGES];
        if (*section_min_us > bound_us) continue;
        *section_min_us = EXPIRES_NEVER;
        for (size_t page = first; page < MIN(first + SECTION_PAGES, table->entries.page_count); page++) {
            if (table->summaries[page].min_expiry_us <= bound_us) sweep_page(table, page, bound_us, list);
            *section_min_us = MIN(*section_min_us, table->summaries[page].min_expiry_us);
        }
    }
}

void hot_table_evict(struct hot_table *table, int64_t bound_us) {
    sweep(table, bound_us, NULL);
    size_t size = table->index_size;
    while (size > MIN_INDEX_SIZE && table->count * 16 < size) size /= 2;
    if (table->count == 0)
        hot_table_clear(table);
    else if (size < table->index_size)
        index_rebuild(table, size);
}

struct entry_list hot_table_list(struct hot_table *table, enum scan_kind kind, int64_t bound_us) {
    struct entry_list list = {0};
    if (kind == SCAN_DUE) {
        sweep(table, bound_us, &list);
    } else {
        list.capacity = (kind == SCAN_ALL ? table->count : table->changed_count) + SLAB_PAGE_SLOTS;
        list.items = mem_alloc(list.capacity * sizeof *list.items);
    }
    for (size_t page = 0; kind == SCAN_ALL && page < table->entries.page_count; page++)
        list_slots(table, page, table->entries.pages[page].used, &list);
    for (size_t i = 0; kind == SCAN_CHANGED && i < table->changed_page_count; i++)
        list_slots(table, table->changed_pages[i], table->summaries[table->changed_pages[i]].changed, &list);
    return list;
}

void hot_table_mark_written(struct hot_table *table, struct entry_list written) {
    for (size_t i = 0; table->has_hiding && i < written.count; i++) {
        written.items[i].entry->hides = false;
        if (written.items[i].entry->is_deleted) remove_entry(table, written.items[i].entry);
    }
    table->has_hiding = false;
    for (size_t i = 0; i < table->changed_page_count; i++) table->summaries[table->changed_pages[i]].changed = 0;
    table->changed_page_count = table->changed_count = 0;
    if (!table->count) hot_table_clear(table);
}

void hot_table_clear(struct hot_table *table) {
    slab_clear(&table->entries);
    slab_clear(&table->values);
    mem_free(table->index);
    mem_free(table->summaries);
    mem_free(table->section_min_expiry_us);
    mem_free(table->changed_pages);
    memset(table, 0, sizeof *table);
}

size_t hot_table_bytes(const struct hot_table *table) {
    return table->entries.bytes + table->values.bytes + table->index_size * sizeof *table->index +
           table->summary_count * (sizeof *table->summaries + sizeof *table->changed_pages);
}

int64_t hot_table_min_expiry_us(const struct hot_table *table) {
    int64_t min_us = EXPIRES_NEVER;
    for (size_t first = 0; first < table->entries.page_count; first += SECTION_PAGES)
        min_us = MIN(min_us, table->section_min_expiry_us[first / SECTION_PAGES]);
    return min_us;
}

/*
 * The B-tree over a key's pages. A node is an entry of FAMILY_PARTS: the root's key is 0, the key and the list's
 * number, and any other node's is its id. Nodes split in half when full and go when empty. They are not merged, since
 * pages mostly leave in order. All of this is part of the checkpoint's format.
 */
#include "state/pages.h"

#include "core/base/varint.h"

#define ROOT 0
#define MOST_SLOTS 128
#define MOST_LEVELS 12

struct slot {
    struct page_id first; /* The first page below it. */
    uint64_t child;       /* A node's id, or 0 in a leaf, whose slots are the pages. */
};

/* From the root to a leaf. */
struct path {
    struct state_shard *parts;
    struct state_entry *nodes[MOST_LEVELS];
    size_t counts[MOST_LEVELS]; /* How many of each node's slots are at or before the position. */
    size_t depth;               /* 0 for an empty list. */
};

static struct slot *slots_of(const struct state_entry *node) { return (struct slot *)(void *)node->value; }
static size_t slot_count(const struct state_entry *node) { return node->value_length / sizeof(struct slot); }

static bool is_after(struct page_id a, struct page_id b) {
    return a.time_us != b.time_us ? a.time_us > b.time_us : a.serial > b.serial;
}

/* `*node` is NULL if there is none, unless it `creates` one. */
static bool open_node(const struct page_list *list, uint64_t id, bool creates, struct state_entry **node,
                      struct error *err) {
    struct state_shard *parts = state_family(list->shard, FAMILY_PARTS);
    size_t mark = arena_used(list->scratch);
    char *start = arena_alloc(list->scratch, VARINT_MAX_SIZE + list->key.length + 1), *end = varint_put(start, id);
    if (id == ROOT) end = bytes_put(bytes_put(end, list->key.data, list->key.length), &list->number, 1);
    struct str bytes = {start, (size_t)(end - start)};
    bool created, opened;
    if (creates) {
        struct state_key key = state_key_in(parts, bytes, EXPIRES_NEVER);
        opened = state_upsert(parts, &key, 1, 0, node, &created, err);
    } else {
        opened = state_find(parts, bytes, node, err);
    }
    arena_rewind(list->scratch, mark);
    return opened;
}

static bool descend(const struct page_list *list, struct page_id position, struct path *path, struct error *err) {
    path->parts = state_family(list->shard, FAMILY_PARTS);
    path->depth = 0;
    uint64_t id = ROOT;
    do {
        struct state_entry *node;
        if (!open_node(list, id, false, &node, err)) return false;
        if (!node && id == ROOT) return true;
        ASSERT(node && path->depth < MOST_LEVELS);
        size_t low = 0, high = slot_count(node);
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (is_after(slots_of(node)[middle].first, position))
                high = middle;
            else
                low = middle + 1;
        }
        path->nodes[path->depth] = node;
        path->counts[path->depth++] = low;
        id = slots_of(node)[MAX(low, 1) - 1].child;
    } while (id);
    return true;
}

bool pages_locate(const struct page_list *list, struct page_id position, struct page_place *place, struct error *err) {
    struct path path;
    *place = (struct page_place){0};
    if (!descend(list, position, &path, err)) return false;
    for (size_t level = 0; level < path.depth; level++) {
        const struct slot *slots = slots_of(path.nodes[level]);
        size_t count = path.counts[level];
        place->has_page = count > 0;
        if (count > 0) place->page = slots[count - 1].first;
        if (count == slot_count(path.nodes[level])) continue;
        place->has_next = true;
        place->next = slots[count].first;
    }
    return true;
}

/* Which slot of the node at `level` leads to the next node of the path. */
static size_t slot_taken(const struct path *path, size_t level) { return MAX(path->counts[level], 1) - 1; }

/* After the node at `level` has changed: keeps the slots above it true. */
static void note_first_page(const struct path *path, size_t level) {
    for (; level > 0; level--) {
        struct page_id *noted = &slots_of(path->nodes[level - 1])[slot_taken(path, level - 1)].first;
        const struct page_id *first = &slots_of(path->nodes[level])->first;
        if (memcmp(noted, first, sizeof *first) == 0) return;
        *noted = *first;
        state_touch(path->parts, path->nodes[level - 1]);
    }
}

static void insert_slot(struct state_shard *parts, struct state_entry *node, size_t at, struct slot slot) {
    state_resize(parts, node, node->value_length + sizeof slot);
    memmove(slots_of(node) + at + 1, slots_of(node) + at, (slot_count(node) - 1 - at) * sizeof slot);
    slots_of(node)[at] = slot;
}

/* Moves the node's slots from `first` on to a new node, which `*slot` then leads to. */
static bool move_slots(const struct page_list *list, struct state_entry *node, size_t first, struct slot *slot,
                       struct error *err) {
    struct state_shard *parts = state_family(list->shard, FAMILY_PARTS);
    struct state_entry *added;
    *slot = (struct slot){slots_of(node)[first].first, state_new_id(parts)};
    if (!open_node(list, slot->child, true, &added, err)) return false;
    state_resize(parts, added, (uint32_t)((slot_count(node) - first) * sizeof *slot));
    memcpy(added->value, slots_of(node) + first, added->value_length);
    state_resize(parts, node, (uint32_t)(first * sizeof *slot));
    return true;
}

static bool add_page(const struct page_list *list, struct page_id id, struct error *err) {
    struct path path;
    if (!descend(list, id, &path, err)) return false;
    if (!path.depth) {
        path.counts[path.depth++] = 0;
        if (!open_node(list, ROOT, true, path.nodes, err)) return false;
    }
    size_t level = path.depth - 1;
    insert_slot(path.parts, path.nodes[level], path.counts[level], (struct slot){id});
    note_first_page(&path, level);
    for (; slot_count(path.nodes[level]) > MOST_SLOTS; level--) {
        struct slot lower, upper;
        if (!move_slots(list, path.nodes[level], MOST_SLOTS / 2, &upper, err)) return false;
        if (level > 0) {
            insert_slot(path.parts, path.nodes[level - 1], slot_taken(&path, level - 1) + 1, upper);
            continue;
        }
        if (!move_slots(list, path.nodes[0], 0, &lower, err)) return false;
        insert_slot(path.parts, path.nodes[0], 0, lower);
        insert_slot(path.parts, path.nodes[0], 1, upper);
        break;
    }
    return true;
}

bool pages_seek(const struct page_list *list, struct page_id position, struct page_cursor *cursor, struct error *err) {
    struct page_place *place = &cursor->place;
    if (cursor->key == list->key.data && !(place->has_page && is_after(place->page, position)) &&
        (!place->has_next || is_after(place->next, position)))
        return true;
    *cursor = (struct page_cursor){list->key.data};
    return pages_locate(list, position, place, err) &&
           (!place->has_page || page_open(list, place->page, &cursor->page, err));
}

bool pages_seek_for_insert(const struct page_list *list, int64_t time_us, struct page_cursor *cursor,
                           struct error *err) {
    if (!pages_seek(list, after_pages_at(time_us), cursor, err)) return false;
    struct page_place *place = &cursor->place;
    if (place->has_page) return true;
    place->has_page = true;
    place->page = (struct page_id){INT64_MIN, (int64_t)state_new_id(list->shard)};
    return add_page(list, place->page, err) && page_open(list, place->page, &cursor->page, err);
}

/* A page's key is the list's key and number, and its own id. */
bool page_open(const struct page_list *list, struct page_id id, struct state_entry **page, struct error *err) {
    size_t mark = arena_used(list->scratch), length = list->key.length + 1 + sizeof id;
    char *bytes = arena_alloc(list->scratch, length);
    bytes_put(bytes_put(bytes_put(bytes, list->key.data, list->key.length), &list->number, 1), &id, sizeof id);
    struct state_key key = state_key_in(list->shard, (struct str){bytes, length}, EXPIRES_NEVER);
    bool created, opened = state_upsert(list->shard, &key, 1, 0, page, &created, err);
    arena_rewind(list->scratch, mark);
    return opened;
}

/* The serial puts the new page right after the old: last among the pages of the same time, or else first. */
bool page_split(const struct page_list *list, struct page_id *id, int64_t time_us, struct state_entry **page,
                struct error *err) {
    int64_t serial = (int64_t)state_new_id(list->shard);
    *id = (struct page_id){time_us, time_us == id->time_us ? serial : -serial};
    return add_page(list, *id, err) && page_open(list, *id, page, err);
}

bool page_remove(const struct page_list *list, struct state_entry *page, struct error *err) {
    struct str key = state_entry_key(page);
    struct page_id id;
    memcpy(&id, key.data + key.length - sizeof id, sizeof id);
    state_delete(list->shard, page);
    struct path path;
    if (!descend(list, id, &path, err)) return false;
    for (size_t level = path.depth; level-- > 0;) {
        struct state_entry *node = path.nodes[level];
        if (slot_count(node) == 1) {
            state_delete(path.parts, node);
            continue;
        }
        struct slot *slot = &slots_of(node)[slot_taken(&path, level)];
        memmove(slot, slot + 1, (size_t)(slots_of(node) + slot_count(node) - (slot + 1)) * sizeof *slot);
        state_resize(path.parts, node, node->value_length - sizeof *slot);
        note_first_page(&path, level);
        break;
    }
    return true;
}

bool page_retire(struct state_shard *shard, struct state_entry *page, uint8_t list_count, struct arena *scratch,
                 struct error *err) {
    struct str key = state_entry_key(page);
    key.length -= 1 + sizeof(struct page_id);
    struct page_list list = {shard, key, (uint8_t)key.data[key.length], scratch};
    if (!page_remove(&list, page, err)) return false;
    struct state_entry *entry;
    for (list.number = 0; list.number < list_count; list.number++) {
        if (!open_node(&list, ROOT, false, &entry, err)) return false;
        if (entry) return true;
    }
    struct state_shard *keys = state_family(list.shard, FAMILY_KEYS);
    if (!state_find(keys, list.key, &entry, err)) return false;
    if (entry) state_delete(keys, entry);
    return true;
}

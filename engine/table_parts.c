#include "engine/table_parts.h"

/* Less than this is not worth a load of the whole table. */
#define FEW_DEAD_ROWS 65536
#define FEW_DEAD_PARTS 4096

struct table_parts *table_parts_new(void) {
    struct arena *arena = arena_new();
    return arena_copy(arena, &(struct table_parts){arena, .names = {.arena = arena}}, sizeof(struct table_parts));
}

void table_parts_free(struct table_parts *parts) {
    if (parts) arena_free(parts->arena);
}

/* Removes the part that has this name, if any, and returns where the name's part is noted. */
static uint32_t *vacate(struct table_parts *parts, const char *name) {
    size_t known = parts->names.count;
    uint32_t number = name_index_add(&parts->names, str_of(name));
    if (number == known) ARENA_PUSH(parts->arena, parts->by_name, known, NO_PART);
    uint32_t *part = &parts->by_name[number];
    if (*part == NO_PART) return part;
    parts->items[*part].state = PART_LEAVING;
    ARENA_PUSH(parts->arena, parts->dropped, parts->dropped_count, *part);
    *part = NO_PART;
    return part;
}

void table_parts_remove(struct table_parts *parts, const char *name) { vacate(parts, name); }

void table_parts_add(struct table_parts *parts, const char *name, int64_t time, const char *path) {
    *vacate(parts, name) = parts->count;
    ARENA_PUSH(parts->arena, parts->items, parts->count,
               (struct table_part){time, arena_strdup(parts->arena, path), PART_LIVE, UINT32_MAX});
}

void table_parts_note_piece(struct table_parts *parts, size_t index, uint32_t piece_number) {
    /* Parts without rows start at the same piece as the next, which keeps the numbers rising. */
    struct table_part *added = parts->items + parts->first_added;
    size_t first = index + 1;
    while (first && added[first - 1].first_piece == UINT32_MAX) first--;
    while (first <= index) added[first++].first_piece = piece_number;
}

uint32_t table_parts_of_piece(const struct table_parts *parts, uint32_t piece_number) {
    uint32_t low = parts->first_added, high = parts->count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(parts->items[middle].first_piece <= piece_number ? &low : &high) = middle;
    }
    return low;
}

int table_parts_compare(const struct table_parts *parts, uint32_t left, uint32_t right) {
    if (left == right) return 0;
    const struct table_part *a = &parts->items[left], *b = &parts->items[right];
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time) : strcmp(a->path, b->path);
}

void table_parts_begin_update(struct table_parts *parts) {
    parts->is_update = true;
    parts->first_added = parts->count;
    parts->dropped_count = 0;
}

bool table_parts_are_wasteful(const struct table_parts *parts) {
    size_t kept_rows = 0, dead_rows = 0, kept = 0;
    for (const struct table_part *part = parts->items; part != parts->items + parts->first_added; part++) {
        *(part->state == PART_LIVE ? &kept_rows : &dead_rows) += part->rows;
        kept += part->state == PART_LIVE;
    }
    return dead_rows > MAX(kept_rows, FEW_DEAD_ROWS) || parts->first_added - kept > MAX(kept, FEW_DEAD_PARTS);
}

void table_parts_end_update(struct table_parts *parts, bool whole) {
    if (!whole) {
        while (parts->dropped_count) parts->items[parts->dropped[--parts->dropped_count]].state = PART_LIVE;
        for (uint32_t part = parts->first_added; part < parts->count; part++)
            ARENA_PUSH(parts->arena, parts->dropped, parts->dropped_count, part);
    }
    for (uint32_t i = 0; i < parts->dropped_count; i++) parts->items[parts->dropped[i]].state = PART_DEAD;
}

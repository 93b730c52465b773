/*
 * Slots of any size that never move, known by 30-bit numbers. A page holds up to 64 slots of one size class, and goes
 * back to the allocator when its last slot is freed. A zeroed slab is empty. Private to state/.
 */
#pragma once

#include "core/base/base.h"

#define SLAB_PAGE_SLOTS 64
#define SLAB_SLOT_BITS 30
#define SLAB_CLASSES 120

struct slab_page {
    char *memory; /* NULL for a page that is not in use. */
    size_t slot_bytes;
    uint64_t used;           /* One bit a slot. */
    uint32_t previous, next; /* Among the pages of its class that have room, or among the unused pages. */
};

struct slab {
    struct slab_page *pages; /* Page 0 is never used, so that 0 can mean no page and no slot. */
    uint32_t page_count, page_capacity;
    uint32_t first_unused, first_with_room[SLAB_CLASSES];
    size_t bytes;
};

/* The slot is aligned to 16 bytes. */
uint32_t slab_alloc(struct slab *slab, size_t size);
void slab_free(struct slab *slab, uint32_t slot);
void slab_clear(struct slab *slab);

static inline size_t slab_slot_bytes(const struct slab *slab, uint32_t slot) {
    return slab->pages[slot / SLAB_PAGE_SLOTS].slot_bytes;
}

static inline void *slab_address(const struct slab *slab, uint32_t slot) {
    const struct slab_page *page = &slab->pages[slot / SLAB_PAGE_SLOTS];
    return page->memory + (slot % SLAB_PAGE_SLOTS) * page->slot_bytes;
}

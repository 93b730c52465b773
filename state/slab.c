#include "state/slab.h"

#include "core/base/memory.h"

#include <string.h>

#define PAGE_TARGET_BYTES 16384
#define FINE_CLASS_BYTES 256

/* Classes go up by 16 bytes at first, then by four steps for each doubling. */
static unsigned class_of(size_t size, size_t *slot_bytes) {
    size_t last = size - 1;
    unsigned shift = size <= FINE_CLASS_BYTES ? 4 : 61 - (unsigned)__builtin_clzll(last);
    *slot_bytes = ((last >> shift) + 1) << shift;
    return (unsigned)(last >> shift) + (size <= FINE_CLASS_BYTES ? 0 : 4 * shift - 12);
}

static size_t slots_in_page(size_t slot_bytes) {
    return slot_bytes <= PAGE_TARGET_BYTES / SLAB_PAGE_SLOTS ? SLAB_PAGE_SLOTS : MAX(PAGE_TARGET_BYTES / slot_bytes, 1);
}

static bool is_full(const struct slab_page *page) {
    return page->used == UINT64_MAX >> (SLAB_PAGE_SLOTS - slots_in_page(page->slot_bytes));
}

static uint32_t *list_of(struct slab *slab, const struct slab_page *page) {
    size_t slot_bytes;
    return &slab->first_with_room[class_of(page->slot_bytes, &slot_bytes)];
}

static void link_page(struct slab *slab, uint32_t number) {
    struct slab_page *page = &slab->pages[number];
    uint32_t *first = list_of(slab, page);
    page->previous = 0;
    page->next = *first;
    if (*first) slab->pages[*first].previous = number;
    *first = number;
}

static void unlink_page(struct slab *slab, const struct slab_page *page) {
    if (page->next) slab->pages[page->next].previous = page->previous;
    *(page->previous ? &slab->pages[page->previous].next : list_of(slab, page)) = page->next;
}

static uint32_t take_unused_page(struct slab *slab) {
    uint32_t number = slab->first_unused;
    if (number) {
        slab->first_unused = slab->pages[number].next;
        return number;
    }
    if (slab->page_count == slab->page_capacity) {
        ASSERT(slab->page_capacity < (1U << SLAB_SLOT_BITS) / SLAB_PAGE_SLOTS);
        uint32_t added = MAX(slab->page_capacity, 4);
        slab->page_capacity += added;
        slab->pages = mem_resize(slab->pages, slab->page_capacity * sizeof *slab->pages);
        slab->bytes += added * sizeof *slab->pages;
    }
    if (slab->page_count == 0) slab->pages[slab->page_count++] = (struct slab_page){0};
    return slab->page_count++;
}

static uint32_t add_page(struct slab *slab, size_t slot_bytes) {
    uint32_t number = take_unused_page(slab);
    size_t bytes = slots_in_page(slot_bytes) * slot_bytes;
    slab->pages[number] = (struct slab_page){.memory = mem_alloc(bytes), .slot_bytes = slot_bytes};
    slab->bytes += bytes;
    link_page(slab, number);
    return number;
}

uint32_t slab_alloc(struct slab *slab, size_t size) {
    size_t slot_bytes;
    uint32_t number = slab->first_with_room[class_of(size, &slot_bytes)];
    if (UNLIKELY(!number)) number = add_page(slab, slot_bytes);
    struct slab_page *page = &slab->pages[number];
    uint32_t index = (uint32_t)__builtin_ctzll(~page->used);
    page->used |= UINT64_C(1) << index;
    if (is_full(page)) unlink_page(slab, page);
    return number * SLAB_PAGE_SLOTS + index;
}

void slab_free(struct slab *slab, uint32_t slot) {
    uint32_t number = slot / SLAB_PAGE_SLOTS;
    struct slab_page *page = &slab->pages[number];
    if (is_full(page)) link_page(slab, number);
    page->used &= ~(UINT64_C(1) << slot % SLAB_PAGE_SLOTS);
    if (page->used) return;
    unlink_page(slab, page);
    slab->bytes -= slots_in_page(page->slot_bytes) * page->slot_bytes;
    mem_free(page->memory);
    *page = (struct slab_page){.next = slab->first_unused};
    slab->first_unused = number;
}

void slab_clear(struct slab *slab) {
    for (uint32_t i = 0; i < slab->page_count; i++) mem_free(slab->pages[i].memory);
    mem_free(slab->pages);
    memset(slab, 0, sizeof *slab);
}

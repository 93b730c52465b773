/*
 * The sessions of a key that has many. They move to pages (state/pages.h), each laid out like a key's own entry, which
 * keeps no cell. A page's sessions start at or after its time, and end before the next page's.
 */
#include "engine/operators/aggregate/sessions.h"

static bool is_too_large(const struct state_entry *entry) {
    return entry->value_length > MOST_SESSIONS_BYTES && group_header(entry)->count > 1;
}

static uint32_t sessions_for_a_page(const struct state_entry *entry) {
    return (uint32_t)MAX((uint64_t)group_header(entry)->count * STATE_PAGE_BYTES / entry->value_length, 1);
}

static bool make_ready(const struct groups *groups, struct state_entry *page, const struct heap *heap) {
    bool is_new = !page->value_length;
    if (is_new) state_resize(heap->shard, page, groups_cell_offset(groups, 0));
    return groups_open(groups, page, is_new, 0, heap);
}

/* Gives the sessions of `from`, from `first` on, new pages after page `id`. `from` itself is left as it is. */
static bool copy_to_pages(const struct aggregate_op *self, const struct page_list *list, struct page_id id,
                          const struct state_entry *from, uint32_t first, const struct heap *heap) {
    uint32_t count = group_header(from)->count, step = sessions_for_a_page(from);
    for (bool from_key = first == 0; first < count; first += step) {
        struct state_entry *page;
        if (!page_split(list, &id, session_at(&self->groups, from, first)->start_us, &page, heap->err)) return false;
        if (!make_ready(&self->groups, page, heap)) return false;
        groups_append(&self->groups, page, from, first, MIN(step, count - first), heap);
        sessions_set_expiry(self, page, heap);
        if (from_key && !state_spill_if_short(heap->shard, heap->err)) return false;
    }
    return true;
}

static void keep_first(const struct groups *groups, struct state_entry *entry, uint32_t count,
                       const struct heap *heap) {
    group_header(entry)->count = count;
    groups_repack(groups, entry, count, heap);
}

static struct heap heap_of_pages(const struct heap *heap) {
    struct heap pages = *heap;
    pages.shard = state_family(heap->shard, FAMILY_PAGES);
    return pages;
}

bool sessions_page_if_large(const struct aggregate_op *self, struct state_entry *entry, const struct heap *heap) {
    if (LIKELY(!is_too_large(entry))) return true;
    struct heap pages = heap_of_pages(heap);
    struct page_list list = {pages.shard, state_entry_key(entry), 0, heap->scratch};
    if (!copy_to_pages(self, &list, before_pages_at(INT64_MIN), entry, 0, &pages)) return false;
    keep_first(&self->groups, entry, 0, heap);
    state_set_expiry(heap->shard, entry, EXPIRES_NEVER);
    return true;
}

/*
 * A window that reaches into later pages may join their sessions with this page's, so they become one page. Joining as
 * it goes keeps that small, however many they are.
 */
static bool absorb_pages(const struct groups *groups, const struct page_list *list, struct page_place *place,
                         struct state_entry **page, struct window_bounds window, const struct heap *heap) {
    while (place->has_next && place->next.time_us <= window.end_us) {
        struct state_entry *next;
        if (!page_open(list, place->next, &next, heap->err) || !make_ready(groups, next, heap)) return false;
        groups_append(groups, *page, next, 0, group_header(next)->count, heap);
        if (!sessions_cover(groups, *page, &window, heap) || !page_remove(list, next, heap->err) ||
            !state_spill_if_short(list->shard, heap->err) || !pages_locate(list, place->page, place, heap->err) ||
            !page_open(list, place->page, page, heap->err) || !make_ready(groups, *page, heap))
            return false;
    }
    return true;
}

bool sessions_add_to_pages(const struct aggregate_op *self, const struct state_entry *entry,
                           const struct prepared_rows *prepared, uint32_t row, const struct heap *heap) {
    const struct groups *groups = &self->groups;
    struct heap pages = heap_of_pages(heap);
    struct page_list list = {pages.shard, state_entry_key(entry), 0, heap->scratch};
    struct window_bounds window = session_window_of(prepared, row);
    struct page_cursor found = {0};
    if (!pages_seek_for_insert(&list, window.start_us, &found, heap->err)) return false;
    struct page_place place = found.place;
    struct state_entry *page = found.page;
    if (!make_ready(groups, page, &pages)) return false;
    if (!absorb_pages(groups, &list, &place, &page, window, &pages) || !sessions_cover(groups, page, &window, &pages))
        return false;
    struct cell cell = session_cell(groups, page, window, row);
    if (!groups_update(groups, prepared->inputs, &cell, 1, &pages)) return false;
    sessions_set_expiry(self, page, &pages);
    if (is_too_large(page)) {
        uint32_t kept = sessions_for_a_page(page);
        if (!copy_to_pages(self, &list, place.page, page, kept, &pages)) return false;
        keep_first(groups, page, kept, &pages);
    }
    return state_spill_if_short(pages.shard, heap->err);
}

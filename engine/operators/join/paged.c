#include "engine/operators/join/paged.h"

#include <stdlib.h>

_Static_assert(sizeof(struct paged_key) == sizeof(struct key_rows), "a paged key's entry must seem to have no rows");

struct timed_row {
    int64_t time;
    const struct stored_row *row;
};

static int compare_rows(const void *left, const void *right) {
    const struct timed_row *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time) : (a->row > b->row) - (a->row < b->row);
}

static bool split_in_half(const struct page_list *list, int order_cell, struct page_id id, struct state_entry *page,
                          struct error *err) {
    size_t count = 0;
    struct state_entry copy = *page, *upper;
    copy.value = arena_copy(list->scratch, copy.value, copy.value_length);
    struct timed_row *rows = NULL;
    FOR_EACH_STORED_ROW (row, &copy)
        ARENA_PUSH(list->scratch, rows, count, (struct timed_row){stored_row_time(row, order_cell), row});
    if (count < 2) return true; /* A page that has one large row is left to grow. */
    qsort(rows, count, sizeof(*rows), compare_rows);
    if (!page_split(list, &id, rows[count / 2].time, &upper, err)) return false;
    state_resize(list->shard, page, 0);
    state_set_expiry(list->shard, page, EXPIRES_NEVER);
    for (size_t i = 0; i < count; i++) key_rows_copy(list->shard, i < count / 2 ? page : upper, rows[i].row);
    return true;
}

/* Rows mostly come in order, and then the next starts a page of its own, which leaves this one full and unchanged. */
bool page_make_room(const struct page_list *list, int order_cell, int64_t time, struct page_cursor *cursor,
                    struct error *err) {
    bool is_last = true;
    FOR_EACH_STORED_ROW (row, cursor->page) is_last &= stored_row_time(row, order_cell) <= time;
    size_t mark = arena_used(list->scratch);
    bool made = is_last ? page_split(list, &cursor->place.page, time, &cursor->page, err)
                        : split_in_half(list, order_cell, cursor->place.page, cursor->page, err);
    arena_rewind(list->scratch, mark);
    if (!is_last) *cursor = (struct page_cursor){0};
    return made && pages_seek_for_insert(list, time, cursor, err);
}

/* `rows` is a key's own entry or a copy of a page, since pages may spill. */
static bool insert_rows(struct page_list list, uint32_t generation, const struct state_entry *rows,
                        const int order_cells[2], struct error *err) {
    FOR_EACH_STORED_ROW (row, rows) {
        list.number = page_list_number(generation, row->side);
        int64_t time = stored_row_time(row, order_cells[row->side]);
        struct page_cursor found = {0};
        if (!pages_seek_for_insert(&list, time, &found, err)) return false;
        if (key_rows_are_full(found.page, (struct str){row->cells, row->length}) &&
            !page_make_room(&list, order_cells[row->side], time, &found, err))
            return false;
        key_rows_copy(list.shard, found.page, row);
        if (!state_spill_if_short(list.shard, err)) return false;
    }
    return true;
}

/* Takes the pages of `list` away one by one. */
static bool reinsert_pages(struct page_list list, uint32_t generation, const int order_cells[2], struct error *err) {
    for (size_t mark = arena_used(list.scratch);; arena_rewind(list.scratch, mark)) {
        struct page_place place;
        struct state_entry *page;
        if (!pages_locate(&list, before_pages_at(INT64_MIN), &place, err)) return false;
        if (!place.has_next) return true;
        if (!page_open(&list, place.next, &page, err)) return false;
        struct state_entry copy = *page;
        copy.value = arena_copy(list.scratch, page->value, page->value_length);
        if (!page_remove(&list, page, err) || !insert_rows(list, generation, &copy, order_cells, err)) return false;
    }
}

bool key_rows_move_to_pages(struct state_shard *shard, struct state_entry *entry, const int order_cells[2],
                            struct arena *scratch, struct error *err) {
    struct page_list list = {state_family(shard, FAMILY_PAGES), state_entry_key(entry), .scratch = scratch};
    uint32_t generation = key_is_paged(entry) && key_page_list(entry, LEFT) == 0;
    for (enum side side = LEFT; side <= RIGHT && key_is_paged(entry); side++) {
        list.number = key_page_list(entry, side);
        if (!reinsert_pages(list, generation, order_cells, err)) return false;
    }
    if (!insert_rows(list, generation, entry, order_cells, err)) return false;
    state_resize(shard, entry, sizeof(struct paged_key));
    *(struct paged_key *)(void *)entry->value =
        (struct paged_key){PAGED_MARK - generation, {(int16_t)order_cells[LEFT], (int16_t)order_cells[RIGHT]}};
    state_set_expiry(shard, entry, EXPIRES_NEVER);
    return true;
}

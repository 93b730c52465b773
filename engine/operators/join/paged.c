#include "engine/operators/join/paged.h"

#include <stdlib.h>

_Static_assert(sizeof(struct paged_key) == sizeof(struct key_rows), "a paged key's entry must seem to have no rows");

bool key_keeps_order(struct state_shard *shard, struct state_entry *entry, const int order_cells[2]) {
    struct paged_key *paged = (void *)entry->value;
    if (paged->order_cells[LEFT] == order_cells[LEFT] && paged->order_cells[RIGHT] == order_cells[RIGHT]) return true;
    *paged = (struct paged_key){PAGED_MARK, {-1, -1}};
    state_touch(shard, entry);
    return false;
}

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

bool key_rows_move_to_pages(struct state_shard *shard, struct state_entry *entry, const int order_cells[2],
                            struct arena *scratch, struct error *err) {
    struct page_list list = {state_family(shard, FAMILY_PAGES), state_entry_key(entry), .scratch = scratch};
    FOR_EACH_STORED_ROW (row, entry) {
        list.number = row->side;
        int64_t time = stored_row_time(row, order_cells[row->side]);
        struct page_cursor found = {0};
        if (!pages_seek_for_insert(&list, time, &found, err)) return false;
        if (key_rows_are_full(found.page, (struct str){row->cells, row->length}) &&
            !page_make_room(&list, order_cells[row->side], time, &found, err))
            return false;
        key_rows_copy(list.shard, found.page, row);
        if (!state_spill_if_short(list.shard, err)) return false;
    }
    state_resize(shard, entry, sizeof(struct paged_key));
    *(struct paged_key *)(void *)entry->value =
        (struct paged_key){PAGED_MARK, {(int16_t)order_cells[LEFT], (int16_t)order_cells[RIGHT]}};
    state_set_expiry(shard, entry, EXPIRES_NEVER);
    return true;
}

/*
 * What a join of streams does with new rows: it stores each, and tests it against the other side's stored rows within
 * its range. Candidate pairs are gathered over many rows, and tested and emitted together.
 */
#include "engine/operators/join/paged.h"
#include "engine/operators/join/streams.h"

/* Of the rows in the pairs that are gathered, counted once for each pair. */
#define MOST_PAIRED_BYTES ((size_t)1 << 20)
/* How many candidates the left row of a semi join gets before its first test. */
#define FIRST_TRIES 16

/* A stored row, by where it is. That holds until its page is split or spilled. */
struct row_address {
    struct state_entry *entry;
    uint32_t offset;
};

struct candidate {
    struct state_shard *shard; /* The family that both rows are in. */
    struct row_address new, stored;
    uint32_t row; /* The new row's slot in its batch. */
};

/* What to do when there are enough candidates before all of one row's have been found. */
enum when_full {
    FULL_GIVE_UP, /* The row has to be taken on its own. */
    FULL_TEST,    /* Only learn whether the condition fails on it. */
    FULL_EMIT,
};

struct matcher {
    struct stream_join *join;
    struct piece *piece;
    struct state_shard *keys, *pages;
    const struct arrivals *arrivals;
    size_t arena_mark;
    struct candidate *candidates;
    uint32_t count, most; /* `most` is for one flush. */
    size_t bytes;

    /* For keys with pages: the new row's, and on the other side where its search began and where it has got to. */
    struct page_cursor own, start, reached;

    /* The row that is being matched. */
    struct candidate next;
    struct state_entry *key;
    struct span_of_times range;
    int other_order_cell;
    enum when_full when_full;
    bool is_over;  /* The search has ended early. */
    bool is_spent; /* No row of the entry that was searched last can match again. */
};

static struct stored_row *row_at(struct row_address place) { return stored_row_at(place.entry, place.offset); }

static bool is_full(const struct matcher *matcher) {
    return matcher->count >= matcher->most || matcher->bytes >= MOST_PAIRED_BYTES;
}

static struct page_list pages_of(const struct matcher *matcher, enum side side) {
    return (struct page_list){matcher->pages, state_entry_key(matcher->key), key_page_list(matcher->key, side),
                              matcher->piece->arena};
}

/* ---- candidates ---- */

/* The cells are copied, because the entry changes again before the rows have reached the sinks. */
static struct batch *build_pairs(const struct matcher *matcher, const uint32_t *rows) {
    const struct stream_join *join = matcher->join;
    const struct arrivals *arrivals = matcher->arrivals;
    struct arena *arena = matcher->piece->arena;
    enum side stored_side = other_side(arrivals->side);
    struct batch *pairs = batch_new(arena, join->join->paired, matcher->count);
    size_t first = join_offset(join->join, arrivals->side);
    for (size_t i = 0; i < arrivals->batch->schema->field_count; i++)
        if (join->carried[first + i])
            pairs->columns[first + i] = column_gather(arena, arrivals->batch->columns[i], rows, matcher->count);

    struct column **columns = pairs->columns + join_offset(join->join, stored_side);
    cells_new_columns(&join->layouts[stored_side], arena, join->op.inputs[stored_side]->schema, columns, pairs->size);
    for (uint32_t i = 0; i < matcher->count; i++)
        decode_row(join, arena, row_at(matcher->candidates[i].stored), columns, i);
    return pairs;
}

static void mark_matched(struct state_shard *shard, struct row_address place) {
    if (row_at(place)->matched) return;
    row_at(place)->matched = true;
    state_touch(shard, place.entry);
}

static bool emit_pairs(const struct matcher *matcher, struct batch *pairs) {
    struct stream_join *join = matcher->join;
    uint32_t *emitted = arena_alloc(matcher->piece->arena, pairs->selection.count * sizeof(*emitted)), count = 0;
    FOR_EACH_ROW (pair, pairs->selection) {
        const struct candidate *candidate = &matcher->candidates[pair];
        struct row_address left = matcher->arrivals->side == LEFT ? candidate->new : candidate->stored;
        if (join_gives_pairs(join->join) || !row_at(left)->matched) emitted[count++] = pair;
        mark_matched(candidate->shard, candidate->new);
        mark_matched(candidate->shard, candidate->stored);
    }
    pairs->schema = join->op.schema;
    pairs->selection = (struct selection){emitted, count};
    return op_emit(&join->op, matcher->piece, pairs);
}

/* Tests the candidates and, if it `emits`, marks the rows that match and emits what is new. None is left. */
static bool flush(struct matcher *matcher, bool emits) {
    if (!matcher->count) return true;
    const struct arrivals *arrivals = matcher->arrivals;
    struct piece *piece = matcher->piece;
    uint32_t *rows = arena_alloc(piece->arena, matcher->count * sizeof(*rows));
    for (uint32_t i = 0; i < matcher->count; i++) rows[i] = matcher->candidates[i].row;
    struct batch *pairs = build_pairs(matcher, rows);
    join_test_pairs(matcher->join->join, piece, pairs, arrivals->batch, rows, arrivals->failed);
    for (const struct candidate *at = matcher->candidates; at < matcher->candidates + matcher->count; at++) {
        if (LIKELY(!arrivals->failed[at->row])) continue;
        row_at(at->new)->rejected = true;
        state_touch(at->shard, at->new.entry);
    }
    if (emits && !emit_pairs(matcher, pairs)) return false;
    matcher->candidates = NULL;
    matcher->count = 0;
    matcher->bytes = 0;
    return op_reclaim(&matcher->join->op, piece, matcher->arena_mark);
}

/* ---- one row ---- */

/* A left row of a semi join is emitted once, so its first match is enough. */
static bool matches_once(const struct matcher *matcher, enum side side) {
    return side == LEFT && !join_gives_pairs(matcher->join->join);
}

static bool needs_no_more(const struct matcher *matcher) {
    return matcher->arrivals->failed[matcher->next.row] ||
           (matches_once(matcher, matcher->arrivals->side) && row_at(matcher->next.new)->matched);
}

/* Adds the candidates of a key's own entry or of a page. */
static bool search_entry(struct matcher *matcher, struct state_entry *entry) {
    enum side side = matcher->arrivals->side;
    bool once = matcher->is_spent = matches_once(matcher, other_side(side));
    uint32_t offset = entry->value_length ? key_rows_of(entry)->newest[other_side(side)] : 0;
    for (const struct stored_row *row; offset && !matcher->is_over; offset = row->older) {
        row = stored_row_at(entry, offset);
        if (row->rejected || (once && row->matched)) continue;
        matcher->is_spent = false;
        int64_t time = stored_row_time(row, matcher->other_order_cell);
        if (time < matcher->range.first || time > matcher->range.last) continue;
        matcher->next.stored = (struct row_address){entry, offset};
        ARENA_PUSH(matcher->piece->arena, matcher->candidates, matcher->count, matcher->next);
        matcher->bytes += row->length + matcher->arrivals->cells[matcher->next.row].length;
        if (LIKELY(!is_full(matcher))) continue;
        if (matcher->when_full != FULL_GIVE_UP && !flush(matcher, matcher->when_full == FULL_EMIT)) return false;
        matcher->most = MIN(2 * matcher->most, BATCH_ROWS);
        matcher->is_over = matcher->when_full == FULL_GIVE_UP || needs_no_more(matcher);
    }
    return true;
}

static void forget_pages(struct matcher *matcher) {
    matcher->own = matcher->start = matcher->reached = (struct page_cursor){0};
}

/* No candidate may refer to a page that spills. */
static bool spill_pages(struct matcher *matcher, bool emits) {
    forget_pages(matcher);
    return flush(matcher, emits) && state_spill_if_short(matcher->pages, matcher->piece->err);
}

/* The new row keeps its offset, but its page has to be read again. */
static bool spill_between_pages(struct matcher *matcher) {
    if (matcher->when_full == FULL_GIVE_UP || !state_is_short(matcher->pages)) return true;
    struct page_list list = pages_of(matcher, matcher->arrivals->side);
    struct page_cursor own = matcher->own;
    if (!spill_pages(matcher, matcher->when_full == FULL_EMIT) ||
        !page_open(&list, own.place.page, &own.page, matcher->piece->err))
        return false;
    matcher->own = own;
    matcher->next.new.entry = own.page;
    return true;
}

static bool search_pages(struct matcher *matcher) {
    struct page_list list = pages_of(matcher, other_side(matcher->arrivals->side));
    struct error *err = matcher->piece->err;
    struct page_place place = {.has_next = true, .next = before_pages_at(matcher->range.first)};
    for (unsigned seen = 0; place.has_next && place.next.time_us <= matcher->range.last && !matcher->is_over; seen++) {
        struct page_cursor *cursor = seen ? &matcher->reached : &matcher->start;
        if (!spill_between_pages(matcher) || !pages_seek(&list, place.next, cursor, err)) return false;
        place = cursor->place;
        if (!place.has_page) continue;
        if (!search_entry(matcher, cursor->page)) return false;
        if (matcher->is_spent) {
            if (!page_remove(&list, cursor->page, err)) return false;
            matcher->start = matcher->reached = (struct page_cursor){0};
        }
        /* Pages without a candidate take memory too. */
        matcher->is_over |= matcher->when_full == FULL_GIVE_UP && seen * STATE_PAGE_BYTES > MOST_PAIRED_BYTES;
    }
    return true;
}

static bool search(struct matcher *matcher, enum when_full when_full) {
    matcher->when_full = when_full;
    matcher->is_over = false;
    return key_is_paged(matcher->key) ? search_pages(matcher) : search_entry(matcher, matcher->key);
}

/*
 * A row on which the condition fails is rejected, and must then be in no pair. So when its candidates are too many for
 * one flush, all are tested before any is emitted.
 */
static bool match(struct matcher *matcher) {
    uint32_t earlier = matcher->count;
    bool once = matches_once(matcher, matcher->arrivals->side);
    matcher->most = once ? MIN(earlier + FIRST_TRIES, BATCH_ROWS) : BATCH_ROWS;
    if (once) return search(matcher, FULL_EMIT);
    if (!search(matcher, FULL_GIVE_UP)) return false;
    if (LIKELY(!matcher->is_over)) return true;
    matcher->count = earlier;
    if (!flush(matcher, true)) return false;
    matcher->bytes = 0;
    if (earlier) return match(matcher);
    if (matcher->join->join->shared.count && !(search(matcher, FULL_TEST) && flush(matcher, false))) return false;
    return matcher->arrivals->failed[matcher->next.row] || (search(matcher, FULL_EMIT) && flush(matcher, true));
}

/* Finds the page for the row, and leaves it in `matcher->next`. Candidates are flushed before any row moves. */
static bool find_page(struct matcher *matcher, int order_cell, int64_t time, struct str cells) {
    struct page_list list = pages_of(matcher, matcher->arrivals->side);
    struct error *err = matcher->piece->err;
    struct page_cursor *own = &matcher->own;
    if (state_is_short(matcher->pages) && !spill_pages(matcher, true)) return false;
    if (!pages_seek_for_insert(&list, time, own, err)) return false;
    if (key_rows_are_full(own->page, cells) &&
        !(flush(matcher, true) && page_make_room(&list, order_cell, time, own, err)))
        return false;
    matcher->next.new.entry = own->page;
    matcher->next.shard = matcher->pages;
    return true;
}

static bool store_and_match(struct matcher *matcher, struct state_entry *key, uint32_t row, int64_t expiry_us) {
    const struct stream_join *join = matcher->join;
    enum side side = matcher->arrivals->side;
    struct str cells = matcher->arrivals->cells[row];
    const int *order_cells = join->order_cells;
    if (UNLIKELY(key_is_paged(key) ? !key_is_ordered_by(key, order_cells) : key_rows_are_full(key, cells))) {
        forget_pages(matcher);
        if (!flush(matcher, true) ||
            !key_rows_move_to_pages(matcher->keys, key, order_cells, matcher->piece->arena, matcher->piece->err))
            return false;
    }

    int64_t time = cells_time(cells.data, order_cells[side]);
    matcher->key = key;
    matcher->next = (struct candidate){matcher->keys, {key}, .row = row};
    if (key_is_paged(key) && !find_page(matcher, order_cells[side], time, cells)) return false;
    matcher->next.new.offset = key_rows_append(matcher->next.shard, matcher->next.new.entry, side, expiry_us, cells);
    if (matcher->arrivals->kinds[row] != ROW_MAY_MATCH) return true;

    matcher->other_order_cell = order_cells[other_side(side)];
    matcher->range = order_cells[side] < 0 ? (struct span_of_times){INT64_MIN, INT64_MAX}
                                           : join_range_around(&join->range, side, time);
    return match(matcher);
}

bool join_apply(struct op *op, struct piece *piece, const struct shard_work *work) {
    struct matcher matcher = {(struct stream_join *)op,
                              piece,
                              work->shard,
                              state_family(work->shard, FAMILY_PAGES),
                              (struct arrivals *)work->rows,
                              arena_used(piece->arena)};
    for (uint32_t i = 0; i < work->count; i++)
        if (work->created[i]) state_resize(work->shard, work->entries[i], 0);
    for (uint32_t i = 0; i < work->count; i++)
        if (!store_and_match(&matcher, work->entries[i], work->tags[i], work->keys[i].expiry_us)) return false;
    return flush(&matcher, true);
}

/*
 * Groups by keys alone, or by keys and a tumbling or sliding window.
 *
 * An entry holds a block of consecutive windows of one key, a cell for each, and its key ends with the block's number.
 * A row of a sliding window therefore costs one or two probes, not one for each window. The entry expires at the end of
 * its earliest window, and evicting that window moves the expiry to the next. Without a window, an entry has one cell.
 */
#include "core/base/hash.h"
#include "core/data/row_codec.h"
#include "engine/large_rows.h"
#include "engine/operators/aggregate/aggregate.h"

#define MAX_ENTRY_WINDOWS 16 /* The bits of group_header.present. */

/* The cells of one entry that a row is added to. A deferred key's tag is the index of its placement. */
struct placement {
    uint32_t row;
    uint16_t first_cell, cell_count;
};

/* A block holds about twice the windows of one row. That measured a fifth faster than half the size. */
uint32_t windows_per_entry(const struct window_spec *spec) {
    return (uint32_t)MIN((spec->size_us - 1) / spec->slide_us * 2 + 1, MAX_ENTRY_WINDOWS);
}

static int64_t window_end(const struct window_spec *spec, int64_t number) {
    return number * spec->slide_us + spec->offset_us + spec->size_us;
}

/* Whether the event time that closes groups is a plain key: a timestamp, or an earlier step's window. */
static bool closes_by_stored_key(const struct aggregate_op *self) {
    return aggregate_closes(self) && self->key_asts[self->event_key] != self->window.call;
}

/* ---- rows in ---- */

/* NULL unless groups end by a stored key. */
static const struct column *key_times(const struct aggregate_op *self, const struct prepared_rows *prepared) {
    if (!closes_by_stored_key(self)) return NULL;
    size_t key = (size_t)self->event_key;
    return event_times(prepared->keys[key - (self->window.call && self->window.column < key)]);
}

/* A null time is never late and never closes, but --flush emits its group. */
static int64_t key_expiry(const struct column *times, uint32_t row) {
    if (!times) return EXPIRES_NEVER;
    return times->valid[row] ? MIN(times->i64[row], FINAL_WATERMARK) : FINAL_WATERMARK;
}

/*
 * The open windows that all times in [from_us, until_us) share. Consecutive rows are mostly close in time, so keeping
 * the last answer saves divisions.
 */
struct open_windows {
    int64_t from_us, until_us;
    int64_t first_block, last_end_us;
    uint32_t first_cell, count;
};

/* False for a time that has no windows at all. */
static bool find_open_windows(const struct aggregate_op *self, int64_t time_us, int64_t late_us,
                              struct open_windows *open) {
    const struct window_spec *spec = &self->window.spec;
    struct window_range range = windows_of(spec, time_us);
    if (!range.count) return false;
    int64_t first_end_us = range.first_start_us + spec->size_us;
    int64_t last_start_us = range.first_start_us + (range.count - 1) * spec->slide_us;
    *open = (struct open_windows){.from_us = MAX(last_start_us, first_end_us - spec->slide_us),
                                  .until_us = MIN(last_start_us + spec->slide_us, first_end_us),
                                  .last_end_us = last_start_us + spec->size_us};
    if (open->last_end_us <= late_us) return true;
    int64_t closed = first_end_us > late_us ? 0 : (late_us - first_end_us) / spec->slide_us + 1;
    open->first_block = floor_div(range.first_number + closed, self->entry_windows);
    open->first_cell = (uint32_t)(range.first_number + closed - open->first_block * self->entry_windows);
    open->count = range.count - (uint32_t)closed;
    return true;
}

static void place_in_windows(struct aggregate_op *self, struct piece *piece, const struct batch *batch,
                             struct selection rows, const struct str *encoded, struct prepared_rows *prepared) {
    const struct window_spec *spec = &self->window.spec;
    uint32_t width = self->entry_windows, count = 0;
    size_t most_blocks = entries_for_a_row(self), key_bytes = 0;
    FOR_EACH_ROW (row, rows) key_bytes += encoded[row].length + sizeof(int64_t);
    char *bytes = arena_alloc(piece->arena, key_bytes * most_blocks);
    struct state_key *keys = arena_alloc(piece->arena, rows.count * most_blocks * sizeof(*keys));
    struct placement *places = arena_alloc(piece->arena, rows.count * most_blocks * sizeof(*places));

    const struct column *times = key_times(self, prepared);
    bool window_closes = aggregate_closes(self) && !times;
    int64_t late_us = window_closes ? self->op.run->late_us : NO_WATERMARK;
    struct open_windows open = {0};
    FOR_EACH_ROW (row, rows) {
        int64_t time_us = prepared->times[row];
        if (UNLIKELY(time_us < open.from_us || time_us >= open.until_us) &&
            !find_open_windows(self, time_us, late_us, &open)) {
            piece_reject_row(piece, batch, row, REJECT_ERROR, WINDOW_EXTREME_TIME);
            continue;
        }
        if (UNLIKELY(!open.count))
            op_reject_late(&self->op, piece, batch, row, width > 1 ? "its last window's end" : "its window's end",
                           open.last_end_us);
        int64_t block = open.first_block;
        for (uint32_t left = open.count, cell = open.first_cell; left; block++, cell = 0) {
            uint32_t taken = MIN(left, width - cell);
            char *start = bytes;
            bytes = bytes_put(bytes_put_short(bytes, encoded[row].data, encoded[row].length), &block, sizeof(block));
            keys[count].bytes = (struct str){start, (size_t)(bytes - start)};
            keys[count].expiry_us = window_closes ? window_end(spec, block * width + cell) : key_expiry(times, row);
            places[count++] = (struct placement){row, (uint16_t)cell, (uint16_t)taken};
            left -= taken;
        }
    }
    /* One large row may fill more entries than memory holds, and state spills only between two deferred lists. */
    size_t at_once = rows.count == 1 ? keyed_largest_row() / (width * prepared->value_bytes + 1) + 1 : count;
    for (size_t first = 0; first < count; first += at_once) {
        struct prepared_rows *some = arena_copy(piece->arena, prepared, sizeof(*prepared));
        some->places = places + first;
        keyed_defer(&self->op, piece, &some->keyed, keys + first, NULL, (uint32_t)MIN(count - first, at_once));
    }
}

static void place_by_keys(struct aggregate_op *self, struct piece *piece, struct selection rows,
                          const struct str *encoded, struct prepared_rows *prepared) {
    struct arena *arena = piece->arena;
    struct state_key *keys = arena_alloc(arena, rows.count * sizeof(*keys));
    struct placement *places = arena_alloc(arena, rows.count * sizeof(*places));
    const struct column *times = key_times(self, prepared);
    uint32_t count = 0;
    FOR_EACH_ROW (row, rows) {
        keys[count] = (struct state_key){.bytes = encoded[row], .expiry_us = key_expiry(times, row)};
        places[count++] = (struct placement){row, 0, 1};
    }
    prepared->places = places;
    keyed_defer(&self->op, piece, &prepared->keyed, keys, NULL, count);
}

static void fixed_place_rows(struct aggregate_op *self, struct piece *piece, const struct batch *batch,
                             struct selection rows, struct prepared_rows *prepared) {
    if (closes_by_stored_key(self))
        rows = op_reject_late_times(&self->op, piece, batch, rows, key_times(self, prepared),
                                    self->op.traits[self->event_key].window ? "its window's end" : "its time");
    const struct str *encoded =
        rows_encode(piece->arena, prepared->keys, self->stored_key_count, rows, batch->size, CODEC_KEY);
    prepared->keyed.new_length = groups_cell_offset(&self->groups, self->entry_windows);
    if (self->window.kind == WINDOW_FIXED)
        place_in_windows(self, piece, batch, rows, encoded, prepared);
    else
        place_by_keys(self, piece, rows, encoded, prepared);
}

static void mark_cells(const struct aggregate_op *self, struct state_entry *entry, uint32_t bits) {
    group_header(entry)->present |= (uint16_t)bits;
    if (self->op.mode == MODE_UPDATE) group_header(entry)->touched |= (uint16_t)bits;
}

static bool fixed_apply(const struct aggregate_op *self, const struct shard_work *work, const struct heap *heap) {
    const struct prepared_rows *prepared = (const void *)work->rows;
    const struct placement *places = prepared->places;
    const struct groups *groups = &self->groups;
    uint32_t width = self->entry_windows;
    struct cell *cells = arena_alloc(heap->scratch, (size_t)work->count * width * sizeof(*cells));
    size_t count = 0;
    for (uint32_t i = 0; i < work->count; i++) {
        struct state_entry *entry = work->entries[i];
        struct placement place = places[work->tags[i]];
        if (!groups_open(groups, entry, work->created[i], width, heap)) return false;
        if (work->keys[i].expiry_us < entry->expiry_us) state_set_expiry(work->shard, entry, work->keys[i].expiry_us);
        mark_cells(self, entry, ((1U << place.cell_count) - 1) << place.first_cell);
        for (uint32_t j = 0; j < place.cell_count; j++)
            cells[count++] = (struct cell){entry, groups_cell_offset(groups, place.first_cell + j), place.row};
        for (int64_t at = (int64_t)groups->cell_size - 1; at >= 0; at -= CACHE_LINE)
            __builtin_prefetch(entry->value + cells[count - 1].offset + at);
    }
    return groups_update(groups, prepared->inputs, cells, count, heap);
}

bool touch_global_group(const struct aggregate_op *self, struct error *err) {
    struct state_key key = {STR(""), hash_bytes(STR("")), EXPIRES_NEVER};
    unsigned shard = state_shard_of(key.hash, self->op.run->shard_count);
    struct heap heap = aggregate_heap(self, keyed_state_shard(self->op.run->state, shard), self->op.run->arena, err);
    struct state_entry *entry;
    bool created;
    if (!state_upsert(heap.shard, &key, 1, groups_cell_offset(&self->groups, 1), &entry, &created, err)) return false;
    if (!groups_open(&self->groups, entry, created, 1, &heap)) return false;
    mark_cells(self, entry, 1);
    return true;
}

/* ---- rows out ---- */

/* The end of the window of the entry's first cell. */
static int64_t first_end(const struct aggregate_op *self, const struct state_entry *entry) {
    struct str key = state_entry_key(entry);
    int64_t block;
    memcpy(&block, key.data + key.length - sizeof(block), sizeof(block));
    return window_end(&self->window.spec, block * self->entry_windows);
}

static int64_t fixed_closes_at(const void *owner, struct cell cell) {
    const struct aggregate_op *self = owner;
    if (!aggregate_closes(self) || closes_by_stored_key(self)) return cell.entry->expiry_us;
    uint32_t index = (cell.offset - groups_cell_offset(&self->groups, 0)) / self->groups.cell_size;
    return first_end(self, cell.entry) + index * self->window.spec.slide_us;
}

static uint32_t closed_cells(const struct aggregate_op *self, const struct state_entry *entry) {
    uint32_t present = group_header(entry)->present, closed = 0;
    int64_t evict_us = self->op.run->evict_us;
    if (entry->expiry_us > evict_us) return 0;
    if (self->entry_windows == 1 || closes_by_stored_key(self)) return present;
    int64_t first_end_us = first_end(self, entry);
    for (uint32_t bits = present; bits; bits &= bits - 1)
        if (first_end_us + __builtin_ctz(bits) * self->window.spec.slide_us <= evict_us) closed |= bits & -bits;
    return closed;
}

static void fixed_list(const struct aggregate_op *self, const struct state_entry *entry, struct state_entry *view,
                       enum group_choice choice, struct group_list *list) {
    const struct window_spec *spec = &self->window.spec;
    const struct group_header *header = group_header(entry);
    int64_t first_end_us = self->window.kind == WINDOW_FIXED ? first_end(self, entry) : 0;
    uint32_t bits = choice == GROUPS_CLOSED    ? closed_cells(self, entry)
                    : choice == GROUPS_TOUCHED ? header->touched
                                               : header->present;
    for (; bits; bits &= bits - 1) {
        uint32_t cell = (uint32_t)__builtin_ctz(bits);
        int64_t end_us = first_end_us + cell * spec->slide_us;
        group_list_add(list, view, groups_cell_offset(&self->groups, cell),
                       (struct window_bounds){end_us - spec->size_us, end_us});
    }
}

static bool fixed_evict(const struct aggregate_op *self, struct state_entry *entry, const struct heap *heap) {
    uint32_t closed = closed_cells(self, entry), open = group_header(entry)->present & ~closed;
    if (!open) return true; /* The commit drops it. */
    if (!groups_open(&self->groups, entry, false, 0, heap)) return false;
    group_header(entry)->touched = 0;
    if (!closed) return true;
    for (; closed; closed &= closed - 1) groups_clear(&self->groups, entry, (uint32_t)__builtin_ctz(closed));
    group_header(entry)->present = (uint16_t)open;
    groups_tidy(&self->groups, entry, heap);
    state_set_expiry(heap->shard, entry, first_end(self, entry) + __builtin_ctz(open) * self->window.spec.slide_us);
    return true;
}

static bool evict_untouched(void *context, const struct due_entries *due, struct error *err) {
    const struct aggregate_op *self = context;
    struct heap heap = aggregate_heap(self, due->shard, self->op.run->arena, err);
    for (size_t i = 0; i < due->count; i++)
        if (!group_header(due->entries[i])->touched && !fixed_evict(self, due->entries[i], &heap)) return false;
    return true;
}

bool evict_untouched_windows(struct aggregate_op *self, struct error *err) {
    return keyed_visit(&self->op, FAMILY_KEYS, SCAN_DUE, evict_untouched, self, err);
}

const struct grouping fixed_grouping = {
    .place_rows = fixed_place_rows,
    .apply = fixed_apply,
    .list = fixed_list,
    .evict = fixed_evict,
    .closes_at = fixed_closes_at,
};

#include "connectors/common/formats/parquet/leaf_cursors.h"

#include "connectors/common/formats/parquet/spill.h"
#include "core/base/memory.h"

/* A spilled leaf holds a small page too. */
#define LEAST_SPILLED_BYTES ((size_t)8 << 10)
/* A level's two bytes and its raw value. */
#define RAW_LEVEL_BYTES 18

struct leaf_cursor {
    struct turn turn;
    bool failed;
    int64_t rows_left;
    size_t held; /* Its part of the sum. */
    struct page_cursor pages;
};

struct leaf_cursors {
    const struct matching *matching;
    size_t count;
    atomic_size_t held; /* Pages and dictionaries. */
    struct temp_file spill;
    struct leaf_cursor leaves[];
};

struct leaf_cursors *leaf_cursors_new(const struct parquet_input *input, const struct matching *matching,
                                      const struct group_metadata *group) {
    struct leaf_cursors *cursors = mem_zalloc(sizeof *cursors + matching->leaf_count * sizeof *cursors->leaves);
    cursors->matching = matching;
    cursors->count = matching->leaf_count;
    for (size_t i = 0; i < cursors->count; i++) {
        struct used_leaf used = matching->leaves[i];
        struct leaf_cursor *leaf = &cursors->leaves[i];
        page_cursor_init(&leaf->pages, input, used.shape, &group->chunks[used.shape->first_leaf], used.levels_only);
        leaf->pages.level_bytes = RAW_LEVEL_BYTES + used.item_bytes;
        leaf->rows_left = group->rows;
    }
    return cursors;
}

void leaf_cursors_free(struct leaf_cursors *cursors) {
    if (!cursors) return;
    for (size_t i = 0; i < cursors->count; i++) page_cursor_free(&cursors->leaves[i].pages);
    temp_file_close(&cursors->spill);
    mem_free(cursors);
}

static void count_held(struct leaf_cursors *cursors, struct leaf_cursor *leaf) {
    size_t held = page_cursor_held_bytes(&leaf->pages);
    if (held != leaf->held) cursors->held += held - leaf->held;
    leaf->held = held;
}

/* A row group may have an eighth of the limit, more while half of that is free, and less once none is. */
static bool holds_too_much(const struct leaf_cursors *cursors) {
    size_t held = cursors->held;
    if (held <= budget_share(64, SIZE_MAX)) return false;
    return held > budget_share(8, SIZE_MAX) ? budget_used(budget_current()) > budget_share(2, SIZE_MAX)
                                            : budget_is_short();
}

/* After reading. Only the oldest piece spills, so no two do at once. */
static bool settle(struct leaf_cursors *cursors, struct leaf_cursor *leaf, const struct leaf_reading *reading) {
    struct piece *piece = reading->piece;
    if (!leaf->rows_left) page_cursor_free(&leaf->pages);
    count_held(cursors, leaf);
    bool can_spill = !leaf->pages.spill && leaf->pages.input->spill_beside;
    if (!can_spill || leaf->held < LEAST_SPILLED_BYTES || !holds_too_much(cursors)) return true;
    if (piece && !piece_await_oldest(piece)) return take_piece_error(piece, reading->err);
    if (holds_too_much(cursors) && !leaf_spill_add(&cursors->spill, &leaf->pages, piece, reading->err)) return false;
    count_held(cursors, leaf);
    return true;
}

static bool read_leaf(struct leaf_cursors *cursors, size_t index, struct leaf_reading *reading, int64_t count,
                      struct leaf_buffers *out) {
    struct leaf_cursor *leaf = &cursors->leaves[index];
    leaf->rows_left -= count;
    bool good = (!leaf->failed || fail_as_damaged(reading->err)) &&
                page_cursor_read(&leaf->pages, reading, count, out) &&
                (leaf->rows_left || page_cursor_ended(&leaf->pages) || fail_as_damaged(reading->err)) &&
                settle(cursors, leaf, reading);
    return good || error_prefix(reading->err, "column '%s'", cursors->matching->leaves[index].path);
}

static struct leaf_buffers start_leaf(struct leaf_cursor *leaf, struct arena *arena, size_t levels) {
    leaf->pages.values.stretch++;
    return leaf_buffers_new(arena, &leaf->pages, levels);
}

const struct leaf_rows *leaf_cursors_read(struct leaf_cursors *cursors, struct leaf_reading *reading, uint32_t ticket,
                                          uint32_t count) {
    struct leaf_rows *rows = ARENA_ARRAY(reading->arena, struct leaf_rows, cursors->count);
    bool good = true;
    for (size_t i = 0; i < cursors->count; i++) {
        struct leaf_cursor *leaf = &cursors->leaves[i];
        if (reading->piece && !piece_await(reading->piece, &leaf->turn, ticket)) {
            take_piece_error(reading->piece, reading->err);
            return NULL;
        }
        struct leaf_buffers buffers = start_leaf(leaf, reading->arena, count);
        good = good && read_leaf(cursors, i, reading, count, &buffers);
        rows[i] = leaf_buffers_rows(&buffers);
        leaf->failed |= !good;
        turn_pass(&leaf->turn);
    }
    return good ? rows : NULL;
}

bool leaf_cursors_skip(struct leaf_cursors *cursors, struct leaf_reading *reading, int64_t count) {
    reading->room = (struct column_room){.is_exceeded = true};
    for (size_t i = 0; count && i < cursors->count; i++) {
        struct leaf_cursor *leaf = &cursors->leaves[i];
        int64_t left = count;
        if (!page_cursor_skip_pages(&leaf->pages, reading, &left))
            return error_prefix(reading->err, "column '%s'", cursors->matching->leaves[i].path);
        leaf->rows_left -= count - left;
        if (!read_leaf(cursors, i, reading, left, NULL)) return false;
    }
    return true;
}

/* Replaces what follows `before` with one row that is null, or zero in a leaf that cannot be null. */
static void put_null_row(const struct shape *shape, struct leaf_buffers *leaf, struct leaf_buffers before) {
    *leaf = before;
    buffer_append_char(&leaf->definitions, 0);
    buffer_append_char(&leaf->repetitions, 0);
    if (shape->definition) return;
    struct str zero = {0};
    if (raw_is_str(shape->element->physical)) {
        zero.length = plain_width(shape->element);
        zero.data = arena_zalloc(leaf->values.arena, zero.length);
    }
    buffer_append(&leaf->values, &zero, raw_size(shape->element->physical));
}

const struct leaf_rows *leaf_cursors_read_part(struct leaf_cursors *cursors, struct leaf_reading *reading,
                                               uint32_t *count) {
    struct leaf_buffers *buffers = ARENA_ARRAY(reading->arena, struct leaf_buffers, cursors->count);
    struct leaf_buffers *before = ARENA_ARRAY(reading->arena, struct leaf_buffers, cursors->count);
    for (size_t i = 0; i < cursors->count; i++) buffers[i] = start_leaf(&cursors->leaves[i], reading->arena, 1);
    struct column_room part = {stretch_room().left / 2};
    const size_t row_bytes = largest_row_bytes();
    uint32_t taken = 0;
    for (; taken < *count && !part.is_exceeded; taken++) {
        reading->room = (struct column_room){row_bytes};
        bytes_put(before, buffers, cursors->count * sizeof *buffers);
        for (size_t i = 0; i < cursors->count; i++)
            if (!read_leaf(cursors, i, reading, 1, &buffers[i])) return NULL;
        column_room_take(&part, 1, row_bytes - reading->room.left);
    }
    *count = taken;
    struct leaf_rows *rows = ARENA_ARRAY(reading->arena, struct leaf_rows, cursors->count);
    for (size_t i = 0; i < cursors->count; i++) {
        if (reading->room.is_exceeded) put_null_row(cursors->leaves[i].pages.leaf, &buffers[i], before[i]);
        rows[i] = leaf_buffers_rows(&buffers[i]);
    }
    return rows;
}

#include "core/data/column.h"

#include <math.h>
#include <pthread.h>

static const size_t value_sizes[] = {
    [LAYOUT_I64] = sizeof(int64_t),    [LAYOUT_F64] = sizeof(double),       [LAYOUT_I128] = sizeof(int128_t),
    [LAYOUT_STR] = sizeof(struct str), [LAYOUT_SPAN] = sizeof(struct span), [LAYOUT_STRUCT] = 0,
};

size_t column_value_size(const struct type *type) { return value_sizes[type->layout]; }

static uint32_t first_rows[4096];

static const uint32_t *count_up(uint32_t *rows, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) rows[i] = i;
    return rows;
}

static void fill_first_rows(void) { count_up(first_rows, COUNT_OF(first_rows)); }

struct selection selection_all(struct arena *arena, uint32_t count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_first_rows);
    if (count <= COUNT_OF(first_rows)) return (struct selection){first_rows, count};
    return (struct selection){count_up(arena_alloc(arena, count * sizeof(uint32_t)), count), count};
}

struct selection selection_without(struct arena *arena, const char *const *failures, uint32_t count) {
    uint32_t *rows = arena_alloc(arena, count * sizeof *rows), kept = 0;
    for (uint32_t row = 0; row < count; row++)
        if (!failures[row]) rows[kept++] = row;
    return (struct selection){rows, kept};
}

struct selection *selection_split(struct arena *arena, struct selection rows, const uint32_t *groups, size_t count) {
    struct selection *parts = ARENA_ARRAY(arena, struct selection, count);
    for (uint32_t i = 0; i < rows.count; i++)
        if (groups[i] != NO_ROW) parts[groups[i]].count++;
    uint32_t *sorted = arena_alloc(arena, rows.count * sizeof *sorted), **ends = ARENA_ARRAY(arena, uint32_t *, count);
    for (size_t i = 0; i < count; sorted += parts[i++].count) parts[i].rows = ends[i] = sorted;
    for (uint32_t i = 0; i < rows.count; i++)
        if (groups[i] != NO_ROW) *ends[groups[i]]++ = rows.rows[i];
    return parts;
}

static void column_init(struct arena *arena, struct column *column, const struct type *type, uint32_t size) {
    *column = (struct column){.type = type, .size = size};
    column->valid = arena_zalloc(arena, size);
    column->values = arena_zalloc(arena, size * value_sizes[type->layout]);
    if (!type->field_count) return;
    column->children = arena_alloc(arena, type->field_count * sizeof(struct column));
    for (size_t i = 0; i < type->field_count; i++)
        column_init(arena, &column->children[i], type->fields[i].type, type->layout == LAYOUT_STRUCT ? size : 0);
}

struct column *column_new(struct arena *arena, const struct type *type, uint32_t size) {
    struct column *column = arena_alloc(arena, sizeof(*column));
    column_init(arena, column, type, size);
    return column;
}

static void *grown_copy(struct arena *arena, const void *old, size_t old_size, size_t size) {
    char *copy = arena_alloc(arena, size);
    memset(bytes_put(copy, old, old_size), 0, size - old_size);
    return copy;
}

void column_grow(struct arena *arena, struct column *column, uint32_t size) {
    if (size <= column->size) return;
    size = (uint32_t)MIN(MAX(MAX(size, 16), 2 * (uint64_t)column->size), UINT32_MAX);
    size_t value_size = value_sizes[column->type->layout];
    column->valid = grown_copy(arena, column->valid, column->size, size);
    column->values = grown_copy(arena, column->values, column->size * value_size, size * value_size);
    column->size = size;
    if (column->type->layout != LAYOUT_STRUCT) return;
    for (size_t i = 0; i < column->type->field_count; i++) column_grow(arena, &column->children[i], size);
}

uint32_t column_extend(struct arena *arena, struct column *column, uint32_t row, uint32_t count) {
    uint32_t first = column->taken;
    ASSERT(count <= UINT32_MAX - first);
    struct span *span = &column->spans[row];
    if (!span->count) span->start = first;
    span->count += count;
    column->valid[row] = 1;
    column->taken += count;
    for (size_t i = 0; i < column->type->field_count; i++) column_grow(arena, &column->children[i], column->taken);
    return first;
}

void column_set_null(struct column *column, uint32_t row) {
    size_t value_size = value_sizes[column->type->layout];
    column->valid[row] = 0;
    memset((char *)column->values + row * value_size, 0, value_size);
    if (column->type->layout != LAYOUT_STRUCT) return;
    for (size_t i = 0; i < column->type->field_count; i++) column_set_null(&column->children[i], row);
}

static void copy_value(struct arena *arena, struct column *to, uint32_t to_row, const struct column *from,
                       uint32_t from_row, bool keep_bytes) {
    if (!from->valid[from_row]) {
        column_set_null(to, to_row);
        return;
    }
    to->valid[to_row] = 1;
    switch (to->type->layout) {
    case LAYOUT_I64: to->i64[to_row] = from->i64[from_row]; break;
    case LAYOUT_F64: to->f64[to_row] = from->f64[from_row]; break;
    case LAYOUT_I128: to->i128[to_row] = from->i128[from_row]; break;
    case LAYOUT_STR: {
        struct str text = from->str[from_row];
        if (keep_bytes) text.data = arena_copy(arena, text.data, text.length);
        to->str[to_row] = text;
        break;
    }
    case LAYOUT_SPAN: {
        struct span span = from->spans[from_row];
        to->spans[to_row].count = 0;
        uint32_t first = column_extend(arena, to, to_row, span.count);
        for (size_t i = 0; i < to->type->field_count; i++)
            for (uint32_t j = 0; j < span.count; j++)
                copy_value(arena, &to->children[i], first + j, &from->children[i], span.start + j, keep_bytes);
        break;
    }
    case LAYOUT_STRUCT:
        for (size_t i = 0; i < to->type->field_count; i++)
            copy_value(arena, &to->children[i], to_row, &from->children[i], from_row, keep_bytes);
        break;
    }
}

void column_copy_value(struct arena *arena, struct column *to, uint32_t to_row, const struct column *from,
                       uint32_t from_row) {
    copy_value(arena, to, to_row, from, from_row, false);
}

void column_keep_value(struct arena *arena, struct column *to, uint32_t to_row, const struct column *from,
                       uint32_t from_row) {
    copy_value(arena, to, to_row, from, from_row, true);
}

/* Inlined with a constant size, so that the copies become plain moves. */
static inline void *gather_values(struct arena *arena, const void *from, size_t size, const uint32_t *rows,
                                  uint32_t count) {
    char *to = arena_alloc(arena, count * size);
    static const char zeros[16];
    /* No branch, since the unmatched rows of a join come at random. */
    const char *const origins[] = {zeros, from};
    for (uint32_t i = 0; i < count; i++) {
        size_t has_row = rows[i] != NO_ROW;
        memcpy(to + i * size, origins[has_row] + (rows[i] & -has_row) * size, size);
    }
    return to;
}

static void gather(struct arena *arena, struct column *to, const struct column *from, const uint32_t *rows,
                   uint32_t count) {
    *to = *from;
    to->size = count;
    to->valid = gather_values(arena, from->valid, 1, rows, count);
    if (from->type->layout == LAYOUT_STRUCT) {
        to->children = arena_alloc(arena, from->type->field_count * sizeof(struct column));
        for (size_t i = 0; i < from->type->field_count; i++)
            gather(arena, &to->children[i], &from->children[i], rows, count);
    } else if (value_sizes[from->type->layout] == 8) {
        to->values = gather_values(arena, from->values, 8, rows, count);
    } else {
        to->values = gather_values(arena, from->values, 16, rows, count);
    }
}
_Static_assert(sizeof(struct str) == 16 && sizeof(struct span) == 8, "gather knows two sizes of value");

struct column *column_gather(struct arena *arena, const struct column *from, const uint32_t *rows, uint32_t count) {
    struct column *to = arena_alloc(arena, sizeof(*to));
    gather(arena, to, from, rows, count);
    return to;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int column_compare(const struct column *a, uint32_t a_row, const struct column *b, uint32_t b_row) {
    if (!a->valid[a_row] || !b->valid[b_row]) return a->valid[a_row] - b->valid[b_row];
    int order = 0;
    switch (a->type->layout) {
    case LAYOUT_I64: return ORDER(a->i64[a_row], b->i64[b_row]);
    case LAYOUT_I128: return ORDER(a->i128[a_row], b->i128[b_row]);
    case LAYOUT_STR: return str_compare(a->str[a_row], b->str[b_row]);
    case LAYOUT_F64: {
        double x = a->f64[a_row], y = b->f64[b_row];
        return isnan(x) || isnan(y) ? !isnan(y) - !isnan(x) : ORDER(x, y);
    }
    case LAYOUT_SPAN: {
        struct span x = a->spans[a_row], y = b->spans[b_row];
        for (uint32_t i = 0; i < MIN(x.count, y.count) && !order; i++)
            order = column_compare(a->children, x.start + i, b->children, y.start + i);
        return order ? order : ORDER(x.count, y.count);
    }
    case LAYOUT_STRUCT:
        for (size_t i = 0; i < a->type->field_count && !order; i++)
            order = column_compare(&a->children[i], a_row, &b->children[i], b_row);
        break;
    }
    return order;
}

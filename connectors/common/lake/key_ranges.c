#include "connectors/common/lake/key_ranges.h"

#include "connectors/common/lake/partition_values.h"

#include <stdlib.h>

enum { LEAST, GREATEST };

struct key_column {
    size_t place;
    struct column *values;
    uint32_t *sorted;            /* The rows by this column, once a file has had a bound for it. */
    const struct column *bounds; /* Of the file at hand. */
};

struct key_ranges {
    const struct lake_schema *schema;
    const struct time_zone *zone;
    struct arena *arena;
    struct selection rows;
    struct key_column *columns;
    size_t count;
};

struct key_ranges *key_ranges_new(const struct lake_schema *schema, const struct time_zone *zone,
                                  const struct batch *keys, const size_t *places, size_t count, struct arena *arena) {
    struct key_ranges ranges = {schema, zone, arena, keys->selection, ARENA_ARRAY(arena, struct key_column, count),
                                count};
    for (size_t i = 0; i < count; i++) ranges.columns[i] = (struct key_column){places[i], keys->columns[places[i]]};
    return arena_copy(arena, &ranges, sizeof ranges);
}

/* Negative below the file's bounds, positive above them. */
static int position(const struct key_column *column, uint32_t row) {
    const struct column *bounds = column->bounds;
    if (bounds->valid[LEAST] && column_compare(column->values, row, bounds, LEAST) < 0) return -1;
    return bounds->valid[GREATEST] && column_compare(column->values, row, bounds, GREATEST) > 0;
}

static int compare_rows(const void *a, const void *b, void *values) {
    return column_compare(values, *(const uint32_t *)a, values, *(const uint32_t *)b);
}

static uint32_t count_before(const struct key_column *column, uint32_t count, int limit) {
    uint32_t low = 0;
    for (uint32_t high = count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (position(column, column->sorted[middle]) < limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct selection rows_within(const struct key_ranges *ranges, struct key_column *column) {
    uint32_t count = ranges->rows.count;
    if (!column->bounds->valid[LEAST] && !column->bounds->valid[GREATEST]) return ranges->rows;
    if (!column->sorted) {
        column->sorted = arena_copy(ranges->arena, ranges->rows.rows, count * sizeof(uint32_t));
        qsort_r(column->sorted, count, sizeof(uint32_t), compare_rows, column->values);
    }
    uint32_t first = count_before(column, count, 0);
    return (struct selection){column->sorted + first, count_before(column, count, 1) - first};
}

bool key_ranges_admit(struct key_ranges *ranges, const struct lake_file *file, struct arena *scratch) {
    struct selection fewest = ranges->rows;
    for (struct key_column *column = ranges->columns; column < ranges->columns + ranges->count; column++) {
        struct lake_bounds bounds = lake_file_bounds(ranges->schema, column->place, file, ranges->zone, scratch);
        if (bounds.all_null) return false; /* A key is never null. */
        column->bounds = bounds.values;
        struct selection within = rows_within(ranges, column);
        if (within.count < fewest.count) fewest = within;
    }
    FOR_EACH_ROW (row, fewest) {
        size_t inside = 0;
        while (inside < ranges->count && position(&ranges->columns[inside], row) == 0) inside++;
        if (inside == ranges->count) return true;
    }
    return false;
}

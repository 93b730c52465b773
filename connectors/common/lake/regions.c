#include "connectors/common/lake/regions.h"

#include "core/base/budget.h"
#include "core/base/hash.h"
#include "engine/operators/sort_key.h"

#include <endian.h>
#include <stdlib.h>

/* Statistics keep no more of a string than this. */
#define COORDINATE_BYTES 71
/* With this many for each file, the files' numbers of rows are within a few percent of each other. */
#define SAMPLES_FOR_A_FILE 2048
#define MOST_SAMPLE_BYTES ((size_t)16 << 20)
/* A file is halved into about 64 regions. */
#define SAMPLES_FOR_A_REGION 32

/* A value as the start of its sort key. A point has one for each column. */
struct coordinate {
    uint8_t length;
    char bytes[COORDINATE_BYTES];
};

struct region {
    const struct coordinate *pivot; /* The least point of the second half. NULL in a region that is not divided. */
    size_t axis;
    const struct region *halves[2];
    uint32_t number, file; /* Of one that is not divided. */
};

struct regions {
    struct arena *arena;
    struct lake_columns columns;
    size_t file_count;
    struct coordinate **samples;
    size_t sample_count, most_samples;
    uint64_t rows_seen;
    const struct region *root;
    uint32_t region_count;

    struct buffer key;
    struct coordinate *point;
};

struct regions *regions_new(struct lake_columns columns, size_t file_count, struct arena *arena) {
    size_t affordable = budget_share(16, MOST_SAMPLE_BYTES) / (columns.count * sizeof(struct coordinate));
    struct regions regions = {arena,
                              columns,
                              file_count,
                              .most_samples = MIN(file_count * SAMPLES_FOR_A_FILE, affordable),
                              .key = {.arena = arena},
                              .point = ARENA_ARRAY(arena, struct coordinate, columns.count)};
    return arena_copy(arena, &regions, sizeof regions);
}

static void read_point(struct regions *regions, const struct batch *batch, uint32_t row, struct coordinate *point) {
    for (size_t i = 0; i < regions->columns.count; i++) {
        regions->key.length = 0;
        sort_key_append(&regions->key, lake_column_values(&regions->columns.items[i], batch), row, false, true);
        point[i].length = (uint8_t)MIN(regions->key.length, COORDINATE_BYTES);
        bytes_put(point[i].bytes, regions->key.data, point[i].length);
    }
}

/* A reservoir. Its chance is a hash, so that the same rows always give the same files. */
void regions_sample(struct regions *regions, const struct batch *batch) {
    FOR_EACH_ROW (row, batch->selection) {
        uint64_t seen = ++regions->rows_seen;
        uint64_t slot = seen <= regions->most_samples
                            ? seen - 1
                            : hash_bytes((struct str){(const char *)&seen, sizeof seen}) % seen;
        if (slot >= regions->most_samples) continue;
        if (slot == regions->sample_count)
            ARENA_PUSH(regions->arena, regions->samples, regions->sample_count,
                       ARENA_ARRAY(regions->arena, struct coordinate, regions->columns.count));
        read_point(regions, batch, row, regions->samples[slot]);
    }
}

struct axes {
    size_t first, count;
};

/* The following columns break ties, so that a column with few values still gives halves of the same size. */
static int compare_points(const struct coordinate *a, const struct coordinate *b, struct axes axes) {
    int order = 0;
    for (size_t i = 0, axis = axes.first; !order && i < axes.count; i++, axis = axis + 1 < axes.count ? axis + 1 : 0)
        order = str_compare((struct str){a[axis].bytes, a[axis].length}, (struct str){b[axis].bytes, b[axis].length});
    return order;
}

static int compare_samples(const void *a, const void *b, void *axes) {
    return compare_points(*(struct coordinate *const *)a, *(struct coordinate *const *)b, *(struct axes *)axes);
}

struct range {
    size_t first, count;
};

static const struct region *divide(struct regions *regions, struct range samples, struct range files, size_t axis) {
    struct region *region = ARENA_NEW(regions->arena, struct region);
    if (samples.count <= (files.count > 1 ? 1 : SAMPLES_FOR_A_REGION)) {
        *region = (struct region){.number = regions->region_count++, .file = (uint32_t)files.first};
        return region;
    }
    struct axes axes = {axis, regions->columns.count};
    qsort_r(regions->samples + samples.first, samples.count, sizeof *regions->samples, compare_samples, &axes);
    struct range low_files = {files.first, MAX(files.count / 2, 1)}, high_files = files;
    size_t low = samples.count / 2;
    if (files.count > 1) {
        high_files = (struct range){files.first + low_files.count, files.count - low_files.count};
        low = MAX(samples.count * low_files.count / files.count, 1);
    }
    *region = (struct region){regions->samples[samples.first + low], axis};
    axis = (axis + 1) % axes.count;
    region->halves[0] = divide(regions, (struct range){samples.first, low}, low_files, axis);
    region->halves[1] = divide(regions, (struct range){samples.first + low, samples.count - low}, high_files, axis);
    return region;
}

void regions_divide(struct regions *regions) {
    regions->root =
        divide(regions, (struct range){0, regions->sample_count}, (struct range){0, regions->file_count}, 0);
}

uint32_t regions_place(struct regions *regions, const struct batch *batch, uint32_t row, struct str *key) {
    const struct coordinate *point = regions->point;
    const struct region *region = regions->root;
    read_point(regions, batch, row, regions->point);
    while (region->pivot) {
        struct axes axes = {region->axis, regions->columns.count};
        region = region->halves[compare_points(point, region->pivot, axes) >= 0];
    }
    uint32_t number = htobe32(region->number);
    regions->key.length = 0;
    buffer_append(&regions->key, &number, sizeof number);
    buffer_append(&regions->key, point->bytes, point->length);
    *key = buffer_str(&regions->key);
    return region->file;
}

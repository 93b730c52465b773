#include "connectors/common/lake/compaction.h"

#include "connectors/common/lake/rewrite.h"
#include "engine/sink_memory.h"

#include <stdlib.h>

/* An automatic run joins files below a quarter of the target size, where a partition has at least this many. */
#define FEWEST_FILES 50
/* It looks at no more files than this, and takes no further partition once it has this many bytes. */
#define MOST_FILES (budget_share(4, 100000 * SINK_FILE_BYTES) / SINK_FILE_BYTES)
#define MOST_BYTES (INT64_C(1) << 30)

struct plan {
    struct lake_reading reading;
    bool is_automatic;
    struct arena *arena;
    const struct lake_file **small;
    size_t small_count;
    struct lake_bins bins;
    const struct lake_layout *layout;
    struct room room; /* For each bin. */
};

static bool note_if_small(void *context, const struct lake_file *file, struct error *err) {
    struct plan *plan = context;
    if (cancel_is_set(plan->reading.stopping)) return error_cancelled(err);
    if (plan->is_automatic ? file->size < LAKE_FILE_BYTES / 4 && plan->small_count < MOST_FILES
                           : file->size < LAKE_FILE_BYTES)
        ARENA_PUSH(plan->arena, plan->small, plan->small_count, lake_file_copy_bare(plan->arena, file));
    return true;
}

static int compare_sizes(const void *a, const void *b) {
    int64_t left = (*(const struct lake_file *const *)a)->size, right = (*(const struct lake_file *const *)b)->size;
    return (left > right) - (left < right);
}

/*
 * Leaves out a file that is larger than a quarter of the smaller ones together. A row is then rewritten a few times in
 * all, and not at every run until its file is large.
 */
static struct lake_bin worth_joining(struct lake_bin bin, int64_t *bytes) {
    qsort(bin.files, bin.count, sizeof *bin.files, compare_sizes);
    int64_t total = 0;
    for (size_t i = 0; i < bin.count; i++) total += bin.files[i]->size;
    for (; bin.count >= FEWEST_FILES && bin.files[bin.count - 1]->size > total / 5; bin.count--)
        total -= bin.files[bin.count - 1]->size;
    if (bin.count < FEWEST_FILES) return (struct lake_bin){0};
    *bytes += total;
    return bin;
}

static bool make_plan(struct plan *plan, int64_t version, struct error *err) {
    const struct lake_schema *schema = plan->reading.schema;
    if (!schema->format->list_files(plan->reading.storage, version, note_if_small, plan, err)) return false;
    struct lake_bins all = {0};
    struct lake_bins partitions = lake_bins_by_partition(schema, plan->small, plan->small_count, plan->arena);
    int64_t bytes = 0;
    for (size_t i = 0; i < partitions.count && bytes < MOST_BYTES; i++)
        lake_bins_cut(plan->is_automatic ? worth_joining(partitions.items[i], &bytes) : partitions.items[i],
                      LAKE_FILE_BYTES, plan->arena, &all);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].count > 1) ARENA_PUSH(plan->arena, plan->bins.items, plan->bins.count, all.items[i]);
    plan->layout = lake_layout_new(schema, false, plan->arena, err);
    return plan->layout != NULL;
}

struct copy {
    struct lake_writer *writer;
    const struct lake_file *file;
};

static bool copy_rows(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                      struct error *err) {
    (void)first_row;
    const struct copy *copy = context;
    return lake_writer_add_rows(copy->writer, copy->file, batch, batch->selection, arena, err);
}

static bool join_bin(void *context, size_t index, struct lake_files *out, struct error *err) {
    const struct plan *plan = context;
    struct lake_bin bin = plan->bins.items[index];
    AUTO_LAKE_WRITER struct lake_writer *writer = lake_writer_new(plan->reading.storage, plan->layout, plan->room);
    for (size_t i = 0; i < bin.count; i++)
        if (!lake_visit_rows(&plan->reading, bin.files[i], copy_rows, &(struct copy){writer, bin.files[i]}, err))
            return false;
    return lake_writer_finish(writer, NULL, out, err);
}

bool lake_compact(const struct lake_reading *table, int64_t version, bool is_automatic, struct pool *pool,
                  struct lake_files *removed, struct lake_files *added, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct plan plan = {*table, is_automatic, arena};
    plan.reading.needed = table->schema->in_files;
    if (!make_plan(&plan, version, err)) return false;
    for (const struct lake_bin *bin = plan.bins.items; bin < plan.bins.items + plan.bins.count; bin++)
        for (size_t i = 0; i < bin->count; i++) lake_files_add(removed, bin->files[i]);
    plan.room = lake_task_room(table->storage, pool, plan.bins.count);
    if (lake_run_tasks(pool, plan.bins.count, join_bin, &plan, added, err)) return true;
    lake_discard(table->storage, added);
    return false;
}

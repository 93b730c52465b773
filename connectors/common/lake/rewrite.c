#include "connectors/common/lake/rewrite.h"

#include "core/base/memory.h"
#include "core/base/name_index.h"

#include <inttypes.h>
#include <stdlib.h>

/* One more task may run for each so much of memory_limit, since each has a reader and writers of its own. */
#define LIMIT_FOR_A_TASK ((size_t)64 << 20)

struct lake_bins lake_bins_by_partition(const struct lake_schema *schema, const struct lake_file *const *files,
                                        size_t count, struct arena *arena) {
    struct lake_bins bins = {0};
    struct name_index partitions = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        size_t number = name_index_add(&partitions, lake_partition_key(schema, files[i]->partition_values, arena));
        while (number >= bins.count) ARENA_PUSH(arena, bins.items, bins.count, (struct lake_bin){0});
        ARENA_PUSH(arena, bins.items[number].files, bins.items[number].count, files[i]);
    }
    return bins;
}

static int compare_ages(const void *a, const void *b) {
    return lake_file_compare_ages(*(const struct lake_file *const *)a, *(const struct lake_file *const *)b);
}

void lake_bins_cut(struct lake_bin bin, int64_t bytes, struct arena *arena, struct lake_bins *out) {
    if (bin.count) qsort(bin.files, bin.count, sizeof *bin.files, compare_ages);
    int64_t held = 0;
    for (size_t i = 0; i < bin.count; i++) {
        held = saturating_add(held, bin.files[i]->size);
        if (i == 0 || held > bytes) {
            ARENA_PUSH(arena, out->items, out->count, (struct lake_bin){&bin.files[i]});
            held = bin.files[i]->size;
        }
        out->items[out->count - 1].count++;
    }
}

static size_t tasks_at_once(const struct pool *pool, size_t count) {
    size_t threads = pool ? pool_threads(pool) : 1;
    return MAX(1, MIN(MIN(threads, count), budget_share(1, SIZE_MAX) / LIMIT_FOR_A_TASK));
}

struct room lake_task_room(const struct storage *storage, const struct pool *pool, size_t count) {
    return (struct room){MAX(4, 2 * tasks_at_once(pool, count)), storage_room(storage).beside};
}

struct task_run {
    lake_task *task;
    void *context;
    size_t count;
    atomic_size_t next;
    struct arena **arenas; /* For the lists: one for each thread. */
    struct lake_files *outs;
    atomic_bool failed;
    struct error *err; /* The first to fail writes it. */
};

static void run_tasks(void *context, size_t thread) {
    struct task_run *run = context;
    run->arenas[thread] = arena_new();
    for (size_t index; !run->failed && (index = run->next++) < run->count;) {
        struct lake_files *out = run->outs ? &run->outs[index] : NULL;
        if (out) out->arena = run->arenas[thread];
        struct error err;
        if (!run->task(run->context, index, out, &err) && !atomic_exchange(&run->failed, true)) *run->err = err;
    }
}

bool lake_run_tasks(struct pool *pool, size_t count, lake_task *task, void *context, struct lake_files *out,
                    struct error *err) {
    size_t threads = tasks_at_once(pool, count);
    AUTO_FREE struct lake_files *outs = out ? mem_zalloc((count + 1) * sizeof *outs) : NULL;
    AUTO_FREE struct arena **arenas = mem_zalloc(threads * sizeof(struct arena *));
    struct task_run run = {task, context, count, .arenas = arenas, .outs = outs, .err = err};
    pool_for(pool, threads, run_tasks, &run);
    for (size_t i = 0; outs && i < count; i++) lake_files_add_all(out, &outs[i]);
    for (size_t i = 0; i < threads; i++) arena_free(arenas[i]);
    return !run.failed;
}

static bool visit_stretch(struct lake_data *data, struct parquet_row_range *stretch, int64_t end,
                          lake_rows_visitor *visit, void *context, struct arena *arena, struct error *err) {
    struct parquet_rows rows;
    if (!lake_data_decode_part(data, stretch, arena, NULL, &rows, err)) return false;
    for (uint32_t row = 0; rows.failures && row < stretch->rows; row++)
        if (rows.failures[row])
            return error_set(err, ERR_DATA, "%s: row %" PRId64 ": %s", rows.batch->origin->file,
                             stretch->first_row + row + 1, rows.failures[row]);
    struct selection *selection = &rows.batch->selection;
    while (selection->count && stretch->first_row + selection->rows[selection->count - 1] >= end) selection->count--;
    return visit(context, rows.batch, stretch->first_row, arena, err);
}

static bool visit_stretches(struct lake_data *data, struct lake_visit *which, const struct cancel *stopping,
                            lake_rows_visitor *visit, void *context, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct row_span span = {0, INT64_MAX};
    if (which->range ? !lake_data_start_search(data, *which->range, &span, err)
                     : !lake_data_start(data, LAKE_ALL_IMAGES, NULL, err))
        return false;
    which->file_rows = lake_data_row_count(data);
    span.end = MIN(span.end, which->file_rows);
    int64_t share = MAX(span.end - span.first, 0) / (int64_t)MAX(which->part_count, 1),
            first = span.first + share * (int64_t)which->part;
    int64_t end = which->part + 1 < which->part_count ? first + share : span.end;
    for (struct parquet_row_range stretch = {.first_row = first};; arena_reset(arena)) {
        if (!parquet_next_part(&stretch)) {
            int64_t next = which->marks ? row_marks_next(which->marks, stretch.first_row) : stretch.first_row;
            if (next >= end) return true;
            if (!lake_data_skip_to(data, next, err)) return false;
            if (!lake_data_claim(data, &stretch)) return true;
        }
        if (cancel_is_set(stopping)) return error_cancelled(err);
        if (!visit_stretch(data, &stretch, end, visit, context, arena, err)) return false;
    }
}

bool lake_visit_some(const struct lake_reading *reading, const struct lake_file *file, struct lake_visit *which,
                     lake_rows_visitor *visit, void *context, struct error *err) {
    struct lake_data *data = lake_data_fetch(reading, file, err);
    bool visited = data && visit_stretches(data, which, reading->stopping, visit, context, err);
    lake_data_close(data);
    return visited || lake_fail_to_read(err);
}

bool lake_visit_rows(const struct lake_reading *reading, const struct lake_file *file, lake_rows_visitor *visit,
                     void *context, struct error *err) {
    return lake_visit_some(reading, file, &(struct lake_visit){0}, visit, context, err);
}

bool lake_fail_to_read(struct error *err) {
    if (err->kind != ERR_DATA) return false;
    err->kind = ERR_FATAL;
    return error_prefix(err, "a file of the table cannot be read; restore it");
}

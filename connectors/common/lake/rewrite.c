#include "connectors/common/lake/rewrite.h"

#include "core/base/memory.h"
#include "core/base/name_index.h"

#include <inttypes.h>
#include <stdlib.h>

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

struct task_run {
    lake_task *task;
    void *context;
    struct lake_files *outs;
    atomic_bool failed;
    struct error *err; /* The first to fail writes it. */
};

static void run_task(void *context, size_t index) {
    struct task_run *run = context;
    if (run->failed) return;
    if (run->outs) run->outs[index].arena = arena_new();
    struct error err;
    if (!run->task(run->context, index, run->outs ? &run->outs[index] : NULL, &err) &&
        !atomic_exchange(&run->failed, true))
        *run->err = err;
}

bool lake_run_tasks(struct pool *pool, size_t count, lake_task *task, void *context, struct lake_files *out,
                    struct error *err) {
    AUTO_FREE struct lake_files *outs = out ? mem_zalloc((count + 1) * sizeof *outs) : NULL;
    struct task_run run = {task, context, outs, .err = err};
    pool_for(count > 1 ? pool : NULL, count, run_task, &run);
    for (size_t i = 0; outs && i < count; i++) {
        lake_files_add_all(out, &outs[i]);
        arena_free(outs[i].arena);
    }
    return !run.failed;
}

static bool visit_stretches(struct lake_data *data, const struct cancel *stopping, lake_rows_visitor *visit,
                            void *context, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    for (struct parquet_row_range stretch; lake_data_claim(data, &stretch); arena_reset(arena)) {
        struct parquet_rows rows;
        if (!lake_data_decode(data, &stretch, arena, NULL, &rows, err)) return false;
        for (uint32_t row = 0; rows.failures && row < stretch.rows; row++)
            if (rows.failures[row])
                return error_set(err, ERR_DATA, "%s: row %" PRId64 ": %s", rows.batch->origin->file,
                                 stretch.first_row + row + 1, rows.failures[row]);
        if (cancel_is_set(stopping)) return error_cancelled(err);
        if (!visit(context, rows.batch, stretch.first_row, arena, err)) return false;
    }
    return true;
}

bool lake_visit_rows(const struct lake_reading *reading, const struct lake_file *file, lake_rows_visitor *visit,
                     void *context, struct error *err) {
    struct lake_data *data = lake_data_fetch(reading, file, err);
    bool visited = data && lake_data_start(data, LAKE_ALL_IMAGES, NULL, err) &&
                   visit_stretches(data, reading->stopping, visit, context, err);
    lake_data_close(data);
    if (visited || err->kind != ERR_DATA) return visited;
    err->kind = ERR_FATAL;
    return error_prefix(err, "a file of the table cannot be read; restore it");
}

/* What compaction and merge share: files in bins, bins as parallel tasks, and a file's rows in order. */
#pragma once

#include "connectors/delta/data_file.h"
#include "connectors/delta/write/file_writer.h"

/* Files of one partition. */
struct delta_bin {
    const struct delta_file **files;
    size_t count;
};

struct delta_bins {
    struct delta_bin *items;
    size_t count;
};

/* One bin for each partition. */
struct delta_bins delta_bins_by_partition(const struct delta_schema *schema, const struct delta_file *const *files,
                                          size_t count, struct arena *arena);
/* Sorts `bin` by age, which keeps rows near their neighbours in time, and cuts it into bins of at most `bytes`. */
void delta_bins_cut(struct delta_bin bin, int64_t bytes, struct arena *arena, struct delta_bins *out);

/* `out` is its own, or NULL. */
typedef bool delta_task(void *context, size_t index, struct delta_actions *out, struct error *err);
/* After a failure no more tasks start. `out` may be NULL, and gets the tasks' actions in order even then. */
bool delta_run_tasks(struct pool *pool, size_t count, delta_task *task, void *context, struct delta_actions *out,
                     struct error *err);

/* Slot i of the batch is row first_row + i of the file. `arena` holds the batch, and is reset after the call. */
typedef bool delta_rows_visitor(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                                struct error *err);
/* A row that cannot be read is an ERR_FATAL, since a rewrite would lose it. `stopping` may be NULL. */
bool delta_visit_rows(const struct delta_reading *reading, const struct delta_file *file, const struct cancel *stopping,
                      delta_rows_visitor *visit, void *context, struct error *err);

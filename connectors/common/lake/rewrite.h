/* What compaction and merge share: files in bins, bins as parallel tasks, and a file's rows in order. */
#pragma once

#include "connectors/common/lake/data_file.h"
#include "connectors/common/lake/file_writer.h"
#include "core/data/row_marks.h"

/* Files of one partition. */
struct lake_bin {
    const struct lake_file **files;
    size_t count;
};

struct lake_bins {
    struct lake_bin *items;
    size_t count;
};

/* One bin for each partition. */
struct lake_bins lake_bins_by_partition(const struct lake_schema *schema, const struct lake_file *const *files,
                                        size_t count, struct arena *arena);
/* Sorts `bin` by age, which keeps rows near their neighbours in time, and cuts it into bins of at most `bytes`. */
void lake_bins_cut(struct lake_bin bin, int64_t bytes, struct arena *arena, struct lake_bins *out);

/* `out` is a list for this task alone, or NULL. */
typedef bool lake_task(void *context, size_t index, struct lake_files *out, struct error *err);
/*
 * As many run at once as memory_limit allows. After a failure no more tasks start. `out` may be NULL, and gets the
 * tasks' files in order even then.
 */
bool lake_run_tasks(struct pool *pool, size_t count, lake_task *task, void *context, struct lake_files *out,
                    struct error *err);
/* The room for the writers of each of `count` such tasks. */
struct room lake_task_room(const struct storage *storage, const struct pool *pool, size_t count);

/* Slot i of the batch is row first_row + i of the file. `arena` holds the batch, and is reset after the call. */
typedef bool lake_rows_visitor(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                               struct error *err);
/* A row that cannot be read is an ERR_FATAL, since a rewrite would lose it. */
bool lake_visit_rows(const struct lake_reading *reading, const struct lake_file *file, lake_rows_visitor *visit,
                     void *context, struct error *err);

/* Which rows of a file a visit is for. Zeroed, all of them. */
struct lake_visit {
    const struct row_marks *marks;    /* Optional: it may leave out rows that are not marked. */
    size_t part, part_count;          /* Optional: one of so many equal ranges, which together give each row once. */
    const struct number_range *range; /* Optional: it may leave out rows whose number is outside. */
    int64_t file_rows;                /* Set by the visit: how many the file has, with the deleted ones. */
};

bool lake_visit_some(const struct lake_reading *reading, const struct lake_file *file, struct lake_visit *which,
                     lake_rows_visitor *visit, void *context, struct error *err);
/* Makes an ERR_DATA about one of the table's files such an ERR_FATAL. Returns false. */
bool lake_fail_to_read(struct error *err);

#include "connectors/common/lake/compaction.h"

#include "connectors/common/lake/cluster.h"
#include "connectors/common/lake/compaction_plan.h"
#include "connectors/common/lake/row_ids.h"

struct run {
    const struct lake_compaction *compaction;
    struct lake_jobs jobs;
    struct lake_reading reading;
    struct lake_layout layout;
    struct room room; /* For each job. */
};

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

static bool join(const struct run *run, struct lake_bin bin, struct lake_files *out, struct error *err) {
    AUTO_LAKE_WRITER struct lake_writer *writer = lake_writer_new(run->reading.storage, &run->layout, run->room);
    for (size_t i = 0; i < bin.count; i++)
        if (!lake_visit_rows(&run->reading, bin.files[i], copy_rows, &(struct copy){writer, bin.files[i]}, err))
            return false;
    return lake_writer_finish(writer, NULL, out, err);
}

/* A file that has only lost rows is as well clustered as it was. */
static void keep_marks(const struct lake_cubes *cubes, const struct lake_file *old, struct lake_files *files) {
    bool is_foreign;
    if (!cubes->cube_of(old, cubes->columns, &is_foreign) && !is_foreign) return;
    struct lake_file copy = lake_file_copy(files->arena, *old);
    for (size_t i = 0; i < files->count; i++) {
        files->items[i].tags = copy.tags;
        files->items[i].clustering_provider = copy.clustering_provider;
    }
}

static bool run_job(void *context, size_t index, struct lake_files *out, struct error *err) {
    const struct run *run = context;
    const struct lake_job *job = &run->jobs.items[index];
    const struct lake_cubes *cubes = run->compaction->cubes;
    if (!job->clustered_files) {
        if (!join(run, job->bin, out, err)) return false;
        if (cubes) keep_marks(cubes, job->bin.files[0], out);
        return true;
    }
    /* Its files are cut by their rows' values, so one that comes out a little too large had better stay whole. */
    struct lake_layout layout = run->layout;
    layout.file_bytes *= 2;
    struct lake_clustering clustering = {&run->reading, &layout, run->room, run->compaction->columns};
    if (!lake_cluster(&clustering, job->bin, job->clustered_files, out, err)) return false;
    if (cubes) cubes->mark(out, cubes->columns);
    return true;
}

bool lake_compact(const struct lake_reading *table, int64_t version, const struct lake_compaction *compaction,
                  struct lake_files *removed, struct lake_files *added, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct run run = {compaction, .reading = *table};
    if (!lake_plan_compaction(table, version, compaction, arena, &run.jobs, err)) return false;
    run.reading.schema = lake_with_row_ids(table->schema, arena);
    run.reading.needed = run.reading.schema->in_files;
    const struct lake_layout *layout = lake_layout_new(run.reading.schema, false, arena, err);
    if (!layout) return false;
    run.layout = *layout;
    run.layout.file_bytes = compaction->file_bytes;
    run.room = lake_task_room(table->storage, compaction->pool, run.jobs.count);
    for (const struct lake_job *job = run.jobs.items; job < run.jobs.items + run.jobs.count; job++)
        for (size_t i = 0; i < job->bin.count; i++) lake_files_add(removed, job->bin.files[i]);
    if (lake_run_tasks(compaction->pool, run.jobs.count, run_job, &run, added, err)) return true;
    lake_discard(table->storage, added);
    return false;
}

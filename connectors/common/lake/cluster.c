#include "connectors/common/lake/cluster.h"

#include "connectors/common/lake/regions.h"
#include "engine/operators/stored_columns.h"
#include "engine/scratch/sorter.h"
#include "engine/sink_memory.h"

struct job {
    const struct lake_clustering *clustering;
    struct lake_bin bin;
    struct regions *regions;
    struct stored_columns stored;
    struct sorter sorter; /* A record's tag is the number of its file. */
};

static bool visit_bin(struct job *job, const bool *needed, lake_rows_visitor *visit, struct error *err) {
    struct lake_reading reading = *job->clustering->reading;
    reading.needed = needed;
    for (size_t i = 0; i < job->bin.count; i++)
        if (!lake_visit_rows(&reading, job->bin.files[i], visit, job, err)) return false;
    return true;
}

static bool sample_rows(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                        struct error *err) {
    (void)first_row, (void)arena, (void)err;
    regions_sample(((struct job *)context)->regions, batch);
    return true;
}

static bool sort_rows(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                      struct error *err) {
    (void)first_row;
    struct job *job = context;
    struct buffer room = {.arena = arena};
    FOR_EACH_ROW (row, batch->selection) {
        struct scratch_record record = {.value = stored_row_encode(&job->stored, batch->columns, row, &room)};
        record.tag = regions_place(job->regions, batch, row, &record.key);
        if (!sorter_add(&job->sorter, record, err)) return false;
    }
    return true;
}

/* The next rows of `file`, or NULL on failure. */
static const struct batch *take_rows(const struct job *job, struct record_stream *sorted, uint32_t file,
                                     struct arena *arena, struct error *err) {
    const char **rows = ARENA_ARRAY(arena, const char *, BATCH_ROWS);
    uint32_t count = 0;
    for (size_t bytes = 0, most = sink_slice_bytes();
         sorted->has_record && sorted->record.tag == file && count < BATCH_ROWS && bytes < most;) {
        struct str value = sorted->record.value;
        rows[count++] = arena_copy(arena, value.data, value.length);
        bytes += value.length;
        if (!sorted->next(sorted, err)) return NULL;
    }
    struct batch *batch = batch_new(arena, job->stored.schema, count);
    stored_rows_decode(&job->stored, arena, rows, count, batch->columns);
    return batch;
}

static bool write_file(const struct job *job, struct record_stream *sorted, struct lake_files *out, struct error *err) {
    const struct lake_clustering *clustering = job->clustering;
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_LAKE_WRITER struct lake_writer *writer =
        lake_writer_new(clustering->reading->storage, clustering->layout, clustering->room);
    for (uint32_t file = sorted->record.tag; sorted->has_record && sorted->record.tag == file; arena_reset(arena)) {
        if (cancel_is_set(clustering->reading->stopping)) return error_cancelled(err);
        const struct batch *batch = take_rows(job, sorted, file, arena, err);
        if (!batch || !lake_writer_add_rows(writer, job->bin.files[0], batch, batch->selection, arena, err))
            return false;
    }
    return lake_writer_finish(writer, NULL, out, err);
}

static bool write_files(struct job *job, struct lake_files *out, struct error *err) {
    struct record_stream *sorted = sorter_finish(&job->sorter, err);
    if (!sorted || !sorted->next(sorted, err)) return false;
    while (sorted->has_record)
        if (!write_file(job, sorted, out, err)) return false;
    return true;
}

bool lake_cluster(const struct lake_clustering *clustering, struct lake_bin bin, size_t file_count,
                  struct lake_files *out, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct lake_reading *reading = clustering->reading;
    const struct type *type = reading->schema->type;
    struct job job = {clustering, bin, regions_new(clustering->columns, file_count, arena),
                      stored_columns_of(arena, type, reading->needed),
                      .sorter.file.place = {clustering->room.beside, reading->stopping}};
    bool *is_sampled = ARENA_ARRAY(arena, bool, type->field_count);
    for (size_t i = 0; i < clustering->columns.count; i++) is_sampled[clustering->columns.items[i].places[0]] = true;
    if (!visit_bin(&job, is_sampled, sample_rows, err)) return false;
    regions_divide(job.regions);
    bool written = visit_bin(&job, reading->needed, sort_rows, err) && write_files(&job, out, err);
    sorter_clear(&job.sorter);
    return written;
}

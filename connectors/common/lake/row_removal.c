#include "connectors/common/lake/row_removal.h"

#include "connectors/common/formats/parquet/thinning.h"
#include "connectors/common/lake/deleted_rows.h"
#include "connectors/common/lake/vector_writer.h"
#include "core/base/name_index.h"

/* Small files that must be rewritten anyway are joined up to this size; beyond it, tasks in parallel are worth more. */
#define JOINED_BYTES (INT64_C(4) << 20)
/* Thinning leaves the new rows in a row group of their own, which a smaller file is better without. */
#define LEAST_THINNED_BYTES (INT64_C(256) << 10)
/*
 * A merge with vectors adds a file, and changes most recent ones. While such merges follow each other closely, a
 * compaction loses every race with them. So where this many small files of a partition lose rows, they are copied.
 */
#define MOST_SMALL_FILES 64

struct job {
    struct lake_edit *edit;
    const struct row_removal *removal;
    const struct lake_file *const *files;
    size_t count;
    struct arena *arena;

    /* Without vectors. */
    struct lake_bins bins;
    struct room room; /* Of each task. */

    /* With vectors. The new rows are few, so all tasks write them to the same files. */
    struct edit_writers writers;
    pthread_mutex_t writing;
    struct vector_writer vectors;
    struct name_index paths; /* Numbered as `files`, and likewise: */
    const char **stats;
    bool *is_copied;
};

/* Of one file. */
struct pass {
    struct job *job;
    struct edit_writers writers;
    struct losing_file *file;
    const struct row_marks *marks;
};

static bool loses_all(const struct losing_file *file, const struct row_marks *marks) {
    return marks->count + (file->file.vector.storage_type ? file->file.vector.cardinality : 0) == file->rows;
}

/* Copies the rows that stay, and hands over those that go. `batch` may be NULL where none is copied. */
static bool write_rows(const struct pass *pass, const struct batch *batch, struct parted_rows rows, struct arena *arena,
                       struct error *err) {
    struct job *job = pass->job;
    const struct row_removal *removal = job->removal;
    bool takes = removal->take && (!batch || rows.marked.count), is_shared = pass->writers.data == job->writers.data;
    if (is_shared) pthread_mutex_lock(&job->writing);
    bool written = lake_writer_add_rows(pass->writers.data, &pass->file->file, batch, rows.others, arena, err) &&
                   (!takes || removal->take(removal->context, pass->writers, pass->file,
                                            batch ? batch_narrow(arena, batch, rows.marked) : NULL, arena, err));
    if (!is_shared) return written;
    pthread_mutex_unlock(&job->writing);
    lake_writer_help(pass->writers.data);
    if (pass->writers.feed) lake_writer_help(pass->writers.feed);
    return written;
}

static bool hand_over_marked(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                             struct error *err) {
    const struct pass *pass = context;
    struct selection rows = row_marks_part(pass->marks, batch->selection, first_row, arena).marked;
    return write_rows(pass, batch, (struct parted_rows){.marked = rows}, arena, err);
}

/* Reads no more of the file than `take` needs. */
static bool hand_over_all(struct pass *pass, struct error *err) {
    const struct row_removal *removal = pass->job->removal;
    struct lake_reading reading = pass->job->edit->table;
    reading.needed = removal->needed;
    if (removal->take && (!reading.needed || memchr(reading.needed, true, reading.schema->type->field_count)))
        return lake_visit_some(&reading, &pass->file->file, &(struct lake_visit){pass->marks}, hand_over_marked, pass,
                               err);
    AUTO_ARENA struct arena *arena = arena_new();
    return write_rows(pass, NULL, (struct parted_rows){0}, arena, err);
}

static bool mark_deleted_rows(const struct lake_reading *table, const struct losing_file *file, struct row_marks *marks,
                              struct error *err) {
    if (!file->file.vector.storage_type) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    const struct deleted_rows *rows =
        table->schema->format->load_vector(table->storage, &file->file.vector, arena, err);
    if (rows) deleted_rows_mark(rows, file->rows, marks);
    return rows || lake_fail_to_read(err);
}

/* By copying */

static bool copy_rows(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                      struct error *err) {
    const struct pass *pass = context;
    return write_rows(pass, batch, row_marks_part(pass->marks, batch->selection, first_row, arena), arena, err);
}

/* ERR_DATA means that the rows have to be copied one by one. */
static bool thin_file(const struct pass *pass, struct error *err) {
    const struct lake_edit *edit = pass->job->edit;
    const struct lake_file *file = &pass->file->file;
    struct lake_data *data = lake_data_fetch(&edit->table, file, err);
    struct parquet_thinning thinning = {data ? lake_data_start_thinning(data, err) : NULL, pass->marks, edit->pool,
                                        pass->job->room};
    bool thinned =
        thinning.from &&
        (parquet_may_thin(edit->layout->parquet, thinning.from) || error_set(err, ERR_DATA, "it cannot be thinned")) &&
        parquet_thin(&thinning, lake_writer_file(pass->writers.data, file->partition_values), err);
    lake_data_close(data);
    return thinned;
}

/* A file that `is_alone` with its writers is thinned if it can be. Not so where its rows must be given their ids. */
static bool copy_file(struct job *job, struct edit_writers *writers, struct losing_file *file, bool is_alone,
                      struct error *err) {
    const struct lake_reading *table = &job->edit->table;
    AUTO_ROW_MARKS struct row_marks marks = {0};
    if (!job->removal->mark(job->removal->context, file, &marks, err)) return false;
    struct pass pass = {job, *writers, file, &marks};
    if (loses_all(file, &marks)) return hand_over_all(&pass, err);
    if (is_alone && file->file.size >= LEAST_THINNED_BYTES && !table->schema->hidden_count) {
        if (!mark_deleted_rows(table, file, &marks, err)) return false;
        if (thin_file(&pass, err)) return hand_over_all(&pass, err);
        if (err->kind != ERR_DATA) return false;
        edit_writers_free(writers);
        pass.writers = *writers = edit_writers_new(job->edit, job->room);
    }
    return lake_visit_rows(table, &file->file, copy_rows, &pass, err);
}

/* A task for each bin, and one for the further rows. */
static bool copy_bin(void *context, size_t index, struct lake_files *out, struct error *err) {
    struct job *job = context;
    AUTO_EDIT_WRITERS struct edit_writers writers = edit_writers_new(job->edit, job->room);
    if (index == job->bins.count && !job->removal->add(job->removal->context, writers, err)) return false;
    struct lake_bin bin = index < job->bins.count ? job->bins.items[index] : (struct lake_bin){0};
    for (size_t i = 0; i < bin.count; i++)
        if (!copy_file(job, &writers, (struct losing_file *)bin.files[i], bin.count == 1, err)) return false;
    return edit_writers_finish(writers, out, err);
}

static bool copy_files(struct job *job, struct lake_files *out, struct error *err) {
    struct lake_bins partitions = lake_bins_by_partition(job->edit->table.schema, job->files, job->count, job->arena);
    for (size_t i = 0; i < partitions.count; i++)
        lake_bins_cut(partitions.items[i], JOINED_BYTES, job->arena, &job->bins);
    size_t tasks = job->bins.count + (job->removal->add != NULL);
    job->room = lake_task_room(job->edit->table.storage, job->edit->pool, tasks);
    return lake_run_tasks(job->edit->pool, tasks, copy_bin, job, out, err);
}

/* By deletion vectors */

static bool note_stats(void *context, const struct lake_file *file, struct error *err) {
    struct job *job = context;
    struct str path = str_of(file->path);
    if (file->stats && name_index_has(&job->paths, path))
        job->stats[name_index_add(&job->paths, path)] = arena_strdup(job->arena, file->stats);
    return storage_keep_going(job->edit->table.storage, err);
}

/* Statistics are most of a list of files, so the log is read again for those of the few that lose rows. */
static bool recall_stats(struct job *job, struct error *err) {
    const struct lake_edit *edit = job->edit;
    job->stats = ARENA_ARRAY(job->arena, const char *, job->count);
    for (size_t i = 0; i < job->count; i++)
        if (name_index_add(&job->paths, str_of(job->files[i]->path)) != i)
            return error_set(err, ERR_FATAL, "the table's log is damaged: it lists %s twice", job->files[i]->path);
    for (size_t i = 0; i < edit->added.count; i++)
        if (!note_stats(job, &edit->added.items[i], err)) return false;
    return !job->count ||
           edit->table.schema->format->list_files(edit->table.storage, edit->version, note_stats, job, err);
}

/* Not a file that is much larger than the others, or the result would be copied again each time. */
static void choose_copied(struct job *job) {
    job->is_copied = ARENA_ARRAY(job->arena, bool, job->count);
    const struct lake_file **small = NULL;
    size_t count = 0;
    for (size_t i = 0; i < job->count; i++)
        if (job->files[i]->size < JOINED_BYTES) ARENA_PUSH(job->arena, small, count, job->files[i]);
    struct lake_bins partitions = lake_bins_by_partition(job->edit->table.schema, small, count, job->arena);
    for (size_t number = 0; number < partitions.count; number++) {
        const struct lake_bin *bin = &partitions.items[number];
        if (bin->count < MOST_SMALL_FILES) continue;
        int64_t bytes = 0;
        for (size_t i = 0; i < bin->count; i++) bytes += bin->files[i]->size;
        for (size_t i = 0; i < bin->count; i++)
            job->is_copied[name_index_add(&job->paths, str_of(bin->files[i]->path))] = bin->files[i]->size <= bytes / 5;
    }
}

static bool mark_file(void *context, size_t index, struct lake_files *out, struct error *err) {
    struct job *job = context;
    const struct lake_reading *table = &job->edit->table;
    struct losing_file *file = (struct losing_file *)job->files[index];
    AUTO_ROW_MARKS struct row_marks marks = {0};
    if (!job->removal->mark(job->removal->context, file, &marks, err)) return false;
    struct pass pass = {job, job->writers, file, &marks};
    if (job->is_copied[index]) return lake_visit_rows(table, &file->file, copy_rows, &pass, err);
    if (!hand_over_all(&pass, err)) return false;
    if (loses_all(file, &marks)) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    struct lake_file entry = file->file;
    entry.stats = table->schema->format->stats_with_vector(job->stats[index], file->rows, arena);
    if (!mark_deleted_rows(table, file, &marks, err) || !vector_writer_add(&job->vectors, &marks, &entry.vector, err))
        return false;
    lake_files_add(out, &entry);
    return true;
}

static bool mark_files(struct job *job, struct lake_files *out, struct error *err) {
    struct lake_edit *edit = job->edit;
    const struct row_removal *removal = job->removal;
    if (!recall_stats(job, err)) return false;
    choose_copied(job);
    job->writers = edit_writers_new(edit, lake_task_room(edit->table.storage, NULL, 1));
    job->vectors = vector_writer_of(edit->table.storage, edit->table.schema->format, &edit->written);
    bool marked = lake_run_tasks(edit->pool, job->count, mark_file, job, out, err) &&
                  (!removal->add || removal->add(removal->context, job->writers, err)) &&
                  edit_writers_finish(job->writers, out, err) && vector_writer_finish(&job->vectors, err);
    vector_writer_close(&job->vectors);
    edit_writers_free(&job->writers);
    return marked;
}

bool lake_remove_rows(struct lake_edit *edit, const struct row_removal *removal, const struct lake_file *const *files,
                      size_t count, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct job job = {edit, removal, files, count, arena, .writing = PTHREAD_MUTEX_INITIALIZER, .paths = {arena}};
    struct lake_files out = {arena};
    edit->needs_change_files |= count > 0;
    bool removed = edit->table.schema->writes_vectors ? mark_files(&job, &out, err) : copy_files(&job, &out, err);
    lake_edit_remove(edit, files, count);
    lake_edit_add(edit, &out);
    return removed;
}

/* A file is searched as far as its first match, and again when its rows are removed. So no list of rows is held. */
#include "connectors/common/lake/deletion.h"

#include "connectors/common/lake/row_removal.h"

#include <inttypes.h>

struct candidate {
    struct losing_file base;
    bool has_match;
};

struct job {
    struct lake_deletion *deletion;
    struct lake_reading reading; /* Of the condition's columns. */
    struct arena *arena, *scratch;
    struct candidate *candidates;
    size_t count;
    const struct lake_file **whole; /* They go unread. */
    size_t whole_count;
};

static struct job job_start(struct lake_deletion *deletion) {
    struct job job = {deletion, deletion->edit.table, arena_new(), arena_new()};
    bool *needed = ARENA_ARRAY(job.arena, bool, job.reading.schema->type->field_count);
    expr_mark_columns(deletion->condition.expr, needed);
    job.reading.needed = needed;
    return job;
}

static void job_end(struct job *job) {
    arena_free(job->scratch);
    arena_free(job->arena);
}

/* -1 when the log does not say. */
static int64_t live_rows(const struct lake_schema *schema, const struct lake_file *file, struct arena *scratch) {
    size_t column = 0;
    while (column < schema->type->field_count && !schema->in_files[column]) column++;
    int64_t rows = column < schema->type->field_count ? schema->format->bounds(schema, column, file, scratch).rows : -1;
    return rows >= 0 && file->vector.storage_type ? rows - file->vector.cardinality : rows;
}

static bool consider(void *context, const struct lake_file *file, struct error *err) {
    struct job *job = context;
    const struct lake_reading *table = &job->reading;
    arena_reset(job->scratch);
    enum lake_matches matches =
        lake_file_matches(table->schema, table->zone, job->deletion->condition, file, job->scratch);
    int64_t rows = matches == LAKE_ALL_ROWS_MATCH ? live_rows(table->schema, file, job->scratch) : -1;
    if (rows >= 0) {
        job->deletion->rows += rows;
        ARENA_PUSH(job->arena, job->whole, job->whole_count, lake_file_copy_bare(job->arena, file));
    } else if (matches != LAKE_NO_ROW_MATCHES) {
        ARENA_PUSH(job->arena, job->candidates, job->count,
                   (struct candidate){{*lake_file_copy_bare(job->arena, file)}});
    }
    return storage_keep_going(table->storage, err);
}

struct search {
    struct lake_deletion *deletion;
    struct candidate *file;
    struct row_marks *marks; /* NULL to stop at the first match. */
};

static bool find_matches(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                         struct error *err) {
    const struct search *search = context;
    struct lake_deletion *deletion = search->deletion;
    struct eval eval = {arena, batch, deletion->condition.clock_us, .arena_mark = arena_used(arena)};
    struct selection matches = expr_select(deletion->condition.expr, &eval, batch->selection);
    for (uint32_t row = 0; eval.failures && row < batch->size; row++)
        if (eval.failures[row])
            return error_set(err, ERR_FATAL, "the condition fails for row %" PRId64 " of %s: %s", first_row + row + 1,
                             batch->origin->file, eval.failures[row]);
    if (deletion->only_counts) {
        deletion->rows += matches.count;
        return true;
    }
    search->file->base.rows = first_row + batch->size;
    search->file->has_match |= matches.count > 0;
    if (!search->marks) return !matches.count || error_cancelled(err);
    FOR_EACH_ROW (row, matches) row_mark(search->marks, first_row + row);
    return true;
}

static bool search_file(void *context, size_t index, struct lake_files *out, struct error *err) {
    (void)out;
    const struct job *job = context;
    struct search search = {job->deletion, &job->candidates[index]};
    return lake_visit_rows(&job->reading, &search.file->base.file, find_matches, &search, err) ||
           search.file->has_match;
}

static bool mark_matches(void *context, struct losing_file *file, struct row_marks *marks, struct error *err) {
    const struct job *job = context;
    struct search search = {job->deletion, (struct candidate *)file, marks};
    if (!lake_visit_rows(&job->reading, &file->file, find_matches, &search, err)) return false;
    job->deletion->rows += marks->count;
    return true;
}

static bool feed_deletes(void *job, struct edit_writers writers, struct losing_file *file, const struct batch *batch,
                         struct arena *arena, struct error *err) {
    (void)job;
    (void)file;
    return edit_writers_add_changes(writers, batch, batch->selection, "delete", arena, err);
}

static bool delete_rows(struct job *job, struct error *err) {
    struct lake_edit *edit = &job->deletion->edit;
    if (!job->deletion->only_counts) lake_edit_remove(edit, job->whole, job->whole_count);
    if (!lake_run_tasks(edit->pool, job->count, search_file, job, NULL, err)) return false;
    const struct lake_file **files = NULL;
    size_t count = 0;
    for (size_t i = 0; i < job->count; i++)
        if (job->candidates[i].has_match) ARENA_PUSH(job->arena, files, count, &job->candidates[i].base.file);
    struct row_removal removal = {job, mark_matches, edit->feed_layout ? feed_deletes : NULL};
    return !count || lake_remove_rows(edit, &removal, files, count, err);
}

bool lake_delete(struct lake_deletion *deletion, const struct lake_reading *table, int64_t version, bool has_feed,
                 struct lake_condition condition, struct pool *pool, struct arena *arena, struct error *err) {
    *deletion = (struct lake_deletion){.condition = condition, .only_counts = deletion->only_counts};
    /* Where only whole files go, the feed's readers take their rows as the deletes. */
    has_feed &= !lake_reads_only_partitions(table->schema, condition.expr, arena);
    if (!lake_edit_start(&deletion->edit, table, version, has_feed, pool, arena, err)) return false;
    CLEANUP(job_end) struct job job = job_start(deletion);
    return table->schema->format->list_files(table->storage, version, consider, &job, err) && delete_rows(&job, err);
}

bool lake_delete_in_later(struct lake_deletion *deletion, int64_t version, const struct lake_files *files,
                          struct error *err) {
    CLEANUP(job_end) struct job job = job_start(deletion);
    deletion->edit.version = version;
    for (size_t i = 0; i < files->count; i++)
        if (!consider(&job, &files->items[i], err)) return false;
    return delete_rows(&job, err);
}

#include "connectors/common/lake/merge_round.h"

#include "connectors/common/lake/merge_fit.h"
#include "connectors/common/lake/row_ids.h"

struct merge_hit {
    int64_t row;
    uint32_t change;
    struct merge_values values;
};

struct round_job {
    const struct merge_table *table;
    const struct merge_round *round;
    const struct batch *changes;
    struct merge_file *files;
    size_t file_count;
    atomic_bool *matched; /* For each change: a row has its key. */
    atomic_bool *refused; /* Likewise: it has no value for a column that takes no null. */
    bool takes_old_rows;  /* They have a part in what is written. */
    struct merge_counts *counts;
};

/* Finding */

struct search {
    const struct round_job *job;
    struct merge_file *file;
};

/* A NOT NULL column for which the slot has no value, or NULL. */
static const char *lacking_column(const struct round_job *job, uint32_t slot) {
    const struct merge_shape *shape = &job->round->shape;
    const struct lake_schema *schema = job->table->edit->table.schema;
    for (size_t i = 0; job->round->unchanged && i < shape->schema->field_count; i++)
        if (merge_leaves(job->round, slot, i) && schema->type->fields[merge_place_in(schema, shape, i)].not_null)
            return shape->schema->fields[i].name;
    return NULL;
}

static bool find_hits(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                      struct error *err) {
    (void)err;
    const struct search *search = context;
    const struct merge_table *table = search->job->table;
    const struct merge_round *round = search->job->round;
    struct column **sequence = columns_at(arena, batch->columns, table->shape.sequence, round->shape.sequence_count);
    const uint32_t *changes =
        merge_find(round, arena, columns_at(arena, batch->columns, table->shape.key, table->shape.key_count),
                   batch->selection, batch->size);
    search->file->base.rows = first_row + batch->size;
    FOR_EACH_ROW (row, batch->selection) {
        if (LIKELY(changes[row] == NO_ROW)) continue;
        search->job->matched[changes[row]] = search->file->has_keys = true;
        if (!merge_wins(round, changes[row], sequence, row)) continue;
        struct merge_hit hit = {first_row + row, changes[row], merge_values_of(round, changes[row], sequence, row)};
        if (hit.values.deletion != NO_ROW && lacking_column(search->job, hit.values.slot)) {
            search->job->refused[hit.change] = true;
            hit.change = hit.values.deletion;
        }
        buffer_append(&search->file->hits, &hit, sizeof hit);
    }
    return true;
}

static bool search_file(void *context, size_t index, struct lake_files *out, struct error *err) {
    (void)out;
    const struct round_job *job = context;
    struct search search = {job, &job->files[index]};
    return lake_visit_rows(&job->table->keys_only, &search.file->base.file, find_hits, &search, err);
}

/*
 * Refuses each partial change that would make a new row with a null in a NOT NULL column. A delete before it is still
 * applied in this round, and the changes since lack that column too. So the rounds that follow a refusal write nothing,
 * as the change feed requires.
 */
static bool refuse_lacking(const struct round_job *job, struct arena *arena, struct error *err) {
    const struct merge_round *round = job->round;
    FOR_EACH_ROW (change, round->changes->selection) {
        if (job->matched[change] && !job->refused[change]) continue;
        const char *column = lacking_column(job, merge_values_of(round, change, NULL, 0).slot);
        if (!column) continue;
        job->matched[change] = true;
        job->table->edit->needs_change_files = true; /* The next round may remove rows. */
        const char *message = arena_printf(arena, "%s, and the table has NOT NULL", merge_no_value_text(arena, column));
        if (!merge_refuse(job->table->context, round, change, message, err)) return false;
    }
    return true;
}

/* Writing */

static bool put_rows(struct edit_writers writers, const struct batch *rows, const char *change_type,
                     struct arena *arena, struct error *err) {
    return lake_writer_add_rows(writers.data, NULL, rows, rows->selection, arena, err) &&
           edit_writers_add_changes(writers, rows, rows->selection, change_type, arena, err);
}

/* The shape's `column` in a round with partial changes. `old` is NULL for inserts. */
static struct column *partial_column(const struct merge_round *round, size_t column, const struct column *changed,
                                     const struct merge_hit *hits, uint32_t count, const struct column *old,
                                     const uint32_t *old_rows, struct arena *arena) {
    struct column *result = column_new(arena, changed->type, count);
    for (uint32_t i = 0; i < count; i++) {
        struct merge_values values = hits[i].values;
        uint32_t slot = hits[i].change;
        while (slot != values.slot && merge_leaves(round, slot, column)) slot = round->earlier[slot];
        if (!merge_leaves(round, slot, column))
            column_copy_value(arena, result, i, changed, slot);
        else if (old && values.deletion == NO_ROW)
            column_copy_value(arena, result, i, old, old_rows[i]);
        else
            merge_note_insert(round, values.slot);
    }
    return result;
}

/* The rows that some changes give. Where they replace `old_rows` of `old`, columns that they lack keep their values. */
static struct batch *rows_of(const struct round_job *job, const struct merge_hit *hits, uint32_t count,
                             const struct batch *old, const uint32_t *old_rows, struct arena *arena) {
    const struct type *schema = job->changes->schema;
    uint32_t *changes = arena_alloc(arena, count * sizeof *changes);
    for (uint32_t i = 0; i < count; i++) changes[i] = hits[i].change;
    struct batch *rows = batch_new(arena, schema, count);
    for (size_t i = 0; i < schema->field_count; i++) {
        int column = type_find_field(job->round->shape.schema, schema->fields[i].name);
        const struct column *changed = job->changes->columns[i], *stored = old ? old->columns[i] : NULL;
        if (column < 0 && stored && !lake_is_row_version(job->table->edit->table.schema, i))
            rows->columns[i] = column_gather(arena, stored, old_rows, count);
        else if (column >= 0 && job->round->unchanged)
            rows->columns[i] =
                partial_column(job->round, (size_t)column, changed, hits, count, stored, old_rows, arena);
        else
            rows->columns[i] = column_gather(arena, changed, changes, count);
    }
    return rows;
}

static size_t hit_count(const struct merge_file *file) { return file->hits.length / sizeof(struct merge_hit); }
static const struct merge_hit *hits_of(const struct merge_file *file) {
    return (const struct merge_hit *)file->hits.data;
}

/* The file's next `count` hits. They are the rows of `old`, which may be NULL unless the job takes old rows. */
static bool apply_hits(const struct round_job *job, struct edit_writers writers, struct merge_file *file,
                       uint32_t count, const struct batch *old, struct arena *arena, struct error *err) {
    const struct merge_hit *hits = hits_of(file) + file->hits_done;
    struct merge_hit *updates = arena_alloc(arena, count * sizeof *updates);
    uint32_t *deletes = arena_alloc(arena, count * sizeof *deletes), update_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        deletes[i] = job->round->deletes[hits[i].change];
        if (!deletes[i]) updates[update_count++] = hits[i];
    }
    file->hits_done += count;
    job->counts->updated += update_count;
    job->counts->deleted += count - update_count;
    const struct selection *rows = selection_split(arena, old ? old->selection : (struct selection){0}, deletes, 2);
    return edit_writers_add_changes(writers, old, rows[true], "delete", arena, err) &&
           edit_writers_add_changes(writers, old, rows[false], "update_preimage", arena, err) &&
           put_rows(writers, rows_of(job, updates, update_count, old, rows[false].rows, arena), "update_postimage",
                    arena, err);
}

static bool mark_hits(void *job, struct losing_file *base, struct row_marks *marks, struct error *err) {
    (void)job;
    (void)err;
    const struct merge_file *file = (const struct merge_file *)base;
    for (size_t i = 0; i < hit_count(file); i++) row_mark(marks, hits_of(file)[i].row);
    return true;
}

static bool replace_rows(void *job, struct edit_writers writers, struct losing_file *file, const struct batch *batch,
                         int64_t first_row, struct arena *arena, struct error *err) {
    (void)first_row;
    return apply_hits(job, writers, (struct merge_file *)file, batch->selection.count, batch, arena, err);
}

static bool insert_rows(const struct round_job *job, struct edit_writers writers, struct error *err) {
    struct selection all = job->changes->selection;
    AUTO_ARENA struct arena *arena = arena_new();
    for (uint32_t next = 0; next < all.count; arena_reset(arena)) {
        if (cancel_is_set(job->table->context->stopping)) return error_cancelled(err);
        struct merge_hit *changes = arena_alloc(arena, BATCH_ROWS * sizeof *changes);
        uint32_t count = 0;
        for (; next < all.count && count < BATCH_ROWS; next++) {
            uint32_t change = all.rows[next];
            if (!job->matched[change] && !job->round->deletes[change])
                changes[count++] = (struct merge_hit){0, change, merge_values_of(job->round, change, NULL, 0)};
        }
        job->counts->inserted += count;
        if (!put_rows(writers, rows_of(job, changes, count, NULL, NULL, arena), "insert", arena, err)) return false;
    }
    return true;
}

/* Those that take nothing from an old row. */
static bool add_new_rows(void *context, struct edit_writers writers, struct error *err) {
    const struct round_job *job = context;
    AUTO_ARENA struct arena *arena = arena_new();
    for (size_t i = 0; !job->takes_old_rows && i < job->file_count; i++)
        for (size_t left; (left = hit_count(&job->files[i]) - job->files[i].hits_done); arena_reset(arena))
            if (!apply_hits(job, writers, &job->files[i], (uint32_t)MIN(left, BATCH_ROWS), NULL, arena, err))
                return false;
    return insert_rows(job, writers, err);
}

/* The columns of a replaced row that go into what is written. A rewrite has them all at hand. */
static const bool *kept_columns(struct round_job *job, struct arena *arena) {
    const struct lake_edit *edit = job->table->edit;
    const struct lake_schema *schema = edit->table.schema;
    job->takes_old_rows = !schema->writes_vectors || edit->feed_layout || job->round->unchanged;
    if (job->takes_old_rows) return NULL;
    bool *kept = ARENA_ARRAY(arena, bool, schema->type->field_count);
    for (size_t i = 0; i < schema->type->field_count; i++) {
        kept[i] = type_find_field(job->round->shape.schema, schema->type->fields[i].name) < 0 &&
                  !lake_is_row_version(schema, i);
        job->takes_old_rows |= kept[i];
    }
    return kept;
}

static struct round_job job_of(const struct merge_table *table, const struct merge_round *round,
                               const struct batch *changes, struct merge_counts *counts, struct arena *arena) {
    return (struct round_job){table,
                              round,
                              changes,
                              .matched = ARENA_ARRAY(arena, atomic_bool, changes->size),
                              .refused = ARENA_ARRAY(arena, atomic_bool, changes->size),
                              .counts = counts};
}

bool merge_round_apply(const struct merge_table *table, const struct merge_round *round, const struct batch *changes,
                       struct merge_file *files, size_t file_count, struct merge_counts *counts, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct round_job job = job_of(table, round, changes, counts, arena);
    job.files = files;
    job.file_count = file_count;
    if (!lake_run_tasks(table->context->pool, file_count, search_file, &job, NULL, err)) return false;
    if (round->unchanged && !refuse_lacking(&job, arena, err)) return false;

    const struct lake_file **hit = NULL;
    size_t count = 0;
    for (size_t i = 0; i < file_count; i++)
        if (files[i].hits.length) ARENA_PUSH(arena, hit, count, &files[i].base.file);
    struct row_removal removal = {&job, mark_hits, .needed = kept_columns(&job, arena), .add = add_new_rows};
    if (job.takes_old_rows) removal.take = replace_rows;
    return lake_remove_rows(table->edit, &removal, hit, count, err);
}

/* Moved rows, as if they were a file */

struct moved_reading {
    lake_rows_visitor *visit;
    void *context;
    int64_t rows;
};

static bool visit_record(void *context, struct row_record *record, const uint64_t *numbers, struct arena *arena,
                         struct error *err) {
    (void)numbers;
    struct moved_reading *reading = context;
    reading->rows += record->rows->size;
    return reading->visit(reading->context, record->rows, reading->rows - record->rows->size, arena, err);
}

static bool visit_moved(const struct round_job *job, const struct row_buckets *moved, lake_rows_visitor *visit,
                        void *context, struct error *err) {
    return row_buckets_read(moved, job->round->bucket, job->table->context->stopping, visit_record,
                            &(struct moved_reading){visit, context}, err);
}

struct moved_output {
    struct round_job *job;
    struct edit_writers writers;
    struct merge_file *file;
    const struct row_marks *marks;
};

static bool rewrite_moved(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                          struct error *err) {
    const struct moved_output *output = context;
    struct parted_rows rows = row_marks_part(output->marks, batch->selection, first_row, arena);
    return lake_writer_add_rows(output->writers.data, NULL, batch, rows.others, arena, err) &&
           (!rows.marked.count || apply_hits(output->job, output->writers, output->file, rows.marked.count,
                                             batch_narrow(arena, batch, rows.marked), arena, err));
}

bool merge_round_apply_to_moved(const struct merge_table *table, const struct merge_round *round,
                                const struct batch *changes, const struct row_buckets *moved,
                                struct edit_writers writers, struct lake_writer *inserts, struct merge_counts *counts,
                                struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct round_job job = job_of(table, round, changes, counts, arena);
    struct merge_file found = {.hits.arena = arena};
    if (!visit_moved(&job, moved, find_hits, &(struct search){&job, &found}, err) ||
        (round->unchanged && !refuse_lacking(&job, arena, err)))
        return false;
    AUTO_ROW_MARKS struct row_marks marks = {0};
    return mark_hits(&job, &found.base, &marks, err) &&
           visit_moved(&job, moved, rewrite_moved, &(struct moved_output){&job, writers, &found, &marks}, err) &&
           insert_rows(&job, (struct edit_writers){writers.edit, inserts, writers.feed}, err);
}

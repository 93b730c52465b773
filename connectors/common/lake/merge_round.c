#include "connectors/common/lake/merge_round.h"

#include "connectors/common/lake/merge_search.h"
#include "connectors/common/lake/row_ids.h"
#include "core/data/row_codec.h"

const struct str *merge_keys_of(const struct merge_table *table, const struct batch *batch, struct selection rows,
                                struct arena *arena) {
    return rows_encode(arena, columns_at(arena, batch->columns, table->shape.key, table->shape.key_count),
                       table->shape.key_count, rows, batch->size, CODEC_KEY);
}

static bool put_changes(const struct round_job *job, struct edit_writers writers, const struct batch *batch,
                        struct selection rows, bool are_old, const char *type, struct arena *arena, struct error *err) {
    if (!batch || !rows.count) return true;
    if (!job->is_interim || !writers.feed) return edit_writers_add_changes(writers, batch, rows, type, arena, err);
    net_changes_add(&job->table->net, writers.edit->feed_layout->schema, batch, rows,
                    merge_keys_of(job->table, batch, rows, arena), are_old, arena);
    return true;
}

static bool carry(const struct round_job *job, const struct batch *batch, struct selection rows, struct arena *arena,
                  struct error *err) {
    uint32_t *buckets = arena_alloc(arena, rows.count * sizeof *buckets);
    for (uint32_t i = 0; i < rows.count; i++) buckets[i] = (uint32_t)job->round->bucket;
    const struct str *encoded =
        rows_encode(arena, batch->columns, batch->schema->field_count, rows, batch->size, CODEC_EXACT);
    return !rows.count || row_buckets_add(job->carried, rows, buckets, encoded, 0, err);
}

static bool put_rows(const struct round_job *job, struct edit_writers writers, const struct batch *rows,
                     const char *change_type, struct arena *arena, struct error *err) {
    bool waits = job->carried && job->is_interim && rows->selection.count;
    if (waits) job->table->has_carried_new_rows = true;
    return (waits ? carry(job, rows, rows->selection, arena, err)
                  : lake_writer_add_rows(writers.data, NULL, rows, rows->selection, arena, err)) &&
           put_changes(job, writers, rows, rows->selection, false, change_type, arena, err);
}

/* The file's next `count` hits. They are the rows of `old`, which may be NULL if nothing is kept of them. */
static bool apply_hits(struct round_job *job, struct edit_writers writers, struct merge_file *file, uint32_t count,
                       const struct batch *old, struct arena *arena, struct error *err) {
    const struct merge_hit *hits = merge_hits(&file->hits) + file->hits_done;
    struct merge_hit *updates = arena_alloc(arena, count * sizeof *updates);
    uint32_t *deletes = arena_alloc(arena, count * sizeof *deletes), update_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        deletes[i] = job->round->deletes[hits[i].change];
        if (!deletes[i]) updates[update_count++] = hits[i];
    }
    file->hits_done += count;
    job->table->counts->updated += update_count;
    job->table->counts->deleted += count - update_count;
    const struct selection *rows = selection_split(arena, old ? old->selection : (struct selection){0}, deletes, 2);
    const struct batch *updated =
        round_job_rows(job, ROWS_UPDATED, updates, update_count, old, rows[false].rows, arena);
    if (updated->selection.count < update_count)
        return error_set(err, ERR_FATAL,
                         "a rule of the table has given two answers for one row; it must not be random");
    return put_changes(job, writers, old, rows[true], true, "delete", arena, err) &&
           put_changes(job, writers, old, rows[false], true, "update_preimage", arena, err) &&
           put_rows(job, writers, updated, "update_postimage", arena, err);
}

static bool mark_hits(void *job, struct losing_file *base, struct row_marks *marks, struct error *err) {
    (void)job;
    (void)err;
    const struct merge_file *file = (const struct merge_file *)base;
    for (size_t i = 0; i < merge_hit_count(&file->hits); i++) row_mark(marks, merge_hits(&file->hits)[i].row);
    return true;
}

static bool replace_rows(void *job, struct edit_writers writers, struct losing_file *base, const struct batch *batch,
                         struct arena *arena, struct error *err) {
    struct merge_file *file = (struct merge_file *)base;
    if (batch) return apply_hits(job, writers, file, batch->selection.count, batch, arena, err);
    for (size_t left; (left = merge_hit_count(&file->hits) - file->hits_done); arena_reset(arena))
        if (!apply_hits(job, writers, file, (uint32_t)MIN(left, BATCH_ROWS), NULL, arena, err)) return false;
    return true;
}

static bool insert_rows(void *context, struct edit_writers writers, struct error *err) {
    struct round_job *job = context;
    struct selection all = job->changes->selection;
    AUTO_ARENA struct arena *arena = arena_new();
    for (uint32_t next = 0; next < all.count; arena_reset(arena)) {
        if (cancel_is_set(job->table->context->stopping)) return error_cancelled(err);
        struct merge_hit *changes = arena_alloc(arena, BATCH_ROWS * sizeof *changes);
        uint32_t count = 0;
        for (; next < all.count && count < BATCH_ROWS; next++) {
            uint32_t change = all.rows[next];
            if (!job->matched[change] && !job->refusals[change] && !job->round->deletes[change])
                changes[count++] = (struct merge_hit){0, change, merge_values_of(job->round, change, NULL, 0)};
        }
        const struct batch *rows = round_job_rows(job, ROWS_INSERTED, changes, count, NULL, NULL, arena);
        job->table->counts->inserted += rows->selection.count;
        if (!put_rows(job, writers, rows, "insert", arena, err)) return false;
    }
    return true;
}

/* The columns of a replaced row that go into what is written. NULL means all. */
static const bool *kept_columns(const struct round_job *job, struct arena *arena) {
    const struct lake_schema *schema = job->table->edit->table.schema;
    if (job->table->edit->feed_layout || job->round->unchanged) return NULL;
    bool *kept = ARENA_ARRAY(arena, bool, schema->type->field_count);
    for (size_t i = 0; i < schema->type->field_count; i++)
        kept[i] = row_rules_keep_stored(job->table->rules.rules, i) ||
                  (type_find_field(job->round->shape.schema, schema->type->fields[i].name) < 0 &&
                   !lake_is_row_version(schema, i));
    return kept;
}

bool merge_round_apply(struct merge_table *table, const struct merge_round *round, struct merge_file *files,
                       size_t file_count, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct round_job job = round_job_start(table, round, arena);
    if (!merge_search_files(&job, files, file_count, err)) return false;
    merge_search_end(&job, files, file_count);
    /* The rounds after a refusal may replace rows, even if this one only inserts. */
    table->edit->needs_change_files |= job.has_refusal || (table->rules.rules && round->unchanged);

    const struct lake_file **hit = NULL;
    size_t count = 0;
    for (size_t i = 0; i < file_count; i++)
        if (files[i].hits.length) ARENA_PUSH(arena, hit, count, &files[i].base.file);
    struct row_removal removal = {&job, mark_hits, replace_rows, kept_columns(&job, arena), insert_rows};
    return lake_remove_rows(table->edit, &removal, hit, count, err) && round_job_report_refusals(&job, err);
}

bool merge_rounds_end(struct merge_table *table, struct edit_writers writers, struct error *err) {
    bool written = net_changes_write(&table->net, writers, err);
    net_changes_clear(&table->net);
    table->round_count = 0;
    return written;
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
    return (output->job->carried ? carry(output->job, batch, rows.others, arena, err)
                                 : lake_writer_add_rows(output->writers.data, NULL, batch, rows.others, arena, err)) &&
           (!rows.marked.count || apply_hits(output->job, output->writers, output->file, rows.marked.count,
                                             batch_narrow(arena, batch, rows.marked), arena, err));
}

bool merge_round_apply_to_moved(struct merge_table *table, const struct merge_round *round,
                                const struct row_buckets *moved, const struct row_buckets *carried,
                                struct edit_writers writers, struct lake_writer *inserts, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct round_job job = round_job_start(table, round, arena);
    struct merge_search search = {&job, .hits.arena = arena};
    if (!visit_moved(&job, moved, merge_search_rows, &search, err)) return false;
    struct merge_file found = {.hits = search.hits};
    merge_search_end(&job, &found, 1);
    if (job.has_refusal || table->round_count > 1) job.carried = carried;
    AUTO_ROW_MARKS struct row_marks marks = {0};
    return mark_hits(&job, &found.base, &marks, err) &&
           visit_moved(&job, moved, rewrite_moved, &(struct moved_output){&job, writers, &found, &marks}, err) &&
           insert_rows(&job, (struct edit_writers){writers.edit, inserts, writers.feed}, err) &&
           round_job_report_refusals(&job, err);
}

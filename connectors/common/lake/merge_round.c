#include "connectors/common/lake/merge_round.h"

#include "connectors/common/lake/merge_fit.h"
#include "connectors/common/lake/row_ids.h"

/* Small files that must be rewritten anyway are joined up to this size; beyond it, tasks in parallel are worth more. */
#define JOINED_BYTES (INT64_C(4) << 20)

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
    atomic_bool *matched; /* For each change: a row has its key. */
    atomic_bool *refused; /* Likewise: it has no value for a column that takes no null. */
    struct lake_bins bins;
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
    const struct lake_schema *schema = job->table->layout->schema;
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
    return lake_visit_rows(&job->table->keys_only, &search.file->file, find_hits, &search, err);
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
        const char *message = arena_printf(arena, "%s, and the table has NOT NULL", merge_no_value_text(arena, column));
        if (!merge_refuse(job->table->context, round, change, message, err)) return false;
    }
    return true;
}

/* Writing */

/* One task. */
struct output {
    const struct round_job *job;
    struct merge_writers writers;
    const struct lake_file *file;       /* The one that is being rewritten, or NULL for moved rows, */
    const struct merge_hit *next, *end; /* and its hits that are still ahead. */
};

static bool put_rows(const struct output *output, const struct batch *rows, struct arena *arena, struct error *err) {
    return lake_writer_add_rows(output->writers.data, NULL, rows, rows->selection, arena, err);
}

static bool put_changes(const struct output *output, const struct batch *batch, struct selection rows, const char *type,
                        struct arena *arena, struct error *err) {
    if (!output->writers.feed || !rows.count) return true;
    const struct lake_layout *layout = output->job->table->feed_layout;
    struct batch *changes = batch_reshape(arena, batch, layout->type);
    size_t count = layout->schema->type->field_count; /* Without the row ids. */
    bytes_put(changes->columns, batch->columns, count * sizeof(struct column *));
    changes->columns[count] = column_new(arena, type_of(TYPE_STRING), batch->size);
    FOR_EACH_ROW (row, rows) column_set_str(changes->columns[count], row, str_of(type));
    return lake_writer_add_rows(output->writers.feed, NULL, changes, rows, arena, err);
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
        if (column < 0 && stored && !lake_is_row_version(job->table->layout->schema, i))
            rows->columns[i] = column_gather(arena, stored, old_rows, count);
        else if (column >= 0 && job->round->unchanged)
            rows->columns[i] =
                partial_column(job->round, (size_t)column, changed, hits, count, stored, old_rows, arena);
        else
            rows->columns[i] = column_gather(arena, changed, changes, count);
    }
    return rows;
}

static bool rewrite_rows(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                         struct error *err) {
    struct output *output = context;
    const struct round_job *job = output->job;
    size_t room = batch->size * sizeof(uint32_t);
    uint32_t *kept = arena_alloc(arena, room), *deleted = arena_alloc(arena, room);
    uint32_t *updated = arena_alloc(arena, room);
    const struct merge_hit *first = output->next;
    uint32_t kept_count = 0, deleted_count = 0, updated_count = 0;
    FOR_EACH_ROW (row, batch->selection) {
        if (LIKELY(output->next == output->end || output->next->row != first_row + row)) {
            kept[kept_count++] = row;
            continue;
        }
        if (job->round->deletes[output->next++->change])
            deleted[deleted_count++] = row;
        else
            updated[updated_count++] = row;
    }
    job->counts->updated += updated_count;
    job->counts->deleted += deleted_count;
    if (!lake_writer_add_rows(output->writers.data, output->file, batch, (struct selection){kept, kept_count}, arena,
                              err) ||
        !put_changes(output, batch, (struct selection){deleted, deleted_count}, "delete", arena, err))
        return false;
    if (!updated_count) return true;
    struct merge_hit *updates = arena_alloc(arena, updated_count * sizeof *updates), *next = updates;
    for (const struct merge_hit *hit = first; hit < output->next; hit++)
        if (!job->round->deletes[hit->change]) *next++ = *hit;
    const struct batch *rows = rows_of(job, updates, updated_count, batch, updated, arena);
    return put_rows(output, rows, arena, err) &&
           put_changes(output, batch, (struct selection){updated, updated_count}, "update_preimage", arena, err) &&
           put_changes(output, rows, rows->selection, "update_postimage", arena, err);
}

static void start_hits(struct output *output, const struct buffer *hits) {
    output->next = output->end = (const struct merge_hit *)hits->data;
    if (hits->length) output->end += hits->length / sizeof(struct merge_hit);
}

static bool rewrite_bin(struct output *output, struct lake_bin bin, struct error *err) {
    const struct merge_table *table = output->job->table;
    for (size_t i = 0; i < bin.count; i++) {
        output->file = bin.files[i];
        start_hits(output, &((const struct merge_file *)bin.files[i])->hits);
        if (!lake_visit_rows(&table->whole, output->file, rewrite_rows, output, err)) return false;
    }
    return true;
}

static bool insert_rows(const struct output *output, struct error *err) {
    const struct round_job *job = output->job;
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
        const struct batch *rows = rows_of(job, changes, count, NULL, NULL, arena);
        if (!put_rows(output, rows, arena, err) || !put_changes(output, rows, rows->selection, "insert", arena, err))
            return false;
    }
    return true;
}

struct merge_writers merge_writers_new(const struct merge_table *table, struct room room, bool removes_files) {
    struct storage *storage = table->whole.storage;
    bool has_feed = table->feed_layout && removes_files;
    room = room_part(room, 1 + has_feed);
    return (struct merge_writers){lake_writer_new(storage, table->layout, room),
                                  has_feed ? lake_writer_new(storage, table->feed_layout, room) : NULL};
}

bool merge_writers_finish(const struct merge_table *table, struct merge_writers writers, struct lake_files *out,
                          struct error *err) {
    return lake_writer_finish(writers.data, table->context->pool, out, err) &&
           (!writers.feed || lake_writer_finish(writers.feed, table->context->pool, out, err));
}

void merge_writers_free(struct merge_writers *writers) {
    lake_writer_free(writers->data);
    lake_writer_free(writers->feed);
}

/* A task for each bin, and one for the inserts. */
static bool write_files(void *context, size_t index, struct lake_files *out, struct error *err) {
    const struct round_job *job = context;
    struct room room = lake_task_room(job->table->whole.storage, job->table->context->pool, job->bins.count + 1);
    CLEANUP(merge_writers_free) struct merge_writers writers = merge_writers_new(job->table, room, job->bins.count > 0);
    struct output output = {job, writers};
    return (index < job->bins.count ? rewrite_bin(&output, job->bins.items[index], err) : insert_rows(&output, err)) &&
           merge_writers_finish(job->table, writers, out, err);
}

struct lake_bins merge_bins_of(const struct merge_table *table, const struct lake_file *const *files, size_t count,
                               struct arena *arena) {
    struct lake_bins partitions = lake_bins_by_partition(table->layout->schema, files, count, arena), bins = {0};
    for (size_t i = 0; i < partitions.count; i++) lake_bins_cut(partitions.items[i], JOINED_BYTES, arena, &bins);
    return bins;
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
                       struct merge_file *files, size_t file_count, struct merge_counts *counts, struct lake_files *out,
                       struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct round_job job = job_of(table, round, changes, counts, arena);
    job.files = files;
    if (!lake_run_tasks(table->context->pool, file_count, search_file, &job, NULL, err)) return false;
    if (round->unchanged && !refuse_lacking(&job, arena, err)) return false;

    const struct lake_file **hit = NULL;
    size_t hit_count = 0;
    for (size_t i = 0; i < file_count; i++)
        if (files[i].hits.length) ARENA_PUSH(arena, hit, hit_count, &files[i].file);
    job.bins = merge_bins_of(table, hit, hit_count, arena);
    return lake_run_tasks(table->context->pool, job.bins.count + 1, write_files, &job, out, err);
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

bool merge_round_apply_to_moved(const struct merge_table *table, const struct merge_round *round,
                                const struct batch *changes, const struct row_buckets *moved,
                                struct merge_writers writers, struct lake_writer *inserts, struct merge_counts *counts,
                                struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct round_job job = job_of(table, round, changes, counts, arena);
    struct merge_file found = {.hits.arena = arena};
    if (!visit_moved(&job, moved, find_hits, &(struct search){&job, &found}, err) ||
        (round->unchanged && !refuse_lacking(&job, arena, err)))
        return false;
    struct output output = {&job, writers};
    start_hits(&output, &found.hits);
    return visit_moved(&job, moved, rewrite_rows, &output, err) &&
           insert_rows(&(struct output){&job, {inserts, writers.feed}}, err);
}

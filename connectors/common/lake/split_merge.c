#include "connectors/common/lake/split_merge.h"

#include "connectors/common/lake/partition_values.h"
#include "connectors/common/merge/split.h"
#include "core/data/row_codec.h"
#include "core/data/row_size.h"
#include "engine/sink_memory.h"

/* A row of the table is numbered by its file, and in these low bits by its place there. */
#define ROW_BITS 40
/* A round costs little here, and small ones use memory that is mapped and cached already. */
#define BUCKET_BYTES ((size_t)8 << 20)

struct candidate {
    struct losing_file base;
    struct overflow_buffer rows; /* Of int64_t, in no order: those that have a key of the batch. */
};

struct job {
    const struct lake_merge *merge;
    const struct merge_table *table;
    const struct merge_split *split;
    struct arena *arena, *scratch;
    struct candidate **files;
    size_t file_count;
    struct row_buckets keys, moved, carried; /* Of those files. */
};

static struct job job_start(const struct lake_merge *merge) {
    struct job job = {merge, &merge->table, merge->split, arena_new(), arena_new()};
    job.keys = merge_split_more(job.split, type_struct(job.arena, NULL, 0), job.arena);
    job.moved = merge_split_more(job.split, merge->table.shape.schema, job.arena);
    job.carried = merge_split_more(job.split, merge->table.shape.schema, job.arena);
    return job;
}

static void job_end(struct job *job) {
    for (size_t i = 0; i < job->file_count; i++) overflow_clear(job->keys.overflow, &job->files[i]->rows);
    for (size_t bucket = 0; bucket < job->split->count; bucket++) {
        row_buckets_clear(&job->keys, bucket);
        row_buckets_clear(&job->moved, bucket);
        row_buckets_clear(&job->carried, bucket);
    }
    arena_free(job->scratch);
    arena_free(job->arena);
}

/* Finding the rows */

static bool may_hold_keys(const struct job *job, const struct lake_file *file) {
    const struct merge_table *table = job->table;
    arena_reset(job->scratch);
    for (size_t i = 0; i < table->shape.key_count; i++) {
        struct lake_bounds bounds =
            lake_file_bounds(table->keys_only.schema, table->shape.key[i], file, table->keys_only.zone, job->scratch);
        const struct column *ours = job->split->bounds[i], *theirs = bounds.values;
        if (bounds.all_null || (theirs->valid[0] && column_compare(ours, 1, theirs, 0) < 0) ||
            (theirs->valid[1] && column_compare(ours, 0, theirs, 1) > 0))
            return false;
    }
    return true;
}

static bool consider(void *context, const struct lake_file *file, struct error *err) {
    struct job *job = context;
    if (cancel_is_set(job->table->context->stopping)) return error_cancelled(err);
    if (!may_hold_keys(job, file)) return true;
    struct candidate candidate = {{*lake_file_copy_bare(job->arena, file)}};
    ARENA_PUSH(job->arena, job->files, job->file_count, arena_copy(job->arena, &candidate, sizeof candidate));
    return true;
}

/* Adds some rows to the buckets of their keys: whole, or else their keys alone. */
static bool sort_rows(const struct job *job, const struct batch *batch, struct selection rows, bool whole,
                      uint64_t first_number, struct arena *arena, struct error *err) {
    const struct merge_shape *shape = &job->table->shape;
    struct column **key = columns_at(arena, batch->columns, shape->key, shape->key_count);
    for (size_t mark = arena_used(arena); rows.count; arena_rewind(arena, mark)) {
        struct selection slice = rows_take_slice(batch, &rows, sink_slice_bytes(), NULL);
        const struct str *keys = rows_encode(arena, key, shape->key_count, slice, batch->size, CODEC_KEY);
        const struct str *encoded =
            whole ? rows_encode(arena, batch->columns, shape->schema->field_count, slice, batch->size, CODEC_EXACT)
                  : keys;
        const uint32_t *chosen = merge_split_find(job->split, arena, key, slice, keys);
        if (!row_buckets_add(whole ? &job->moved : &job->keys, slice, chosen, encoded, first_number, err)) return false;
    }
    return true;
}

struct key_reading {
    const struct job *job;
    uint64_t file;
};

static bool sort_keys(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                      struct error *err) {
    const struct key_reading *reading = context;
    reading->job->files[reading->file]->base.rows = first_row + batch->size;
    return sort_rows(reading->job, batch, batch->selection, false, reading->file << ROW_BITS | (uint64_t)first_row,
                     arena, err);
}

static bool read_keys(void *context, size_t index, struct lake_files *out, struct error *err) {
    (void)out;
    const struct job *job = context;
    return lake_visit_rows(&job->table->keys_only, &job->files[index]->base.file, sort_keys,
                           &(struct key_reading){job, index}, err);
}

/* Of one bucket. */
struct matching {
    const struct job *job;
    struct name_index changed;
};

static bool note_changed(void *context, struct row_record *record, const uint64_t *numbers, struct arena *arena,
                         struct error *err) {
    (void)numbers;
    (void)err;
    struct matching *matching = context;
    const struct merge_split *split = matching->job->split;
    const struct batch *rows = record->rows;
    const struct str *keys = rows_encode(arena, columns_at(arena, rows->columns, split->key, split->key_count),
                                         split->key_count, rows->selection, rows->size, CODEC_KEY);
    FOR_EACH_ROW (row, rows->selection) name_index_add(&matching->changed, keys[row]);
    return true;
}

static bool note_matches(void *context, struct row_record *keys, const uint64_t *numbers, struct arena *arena,
                         struct error *err) {
    const struct matching *matching = context;
    const struct job *job = matching->job;
    uint32_t count = keys->rows->size;
    uint64_t *places = arena_alloc(arena, count * sizeof *places);
    /* The keys of one file mostly follow one another. */
    for (uint32_t row = 0; row < count;) {
        uint64_t file = numbers[row] >> ROW_BITS;
        size_t found = 0;
        for (; row < count && numbers[row] >> ROW_BITS == file; row++)
            if (name_index_has(&matching->changed, keys->encoded[row]))
                places[found++] = numbers[row] & ((UINT64_C(1) << ROW_BITS) - 1);
        if (!overflow_append(job->keys.overflow, &job->files[file]->rows,
                             (struct str){(char *)places, found * sizeof *places}, err))
            return false;
    }
    return true;
}

/* Fills the `rows` of each file. */
static bool find_rows(struct job *job, struct error *err) {
    const struct connector_context *context = job->table->context;
    if (!lake_run_tasks(context->pool, job->file_count, read_keys, job, NULL, err)) return false;
    for (size_t bucket = 0; bucket < job->split->count; bucket++) {
        if (!job->keys.buffers[bucket].size) continue;
        AUTO_ARENA struct arena *arena = arena_new();
        struct matching matching = {job, {arena}};
        if (!row_buckets_read(&job->split->changes, bucket, context->stopping, note_changed, &matching, err) ||
            !row_buckets_read(&job->keys, bucket, context->stopping, note_matches, &matching, err))
            return false;
        row_buckets_clear(&job->keys, bucket);
    }
    return true;
}

bool split_merge_has_key_in(const struct lake_merge *merge, const struct lake_file *file, bool *has_key,
                            struct error *err) {
    CLEANUP(job_end) struct job job = job_start(merge);
    if (!consider(&job, file, err) || !find_rows(&job, err)) return false;
    *has_key = job.file_count && job.files[0]->rows.size;
    return true;
}

/* Moving them */

static bool mark_places(void *marks, struct str places, struct error *err) {
    (void)err;
    for (size_t i = 0; i < places.length / sizeof(int64_t); i++) row_mark(marks, ((const int64_t *)places.data)[i]);
    return true;
}

static bool mark_rows(void *context, struct losing_file *file, struct row_marks *marks, struct error *err) {
    const struct job *job = context;
    return overflow_read(job->keys.overflow, &((struct candidate *)file)->rows, mark_places, marks, err);
}

static bool move_rows(void *job, struct edit_writers writers, struct losing_file *file, const struct batch *batch,
                      struct arena *arena, struct error *err) {
    (void)writers;
    (void)file;
    return sort_rows(job, batch, batch->selection, true, 0, arena, err);
}

static bool move_out_of_files(struct job *job, struct lake_merge *merge, struct error *err) {
    const struct lake_file **files = NULL;
    size_t count = 0;
    for (size_t i = 0; i < job->file_count; i++) {
        const struct lake_file *file = &job->files[i]->base.file;
        if (!job->files[i]->rows.size) continue;
        ARENA_PUSH(job->arena, files, count, file);
        name_index_add(&merge->with_keys, str_of(lake_path_decode(job->arena, file->path)));
    }
    return lake_remove_rows(&merge->edit, &(struct row_removal){job, mark_rows, move_rows}, files, count, err);
}

/* Applying the changes */

struct rounds {
    struct merge_table *table;
    struct edit_writers writers;
    struct lake_writer *inserts;
    /* A bucket has further rounds after a refusal. Each reads its rows from one of these, and carries some to the
     * other. */
    const struct row_buckets *rows[2];
    size_t bucket;
};

static bool apply_round(void *context, const struct merge_round *round, struct error *err) {
    struct rounds *rounds = context;
    if (round->bucket != rounds->bucket && !merge_rounds_end(rounds->table, rounds->writers, err)) return false;
    rounds->bucket = round->bucket;
    size_t from = rounds->table->round_count % 2;
    bool applied = merge_round_apply_to_moved(rounds->table, round, rounds->rows[from], rounds->rows[!from],
                                              rounds->writers, rounds->inserts, err);
    row_buckets_clear(rounds->rows[from], round->bucket);
    return applied;
}

static bool put_back(void *writer, struct row_record *record, const uint64_t *numbers, struct arena *arena,
                     struct error *err) {
    (void)numbers;
    return lake_writer_add_rows(writer, NULL, record->rows, record->rows->selection, arena, err);
}

static bool finish_rewrite(const struct job *job, struct edit_writers writers, struct lake_files *out,
                           struct error *err) {
    const struct cancel *stopping = job->table->context->stopping;
    /* Those that were carried, and those of a bucket whose changes all lost against the checkpoint's history. */
    for (size_t bucket = 0; bucket < job->split->count; bucket++)
        if (!row_buckets_read(&job->moved, bucket, stopping, put_back, writers.data, err) ||
            !row_buckets_read(&job->carried, bucket, stopping, put_back, writers.data, err))
            return false;
    return edit_writers_finish(writers, out, err);
}

static bool apply_changes(const struct job *job, struct lake_merge *merge, const struct merge_reading *changes,
                          struct error *err) {
    struct lake_edit *edit = &merge->edit;
    struct room room = room_part(lake_task_room(edit->table.storage, NULL, 1), edit->removed.count ? 2 : 1);
    AUTO_EDIT_WRITERS struct edit_writers writers = edit_writers_new(edit, room);
    AUTO_LAKE_WRITER struct lake_writer *inserts = lake_writer_new(edit->table.storage, edit->layout, room);
    struct rounds rounds = {&merge->table, writers, inserts, {&job->moved, &job->carried}};
    if (!merge_read(changes, apply_round, &rounds, err) || !merge_rounds_end(&merge->table, writers, err)) return false;
    /* A batch that changes none of the table's rows is an append, which a reader without the feed can follow. */
    bool only_appends = !merge->counts.updated && !merge->counts.deleted && !merge->table.has_carried_new_rows;
    if (only_appends) lake_edit_discard(edit);
    struct lake_files out = {job->arena};
    bool finished =
        (only_appends || finish_rewrite(job, writers, &out, err)) && lake_writer_finish(inserts, edit->pool, &out, err);
    lake_edit_add(edit, &out);
    return finished;
}

bool split_merge_run(struct lake_merge *merge, struct merge_reading changes, struct error *err) {
    const struct lake_reading *table = &merge->edit.table;
    changes.round_bytes = MIN(changes.round_bytes, BUCKET_BYTES);
    changes.split = merge->split = merge_split_new(&changes, merge->arena, err);
    if (!merge->split) return false;
    CLEANUP(job_end) struct job job = job_start(merge);
    return table->schema->format->list_files(table->storage, merge->edit.version, consider, &job, err) &&
           find_rows(&job, err) && move_out_of_files(&job, merge, err) && apply_changes(&job, merge, &changes, err);
}

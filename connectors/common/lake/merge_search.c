#include "connectors/common/lake/merge_search.h"

/* A file that is more than one thread's share is searched in parts, of about this size at least. */
#define LEAST_PART_BYTES (INT64_C(1) << 20)

/* Refuses a partial change that would make a new row, from `slot` on, with a null in a NOT NULL column. */
static void refuse_if_lacking(struct round_job *job, uint32_t change, uint32_t slot, struct arena *arena) {
    const struct type *ours = job->round->shape.schema, *table = job->changes->schema;
    for (size_t i = 0; job->round->unchanged && i < ours->field_count; i++) {
        const char *name = ours->fields[i].name;
        int place = merge_leaves(job->round, slot, i) ? type_find_field(table, name) : -1;
        if (place >= 0 && table->fields[place].not_null)
            round_job_refuse(job, change,
                             arena_printf(arena, "%s, and the table has NOT NULL", merge_no_value_text(arena, name)));
    }
}

/* Before any row is removed, since a refused change must leave its row. */
static void judge_updates(struct round_job *job, const struct merge_hit *hits, size_t count, const struct batch *old,
                          int64_t first_row, struct arena *arena) {
    struct merge_hit *updates = arena_alloc(arena, count * sizeof *updates);
    uint32_t *old_rows = arena_alloc(arena, count * sizeof *old_rows), update_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (job->round->deletes[hits[i].change]) continue;
        old_rows[update_count] = (uint32_t)(hits[i].row - first_row);
        updates[update_count++] = hits[i];
    }
    round_job_rows(job, ROWS_UPDATED, updates, update_count, old, old_rows, arena);
}

/* Changes often touch only the newest numbers or times, and this costs far less than a lookup. */
static struct selection rows_in_range(const struct round_job *job, const struct batch *batch, struct arena *arena) {
    const struct column *key = batch->columns[job->table->shape.key[0]];
    if (key->type->layout != LAYOUT_I64) return batch->selection;
    const uint64_t *values = key->values, least = (uint64_t)job->least_key, span = (uint64_t)job->greatest_key - least;
    return ROWS_WHERE(arena, row, batch->selection, values[row] - least <= span);
}

bool merge_search_rows(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                       struct error *err) {
    (void)err;
    struct merge_search *search = context;
    struct round_job *job = search->job;
    const struct merge_shape *shape = &job->table->shape;
    const struct merge_round *round = job->round;
    struct column **sequence = columns_at(arena, batch->columns, shape->sequence, round->shape.sequence_count);
    struct selection rows = rows_in_range(job, batch, arena);
    if (!rows.count) return true;
    const uint32_t *changes =
        merge_find(round, arena, columns_at(arena, batch->columns, shape->key, shape->key_count), rows, batch->size);
    size_t earlier = merge_hit_count(&search->hits);
    FOR_EACH_ROW (row, rows) {
        if (LIKELY(changes[row] == NO_ROW)) continue;
        job->matched[changes[row]] = search->has_keys = true;
        if (!merge_wins(round, changes[row], sequence, row)) continue;
        struct merge_hit hit = {first_row + row, changes[row], merge_values_of(round, changes[row], sequence, row)};
        if (hit.values.deletion != NO_ROW) refuse_if_lacking(job, hit.change, hit.values.slot, arena);
        buffer_append(&search->hits, &hit, sizeof hit);
    }
    size_t count = merge_hit_count(&search->hits) - earlier;
    if (count && job->table->rules.rules)
        judge_updates(job, merge_hits(&search->hits) + earlier, count, batch, first_row, arena);
    return true;
}

/* The key and the sequence, and the stored values that an update is judged by. */
static struct lake_reading search_reading(const struct round_job *job) {
    struct lake_reading reading = job->table->keys_only;
    if (!job->table->rules.rules) return reading;
    const struct type *table = reading.schema->type;
    bool *needed = ARENA_ARRAY(job->arena, bool, table->field_count);
    lake_mark_ruled_columns(reading.schema, needed);
    for (size_t i = 0; i < table->field_count; i++) {
        bool is_given = type_find_field(job->round->shape.schema, table->fields[i].name) >= 0;
        needed[i] = reading.needed[i] || row_rules_keep_stored(job->table->rules.rules, i) ||
                    (is_given ? job->round->unchanged != NULL : needed[i]);
    }
    reading.needed = needed;
    return reading;
}

struct part {
    const struct lake_reading *reading;
    struct merge_file *file;
    struct lake_visit rows;
    struct merge_search search;
};

static bool search_part(void *parts, size_t index, struct lake_files *out, struct error *err) {
    (void)out;
    struct part *part = (struct part *)parts + index;
    return lake_visit_some(part->reading, &part->file->base.file, &part->rows, merge_search_rows, &part->search, err);
}

bool merge_search_files(struct round_job *job, struct merge_file *files, size_t file_count, struct error *err) {
    struct pool *pool = job->table->context->pool;
    struct lake_reading reading = search_reading(job);
    const struct number_range keys = {job->table->shape.key[0], job->least_key, job->greatest_key};
    bool is_number =
        type_is_integer(reading.schema->type->fields[keys.column].type) && reading.schema->in_files[keys.column];
    int64_t bytes = 0;
    for (size_t i = 0; i < file_count; i++) bytes = saturating_add(bytes, MAX(files[i].base.file.size, 0));
    int64_t part_bytes = MAX(bytes / pool_threads(pool), LEAST_PART_BYTES);
    struct part *parts = NULL;
    size_t count = 0;
    for (size_t i = 0; i < file_count; i++) {
        size_t shares = (size_t)MAX(1, saturating_add(files[i].base.file.size, part_bytes / 2) / part_bytes);
        for (size_t share = 0; share < shares; share++)
            ARENA_PUSH(job->arena, parts, count,
                       (struct part){&reading, &files[i], {NULL, share, shares, is_number ? &keys : NULL}, {job}});
    }
    bool searched = lake_run_tasks(pool, count, search_part, parts, NULL, err);
    for (size_t i = 0; i < count; i++) {
        struct merge_file *file = parts[i].file;
        struct buffer *hits = &parts[i].search.hits;
        file->base.rows = parts[i].rows.file_rows;
        file->has_keys |= parts[i].search.has_keys;
        if (hits->length) buffer_append(&file->hits, hits->data, hits->length);
        buffer_free(hits);
    }
    return searched;
}

void merge_search_end(struct round_job *job, struct merge_file *files, size_t file_count) {
    const struct merge_round *round = job->round;
    AUTO_ARENA struct arena *arena = arena_new();
    FOR_EACH_ROW (change, round->changes->selection) {
        if (!round->unchanged || job->matched[change]) continue;
        arena_reset(arena);
        refuse_if_lacking(job, change, merge_values_of(round, change, NULL, 0).slot, arena);
    }
    for (size_t i = 0; job->has_refusal && i < file_count; i++) {
        struct merge_hit *hits = merge_hits(&files[i].hits);
        size_t kept = 0;
        for (size_t j = 0; j < merge_hit_count(&files[i].hits); j++)
            if (!job->refusals[hits[j].change]) hits[kept++] = hits[j];
        files[i].hits.length = kept * sizeof *hits;
    }
}

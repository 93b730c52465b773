#include "connectors/common/lake/round_job.h"

#include "connectors/common/lake/conform.h"
#include "connectors/common/lake/row_ids.h"
#include "core/os/mutex.h"

struct round_job round_job_start(struct merge_table *table, const struct merge_round *round, struct arena *arena) {
    if (!table->round_count++) table->has_partial_changes = round->unchanged != NULL;
    struct round_job job = {table,
                            round,
                            lake_conform(arena, round->changes, table->edit->layout->type),
                            arena,
                            ARENA_ARRAY(arena, atomic_bool, round->changes->size),
                            ARENA_ARRAY(arena, const char *, round->changes->size),
                            .refusing = PTHREAD_MUTEX_INITIALIZER,
                            .is_interim = table->round_count > 1 && table->has_partial_changes,
                            .least_key = INT64_MAX,
                            .greatest_key = INT64_MIN};
    if (round->was_deleted)
        FOR_EACH_ROW (row, job.changes->selection) job.matched[row] = round->was_deleted[row];
    const struct column *key = job.changes->columns[table->shape.key[0]];
    if (key->type->layout != LAYOUT_I64) return job;
    FOR_EACH_ROW (row, job.changes->selection) {
        job.least_key = MIN(job.least_key, key->i64[row]);
        job.greatest_key = MAX(job.greatest_key, key->i64[row]);
    }
    return job;
}

void round_job_refuse(struct round_job *job, uint32_t change, const char *message) {
    HOLD_MUTEX(&job->refusing);
    if (!job->refusals[change]) job->refusals[change] = arena_strdup(job->arena, message);
    job->has_refusal = true;
}

bool round_job_report_refusals(const struct round_job *job, struct error *err) {
    FOR_EACH_ROW (change, job->changes->selection)
        if (job->refusals[change] && !merge_refuse(job->table->context, job->round, change, job->refusals[change], err))
            return false;
    return true;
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
        if (stored && row_rules_keep_stored(job->table->rules.rules, i))
            rows->columns[i] =
                lake_coalesce(arena, rows->columns[i], column_gather(arena, stored, old_rows, count), rows->selection);
    }
    return rows;
}

struct batch *round_job_rows(struct round_job *job, enum row_kind kind, const struct merge_hit *hits, uint32_t count,
                             const struct batch *old, const uint32_t *old_rows, struct arena *arena) {
    const struct merge_rules *rules = &job->table->rules;
    struct batch *rows = rows_of(job, hits, count, old, old_rows, arena);
    if (!rules->rules || !count) return rows;
    struct eval eval = {arena, rows, rules->clock_us, .arena_mark = arena_used(arena)};
    row_rules_apply(rules->rules, kind, &eval, rows, rules->next_identity);
    for (uint32_t i = 0; eval.failures && i < count; i++)
        if (eval.failures[i]) round_job_refuse(job, hits[i].change, eval.failures[i]);
    return rows;
}

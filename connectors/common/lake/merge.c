#include "connectors/common/lake/merge.h"

#include "connectors/common/lake/conform.h"
#include "connectors/common/lake/key_ranges.h"
#include "connectors/common/lake/split_merge.h"
#include "connectors/common/merge/fitting.h"
#include "connectors/common/merge/staged.h"
#include "core/base/hash.h"

#include <stdlib.h>

/* Only memory_limit bounds a round, but test builds get to several with few rows. */
#ifdef WEIR_TEST_BUILD
#define ROUND_BYTES ((size_t)2 << 20)
#else
#define ROUND_BYTES SIZE_MAX
#endif

static bool prepare(struct lake_merge *merge, struct str changes, struct error *err) {
    struct arena *arena = merge->arena;
    struct merge_table *table = &merge->table;
    const struct lake_schema *schema = merge->edit.table.schema;
    struct staged_merge staged;
    if (!staged_merge_read(arena, changes, &staged, err)) return false;
    bool *needed = ARENA_ARRAY(arena, bool, schema->type->field_count);
    table->shape = merge_shape_as(arena, &staged.shape, schema->type);
    for (size_t i = 0; i < table->shape.key_count + table->shape.sequence_count; i++)
        needed[merge_compared_column(&table->shape, i)] = true;
    table->keys_only = merge->edit.table;
    table->keys_only.needed = needed;
    return true;
}

static struct str name_of(const struct lake_file *file, struct arena *arena) {
    return str_of(lake_path_decode(arena, file->path));
}

struct candidates {
    const struct lake_merge *merge;
    struct key_ranges *ranges;
    struct arena *arena, *scratch;
    struct buffer *files; /* Of struct merge_file. */
};

static void consider(struct candidates *candidates, const struct lake_file *file) {
    arena_reset(candidates->scratch);
    if (!key_ranges_admit(candidates->ranges, file, candidates->scratch)) return;
    struct merge_file candidate = {{*file}};
    candidate.base.file.stats = NULL;
    candidate.base.file = lake_file_copy(candidates->arena, candidate.base.file);
    buffer_append(candidates->files, &candidate, sizeof candidate);
}

static bool consider_committed(void *context, const struct lake_file *file, struct error *err) {
    struct candidates *candidates = context;
    const struct lake_merge *merge = candidates->merge;
    if (cancel_is_set(merge->table.context->stopping)) return error_cancelled(err);
    arena_reset(candidates->scratch);
    if (!name_index_has(&merge->with_hits, name_of(file, candidates->scratch))) consider(candidates, file);
    return true;
}

static bool apply_round(void *context, const struct merge_round *round, struct error *err) {
    struct lake_merge *merge = context;
    struct merge_table *table = &merge->table;
    const struct lake_edit *edit = &merge->edit;
    AUTO_ARENA struct arena *arena = arena_new(), *scratch = arena_new();
    const struct batch *changes = lake_conform(arena, round->changes, edit->layout->type);
    const struct str *keys = merge_keys_of(table, changes, changes->selection, scratch);
    FOR_EACH_ROW (row, changes->selection)
        buffer_append(&merge->key_hashes, &(uint64_t){hash_bytes(keys[row])}, sizeof(uint64_t));

    AUTO_BUFFER struct buffer listed = {0};
    struct key_ranges *ranges =
        key_ranges_new(edit->table.schema, edit->table.zone, changes, table->shape.key, table->shape.key_count, arena);
    struct candidates found = {merge, ranges, arena, scratch, &listed};
    if (!edit->table.schema->format->list_files(edit->table.storage, edit->version, consider_committed, &found, err))
        return false;
    /* After a refusal there are further rounds. The feed's files have the keys too, but are not the table's rows. */
    for (size_t i = 0; i < edit->added.count; i++)
        if (!edit->added.items[i].holds_changes) consider(&found, &edit->added.items[i]);

    struct merge_file *files = (struct merge_file *)listed.data;
    size_t count = listed.length / sizeof *files;
    bool applied = merge_round_apply(table, round, files, count, err);
    for (size_t i = 0; i < count; i++) {
        struct merge_file *file = &files[i];
        if (file->has_keys) name_index_add(&merge->with_keys, name_of(&file->base.file, arena));
        if (file->hits.length) name_index_add(&merge->with_hits, name_of(&file->base.file, arena));
        buffer_free(&file->hits);
    }
    return applied;
}

static bool end_rounds(struct lake_merge *merge, struct error *err) {
    struct lake_edit *edit = &merge->edit;
    AUTO_EDIT_WRITERS struct edit_writers writers =
        edit_writers_new(edit, lake_task_room(edit->table.storage, NULL, 1));
    struct lake_files out = {merge->arena};
    bool ended = merge_rounds_end(&merge->table, writers, err) && edit_writers_finish(writers, &out, err);
    lake_edit_add(edit, &out);
    return ended;
}

struct lake_merge *lake_merge_run(const struct lake_reading *table, int64_t version, bool has_feed,
                                  struct merge_rules rules, struct merge_reading changes, struct error *err) {
    struct arena *arena = arena_new();
    struct lake_merge *merge = ARENA_NEW(arena, struct lake_merge);
    const struct connector_context *context = changes.spool->context;
    *merge = (struct lake_merge){.arena = arena,
                                 .table = {context, &merge->edit, &merge->counts, rules},
                                 .with_hits = {arena},
                                 .with_keys = {arena}};
    /* The feed has no order within a commit, so a key may change only once. */
    bool is_too_large = false;
    changes.is_too_large = &is_too_large;
    changes.may_undelete = true;
    changes.round_bytes = ROUND_BYTES;
    changes.table_columns = table->schema->type->field_count;
    if (!lake_edit_start(&merge->edit, table, version, has_feed, context->pool, arena, err) ||
        !prepare(merge, changes.receipt, err) || !merge_read(&changes, apply_round, merge, err) ||
        !(is_too_large ? split_merge_run(merge, changes, err) : end_rounds(merge, err))) {
        lake_merge_free(merge, true);
        return NULL;
    }
    lake_edit_prune(&merge->edit);
    merge->removed = merge->edit.removed;
    merge->added = merge->edit.added;
    merge->written = merge->edit.written;
    return merge;
}

void lake_merge_free(struct lake_merge *merge, bool discard) {
    if (!merge) return;
    if (discard) lake_edit_discard(&merge->edit);
    net_changes_clear(&merge->table.net);
    buffer_free(&merge->key_hashes);
    arena_free(merge->arena);
}

/* After a lost race */

static int compare_hashes(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static bool fail_at_our_key(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                            struct error *err) {
    (void)first_row;
    const struct lake_merge *merge = context;
    const struct buffer *hashes = &merge->key_hashes;
    const struct str *keys = merge_keys_of(&merge->table, batch, batch->selection, arena);
    FOR_EACH_ROW (row, batch->selection) {
        uint64_t hash = hash_bytes(keys[row]);
        if (bsearch(&hash, hashes->data, hashes->length / sizeof hash, sizeof hash, compare_hashes))
            return error_cancelled(err);
    }
    return true;
}

/* A file that cannot be read counts as holding a key: the next attempt says why, if it is still in the table. */
bool lake_merge_conflicts_with_addition(struct lake_merge *merge, const struct lake_file *file) {
    struct error ignored;
    bool has_key;
    if (merge->split) return !split_merge_has_key_in(merge, file, &has_key, &ignored) || has_key;
    struct buffer *hashes = &merge->key_hashes;
    if (!hashes->length) return false;
    if (!merge->is_sorted) qsort(hashes->data, hashes->length / sizeof(uint64_t), sizeof(uint64_t), compare_hashes);
    merge->is_sorted = true;
    return !lake_visit_rows(&merge->table.keys_only, file, fail_at_our_key, merge, &ignored);
}

bool lake_merge_conflicts_with_removal(const struct lake_merge *merge, const struct lake_file *file) {
    return name_index_has(&merge->with_keys, name_of(file, merge->arena));
}

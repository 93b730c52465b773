#include "connectors/delta/write/merging.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/write/conform.h"
#include "connectors/delta/write/key_ranges.h"
#include "connectors/delta/write/merge_fit.h"
#include "connectors/delta/write/merge_round.h"
#include "core/base/hash.h"
#include "core/base/name_index.h"
#include "core/data/row_codec.h"

#include <stdlib.h>

/* How much of a batch's changes is held at once. Test builds get to several rounds with few rows. */
#ifdef WEIR_TEST_BUILD
#define ROUND_BYTES ((size_t)2 << 20)
#else
#define ROUND_BYTES ((size_t)128 << 20)
#endif

struct merging {
    struct arena *arena;
    int64_t version;
    struct delta_protocol protocol;
    struct delta_metadata metadata;
    struct merge_table table;
    struct merge_counts counts;
    struct delta_actions written; /* Also those that a later round has rewritten. */
    struct delta_actions removals;
    struct name_index rewritten, relied_on; /* Files by their storage names; those relied on hold keys of the batch. */
    struct buffer key_hashes;               /* Of uint64_t, for all rounds. */
    bool is_sorted;
};

struct merging *merging_new(const struct delta_snapshot *snapshot, const struct delta_definition *definition,
                            const struct time_zone *zone, const struct connector_context *context) {
    struct arena *arena = arena_new();
    struct merging *merging = ARENA_NEW(arena, struct merging);
    const struct delta_action protocol = {DELTA_PROTOCOL, .protocol = definition->protocol};
    const struct delta_action metadata = {DELTA_METADATA, .metadata = definition->metadata};
    *merging = (struct merging){arena,
                                snapshot->version,
                                delta_action_copy(arena, &protocol)->protocol,
                                delta_action_copy(arena, &metadata)->metadata,
                                .table = {context, .whole = {.storage = snapshot->storage, .zone = zone}},
                                .written.arena = arena,
                                .removals.arena = arena,
                                .rewritten.arena = arena,
                                .relied_on.arena = arena};
    return merging;
}

void merging_free(struct merging *merging) {
    if (!merging) return;
    buffer_free(&merging->key_hashes);
    arena_free(merging->arena);
}

static const size_t *places_in(const struct delta_schema *schema, const struct merge_shape *shape,
                               const size_t *columns, size_t count, bool *needed, struct arena *arena) {
    size_t *places = ARENA_ARRAY(arena, size_t, count);
    for (size_t i = 0; i < count; i++) needed[places[i] = merge_place_in(schema, shape, columns[i])] = true;
    return places;
}

static bool prepare(struct merging *merging, struct str changes, struct error *err) {
    struct arena *arena = merging->arena;
    struct merge_table *table = &merging->table;
    struct merge_shape shape;
    const struct delta_schema *schema = delta_schema_parse(&merging->protocol, &merging->metadata, arena, err);
    if (!schema || !merge_staged_shape(arena, changes, &shape, err)) return false;
    bool *needed = ARENA_ARRAY(arena, bool, schema->type->field_count);
    table->key = places_in(schema, &shape, shape.key, shape.key_count, needed, arena);
    table->sequence = places_in(schema, &shape, shape.sequence, shape.sequence_count, needed, arena);
    table->key_count = shape.key_count;
    table->whole.schema = schema;
    table->keys_only = table->whole;
    table->keys_only.needed = needed;
    table->layout = delta_layout_new(schema, &merging->metadata, DELTA_ADD, arena, err);
    if (!table->layout || !delta_property_is_true(&merging->metadata, DELTA_CHANGE_FEED)) return table->layout != NULL;
    table->feed_layout = delta_layout_new(schema, &merging->metadata, DELTA_CDC, arena, err);
    return table->feed_layout != NULL;
}

static struct str name_of(const struct delta_file *file, struct arena *arena) {
    return str_of(delta_path_decode(arena, file->path));
}

struct candidates {
    const struct merging *merging;
    struct key_ranges *ranges;
    struct arena *arena, *scratch;
    struct merge_file *files;
    size_t count;
};

static bool consider(void *context, const struct delta_action *action, struct error *err) {
    struct candidates *candidates = context;
    const struct merging *merging = candidates->merging;
    if (cancel_is_set(merging->table.context->stopping)) return error_cancelled(err);
    arena_reset(candidates->scratch);
    if (name_index_has(&merging->rewritten, name_of(&action->file, candidates->scratch)) ||
        !key_ranges_admit(candidates->ranges, &action->file, candidates->scratch))
        return true;
    ARENA_PUSH(candidates->arena, candidates->files, candidates->count,
               (struct merge_file){*delta_file_copy_bare(candidates->arena, &action->file)});
    return true;
}

static const struct str *keys_of(const struct merge_table *table, const struct batch *batch, struct arena *arena) {
    return rows_encode(arena, columns_at(arena, batch->columns, table->key, table->key_count), table->key_count,
                       batch->selection, batch->size, CODEC_KEY);
}

static bool apply_round(void *context, const struct merge_round *round, struct error *err) {
    struct merging *merging = context;
    const struct merge_table *table = &merging->table;
    AUTO_ARENA struct arena *arena = arena_new(), *scratch = arena_new();
    const struct batch *changes = delta_conform(arena, round->changes, table->layout->type);
    const struct str *keys = keys_of(table, changes, scratch);
    FOR_EACH_ROW (row, changes->selection)
        buffer_append(&merging->key_hashes, &(uint64_t){hash_bytes(keys[row])}, sizeof(uint64_t));

    struct candidates found = {
        merging, key_ranges_new(table->layout->schema, table->whole.zone, changes, table->key, table->key_count, arena),
        arena, scratch};
    if (!delta_replay(table->whole.storage, merging->version, 1U << DELTA_ADD, consider, &found, err)) return false;
    size_t committed_count = found.count;
    for (size_t i = 0; i < merging->written.count; i++)
        if (!consider(&found, &merging->written.items[i], err)) return false;

    bool applied =
        merge_round_apply(table, round, changes, found.files, found.count, &merging->counts, &merging->written, err);
    for (size_t i = 0; i < found.count; i++) {
        struct merge_file *file = &found.files[i];
        if (file->has_keys) name_index_add(&merging->relied_on, name_of(&file->file, arena));
        if (file->hits.length) name_index_add(&merging->rewritten, name_of(&file->file, arena));
        if (file->hits.length && i < committed_count) delta_actions_remove(&merging->removals, &file->file, true);
        buffer_free(&file->hits);
    }
    return applied;
}

/* Deletes the files of one round that a later one has rewritten. */
static void drop_interim_files(struct merging *merging) {
    struct delta_actions interim = {.arena = merging->arena};
    size_t count = 0;
    for (size_t i = 0; i < merging->written.count; i++) {
        const struct delta_action *action = &merging->written.items[i];
        if (name_index_has(&merging->rewritten, name_of(&action->file, merging->arena)))
            delta_actions_add(&interim, action);
        else
            merging->written.items[count++] = *action;
    }
    merging->written.count = count;
    delta_discard(merging->table.whole.storage, &interim);
}

bool merging_run(struct merging *merging, const struct spool *spool, struct commit_marker marker, struct str changes,
                 struct error *err) {
    if (!prepare(merging, changes, err)) return false;
    /* The feed has no order within a commit, so there a key may change only once. */
    size_t round_bytes = merging->table.feed_layout ? SIZE_MAX : ROUND_BYTES;
    struct merge_reading reading = {spool, marker, changes, round_bytes, merging->table.whole.zone};
    if (!merge_read(&reading, apply_round, merging, err)) return false;
    drop_interim_files(merging);
    return true;
}

void merging_describe(const struct merging *merging, struct delta_operation *operation, struct delta_actions *actions) {
    const struct delta_metric metrics[] = {{"numTargetRowsInserted", merging->counts.inserted},
                                           {"numTargetRowsUpdated", merging->counts.updated},
                                           {"numTargetRowsDeleted", merging->counts.deleted}};
    operation->name = "MERGE";
    operation->metrics = arena_copy(actions->arena, metrics, sizeof metrics);
    operation->metric_count = COUNT_OF(metrics);
    delta_actions_add_all(actions, &merging->removals);
    delta_actions_add_all(actions, &merging->written);
}

void merging_discard(const struct merging *merging) { delta_discard(merging->table.whole.storage, &merging->written); }

/* After a lost race */

static int compare_hashes(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static bool fail_at_our_key(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                            struct error *err) {
    (void)first_row;
    const struct merging *merging = context;
    const struct buffer *hashes = &merging->key_hashes;
    const struct str *keys = keys_of(&merging->table, batch, arena);
    FOR_EACH_ROW (row, batch->selection) {
        uint64_t hash = hash_bytes(keys[row]);
        if (bsearch(&hash, hashes->data, hashes->length / sizeof hash, sizeof hash, compare_hashes))
            return error_cancelled(err);
    }
    return true;
}

/* A file that cannot be read counts as holding one: the next attempt says why, if it is still in the table. */
static bool may_hold_our_keys(struct merging *merging, const struct delta_file *file) {
    struct buffer *hashes = &merging->key_hashes;
    if (!hashes->length) return false;
    if (!merging->is_sorted) qsort(hashes->data, hashes->length / sizeof(uint64_t), sizeof(uint64_t), compare_hashes);
    merging->is_sorted = true;
    struct error ignored;
    return !delta_visit_rows(&merging->table.keys_only, file, merging->table.context->stopping, fail_at_our_key,
                             merging, &ignored);
}

bool merging_survives(struct merging *merging, const struct delta_actions *news) {
    for (const struct delta_action *action = news->items; action < news->items + news->count; action++)
        if (action->kind == DELTA_METADATA || action->kind == DELTA_PROTOCOL ||
            (action->kind == DELTA_REMOVE && name_index_has(&merging->relied_on, name_of(&action->file, news->arena))))
            return false;
    /* A file that changes no data has its rows from removed ones, which hold none of our keys. */
    for (const struct delta_action *action = news->items; action < news->items + news->count; action++)
        if (action->kind == DELTA_ADD && action->data_change && may_hold_our_keys(merging, &action->file)) return false;
    return true;
}

#include "connectors/delta/write/publish.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/write/manifest.h"
#include "connectors/delta/write/outcome.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"

/* In an object store, where looking costs a request for each file, younger staged files are taken to be there. */
#define FRESH_MS 10000

/* The commit marker */

struct log_reading {
    struct publisher *publisher;
    struct delta_actions *concurrent; /* Optional: gets every action that was read. */
};

static bool note_action(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    const struct log_reading *reading = context;
    struct publisher *publisher = reading->publisher;
    if (reading->concurrent) delta_actions_add(reading->concurrent, action);
    if (action->kind != DELTA_TXN) return true;
    const struct delta_txn *txn = &action->txn;
    if (strcmp(txn->app_id, publisher->app_id) == 0) publisher->found.batch_id = txn->version;
    if (strcmp(txn->app_id, publisher->token_app_id) == 0) publisher->found.token = (uint64_t)txn->version << 1;
    return true;
}

/* How long the table keeps a marker that is not renewed. */
static int64_t marker_retention_ms(const struct delta_snapshot *snapshot) {
    return snapshot->version < 0 ? INT64_MAX : delta_property_ms(snapshot->metadata, DELTA_TXN_RETENTION, INT64_MAX);
}

static bool check_marker(struct publisher *publisher, struct error *err) {
    const struct delta_snapshot *snapshot = publisher->snapshot;
    if (!publisher->found_is_current) {
        publisher->found = NO_COMMIT_MARKER;
        if (!delta_replay(snapshot->storage, snapshot->version, 1U << DELTA_TXN, note_action,
                          &(struct log_reading){publisher}, err))
            return false;
        publisher->found_is_current = true;
    }
    /* A `txn` version is never negative, so it has room for 63 bits of the token. */
    struct marker_reading reading = {publisher->found, publisher->place->root, "table", .unstored_token_bits = 1,
                                     .may_expire = marker_retention_ms(snapshot) < INT64_MAX};
    return marker_judge(publisher->context, &reading, &publisher->has_pending, err) ||
           commit_watch_explain(snapshot, err);
}

/* `concurrent`, which may be NULL, gets what other writers have committed. It is incomplete when `*reloaded`. */
static bool catch_up(struct publisher *publisher, struct delta_actions *concurrent, bool *reloaded, struct error *err) {
    if (!commit_watch_check(&publisher->watch, publisher->snapshot->storage, publisher->app_id, err) ||
        !delta_snapshot_update(publisher->snapshot, note_action, &(struct log_reading){publisher, concurrent}, reloaded,
                               err))
        return false;
    if (*reloaded) {
        publisher->found_is_current = false;
        publisher->contents_version = -1;
    }
    return check_marker(publisher, err);
}

bool publisher_refresh(struct publisher *publisher, struct error *err) {
    bool reloaded;
    return catch_up(publisher, NULL, &reloaded, err);
}

/* The commit that holds a marker must not be lost later, and its writer may have died before it could sync, or
 * bring the manifests up to it. */
static bool make_log_durable(const struct publisher *publisher, struct error *err) {
    return storage_sync(publisher->snapshot->storage, DELTA_LOG_FOLDER, err) &&
           delta_manifest_update(publisher->snapshot, err);
}

bool publisher_open(struct publisher *publisher, struct storage *storage, const struct storage_place *place,
                    const struct time_zone *zone, const struct connector_context *context, struct error *err) {
    *publisher = (struct publisher){context, place, zone, delta_snapshot_load(storage, DELTA_LATEST, err)};
    publisher->app_id = mem_printf("weir/%s/%s", context->checkpoint_id, context->id);
    publisher->token_app_id = mem_printf("weir-token/%s/%s", context->checkpoint_id, context->id);
    return publisher->snapshot && check_marker(publisher, err) && make_log_durable(publisher, err);
}

void publisher_close(struct publisher *publisher) {
    delta_snapshot_free(publisher->snapshot);
    mem_free(publisher->app_id);
    mem_free(publisher->token_app_id);
    arena_free(publisher->contents.arena);
    *publisher = (struct publisher){0};
}

/* Publishing */

struct pending_batch {
    struct publisher *publisher;
    struct batch_outcome outcome;
};

/* Without a marker, a batch that is older than the markers' retention may have been published all the same. */
static bool check_age(const struct pending_batch *batch, struct error *err) {
    const struct publisher *publisher = batch->publisher;
    if (publisher->found.batch_id >= 0 ||
        lake_now_ms() - batch->outcome.receipt.staged_ms <= marker_retention_ms(publisher->snapshot))
        return true;
    error_set(err, ERR_FATAL,
              "%s cannot tell whether it has batch %" PRId64 ", which is older than its " DELTA_TXN_RETENTION
              ". Look for that epochId in the table's history (`weir delta history`), and raise the property if it is "
              "not there",
              publisher->place->root, batch->outcome.marker.batch_id);
    return sink_offer_reset(publisher->context, false, "If it is there", err);
}

/* A commit that names a missing file would break the table for every reader. */
static bool check_staged(const struct pending_batch *batch, struct arena *arena, struct error *err) {
    const struct publisher *publisher = batch->publisher;
    const struct lake_files *files = &batch->outcome.receipt.files;
    if (publisher->place->capabilities & STORE_REMOTE && lake_now_ms() - batch->outcome.receipt.staged_ms < FRESH_MS)
        return true;
    for (size_t i = 0; i < files->count; i++) {
        const char *name = lake_path_decode(arena, files->items[i].path);
        struct storage_entry entry;
        bool found;
        if (!storage_stat(publisher->snapshot->storage, name, &entry, &found, err)) return false;
        if (found && entry.size == files->items[i].size) continue;
        error_set(err, ERR_FATAL,
                  "batch %" PRId64 " is committed, but its staged file %s/%s has vanished or changed, as a vacuum can "
                  "cause. Put it back",
                  batch->outcome.marker.batch_id, publisher->place->root, name);
        return sink_offer_reset(publisher->context, true, "To go on without this batch's rows", err);
    }
    return true;
}

static bool remove_file(void *actions, const struct lake_file *file, struct error *err) {
    (void)err;
    struct lake_file bare = *file;
    bare.stats = NULL;
    delta_actions_remove_files(actions, &(struct lake_files){.items = &bare, .count = 1}, true);
    return true;
}

static bool remove_contents(const struct publisher *publisher, struct delta_actions *actions, struct error *err) {
    const struct delta_snapshot *snapshot = publisher->snapshot;
    if (!publisher->contents.arena || publisher->contents_version != snapshot->version)
        return delta_list_files(snapshot->storage, snapshot->version, remove_file, actions, err);
    delta_actions_remove_files(actions, &publisher->contents, true);
    return true;
}

static void remember_contents(struct publisher *publisher, const struct lake_files *files) {
    arena_free(publisher->contents.arena);
    publisher->contents = (struct lake_files){arena_new()};
    lake_files_add_all(&publisher->contents, files);
    publisher->contents_version = publisher->snapshot->version;
}

static struct delta_operation operation_of(const struct pending_batch *batch, struct arena *arena) {
    const struct batch_outcome *outcome = &batch->outcome;
    const struct string_pair parameters[] = {
        {"queryId", batch->publisher->app_id},
        {"epochId", arena_printf(arena, "%" PRId64, outcome->marker.batch_id)},
        {"outputMode", outcome->receipt.mode == DELTA_APPENDS ? "Append" : "Complete"}};
    struct string_map map = {arena_copy(arena, parameters, sizeof parameters),
                             COUNT_OF(parameters) - (outcome->merge != NULL)};
    if (!outcome->merge) return (struct delta_operation){"STREAMING UPDATE", map};
    const struct delta_metric metrics[] = {{"numTargetRowsInserted", outcome->merge->counts.inserted},
                                           {"numTargetRowsUpdated", outcome->merge->counts.updated},
                                           {"numTargetRowsDeleted", outcome->merge->counts.deleted}};
    return (struct delta_operation){"MERGE", map, arena_copy(arena, metrics, sizeof metrics), COUNT_OF(metrics)};
}

static void add_txn(struct delta_actions *actions, const char *app_id, int64_t version, int64_t now_ms) {
    delta_actions_add(actions, &(struct delta_action){DELTA_TXN, .txn = {app_id, version, now_ms}});
}

static bool commit(struct pending_batch *batch, struct arena *arena, bool *won, struct error *err) {
    struct publisher *publisher = batch->publisher;
    struct batch_outcome *outcome = &batch->outcome;
    bool replaces = outcome->receipt.mode == DELTA_REPLACES;
    struct delta_actions actions = {.arena = arena};
    if (!outcome_make(outcome, err) || (replaces && !remove_contents(publisher, &actions, err))) return false;
    outcome_add_actions(outcome, &actions);
    struct delta_operation operation = operation_of(batch, arena);
    CRASH_POINT("delta_prepared");
    int64_t now_ms = lake_now_ms();
    add_txn(&actions, publisher->app_id, batch->outcome.marker.batch_id, now_ms);
    add_txn(&actions, publisher->token_app_id, (int64_t)(batch->outcome.marker.token >> 1), now_ms);
    publisher->cost = delta_commit_cost(&actions);
    if (!delta_commit_try(publisher->snapshot, &operation, &actions, won, err)) {
        publisher->found_is_current = false; /* The snapshot may have moved to the commit. */
        return false;
    }
    if (!*won) return true;
    publisher->found = batch->outcome.marker;
    commit_watch_add(&publisher->watch, publisher->snapshot, batch->outcome.marker.batch_id);
    if (outcome->definition.column_changes)
        report(publisher->context->reporter, REPORT_INFO, "sink '%s' changed its table's columns: %s",
               publisher->context->id, outcome->definition.column_changes);
    if (replaces) remember_contents(publisher, outcome_files(outcome));
    return true;
}

static bool attempt(struct pending_batch *batch, bool is_first, bool *done, struct error *err) {
    struct publisher *publisher = batch->publisher;
    AUTO_ARENA struct arena *arena = arena_new();
    struct delta_actions concurrent = {.arena = arena};
    bool reloaded;
    if (!publisher->is_exclusive && !storage_check_exclusive(publisher->snapshot->storage, err)) return false;
    publisher->is_exclusive = true;
    if (!catch_up(publisher, batch->outcome.is_made ? &concurrent : NULL, &reloaded, err)) return false;
    *done = publisher->has_pending;
    if (*done) return make_log_durable(publisher, err);
    if (reloaded || outcome_conflicts(&batch->outcome, &concurrent)) outcome_abandon(&batch->outcome);
    return (!is_first || (check_age(batch, err) && check_staged(batch, arena, err))) && commit(batch, arena, done, err);
}

static bool commit_with_retries(struct pending_batch *batch, struct error *err) {
    struct delta_retries retries = {batch->publisher->snapshot->storage, batch->publisher->context->stopping};
    do {
        bool done = false;
        if (!attempt(batch, !retries.losses, &done, err)) return false;
        if (done) return true;
    } while (delta_back_off(&retries, err));
    outcome_abandon(&batch->outcome);
    return false;
}

bool publisher_publish(struct publisher *publisher, const struct spool *spool, struct commit_marker marker,
                       struct str receipt, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct pending_batch batch = {publisher, {publisher->snapshot, publisher->zone, spool, marker, arena}};
    bool published =
        delta_receipt_read(receipt, arena, &batch.outcome.receipt, err) && commit_with_retries(&batch, err);
    outcome_free(&batch.outcome, published);
    if (!published) return false;
    CRASH_POINT("delta_committed");
    return true;
}

#include "connectors/delta/write/publish.h"

#include "connectors/delta/write/merging.h"
#include "connectors/delta/write/receipt.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

/* In an object store, where looking costs a request for each file, younger staged files are taken to be there. */
#define FRESH_MS 10000

/* The commit that holds a mark must not be lost later, and its writer may have died before it could sync. */
static bool make_log_durable(const struct publisher *publisher, struct error *err) {
    if (!publisher->is_local) return true;
    AUTO_FREE char *log = storage_path(publisher->ledger.snapshot->storage, DELTA_LOG_FOLDER);
    return fs_sync_ancestry(fs_exists(log) ? log : publisher->ledger.root, "", err);
}

bool publisher_open(struct publisher *publisher, struct storage *storage, const struct storage_place *place,
                    const struct time_zone *zone, const struct connector_context *context,
                    const struct sink_recovery *recovery, struct error *err) {
    *publisher = (struct publisher){.zone = zone, .is_local = place->is_local};
    return ledger_open(&publisher->ledger, storage, place->root, context, recovery, err) &&
           make_log_durable(publisher, err) && spool_open(&publisher->spool, context, recovery, err);
}

void publisher_close(struct publisher *publisher) {
    ledger_close(&publisher->ledger);
    spool_close(&publisher->spool);
    arena_free(publisher->contents.arena);
    *publisher = (struct publisher){0};
}

bool publisher_refresh(struct publisher *publisher, struct commit_marker pending, struct delta_actions *news,
                       bool *lost_track, struct error *err) {
    if (!ledger_refresh(&publisher->ledger, pending, news, lost_track, err)) return false;
    if (*lost_track) publisher->contents_version = -1;
    return true;
}

/* One batch on its way. */
struct delivery {
    struct publisher *publisher;
    struct commit_marker marker;
    struct delta_receipt receipt;
    struct merging *merging; /* The work of an attempt that lost its race. */
};

/* A commit that names a missing file would break the table for every reader. */
static bool check_staged(const struct delivery *delivery, struct arena *arena, struct error *err) {
    const struct ledger *ledger = &delivery->publisher->ledger;
    const struct delta_actions *files = &delivery->receipt.files;
    if (!delivery->publisher->is_local && delta_now_ms() - delivery->receipt.staged_ms < FRESH_MS) return true;
    for (size_t i = 0; i < files->count; i++) {
        const char *name = delta_path_decode(arena, files->items[i].file.path);
        struct storage_entry entry;
        bool found;
        if (!storage_stat(ledger->snapshot->storage, name, &entry, &found, err)) return false;
        if (found && entry.size == files->items[i].file.size) continue;
        error_set(err, ERR_FATAL,
                  "batch %" PRId64 " is committed, but its staged file %s/%s has vanished or changed, as a vacuum can "
                  "cause. Put it back",
                  delivery->marker.batch_id, ledger->root, name);
        return ledger_offer_reset(ledger, "To go on without this batch's rows", err);
    }
    return true;
}

static bool remove_file(void *actions, const struct delta_action *action, struct error *err) {
    (void)err;
    delta_actions_remove(actions, &action->file, true);
    return true;
}

static bool remove_contents(const struct publisher *publisher, struct delta_actions *actions, struct error *err) {
    const struct delta_snapshot *snapshot = publisher->ledger.snapshot;
    if (!publisher->contents.arena || publisher->contents_version != snapshot->version)
        return delta_replay(snapshot->storage, snapshot->version, 1U << DELTA_ADD, remove_file, actions, err);
    for (size_t i = 0; i < publisher->contents.count; i++)
        delta_actions_remove(actions, &publisher->contents.items[i].file, true);
    return true;
}

static void remember_contents(struct publisher *publisher, const struct delta_actions *files) {
    arena_free(publisher->contents.arena);
    publisher->contents = (struct delta_actions){.arena = arena_new()};
    delta_actions_add_all(&publisher->contents, files);
    publisher->contents_version = publisher->ledger.snapshot->version;
}

static void abandon_merge(struct delivery *delivery) {
    if (delivery->merging) merging_discard(delivery->merging);
    merging_free(delivery->merging);
    delivery->merging = NULL;
}

static bool add_merge(struct delivery *delivery, const struct delta_definition *definition,
                      struct delta_operation *operation, struct delta_actions *actions, struct error *err) {
    struct publisher *publisher = delivery->publisher;
    if (!delivery->merging) {
        delivery->merging =
            merging_new(publisher->ledger.snapshot, definition, publisher->zone, publisher->ledger.context);
        if (!merging_run(delivery->merging, &publisher->spool, delivery->marker, delivery->receipt.changes, err)) {
            abandon_merge(delivery);
            return false;
        }
    }
    merging_describe(delivery->merging, operation, actions);
    return true;
}

static bool commit(struct delivery *delivery, struct arena *arena, bool *won, struct error *err) {
    struct publisher *publisher = delivery->publisher;
    struct ledger *ledger = &publisher->ledger;
    const struct delta_receipt *receipt = &delivery->receipt;
    struct delta_definition definition;
    if (!delta_define(ledger->snapshot, &receipt->wish, arena, &definition, err))
        return error_prefix(err, "%s", ledger->root);
    struct delta_actions actions = {.arena = arena};
    if (definition.protocol_is_new)
        delta_actions_add(&actions, &(struct delta_action){DELTA_PROTOCOL, .protocol = definition.protocol});
    if (definition.metadata_is_new)
        delta_actions_add(&actions, &(struct delta_action){DELTA_METADATA, .metadata = definition.metadata});

    const struct delta_pair parameters[] = {{"queryId", ledger->app_id},
                                            {"epochId", arena_printf(arena, "%" PRId64, delivery->marker.batch_id)},
                                            {"outputMode", receipt->mode == DELTA_APPENDS ? "Append" : "Complete"}};
    struct delta_operation operation = {"STREAMING UPDATE",
                                        {parameters, COUNT_OF(parameters) - (receipt->mode == DELTA_MERGES)}};
    if (receipt->mode == DELTA_REPLACES && !remove_contents(publisher, &actions, err)) return false;
    if (receipt->mode == DELTA_MERGES && !add_merge(delivery, &definition, &operation, &actions, err)) return false;
    delta_actions_add_all(&actions, &receipt->files);
    CRASH_POINT("delta_prepared");
    if (!ledger_commit(ledger, delivery->marker, &operation, &actions, won, err)) return false;
    if (*won && receipt->mode == DELTA_REPLACES) remember_contents(publisher, &receipt->files);
    return true;
}

static bool attempt(struct delivery *delivery, bool is_first, bool *done, struct error *err) {
    struct publisher *publisher = delivery->publisher;
    struct ledger *ledger = &publisher->ledger;
    AUTO_ARENA struct arena *arena = arena_new();
    struct delta_actions news = {.arena = arena};
    bool lost_track;
    if (!publisher->is_checked && !storage_check_exclusive(ledger->snapshot->storage, err)) return false;
    publisher->is_checked = true;
    if (!publisher_refresh(publisher, delivery->marker, delivery->merging ? &news : NULL, &lost_track, err))
        return false;
    *done = ledger_has(ledger, delivery->marker);
    if (*done) return make_log_durable(publisher, err);
    if (delivery->merging && (lost_track || !merging_survives(delivery->merging, &news))) abandon_merge(delivery);
    if (is_first && !(ledger_check_age(ledger, delivery->marker, delivery->receipt.staged_ms, err) &&
                      check_staged(delivery, arena, err)))
        return false;
    return commit(delivery, arena, done, err);
}

static bool deliver(struct delivery *delivery, struct error *err) {
    const struct ledger *ledger = &delivery->publisher->ledger;
    for (unsigned losses = 0;;) {
        bool done = false;
        if (!attempt(delivery, losses == 0, &done, err)) return false;
        if (done) return true;
        if (cancel_is_set(ledger->context->stopping) || !delta_back_off(ledger->snapshot->storage, ++losses, err))
            break;
    }
    abandon_merge(delivery);
    return cancel_is_set(ledger->context->stopping) && error_cancelled(err);
}

bool publisher_publish(struct publisher *publisher, struct commit_marker marker, struct str receipt,
                       struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct delivery delivery = {publisher, marker};
    bool delivered = delta_receipt_read(receipt, arena, &delivery.receipt, err) && deliver(&delivery, err);
    merging_free(delivery.merging);
    if (!delivered) return false;
    CRASH_POINT("delta_committed");
    return true;
}

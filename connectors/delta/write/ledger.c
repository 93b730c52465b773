#include "connectors/delta/write/ledger.h"

#include "connectors/delta/protocol.h"
#include "core/base/memory.h"

/* A version is never negative. */
static int64_t token_version(struct commit_marker marker) { return (int64_t)(marker.token >> 1); }

bool ledger_has(const struct ledger *ledger, struct commit_marker marker) {
    return marker.batch_id >= 0 && ledger->found.batch_id == marker.batch_id &&
           token_version(ledger->found) == token_version(marker);
}

struct watch {
    struct ledger *ledger;
    struct delta_actions *news;
};

static bool note_action(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    const struct watch *watch = context;
    struct ledger *ledger = watch->ledger;
    if (watch->news) delta_actions_add(watch->news, action);
    if (action->kind != DELTA_TXN) return true;
    if (strcmp(action->txn.app_id, ledger->app_id) == 0) ledger->found.batch_id = action->txn.version;
    if (strcmp(action->txn.app_id, ledger->token_app_id) == 0) ledger->found.token = (uint64_t)action->txn.version << 1;
    return true;
}

static bool read_mark(struct ledger *ledger, struct error *err) {
    const struct delta_snapshot *snapshot = ledger->snapshot;
    ledger->found = (struct commit_marker){.batch_id = -1};
    ledger->is_read =
        delta_replay(snapshot->storage, snapshot->version, 1U << DELTA_TXN, note_action, &(struct watch){ledger}, err);
    return ledger->is_read;
}

/* How long the table keeps a mark that is not renewed. */
static int64_t mark_life_ms(const struct ledger *ledger) {
    const struct delta_snapshot *snapshot = ledger->snapshot;
    return snapshot->version < 0 ? INT64_MAX : delta_property_ms(snapshot->metadata, DELTA_TXN_RETENTION, INT64_MAX);
}

bool ledger_offer_reset(const struct ledger *ledger, const char *purpose, struct error *err) {
    return error_remedy(err, (struct remedy){.starts_over = true, .sink = ledger->context->id, .purpose = purpose});
}

static bool check_mark(struct ledger *ledger, struct commit_marker pending, struct error *err) {
    if (ledger_has(ledger, pending)) {
        ledger->expected = pending;
        ledger->was_reset = false;
    }
    int64_t there = ledger->found.batch_id, known = MAX(ledger->expected.batch_id, pending.batch_id);
    if (ledger->was_reset || ledger_has(ledger, ledger->expected)) return true;
    if (there < 0) {
        if (ledger->expected.batch_id < 0 || mark_life_ms(ledger) < INT64_MAX) return true;
        error_set(err, ERR_FATAL,
                  "%s is not the table that earlier batches went to, since it lacks this sink's mark: it was deleted, "
                  "replaced or is not mounted. Put it back",
                  ledger->root);
        return ledger_offer_reset(ledger, "To go on without the earlier output", err);
    }
    AUTO_FREE char *ours = known < 0 ? mem_strdup("wrote nothing there")
                                     : mem_printf("is at %sbatch %" PRId64, known == there ? "another " : "", known);
    error_set(err, ERR_FATAL,
              "%s holds output up to batch %" PRId64
              ", but this checkpoint %s: one of them was restored from a backup, "
              "or the checkpoint was copied, and going on would repeat or lose rows. Put back the checkpoint that "
              "belongs to the table",
              ledger->root, there, ours);
    return ledger_offer_reset(ledger, "To go on, and accept repeated or missing rows", err);
}

bool ledger_open(struct ledger *ledger, struct storage *storage, const char *root,
                 const struct connector_context *context, const struct sink_recovery *recovery, struct error *err) {
    *ledger = (struct ledger){.context = context, .root = root, .expected = recovery->published};
    ledger->app_id = mem_printf("weir/%s/%s", context->checkpoint_id, context->id);
    ledger->token_app_id = mem_printf("weir-token/%s/%s", context->checkpoint_id, context->id);
    ledger->was_reset = recovery->was_reset;
    ledger->snapshot = delta_snapshot_load(storage, DELTA_LATEST, err);
    return ledger->snapshot && read_mark(ledger, err) && check_mark(ledger, recovery->pending, err);
}

void ledger_close(struct ledger *ledger) {
    delta_snapshot_free(ledger->snapshot);
    mem_free(ledger->app_id);
    mem_free(ledger->token_app_id);
    *ledger = (struct ledger){0};
}

bool ledger_refresh(struct ledger *ledger, struct commit_marker pending, struct delta_actions *news, bool *lost_track,
                    struct error *err) {
    if (!delta_snapshot_update(ledger->snapshot, note_action, &(struct watch){ledger, news}, lost_track, err))
        return false;
    if ((*lost_track || !ledger->is_read) && !read_mark(ledger, err)) return false;
    return check_mark(ledger, pending, err);
}

bool ledger_check_age(const struct ledger *ledger, struct commit_marker marker, int64_t staged_ms, struct error *err) {
    if (ledger->found.batch_id >= 0 || delta_now_ms() - staged_ms <= mark_life_ms(ledger)) return true;
    error_set(err, ERR_FATAL,
              "%s cannot tell whether it has batch %" PRId64 ", which is older than its " DELTA_TXN_RETENTION
              ". Look for that epochId in the table's history (`weir delta history`), and raise the property if it is "
              "not there",
              ledger->root, marker.batch_id);
    return error_remedy(err, (struct remedy){.sink = ledger->context->id, .purpose = "If it is there"});
}

bool ledger_commit(struct ledger *ledger, struct commit_marker marker, const struct delta_operation *operation,
                   struct delta_actions *actions, bool *won, struct error *err) {
    int64_t now_ms = delta_now_ms();
    delta_actions_add(actions, &(struct delta_action){DELTA_TXN, .txn = {ledger->app_id, marker.batch_id, now_ms}});
    delta_actions_add(actions,
                      &(struct delta_action){DELTA_TXN, .txn = {ledger->token_app_id, token_version(marker), now_ms}});
    if (!delta_commit_try(ledger->snapshot, operation, actions, won, err)) return false;
    if (!*won) return true;
    ledger->found = ledger->expected = marker;
    ledger->was_reset = false;
    return true;
}

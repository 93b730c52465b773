/*
 * A sink's view of its table: the latest version, and the last batch that the table has from this sink. The mark is two
 * `txn` actions, one with the batch's id and one with its token.
 */
#pragma once

#include "connectors/delta/write/transaction.h"
#include "engine/connector.h"

/* Zeroed, it is closed. */
struct ledger {
    const struct connector_context *context;
    const char *root;
    struct delta_snapshot *snapshot;
    char *app_id, *token_app_id;
    struct commit_marker found;    /* What the table says. The token has lost its lowest bit. */
    struct commit_marker expected; /* The last batch that is known to be published. */
    bool is_read;                  /* `found` goes with the snapshot. */
    bool was_reset;                /* Until the next commit, any mark will do. */
};

/* Fails when the table's mark is neither the published nor the pending one. `root` and `storage` must outlive it. */
bool ledger_open(struct ledger *ledger, struct storage *storage, const char *root,
                 const struct connector_context *context, const struct sink_recovery *recovery, struct error *err);
void ledger_close(struct ledger *ledger);

/*
 * Moves on to the latest version, and fails as ledger_open does. What others have committed meanwhile is added to
 * `news`, which may be NULL; `*lost_track` is set when that cannot be told.
 */
bool ledger_refresh(struct ledger *ledger, struct commit_marker pending, struct delta_actions *news, bool *lost_track,
                    struct error *err);
bool ledger_has(const struct ledger *ledger, struct commit_marker marker);
/* Fails when the mark of a batch that was staged at that time could have expired, if it was published. */
bool ledger_check_age(const struct ledger *ledger, struct commit_marker marker, int64_t staged_ms, struct error *err);
/* delta_commit_try, which first adds the mark to `actions`. */
bool ledger_commit(struct ledger *ledger, struct commit_marker marker, const struct delta_operation *operation,
                   struct delta_actions *actions, bool *won, struct error *err);

/* Adds to an error that the pipeline can start over, or for `purpose` reset this sink alone. Returns false. */
bool ledger_offer_reset(const struct ledger *ledger, const char *purpose, struct error *err);

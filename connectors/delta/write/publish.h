/*
 * Makes a staged batch the table's next version, exactly once, beside any other writers. The commit carries the sink's
 * commit marker as two `txn` actions: one with the batch's id, and one with its token.
 */
#pragma once

#include "connectors/common/staging/spool.h"
#include "connectors/delta/write/commit_cost.h"
#include "connectors/delta/write/commit_watch.h"
#include "connectors/delta/write/transaction.h"

/* Zeroed, it is closed. */
struct publisher {
    const struct connector_context *context;
    const struct storage_place *place;
    const struct time_zone *zone;
    struct delta_snapshot *snapshot; /* The latest version that was seen. */
    char *app_id, *token_app_id;
    struct commit_marker found; /* The table's. The token has lost its lowest bit. */
    bool found_is_current;      /* `found` was read at the snapshot's version. */
    bool has_pending;           /* The table has the pending batch already. */
    bool is_exclusive;          /* storage_check_exclusive has passed. */
    struct commit_cost cost;    /* Of the last attempt to commit. */
    /* What the last commit in complete mode added: while that is the latest version, the table holds nothing else. */
    struct lake_files contents;
    int64_t contents_version;
    struct commit_watch watch;
};

/* Loads the table, and has its commit marker judged. The arguments must outlive the publisher. */
bool publisher_open(struct publisher *publisher, struct storage *storage, const struct storage_place *place,
                    const struct time_zone *zone, const struct connector_context *context, struct error *err);
void publisher_close(struct publisher *publisher);
/* Moves on to the latest version, and has its commit marker judged. */
bool publisher_refresh(struct publisher *publisher, struct error *err);
/* `receipt` is from delta_receipt_write, and `spool` holds the changes of a merge. */
bool publisher_publish(struct publisher *publisher, const struct spool *spool, struct commit_marker marker,
                       struct str receipt, struct error *err);

/* Makes a staged batch the table's next version, once, beside whoever else writes to it. */
#pragma once

#include "connectors/common/staging/spool.h"
#include "connectors/delta/write/ledger.h"

struct publisher {
    struct ledger ledger;
    struct spool spool; /* Of a merge's changes. */
    const struct time_zone *zone;
    bool is_local;
    bool is_checked; /* The storage keeps writers apart. */
    /* What the last commit in complete mode added: while that is the latest version, the table holds nothing else. */
    struct delta_actions contents;
    int64_t contents_version;
};

bool publisher_open(struct publisher *publisher, struct storage *storage, const struct storage_place *place,
                    const struct time_zone *zone, const struct connector_context *context,
                    const struct sink_recovery *recovery, struct error *err);
void publisher_close(struct publisher *publisher);
/* ledger_refresh, which also forgets `contents` when it has lost track. */
bool publisher_refresh(struct publisher *publisher, struct commit_marker pending, struct delta_actions *news,
                       bool *lost_track, struct error *err);
/* `receipt` is from delta_receipt_write. */
bool publisher_publish(struct publisher *publisher, struct commit_marker marker, struct str receipt, struct error *err);

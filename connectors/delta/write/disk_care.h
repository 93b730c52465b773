/*
 * The part of upkeep that goes by the clock: `auto_vacuum`, and the warning of a disk that fills. Both list the table's
 * folder, so they come in rare rounds.
 */
#pragma once

#include "connectors/delta/write/growth.h"
#include "connectors/delta/write/upkeep.h"

struct care_stamp {
    int64_t round_ms, expiry_ms;
};

/* Zeroed but for the first three, a round is due. One thread uses it at a time. */
struct disk_care {
    const struct connector_context *context;
    enum delta_wish wish;
    bool merges;

    int64_t round_ms, rest_until_ms; /* When the last round began; and no other does before then. */
    int64_t next_judging_ms;
    int64_t planned_ms; /* When the work below was found due. */
    bool round_is_due;
    int64_t vacuum_interval_ms; /* 0 if the sink does not vacuum. */
    struct care_stamp stamp;
    struct steady_writes suspect; /* Zeroed, unless they are to be judged. */
};

/* The snapshots that these calls get have a table. */

/* How long until the next round, or WAIT_FOREVER. */
int64_t disk_care_wait_us(const struct disk_care *care, const struct delta_snapshot *snapshot);
/* While the sink is not publishing: finds what is due. It empties `writes` if it takes them. */
void disk_care_plan(struct disk_care *care, const struct delta_snapshot *snapshot, struct steady_writes *writes);
/* Next, before the table is loaded: drops a round that an earlier run or another sink has made. */
bool disk_care_confirm(struct disk_care *care, struct storage *storage, struct error *err);
static inline bool disk_care_is_due(const struct disk_care *care) {
    return care->round_is_due || care->suspect.commits;
}
/* The snapshot is at its latest version. On failure, `*what` completes "could not". */
bool disk_care_work(struct disk_care *care, const struct delta_snapshot *snapshot, const char **what,
                    struct error *err);

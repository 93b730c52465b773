/* Foresees a table filling its local disk, from how fast its folder grows and what a vacuum will give back. */
#pragma once

#include "connectors/delta/snapshot.h"
#include "connectors/delta/write/commit_cost.h"

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* A sink's commits since its last backlog. Zeroed, there are none. */
struct steady_writes {
    int64_t since_ms, until_ms; /* The first, and the last. */
    int64_t commits;
    int64_t bytes, rewritten_bytes; /* Without the first's, which may have come at once, before any spacing. */
};

void steady_writes_add(struct steady_writes *writes, int64_t now_ms, struct commit_cost cost, bool is_backlog);
/* Whether they have gone on for long enough to judge by, on a disk with so many bytes of `room`. */
bool steady_writes_tell_enough(const struct steady_writes *writes, int64_t room);

struct growth {
    const struct connector_context *context;
    bool merges;
    int64_t vacuum_interval_ms;  /* 0 if the sink does not vacuum. */
    struct steady_writes writes; /* Zeroed, the last three days are judged, by the dates of the files. */
};

/* Whether the writes have gone on for long enough to tell, and might fill the disk. It reads no file. */
bool growth_is_suspect(const struct growth *growth, const struct delta_snapshot *snapshot);

struct growth_verdict {
    bool has_warned;
    int64_t files_seen;
};

/* Lists the table's folder, and warns if the disk will fill. */
bool growth_judge(const struct growth *growth, const struct delta_snapshot *snapshot, struct growth_verdict *verdict,
                  struct error *err);

/* A table as of one version. It holds no list of files: delta_replay streams those from the log. */
#pragma once

#include "connectors/delta/log.h"
#include "connectors/delta/schema.h"

#define DELTA_LATEST INT64_MAX

/* One thread changes it at a time. What it points to lasts until it next changes. */
struct delta_snapshot {
    int64_t version; /* -1 while there is no table; the next three are then NULL. */
    const struct delta_protocol *protocol;
    const struct delta_metadata *metadata;
    const struct lake_schema *schema;
    int64_t checkpoint_version; /* Of the checkpoint that it was loaded from, or -1. */
    struct storage *storage;
    /* From this version on, the protocol is the same, and the metadata as delta_same_metadata sees it. */
    int64_t defined_since;
    int64_t in_commit_time_us; /* Of its version's commit; -1 when that has none, or was not read. */
};

/*
 * Loads `version`, or DELTA_LATEST. NULL on failure, which includes a table that needs a reader feature that we lack,
 * a damaged log, and a version that cannot be had: all ERR_FATAL. `storage` must outlive it. It lists the log.
 */
struct delta_snapshot *delta_snapshot_load(struct storage *storage, int64_t version, struct error *err);
void delta_snapshot_free(struct delta_snapshot *base);
static inline void delta_snapshot_free_indirect(struct delta_snapshot **snapshot) { delta_snapshot_free(*snapshot); }
#define AUTO_SNAPSHOT CLEANUP(delta_snapshot_free_indirect)

/* The configuration of a metadata domain, such as "delta.clustering". NULL when the table has none of that name. */
const char *delta_snapshot_domain(const struct delta_snapshot *base, const char *name);

/* Moves on by the commit of the next version, which may be the caller's own. A failure changes nothing. */
bool delta_snapshot_apply(struct delta_snapshot *snapshot, const struct delta_commit *commit, struct error *err);
/*
 * Reads the commit of the next version into `arena`, unless there is none. DELTA_NEEDS_LISTING: the snapshot's own
 * commit has been cleaned up or replaced, or there is no table yet, so only a listing can tell what follows.
 */
enum delta_next { DELTA_CURRENT, DELTA_MOVED, DELTA_NEEDS_LISTING };
bool delta_snapshot_next(const struct delta_snapshot *snapshot, struct arena *arena, struct delta_commit *commit,
                         enum delta_next *next, struct error *err);
/*
 * Moves on to the latest version without a listing, and shows each action of the new commits to `visit`, which may be
 * NULL. When the snapshot's own commit has been cleaned up or replaced, the table is loaded afresh and `*reloaded` is
 * set. It may then be another table, or none.
 */
bool delta_snapshot_update(struct delta_snapshot *snapshot, delta_visitor *visit, void *context, bool *reloaded,
                           struct error *err);

/*
 * Visits, once each and in no order, the actions that make up `version`: live files, tombstones (expired ones too),
 * the last transaction of each application, live domains, the protocol and the metadata. `kinds` has bit 1 << kind for
 * each kind that is wanted. Its memory grows with the commits since the last checkpoint, and it lists the log only when
 * `_last_checkpoint` does not lead to a classic checkpoint at or before `version`.
 */
bool delta_replay(struct storage *storage, int64_t version, unsigned kinds, delta_visitor *visit, void *context,
                  struct error *err);
/* The same for its live files alone. */
bool delta_list_files(struct storage *storage, int64_t version, lake_file_visitor *visit, void *context,
                      struct error *err);
/* Equal for the actions of one file under one deletion vector, however they spell its path. `root` is the table's. */
const char *delta_file_key(struct str root, const struct lake_file *file, struct arena *arena);

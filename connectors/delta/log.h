/* The files of `_delta_log/`: which there are, and what one holds. Errors name the file. */
#pragma once

#include "connectors/common/storage/storage.h"
#include "connectors/delta/actions.h"

#include <inttypes.h>

#define DELTA_LOG_FOLDER "_delta_log"
#define DELTA_SIDECAR_FOLDER DELTA_LOG_FOLDER "/_sidecars"
#define DELTA_LAST_CHECKPOINT DELTA_LOG_FOLDER "/_last_checkpoint"
/* Formats that take a version. */
#define DELTA_COMMIT_NAME DELTA_LOG_FOLDER "/%020" PRId64 ".json"
#define DELTA_CHECKPOINT_NAME DELTA_LOG_FOLDER "/%020" PRId64 ".checkpoint.parquet"

struct delta_log_file {
    const char *name; /* In the storage. */
    int64_t version, size, modified_us;
    enum { DELTA_LOG_COMMIT, DELTA_LOG_CHECKPOINT, DELTA_LOG_OTHER } kind; /* Others: checksums, compacted commits. */
    int64_t part, parts;                                                   /* Of a checkpoint; 1 of 1 for most. */
};

/* False unless the name starts with a version. `file` has a view of the name. */
bool delta_log_file_parse(const struct storage_entry *entry, struct delta_log_file *file);

/* By version, and within one the commit first. */
struct delta_listing {
    struct delta_log_file *files;
    size_t count;
};

/* The files of `first_version` and later, in `arena`. */
bool delta_log_list(struct storage *storage, int64_t first_version, struct arena *arena, struct delta_listing *listing,
                    struct error *err);
/* The first part of the newest complete checkpoint at or before `version`, or NULL. Its other parts come next. */
const struct delta_log_file *delta_listing_checkpoint(struct delta_listing listing, int64_t version);
/* The version that `_last_checkpoint` names, or -1 when it is missing or makes no sense. It is only a hint. */
bool delta_log_hint(struct storage *storage, int64_t *version, struct error *err);

struct delta_commit {
    int64_t version;
    struct delta_action *actions; /* In the file's order, which means nothing. */
    size_t count;
};

/* Into `arena`. */
bool delta_commit_read(struct storage *storage, int64_t version, struct arena *arena, struct delta_commit *commit,
                       bool *found, struct error *err);
/* Visits the same actions from the last to the first, and holds only a part of a large commit at a time. */
bool delta_commit_visit(struct storage *storage, int64_t version, delta_visitor *visit, void *context, bool *found,
                        struct error *err);
/* The first action of a kind, or NULL. */
const struct delta_action *delta_commit_find(const struct delta_commit *commit, enum delta_action_kind kind);

/* What a commit says of itself. What it lacks, or has with another type, is NULL or -1. */
struct delta_commit_info {
    const char *json; /* The whole `commitInfo` object, a view of the commit. */
    const char *operation, *engine;
    int64_t in_commit_time_us;
    bool is_empty_merge; /* Spark's MERGE may rewrite files without changing a row. */
};

struct delta_commit_info delta_commit_info(const struct delta_commit *commit, struct arena *arena);
/* As in Spark: the time inside the commit where the table keeps one, else its file's, to the millisecond. */
bool delta_commit_time(struct storage *storage, int64_t version, const struct delta_commit *commit_if_read,
                       int64_t *time_us, struct error *err);

/*
 * Visits the actions of a checkpoint, with those of its other parts and its sidecars. `kinds` has bit 1 << kind for
 * each kind that is wanted. With DELTA_SIDECAR and no kind of file, it visits the sidecars and does not read them.
 */
bool delta_checkpoint_read(struct storage *storage, const struct delta_log_file *first_part, unsigned kinds,
                           delta_visitor *visit, void *context, struct error *err);

/*
 * A commit marker names one micro-batch. An exactly-once sink stores the marker in its destination together with the
 * batch's rows. It reads the marker back when it opens and before it publishes, and the engine judges what it found.
 */
#pragma once

#include "core/base/error.h"

struct connector_context;

struct commit_marker {
    const char *checkpoint_id;
    int64_t batch_id; /* -1 for none. */
    uint64_t token;   /* Random: tells this batch from one with the same id in a copy of the checkpoint. */
};

#define NO_COMMIT_MARKER ((struct commit_marker){.batch_id = -1})

/* What a sink has read from its destination. */
struct marker_reading {
    struct commit_marker found;
    const char *destination;      /* For messages: a path, or such as "the database". */
    const char *kind;             /* "folder", "table", "database" or "cluster". */
    const char *place;            /* Optional: where in the destination the marker is kept. */
    uint64_t unstored_token_bits; /* Those that the destination has no room for. */
    bool may_expire;              /* The destination deletes old markers, so a missing one proves nothing. */
    bool may_lag;                 /* The sink can also publish without a marker, so an older one is harmless. */
};

/*
 * Fails (ERR_FATAL) unless the marker is that of the last published batch or of the pending one: any other means a
 * restored backup, a copied checkpoint or a replaced destination. `*has_pending`, which may be NULL, says whether the
 * pending batch is there already. Call it from `open`, `stage` or `publish`.
 */
bool marker_judge(const struct connector_context *context, const struct marker_reading *reading, bool *has_pending,
                  struct error *err);

/* Adds the remedy `weir reset --sink`, for `purpose`, to `err`; with `starts_over` also a whole reset. Returns false.
 */
bool sink_offer_reset(const struct connector_context *context, bool starts_over, const char *purpose,
                      struct error *err);

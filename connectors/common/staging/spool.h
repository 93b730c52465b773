/*
 * Holds one batch's output between `stage` and `publish`, for a sink whose own system cannot. The output is a series
 * of records, each of any bytes. A small one travels inside the receipt; a large one goes to a file in
 * `<checkpoint>.spool/`. Memory is bounded by the largest record.
 */
#pragma once

#include "engine/connector.h"

/* Output up to this size stays in the receipt. */
#define SPOOL_INLINE_LIMIT ((size_t)64 << 10)

/* Zeroed, it is closed. Its functions go with the sink's of the same names, and allow SINK_OVERLAPS. */
struct spool {
    const struct connector_context *context;
    char *folder, *prefix;
    struct commit_marker marker;
    struct buffer waiting;
    char *path; /* Set, with `fd`, once this batch has a file. */
    int fd;
    uint64_t size;    /* Bytes in the file. */
    bool syncs_later; /* Set after spool_open by a sink that has `sync` call spool_sync. */
};

/* Deletes this sink's files, but for the pending batch's. */
bool spool_open(struct spool *spool, const struct connector_context *context, const struct sink_recovery *recovery,
                struct error *err);
void spool_close(struct spool *spool);

void spool_begin(struct spool *spool, struct commit_marker marker);
bool spool_append(struct spool *spool, struct str record, struct error *err);
/* Appends to `receipt`; nothing when there was no record. */
bool spool_stage(struct spool *spool, struct buffer *receipt, struct error *err);
bool spool_sync(const struct spool *spool, struct commit_marker marker, struct str receipt, struct error *err);

/* Visits the records in order, each only after its checksum is verified. It may be called any number of times. */
typedef bool spool_visitor(void *context, struct str record, struct error *err);
bool spool_read(const struct spool *spool, struct commit_marker marker, struct str receipt, spool_visitor *visit,
                void *context, struct error *err);
bool spool_release(const struct spool *spool, struct commit_marker marker, struct error *err);

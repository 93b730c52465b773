/* Numbered strings of bytes that are written once and read in parts. Any thread may call these. Private to state/. */
#pragma once

#include "state/checkpoint.h"

bool blob_put(struct checkpoint *checkpoint, struct str bytes, int64_t *id, struct error *err);
/* Reads `length` bytes, and fails unless their hash is `checksum`. */
bool blob_read(struct checkpoint *checkpoint, int64_t id, uint32_t offset, uint32_t length, uint64_t checksum,
               void *out, struct error *err);
bool blob_delete(struct checkpoint *checkpoint, int64_t id, struct error *err);

/*
 * A blob is loose until a batch commits, since only a save refers to it. A worker may spill while the driver flushes
 * what the batch before left to record, so a flush notes where the loose blobs start, and opening deletes them.
 */
bool blobs_note_loose(struct checkpoint *checkpoint, struct error *err);
bool blobs_keep_loose(struct checkpoint *checkpoint, struct error *err);
bool blobs_delete_loose(struct checkpoint *checkpoint, struct error *err);

/* Has the device store what a large file holds so far, while the rest is still computed. Its last fsync is then short.
 */
#pragma once

#include "core/base/error.h"

/* Zeroed, it is ready. */
struct early_sync {
    size_t unsynced_bytes;
    struct sync_call *call; /* NULL while the file is small. */
};

/* After `bytes` were appended to the file at `path`, which must last until early_sync_end. */
void early_sync_note(struct early_sync *sync, const char *path, size_t bytes);
/* Fails if any of the syncs has, since a later fsync would not report that again. It leaves `sync` zeroed. */
bool early_sync_end(struct early_sync *sync, struct error *err);

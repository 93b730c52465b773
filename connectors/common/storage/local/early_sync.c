#include "connectors/common/storage/local/early_sync.h"

#include "core/base/memory.h"
#include "core/os/background.h"
#include "core/os/fs.h"

#include <fcntl.h>

#define LEAST_BYTES ((size_t)2 << 20)
#define MOST_AT_ONCE 4

struct sync_call {
    struct background_call call;
    const char *path;
    bool has_failed;
    struct error failure;
};

static void run(struct background_call *base) {
    struct sync_call *call = (struct sync_call *)base;
    int fd = open(call->path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0 && !fs_finish(&fd, call->path, &call->failure)) call->has_failed = true;
}

void early_sync_note(struct early_sync *sync, const char *path, size_t bytes) {
    static struct background_group syncs = {MOST_AT_ONCE};
    sync->unsynced_bytes += bytes;
    if (sync->unsynced_bytes < LEAST_BYTES) return;
    if (!sync->call) {
        sync->call = mem_alloc(sizeof *sync->call);
        *sync->call = (struct sync_call){{run, &syncs}, path};
    }
    if (!background_await(&sync->call->call, NULL, 0)) return;
    sync->unsynced_bytes = 0;
    background_start(&sync->call->call, false);
}

bool early_sync_end(struct early_sync *sync, struct error *err) {
    AUTO_FREE struct sync_call *call = sync->call;
    *sync = (struct early_sync){0};
    if (!call) return true;
    background_withdraw(&call->call);
    if (call->has_failed) *err = call->failure;
    return !call->has_failed;
}

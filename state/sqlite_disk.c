#include "state/sqlite_disk.h"

#include "core/base/memory.h"
#include "core/os/fs.h"

#include <errno.h>
#include <unistd.h>

int sqlite_checkpoint_wal(sqlite3 *db) {
    int result = sqlite3_wal_checkpoint_v2(db, "main", SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    return result == SQLITE_BUSY ? SQLITE_OK : result; /* Another connection is doing the same. */
}

static int errno_of_writing(const char *path) {
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    AUTO_FREE char *folder = path_folder(path);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *file = mem_printf("%s%s", path, suffixes[i]);
        if (access(file, W_OK) != 0 && (errno != ENOENT || access(folder, W_OK) != 0)) return errno;
    }
    return 0;
}

int sqlite_disk_errno(sqlite3 *db, const char *path) {
    int code = sqlite3_errcode(db) & 0xff, cause = sqlite3_system_errno(db);
    if (code == SQLITE_FULL) return ENOSPC;
    if (code == SQLITE_IOERR) return cause && cause != ENOENT ? cause : EIO;
    if (code != SQLITE_CANTOPEN && code != SQLITE_READONLY && code != SQLITE_PERM) return 0;
    if (code == SQLITE_CANTOPEN && cause && cause != ENOENT) return cause;
    /* When SQLite cannot open a file for writing, it tries for reading, and so hides the first cause. */
    int refusal = errno_of_writing(path);
    return refusal ? refusal : EAGAIN;
}

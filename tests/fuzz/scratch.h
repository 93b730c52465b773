/* For the targets that need files. run.py starts each in an empty folder. */
#pragma once

#include "core/os/fs.h"

static inline void write_scratch_file(const char *path, struct str contents) {
    struct error err;
    ASSERT(fs_remove(path, &err));
    AUTO_CLOSE int fd = fs_create(path, 0600, &err);
    ASSERT(fd >= 0 && fs_write(fd, contents.data, contents.length, path, &err));
}

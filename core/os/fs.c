#include "core/os/fs.h"

#include "core/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

bool fs_make_folders(const char *path, mode_t mode, struct error *err) {
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) || error_system(err, ENOTDIR, "cannot use %s as a folder", path);
    AUTO_FREE char *parent = path_folder(path);
    if (strcmp(parent, path) != 0 && !fs_make_folders(parent, mode, err)) return false;
    if (mkdir(path, mode) != 0 && errno != EEXIST) return error_system(err, errno, "cannot create folder %s", path);
    if (fs_sync_folder(parent, err)) return true;
    (void)rmdir(path); /* Or the next attempt would take it for durable. */
    return false;
}

int fs_create(const char *path, mode_t mode, struct error *err) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0) error_system(err, errno, "cannot create %s", path);
    return fd;
}

bool fs_write(int fd, const void *bytes, size_t length, const char *path, struct error *err) {
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)bytes + done, length - done);
        if (written < 0 && errno != EINTR) return error_system(err, errno, "cannot write %s", path);
        if (written > 0) done += (size_t)written;
    }
    return true;
}

bool fs_finish(int *fd, const char *path, struct error *err) {
    int failure = fsync(*fd) == 0 ? 0 : errno;
    if (close(*fd) != 0 && !failure) failure = errno;
    *fd = -1;
    return !failure || error_system(err, failure, "cannot save %s to disk", path);
}

bool fs_sync_folder(const char *path, struct error *err) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return error_system(err, errno, "cannot open folder %s", path);
    /* Some filesystems cannot sync a folder, and say so with EINVAL. */
    return fsync(fd) == 0 || errno == EINVAL || error_system(err, errno, "cannot save folder %s to disk", path);
}

bool fs_sync_ancestry(const char *path, const char *top, struct error *err) {
    /* We made no folder in one that we cannot write. One that is missing may be where a process died making them. */
    bool is_usable = access(path, R_OK | W_OK) == 0;
    if (!is_usable && errno != ENOENT) return true;
    if (is_usable && !fs_sync_folder(path, err)) return false;
    AUTO_FREE char *parent = path_folder(path);
    return strcmp(path, top) == 0 || strcmp(path, parent) == 0 || fs_sync_ancestry(parent, top, err);
}

bool fs_rename(const char *from, const char *to, struct error *err) {
    return rename(from, to) == 0 || error_system(err, errno, "cannot rename %s to %s", from, to);
}

bool fs_remove(const char *path, struct error *err) {
    return unlink(path) == 0 || errno == ENOENT || error_system(err, errno, "cannot delete %s", path);
}

bool fs_replace(const char *path, struct str contents, mode_t mode, struct error *err) {
    AUTO_FREE char *folder = path_folder(path);
    AUTO_FREE char *draft = mem_printf("%s/.%s.new", folder, path_name(path));
    if (!fs_remove(draft, err)) return false;
    AUTO_CLOSE int fd = fs_create(draft, mode, err);
    return fd >= 0 && fs_write(fd, contents.data, contents.length, draft, err) && fs_finish(&fd, draft, err) &&
           fs_rename(draft, path, err) && fs_sync_folder(folder, err);
}

ssize_t fs_read_at(int fd, void *bytes, size_t length, int64_t offset, const char *path, struct error *err) {
    size_t done = 0;
    while (done < length) {
        ssize_t got = pread(fd, (char *)bytes + done, length - done, offset + (int64_t)done);
        if (got == 0) break;
        if (got > 0) {
            done += (size_t)got;
        } else if (errno != EINTR) {
            error_system(err, errno, "cannot read %s", path);
            return -1;
        }
    }
    return (ssize_t)done;
}

bool fs_read_file(const char *path, size_t limit, struct buffer *out, struct error *err) {
    enum { STEP = 16384 };
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return error_system(err, errno, "cannot open %s", path);
    for (size_t start = out->length; out->length - start <= limit;) {
        ssize_t got = read(fd, buffer_reserve(out, STEP), STEP);
        if (got == 0) return true;
        if (got < 0 && errno != EINTR) return error_system(err, errno, "cannot read %s", path);
        if (got > 0) out->length += (size_t)got;
    }
    return error_set(err, ERR_FATAL, "%s is larger than the limit of %zu bytes", path, limit);
}

bool fs_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

int64_t fs_free_bytes(const char *path) {
    struct statvfs space;
    /* Some filesystems, such as many behind FUSE, state no size. */
    if (statvfs(path, &space) == 0)
        return space.f_blocks ? (int64_t)MIN((double)space.f_bavail * (double)space.f_frsize, 0x1p62) : INT64_MAX;
    bool is_missing = errno == ENOENT;
    AUTO_FREE char *parent = path_folder(path);
    return is_missing && strcmp(parent, path) != 0 ? fs_free_bytes(parent) : INT64_MAX;
}

char *path_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash) return mem_strdup(".");
    return mem_printf("%.*s", slash == path ? 1 : (int)(slash - path), path);
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void fd_close(int *fd) {
    if (*fd >= 0) close(*fd);
    *fd = -1;
}

const char *path_resolve_links(const char *path, struct arena *arena) {
    char *existing = arena_strdup(arena, path), real[PATH_MAX];
    for (char *slash; !realpath(existing, real); *slash = '\0') {
        slash = strrchr(existing, '/');
        if (!slash || slash == existing) return path;
    }
    return arena_printf(arena, "%s%s", real, path + strlen(existing));
}

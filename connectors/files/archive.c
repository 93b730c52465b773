#include "connectors/files/archive.h"

#include "connectors/files/input.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define COPY_STEP ((size_t)256 << 10)

/* As rename(2), but EEXIST when `to` exists. */
static bool rename_if_free(const char *from, const char *to) {
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return true;
    if (errno != EINVAL && errno != ENOSYS) return false;
    /* NFS and others lack the flag. */
    if (!fs_exists(to)) return rename(from, to) == 0;
    errno = EEXIST;
    return false;
}

static char *numbered(const char *path, size_t number) {
    return number ? mem_printf("%s.%zu", path, number) : mem_strdup(path);
}

static bool is_taken(const char *path, size_t number) {
    AUTO_FREE char *name = numbered(path, number);
    return fs_exists(name);
}

/* A free number after a taken one, in few steps however often a name comes again. */
static size_t free_number(const char *path) {
    if (!is_taken(path, 0)) return 0;
    size_t taken = 0, vacant = 1;
    for (; is_taken(path, vacant); vacant *= 2) taken = vacant;
    while (vacant - taken > 1) {
        size_t middle = taken + (vacant - taken) / 2;
        *(is_taken(path, middle) ? &taken : &vacant) = middle;
    }
    return vacant;
}

static bool place(const char *from, const char *to) {
    for (;;) {
        AUTO_FREE char *name = numbered(to, free_number(to));
        if (rename_if_free(from, name)) return true;
        if (errno != EEXIST) return false;
    }
}

static bool copy_file(const char *from, const char *to, struct error *err) {
    struct stamp stamp;
    struct stat status;
    AUTO_CLOSE int in = input_open(from, &stamp);
    if (in < 0 || fstat(in, &status) != 0) return error_system(err, errno, "cannot open %s", from);
    if (!fs_remove(to, err)) return false;
    AUTO_CLOSE int out = fs_create(to, status.st_mode & 0777, err);
    if (out < 0) return false;
    AUTO_FREE char *bytes = mem_alloc(COPY_STEP);
    int64_t offset = 0;
    for (ssize_t got; (got = fs_read_at(in, bytes, COPY_STEP, offset, from, err)) != 0; offset += got)
        if (got < 0 || !fs_write(out, bytes, (size_t)got, to, err)) return false;
    (void)futimens(out, (const struct timespec[]){status.st_atim, status.st_mtim});
    return fs_finish(&out, to, err);
}

bool archive_move(const char *from, const char *to, struct error *err) {
    AUTO_FREE char *folder = path_folder(to);
    if (!fs_make_folders(folder, 0777, err)) return false;
    /* On another filesystem: a whole copy under a hidden name, then the original goes, then the copy is placed. */
    AUTO_FREE char *draft = mem_printf("%s/%s", folder, path_name(from));
    if (fs_exists(from)) {
        if (place(from, to)) return true;
        if (errno != EXDEV) return error_system(err, errno, "cannot move it to %s", to);
        if (!copy_file(from, draft, err) || !fs_sync_ancestry(folder, "", err)) return false;
        CRASH_POINT("after_read_copied");
        AUTO_FREE char *origin = path_folder(from);
        if (!fs_remove(from, err) || !fs_sync_folder(origin, err)) return false;
        CRASH_POINT("after_read_original_removed");
    }
    return !fs_exists(draft) || place(draft, to) || error_system(err, errno, "cannot move %s to %s", draft, to);
}

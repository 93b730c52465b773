/* Storage in a folder of this machine. */
#include "connectors/common/storage/store.h"

#include "config/path.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The umask decides: other programs read these files. */
#define FILE_MODE 0666
#define FOLDER_MODE 0777

/* The caller frees it. NULL for a URL of another store. */
static char *path_to_read(const struct storage *storage, const char *name, struct error *err) {
    name = path_without_file_scheme(name);
    if (*name == '/' || !strstr(name, "://")) return storage_path(storage, name);
    error_set(err, ERR_FATAL, "%s is not on this machine, as %s is", name, storage->root);
    return NULL;
}

static bool is_absence(int errno_value) { return errno_value == ENOENT || errno_value == ENOTDIR; }

static struct storage_entry entry_of(const char *name, const struct stat *status) {
    const int64_t last_second = INT64_MAX / US_PER_SECOND - 1;
    int64_t seconds = MAX(-last_second, MIN(status->st_mtim.tv_sec, last_second));
    return (struct storage_entry){name, status->st_size, seconds * US_PER_SECOND + status->st_mtim.tv_nsec / 1000,
                                  status->st_ino};
}

static const char *local_root_of(const char *path, const struct storage_options *options, struct arena *arena) {
    return path_has_scheme(path) ? NULL : config_path(path, snippet_pos(options->path, 0).file, arena);
}

static bool local_stat(struct storage *storage, const char *name, struct storage_entry *entry, bool *found,
                       struct error *err) {
    AUTO_FREE char *path = path_to_read(storage, name, err);
    if (!path) return false;
    struct stat status;
    if (stat(path, &status) != 0) return is_absence(errno) || error_system(err, errno, "cannot look at %s", path);
    *found = S_ISREG(status.st_mode);
    *entry = entry_of(NULL, &status);
    return true;
}

static bool local_get(struct storage *storage, const char *name, size_t limit, struct buffer *out, bool *found,
                      struct error *err) {
    AUTO_FREE char *path = path_to_read(storage, name, err);
    if (!path) return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) return is_absence(errno) || error_system(err, errno, "cannot open %s", path);
    struct stat status;
    if (fstat(fd, &status) != 0) return error_system(err, errno, "cannot look at %s", path);
    if (!S_ISREG(status.st_mode)) return true;
    size_t size = (size_t)status.st_size;
    if (size > limit) return error_set(err, ERR_FATAL, "%s is larger than the limit of %zu bytes", path, limit);
    ssize_t got = fs_read_at(fd, buffer_reserve(out, size), size, 0, path, err);
    if (got < 0) return false;
    out->length += (size_t)got;
    *found = true;
    return true;
}

/* Listing */

struct walk {
    struct storage *storage;
    const struct storage_listing *listing;
    struct arena *arena;
    const char **folders; /* Those found so far, listed or not. */
    size_t folder_count;
};

static bool visit_entry(struct walk *walk, DIR *folder, const struct dirent *entry, const char *name,
                        struct error *err) {
    const struct storage_listing *listing = walk->listing;
    bool wanted = !listing->after || strcmp(name, listing->after) > 0;
    if (!wanted && (entry->d_type == DT_REG || !listing->recursive)) return true;
    struct stat status;
    bool found = fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    /* A link to a folder is not followed: it could form a loop. */
    if (found && S_ISDIR(status.st_mode) && listing->recursive)
        ARENA_PUSH(walk->arena, walk->folders, walk->folder_count, arena_strdup(walk->arena, name));
    if (found && S_ISLNK(status.st_mode)) found = fstatat(dirfd(folder), entry->d_name, &status, 0) == 0;
    if (!found)
        return is_absence(errno) || error_system(err, errno, "cannot look at %s in %s", name, walk->storage->root);
    struct storage_entry file = entry_of(name, &status);
    return !wanted || !S_ISREG(status.st_mode) || listing->visit(listing->context, &file, err);
}

static bool visit_entries(struct walk *walk, DIR *folder, const char *name, const char *path, struct error *err) {
    AUTO_BUFFER struct buffer child = {0};
    while (!cancel_is_set(walk->storage->stopping)) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) return errno == 0 || error_system(err, errno, "cannot list %s", path);
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        child.length = 0;
        buffer_printf(&child, "%s%s%s", name, *name ? "/" : "", entry->d_name);
        if (!visit_entry(walk, folder, entry, buffer_text(&child), err)) return false;
    }
    return error_cancelled(err);
}

static bool local_list(struct storage *storage, const struct storage_listing *listing, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct walk walk = {storage, listing, arena};
    ARENA_PUSH(arena, walk.folders, walk.folder_count, listing->folder);
    for (size_t i = 0; i < walk.folder_count; i++) {
        AUTO_FREE char *path = storage_path(storage, walk.folders[i]);
        DIR *folder = opendir(path);
        if (!folder && is_absence(errno)) continue;
        if (!folder) return error_system(err, errno, "cannot list %s", path);
        bool listed = visit_entries(&walk, folder, walk.folders[i], path, err);
        closedir(folder);
        if (!listed) return false;
    }
    return true;
}

/* Reading */

struct local_file {
    struct storage_file base;
    char *path;
    int fd;
};

static struct storage_file *local_file_open(struct storage *storage, const struct storage_entry *entry,
                                            struct error *err) {
    AUTO_FREE char *path = path_to_read(storage, entry->name, err);
    if (!path) return NULL;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        int failure = errno;
        error_system(err, failure, "cannot open %s", path);
        if (is_absence(failure)) err->kind = ERR_DATA;
        return NULL;
    }
    struct local_file *file = mem_alloc(sizeof(*file));
    *file = (struct local_file){{storage}, mem_strdup(path), fd};
    return &file->base;
}

static bool local_read_at(struct storage_file *base, void *out, size_t length, int64_t offset, struct error *err) {
    const struct local_file *file = (struct local_file *)base;
    ssize_t got = fs_read_at(file->fd, out, length, offset, file->path, err);
    if (got < 0) return false;
    return (size_t)got == length ||
           error_set(err, ERR_DATA, "%s ends before byte %" PRId64, file->path, offset + (int64_t)length);
}

static void local_file_close(struct storage_file *base) {
    struct local_file *file = (struct local_file *)base;
    close(file->fd);
    mem_free(file->path);
    mem_free(file);
}

/* Writing */

struct local_upload {
    struct storage_upload base;
    char *path, *folder;
    char *temporary; /* Where the bytes go: `path` itself, unless the upload is atomic. */
    bool created, finished;
};

static struct storage_upload *local_upload_begin(struct storage *storage, const char *name, bool atomic) {
    struct local_upload *upload = mem_alloc(sizeof(*upload));
    *upload = (struct local_upload){.base = {storage}, .path = storage_path(storage, name)};
    upload->folder = path_folder(upload->path);
    upload->temporary =
        atomic ? mem_printf("%s/.weir-%016" PRIx64 ".tmp", upload->folder, random_u64()) : mem_strdup(upload->path);
    return &upload->base;
}

static int open_temporary(struct local_upload *upload, struct error *err) {
    if (upload->created) {
        int fd = open(upload->temporary, O_WRONLY | O_APPEND | O_CLOEXEC);
        if (fd < 0) error_system(err, errno, "cannot open %s", upload->temporary);
        return fd;
    }
    int fd = fs_make_folders(upload->folder, FOLDER_MODE, err) ? fs_create(upload->temporary, FILE_MODE, err) : -1;
    upload->created = fd >= 0;
    return fd;
}

static bool local_upload_append(struct storage_upload *base, struct str bytes, struct error *err) {
    struct local_upload *upload = (struct local_upload *)base;
    int fd = open_temporary(upload, err);
    if (fd < 0) return false;
    bool written = fs_write(fd, bytes.data, bytes.length, upload->temporary, err);
    /* Starts write-back, so that all files are being written before the first fsync, which reports any failure. */
    (void)sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    if (close(fd) != 0 && written) return error_system(err, errno, "cannot write %s", upload->temporary);
    return written;
}

static bool sync_temporary(struct local_upload *upload, struct error *err) {
    int fd = open_temporary(upload, err);
    return fd >= 0 && fs_finish(&fd, upload->temporary, err);
}

static int compare_texts(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static bool local_upload_finish(struct storage_upload *const *uploads, size_t count, struct error *err) {
    AUTO_FREE const char **folders = mem_alloc(count * sizeof(*folders));
    for (size_t i = 0; i < count; i++) {
        struct local_upload *upload = (struct local_upload *)uploads[i];
        if (cancel_is_set(upload->base.storage->stopping)) return error_cancelled(err);
        if (!sync_temporary(upload, err)) return false;
        if (strcmp(upload->temporary, upload->path) != 0 && !fs_rename(upload->temporary, upload->path, err))
            return false;
        upload->finished = true;
        folders[i] = upload->folder;
    }
    qsort(folders, count, sizeof(*folders), compare_texts);
    for (size_t i = 0; i < count; i++)
        if ((i == 0 || strcmp(folders[i - 1], folders[i]) != 0) &&
            !fs_sync_ancestry(folders[i], uploads[0]->storage->root, err))
            return false;
    return true;
}

static void local_upload_free(struct storage_upload *base) {
    struct local_upload *upload = (struct local_upload *)base;
    if (upload->created && !upload->finished) (void)unlink(upload->temporary);
    mem_free(upload->path);
    mem_free(upload->folder);
    mem_free(upload->temporary);
    mem_free(upload);
}

/*
 * A network filesystem sends a request again when the reply is lost, and then reports the failure of the second one,
 * such as EEXIST, although the first has done the work. So after any failure, the file that has the name decides.
 */
static bool rename_if_free(struct local_upload *upload, bool *created, struct error *err) {
    struct stat temporary, named;
    if (stat(upload->temporary, &temporary) != 0)
        return error_system(err, errno, "cannot look at %s", upload->temporary);
    /* NFS lacks RENAME_NOREPLACE, and FAT lacks hard links. */
    *created = upload->finished = renameat2(AT_FDCWD, upload->temporary, AT_FDCWD, upload->path, RENAME_NOREPLACE) == 0;
    if (!*created && (errno == EINVAL || errno == ENOSYS)) *created = link(upload->temporary, upload->path) == 0;
    if (*created) return true;
    int failure = errno;
    bool is_named = lstat(upload->path, &named) == 0;
    *created = is_named && named.st_dev == temporary.st_dev && named.st_ino == temporary.st_ino;
    if (*created || (is_named && failure == EEXIST)) return true;
    if (failure != EEXIST) return error_system(err, failure, "cannot create %s", upload->path);
    error_system(err, errno, "cannot tell who has created %s", upload->path);
    err->kind = ERR_TRANSIENT;
    return false;
}

static bool local_put_new(struct storage *storage, const char *name, struct str contents, bool *created,
                          struct error *err) {
    struct local_upload *upload = (struct local_upload *)local_upload_begin(storage, name, true);
    AUTO_CLOSE int fd = open_temporary(upload, err);
    /* The folder is synced even when the name was taken: that file's writer may have died before it could sync. */
    bool saved = fd >= 0 && fs_write(fd, contents.data, contents.length, upload->temporary, err) &&
                 fs_finish(&fd, upload->temporary, err) && rename_if_free(upload, created, err) &&
                 fs_sync_folder(upload->folder, err);
    local_upload_free(&upload->base);
    return saved;
}

static bool local_remove(struct storage *storage, const char *name, struct error *err) {
    AUTO_FREE char *path = storage_path(storage, name);
    return fs_remove(path, err);
}

static bool local_rename(struct storage *storage, const char *from, const char *to, struct error *err) {
    AUTO_FREE char *old_path = storage_path(storage, from), *new_path = storage_path(storage, to);
    AUTO_FREE char *folder = path_folder(new_path);
    return fs_make_folders(folder, FOLDER_MODE, err) && fs_rename(old_path, new_path, err);
}

static bool local_sync(struct storage *storage, const char *folder, struct error *err) {
    AUTO_FREE char *path = storage_path(storage, folder);
    return fs_sync_ancestry(fs_exists(path) ? path : storage->root, "", err);
}

const struct store_type local_store = {
    .size = sizeof(struct storage),
    .capabilities = STORE_POSIX | STORE_FOLDERS | STORE_RENAMES,
    .root_of = local_root_of,
    .stat = local_stat,
    .get = local_get,
    .list = local_list,
    .file_open = local_file_open,
    .read_at = local_read_at,
    .file_close = local_file_close,
    .put_new = local_put_new,
    .remove = local_remove,
    .rename = local_rename,
    .sync = local_sync,
    .upload_begin = local_upload_begin,
    .upload_append = local_upload_append,
    .upload_finish = local_upload_finish,
    .upload_free = local_upload_free,
};

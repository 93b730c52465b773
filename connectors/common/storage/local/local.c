/* Storage in a folder of this machine. */
#include "connectors/common/storage/store.h"

#include "config/path.h"
#include "connectors/common/storage/local/early_sync.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAMES_PER_PAGE 64
/* The disk starts on each stretch this long while a staged file is still written, which keeps its fsync short. */
#define WRITE_BACK_SIZE ((size_t)4 << 20)

struct local_storage {
    struct storage base;
    struct local_upload *open_staged; /* The one staged upload whose descriptor is open, or NULL. */
};

/* Unless the storage is private, the umask decides: other programs read these files. */
static mode_t mode_of(const struct storage *storage, mode_t mode) { return storage->is_private ? mode & 0700 : mode; }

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
    return (struct storage_entry){
        name,           status->st_size, seconds * US_PER_SECOND + status->st_mtim.tv_nsec / 1000,
        status->st_ino, status->st_dev,  (int)(status->st_mtim.tv_nsec % 1000)};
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

/* The state of a cursor. It lists one folder at a time, and so holds one descriptor. */
struct walk {
    struct storage *storage;
    const struct storage_listing *listing;
    struct arena *arena;
    const char **folders; /* Every one found so far; they are listed in this order. */
    size_t folder_count, entered;
    DIR *open;          /* The folder that was entered last, or NULL. */
    struct buffer name; /* Starts with that folder's name and a slash. */
    size_t prefix_length;
};

static void close_folder(void *state) {
    struct walk *walk = state;
    if (walk->open) closedir(walk->open);
    walk->open = NULL;
}

static bool skip(const struct walk *walk, const char *verb, const char *name, int errno_value, struct error *err) {
    if (walk->listing->skips) return walk->listing->skips(walk->listing->context, name, errno_value, err);
    if (!errno_value || is_absence(errno_value)) return true;
    AUTO_FREE char *path = storage_path(walk->storage, name);
    return error_system(err, errno_value, "cannot %s %s", verb, path);
}

static bool visit_entry(struct walk *walk, const struct dirent *entry, const char *name, struct error *err) {
    const struct storage_listing *listing = walk->listing;
    bool is_after = !listing->after || strcmp(name, listing->after) > 0, is_file = entry->d_type == DT_REG;
    if ((!is_after && (is_file || !listing->recursive)) || !listing_wants(listing, name, is_file)) return true;
    struct stat status;
    if (fstatat(dirfd(walk->open), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || skip(walk, "look at", name, errno, err);
    bool is_link = S_ISLNK(status.st_mode);
    int failure = is_link && fstatat(dirfd(walk->open), entry->d_name, &status, 0) != 0 ? errno : 0;
    if (S_ISDIR(status.st_mode)) {
        /* A link to a folder could form a loop, or show the same files twice. */
        if (is_link) return skip(walk, "list", name, 0, err);
        if (listing_enters(listing, name))
            ARENA_PUSH(walk->arena, walk->folders, walk->folder_count, arena_strdup(walk->arena, name));
        return true;
    }
    if ((!failure && !S_ISREG(status.st_mode)) || (!is_file && !listing_wants(listing, name, true))) return true;
    if (failure) return skip(walk, "look at", name, failure, err);
    struct storage_entry file = entry_of(name, &status);
    return !is_after || listing->visit(listing->context, &file, err);
}

static bool enter_next(struct walk *walk, struct error *err) {
    const char *name = walk->folders[walk->entered++];
    walk->name.length = 0;
    if (*name) buffer_printf(&walk->name, "%s/", name);
    walk->prefix_length = walk->name.length;
    AUTO_FREE char *path = storage_path(walk->storage, name);
    walk->open = opendir(path);
    return walk->open || (errno == ENOENT && *name) || skip(walk, "list", name, errno, err);
}

static bool visit_next(struct walk *walk, struct error *err) {
    errno = 0;
    const struct dirent *entry = readdir(walk->open);
    if (!entry) {
        int failure = errno;
        close_folder(walk);
        return failure == 0 || skip(walk, "list", walk->folders[walk->entered - 1], failure, err);
    }
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) return true;
    walk->name.length = walk->prefix_length;
    buffer_append_text(&walk->name, entry->d_name);
    return visit_entry(walk, entry, buffer_text(&walk->name), err);
}

static bool local_list(struct storage *storage, const struct storage_listing *listing, struct storage_cursor *cursor,
                       struct error *err) {
    struct walk *walk = cursor->state;
    if (!walk) {
        walk = cursor->state = ARENA_NEW(cursor->arena, struct walk);
        *walk = (struct walk){storage, .arena = cursor->arena, .name = {.arena = cursor->arena}};
        ARENA_PUSH(walk->arena, walk->folders, walk->folder_count, listing->folder);
        arena_on_free(walk->arena, close_folder, walk);
    }
    walk->listing = listing;
    for (int i = 0; i < NAMES_PER_PAGE && !cursor->is_done; i++) {
        if (!(walk->open ? visit_next(walk, err) : enter_next(walk, err))) return false;
        cursor->is_done = !walk->open && walk->entered == walk->folder_count;
    }
    return true;
}

/* Reading */

static struct storage_file *local_file_open(struct storage *storage, const struct storage_entry *entry,
                                            struct error *err) {
    char *path = path_to_read(storage, entry->name, err);
    if (!path) return NULL;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC), failure = errno;
    if (fd < 0) {
        error_system(err, failure, "cannot open %s", path);
        if (is_absence(failure)) err->kind = ERR_DATA;
        mem_free(path);
        errno = failure;
        return NULL;
    }
    struct storage_file *file = mem_alloc(sizeof(*file));
    *file = (struct storage_file){storage, path, fd};
    return file;
}

static ssize_t local_read_at(struct storage_file *file, void *out, size_t length, int64_t offset, struct error *err) {
    return fs_read_at(file->fd, out, length, offset, file->path, err);
}

static void local_file_close(struct storage_file *file) { close(file->fd); }

/* Writing */

struct local_upload {
    struct storage_upload base;
    enum upload_mode mode;
    int fd; /* Or -1. */
    char *path, *folder;
    char *temporary;    /* Where the bytes go: `path` itself, unless the upload is atomic. */
    size_t dirty_bytes; /* Written since write-back was last started. */
    bool created, finished;
    struct early_sync early;
};

static struct local_storage *local_of(struct local_upload *upload) {
    return (struct local_storage *)upload->base.storage;
}

static struct storage_upload *local_upload_begin(struct storage *storage, const char *name, enum upload_mode mode) {
    struct local_upload *upload = mem_alloc(sizeof(*upload));
    *upload = (struct local_upload){{storage}, mode, -1, storage_path(storage, name)};
    upload->folder = path_folder(upload->path);
    upload->temporary = mode == UPLOAD_ATOMIC ? mem_printf("%s/.weir-%016" PRIx64 ".tmp", upload->folder, random_u64())
                                              : mem_strdup(upload->path);
    return &upload->base;
}

static bool close_temporary(struct local_upload *upload, struct error *err) {
    int fd = upload->fd;
    upload->fd = -1;
    if (local_of(upload)->open_staged == upload) local_of(upload)->open_staged = NULL;
    return fd < 0 || close(fd) == 0 || error_system(err, errno, "cannot write %s", upload->temporary);
}

static bool open_temporary(struct local_upload *upload, struct error *err) {
    struct local_storage *local = local_of(upload);
    if (upload->fd >= 0) return true;
    if (upload->mode == UPLOAD_STAGED) {
        if (cancel_is_set(local->base.stopping)) return error_cancelled(err);
        if (local->open_staged && !close_temporary(local->open_staged, err)) return false;
        local->open_staged = upload;
    }
    if (upload->created) {
        upload->fd = open(upload->temporary, O_WRONLY | O_APPEND | O_CLOEXEC);
        return upload->fd >= 0 || error_system(err, errno, "cannot open %s", upload->temporary);
    }
    /* A vacuum may remove an empty folder between the two steps. */
    int attempts = 0;
    do {
        if (fs_make_folders(upload->folder, mode_of(&local->base, 0777), err))
            upload->fd = fs_create(upload->temporary, mode_of(&local->base, 0666), err);
        upload->created = upload->fd >= 0;
    } while (!upload->created && errno == ENOENT && ++attempts < 3);
    return upload->created;
}

/* So that all files are being written before the first fsync. It is only a hint: that fsync reports any failure. */
static void start_write_back(struct local_upload *upload) {
    if (upload->dirty_bytes) (void)sync_file_range(upload->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    upload->dirty_bytes = 0;
}

static bool local_upload_append(struct storage_upload *base, struct str bytes, struct error *err) {
    struct local_upload *upload = (struct local_upload *)base;
    if (!open_temporary(upload, err) || !fs_write(upload->fd, bytes.data, bytes.length, upload->temporary, err))
        return false;
    upload->dirty_bytes += bytes.length;
    if (upload->mode == UPLOAD_STAGED && upload->dirty_bytes < WRITE_BACK_SIZE) return true;
    start_write_back(upload);
    if (upload->mode != UPLOAD_STAGED) early_sync_note(&upload->early, upload->temporary, bytes.length);
    return upload->mode == UPLOAD_STAGED || close_temporary(upload, err);
}

static bool local_upload_finish(struct storage_upload *const *uploads, size_t count, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct name_index folders = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        struct local_upload *upload = (struct local_upload *)uploads[i];
        if (!open_temporary(upload, err)) return false;
        if (upload->mode == UPLOAD_STAGED) {
            start_write_back(upload);
            if (!close_temporary(upload, err)) return false;
            continue;
        }
        if (cancel_is_set(upload->base.storage->stopping)) return error_cancelled(err);
        if (!fs_finish(&upload->fd, upload->temporary, err) || !early_sync_end(&upload->early, err)) return false;
        if (upload->mode == UPLOAD_ATOMIC && !fs_rename(upload->temporary, upload->path, err)) return false;
        upload->finished = true;
        name_index_add(&folders, str_of(upload->folder));
    }
    for (size_t i = 0; i < folders.count; i++)
        if (!fs_sync_ancestry(folders.names[i].data, uploads[0]->storage->root, err)) return false;
    return true;
}

static void local_upload_free(struct storage_upload *base) {
    struct local_upload *upload = (struct local_upload *)base;
    struct error ignored;
    early_sync_end(&upload->early, &ignored);
    close_temporary(upload, &ignored);
    if (upload->created && !upload->finished && upload->mode != UPLOAD_STAGED) (void)unlink(upload->temporary);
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
    struct local_upload *upload = (struct local_upload *)local_upload_begin(storage, name, UPLOAD_ATOMIC);
    /* The folder is synced even when the name was taken: that file's writer may have died before it could sync. */
    bool saved = open_temporary(upload, err) &&
                 fs_write(upload->fd, contents.data, contents.length, upload->temporary, err) &&
                 fs_finish(&upload->fd, upload->temporary, err) && rename_if_free(upload, created, err) &&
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
    return fs_make_folders(folder, mode_of(storage, 0777), err) && fs_rename(old_path, new_path, err);
}

static bool local_sync(struct storage *storage, const char *folder, struct error *err) {
    AUTO_FREE char *path = storage_path(storage, folder);
    return fs_sync_ancestry(path, "", err);
}

static bool local_sync_one(struct storage *storage, const char *name, bool is_folder, struct error *err) {
    AUTO_FREE char *path = storage_path(storage, name);
    if (is_folder) return fs_sync_folder(path, err);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 ? fs_finish(&fd, path, err) : errno == ENOENT || error_system(err, errno, "cannot open %s", path);
}

const struct store_type local_store = {
    .size = sizeof(struct local_storage),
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
    .sync_one = local_sync_one,
    .upload_begin = local_upload_begin,
    .upload_append = local_upload_append,
    .upload_finish = local_upload_finish,
    .upload_free = local_upload_free,
};

#include "connectors/files/log_listing.h"

#include "connectors/files/input.h"
#include "connectors/files/watch.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

struct log *log_add(struct log_listing *listing, const char *name, const char *file, struct stamp stamp) {
    struct arena *arena = listing->arena;
    size_t length;
    bool is_compressed = is_compressed_name(file, &length);
    const char *plain = arena_strndup(arena, file, length);
    ARENA_PUSH(arena, listing->logs, listing->count,
               (struct log){name ? arena_strdup(arena, name) : NULL, arena_strdup(arena, file), plain,
                            series_of(listing->folder, plain, arena), stamp,
                            is_compressed ? stamp : (struct stamp){0}});
    return &listing->logs[listing->count - 1];
}

static void on_enter(struct walker *walker, const char *file) {
    struct log_listing *listing = (struct log_listing *)walker;
    name_index_add(&listing->entered, str_of(file));
    if (listing->searches) return;
    AUTO_FREE char *path = folder_path(listing->folder, file);
    if (listing->watch && watch_add(listing->watch, path, file))
        listing->polling |= watch_misses_changes(path);
    else
        listing->polling |= !listing->watch || !listing->is_extra || errno != ENOENT;
}

/* Where a link leads in the end, as a log's `file`. Any other name is itself. */
static const char *resolve(const struct log_listing *listing, const char *name) {
    AUTO_FREE char *path = folder_path(listing->folder, name);
    struct stat status;
    char target[PATH_MAX], root[PATH_MAX];
    if (lstat(path, &status) != 0 || !S_ISLNK(status.st_mode) || !realpath(path, target) ||
        !realpath(listing->folder->root, root))
        return name;
    size_t length = strlen(root);
    return arena_strdup(listing->arena,
                        target + (strncmp(target, root, length) == 0 && target[length] == '/' ? length + 1 : 0));
}

static enum want want_by_name(const struct folder *folder, const struct log *log) {
    if (is_labelled_input(folder, log->plain)) return log->compressed.size ? WANT_IF_NEW : WANT_YES;
    if (log->compressed.size && (folder_includes(folder, log->plain) || folder_includes(folder, log->file)))
        return WANT_IF_NEW;
    return log->series.original && folder_includes(folder, log->series.original) ? WANT_IF_NEW : WANT_NO;
}

static bool on_file(struct walker *walker, const char *name, struct stamp stamp, struct error *err) {
    (void)err;
    struct log_listing *listing = (struct log_listing *)walker;
    bool is_outside = *name == '/', is_included = !is_outside && folder_includes(listing->folder, name);
    listing->listed += !listing->is_extra;
    listing->unmatched += !listing->is_extra && !folder_matches(listing->folder, name);
    const char *file = is_included ? resolve(listing, name) : name;
    bool is_compressed = is_compressed_name(file, &(size_t){0});
    if (is_compressed && !stamp.size) return true;
    struct log *log = log_add(listing, is_outside ? NULL : name, file, stamp);
    log->is_live = is_included && !is_compressed;
    if (log->is_live)
        log->want = WANT_YES;
    else if (!is_outside)
        log->want = want_by_name(listing->folder, log);
    return true;
}

static bool is_followed(const struct log_listing *listing, const char *path) {
    for (size_t i = 0; i < listing->tails->count; i++) {
        AUTO_FREE char *followed = folder_path(listing->folder, listing->tails->items[i]->name);
        if (strcmp(followed, path) == 0) return true;
    }
    return false;
}

static bool on_skip(struct walker *walker, const char *path, int errno_value, struct error *err) {
    struct log_listing *listing = (struct log_listing *)walker;
    if (!errno_value || listing->is_extra) return true;
    bool is_root = strcmp(path, listing->folder->root) == 0;
    if (is_root && errno_value == ENOTDIR)
        return error_set(err, ERR_FATAL, "%s is not a folder; to follow one file, name its folder and set 'glob'",
                         path);
    error_system(err, errno_value, "cannot read %s", path);
    if (is_root && errno_value != ENOENT) return false;
    listing->root_missing |= is_root;
    /* A link leads nowhere for a moment while its log is rotated. */
    if (!is_root && !listing->searches && !(errno_value == ENOENT && is_followed(listing, path)))
        warn_once(listing->warnings, "%s", err->message);
    return true;
}

static bool list_folder_of(struct log_listing *listing, const struct folder *folder, const char *file,
                           struct error *err) {
    const char *slash = strrchr(file, '/');
    const char *name = arena_strndup(listing->arena, file, slash ? (size_t)(slash - file) : 0);
    return name_index_has(&listing->entered, str_of(name)) || folder_walk(folder, name, &listing->walker, err);
}

/* A link's log is rotated beside its target, or the link is turned to the next file of a series. */
static void want_beside(struct log_listing *listing, const struct log *link) {
    size_t folder_length = (size_t)(path_name(link->file) - link->file);
    for (struct log *log = listing->logs; log < listing->logs + listing->count; log++) {
        if (strncmp(log->file, link->file, folder_length) != 0 || strchr(log->file + folder_length, '/')) continue;
        bool has_label_at_end = text_starts_with(log->plain, link->file);
        bool is_rotated = is_rotated_from(log->plain, link->file) && (has_label_at_end || log->series.original);
        if (!is_rotated && !(link->series.original && series_equal(log->series, link->series))) continue;
        log->want = MAX(log->want, WANT_IF_NEW);
        if (!log->name) log->name = link->name;
    }
}

bool logs_list(struct log_listing *listing, struct error *err) {
    listing->walker = (struct walker){on_enter, on_file, on_skip};
    listing->entered.arena = listing->arena;
    /* A rotated log need not match the glob. */
    struct folder folder = *listing->folder;
    folder.pattern_count = 0;
    folder.shows_temporary = true;
    folder.recursive |= listing->searches;
    if (!folder_walk(&folder, "", &listing->walker, err)) return false;
    if (listing->root_missing) return true;

    size_t own_count = listing->count;
    listing->is_extra = true;
    folder.recursive = false;
    for (size_t i = 0; i < own_count; i++)
        if (listing->logs[i].is_live && !list_folder_of(listing, &folder, listing->logs[i].file, err)) return false;
    for (size_t i = 0; i < listing->tails->count; i++) {
        const struct tail *tail = listing->tails->items[i];
        if (!tail->lost_us && !list_folder_of(listing, &folder, tail->file, err)) return false;
    }
    for (size_t i = 0; i < own_count; i++) {
        const struct log *log = &listing->logs[i];
        if (log->is_live && strcmp(log->name, log->file) != 0) want_beside(listing, log);
    }
    return true;
}

static int duplicate(int fd) { return fcntl(fd, F_DUPFD_CLOEXEC, 0); }

/* -1 with errno set, which is ENOENT when another file is there by now. */
static int open_text(struct log_listing *listing, struct log *log) {
    struct tail *tail = log->tail;
    if (tail && tail->fd >= 0 && (log->is_unlisted || log->compressed.size)) return duplicate(tail->fd);
    AUTO_FREE char *path = folder_path(listing->folder, log->file);
    if (log->compressed.size) {
        int fd =
            compressed_log_open(listing->compressed, path, compressed_log_of(listing->compressed, log->compressed));
        if (fd >= 0 && tail) tail_keep_open(tail, duplicate(fd));
        return fd;
    }
    struct stamp stamp;
    int fd = input_open(path, &stamp);
    if (fd < 0) return -1;
    if (stamp.inode == log->stamp.inode) {
        log->stamp = stamp;
        return fd;
    }
    fd_close(&fd);
    errno = ENOENT;
    return -1;
}

int log_open(struct log_listing *listing, struct log *log) {
    int fd = open_text(listing, log);
    if (fd >= 0) return fd;
    log->held = true;
    if (errno == ENOENT)
        listing->unsure = true;
    else
        log->failure = errno;
    return -1;
}

#include "connectors/files/survey.h"

#include "connectors/files/input.h"
#include "connectors/files/watch.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

struct log *survey_add(struct survey *survey, const char *name, const char *file, struct stamp stamp) {
    struct arena *arena = survey->arena;
    size_t length;
    bool is_packed = is_packed_name(file, &length);
    const char *plain = arena_strndup(arena, file, length);
    ARENA_PUSH(arena, survey->logs, survey->count,
               (struct log){name ? arena_strdup(arena, name) : NULL, arena_strdup(arena, file), plain,
                            series_of(survey->folder, plain, arena), stamp, is_packed ? stamp : (struct stamp){0}});
    return &survey->logs[survey->count - 1];
}

static void on_enter(struct walker *walker, const char *file) {
    struct survey *survey = (struct survey *)walker;
    name_index_add(&survey->entered, str_of(file));
    if (survey->searches) return;
    AUTO_FREE char *path = folder_path(survey->folder, file);
    if (survey->watch && watch_add(survey->watch, path, file))
        survey->polling |= watch_is_blind(path);
    else
        survey->polling |= !survey->watch || !survey->is_extra || errno != ENOENT;
}

/* Where a link leads in the end, as a log's `file`. Any other name is itself. */
static const char *resolve(const struct survey *survey, const char *name) {
    AUTO_FREE char *path = folder_path(survey->folder, name);
    struct stat status;
    char target[PATH_MAX], root[PATH_MAX];
    if (lstat(path, &status) != 0 || !S_ISLNK(status.st_mode) || !realpath(path, target) ||
        !realpath(survey->folder->root, root))
        return name;
    size_t length = strlen(root);
    return arena_strdup(survey->arena,
                        target + (strncmp(target, root, length) == 0 && target[length] == '/' ? length + 1 : 0));
}

static enum want want_by_name(const struct folder *folder, const struct log *log) {
    if (is_labelled_input(folder, log->plain)) return log->packed.size ? WANT_IF_NEW : WANT_YES;
    if (log->packed.size && (folder_includes(folder, log->plain) || folder_includes(folder, log->file)))
        return WANT_IF_NEW;
    return log->series.original && folder_includes(folder, log->series.original) ? WANT_IF_NEW : WANT_NO;
}

static bool on_file(struct walker *walker, const char *name, struct stamp stamp, struct error *err) {
    (void)err;
    struct survey *survey = (struct survey *)walker;
    bool is_outside = *name == '/', is_included = !is_outside && folder_includes(survey->folder, name);
    survey->listed += !survey->is_extra;
    survey->unmatched += !survey->is_extra && !folder_matches(survey->folder, name);
    const char *file = is_included ? resolve(survey, name) : name;
    bool is_packed = is_packed_name(file, &(size_t){0});
    if (is_packed && !stamp.size) return true;
    struct log *log = survey_add(survey, is_outside ? NULL : name, file, stamp);
    log->is_live = is_included && !is_packed;
    if (log->is_live)
        log->want = WANT_YES;
    else if (!is_outside)
        log->want = want_by_name(survey->folder, log);
    return true;
}

static bool is_followed(const struct survey *survey, const char *path) {
    for (size_t i = 0; i < survey->tails->count; i++) {
        AUTO_FREE char *followed = folder_path(survey->folder, survey->tails->items[i]->name);
        if (strcmp(followed, path) == 0) return true;
    }
    return false;
}

static bool on_skip(struct walker *walker, const char *path, int errno_value, struct error *err) {
    struct survey *survey = (struct survey *)walker;
    if (!errno_value || survey->is_extra) return true;
    bool is_root = strcmp(path, survey->folder->root) == 0;
    if (is_root && errno_value == ENOTDIR)
        return error_set(err, ERR_FATAL, "%s is not a folder; to follow one file, name its folder and set 'glob'",
                         path);
    error_system(err, errno_value, "cannot read %s", path);
    if (is_root && errno_value != ENOENT) return false;
    survey->root_missing |= is_root;
    /* A link leads nowhere for a moment while its log is rotated. */
    if (!is_root && !survey->searches && !(errno_value == ENOENT && is_followed(survey, path)))
        warn_once(survey->warnings, "%s", err->message);
    return true;
}

static bool list_folder_of(struct survey *survey, const struct folder *folder, const char *file, struct error *err) {
    const char *slash = strrchr(file, '/');
    const char *name = arena_strndup(survey->arena, file, slash ? (size_t)(slash - file) : 0);
    return name_index_has(&survey->entered, str_of(name)) || folder_walk(folder, name, &survey->walker, err);
}

/* A link's log is rotated beside its target, or the link is turned to the next file of a series. */
static void want_beside(struct survey *survey, const struct log *link) {
    size_t folder_length = (size_t)(path_name(link->file) - link->file);
    for (struct log *log = survey->logs; log < survey->logs + survey->count; log++) {
        if (strncmp(log->file, link->file, folder_length) != 0 || strchr(log->file + folder_length, '/')) continue;
        bool has_label_at_end = strncmp(log->plain, link->file, strlen(link->file)) == 0;
        bool is_rotated = is_rotated_from(log->plain, link->file) && (has_label_at_end || log->series.original);
        if (!is_rotated && !(link->series.original && series_equal(log->series, link->series))) continue;
        log->want = MAX(log->want, WANT_IF_NEW);
        if (!log->name) log->name = link->name;
    }
}

bool survey_list(struct survey *survey, struct error *err) {
    survey->walker = (struct walker){on_enter, on_file, on_skip};
    survey->entered.arena = survey->arena;
    /* A rotated log need not match the glob. */
    struct folder folder = *survey->folder;
    folder.pattern_count = 0;
    folder.shows_temporary = true;
    folder.recursive |= survey->searches;
    if (!folder_walk(&folder, "", &survey->walker, err)) return false;
    if (survey->root_missing) return true;

    size_t own_count = survey->count;
    survey->is_extra = true;
    folder.recursive = false;
    for (size_t i = 0; i < own_count; i++)
        if (survey->logs[i].is_live && !list_folder_of(survey, &folder, survey->logs[i].file, err)) return false;
    for (size_t i = 0; i < survey->tails->count; i++) {
        const struct tail *tail = survey->tails->items[i];
        if (!tail->lost_us && !list_folder_of(survey, &folder, tail->file, err)) return false;
    }
    for (size_t i = 0; i < own_count; i++) {
        const struct log *log = &survey->logs[i];
        if (log->is_live && strcmp(log->name, log->file) != 0) want_beside(survey, log);
    }
    return true;
}

static int duplicate(int fd) { return fcntl(fd, F_DUPFD_CLOEXEC, 0); }

/* -1 with errno set, which is ENOENT when another file is there by now. */
static int open_text(struct survey *survey, struct log *log) {
    struct tail *tail = log->tail;
    if (tail && tail->fd >= 0 && (log->is_unlisted || log->packed.size)) return duplicate(tail->fd);
    AUTO_FREE char *path = folder_path(survey->folder, log->file);
    if (log->packed.size) {
        int fd = packed_log_open(survey->packed, path, packed_facts_of(survey->packed, log->packed));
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

int survey_open(struct survey *survey, struct log *log) {
    int fd = open_text(survey, log);
    if (fd >= 0) return fd;
    log->held = true;
    if (errno == ENOENT)
        survey->unsure = true;
    else
        log->failure = errno;
    return -1;
}

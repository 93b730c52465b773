#include "connectors/files/rotation.h"

#include "connectors/files/input.h"
#include "core/clock.h"
#include "core/fs.h"
#include "core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#define SEPARATORS ".-_"
#define DIGITS "0123456789"
/* Between the last byte of a copy and the truncation may pass this many times `settle`, and a second for each MiB. */
#define COPY_PATIENCE 60

static bool is_counter(const char *at, size_t length) {
    return length >= 2 && strchr(SEPARATORS, at[0]) && strchr(DIGITS, at[1]) && strspn(at, SEPARATORS DIGITS) >= length;
}

/* Whether `name` is `original` with a number or a date added: app.log.1, app.log-20260301, app.1.log. */
static bool is_rotated_from(const char *name, const char *original) {
    name = path_name(name);
    original = path_name(original);
    size_t length = strlen(name), kept = strlen(original);
    if (length <= kept) return false;
    if (strncmp(name, original, kept) == 0 && is_counter(name + kept, length - kept)) return true;
    const char *extension = strrchr(original, '.');
    size_t stem = extension ? (size_t)(extension - original) : 0;
    return stem && strncmp(name, original, stem) == 0 && is_counter(name + stem, length - kept) &&
           strcmp(name + stem + (length - kept), extension) == 0;
}

bool is_compressed_name(const char *name) {
    static const char *const endings[] = {".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip", ".Z"};
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < COUNT_OF(endings); i++)
        if (strcmp(ending, endings[i]) == 0) return true;
    return false;
}

static bool is_wanted(const struct folder *folder, const char *name) {
    if (folder_matches(folder, name)) return true;
    AUTO_FREE char *start = mem_strdup(name);
    for (size_t length = strlen(name), at = length; at-- > 1 && strchr(SEPARATORS DIGITS, name[at]);) {
        start[at] = '\0';
        if (is_counter(name + at, length - at) && folder_matches(folder, start)) return true;
    }
    return false;
}

static int64_t birth_ns(int fd) {
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0 || !(status.stx_mask & STATX_BTIME)) return 0;
    return (int64_t)((uint64_t)status.stx_btime.tv_sec * 1000 * US_PER_SECOND + status.stx_btime.tv_nsec);
}

static void doubt(struct survey *survey, struct log *log) { log->held = survey->unsure = true; }

int survey_open(struct survey *survey, struct log *log) {
    AUTO_FREE char *path = folder_path(survey->folder, log->name);
    struct stamp stamp;
    int fd = input_open(path, &stamp);
    if (fd >= 0 && stamp.inode == log->stamp.inode) {
        log->stamp = stamp;
        return fd;
    }
    log->held = true;
    if (fd < 0 && errno != ENOENT)
        log->failure = errno;
    else
        survey->unsure = true;
    fd_close(&fd);
    return -1;
}

static int by_inode(const void *a, const void *b) {
    const struct log *left = a, *right = b;
    if (left->stamp.inode != right->stamp.inode) return left->stamp.inode < right->stamp.inode ? -1 : 1;
    return left->wanted != right->wanted ? right->wanted - left->wanted : strcmp(left->name, right->name);
}

/* Of two that were written at the same moment, app.log.1 is older than app.log. */
static int by_age(const void *a, const void *b) {
    const struct log *left = a, *right = b;
    if (left->stamp.modified_ns != right->stamp.modified_ns)
        return left->stamp.modified_ns < right->stamp.modified_ns ? -1 : 1;
    return strcmp(right->name, left->name);
}

static bool are_on_two_devices(const struct folder *folder, const struct log *a, const struct log *b) {
    AUTO_FREE char *a_path = folder_path(folder, a->name);
    AUTO_FREE char *b_path = folder_path(folder, b->name);
    struct stat a_status, b_status;
    return stat(a_path, &a_status) == 0 && stat(b_path, &b_status) == 0 && a_status.st_dev != b_status.st_dev;
}

/* A file with several names, such as a link to the current log, is one log. */
static void drop_links(struct survey *survey) {
    size_t kept = 1;
    for (size_t i = 1; i < survey->count; i++) {
        const struct log *last = &survey->logs[kept - 1], *log = &survey->logs[i];
        if (log->stamp.inode != last->stamp.inode || are_on_two_devices(survey->folder, last, log))
            survey->logs[kept++] = *log;
    }
    survey->count = kept;
}

static void attach(struct log *log, struct tail *tail) {
    log->tail = tail;
    tail->found = true;
    tail->dirty |= tail->lost_us != 0;
    tail->lost_us = 0;
    tail->size = log->stamp.size;
    tail_rename(tail, log->name);
}

static void note_checked(struct tail *tail, struct stamp stamp) {
    tail->checked = stamp;
    tail->drained = stamp.size == tail->at.offset;
}

/* Whether the file with the tail's inode is still its log. One that cannot be looked into is, for now. */
static bool continues(struct survey *survey, struct log *log, struct tail *tail) {
    if (stamp_equal(log->stamp, tail->checked)) return true;
    AUTO_CLOSE int fd = survey_open(survey, log);
    if (fd < 0) return true;
    int64_t born_ns = birth_ns(fd);
    if ((born_ns && tail->born_ns && born_ns != tail->born_ns) || !position_holds(&tail->at, fd)) return false;
    note_checked(tail, log->stamp);
    return true;
}

static void find_by_inode(struct survey *survey, struct tail *tail) {
    size_t low = 0;
    for (size_t high = survey->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (survey->logs[middle].stamp.inode < tail->inode)
            low = middle + 1;
        else
            high = middle;
    }
    bool reused = false;
    for (; low < survey->count && survey->logs[low].stamp.inode == tail->inode; low++) {
        struct log *log = &survey->logs[low];
        if (!log->tail && continues(survey, log, tail)) {
            attach(log, tail);
            return;
        }
        reused = true;
    }
    if (!reused) return;
    tail->inode = 0;
    tail->dirty = true;
}

static bool may_await_truncation(const struct survey *survey, struct stamp copy, struct stamp original) {
    int64_t patience_us = COPY_PATIENCE * survey->settle_us + (copy.size >> 20) * US_PER_SECOND;
    return original.modified_ns <= copy.modified_ns || stamp_wait_us(copy, patience_us, clock_wall_us()) > 0;
}

/* Holds the log back if it may be a copy of one that has yet to be truncated, whose lines it would repeat. */
static void hold_if_copy(struct survey *survey, struct log *log, int fd) {
    struct position whole;
    if (!position_move(&whole, fd, log->stamp.size)) doubt(survey, log);
    for (struct log *other = survey->logs; other < survey->logs + survey->count && !log->held; other++) {
        if (!is_rotated_from(log->name, other->name)) continue;
        AUTO_CLOSE int other_fd = survey_open(survey, other);
        if (other_fd < 0) {
            log->held = !other->failure || other->tail;
            continue;
        }
        int64_t born_ns = birth_ns(fd);
        if ((!born_ns || born_ns >= birth_ns(other_fd)) && position_holds(&whole, other_fd))
            log->held = may_await_truncation(survey, log->stamp, other->stamp);
        else if (other->tail && !position_holds(&other->tail->at, other_fd))
            doubt(survey, log); /* It was truncated just now. */
    }
}

static bool may_take_over(const struct log *log, const struct tail *tail) {
    return !tail->found && tail->at.offset &&
           (is_rotated_from(log->name, tail->name) || (!tail->lost_us && strcmp(log->name, tail->name) == 0));
}

static bool holds_log_of(const struct log *log, int fd, const struct tail *tail) {
    if (log->stamp.size >= tail->at.offset) return position_holds(&tail->at, fd);
    /* Lines that came between the copy and the truncation may have been read, so the copy ends before the position. */
    return strcmp(log->name, tail->name) != 0 && log->stamp.modified_ns / 1000 <= tail->at.read_us &&
           position_starts_like(&tail->at, fd, log->stamp.size);
}

static void find_by_contents(struct survey *survey, struct log *log) {
    const struct tails *tails = survey->tails;
    bool matters = log->wanted;
    for (size_t i = 0; i < tails->count && !matters; i++) matters = may_take_over(log, tails->items[i]);
    if (!matters) return;
    AUTO_CLOSE int fd = survey_open(survey, log);
    if (fd >= 0) hold_if_copy(survey, log, fd);
    /* A copy is whole by the time that its original is truncated, which may be only now. */
    struct stat status;
    if (!log->held && fstat(fd, &status) == 0) log->stamp = stamp_of(&status);
    if (log->held || !log->stamp.size) return;

    struct tail *tail = NULL;
    for (size_t i = 0; i < tails->count; i++) {
        struct tail *other = tails->items[i];
        bool is_better = !tail || other->at.offset >= tail->at.offset;
        if (is_better && may_take_over(log, other) && holds_log_of(log, fd, other)) tail = other;
    }
    if (tail && log->stamp.size < tail->at.offset) {
        struct position end = tail->at;
        if (!position_move(&end, fd, log->stamp.size)) return;
        tail->at = end;
    }
    if (!tail && !log->wanted) return;
    if (!tail) {
        tail = tails_add(survey->tails, log->name);
        for (size_t i = 0; i < survey->count; i++) tail->rotated |= is_rotated_from(log->name, survey->logs[i].name);
    }
    tail->inode = log->stamp.inode;
    tail->born_ns = birth_ns(fd);
    tail->dirty = true;
    attach(log, tail);
    note_checked(tail, log->stamp);
}

void survey_match(struct survey *survey) {
    const struct tails *tails = survey->tails;
    for (size_t i = 0; i < tails->count; i++) tails->items[i]->found = false;
    for (size_t i = 0; i < survey->count; i++) survey->logs[i].wanted = is_wanted(survey->folder, survey->logs[i].name);
    if (survey->count) {
        qsort(survey->logs, survey->count, sizeof *survey->logs, by_inode);
        drop_links(survey);
        for (size_t i = 0; i < tails->count; i++) find_by_inode(survey, tails->items[i]);
        qsort(survey->logs, survey->count, sizeof *survey->logs, by_age);
    }
    for (size_t i = 0; i < survey->count; i++)
        if (!survey->logs[i].tail && survey->logs[i].stamp.size) find_by_contents(survey, &survey->logs[i]);
    for (size_t i = 0; i < tails->count; i++) survey->unsure |= !tails->items[i]->found && !tails->items[i]->lost_us;
}

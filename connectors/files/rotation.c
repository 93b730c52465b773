#include "connectors/files/rotation.h"

#include "connectors/files/input.h"
#include "connectors/files/writers.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <fcntl.h>
#include <stdlib.h>

/* Between the last byte of a copy and the truncation may pass this many times `settle`, and a second for each MiB. */
#define COPY_PATIENCE 60

static int64_t birth_ns(int fd) {
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0 || !(status.stx_mask & STATX_BTIME)) return 0;
    return (int64_t)((uint64_t)status.stx_btime.tv_sec * 1000 * US_PER_SECOND + status.stx_btime.tv_nsec);
}

static void doubt(struct survey *survey, struct log *log) { log->held = survey->unsure = true; }

bool logs_are_related(const struct log *older, const struct log *newer) {
    return is_rotated_from(older->plain, newer->plain) || series_equal(older->series, newer->series);
}

static int by_inode(const void *a, const void *b) {
    const struct log *left = a, *right = b;
    if (left->stamp.inode != right->stamp.inode) return left->stamp.inode < right->stamp.inode ? -1 : 1;
    if (left->is_live != right->is_live) return right->is_live - left->is_live;
    if (left->want != right->want) return (int)right->want - (int)left->want;
    return strcmp(left->name ? left->name : left->file, right->name ? right->name : right->file);
}

/*
 * A compressed log may bear the time of its compression, and is older than any plain one of its kind. Of two that were
 * written at the same moment, app.log.1 is older than app.log.
 */
static int by_age(const void *a, const void *b) {
    const struct log *left = a, *right = b;
    if (!left->packed.size != !right->packed.size) return left->packed.size ? -1 : 1;
    if (left->stamp.modified_ns != right->stamp.modified_ns)
        return left->stamp.modified_ns < right->stamp.modified_ns ? -1 : 1;
    return strcmp(right->file, left->file);
}

static bool are_on_two_devices(const struct survey *survey, const struct log *a, const struct log *b) {
    AUTO_FREE char *a_path = folder_path(survey->folder, a->file);
    AUTO_FREE char *b_path = folder_path(survey->folder, b->file);
    struct stat a_status, b_status;
    return stat(a_path, &a_status) == 0 && stat(b_path, &b_status) == 0 && a_status.st_dev != b_status.st_dev;
}

/* A file with several names, such as a link to the current log, is one log. */
static void drop_links(struct survey *survey) {
    size_t kept = 1;
    for (size_t i = 1; i < survey->count; i++) {
        const struct log *last = &survey->logs[kept - 1], *log = &survey->logs[i];
        if (log->stamp.inode != last->stamp.inode || are_on_two_devices(survey, last, log)) survey->logs[kept++] = *log;
    }
    survey->count = kept;
}

static void attach(struct survey *survey, struct log *log, struct tail *tail) {
    if (!log->name) log->name = arena_strdup(survey->arena, tail->name);
    if (!log->is_unlisted) tail->unlisted_us = 0;
    log->tail = tail;
    tail->found = true;
    tail->dirty |= tail->lost_us != 0;
    tail->lost_us = 0;
    tail->size = log->stamp.size;
    tail_rename(tail, log->name, log->file);
}

static void note_checked(struct tail *tail, struct stamp stamp) {
    tail->checked = stamp;
    tail->drained = stamp.size == tail->at.offset;
}

/* Whether the file with the tail's inode is still its log. One that cannot be looked into is, for now. */
static bool continues(struct survey *survey, struct log *log, struct tail *tail) {
    if (log->packed.size || tail->packed.size) {
        if (!stamp_equal(log->packed, tail->packed)) return false;
        log->stamp.size = tail->size;
        if (!stamp_equal(log->stamp, tail->checked)) note_checked(tail, log->stamp);
        return true;
    }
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
            attach(survey, log, tail);
            return;
        }
        reused = true;
    }
    if (!reused) return;
    tail_keep_open(tail, -1);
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
        if (other->packed.size || !is_rotated_from(log->plain, other->plain)) continue;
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

/* A compressed log waits while a plain one that is read has all of its lines: until that is deleted, as a rule. */
static void hold_if_repeat(struct survey *survey, struct log *log, const struct position *whole) {
    for (struct log *other = survey->logs; other < survey->logs + survey->count && !log->held; other++) {
        const struct tail *tail = other->tail;
        if (other->packed.size || (tail ? !positions_start_alike(&tail->at, whole) : !other->held)) continue;
        AUTO_CLOSE int fd = survey_open(survey, other);
        log->held = fd < 0 ? !other->failure || logs_are_related(log, other) : position_holds(whole, fd);
        if (fd >= 0 && tail && !position_holds(&tail->at, fd)) doubt(survey, log); /* It was truncated just now. */
    }
}

static bool is_named_after(const struct survey *survey, const struct log *log, const struct tail *tail) {
    size_t length;
    bool was_packed = is_packed_name(tail->file, &length);
    const char *plain = was_packed ? arena_strndup(survey->arena, tail->file, length) : tail->file;
    if (is_rotated_from(log->plain, plain)) return true;
    if (!log->packed.size && !was_packed)
        return !tail->lost_us &&
               (strcmp(log->file, plain) == 0 || (log->is_live && strcmp(log->name, tail->name) == 0));
    return strcmp(log->plain, plain) == 0 || series_equal(log->series, series_of(survey->folder, plain, survey->arena));
}

static bool is_wanted(const struct survey *survey, const struct log *log) {
    bool is_new = log->stamp.modified_ns / 1000 >= survey->since_us || (survey->skips_existing && !log->packed.size);
    return log->want == WANT_YES || (log->want == WANT_IF_NEW && is_new);
}

/* A logging library is free to give the compressed file `any_name`. A stranger is tried only as the log goes missing.
 */
static bool may_take_over(const struct survey *survey, const struct log *log, const struct tail *tail, bool any_name) {
    if (tail->found || !tail->at.offset) return false;
    if (!any_name) return is_named_after(survey, log, tail);
    return is_wanted(survey, log) || (!tail->lost_us && !tail->packed.size && log->stamp.modified_ns >= tail->born_ns);
}

static bool holds_log_of(const struct log *log, int fd, const struct tail *tail) {
    if (log->stamp.size >= tail->at.offset) return position_holds(&tail->at, fd);
    /* Lines that came between the copy and the truncation may have been read, so the copy ends before the position. */
    bool is_older = log->packed.size || log->stamp.modified_ns / 1000 <= tail->at.read_us;
    return strcmp(log->file, tail->file) != 0 && is_older && position_starts_like(&tail->at, fd, log->stamp.size);
}

/* `fd` is needed only for a plain log. */
static void move_tail(struct survey *survey, struct log *log, struct tail *tail, int fd) {
    tail_keep_open(tail, -1);
    tail->inode = log->stamp.inode;
    tail->packed = log->packed;
    tail->born_ns = log->packed.size ? 0 : birth_ns(fd);
    tail->dirty = true;
    attach(survey, log, tail);
    note_checked(tail, log->stamp);
}

/* Gives the open log the tail whose bytes it holds, if there is one. */
static void take_over(struct survey *survey, struct log *log, int fd, bool any_name) {
    struct tail *tail = NULL;
    for (size_t i = 0; i < survey->tails->count; i++) {
        struct tail *other = survey->tails->items[i];
        bool is_better = !tail || other->at.offset >= tail->at.offset;
        if (is_better && may_take_over(survey, log, other, any_name) && holds_log_of(log, fd, other)) tail = other;
    }
    if (!tail) return;
    struct position end = tail->at;
    log->held = log->stamp.size < end.offset && !position_move(&end, fd, log->stamp.size);
    if (log->held) return;
    tail->at = end;
    move_tail(survey, log, tail, fd);
}

static void start_tail(struct survey *survey, struct log *log, int fd) {
    struct tail *tail = tails_add(survey->tails, log->name, log->file);
    tail->rotated = !log->is_live;
    for (size_t i = 0; i < survey->count; i++) tail->rotated |= is_rotated_from(log->plain, survey->logs[i].plain);
    move_tail(survey, log, tail, fd);
}

static bool is_free(const struct log *log) { return !log->tail && !log->held && log->stamp.size; }

static void find_plain(struct survey *survey, struct log *log) {
    const struct tails *tails = survey->tails;
    bool matters = is_wanted(survey, log);
    for (size_t i = 0; i < tails->count && !matters; i++) matters = may_take_over(survey, log, tails->items[i], false);
    if (!matters) return;
    AUTO_CLOSE int fd = survey_open(survey, log);
    if (fd >= 0) hold_if_copy(survey, log, fd);
    /* A copy is whole by the time that its original is truncated, which may be only now. */
    struct stat status;
    if (!log->held && fstat(fd, &status) == 0) log->stamp = stamp_of(&status);
    if (is_free(log)) take_over(survey, log, fd, false);
    if (is_free(log) && is_wanted(survey, log)) start_tail(survey, log, fd);
}

/* logrotate gives a compressed file the time of the plain one, so its birth counts too. */
static bool is_from_before(const struct survey *survey, const struct log *log, const char *path) {
    if (log->stamp.modified_ns / 1000 >= survey->since_us) return false;
    AUTO_CLOSE int fd = input_open(path, &(struct stamp){0});
    int64_t born_ns = birth_ns(fd);
    return born_ns && born_ns / 1000 < survey->since_us;
}

/* Whether a compressed file can be taken now. `stamp.size` is then that of its text. */
static bool prepare_packed(struct survey *survey, struct log *log) {
    log->held = stamp_wait_us(log->packed, survey->packed_settle_us, clock_wall_us()) > 0;
    survey->awaits_compression |= log->held;
    if (log->held) return false;
    const struct packed_facts *facts = packed_facts_of(survey->packed, log->packed);
    if (!facts->is_known || facts->damage) {
        AUTO_CLOSE int fd = survey_open(survey, log);
        if (fd < 0) return false;
    }
    log->stamp.size = facts->whole.offset;
    if (log->stamp.size) hold_if_repeat(survey, log, &facts->whole);
    return is_free(log);
}

/* Unpacking is dear, so it is done only if the first bytes match, and not twice for the same missing logs. */
static void find_packed(struct survey *survey, struct log *log, bool any_name) {
    const struct tails *tails = survey->tails;
    uint64_t candidates = 0;
    for (size_t i = 0; i < tails->count; i++) {
        const struct tail *tail = tails->items[i];
        if (may_take_over(survey, log, tail, any_name))
            candidates += stamp_hash(str_of(tail->file), (struct stamp){tail->at.offset, tail->number});
    }
    if (!candidates) return;
    struct packed_facts *facts = packed_facts_of(survey->packed, log->packed);
    if (facts->tried[any_name] == candidates) return;
    AUTO_FREE char *path = folder_path(survey->folder, log->file);
    bool starts_alike = false;
    if (!is_from_before(survey, log, path)) {
        struct position start;
        packed_log_peek(survey->packed, path, log->packed, &start);
        for (size_t i = 0; i < tails->count && !starts_alike; i++)
            starts_alike = may_take_over(survey, log, tails->items[i], any_name) &&
                           positions_start_alike(&tails->items[i]->at, &start);
    }
    AUTO_CLOSE int fd = starts_alike && prepare_packed(survey, log) ? survey_open(survey, log) : -1;
    if (fd >= 0) take_over(survey, log, fd, any_name);
    if (is_free(log)) facts->tried[any_name] = candidates;
}

/* A program may go on writing to its log for a while after that was moved away or deleted. */
static bool is_finished(const struct survey *survey, const struct tail *tail, struct stamp stamp) {
    int64_t patience_us = OPEN_WRITER_PATIENCE * survey->settle_us;
    return tail->drained && stamp_equal(stamp, tail->checked) && tail->unlisted_us &&
           clock_steady_us() - tail->unlisted_us >= patience_us &&
           writers_of(tail->fd, survey->folder->root) != WRITERS_SOME;
}

static void find_unlisted(struct survey *survey, struct tail *tail) {
    struct stat status;
    if (fstat(tail->fd, &status) != 0 || !position_holds(&tail->at, tail->fd) ||
        is_finished(survey, tail, stamp_of(&status))) {
        tail_keep_open(tail, -1);
        return;
    }
    struct log *log = survey_add(survey, tail->name, tail->file, stamp_of(&status));
    log->is_unlisted = survey->polling = true;
    survey->misses_log |= !tail->unlisted_us;
    if (!stamp_equal(log->stamp, tail->checked)) {
        note_checked(tail, log->stamp);
        tail->unlisted_us = 0;
    }
    if (!tail->unlisted_us) tail->unlisted_us = clock_steady_us();
    tail->dirty |= !tail->rotated;
    tail->rotated = true;
    attach(survey, log, tail);
}

/* Where one log was rotated to, so were those that came and went between two looks. */
static void want_series(struct survey *survey) {
    for (size_t at = 0; at < survey->count; at++) {
        struct log *log = &survey->logs[at];
        for (size_t i = 0; i < survey->count && !log->want && log->series.key && is_free(log); i++) {
            const struct log *known = &survey->logs[i];
            if (!known->tail || !known->tail->rotated || known->is_live || known->is_unlisted ||
                !series_equal(known->series, log->series))
                continue;
            log->want = WANT_IF_NEW;
            if (!log->name) log->name = known->name;
            if (!log->packed.size) find_plain(survey, log);
        }
    }
}

static void find_all_packed(struct survey *survey, bool any_name) {
    for (struct log *log = survey->logs; log < survey->logs + survey->count; log++)
        if (log->packed.size && is_free(log)) find_packed(survey, log, any_name);
}

static void find_by_contents(struct survey *survey) {
    const struct tails *tails = survey->tails;
    for (size_t i = 0; i < survey->count; i++)
        if (!survey->logs[i].packed.size && is_free(&survey->logs[i])) find_plain(survey, &survey->logs[i]);
    size_t listed = survey->count;
    for (size_t i = 0; i < tails->count; i++)
        if (!tails->items[i]->found && tails->items[i]->fd >= 0) find_unlisted(survey, tails->items[i]);
    if (survey->count > listed) qsort(survey->logs, survey->count, sizeof *survey->logs, by_age);
    find_all_packed(survey, false);
    find_all_packed(survey, true);
    want_series(survey);
    find_all_packed(survey, true);
    for (struct log *log = survey->logs; log < survey->logs + survey->count; log++)
        if (log->packed.size && is_free(log) && is_wanted(survey, log) && prepare_packed(survey, log))
            start_tail(survey, log, -1);
}

/* A log is kept open for as long as it may get more lines, or has some that are not read. */
static void keep_open(struct survey *survey, struct log *log) {
    struct tail *tail = log->tail;
    bool may_grow = !log->packed.size && (!tail->rotated || stamp_wait_us(log->stamp, US_PER_MINUTE, clock_wall_us()));
    if (tail->drained && !may_grow && (log->packed.size || !log->is_unlisted))
        tail_keep_open(tail, -1);
    else if (tail->fd < 0 && !log->packed.size && !log->held && tails_may_keep_open())
        tail_keep_open(tail, survey_open(survey, log));
}

void survey_match(struct survey *survey) {
    const struct tails *tails = survey->tails;
    for (size_t i = 0; i < tails->count; i++) tails->items[i]->found = false;
    if (survey->count) {
        qsort(survey->logs, survey->count, sizeof *survey->logs, by_inode);
        drop_links(survey);
        for (size_t i = 0; i < tails->count; i++) find_by_inode(survey, tails->items[i]);
        qsort(survey->logs, survey->count, sizeof *survey->logs, by_age);
    }
    find_by_contents(survey);
    for (size_t i = 0; i < survey->count; i++)
        if (survey->logs[i].tail) keep_open(survey, &survey->logs[i]);
    for (size_t i = 0; i < tails->count; i++)
        survey->misses_log |= !tails->items[i]->found && !tails->items[i]->lost_us;
}

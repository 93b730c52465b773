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

static void hold_as_unsure(struct log_listing *listing, struct log *log) { log->held = listing->unsure = true; }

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
    if (!left->compressed.size != !right->compressed.size) return left->compressed.size ? -1 : 1;
    if (left->stamp.modified_ns != right->stamp.modified_ns)
        return left->stamp.modified_ns < right->stamp.modified_ns ? -1 : 1;
    return strcmp(right->file, left->file);
}

static bool are_on_two_devices(const struct log_listing *listing, const struct log *a, const struct log *b) {
    AUTO_FREE char *a_path = folder_path(listing->folder, a->file);
    AUTO_FREE char *b_path = folder_path(listing->folder, b->file);
    struct stat a_status, b_status;
    return stat(a_path, &a_status) == 0 && stat(b_path, &b_status) == 0 && a_status.st_dev != b_status.st_dev;
}

/* A file with several names, such as a link to the current log, is one log. */
static void drop_links(struct log_listing *listing) {
    size_t kept = 1;
    for (size_t i = 1; i < listing->count; i++) {
        const struct log *last = &listing->logs[kept - 1], *log = &listing->logs[i];
        if (log->stamp.inode != last->stamp.inode || are_on_two_devices(listing, last, log))
            listing->logs[kept++] = *log;
    }
    listing->count = kept;
}

static void attach(struct log_listing *listing, struct log *log, struct tail *tail) {
    if (!log->name) log->name = arena_strdup(listing->arena, tail->name);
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

/* Whether the file with the tail's inode still holds its log. A file that cannot be opened is assumed to. */
static bool continues(struct log_listing *listing, struct log *log, struct tail *tail) {
    if (log->compressed.size || tail->compressed.size) {
        if (!stamp_equal(log->compressed, tail->compressed)) return false;
        log->stamp.size = tail->size;
        if (!stamp_equal(log->stamp, tail->checked)) note_checked(tail, log->stamp);
        return true;
    }
    if (stamp_equal(log->stamp, tail->checked)) return true;
    AUTO_CLOSE int fd = log_open(listing, log);
    if (fd < 0) return true;
    int64_t born_ns = birth_ns(fd);
    if ((born_ns && tail->born_ns && born_ns != tail->born_ns) || !position_holds(&tail->at, fd)) return false;
    note_checked(tail, log->stamp);
    return true;
}

static void find_by_inode(struct log_listing *listing, struct tail *tail) {
    size_t low = 0;
    for (size_t high = listing->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (listing->logs[middle].stamp.inode < tail->inode)
            low = middle + 1;
        else
            high = middle;
    }
    bool reused = false;
    for (; low < listing->count && listing->logs[low].stamp.inode == tail->inode; low++) {
        struct log *log = &listing->logs[low];
        if (!log->tail && continues(listing, log, tail)) {
            attach(listing, log, tail);
            return;
        }
        reused = true;
    }
    if (!reused) return;
    tail_keep_open(tail, -1);
    tail->inode = 0;
    tail->dirty = true;
}

static bool may_await_truncation(const struct log_listing *listing, struct stamp copy, struct stamp original) {
    int64_t patience_us = COPY_PATIENCE * listing->settle_us + (copy.size >> 20) * US_PER_SECOND;
    return original.modified_ns <= copy.modified_ns || stamp_wait_us(copy, patience_us, clock_wall_us()) > 0;
}

/* Holds the log back if it may be a copy of one that has yet to be truncated, whose lines it would repeat. */
static void hold_if_copy(struct log_listing *listing, struct log *log, int fd) {
    struct position whole;
    if (!position_move(&whole, fd, log->stamp.size)) hold_as_unsure(listing, log);
    for (struct log *other = listing->logs; other < listing->logs + listing->count && !log->held; other++) {
        if (other->compressed.size || !is_rotated_from(log->plain, other->plain)) continue;
        AUTO_CLOSE int other_fd = log_open(listing, other);
        if (other_fd < 0) {
            log->held = !other->failure || other->tail;
            continue;
        }
        int64_t born_ns = birth_ns(fd);
        if ((!born_ns || born_ns >= birth_ns(other_fd)) && position_holds(&whole, other_fd))
            log->held = may_await_truncation(listing, log->stamp, other->stamp);
        else if (other->tail && !position_holds(&other->tail->at, other_fd))
            hold_as_unsure(listing, log); /* It was truncated just now. */
    }
}

/* Holds a compressed log back while a followed plain file has the same lines, usually until that is deleted. */
static void hold_if_repeat(struct log_listing *listing, struct log *log, const struct position *whole) {
    for (struct log *other = listing->logs; other < listing->logs + listing->count && !log->held; other++) {
        const struct tail *tail = other->tail;
        if (other->compressed.size || (tail ? !positions_start_alike(&tail->at, whole) : !other->held)) continue;
        AUTO_CLOSE int fd = log_open(listing, other);
        log->held = fd < 0 ? !other->failure || logs_are_related(log, other) : position_holds(whole, fd);
        if (fd >= 0 && tail && !position_holds(&tail->at, fd))
            hold_as_unsure(listing, log); /* It was truncated just now. */
    }
}

static bool is_named_after(const struct log_listing *listing, const struct log *log, const struct tail *tail) {
    size_t length;
    bool was_compressed = is_compressed_name(tail->file, &length);
    const char *plain = was_compressed ? arena_strndup(listing->arena, tail->file, length) : tail->file;
    if (is_rotated_from(log->plain, plain)) return true;
    if (!log->compressed.size && !was_compressed)
        return !tail->lost_us &&
               (strcmp(log->file, plain) == 0 || (log->is_live && strcmp(log->name, tail->name) == 0));
    return strcmp(log->plain, plain) == 0 ||
           series_equal(log->series, series_of(listing->folder, plain, listing->arena));
}

static bool is_wanted(const struct log_listing *listing, const struct log *log) {
    bool is_new =
        log->stamp.modified_ns / 1000 >= listing->since_us || (listing->skips_existing && !log->compressed.size);
    return log->want == WANT_YES || (log->want == WANT_IF_NEW && is_new);
}

/*
 * Whether the file is a candidate for the log of `tail`. A logging library may give a compressed file any name, so a
 * second pass has `any_name`. In that pass, a file that the source would not read is tried only at the listing in which
 * the log goes missing.
 */
static bool may_take_over(const struct log_listing *listing, const struct log *log, const struct tail *tail,
                          bool any_name) {
    if (tail->found || !tail->at.offset) return false;
    if (!any_name) return is_named_after(listing, log, tail);
    return is_wanted(listing, log) ||
           (!tail->lost_us && !tail->compressed.size && log->stamp.modified_ns >= tail->born_ns);
}

static bool holds_log_of(const struct log *log, int fd, const struct tail *tail) {
    if (log->stamp.size >= tail->at.offset) return position_holds(&tail->at, fd);
    /* Lines that came between the copy and the truncation may have been read, so the copy ends before the position. */
    bool is_older = log->compressed.size || log->stamp.modified_ns / 1000 <= tail->at.read_us;
    return strcmp(log->file, tail->file) != 0 && is_older && position_starts_like(&tail->at, fd, log->stamp.size);
}

/* `fd` is needed only for a plain log. */
static void move_tail(struct log_listing *listing, struct log *log, struct tail *tail, int fd) {
    tail_keep_open(tail, -1);
    tail->inode = log->stamp.inode;
    tail->compressed = log->compressed;
    tail->born_ns = log->compressed.size ? 0 : birth_ns(fd);
    tail->dirty = true;
    attach(listing, log, tail);
    note_checked(tail, log->stamp);
}

/* Gives the open log the tail whose bytes it holds, if there is one. */
static void take_over(struct log_listing *listing, struct log *log, int fd, bool any_name) {
    struct tail *tail = NULL;
    for (size_t i = 0; i < listing->tails->count; i++) {
        struct tail *other = listing->tails->items[i];
        bool is_better = !tail || other->at.offset >= tail->at.offset;
        if (is_better && may_take_over(listing, log, other, any_name) && holds_log_of(log, fd, other)) tail = other;
    }
    if (!tail) return;
    struct position end = tail->at;
    log->held = log->stamp.size < end.offset && !position_move(&end, fd, log->stamp.size);
    if (log->held) return;
    tail->at = end;
    move_tail(listing, log, tail, fd);
}

static void start_tail(struct log_listing *listing, struct log *log, int fd) {
    struct tail *tail = tails_add(listing->tails, log->name, log->file);
    tail->rotated = !log->is_live;
    for (size_t i = 0; i < listing->count; i++) tail->rotated |= is_rotated_from(log->plain, listing->logs[i].plain);
    move_tail(listing, log, tail, fd);
}

static bool is_free(const struct log *log) { return !log->tail && !log->held && log->stamp.size; }

static void find_plain(struct log_listing *listing, struct log *log) {
    const struct tails *tails = listing->tails;
    bool matters = is_wanted(listing, log);
    for (size_t i = 0; i < tails->count && !matters; i++) matters = may_take_over(listing, log, tails->items[i], false);
    if (!matters) return;
    AUTO_CLOSE int fd = log_open(listing, log);
    if (fd >= 0) hold_if_copy(listing, log, fd);
    /* A copy is whole by the time that its original is truncated, which may be only now. */
    struct stat status;
    if (!log->held && fstat(fd, &status) == 0) log->stamp = stamp_of(&status);
    if (is_free(log)) take_over(listing, log, fd, false);
    if (is_free(log) && is_wanted(listing, log)) start_tail(listing, log, fd);
}

/* logrotate gives a compressed file the time of the plain one, so its birth counts too. */
static bool is_from_before(const struct log_listing *listing, const struct log *log, const char *path) {
    if (log->stamp.modified_ns / 1000 >= listing->since_us) return false;
    AUTO_CLOSE int fd = input_open(path, &(struct stamp){0});
    int64_t born_ns = birth_ns(fd);
    return born_ns && born_ns / 1000 < listing->since_us;
}

/* Whether a compressed file can be taken now. `stamp.size` is then that of its text. */
static bool prepare_compressed(struct log_listing *listing, struct log *log) {
    log->held = stamp_wait_us(log->compressed, listing->compressed_settle_us, clock_wall_us()) > 0;
    listing->awaits_compression |= log->held;
    if (log->held) return false;
    const struct compressed_log *facts = compressed_log_of(listing->compressed, log->compressed);
    if (!facts->is_known || facts->damage) {
        AUTO_CLOSE int fd = log_open(listing, log);
        if (fd < 0) return false;
    }
    log->stamp.size = facts->whole.offset;
    if (log->stamp.size) hold_if_repeat(listing, log, &facts->whole);
    return is_free(log);
}

/* Decompression is slow, so it is done only if the first bytes match, and not twice for the same missing logs. */
static void find_compressed(struct log_listing *listing, struct log *log, bool any_name) {
    const struct tails *tails = listing->tails;
    uint64_t candidates = 0;
    for (size_t i = 0; i < tails->count; i++) {
        const struct tail *tail = tails->items[i];
        if (may_take_over(listing, log, tail, any_name))
            candidates += stamp_hash(str_of(tail->file), (struct stamp){tail->at.offset, tail->number});
    }
    if (!candidates) return;
    struct compressed_log *facts = compressed_log_of(listing->compressed, log->compressed);
    if (facts->tried[any_name] == candidates) return;
    AUTO_FREE char *path = folder_path(listing->folder, log->file);
    bool starts_alike = false;
    if (!is_from_before(listing, log, path)) {
        struct position start;
        compressed_log_peek(listing->compressed, path, log->compressed, &start);
        for (size_t i = 0; i < tails->count && !starts_alike; i++)
            starts_alike = may_take_over(listing, log, tails->items[i], any_name) &&
                           positions_start_alike(&tails->items[i]->at, &start);
    }
    AUTO_CLOSE int fd = starts_alike && prepare_compressed(listing, log) ? log_open(listing, log) : -1;
    if (fd >= 0) take_over(listing, log, fd, any_name);
    if (is_free(log)) facts->tried[any_name] = candidates;
}

/* A program may go on writing to its log for a while after that was moved away or deleted. */
static bool is_finished(const struct log_listing *listing, const struct tail *tail, struct stamp stamp) {
    int64_t patience_us = OPEN_WRITER_PATIENCE * listing->settle_us;
    return tail->drained && stamp_equal(stamp, tail->checked) && tail->unlisted_us &&
           clock_steady_us() - tail->unlisted_us >= patience_us &&
           writers_of(tail->fd, listing->folder->root) != WRITERS_SOME;
}

static void find_unlisted(struct log_listing *listing, struct tail *tail) {
    struct stat status;
    if (fstat(tail->fd, &status) != 0 || !position_holds(&tail->at, tail->fd) ||
        is_finished(listing, tail, stamp_of(&status))) {
        tail_keep_open(tail, -1);
        return;
    }
    struct log *log = log_add(listing, tail->name, tail->file, stamp_of(&status));
    log->is_unlisted = listing->polling = true;
    listing->misses_log |= !tail->unlisted_us;
    if (!stamp_equal(log->stamp, tail->checked)) {
        note_checked(tail, log->stamp);
        tail->unlisted_us = 0;
    }
    if (!tail->unlisted_us) tail->unlisted_us = clock_steady_us();
    tail->dirty |= !tail->rotated;
    tail->rotated = true;
    attach(listing, log, tail);
}

/* Wants the other files of a series into which a log was rotated: they came and went between two listings. */
static void want_series(struct log_listing *listing) {
    for (size_t at = 0; at < listing->count; at++) {
        struct log *log = &listing->logs[at];
        for (size_t i = 0; i < listing->count && !log->want && log->series.key && is_free(log); i++) {
            const struct log *known = &listing->logs[i];
            if (!known->tail || !known->tail->rotated || known->is_live || known->is_unlisted ||
                !series_equal(known->series, log->series))
                continue;
            log->want = WANT_IF_NEW;
            if (!log->name) log->name = known->name;
            if (!log->compressed.size) find_plain(listing, log);
        }
    }
}

static void find_all_compressed(struct log_listing *listing, bool any_name) {
    for (struct log *log = listing->logs; log < listing->logs + listing->count; log++)
        if (log->compressed.size && is_free(log)) find_compressed(listing, log, any_name);
}

static void find_by_contents(struct log_listing *listing) {
    const struct tails *tails = listing->tails;
    for (size_t i = 0; i < listing->count; i++)
        if (!listing->logs[i].compressed.size && is_free(&listing->logs[i])) find_plain(listing, &listing->logs[i]);
    size_t listed = listing->count;
    for (size_t i = 0; i < tails->count; i++)
        if (!tails->items[i]->found && tails->items[i]->fd >= 0) find_unlisted(listing, tails->items[i]);
    if (listing->count > listed) qsort(listing->logs, listing->count, sizeof *listing->logs, by_age);
    find_all_compressed(listing, false);
    find_all_compressed(listing, true);
    want_series(listing);
    find_all_compressed(listing, true);
    for (struct log *log = listing->logs; log < listing->logs + listing->count; log++)
        if (log->compressed.size && is_free(log) && is_wanted(listing, log) && prepare_compressed(listing, log))
            start_tail(listing, log, -1);
}

/* A log is kept open for as long as it may get more lines, or has some that are not read. */
static void keep_open(struct log_listing *listing, struct log *log) {
    struct tail *tail = log->tail;
    bool may_grow =
        !log->compressed.size && (!tail->rotated || stamp_wait_us(log->stamp, US_PER_MINUTE, clock_wall_us()));
    if (tail->drained && !may_grow && (log->compressed.size || !log->is_unlisted))
        tail_keep_open(tail, -1);
    else if (tail->fd < 0 && !log->compressed.size && !log->held && tails_may_keep_open())
        tail_keep_open(tail, log_open(listing, log));
}

void logs_match(struct log_listing *listing) {
    const struct tails *tails = listing->tails;
    for (size_t i = 0; i < tails->count; i++) tails->items[i]->found = false;
    if (listing->count) {
        qsort(listing->logs, listing->count, sizeof *listing->logs, by_inode);
        drop_links(listing);
        for (size_t i = 0; i < tails->count; i++) find_by_inode(listing, tails->items[i]);
        qsort(listing->logs, listing->count, sizeof *listing->logs, by_age);
    }
    find_by_contents(listing);
    for (size_t i = 0; i < listing->count; i++)
        if (listing->logs[i].tail) keep_open(listing, &listing->logs[i]);
    for (size_t i = 0; i < tails->count; i++)
        listing->misses_log |= !tails->items[i]->found && !tails->items[i]->lost_us;
}

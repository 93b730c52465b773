#include "connectors/files/discovery.h"

#include "connectors/files/renames.h"
#include "connectors/files/seen.h"
#include "connectors/files/watch.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/wait.h"

#include <errno.h>

#define MAX_SKIPPED 65536
/* inotify does not report that a link to the root was pointed elsewhere, or that a disk was mounted over it. */
#define ROOT_CHECK_US (5 * US_PER_SECOND)
/* Timed listings take at most one part in this many of the time, however large the folder. */
#define LISTING_SHARE 10
/* While a file is copied in, a pause this long lets the kernel merge its events. */
#define WRITE_PAUSE_US 2000
/* The longest that a listing blocks the pipeline at a time: when events work, and when the folder is polled. */
#define SLICE_US (5 * US_PER_MS)
#define POLLING_SLICE_US (100 * US_PER_MS)

static void fall_back_to_polling(struct discovery *discovery, int errno_value) {
    const char *limit = errno_value == ENOSPC ? "max_user_watches" : "max_user_instances";
    warn_once(&discovery->warnings,
              "inotify cannot watch %s, so it is polled instead; to see new files sooner, raise fs.inotify.%s",
              discovery->folder->root, limit);
    discovery->polling = true;
    discovery->next_listing_us = MIN(discovery->next_listing_us, clock_steady_us() + POLLING_INTERVAL_US);
}

/* How long a file waits after a new stamp or an event. `known` says that the file was in the backlog already. */
static int64_t wait_us(const struct discovery *discovery, const struct found_file *file, enum change_kind kind,
                       bool known) {
    /* A file that keeps growing after it was read is reported once when it stops changing, not once for each write. */
    if (file->changed && discovery->context->available_now) return 0;
    if (kind == CHANGE_WRITTEN) return OPEN_WRITER_PATIENCE * discovery->options->folder.settle_us;
    /* Many programs create an empty file first, and open it again to fill it. */
    if (file->finished && !file->changed && file->stamp.size > 0) return 0;
    return known ? discovery->options->folder.settle_us
                 : stamp_wait_us(file->stamp, discovery->options->folder.settle_us, clock_wall_us());
}

/* Takes note that an input file is there. A listing, which knows no more than that, passes CHANGE_CREATED. */
static bool notice(struct discovery *discovery, const char *name, struct stamp stamp, enum change_kind kind,
                   struct error *err) {
    struct found_file *file = backlog_find(&discovery->backlog, name);
    bool known = file != NULL;
    if (!known) {
        struct seen_file seen;
        bool found;
        if (!seen_get(discovery->context->kv, name, &seen, &found, err)) return false;
        if (found && seen.gone_us) {
            seen.gone_us = 0;
            discovery->wrote_kv = true;
            if (!seen_put(discovery->context->kv, name, seen, err)) return false;
        }
        bool was_read = found && seen.stamp.size > 0 && !seen.is_damaged;
        if ((found && stamp_equal(seen.stamp, stamp)) ||
            (was_read && discovery->options->on_change == ON_CHANGE_IGNORE))
            return true;
        file = backlog_add(&discovery->backlog, name);
        file->again = was_read && discovery->options->on_change == ON_CHANGE_REREAD;
        file->changed = was_read && !file->again;
        file->touched = kind == CHANGE_ATTRIBUTES;
    } else if (kind == CHANGE_CREATED && stamp_equal(file->stamp, stamp)) {
        return true;
    } else if (kind != CHANGE_ATTRIBUTES) {
        file->touched = false;
    }
    if (folder_is_posix(discovery->folder) &&
        !renames_may_apply(discovery->context->kv, name, stamp, &file->may_be_read, err))
        return false;
    /* New times or permissions keep a file's due time. A file that could not be opened is tried again at once. */
    bool keeps_turn = known && kind == CHANGE_ATTRIBUTES && file->stamp.size == stamp.size;
    backlog_move(&discovery->backlog, file, QUEUE_NONE);
    file->stamp = stamp;
    if (keeps_turn) {
        backlog_delay(&discovery->backlog, file, file->failures ? 0 : file->due_us);
        return true;
    }
    file->finished = kind == CHANGE_FINISHED;
    file->is_growing = known && !file->finished;
    file->checks = 0;
    file->open = kind == CHANGE_WRITTEN || (file->open && !file->finished);
    backlog_delay(&discovery->backlog, file, clock_steady_us() + wait_us(discovery, file, kind, known));
    return true;
}

bool discovery_add(struct discovery *discovery, const char *name, struct stamp stamp, struct error *err) {
    return notice(discovery, name, stamp, CHANGE_CREATED, err);
}

void discovery_note_hidden(struct discovery *discovery, const char *name) {
    size_t known = discovery->logs.count;
    publishers_note(&discovery->publishers, name);
    if (commit_logs_note(&discovery->logs, name)) discovery->lost |= discovery->logs.count > known;
}

bool discovery_admit(struct discovery *discovery, struct found_file *file, bool *admitted, struct error *err) {
    if (!commit_logs_admit(&discovery->logs, file->name, admitted, err)) return false;
    if (*admitted) return true;
    /* Before the first listing that knows of a log has ended, none of its entries has been read. */
    if (discovery->stage == LISTING_NONE && !discovery->lost && is_left_behind(discovery->context, file->stamp))
        warn_of_uncommitted(&discovery->warnings, discovery->folder, file->name);
    backlog_remove(&discovery->backlog, file);
    return true;
}

/* No event reports that Spark has committed a file, so a folder with a commit log is polled. */
static void on_hidden(struct walker *walker, const char *name) {
    struct discovery *discovery = (struct discovery *)walker;
    publishers_note(&discovery->publishers, name);
    if (!commit_logs_note(&discovery->logs, name)) return;
    discovery->lost |= !discovery->polling && discovery->stage != LISTING_WALK;
    discovery->polling = true;
}

static void on_temporary(struct walker *walker, const char *name, struct stamp stamp) {
    struct discovery *discovery = (struct discovery *)walker;
    if (is_left_behind(discovery->context, stamp)) warn_of_temporary(&discovery->warnings, discovery->folder, name);
}

/* An object that has changed still counts as listed, or pruning would take it for gone. */
static bool match_old_version(struct discovery *discovery, const char *name, struct error *err) {
    struct seen_file seen;
    bool found;
    if (!seen_get(discovery->context->kv, name, &seen, &found, err)) return false;
    if (found) seen_set_match(&discovery->seen_set, name, seen.stamp);
    return true;
}

static void on_enter(struct walker *walker, const char *name) {
    struct discovery *discovery = (struct discovery *)walker;
    if (!discovery->watch) return;
    AUTO_FREE char *path = folder_path(discovery->folder, name);
    /* Other failures, such as a missing permission, are the listing's to report. */
    if (!watch_add(discovery->watch, path, name) && (errno == ENOSPC || errno == ENOMEM))
        fall_back_to_polling(discovery, ENOSPC);
}

static bool on_file(struct walker *walker, const char *name, struct stamp stamp, struct error *err) {
    struct discovery *discovery = (struct discovery *)walker;
    discovery->listed++;
    bool is_listing = discovery->stage == LISTING_WALK;
    if (is_listing && seen_set_match(&discovery->seen_set, name, stamp)) return true;
    if (!folder_is_posix(discovery->folder) && !match_old_version(discovery, name, err)) return false;
    if (!is_listing || !discovery->skip_existing || stamp.modified_ns / 1000 >= discovery->skip_until_us)
        return notice(discovery, name, stamp, CHANGE_CREATED, err);
    seen_list_add(&discovery->skipped, str_of(name), (struct seen_file){stamp, 0});
    return discovery->skipped.count < MAX_SKIPPED || seen_list_put(discovery->context->kv, &discovery->skipped, err);
}

static bool on_skip(struct walker *walker, const char *path, int errno_value, struct error *err) {
    struct discovery *discovery = (struct discovery *)walker;
    const struct folder *folder = discovery->folder;
    struct error problem;
    if (errno_value == 0 && folder_may_enter(folder, path)) {
        error_set(&problem, ERR_DATA, "%s is a link to a folder, and those are not followed", path);
    } else if (errno_value == 0) {
        error_set(&problem, ERR_DATA, "the subfolders of %s are not read; 'recursive: true' reads them", folder->root);
    } else {
        error_system(&problem, errno_value, "cannot read %s", path);
        bool is_root = strcmp(path, folder->root) == 0;
        if (is_root && errno_value != ENOENT && (discovery->context->available_now || discovery->skip_existing)) {
            *err = problem;
            return false;
        }
        discovery->polling |= is_root || problem.kind == ERR_TRANSIENT;
        if (is_root) {
            discovery->root_failure = errno_value;
            return true;
        }
    }
    warn_once(&discovery->warnings, "%s", problem.message);
    return true;
}

/* A file that was read under a temporary name, such as x.json.tmp, must not be read again under its final one. */
static bool follow_rename(struct discovery *discovery, const struct change *change, struct error *err) {
    struct kv kv = discovery->context->kv;
    struct seen_file seen;
    struct stamp stamp;
    bool found;
    if (!seen_get(kv, change->old_name, &seen, &found, err)) return false;
    if (!found || seen.is_unread || !folder_find(discovery->folder, change->name, &stamp) ||
        stamp.inode != seen.stamp.inode)
        return true;
    struct found_file *replaced = backlog_find(&discovery->backlog, change->name);
    if (replaced) backlog_remove(&discovery->backlog, replaced);
    discovery->wrote_kv = true;
    return seen_forget(kv, change->old_name, err) && seen_put(kv, change->name, seen, err);
}

/* Among the events that were lost may be the one that said that a file was closed. */
static void forget_writers(struct backlog *backlog) {
    for (size_t queue = 0; queue < COUNT_OF(backlog->queues); queue++)
        for (size_t i = 0; i < backlog->queues[queue].count; i++) backlog->queues[queue].files[i]->open = false;
}

static bool on_change(void *context, const struct change *change, struct error *err) {
    struct discovery *discovery = context;
    discovery->change_kinds |= 1U << change->kind;
    if (change->kind == CHANGE_LOST) {
        forget_writers(&discovery->backlog);
        discovery->lost = true;
        return true;
    }
    if (change->kind == CHANGE_FOLDER) {
        discovery_note_hidden(discovery, change->name);
        return !folder_enters(discovery->folder, change->name) ||
               folder_walk(discovery->folder, change->name, &discovery->walker, err);
    }
    if (change->kind == CHANGE_MOVED_AWAY) {
        struct found_file *file = backlog_find(&discovery->backlog, change->name);
        if (file) backlog_remove(&discovery->backlog, file);
        return true;
    }
    if (change->old_name && !follow_rename(discovery, change, err)) return false;
    struct stamp stamp;
    return !folder_find(discovery->folder, change->name, &stamp) ||
           notice(discovery, change->name, stamp, change->kind, err);
}

int discovery_open(struct discovery *discovery, const char *source_name) {
    discovery->warnings = (struct warnings){discovery->context->reporter, source_name};
    discovery->walker = (struct walker){
        .enter = on_enter, .file = on_file, .skip = on_skip, .hidden = on_hidden, .temporary = on_temporary};
    discovery->logs = (struct commit_logs){discovery->folder};
    discovery->publishers = (struct publishers){discovery->folder};
    if (discovery->context->available_now || discovery->options->discovery != DISCOVERY_WATCH) return -1;
    discovery->watch = watch_new();
    if (discovery->watch) return watch_fd(discovery->watch);
    fall_back_to_polling(discovery, errno);
    return -1;
}

static void drop_listing(struct discovery *discovery) {
    arena_free(discovery->cursor.arena);
    discovery->cursor.arena = NULL;
    seen_set_free(&discovery->seen_set);
    seen_list_free(&discovery->skipped);
    discovery->stage = LISTING_NONE;
}

void discovery_close(struct discovery *discovery) {
    drop_listing(discovery);
    watch_free(discovery->watch);
    backlog_free(&discovery->backlog);
    commit_logs_close(&discovery->logs);
    publishers_close(&discovery->publishers);
    *discovery = (struct discovery){0};
}

static bool goes_by_events(const struct discovery *discovery) { return discovery->watch && !discovery->polling; }

static void end_look(struct discovery *discovery) {
    publishers_end_look(&discovery->publishers, discovery->holds_watermark ? &discovery->warnings : NULL);
}

static void start_listing(struct discovery *discovery) {
    discovery->polling =
        discovery->logs.count || (discovery->options->discovery != DISCOVERY_NOTIFY &&
                                  (!discovery->watch || watch_misses_changes(discovery->folder->root)));
    if (!goes_by_events(discovery)) publishers_begin_look(&discovery->publishers);
    discovery->began_us = clock_wall_us();
    discovery->urgent = discovery->lost || discovery->polling;
    discovery->lost = false;
    discovery->listed = discovery->walker.unmatched = 0;
    discovery->root_failure = 0;
    discovery->spent_us = discovery->paused_us = 0;
    seen_set_start(&discovery->seen_set, discovery->records);
    discovery->cursor = (struct storage_cursor){arena_new()};
    discovery->stage = LISTING_LOAD;
}

/* A folder with no file at all may be a mount point without its disk, so that proves nothing. */
static bool wants_pruning(struct discovery *discovery) {
    int64_t now_us = clock_steady_us();
    if (!discovery->listed || discovery->seen_set.matched == discovery->seen_set.records) return false;
    if (now_us < discovery->next_pruning_us) return false;
    discovery->next_pruning_us = now_us + discovery->options->backfill_interval_us;
    return true;
}

static bool step_listing(struct discovery *discovery, struct error *err) {
    struct kv kv = discovery->context->kv;
    bool done = false;
    if (cancel_is_set(discovery->context->stopping)) return error_cancelled(err);
    if (discovery->stage == LISTING_LOAD) {
        if (!seen_set_load(&discovery->seen_set, kv, &done, err)) return false;
        if (done) discovery->stage = LISTING_WALK;
    } else if (discovery->stage == LISTING_WALK) {
        if (!folder_walk_step(discovery->folder, &discovery->walker, &discovery->cursor, err)) return false;
        if (!discovery->cursor.is_done) return true;
        if (!seen_list_put(kv, &discovery->skipped, err) || !commit_logs_refresh(&discovery->logs, err)) return false;
        if (!goes_by_events(discovery)) end_look(discovery);
        discovery->stage = wants_pruning(discovery) ? LISTING_PRUNE : LISTING_NONE;
        if (!discovery->listed && discovery->walker.unmatched && !discovery->seen_set.records)
            warn_of_glob(&discovery->warnings, discovery->folder);
        discovery->has_listed = true;
    } else {
        if (!seen_set_prune(&discovery->seen_set, kv, discovery->folder, discovery->options->forget_after_us,
                            &discovery->wrote_kv, &done, err))
            return false;
        if (done) discovery->stage = LISTING_NONE;
    }
    return true;
}

/* The first listing is not cut short, since only all of it tells which file is the oldest. */
static bool continue_listing(struct discovery *discovery, struct error *err) {
    int64_t start_us = clock_steady_us(), now_us;
    /* A busy pipeline, or one on a long trigger, seldom asks: its slice grows with the time since the last. */
    int64_t since_last_us = discovery->paused_us ? start_us - discovery->paused_us : 0;
    int64_t share_us = discovery->urgent ? since_last_us : since_last_us / LISTING_SHARE;
    int64_t slice_us = MAX(share_us, discovery->polling ? POLLING_SLICE_US : SLICE_US);
    do {
        if (!step_listing(discovery, err)) return false;
        now_us = clock_steady_us();
    } while (discovery->stage != LISTING_NONE &&
             (now_us - start_us < slice_us || !discovery->has_listed || discovery->context->available_now));
    discovery->spent_us += now_us - start_us;
    discovery->paused_us = now_us;
    if (discovery->stage != LISTING_NONE) return true;

    discovery->records = discovery->seen_set.records;
    drop_listing(discovery);
    int64_t interval_us = discovery->options->backfill_interval_us;
    if (discovery->polling) interval_us = MIN(interval_us, POLLING_INTERVAL_US);
    discovery->next_listing_us = saturating_add(now_us, MAX(interval_us, LISTING_SHARE * discovery->spent_us));
    return true;
}

const char *discovery_root_error(const struct discovery *discovery, struct error *problem) {
    return discovery->root_failure ? folder_root_error(discovery->folder, discovery->root_failure, problem) : NULL;
}

bool discovery_is_behind(const struct discovery *discovery) {
    return discovery->urgent && (discovery->stage == LISTING_LOAD || discovery->stage == LISTING_WALK);
}

/* A listing is due at once when another local folder is now at the path. `*missing` when none is. */
static bool check_root(struct discovery *discovery, bool *missing, struct error *err) {
    const char *path = discovery->folder->root;
    struct stat status;
    bool found = stat(path, &status) == 0;
    *missing = !found && errno == ENOENT;
    if (found && !S_ISDIR(status.st_mode))
        return error_set(err, ERR_FATAL, "%s is not a folder; to read one file, name its folder and set 'glob'", path);
    struct file_id root = found ? (struct file_id){status.st_dev, status.st_ino} : (struct file_id){0};
    if (root.device != discovery->root.device || root.inode != discovery->root.inode) {
        /* Not after an overflow: each watch that is removed queues an event, and many would overflow again. */
        if (discovery->watch) watch_clear(discovery->watch);
        drop_listing(discovery);
        discovery->root = root;
        discovery->lost = true;
    }
    return true;
}

static bool list_if_due(struct discovery *discovery, struct error *err) {
    bool missing = false;
    if (folder_is_posix(discovery->folder) && !check_root(discovery, &missing, err)) return false;
    if (missing) {
        discovery->root_failure = ENOENT;
        discovery->next_listing_us = clock_steady_us() + POLLING_INTERVAL_US;
        discovery->lost = false;
        return true;
    }
    /* A listing that is under way ends first, or a stream of overflows would let none end. */
    discovery->urgent |= discovery->lost;
    if (discovery->stage == LISTING_NONE && (discovery->lost || clock_steady_us() >= discovery->next_listing_us))
        start_listing(discovery);
    return true;
}

static bool read_events(struct discovery *discovery, struct error *err) {
    return !discovery->watch || watch_read(discovery->watch, on_change, discovery, err);
}

bool discovery_refresh(struct discovery *discovery, struct error *err) {
    discovery->change_kinds = 0;
    if (goes_by_events(discovery)) publishers_begin_look(&discovery->publishers);
    if (!read_events(discovery, err)) return false;
    if (discovery->next_listing_us != INT64_MAX && !list_if_due(discovery, err)) return false;
    /* Events again, so that a file that was renamed during the slice is not taken for a new one. */
    if (discovery->stage != LISTING_NONE && !(continue_listing(discovery, err) && read_events(discovery, err)))
        return false;
    if (goes_by_events(discovery)) end_look(discovery);
    if (discovery->context->available_now) discovery->next_listing_us = INT64_MAX;
    discovery->skip_existing = false;

    /* Where listings are all there is, the files of one become ready together, and so in order. */
    if (discovery->polling && discovery_is_behind(discovery)) return true;
    int64_t now_us = clock_steady_us();
    struct found_file *file;
    while ((file = backlog_first(&discovery->backlog, QUEUE_WAITING)) && file->due_us <= now_us)
        backlog_move(&discovery->backlog, file, QUEUE_READY);
    if (discovery->change_kinds == 1U << CHANGE_WRITTEN && !backlog_first(&discovery->backlog, QUEUE_READY))
        wait_sleep(discovery->context->stopping, WRITE_PAUSE_US);
    return true;
}

int64_t discovery_wait_us(const struct discovery *discovery) {
    if (discovery->stage != LISTING_NONE || discovery->lost) return 1;
    int64_t now_us = clock_steady_us();
    int64_t due_us = discovery->context->available_now ? INT64_MAX : now_us + ROOT_CHECK_US;
    due_us = MIN(due_us, discovery->next_listing_us);
    const struct found_file *file = backlog_first(&discovery->backlog, QUEUE_WAITING);
    if (file) due_us = MIN(due_us, file->due_us);
    /* No event says that a sink's batch is whole. The longer that has taken, the more seldom it is asked. */
    int64_t partial_us = discovery->publishers.partial_since_us;
    if (partial_us && goes_by_events(discovery)) due_us = MIN(due_us, now_us + (now_us - partial_us) / 4);
    return due_us == INT64_MAX ? 0 : MAX(1, due_us - now_us);
}

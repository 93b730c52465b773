#include "connectors/files/follow.h"

#include "connectors/files/excerpt.h"
#include "connectors/files/rotation.h"
#include "connectors/files/watch.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/os/wait.h"

#include <errno.h>
#include <inttypes.h>

/* A batch's lines are held in memory. */
#define MAX_BATCH_BYTES ((int64_t)budget_share(8, (size_t)16 << 20))
/* How often logs are listed even with inotify, for changes that raise no event. */
#define RELIST_US (5 * US_PER_SECOND)
/* The pause after a listing without new lines, so that a busy file beside the logs costs little. */
#define PAUSE_US (10 * US_PER_MS)
#define MAX_LISTINGS 3
/* The checkpoint's copy of `since_us`. */
#define SINCE_KEY "since_us"
/* A file's time comes from a clock that may be so far behind. */
#define CLOCK_TICK_US (20 * US_PER_MS)

/* The owner of an input. */
struct advance {
    struct tail *tail;
    struct excerpt excerpt;
};

static bool ignore_change(void *context, const struct change *change, struct error *err) {
    (void)context, (void)change, (void)err;
    return true;
}

static void warn_of_loss(const struct follower *follower, const struct tail *tail) {
    AUTO_FREE char *path = folder_path(follower->folder, tail->file);
    struct reporter *reporter = follower->context->reporter;
    if (tail->size > tail->at.offset)
        report(reporter, REPORT_WARNING,
               "source '%s': %s is gone, and its last %" PRId64 " bytes were not read: they had no newline yet, or the "
               "log was removed too soon",
               follower->warnings.source_name, path, tail->size - tail->at.offset);
    else if (!tail->rotated)
        report(reporter, REPORT_WARNING,
               "source '%s': %s was truncated or removed, and no copy of it was found, so any lines after line "
               "%" PRId64 " are not read; keep rotated logs beside it or below `path`",
               follower->warnings.source_name, path, tail->at.lines);
}

/* A log that is lost is remembered, since it may only be out of sight. */
static bool note_losses(struct follower *follower, struct error *err) {
    struct tails *tails = &follower->tails;
    int64_t now_us = clock_wall_us();
    for (size_t i = tails->count; i-- > 0;) {
        struct tail *tail = tails->items[i];
        if (tail->found || follower->listing.awaits_compression) continue;
        if (!tail->lost_us) {
            if (tail->at.offset || tail->inode) warn_of_loss(follower, tail);
            tail->lost_us = now_us;
            tail->dirty = true;
        }
        bool is_due = follower->listing.count && now_us - tail->lost_us >= follower->options->forget_after_us;
        if (tail->at.offset && !is_due) continue;
        if (!tails_forget(tails, i, follower->context->kv, err)) return false;
    }
    return true;
}

static bool list_logs(struct follower *follower, bool skips_existing, struct error *err) {
    if (follower->watch && !watch_read(follower->watch, ignore_change, NULL, err)) return false;
    struct log_listing *listing = &follower->listing;
    int64_t settle_us = follower->options->folder.settle_us;
    bool searches = false, polling = false;
    for (int listings = 0; listings < MAX_LISTINGS; listings++) {
        arena_reset(follower->arena);
        *listing = (struct log_listing){.folder = follower->folder,
                                        &follower->tails,
                                        &follower->compressed,
                                        &follower->warnings,
                                        follower->watch,
                                        follower->arena,
                                        settle_us,
                                        .compressed_settle_us = follower->context->available_now ? 0 : settle_us,
                                        .since_us = follower->since_us,
                                        .skips_existing = skips_existing,
                                        .searches = searches,
                                        .polling = polling};
        if (!logs_list(listing, err)) return false;
        if (listing->root_missing) return true;
        logs_match(listing);
        if (!listing->unsure && !listing->misses_log) break;
        searches |= listing->misses_log;
        polling = listing->polling;
    }
    /* A stop interrupts decompression, and the log in that file must not be taken for lost. */
    if (cancel_is_set(follower->context->stopping)) return error_cancelled(err);
    compressed_logs_prune(&follower->compressed);
    if (listing->listed && listing->listed == listing->unmatched && !follower->tails.count)
        warn_of_glob(&follower->warnings, follower->folder);
    struct kv kv = follower->context->kv;
    return note_losses(follower, err) && tails_store(&follower->tails, kv, err);
}

void follower_close(struct follower *follower) {
    watch_free(follower->watch);
    tails_free(&follower->tails);
    compressed_logs_free(&follower->compressed);
    arena_free(follower->arena);
    mem_free(follower->ends);
    *follower = (struct follower){0};
}

/*
 * Finds the time before which rotated logs are skipped: the start time, if the source has one. A checkpoint of format 1
 * may lack the stored time. The time of its last read serves then, since the lines of older files may have been read
 * under other names.
 */
static bool find_since(struct follower *follower, int64_t start_us, struct error *err) {
    struct kv kv = follower->context->kv;
    int64_t started = 0, since_us = start_us == INT64_MIN ? 0 : MIN(start_us, clock_wall_us() - CLOCK_TICK_US);
    if (!kv_get_i64(kv, STARTED_KEY, &started, err)) return false;
    if (started && !follower->tails.count) since_us = clock_wall_us();
    for (size_t i = 0; i < follower->tails.count; i++) since_us = MAX(since_us, follower->tails.items[i]->at.read_us);
    follower->since_us = since_us;
    return (!started || kv_get_i64(kv, SINCE_KEY, &follower->since_us, err)) &&
           kv_put_i64(kv, SINCE_KEY, follower->since_us, err);
}

bool follower_open(struct follower *follower, int64_t start_us, int *wake_fd, struct error *err) {
    const struct connector_context *context = follower->context;
    struct kv kv = context->kv;
    follower->compressed = (struct compressed_logs){follower->folder, context->stopping};
    follower->arena = arena_new();
    if (follower->options->discovery == DISCOVERY_WATCH && !context->available_now) follower->watch = watch_new();
    *wake_fd = follower->watch ? watch_fd(follower->watch) : -1;
    if (!tails_load(&follower->tails, kv, err) || !find_since(follower, start_us, err)) return false;
    if (start_us == INT64_MIN) return true;
    if (!list_logs(follower, true, err)) return false;
    for (size_t i = 0; i < follower->listing.count; i++) {
        struct log *log = &follower->listing.logs[i];
        if (!log->tail || log->stamp.modified_ns / 1000 >= start_us) continue;
        AUTO_CLOSE int fd = log_open(&follower->listing, log);
        if (fd >= 0) log->tail->dirty |= excerpt_skip(&log->tail->at, fd, log->stamp.size, follower->context->stopping);
    }
    if (cancel_is_set(follower->context->stopping)) return error_cancelled(err);
    return tails_store(&follower->tails, kv, err) && kv_put_i64(kv, STARTED_KEY, 1, err);
}

static void fix_ends(struct follower *follower) {
    const struct tails *tails = &follower->tails;
    follower->last_ended = tails->last_number;
    follower->ends = mem_zalloc((size_t)(tails->last_number + 1) * sizeof *follower->ends);
    for (size_t i = 0; i < tails->count; i++) follower->ends[tails->items[i]->number] = tails->items[i]->size;
}

/* Up to where the log is to be read. */
static int64_t end_of(const struct follower *follower, const struct log *log) {
    int64_t number = log->tail->number;
    if (!follower->ends) return log->stamp.size;
    return number > follower->last_ended ? 0 : MIN(log->stamp.size, follower->ends[number]);
}

static bool has_more(const struct follower *follower, const struct log *log) {
    return log->tail && !log->held && !log->tail->drained && end_of(follower, log) > log->tail->at.offset;
}

/* Subtracts the offered bytes from `*budget`, and sets it to 0 if the log has more lines. */
static void offer_log(struct follower *follower, struct log *log, int64_t *budget) {
    AUTO_CLOSE int fd = log_open(&follower->listing, log);
    if (fd < 0) return;
    struct reader *reader = follower->reader;
    if (!reader->arena) reader->arena = arena_new();
    struct tail *tail = log->tail;
    struct advance *advance = ARENA_NEW(reader->arena, struct advance);
    const struct excerpt *excerpt = &advance->excerpt;
    enum excerpt_outcome outcome = excerpt_take(&advance->excerpt, fd, &tail->at, end_of(follower, log), *budget,
                                                reader->decoder, follower->context->stopping, reader->arena);
    if (cancel_is_set(follower->context->stopping)) return;
    AUTO_FREE char *path = folder_path(follower->folder, log->name);
    if (outcome == EXCERPT_NOT_TEXT)
        warn_once(&follower->warnings, "%s is compressed, an archive or UTF-16, so it cannot be followed", path);
    if (outcome == EXCERPT_UNREADABLE && position_holds(&tail->at, fd) && tail->at.offset) log->failure = EIO;
    tail->drained = outcome == EXCERPT_NONE;
    if (outcome != EXCERPT_TAKEN) return;

    advance->tail = tail;
    follower->unread.offered += excerpt->next.offset - tail->at.offset;
    struct input *input = reader_add(reader, path, log->stamp);
    input->owner = advance;
    input->lines = excerpt->lines;
    input->lines_left_out = excerpt->lines_left_out;
    *budget = excerpt->is_last ? MAX(0, *budget - (int64_t)excerpt->lines.length) : 0;
}

static void warn_if_stuck(struct follower *follower, const struct log *log) {
    const struct tail *tail = log->tail;
    bool rests = follower->context->available_now || !stamp_wait_us(log->stamp, US_PER_MINUTE, clock_wall_us());
    bool unfinished = rests && tail && tail->drained && tail->checked.size > tail->at.offset;
    if (!log->failure && !unfinished) return;
    AUTO_FREE char *path = folder_path(follower->folder, log->file);
    struct error problem;
    if (log->failure == EBADMSG && log->compressed.size)
        error_set(&problem, ERR_DATA, "%s is not read: %s", path,
                  compressed_log_of(&follower->compressed, log->compressed)->damage);
    else if (log->failure && log->compressed.size)
        error_system(&problem, log->failure,
                     "%s cannot be decompressed beside the checkpoint, and is tried again later", path);
    else if (log->failure)
        error_system(&problem, log->failure, "%s cannot be read, and is tried again later", path);
    else
        error_set(&problem, ERR_DATA, "the end of %s is not read until a newline (LF) follows it", path);
    warn_once(&follower->warnings, "%s", problem.message);
}

/* The log that has waited longest for room in a batch, unless older lines of its own are waiting too; else SIZE_MAX. */
static size_t most_starved(const struct follower *follower) {
    const struct log *logs = follower->listing.logs;
    size_t most = SIZE_MAX;
    int64_t most_missed = 0;
    for (size_t i = 0; i < follower->listing.count; i++) {
        bool is_next = has_more(follower, &logs[i]) && logs[i].tail->turns_missed > most_missed;
        for (size_t j = 0; j < i && is_next; j++)
            is_next = !has_more(follower, &logs[j]) || !logs_are_related(&logs[j], &logs[i]);
        if (!is_next) continue;
        most = i;
        most_missed = logs[i].tail->turns_missed;
    }
    return most;
}

static void take_turn(struct follower *follower, struct log *log, int64_t *budget, struct offer *offer) {
    struct unread *unread = &follower->unread;
    bool has_room = *budget && (int64_t)follower->reader->count < follower->options->max_files;
    int64_t offered_before = unread->offered;
    if (has_room) offer_log(follower, log, budget);
    log->tail->turns_missed = has_room ? 0 : log->tail->turns_missed + 1;
    if (has_room && *budget) return;
    offer->lag++;
    unread->left += MAX(0, end_of(follower, log) - log->tail->at.offset - (unread->offered - offered_before));
}

bool follower_plan(struct follower *follower, bool reports_unread, struct offer *offer, struct error *err) {
    const struct source_options *options = follower->options;
    reader_clear(follower->reader);
    int64_t pause_us = follower->paused_until_us - clock_steady_us();
    if (pause_us > 0) wait_sleep(follower->context->stopping, pause_us);
    if (!list_logs(follower, false, err)) return false;
    if (follower->context->available_now && !follower->ends) fix_ends(follower);

    struct unread *unread = &follower->unread;
    *unread = (struct unread){.earliest_us = UNKNOWN_TIME, .earliest_left_us = UNKNOWN_TIME};
    int64_t budget = MIN(options->max_bytes, MAX_BATCH_BYTES);
    size_t first = most_starved(follower);
    if (first < follower->listing.count) take_turn(follower, &follower->listing.logs[first], &budget, offer);
    for (size_t i = 0; i < follower->listing.count; i++) {
        struct log *log = &follower->listing.logs[i];
        if (i != first && has_more(follower, log)) take_turn(follower, log, &budget, offer);
        warn_if_stuck(follower, log);
    }
    if (cancel_is_set(follower->context->stopping)) return error_cancelled(err);
    offer->has_data = follower->reader->count > 0;
    offer->bytes = unread->offered;
    offer->lag_is_vague = true;
    offer->unread = unread;
    offer->unread_count = reports_unread;
    if (follower->listing.root_missing)
        offer->unreadable = folder_root_error(follower->folder, ENOENT, &follower->root_error);
    bool polls = follower->listing.polling || follower->listing.awaits_compression;
    offer->retry_us = MIN(options->backfill_interval_us, polls ? POLLING_INTERVAL_US : RELIST_US);
    follower->paused_until_us = offer->has_data ? 0 : clock_steady_us() + PAUSE_US;
    return true;
}

bool follower_save(struct follower *follower, struct error *err) {
    for (size_t i = 0; i < follower->reader->count; i++) {
        const struct advance *advance = follower->reader->inputs[i].owner;
        advance->tail->at = advance->excerpt.next;
        advance->tail->drained = advance->excerpt.is_last;
        advance->tail->dirty = true;
    }
    return tails_store(&follower->tails, follower->context->kv, err);
}

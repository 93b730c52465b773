/* The `files` source. Its position is the set of files that it has seen; a batch is the oldest that it has not. */
#include "connectors/files/after_read.h"
#include "connectors/files/damage.h"
#include "connectors/files/files.h"
#include "connectors/files/folder_keys.h"
#include "connectors/files/follow.h"
#include "connectors/files/notifications.h"
#include "connectors/files/renames.h"
#include "connectors/files/replay.h"
#include "connectors/files/seen.h"
#include "connectors/files/tail.h"
#include "connectors/files/writers.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <errno.h>
#include <inttypes.h>

/* What a schema is inferred from, whatever the limits of a batch. */
#define SAMPLE_FILES 1000
#define SAMPLE_BYTES (INT64_C(256) << 20)
#define MAX_CHANGED_PER_BATCH 10000
/* A file that cannot be opened is tried again after 1 second, then twice as long each time, up to 2^6. */
#define MAX_RETRY_DOUBLINGS 6
/* How long files wait for the rest of their sink's batch. After that they are read, and the watermark waits. */
#define LONGEST_WAIT_FOR_BATCH_US (5 * US_PER_SECOND)
#define MAX_CHECKS_AFTER_CLOSE 12 /* After 1 ms, and then twice as long each time. */

struct files_source {
    struct source base;
    const char *name;
    const struct source_options *options;
    const struct time_zone *zone;
    struct storage_place place;
    struct folder folder;
    struct path_columns columns;
    struct after_read after_read;
    struct damaged_files damaged; /* It outlasts `close`, which follows the batch that failed. */

    const struct connector_context *context;
    struct discovery discovery;
    struct notifications notifications;
    struct follower follower; /* `on_change: follow`: in place of `discovery`. */
    struct reader reader;     /* The offer. Each input's owner is its found_file. */
    int64_t hold_until_us;    /* `available_now`: when every listed file's `settle` ends; 0 before the listing. */
    struct error root_error;  /* For the offer's `unreadable`. */
    struct unread unread;     /* The offer's. */
    bool has_left_whole_file; /* `available_now`: among the input that it has left is a file that had no writer. */
    bool has_read_file;
};

static bool follows(const struct files_source *source) { return source->options->on_change == ON_CHANGE_FOLLOW; }

/* With a limit that the user has set, the results are Spark's. */
static bool holds_watermark(const struct files_source *source) {
    return source->base.event_time && !source->options->sets_max_files;
}

static struct source *source_bind(const struct connector_binding *binding) {
    struct files_source *source = ARENA_NEW(binding->arena, struct files_source);
    const struct source_options *options = source->options = source_options_bind(binding, &source->place);
    if (!options) return NULL;
    const char *root = source->place.root;
    bool is_posix = source->place.capabilities & STORE_POSIX;
    bool valid = folder_bind(&source->folder, root, &options->folder, binding);
    struct decoder *decoder =
        folder_keys_bind_decoder(binding, &options->decoder, follows(source) ? FRAMING_EXCERPTS : FRAMING_STREAM);
    valid &= after_read_bind(&source->after_read, &source->folder, binding);
    if (!is_posix && source->after_read.action != AFTER_READ_KEEP)
        valid =
            DIAGNOSE_OPTION(binding, "after_read",
                            "after_read is for local folders; remove it, and let a lifecycle rule expire the objects");
    if (follows(source) && source->after_read.action != AFTER_READ_KEEP)
        valid = DIAGNOSE_OPTION(
            binding, "after_read",
            "a log that is followed is never read to its end; remove after_read, and let logrotate clean up");
    const struct format_type *format = options->decoder.format.type;
    if (follows(source) && format && !format->records)
        valid = DIAGNOSE_OPTION(binding, "on_change", "follow is for lines of text, and %s has none; remove on_change",
                                format->title);
    if (!valid || !decoder) return NULL;
    if (!path_columns_bind(&source->columns, decoder->output, root, &options->folder, true, binding)) return NULL;
    source->base =
        (struct source){.type = &files_source,
                        .schema = source->columns.schema,
                        .identity = arena_printf(binding->arena, "%s %s", follows(source) ? "logs in" : "folder", root),
                        .wake_fd = -1,
                        .local_path = is_posix ? root : NULL,
                        .adds_metadata = source->columns.schema->field_count > source->columns.fillable_count};
    decoder_describe_inference(decoder, &source->base);
    source->name = binding->name;
    source->zone = binding->zone;
    source->damaged.arena = binding->arena;
    source->reader = (struct reader){.decoder = decoder, .columns = &source->columns};
    return &source->base;
}

static bool source_open(struct source *base, const struct connector_context *context, const bool *needed,
                        struct error *err) {
    struct files_source *source = (struct files_source *)base;
    const struct source_options *options = source->options;
    int64_t start_us;
    if (!source_start_time(options, context->kv, &start_us, err)) return false;
    source->context = context;
    source->hold_until_us = 0;
    base->has_left_input = source->has_left_whole_file = source->has_read_file = false;
    if (!folder_open(&source->folder, &source->place, context, err)) return false;
    reader_open(&source->reader, source->folder.storage, context, needed);
    source->reader.trusts = base->may_read_again;
    /* Where times are cut to the second, a file from the same second may be the later. */
    if (source->place.capabilities & STORE_SECOND_TIMES && start_us != INT64_MIN && start_us != INT64_MAX)
        start_us -= floor_mod(start_us, US_PER_SECOND);
    if (!after_read_open(&source->after_read, context, err)) return false;
    if (follows(source)) {
        source->follower =
            (struct follower){options, &source->folder, &source->reader, context, {context->reporter, source->name}};
        return follower_open(&source->follower, start_us, &base->wake_fd, err);
    }
    if (!seen_migrate(context->kv, err)) return false;
    source->discovery = (struct discovery){.folder = &source->folder,
                                           .context = context,
                                           .options = options,
                                           .skip_existing = start_us != INT64_MIN,
                                           .skip_until_us = start_us};
    source->discovery.holds_watermark = holds_watermark(source);
    base->wake_fd = discovery_open(&source->discovery, source->name);
    if (options->discovery == DISCOVERY_NOTIFY) {
        if (!notifications_open(&source->notifications, &source->discovery, &source->place, err)) return false;
        base->wake_fd = storage_events_fd(source->notifications.events);
    }
    if (!source->discovery.skip_existing) return true;
    /* Here rather than in `plan`, so that no file that comes after the pipeline has started is skipped. */
    return discovery_refresh(&source->discovery, err) && kv_put_i64(context->kv, STARTED_KEY, 1, err);
}

static bool source_open_replay(struct source *base, const struct connector_context *context, const bool *needed,
                               const struct replay_item *items, size_t count, struct error *err) {
    struct files_source *source = (struct files_source *)base;
    /* Replay input is local, wherever the source's own files are. */
    source->folder.storage = storage_open_local(false, context->stopping);
    reader_open(&source->reader, source->folder.storage, context, needed);
    return reader_add_replay(&source->reader, items, count, err);
}

static void warn(const struct files_source *source, const char *path, const char *what) {
    report(source->context->reporter, REPORT_WARNING, "source '%s': %s %s", source->name, path, what);
}

/* Postpones a file that cannot be read, so that it does not block those after it. `reason` is optional. */
static void retry_later(struct files_source *source, struct found_file *file, const char *path, int errno_value,
                        const char *reason) {
    struct backlog *backlog = &source->discovery.backlog;
    bool last_try = source->context->available_now;
    if (errno_value == ENOENT || errno_value == ENOTDIR) {
        if (!file->changed) warn(source, path, "vanished before it was read");
        backlog_remove(backlog, file);
        return;
    }
    /* An open file does not hold the watermark, since its writer may never close it. */
    file->is_blocked = errno_value != EBUSY;
    if (file->failures == 0) {
        struct error problem;
        AUTO_FREE char *when = mem_printf(
            "%s%s", last_try ? "in the next run" : "later",
            file->is_blocked && holds_watermark(source) ? ", and holds the watermark until it is read or removed" : "");
        if (reason)
            error_set(&problem, ERR_FATAL, "is tried again %s: %s", when, reason);
        else
            error_system(&problem, errno_value, "cannot be read, and is tried again %s", when);
        warn(source, path, problem.message);
    }
    if (last_try) {
        source->base.has_left_input = true;
        source->has_left_whole_file |= file->is_blocked;
        backlog_remove(backlog, file);
        return;
    }
    backlog_delay(backlog, file, clock_steady_us() + (US_PER_SECOND << file->failures));
    file->failures = MIN(file->failures + 1, MAX_RETRY_DOUBLINGS);
}

static void wait_to_settle(struct files_source *source, struct found_file *file) {
    file->finished = false;
    file->is_growing = true;
    backlog_delay(&source->discovery.backlog, file, clock_steady_us() + source->options->folder.settle_us);
}

/* Offers a file that was read before, or its reject, unless it still holds the same. An object has no `fd`. */
static bool offer_changed(struct files_source *source, struct found_file *file, const char *path, int fd,
                          struct error *err) {
    struct kv kv = source->context->kv;
    struct seen_file seen = {0};
    bool found;
    if (!seen_get(kv, file->name, &seen, &found, err)) return false;
    bool same_etag = seen.stamp.size == file->stamp.size && seen.stamp.inode && seen.stamp.inode == file->stamp.inode;
    if (found && (fd < 0 ? same_etag : seen_unchanged(seen, fd, file->stamp, file->touched))) {
        seen.stamp = file->stamp;
        source->discovery.wrote_kv = true;
        if (!seen_put(kv, file->name, seen, err)) return false;
        backlog_remove(&source->discovery.backlog, file);
        return true;
    }
    if (file->changed && !found) {
        /* The file that had this name has been renamed, so this one is new, and has to settle. */
        file->changed = false;
        int64_t wait_us = stamp_wait_us(file->stamp, source->options->folder.settle_us, clock_wall_us());
        if (wait_us)
            backlog_delay(&source->discovery.backlog, file, clock_steady_us() + wait_us);
        else
            backlog_move(&source->discovery.backlog, file, QUEUE_READY);
        return true;
    }
    struct input *input = reader_add(&source->reader, path, file->stamp);
    input->owner = file;
    if (!file->changed) return true;
    input->is_replaced = fd >= 0 && seen_is_replaced(seen, fd);
    input->changed = arena_printf(source->reader.arena,
                                  "the file changed after it was read (from %" PRId64 " to %" PRId64 " bytes), and is "
                                  "not read again; put new rows in a file with a new name, or set on_change",
                                  seen.stamp.size, file->stamp.size);
    return true;
}

static bool offer_as_found(struct files_source *source, struct found_file *file, const char *path, int fd,
                           struct error *err) {
    if (file->changed || file->again) return offer_changed(source, file, path, fd, err);
    reader_add(&source->reader, path, file->stamp)->owner = file;
    return true;
}

/* However long a writer pauses, its file is not whole. After a long pause, the file is tried again later. */
static void wait_for_writer(struct files_source *source, struct found_file *file, const char *path) {
    int64_t quiet_us = clock_wall_us() - file->stamp.modified_ns / 1000;
    /* The kernel reports a close a moment before it stops counting that writer. */
    if (file->finished && file->checks < MAX_CHECKS_AFTER_CLOSE)
        backlog_delay(&source->discovery.backlog, file, clock_steady_us() + (US_PER_MS << file->checks++));
    else if (quiet_us >= 0 && quiet_us < OPEN_WRITER_PATIENCE * source->options->folder.settle_us)
        wait_to_settle(source, file);
    else
        retry_later(source, file, path, EBUSY,
                    "a program still has it open for writing; to read a log as it grows, set `on_change: follow`");
}

/* A local file that has stopped changing may still have a writer, or have been read under another name. */
static bool offer_settled(struct files_source *source, struct found_file *file, const char *path, int fd,
                          struct error *err) {
    if (file->stamp.size == 0) return offer_as_found(source, file, path, fd, err);
    bool renamed = false;
    if (file->may_be_read &&
        !renames_follow(source->context->kv, &source->folder, file->name, fd, file->stamp, &renamed, err))
        return false;
    if (renamed) {
        source->discovery.wrote_kv = true;
        backlog_remove(&source->discovery.backlog, file);
        return true;
    }
    enum writers writers = writers_of(fd, path);
    if (writers == WRITERS_UNKNOWN ? !file->open : writers == WRITERS_NONE)
        return offer_as_found(source, file, path, fd, err);
    wait_for_writer(source, file, path);
    return true;
}

/* Adds the file to the offer if it can be opened and is as it was found, so that no batch is spent on a bad one. */
static bool offer_file(struct files_source *source, struct found_file *file, struct error *err) {
    bool admitted;
    if (!discovery_admit(&source->discovery, file, &admitted, err)) return false;
    if (!admitted) return true;
    backlog_move(&source->discovery.backlog, file, QUEUE_NONE);
    AUTO_FREE char *path = folder_path(&source->folder, file->name);
    /* Opening an object would be a request, and reading it tells as much. */
    if (!folder_is_posix(&source->folder)) return offer_as_found(source, file, path, -1, err);
    struct stamp stamp;
    AUTO_CLOSE int fd = input_open(path, &stamp);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) return error_system(err, errno, "cannot open %s", path);
    if (fd < 0) {
        retry_later(source, file, path, errno, NULL);
        return true;
    }
    bool is_stale = !stamp_equal(stamp, file->stamp);
    file->stamp = stamp;
    file->may_be_read |= is_stale;
    if (is_stale && !(file->changed && source->context->available_now)) {
        if (source->context->available_now)
            report(source->context->reporter, REPORT_INFO, "source '%s': waiting for %s, which is still being written",
                   source->name, path);
        wait_to_settle(source, file);
        return true;
    }
    return offer_settled(source, file, path, fd, err);
}

static bool fill_offer(struct files_source *source, struct offer *offer, struct error *err) {
    const struct reader *reader = &source->reader;
    int64_t max_files = source->base.samples ? SAMPLE_FILES : source->options->max_files;
    int64_t max_bytes = source->base.samples ? SAMPLE_BYTES : source->options->max_bytes;
    /* A limit that the user did not set must not change a result. */
    if (source->base.event_time && source->options->sets_max_files && !source->options->sets_max_bytes)
        max_bytes = INT64_MAX;
    int64_t files = 0, bytes = 0;
    struct found_file *file;
    while ((file = backlog_first(&source->discovery.backlog, QUEUE_READY))) {
        if (cancel_is_set(source->context->stopping)) return error_cancelled(err);
        bool counts = !file->changed;
        int64_t total = saturating_add(bytes, file->stamp.size);
        if (counts && files > 0 && (files == max_files || total > max_bytes)) break;
        size_t before = reader->count;
        if (before - (size_t)files == MAX_CHANGED_PER_BATCH) break;
        if (!offer_file(source, file, err)) return false;
        if (!counts || reader->count == before) continue;
        files++;
        offer->bytes = bytes = total;
    }
    return true;
}

/* Files that were written together just before an `available_now` run go into batches as if they were all old. */
static int64_t hold_us(struct files_source *source) {
    if (!source->context->available_now) return 0;
    if (!source->hold_until_us) {
        const struct file_heap *waiting = &source->discovery.backlog.queues[QUEUE_WAITING];
        source->hold_until_us = 1;
        for (size_t i = 0; i < waiting->count; i++)
            source->hold_until_us = MAX(source->hold_until_us, waiting->files[i]->due_us);
    }
    const struct found_file *next = backlog_first(&source->discovery.backlog, QUEUE_WAITING);
    if (!next || next->due_us > source->hold_until_us) return 0;
    return MAX(1, source->hold_until_us - clock_steady_us());
}

/* A sink's batch is best read as one, but a backlog does not wait for that. */
static bool awaits_rest_of_batch(const struct files_source *source) {
    int64_t since_us = source->discovery.publishers.partial_since_us;
    return since_us && !source->context->available_now && clock_steady_us() - since_us < LONGEST_WAIT_FOR_BATCH_US &&
           (int64_t)source->discovery.backlog.queues[QUEUE_READY].count <= source->options->max_files;
}

/*
 * Reports the unread files, which hold the watermark. A file that only waits for `settle` counts as unread. A file that
 * is still being written does not.
 */
static void report_unread(struct files_source *source, struct offer *offer) {
    const struct discovery *discovery = &source->discovery;
    const struct file_heap *waiting = &discovery->backlog.queues[QUEUE_WAITING];
    source->unread = (struct unread){NULL, 0, offer->size, offer->lag, UNKNOWN_TIME, UNKNOWN_TIME};
    offer->unread = &source->unread;
    offer->unread_count = 1;
    offer->holds_watermark = source->has_left_whole_file || discovery->publishers.partial_since_us ||
                             discovery_is_behind(discovery) || notifications_is_behind(&source->notifications);
    for (size_t i = 0; i < waiting->count; i++) {
        const struct found_file *file = waiting->files[i];
        if (file->changed) continue;
        offer->holds_watermark |= file->is_blocked;
        source->unread.left += !file->open && !file->is_growing && !file->failures;
    }
}

static bool source_extend(struct source *base, struct offer *offer, struct error *err) {
    struct files_source *source = (struct files_source *)base;
    if (follows(source)) return follower_plan(&source->follower, base->event_time != NULL, offer, err);
    struct discovery *discovery = &source->discovery;
    struct kv kv = source->context->kv;
    for (size_t i = 0; i < source->reader.count; i++)
        backlog_move(&discovery->backlog, source->reader.inputs[i].owner, QUEUE_READY);
    reader_clear(&source->reader);

    if (!notifications_refresh(&source->notifications, err) || !discovery_refresh(discovery, err)) return false;
    int64_t held_us = hold_us(source);
    bool awaits_rest = awaits_rest_of_batch(source);
    if (!held_us && !awaits_rest && !fill_offer(source, offer, err)) return false;
    for (size_t i = 0; i < source->reader.count; i++) damage_apply_known(&source->damaged, &source->reader.inputs[i]);
    /* The queue's messages are about to be deleted on the strength of these records. */
    if (discovery->wrote_kv && !kv_sync(kv, err)) return false;
    discovery->wrote_kv = false;

    offer->has_data = source->reader.count > 0;
    offer->not_ready = awaits_rest || backlog_first(&discovery->backlog, QUEUE_WAITING) ||
                       discovery_is_behind(discovery) || notifications_is_behind(&source->notifications);
    offer->unreadable = discovery_root_error(discovery, &source->root_error);
    if (source->has_left_whole_file && !source->has_read_file && !offer->has_data && !offer->not_ready)
        offer->unreadable = "none of its new files could be read; the warnings above say why";
    offer->size = (int64_t)source->reader.count;
    offer->lag = awaits_rest ? 0 : (int64_t)discovery->backlog.queues[QUEUE_READY].count;
    offer->retry_us = held_us ? held_us : discovery_wait_us(discovery);
    if (holds_watermark(source)) report_unread(source, offer);
    return true;
}

/* Between batches all that was read has committed, so after_read can try again, and needless messages can go. */
static bool source_plan(struct source *base, struct offer *offer, struct error *err) {
    struct files_source *source = (struct files_source *)base;
    return after_read_run(&source->after_read, err) && source_extend(base, offer, err) &&
           notifications_acknowledge(&source->notifications, err);
}

static enum claim source_claim(struct source *base, struct piece *piece, void **work) {
    return reader_claim(&((struct files_source *)base)->reader, piece, work);
}

static double source_share_claimed(const struct source *base) {
    return reader_share_claimed(&((const struct files_source *)base)->reader);
}

static bool source_read(struct source *base, struct piece *piece, void *work) {
    return reader_read(&((struct files_source *)base)->reader, piece, work);
}

static bool source_infer(struct source *base, struct buffer *inferred, struct offer *offer, struct error *err) {
    (void)offer;
    return folder_keys_infer(&((struct files_source *)base)->reader, base->samples, inferred, err);
}

static bool source_find_damage(struct source *base) {
    struct files_source *source = (struct files_source *)base;
    return damage_find(&source->damaged, &source->reader);
}

/* An object was replaced after it was found. */
static bool stat_again(struct files_source *source, const struct input *input, struct error *err) {
    struct found_file *file = input->owner;
    bool found;
    if (!folder_stat(&source->folder, file->name, &file->stamp, &found, err)) return false;
    if (found && !stamp_equal(file->stamp, input->stamp)) {
        wait_to_settle(source, file);
        return true;
    }
    retry_later(source, file, input->path, found ? EIO : ENOENT,
                "its contents are not of the size and ETag that it has");
    return !found || notifications_require_listing(&source->notifications, err);
}

static bool save_input(struct files_source *source, const struct input *input, struct error *err) {
    struct found_file *file = input->owner;
    if (input->outcome == INPUT_FAILED) {
        retry_later(source, file, input->path, input->failure, input->refusal);
        return input->failure == ENOENT || notifications_require_listing(&source->notifications, err);
    }
    if (input->outcome == INPUT_STALE && !folder_is_posix(&source->folder)) return stat_again(source, input, err);
    if (input->outcome == INPUT_STALE) {
        wait_to_settle(source, file);
        return true;
    }
    struct seen_file seen = {input->stamp, input->head_hash, .is_unread = input->is_replaced};
    struct stamp now;
    source->has_read_file = true;
    if (input->outcome == INPUT_BROKEN) {
        warn(source, input->path, "could be read only in part; see the rejects");
        /* Its reject reports the change, so record the file as it is now, to avoid a second reject. */
        if (folder_find(&source->folder, file->name, &now)) seen = (struct seen_file){now, 0};
    } else if (input->changed) {
        warn(source, input->path, "changed after it was read, and is not read again");
    } else if (input->damage) {
        seen.is_damaged = true;
        warn(source, input->path, "is damaged or cut short, so none of its rows is read; it is read if it is replaced");
    } else if (input->stamp.size == 0) {
        warn(source, input->path, "is empty; it is read if it is filled later");
    } else if (input->partly_kept && source->after_read.action == AFTER_READ_DELETE) {
        warn(source, input->path, "is not deleted, because its rejects hold only a part of what could not be read");
    } else if (!after_read_note(&source->after_read, file->name, input->stamp, err)) {
        return false;
    }
    if (!seen_put(source->context->kv, file->name, seen, err)) return false;
    backlog_remove(&source->discovery.backlog, file);
    return true;
}

static bool source_save(struct source *base, struct error *err) {
    struct files_source *source = (struct files_source *)base;
    if (follows(source) && !follower_save(&source->follower, err)) return false;
    for (size_t i = 0; !follows(source) && i < source->reader.count; i++)
        if (!save_input(source, &source->reader.inputs[i], err)) return false;
    reader_clear(&source->reader);
    return kv_put_i64(source->context->kv, STARTED_KEY, 1, err);
}

static bool source_release(struct source *base, struct error *err) {
    struct files_source *source = (struct files_source *)base;
    return after_read_run(&source->after_read, err) && notifications_acknowledge(&source->notifications, err);
}

static void source_close(struct source *base) {
    struct files_source *source = (struct files_source *)base;
    reader_clear(&source->reader);
    notifications_close(&source->notifications);
    discovery_close(&source->discovery);
    folder_close(&source->folder);
    follower_close(&source->follower);
    after_read_close(&source->after_read);
    base->wake_fd = -1;
}

static bool source_describe(const struct source *base, struct kv kv, struct buffer *out, struct error *err) {
    return follows((const struct files_source *)base) ? tails_describe(kv, out, err) : seen_describe(kv, out, err);
}

static bool source_move(const struct source *base, struct kv kv, const char *when, struct error *err) {
    return source_set_start_time(kv, when, ((const struct files_source *)base)->zone, err);
}

const struct source_type files_source = {
    .name = "files",
    .doc = "Reads each file that appears in a folder, local or in an object store, once, oldest first.",
    .options = files_source_option_defs,
    .options_size = sizeof(struct source_options),
    .capabilities = SOURCE_PLANS_AHEAD,
    .lag_unit = "files",
    .bind = source_bind,
    .open = source_open,
    .plan = source_plan,
    .extend = source_extend,
    .claim = source_claim,
    .share_claimed = source_share_claimed,
    .read = source_read,
    .infer = source_infer,
    .find_damage = source_find_damage,
    .save = source_save,
    .release = source_release,
    .close = source_close,
    .describe = source_describe,
    .move = source_move,
    .open_replay = source_open_replay,
};

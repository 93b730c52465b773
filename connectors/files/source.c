/* The `files` source. Its position is the set of files that it has seen; a batch is the oldest that it has not. */
#include "connectors/files/discovery.h"
#include "connectors/files/files.h"
#include "connectors/files/reader.h"
#include "connectors/files/seen.h"
#include "core/clock.h"
#include "core/fs.h"
#include "core/memory.h"
#include "core/time_text.h"

#include <errno.h>
#include <inttypes.h>

/* Present once the files of the very first listing are dealt with, so that `include_existing` applies only once. */
#define STARTED_KEY "started"
/* From `weir reset --to`, in place of `include_existing`: that listing passes over the files from before this time. */
#define START_TIME_KEY "start_us"
#define MAX_CHANGED_PER_BATCH 10000
/* A file that cannot be opened is tried again after 1 second, then twice as long each time, up to 2^6. */
#define MAX_RETRY_DOUBLINGS 6

struct source_options {
    const char *path;
    struct folder_options folder;
    int64_t max_files, max_bytes, backfill_interval_us;
    bool include_existing;
    struct decoder_options decoder;
};

static const struct option_def option_defs[] = {
    {.name = "path",
     .type = OPT_PATH,
     .offset = offsetof(struct source_options, path),
     .required = true,
     .doc = "The folder that is watched for new files."},
    {.name = "max_files_per_trigger",
     .type = OPT_INT,
     .offset = offsetof(struct source_options, max_files),
     .fallback = "1000",
     .min = 1,
     .doc = "The most files in one batch."},
    {.name = "max_bytes_per_trigger",
     .type = OPT_SIZE,
     .offset = offsetof(struct source_options, max_bytes),
     .fallback = "1 GiB",
     .min = 1,
     .doc = "The most bytes in one batch. A larger file is a batch of its own."},
    {.name = "backfill_interval",
     .type = OPT_DURATION,
     .offset = offsetof(struct source_options, backfill_interval_us),
     .fallback = "5 minutes",
     .min = US_PER_MS,
     .max = 365 * US_PER_DAY,
     .doc = "How often the whole folder is listed, to find files that no event announced."},
    {.name = "include_existing",
     .type = OPT_BOOL,
     .offset = offsetof(struct source_options, include_existing),
     .fallback = "true",
     .doc = "Whether the files that are there at the very first start are read."},
    {.name = "Which files",
     .type = OPT_GROUP,
     .offset = offsetof(struct source_options, folder),
     .table = folder_option_defs},
    {.name = "Formats",
     .type = OPT_GROUP,
     .offset = offsetof(struct source_options, decoder),
     .table = decoder_option_defs},
    {0},
};

struct files_source {
    struct source base;
    const char *name;
    const struct source_options *options;
    const struct time_zone *zone;
    struct decoder *decoder;
    struct folder folder;

    const struct connector_context *context;
    struct discovery discovery;
    struct reader reader;  /* The offer. Each input's owner is its found_file. */
    int64_t hold_until_us; /* `available_now`: when all that the listing found has settled; 0 before it. */
};

static struct source *source_bind(const struct connector_binding *binding) {
    const struct source_options *options = binding->options;
    struct files_source *source = ARENA_NEW(binding->arena, struct files_source);
    bool valid = folder_bind(&source->folder, options->path, &options->folder, binding);
    source->decoder = decoder_bind(binding, &options->decoder, FRAMING_STREAM);
    if (!valid || !source->decoder) return NULL;
    source->base = (struct source){.type = &files_source,
                                   .schema = decoder_schema(source->decoder),
                                   .identity = arena_printf(binding->arena, "folder %s", options->path),
                                   .wake_fd = -1};
    source->name = binding->name;
    source->options = options;
    source->zone = binding->zone;
    source->reader.decoder = source->decoder;
    return &source->base;
}

static bool source_open(struct source *base, const struct connector_context *context, const bool *needed,
                        struct error *err) {
    struct files_source *source = (struct files_source *)base;
    const struct source_options *options = source->options;
    int64_t started = 0, start_us = options->include_existing ? INT64_MIN : INT64_MAX;
    if (!kv_get_i64(context->kv, STARTED_KEY, &started, err) ||
        !kv_get_i64(context->kv, START_TIME_KEY, &start_us, err))
        return false;
    source->context = context;
    source->hold_until_us = 0;
    decoder_select(source->decoder, needed);
    folder_open(&source->folder, context);
    source->discovery = (struct discovery){.source_name = source->name,
                                           .folder = &source->folder,
                                           .context = context,
                                           .settle_us = options->folder.settle_us,
                                           .backfill_interval_us = options->backfill_interval_us,
                                           .skip_existing = !started && start_us != INT64_MIN,
                                           .skip_until_us = start_us};
    base->wake_fd = discovery_open(&source->discovery);
    if (!source->discovery.skip_existing) return true;
    /* Here rather than in `plan`, so that no file that comes after the pipeline has started is passed over. */
    return discovery_refresh(&source->discovery, err) && kv_put_i64(context->kv, STARTED_KEY, 1, err) &&
           checkpoint_flush(context->kv.checkpoint, err);
}

static void warn(const struct files_source *source, const char *path, const char *what) {
    report(source->context->reporter, REPORT_WARNING, "source '%s': %s %s", source->name, path, what);
}

/* Takes a file that cannot be read out of the way of those after it. */
static void set_aside(struct files_source *source, struct found_file *file, const char *path, int errno_value) {
    struct backlog *backlog = &source->discovery.backlog;
    bool last_try = source->context->available_now;
    if (errno_value == ENOENT || errno_value == ENOTDIR) {
        if (!file->changed) warn(source, path, "vanished before it was read");
        backlog_remove(backlog, file);
        return;
    }
    if (file->failures == 0) {
        struct error problem;
        error_system(&problem, errno_value, "cannot be read, and is tried again %s",
                     last_try ? "in the next run" : "later");
        warn(source, path, problem.message);
    }
    if (last_try) {
        backlog_remove(backlog, file);
        return;
    }
    backlog_delay(backlog, file, clock_steady_us() + (US_PER_SECOND << file->failures));
    file->failures = MIN(file->failures + 1, MAX_RETRY_DOUBLINGS);
}

static void wait_to_settle(struct files_source *source, struct found_file *file) {
    file->finished = false;
    backlog_delay(&source->discovery.backlog, file, clock_steady_us() + source->options->folder.settle_us);
}

/* Offers a reject for a file that was read before, unless it still holds the same. */
static bool offer_changed(struct files_source *source, struct found_file *file, const char *path, int fd,
                          struct error *err) {
    struct kv kv = source->context->kv;
    struct seen_file seen = {0};
    bool found;
    if (!seen_get(kv, file->name, &seen, &found, err)) return false;
    if (found && seen_unchanged(seen, fd, file->stamp, file->touched)) {
        seen.stamp = file->stamp;
        source->discovery.wrote_kv = true;
        if (!seen_put(kv, file->name, seen, err)) return false;
        backlog_remove(&source->discovery.backlog, file);
        return true;
    }
    struct input *input = reader_add(&source->reader, path, file->stamp);
    input->owner = file;
    input->changed = arena_printf(source->reader.arena,
                                  "the file changed after it was read (from %" PRId64 " to %" PRId64 " bytes), and is "
                                  "not read again; put new rows in a file with a new name",
                                  seen.stamp.size, file->stamp.size);
    return true;
}

/* Adds the file to the offer if it can be opened and is as it was found, so that no batch is spent on a bad one. */
static bool offer_file(struct files_source *source, struct found_file *file, struct error *err) {
    backlog_move(&source->discovery.backlog, file, QUEUE_NONE);
    AUTO_FREE char *path = folder_path(&source->folder, file->name);
    struct stamp stamp;
    AUTO_CLOSE int fd = input_open(path, &stamp);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) return error_system(err, errno, "cannot open %s", path);
    if (fd < 0) {
        set_aside(source, file, path, errno);
        return true;
    }
    bool moved_on = !stamp_equal(stamp, file->stamp);
    file->stamp = stamp;
    if (moved_on && !(file->changed && source->context->available_now)) {
        if (source->context->available_now)
            report(source->context->reporter, REPORT_INFO, "source '%s': waiting for %s, which is still being written",
                   source->name, path);
        wait_to_settle(source, file);
        return true;
    }
    if (file->changed) return offer_changed(source, file, path, fd, err);
    reader_add(&source->reader, path, stamp)->owner = file;
    return true;
}

static bool fill_offer(struct files_source *source, struct error *err) {
    const struct reader *reader = &source->reader;
    int64_t files = 0, bytes = 0;
    struct found_file *file;
    while ((file = backlog_first(&source->discovery.backlog, QUEUE_READY))) {
        if (atomic_load(source->context->stopping)) return error_cancelled(err);
        bool counts = !file->changed;
        int64_t total = saturating_add(bytes, file->stamp.size);
        if (counts && files > 0 && (files == source->options->max_files || total > source->options->max_bytes)) break;
        size_t before = reader->count;
        if (before - (size_t)files == MAX_CHANGED_PER_BATCH) break;
        if (!offer_file(source, file, err)) return false;
        if (!counts || reader->count == before) continue;
        files++;
        bytes = total;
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

static bool source_plan(struct source *base, struct offer *offer, struct error *err) {
    struct files_source *source = (struct files_source *)base;
    struct discovery *discovery = &source->discovery;
    struct kv kv = source->context->kv;
    for (size_t i = 0; i < source->reader.count; i++)
        backlog_move(&discovery->backlog, source->reader.inputs[i].owner, QUEUE_READY);
    reader_clear(&source->reader);

    if (!discovery_refresh(discovery, err)) return false;
    int64_t held_us = hold_us(source);
    if (!held_us && !fill_offer(source, err)) return false;
    if (discovery->wrote_kv && !checkpoint_flush(kv.checkpoint, err)) return false;
    discovery->wrote_kv = false;

    offer->has_data = source->reader.count > 0;
    offer->unsettled = backlog_first(&discovery->backlog, QUEUE_WAITING) != NULL;
    offer->lag = (int64_t)discovery->backlog.queues[QUEUE_READY].count;
    offer->retry_us = held_us ? held_us : discovery_wait_us(discovery);
    return true;
}

static enum claim source_claim(struct source *base, struct piece *piece, void **work) {
    return reader_claim(&((struct files_source *)base)->reader, piece, work);
}

static bool source_read(struct source *base, struct piece *piece, void *work) {
    return reader_read(&((struct files_source *)base)->reader, piece, work);
}

static bool save_input(struct files_source *source, const struct input *input, struct error *err) {
    struct found_file *file = input->owner;
    if (input->outcome == INPUT_FAILED) {
        set_aside(source, file, input->path, input->failure);
        return true;
    }
    if (input->outcome == INPUT_MOVED_ON) {
        wait_to_settle(source, file);
        return true;
    }
    struct seen_file seen = {input->stamp, input->head_hash};
    struct stamp now;
    if (input->outcome == INPUT_BROKEN) {
        warn(source, input->path, "could be read only in part; see the rejects");
        /* Its reject tells of the change, so what is left of it needs no second one. */
        if (folder_find(&source->folder, file->name, &now)) seen = (struct seen_file){now, 0};
    } else if (input->changed) {
        warn(source, input->path, "changed after it was read, and is not read again");
    } else if (input->stamp.size == 0) {
        warn(source, input->path, "is empty; it is read if it is filled later");
    }
    if (!seen_put(source->context->kv, file->name, seen, err)) return false;
    backlog_remove(&source->discovery.backlog, file);
    return true;
}

static bool source_save(struct source *base, struct error *err) {
    struct files_source *source = (struct files_source *)base;
    for (size_t i = 0; i < source->reader.count; i++)
        if (!save_input(source, &source->reader.inputs[i], err)) return false;
    reader_clear(&source->reader);
    return kv_put_i64(source->context->kv, STARTED_KEY, 1, err);
}

static void source_close(struct source *base) {
    struct files_source *source = (struct files_source *)base;
    reader_clear(&source->reader);
    discovery_close(&source->discovery);
    base->wake_fd = -1;
}

static bool source_describe(const struct source *base, struct kv kv, struct buffer *out, struct error *err) {
    (void)base;
    return seen_describe(kv, out, err);
}

static bool source_move(const struct source *base, struct kv kv, const char *when, struct error *err) {
    int64_t start_us = INT64_MIN;
    if (strcmp(when, "latest") == 0) {
        start_us = clock_wall_us();
    } else if (strcmp(when, "earliest") != 0 &&
               !timestamp_parse_dated(str_of(when), ((const struct files_source *)base)->zone, &start_us)) {
        return error_set(err, ERR_FATAL,
                         "a files source starts at earliest, latest or a time such as 2026-03-01T12:00:00Z, not '%s'",
                         when);
    }
    return kv_put_i64(kv, START_TIME_KEY, start_us, err);
}

const struct source_type files_source = {
    .name = "files",
    .doc = "Reads each file that appears in a folder, once, oldest first.",
    .options = option_defs,
    .options_size = sizeof(struct source_options),
    .lag_unit = "files",
    .bind = source_bind,
    .open = source_open,
    .plan = source_plan,
    .claim = source_claim,
    .read = source_read,
    .save = source_save,
    .close = source_close,
    .describe = source_describe,
    .move = source_move,
};

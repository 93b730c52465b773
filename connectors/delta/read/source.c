/* The `delta` source: where it starts, and how much of its cursor's queue each batch takes. */
#include "connectors/delta/protocol.h"
#include "connectors/delta/read/cursor.h"
#include "connectors/delta/read/order.h"
#include "connectors/delta/read/read.h"
#include "connectors/delta/read/times.h"
#include "core/base/memory.h"
#include "core/os/clock.h"

#include <stdio.h>

#define DEFAULT_MAX_FILES 1000
/* All windows of a batch are open at once, so under a watermark a table of few large files is cut up too. */
#define DEFAULT_TIMED_BYTES ((int64_t)256 << 20)
#define LOCAL_POLL_US (100 * US_PER_MS)
#define REMOTE_POLL_US US_PER_SECOND

struct source_options {
    struct storage_options storage;
    struct snippet starting_version, starting_timestamp;
    int64_t max_files, max_bytes, poll_us;
    struct delta_rules rules;
};

static const struct option_def option_defs[] = {
    {.name = "Where",
     .type = OPT_GROUP,
     .offset = offsetof(struct source_options, storage),
     .table = storage_option_defs},
    {.name = "starting_version",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct source_options, starting_version),
     .doc = "In place of the table's present rows, a new source reads the commits from this version on: a number, "
            "`earliest`, or `latest` for new commits only."},
    {.name = "starting_timestamp",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct source_options, starting_timestamp),
     .doc = "The same, from the first commit at or after this time."},
    {.name = "max_files_per_trigger",
     .type = OPT_INT,
     .offset = offsetof(struct source_options, max_files),
     .min = 1,
     .doc = "The most files in one batch. The default is 1000, or no limit with `max_bytes_per_trigger`."},
    {.name = "max_bytes_per_trigger",
     .type = OPT_SIZE,
     .offset = offsetof(struct source_options, max_bytes),
     .min = 1,
     .doc = "A batch takes no further file once it has this much. With a watermark and neither limit, 256 MiB."},
    {.name = "skip_change_commits",
     .type = OPT_BOOL,
     .offset = offsetof(struct source_options, rules.skip_change_commits),
     .fallback = "false",
     .doc = "Skips each commit that updates or deletes rows, and with it the rows that it adds."},
    {.name = "ignore_deletes",
     .type = OPT_BOOL,
     .offset = offsetof(struct source_options, rules.ignore_deletes),
     .fallback = "false",
     .doc = "Skips each commit that only deletes whole files, as dropping a partition does."},
    {.name = "change_feed",
     .type = OPT_BOOL,
     .offset = offsetof(struct source_options, rules.change_feed),
     .fallback = "false",
     .doc = "Reads inserts, updates and deletes, with the columns `_change_type`, `_commit_version` and "
            "`_commit_timestamp`."},
    {.name = "poll_interval",
     .type = OPT_DURATION,
     .offset = offsetof(struct source_options, poll_us),
     .min = US_PER_MS,
     .doc = "How often an idle source looks for a commit. The default is 100 ms, or 1 second in an object store."},
    {0},
};

struct delta_source {
    struct source base;
    const struct source_options *options;
    struct storage_place place;
    struct delta_start start;
    int64_t poll_us;
    const char *owner;
    const char *missing_message; /* What to say while there is no table. */
    const struct time_zone *zone;
    struct delta_columns columns;

    struct source_run {
        const struct connector_context *context;
        struct delta_cursor cursor;
        struct delta_scan scan;
        char *table_id; /* NULL until it has a position. */
        struct delta_position saved;
        struct unread unread; /* The offer's. */
        bool attached, is_absent;
        int64_t latest_version; /* When it last attached. */
        int64_t last_version;   /* Later ones are not offered. */
        int64_t next_poll_us;   /* On the steady clock. */
    } run;
};

static bool bind_start(struct delta_start *start, const struct connector_binding *binding) {
    const struct source_options *options = binding->options;
    struct snippet version = options->starting_version, time = options->starting_timestamp;
    if (version.text && time.text)
        return diagnose(binding->diagnostics, snippet_pos(time, 0),
                        "give starting_version or starting_timestamp, not both");
    if (version.text && !delta_start_parse_version(version.text, start))
        return diagnose(binding->diagnostics, snippet_pos(version, 0),
                        "starting_version must be a version, earliest or latest, not '%s'", version.text);
    return !time.text || delta_start_parse_time(time.text, binding->zone, start) ||
           diagnose(binding->diagnostics, snippet_pos(time, 0),
                    "starting_timestamp must be a time such as 2026-03-01 12:00:00, not '%s'", time.text);
}

static struct source *source_bind(const struct connector_binding *binding) {
    const struct source_options *options = binding->options;
    struct delta_rules rules = options->rules;
    struct delta_source *source = ARENA_NEW(binding->arena, struct delta_source);
    bool good = bind_start(&source->start, binding);
    if (rules.change_feed && (rules.skip_change_commits || rules.ignore_deletes))
        good = diagnose(binding->diagnostics, node_pos(binding->node, "change_feed"),
                        "a change feed skips nothing, so it takes no %s; filter on " LAKE_CHANGE_TYPE " instead",
                        rules.ignore_deletes ? "ignore_deletes" : "skip_change_commits");
    if (!storage_bind(&source->place, &options->storage, binding->arena, binding->diagnostics) ||
        !delta_columns_bind(&source->columns, &source->base, &source->place, rules.change_feed, binding) || !good)
        return NULL;
    source->base.type = &delta_source;
    source->options = options;
    source->poll_us = options->poll_us                            ? options->poll_us
                      : source->place.capabilities & STORE_REMOTE ? REMOTE_POLL_US
                                                                  : LOCAL_POLL_US;
    source->owner = arena_printf(binding->arena, "source '%s'", binding->name);
    source->missing_message = arena_printf(
        binding->arena, "there is no Delta table at %s; run what writes it, or correct `path`", source->place.root);
    source->zone = binding->zone;
    return &source->base;
}

static void set_limits(const struct delta_source *source, struct delta_cursor *cursor) {
    int64_t files = source->options->max_files, bytes = source->options->max_bytes;
    cursor->batch_files = files ? files : bytes ? INT64_MAX : DEFAULT_MAX_FILES;
    cursor->batch_bytes = bytes ? bytes : files || !source->base.event_time ? INT64_MAX : DEFAULT_TIMED_BYTES;
}

static bool source_open(struct source *base, const struct connector_context *context, const bool *needed,
                        struct error *err) {
    struct delta_source *source = (struct delta_source *)base;
    struct source_run *run = &source->run;
    struct storage *storage = storage_open(&source->place, context->stopping, err);
    if (storage) storage_set_room(storage, (struct room){.beside = context->checkpoint_path});
    *run =
        (struct source_run){.context = context,
                            .cursor = {storage, &source->columns, source->options->rules, context->reporter,
                                       source->owner, .queue = {.event_time = base->event_time, .zone = source->zone}},
                            .scan = {{storage, NULL, needed, source->zone}, source->place.capabilities & STORE_REMOTE},
                            .last_version = DELTA_LATEST};
    set_limits(source, &run->cursor);
    delta_columns_open(&source->columns, needed);
    AUTO_BUFFER struct buffer table_id = {0};
    if (!storage || !delta_position_load(context->kv, &table_id, &run->saved, err) ||
        !delta_unread_load(context->kv, &run->cursor.unread, err))
        return false;
    if (run->saved.version >= 0) run->table_id = mem_strdup(buffer_text(&table_id));
    run->cursor.next = run->saved;
    return true;
}

/* For a source that cannot go on where it is. From `version`, unless that is -1, it would miss and repeat no row. */
static bool advise_reset(const struct delta_source *source, int64_t version, struct error *err) {
    if (err->kind != ERR_FATAL) return false;
    struct remedy remedy = {.starts_over = version < 0, .source = source->run.context->id};
    if (version >= 0) {
        remedy.purpose = "To go on from that version with its columns";
        (void)snprintf(remedy.to, sizeof remedy.to, "%" PRId64, version);
    }
    return error_remedy(err, remedy);
}

static bool await_table(struct delta_source *source, struct offer *offer, struct error *err) {
    struct source_run *run = &source->run;
    if (run->table_id && run->context->available_now) {
        error_set(err, ERR_FATAL, "the table %s is gone; put it back", source->place.root);
        return advise_reset(source, -1, err);
    }
    offer->unreadable = source->missing_message;
    run->is_absent = true;
    return true;
}

static bool choose_start(struct delta_source *source, const struct delta_snapshot *latest, struct error *err) {
    struct source_run *run = &source->run;
    struct delta_position start = {.in_snapshot = source->start.kind == START_SNAPSHOT};
    if (!delta_start_resolve(source->start, latest, &start.version, err)) return false;
    run->saved = run->cursor.next = start;
    run->table_id = mem_strdup(latest->metadata->id);
    report(run->context->reporter, REPORT_INFO, "%s: starting with %s version %" PRId64, source->owner,
           start.in_snapshot ? "the rows of" : "the commit of", start.version);
    /* `latest` would mean another version at the next start. */
    return start.version <= latest->version ||
           delta_position_store(run->context->kv, run->table_id, start, STR(""), err);
}

static bool check_same_table(const struct delta_source *source, const struct delta_snapshot *latest,
                             struct error *err) {
    const struct source_run *run = &source->run;
    struct delta_position next = run->cursor.next;
    if (strcmp(run->table_id, latest->metadata->id) != 0)
        return error_set(err, ERR_FATAL, "%s is not the table that was being read: that one was deleted or replaced",
                         source->place.root);
    return next.version <= latest->version + (!next.in_snapshot && !next.index) ||
           error_set(err, ERR_FATAL, "%s has gone back to version %" PRId64 ", and later ones were read already",
                     source->place.root, latest->version);
}

/* Leaves `attached` false while there is no table. */
static bool attach(struct delta_source *source, struct offer *offer, struct error *err) {
    struct source_run *run = &source->run;
    AUTO_SNAPSHOT struct delta_snapshot *latest = delta_snapshot_load(run->cursor.storage, DELTA_LATEST, err);
    if (!latest) return false;
    if (latest->version < 0) return await_table(source, offer, err);
    if (!run->table_id && !choose_start(source, latest, err)) return false;
    if (!check_same_table(source, latest, err) || !delta_cursor_attach(&run->cursor, latest->version, err))
        return advise_reset(source, -1, err);
    if (run->cursor.rules.change_feed && !delta_property_flag(latest->metadata, DELTA_CHANGE_FEED, false))
        report(run->context->reporter, REPORT_WARNING,
               "%s: the table has no change feed, so its first update or delete will stop the pipeline; set "
               "`change_feed: true` on the sink that writes it, or the property " DELTA_CHANGE_FEED,
               source->owner);
    run->latest_version = latest->version;
    if (run->context->available_now) run->last_version = MIN(run->last_version, latest->version);
    run->attached = true;
    run->is_absent = false;
    return true;
}

/* How much of the queue the next batch takes, so far. */
struct admission {
    size_t files;
    int64_t bytes;
};

/*
 * As in Spark, the last file may exceed the limit of bytes. A commit that cannot be split must fit within the limits,
 * unless it is the batch's first.
 */
static void admit(const struct delta_source *source, struct admission *batch) {
    const struct delta_cursor *cursor = &source->run.cursor;
    size_t count = delta_cursor_waiting(cursor);
    while (batch->files < count && (int64_t)batch->files < cursor->batch_files && batch->bytes < cursor->batch_bytes) {
        const struct delta_input *inputs = cursor->queue.items + cursor->taken;
        struct admission more = *batch;
        do more.bytes = saturating_add(more.bytes, inputs[more.files++].file.size);
        while (more.files < count && inputs[more.files].joins_previous);
        bool fits = (int64_t)more.files <= cursor->batch_files && more.bytes <= cursor->batch_bytes;
        if (batch->files && more.files > batch->files + 1 && !fits) return;
        *batch = more;
    }
}

/* Whether the files that wait take so much memory that the log is read no further for now. */
static bool is_queue_full(const struct delta_cursor *cursor) {
    return delta_cursor_waiting(cursor) && delta_inputs_bytes(&cursor->queue) > budget_share(4, SIZE_MAX);
}

/*
 * Reads the log until something is left over for a later batch. With a watermark it reads to the end, since every
 * unread file holds the watermark back.
 */
static bool fill(struct delta_source *source, struct admission *batch, struct offer *offer, struct error *err) {
    struct source_run *run = &source->run;
    struct delta_cursor *cursor = &run->cursor;
    for (bool may_attach = true;;) {
        admit(source, batch);
        bool is_full = batch->files < delta_cursor_waiting(cursor) && !source->base.event_time;
        if (is_full || is_queue_full(cursor) || cursor->next.version > run->last_version) return true;
        if (cancel_is_set(run->context->stopping)) return error_cancelled(err);
        if (source->columns.schema_change.length || clock_steady_us() < run->next_poll_us) return true;
        if (!run->attached && may_attach) {
            may_attach = false;
            if (!attach(source, offer, err)) return false;
            if (run->attached) continue;
        }
        enum delta_next outcome = DELTA_CURRENT;
        if (run->attached && !delta_cursor_step(cursor, &outcome, err))
            return advise_reset(source, delta_cursor_resume_version(cursor), err);
        if (outcome == DELTA_CURRENT) break;
        run->attached = outcome == DELTA_MOVED;
    }
    /* Other sources may have the engine ask far more often, and each poll of an object store costs two requests. */
    if (source->place.capabilities & STORE_REMOTE) run->next_poll_us = clock_steady_us() + source->poll_us;
    return true;
}

static bool same_position(struct delta_position a, struct delta_position b) {
    return a.version == b.version && a.index == b.index && a.in_snapshot == b.in_snapshot;
}

static bool make_offer(struct delta_source *source, bool is_open_batch, struct offer *offer, struct error *err) {
    struct source_run *run = &source->run;
    struct delta_cursor *cursor = &run->cursor;
    struct admission batch = {0};
    delta_scan_clear(&run->scan);
    bool has_failed = !fill(source, &batch, offer, err), has_schema_change = source->columns.schema_change.length;
    offer->has_data = has_schema_change || batch.files || !same_position(cursor->next, run->saved);
    /* What comes before a version that stops the source is committed first. */
    if (has_failed && (err->kind != ERR_FATAL || !run->attached || !(offer->has_data || is_open_batch))) return false;
    offer->has_data |= has_failed;
    if (batch.files && !has_schema_change)
        delta_scan_offer(&run->scan, cursor->queue.items + cursor->taken, batch.files, offer);
    int64_t unread_versions = run->attached ? run->latest_version + 1 - cursor->next.version : 0;
    offer->lag = (int64_t)(delta_cursor_waiting(cursor) - batch.files) + MAX(unread_versions, has_failed);
    offer->lag_is_vague = !source->base.event_time; /* The log is not read to its end. */
    if (source->base.event_time) {
        size_t waiting = delta_cursor_waiting(cursor);
        run->unread = delta_unread(waiting ? cursor->queue.items + cursor->taken : NULL, waiting, batch.files);
        offer->unread = &run->unread;
        offer->unread_count = 1;
        offer->holds_watermark =
            has_failed || ((!run->attached || is_queue_full(cursor)) && cursor->next.version <= run->last_version);
    }
    offer->retry_us = source->poll_us;
    offer->unreadable = run->is_absent ? source->missing_message : NULL;
    return true;
}

static bool source_plan(struct source *base, struct offer *offer, struct error *err) {
    return make_offer((struct delta_source *)base, false, offer, err);
}

static bool source_extend(struct source *base, struct offer *offer, struct error *err) {
    struct delta_source *source = (struct delta_source *)base;
    return make_offer(source, source->run.context->real_time, offer, err);
}

static enum claim source_claim(struct source *base, struct piece *piece, void **work) {
    struct delta_source *source = (struct delta_source *)base;
    enum claim claim = delta_scan_claim(&source->run.scan, piece, work);
    if (claim == CLAIM_FAILED) advise_reset(source, -1, piece->err);
    return claim;
}

static double source_share_claimed(const struct source *base) {
    const struct delta_scan *scan = &((const struct delta_source *)base)->run.scan;
    return scan->open_count ? (double)scan->next / (double)scan->open_count : 1;
}

static bool source_infer(struct source *base, struct buffer *inferred, struct offer *offer, struct error *err) {
    struct delta_source *source = (struct delta_source *)base;
    if (!base->schema) {
        AUTO_SNAPSHOT struct delta_snapshot *latest =
            delta_snapshot_load(source->run.cursor.storage, DELTA_LATEST, err);
        if (!latest) return false;
        offer->retry_us = source->poll_us;
        if (latest->version < 0) return await_table(source, offer, err);
        delta_columns_accept(&source->columns, latest);
    }
    buffer_append(inferred, source->columns.schema_change.data, source->columns.schema_change.length);
    return true;
}

static bool source_save(struct source *base, struct error *err) {
    struct source_run *run = &((struct delta_source *)base)->run;
    size_t count = run->scan.count;
    delta_scan_clear(&run->scan);
    AUTO_BUFFER struct buffer unread = {0};
    run->saved = delta_cursor_position(&run->cursor, count, &unread);
    delta_cursor_take(&run->cursor, count);
    return delta_position_store(run->context->kv, run->table_id, run->saved, buffer_str(&unread), err);
}

static void source_close(struct source *base) {
    struct delta_source *source = (struct delta_source *)base;
    struct storage *storage = source->run.cursor.storage;
    delta_scan_clear(&source->run.scan);
    delta_cursor_free(&source->run.cursor);
    buffer_free(&source->columns.schema_change);
    storage_close(storage);
    mem_free(source->run.table_id);
    source->run = (struct source_run){0};
}

static bool move_to(struct storage *storage, struct delta_start start, struct kv kv, struct error *err) {
    AUTO_SNAPSHOT struct delta_snapshot *latest = delta_snapshot_load(storage, DELTA_LATEST, err);
    if (!latest) return false;
    AUTO_FREE char *root = storage_path(storage, "");
    if (latest->version < 0) return error_set(err, ERR_FATAL, "there is no Delta table at %s", root);
    struct delta_position position = {0};
    return delta_start_resolve(start, latest, &position.version, err) &&
           delta_position_store(kv, latest->metadata->id, position, STR(""), err);
}

static bool source_move(const struct source *base, struct kv kv, const char *when, struct error *err) {
    const struct delta_source *source = (const struct delta_source *)base;
    struct delta_start start;
    if (!delta_start_parse_version(when, &start) && !delta_start_parse_time(when, source->zone, &start))
        return error_set(err, ERR_FATAL,
                         "--to takes a version, earliest, latest or a time such as 2026-03-01 12:00:00, not '%s'",
                         when);
    struct storage *storage = storage_open(&source->place, NULL, err);
    bool moved = storage && move_to(storage, start, kv, err);
    storage_close(storage);
    return moved;
}

const struct source_type delta_source = {
    .name = "delta",
    .doc = "Reads a Delta table: its present rows, and then those of each commit.",
    .options = option_defs,
    .options_size = sizeof(struct source_options),
    .capabilities = SOURCE_PLANS_AHEAD,
    .lag_unit = "files",
    .bind = source_bind,
    .open = source_open,
    .plan = source_plan,
    .extend = source_extend,
    .claim = source_claim,
    .share_claimed = source_share_claimed,
    .read = delta_scan_read,
    .infer = source_infer,
    .save = source_save,
    .close = source_close,
    .describe = delta_position_describe,
    .move = source_move,
};

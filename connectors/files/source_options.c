#include "connectors/files/source_options.h"

#include "connectors/common/storage/events.h"
#include "core/os/clock.h"
#include "core/time/time_text.h"

/* From `weir reset --to`, in place of `include_existing`: the first listing skips the files from before then. */
#define START_TIME_KEY "start_us"

static const char *const discovery_names[] = {"watch", "list", "notify", NULL};
static const char *const on_change_names[] = {"reject", "reread", "ignore", "follow", NULL};

const struct option_def files_source_option_defs[] = {
    {.name = "max_files_per_trigger",
     .type = OPT_INT,
     .offset = offsetof(struct source_options, max_files),
     .fallback = "1000",
     .min = 1,
     .doc = "The most files in one batch. When it is set, unread files do not hold the watermark, as in Spark."},
    {.name = "max_bytes_per_trigger",
     .type = OPT_SIZE,
     .offset = offsetof(struct source_options, max_bytes),
     .fallback = "1 GiB",
     .min = 1,
     .doc = "The most bytes in one batch. A larger file is a batch of its own."},
    {.name = "backfill_interval",
     .type = OPT_DURATION,
     .offset = offsetof(struct source_options, backfill_interval_us),
     .min = US_PER_MS,
     .max = 365 * US_PER_DAY,
     .doc = "How often the whole folder is listed, to find files that no event reported. The default is 5 minutes, "
            "or 1 hour with `discovery: notify`."},
    {.name = "include_existing",
     .type = OPT_BOOL,
     .offset = offsetof(struct source_options, include_existing),
     .fallback = "true",
     .doc = "Whether the files that are there at the very first start are read."},
    {.name = "discovery",
     .type = OPT_CHOICE,
     .offset = offsetof(struct source_options, discovery),
     .fallback = "watch",
     .choices = discovery_names,
     .doc = "How new files are found: `watch` has the kernel report them; `list`, the default for an object store, "
            "lists the folder every second, or every `backfill_interval` if that is shorter; `notify` takes a bucket's "
            "events from `queue`."},
    {.name = "queue",
     .type = OPT_STRING,
     .offset = offsetof(struct source_options, queue),
     .doc = "For `discovery: notify`: the URL of a queue that gets the bucket's events, and has no other reader."},
    {.name = "on_change",
     .type = OPT_CHOICE,
     .offset = offsetof(struct source_options, on_change),
     .fallback = "reject",
     .choices = on_change_names,
     .doc = "What a file that changes after it was read gives: one `reject`, all its rows again (`reread`), nothing "
            "(`ignore`), or its new lines (`follow`, for logs, also across rotation)."},
    {.name = "after_read",
     .type = OPT_NODE,
     .offset = offsetof(struct source_options, after_read),
     .doc = "What becomes of a file once its batch is published: `keep` (the default), `delete` or "
            "`{archive: FOLDER}`."},
    {.name = "forget_after",
     .type = OPT_DURATION,
     .offset = offsetof(struct source_options, forget_after_us),
     .fallback = "7 days",
     .doc = "How long a file that has left the folder is remembered. After that, a file of its name is new. "
            "Unless this option is set, the very same file, with its old time, is still known if it comes back."},
    {.name = "Where",
     .type = OPT_GROUP,
     .offset = offsetof(struct source_options, storage),
     .table = storage_option_defs},
    {.name = "Which files",
     .type = OPT_GROUP,
     .offset = offsetof(struct source_options, folder),
     .table = folder_option_defs},
    {.name = "Formats",
     .type = OPT_GROUP,
     .offset = offsetof(struct source_options, decoder),
     .table = file_decoder_option_defs},
    {0},
};

static bool check_discovery(const struct source_options *options, const struct storage_place *place,
                            const struct connector_binding *binding) {
    bool notifies = options->discovery == DISCOVERY_NOTIFY;
    if (notifies && !storage_has_events(place))
        return DIAGNOSE_OPTION(binding, "discovery", "notify is for paths such as %s; a local folder has watch",
                               object_store_forms);
    if (options->discovery == DISCOVERY_WATCH && !(place->capabilities & STORE_POSIX))
        return DIAGNOSE_OPTION(binding, "discovery", "watch is for local folders; an object store has list and notify");
    if (notifies && !options->queue)
        return DIAGNOSE_OPTION(binding, "discovery",
                               "notify needs 'queue', the URL of a queue with the bucket's events");
    if (options->queue && !notifies) return DIAGNOSE_OPTION(binding, "queue", "queue needs 'discovery: notify'");
    const char *fault = options->queue ? storage_events_check_queue(place, options->queue, binding->arena) : NULL;
    return !fault || DIAGNOSE_OPTION(binding, "queue", "%s", fault);
}

const struct source_options *source_options_bind(const struct connector_binding *binding, struct storage_place *place) {
    struct source_options *options = arena_copy(binding->arena, binding->options, sizeof *options);
    if (!storage_bind(place, &options->storage, binding->arena, binding->diagnostics)) return NULL;
    bool is_posix = place->capabilities & STORE_POSIX;
    if (!is_posix && !node_get(binding->node, "discovery")) options->discovery = DISCOVERY_LIST;
    options->sets_max_files = node_get(binding->node, "max_files_per_trigger") != NULL;
    options->sets_max_bytes = node_get(binding->node, "max_bytes_per_trigger") != NULL;
    if (place->capabilities & STORE_WHOLE_FILES) options->folder.settle_us = 0;
    if (!options->backfill_interval_us)
        options->backfill_interval_us = options->discovery == DISCOVERY_NOTIFY ? US_PER_HOUR : 5 * US_PER_MINUTE;
    bool valid = check_discovery(options, place, binding);
    if (!is_posix && options->on_change == ON_CHANGE_FOLLOW)
        valid = DIAGNOSE_OPTION(binding, "on_change",
                                "follow is for local logs, and an object never grows; remove on_change");
    return valid ? options : NULL;
}

bool source_start_time(const struct source_options *options, struct kv kv, int64_t *start_us, struct error *err) {
    int64_t started = 0;
    *start_us = options->include_existing ? INT64_MIN : INT64_MAX;
    if (!kv_get_i64(kv, STARTED_KEY, &started, err) || !kv_get_i64(kv, START_TIME_KEY, start_us, err)) return false;
    if (started) *start_us = INT64_MIN;
    return true;
}

bool source_set_start_time(struct kv kv, const char *when, const struct time_zone *zone, struct error *err) {
    int64_t start_us = INT64_MIN;
    if (strcmp(when, "latest") == 0) {
        start_us = clock_wall_us();
    } else if (strcmp(when, "earliest") != 0 && !timestamp_parse_dated(str_of(when), zone, &start_us)) {
        return error_set(err, ERR_FATAL,
                         "a files source starts at earliest, latest or a time such as 2026-03-01T12:00:00Z, not '%s'",
                         when);
    }
    return kv_put_i64(kv, START_TIME_KEY, start_us, err);
}

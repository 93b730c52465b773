#include "connectors/files/source_options.h"

#include "core/clock.h"
#include "core/time_text.h"

static const char *const discovery_names[] = {"watch", "list", NULL};
static const char *const on_change_names[] = {"reject", "reread", "ignore", "follow", NULL};

const struct option_def files_source_option_defs[] = {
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
    {.name = "discovery",
     .type = OPT_CHOICE,
     .offset = offsetof(struct source_options, discovery),
     .fallback = "watch",
     .choices = discovery_names,
     .doc = "How new files are found: `watch` has the kernel announce them, and `list` lists the folder every second, "
            "or every `backfill_interval` if that is shorter."},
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
     .doc = "How long a file that has left the folder is remembered. After that, a file of its name is new."},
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

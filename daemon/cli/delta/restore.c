#include "connectors/delta/write/restore.h"
#include "connectors/delta/read/times.h"
#include "daemon/cli/delta/task.h"
#include "daemon/service/terminal.h"

#include <stdio.h>

static bool choose_version(const struct delta_request *request, struct delta_restore *job, struct error *err) {
    const char *to = request->arguments->values[DELTA_FLAG_TO],
               *zone_name = request->arguments->values[DELTA_FLAG_TIME_ZONE];
    const struct time_zone *zone = zone_name ? time_zone_require(str_of(zone_name), ERR_CONFIG, err) : time_zone_utc();
    if (!zone) return false;
    struct delta_start start;
    if (delta_start_parse_version(to, &start) && start.kind == START_VERSION) {
        job->version = start.value;
        return job->version <= request->snapshot->version ||
               error_set(err, ERR_FATAL, "the table has no version %" PRId64 "; its latest is %" PRId64, job->version,
                         request->snapshot->version);
    }
    if (to[0] == '-' || !delta_start_parse_time(to, zone, &start))
        return error_set(err, ERR_CONFIG, "--to must be a version, or a time such as '2026-03-01 12:00:00', not '%s'",
                         to);
    job->time = arena_strdup(request->arena, utc_text(start.value).text);
    return delta_version_at(request->snapshot, start.value, &job->version, err);
}

static bool note_sink(void *has_sink, const struct delta_action *action, struct error *err) {
    (void)err;
    *(bool *)has_sink |= strncmp(action->txn.app_id, "weir/", strlen("weir/")) == 0;
    return true;
}

static bool restore(struct delta_request *request, struct error *err) {
    const char *const *values = request->arguments->values;
    struct delta_snapshot *snapshot = request->snapshot;
    struct delta_restore job = {.is_dry_run = values[DELTA_FLAG_DRY_RUN], .is_forced = values[DELTA_FLAG_FORCE]};
    if (!choose_version(request, &job, err)) return false;
    if (job.version == snapshot->version) {
        printf("Nothing was changed: version %" PRId64 " is the latest.\n", job.version);
        return true;
    }
    bool has_sink = false;
    if (!delta_replay(request->storage, snapshot->version, 1U << DELTA_TXN, note_sink, &has_sink, err) ||
        !delta_restore(snapshot, &job, err))
        return false;
    if (job.is_dry_run)
        printf("Restoring version %" PRId64 " would bring back %s and remove %" PRId64 ".\n", job.version,
               count_text(job.restored.files, "files").text, job.removed.files);
    else
        printf("Restored version %" PRId64 " as version %" PRId64 ": brought back %s and removed %" PRId64 ".\n",
               job.version, snapshot->version, count_text(job.restored.files, "files").text, job.removed.files);
    if (has_sink && job.removed.files)
        puts("A pipeline that writes to this table goes on from its checkpoint. To have it write the removed rows "
             "again,\n"
             "move its source back with `weir reset`.");
    return true;
}

const struct delta_task delta_restore_task = {"restore", restore,
                                              .takes = 1U << DELTA_FLAG_TO | 1U << DELTA_FLAG_TIME_ZONE |
                                                       1U << DELTA_FLAG_DRY_RUN | 1U << DELTA_FLAG_FORCE,
                                              .needs = 1U << DELTA_FLAG_TO};

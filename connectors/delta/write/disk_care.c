/*
 * A round that was some work leaves a stamp in the table, so that neither a restart nor another sink repeats it. Its
 * date is that of the round, and its text is the time before which expired files have been vacuumed, or 0.
 */
#include "connectors/delta/write/disk_care.h"

#include "config/size_text.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/vacuum.h"
#include "core/time/interval_text.h"

#include <stdlib.h>

#define STAMP_NAME DELTA_LOG_FOLDER "/_last_weir_vacuum"
#define MOST_STAMP_BYTES 4096
#define FEWEST_FILES_TO_STAMP 100
/* However short the retention, rounds take no more than about one part in so many of the time. */
#define REST_FOR_WORK 20

/* Files outlive the retention by a quarter of it, or a day, at most. 0 if the sink does not vacuum. */
static int64_t vacuum_interval_ms(const struct disk_care *care, const struct delta_snapshot *snapshot) {
    int64_t retention_ms = delta_retention_ms(snapshot->metadata);
    bool is_on = care->wish == WISH_AS_TABLE ? delta_property_flag(snapshot->metadata, DELTA_AUTO_VACUUM, false)
                                             : care->wish == WISH_ON;
    return is_on && retention_ms < INT64_MAX ? MAX(MIN(retention_ms / 4, DAY_MS), SECOND_MS) : 0;
}

static struct growth growth_of(const struct disk_care *care, const struct delta_snapshot *snapshot,
                               struct steady_writes writes) {
    return (struct growth){care->context, care->merges, vacuum_interval_ms(care, snapshot), writes};
}

int64_t disk_care_wait_us(const struct disk_care *care, const struct delta_snapshot *snapshot) {
    int64_t interval_ms = vacuum_interval_ms(care, snapshot);
    if (!interval_ms && !storage_has(snapshot->storage, STORE_POSIX)) return WAIT_FOREVER;
    int64_t due_ms = MAX(care->round_ms + (interval_ms ? interval_ms : DAY_MS), care->rest_until_ms);
    int64_t left_ms = due_ms - lake_now_ms();
    return MAX(left_ms, 0) * US_PER_MS;
}

void disk_care_plan(struct disk_care *care, const struct delta_snapshot *snapshot, struct steady_writes *writes) {
    care->planned_ms = lake_now_ms();
    care->suspect = (struct steady_writes){0};
    care->round_is_due = !disk_care_wait_us(care, snapshot);
    if (care->round_is_due) care->round_ms = care->planned_ms;
    care->vacuum_interval_ms = vacuum_interval_ms(care, snapshot);
    if (!writes->commits || care->planned_ms < care->next_judging_ms || !storage_has(snapshot->storage, STORE_POSIX))
        return;
    struct growth growth = growth_of(care, snapshot, *writes);
    if (!growth_is_suspect(&growth, snapshot)) return;
    care->suspect = *writes;
    *writes = (struct steady_writes){0};
}

static bool judge(struct disk_care *care, const struct delta_snapshot *snapshot, struct steady_writes writes,
                  struct growth_verdict *verdict, struct error *err) {
    struct growth growth = growth_of(care, snapshot, writes);
    int64_t started_ms = lake_now_ms();
    bool judged = growth_judge(&growth, snapshot, verdict, err);
    int64_t now_ms = lake_now_ms();
    care->next_judging_ms = now_ms + (verdict->has_warned ? DAY_MS
                                      : !judged           ? HOUR_MS
                                                          : 5 * REST_FOR_WORK * (now_ms - started_ms));
    return judged;
}

static bool read_stamp(struct storage *storage, struct care_stamp *stamp, struct error *err) {
    *stamp = (struct care_stamp){0};
    struct storage_entry entry;
    AUTO_BUFFER struct buffer text = {0};
    bool found;
    if (!storage_stat(storage, STAMP_NAME, &entry, &found, err) ||
        (found && !storage_get(storage, STAMP_NAME, MOST_STAMP_BYTES, &text, &found, err)))
        return false;
    /* One from the future was left by a wrong clock. */
    if (text.length && entry.modified_us / US_PER_MS < lake_now_ms() + HOUR_MS)
        *stamp = (struct care_stamp){entry.modified_us / US_PER_MS, strtoll(buffer_text(&text), NULL, 10)};
    return true;
}

bool disk_care_confirm(struct disk_care *care, struct storage *storage, struct error *err) {
    if (!care->round_is_due) return true;
    if (!read_stamp(storage, &care->stamp, err)) return false;
    int64_t age_ms = care->planned_ms - care->stamp.round_ms;
    care->round_is_due =
        care->vacuum_interval_ms ? !care->stamp.expiry_ms || age_ms >= care->vacuum_interval_ms : age_ms >= DAY_MS;
    if (!care->round_is_due) care->round_ms = care->stamp.round_ms;
    return true;
}

/* The retention counts from before the sink's next merge began, so that no file goes while that may still read it. */
static bool vacuum(const struct disk_care *care, const struct delta_snapshot *snapshot, struct care_stamp *stamp,
                   int64_t *files_seen, struct error *err) {
    struct delta_vacuum job = {delta_retention_ms(snapshot->metadata), .is_automatic = true, .now_ms = care->planned_ms,
                               .earlier_expiry_ms = stamp->expiry_ms};
    if (!delta_vacuum(snapshot, &job, err)) return false;
    stamp->expiry_ms = job.now_ms - job.retention_ms;
    *files_seen = job.files_seen;
    if (job.files)
        report(care->context->reporter, REPORT_INFO,
               "sink '%s' vacuumed its table: it deleted %" PRId64 " file%s, %s, that no version of the last %s needs",
               care->context->id, job.files, job.files == 1 ? "" : "s", size_text(job.bytes).text,
               duration_text(job.retention_ms * US_PER_MS).text);
    return true;
}

static bool run_round(struct disk_care *care, const struct delta_snapshot *snapshot, const char **what,
                      struct error *err) {
    struct storage *storage = snapshot->storage;
    int64_t now_ms = care->planned_ms, files_seen = 0;
    struct care_stamp stamp = care->stamp;
    *what = "vacuum its table";
    if (vacuum_interval_ms(care, snapshot) && !vacuum(care, snapshot, &stamp, &files_seen, err)) return false;
    struct growth_verdict verdict = {0};
    *what = "measure its table";
    if (storage_has(storage, STORE_POSIX) && now_ms / DAY_MS != stamp.round_ms / DAY_MS &&
        now_ms >= care->next_judging_ms && !judge(care, snapshot, (struct steady_writes){0}, &verdict, err))
        return false;
    if (!stamp.round_ms && !verdict.has_warned && MAX(files_seen, verdict.files_seen) < FEWEST_FILES_TO_STAMP)
        return true;
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%" PRId64 "\n", stamp.expiry_ms);
    *what = "note in its table when that was last looked after";
    return storage_put(storage, STAMP_NAME, buffer_str(&text), err);
}

bool disk_care_work(struct disk_care *care, const struct delta_snapshot *snapshot, const char **what,
                    struct error *err) {
    *what = "measure its table";
    if (care->suspect.commits && !judge(care, snapshot, care->suspect, &(struct growth_verdict){0}, err)) return false;
    if (!care->round_is_due) return true;
    int64_t started_ms = lake_now_ms();
    bool done = run_round(care, snapshot, what, err);
    int64_t now_ms = lake_now_ms();
    care->rest_until_ms = now_ms + MIN(REST_FOR_WORK * (now_ms - started_ms), DAY_MS);
    return done;
}

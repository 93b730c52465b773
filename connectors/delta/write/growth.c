#include "connectors/delta/write/growth.h"

#include "config/size_text.h"
#include "connectors/delta/protocol.h"
#include "core/base/memory.h"
#include "core/os/fs.h"
#include "core/time/interval_text.h"

/* How far to look ahead for a table that the sink does not vacuum. */
#define UNVACUUMED_MS (30 * DAY_MS)
/* The slowest of so many days counts, so that a load on one or two of them does not. */
#define DAYS 3

void steady_writes_add(struct steady_writes *writes, int64_t now_ms, struct commit_cost cost, bool is_backlog) {
    if (is_backlog || now_ms - writes->since_ms > DAY_MS) {
        *writes = (struct steady_writes){is_backlog ? 0 : now_ms, now_ms};
        return;
    }
    writes->until_ms = now_ms;
    if (!writes->commits++) {
        writes->since_ms = now_ms;
        return;
    }
    writes->bytes += cost.bytes;
    writes->rewritten_bytes += cost.batch.rewritten_bytes;
}

static bool mostly_rewrites(const struct steady_writes *writes) {
    return writes->bytes && writes->rewritten_bytes >= writes->bytes - writes->bytes / 8;
}

/* In bytes a millisecond. */
static double rate_of(const struct steady_writes *writes, int64_t bytes) {
    return (double)bytes / (double)MAX(writes->until_ms - writes->since_ms, 1);
}

static int64_t room_left(const struct growth *growth, const struct delta_snapshot *snapshot) {
    AUTO_FREE char *root = storage_path(snapshot->storage, "");
    int64_t free_bytes = fs_free_bytes(root);
    return MAX(free_bytes - growth->context->disk_reserve, 0);
}

/* For how long what is written now stays, even if the next commit replaces it. */
static double horizon_ms(const struct growth *growth, const struct delta_snapshot *snapshot) {
    int64_t retention_ms = delta_retention_ms(snapshot->metadata);
    if (growth->vacuum_interval_ms) return (double)retention_ms + (double)growth->vacuum_interval_ms;
    return (double)(retention_ms == INT64_MAX ? UNVACUUMED_MS : MAX(retention_ms, UNVACUUMED_MS));
}

/*
 * Rewriting is no load that will end, so a few commits tell, once they are more than somebody's trial. New rows may be
 * a first load, so they take an hour, unless they have used half of the room by then.
 */
bool steady_writes_tell_enough(const struct steady_writes *writes, int64_t room) {
    int64_t duration_ms = writes->until_ms - writes->since_ms;
    if (writes->commits < 3) return false;
    if (mostly_rewrites(writes) && writes->bytes >= room / (writes->commits < 10 ? 100 : 1000)) return true;
    return writes->commits >= 10 && duration_ms >= (writes->bytes >= room ? MINUTE_MS : HOUR_MS);
}

bool growth_is_suspect(const struct growth *growth, const struct delta_snapshot *snapshot) {
    const struct steady_writes *writes = &growth->writes;
    int64_t room = room_left(growth, snapshot);
    /* The log and compaction add to what the commits wrote. */
    return steady_writes_tell_enough(writes, room) &&
           4 * rate_of(writes, writes->bytes) * horizon_ms(growth, snapshot) > (double)room;
}

struct survey {
    const struct storage *storage;
    const struct steady_writes *writes;
    int64_t now_ms, files;
    int64_t steady_bytes, day_bytes[DAYS]; /* Of all files, by when they were written. */
    int64_t data_bytes, live_bytes;
};

static bool note_file(void *context, const struct storage_entry *entry, struct error *err) {
    struct survey *survey = context;
    int64_t modified_ms = entry->modified_us / US_PER_MS, day = (survey->now_ms - modified_ms) / DAY_MS;
    if (day >= 0 && day < DAYS) survey->day_bytes[day] += entry->size;
    if (modified_ms > survey->writes->since_ms && modified_ms <= survey->writes->until_ms)
        survey->steady_bytes += entry->size;
    if (!text_starts_with(entry->name, DELTA_LOG_FOLDER "/")) survey->data_bytes += entry->size;
    survey->files++;
    return storage_keep_going(survey->storage, err);
}

static bool note_live(void *context, const struct lake_file *file, struct error *err) {
    struct survey *survey = context;
    survey->live_bytes += file->size;
    return storage_keep_going(survey->storage, err);
}

static double surveyed_rate(const struct survey *survey) {
    if (survey->writes->commits) return rate_of(survey->writes, MAX(survey->steady_bytes, survey->writes->bytes));
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < DAYS; i++) least = MIN(least, survey->day_bytes[i]);
    return (double)least / (double)DAY_MS;
}

static void append_remedies(struct buffer *out, const struct growth *growth, const struct delta_snapshot *snapshot,
                            double full_ms) {
    int64_t retention_ms = delta_retention_ms(snapshot->metadata);
    buffer_append_text(out, "Most of that is old versions. ");
    if (!growth->vacuum_interval_ms)
        buffer_append_text(out,
                           "Unless something else vacuums the table, they stay for ever: set `auto_vacuum: true`. ");
    buffer_append_text(out, "To write less, set ");
    if (growth->merges && !snapshot->schema->writes_vectors) buffer_append_text(out, "`deletion_vectors: true` or ");
    buffer_append_text(out, "a longer `trigger` interval");
    if (retention_ms < INT64_MAX && (growth->vacuum_interval_ms || full_ms < (double)retention_ms))
        buffer_printf(
            out,
            ". To keep less, shorten the table's delta.deletedFileRetentionDuration from %s, with `weir delta "
            "alter TABLE --set 'delta.deletedFileRetentionDuration=interval N hours'`",
            duration_text(retention_ms * US_PER_MS).text);
    buffer_append_text(out, ". Otherwise it needs a larger disk");
}

static void warn(const struct growth *growth, const struct delta_snapshot *snapshot, double rate, int64_t room,
                 bool is_history) {
    double full_ms = (double)room / rate;
    int64_t unit_ms = full_ms > 2.0 * DAY_MS ? DAY_MS : full_ms > 2.0 * HOUR_MS ? HOUR_MS : MINUTE_MS;
    AUTO_FREE char *root = storage_path(snapshot->storage, "");
    AUTO_BUFFER struct buffer remedies = {0};
    if (is_history)
        append_remedies(&remedies, growth, snapshot, full_ms);
    else
        buffer_append_text(&remedies, "Most of that is new rows, so it needs a larger disk");
    report(growth->context->reporter, REPORT_WARNING,
           "sink '%s' writes %s a day to %s, and at that rate the %s left on its disk above `disk_reserve` (%s) will "
           "be full in about %s. %s",
           growth->context->id, size_text((int64_t)(rate * DAY_MS)).text, root, size_text(room).text,
           size_text(growth->context->disk_reserve).text,
           duration_text(MAX((int64_t)full_ms / unit_ms, 1) * unit_ms * US_PER_MS).text, buffer_text(&remedies));
}

bool growth_judge(const struct growth *growth, const struct delta_snapshot *snapshot, struct growth_verdict *verdict,
                  struct error *err) {
    struct storage *storage = snapshot->storage;
    struct survey survey = {storage, &growth->writes, lake_now_ms()};
    if (!storage_list(storage, &(struct storage_listing){"", .recursive = true, note_file, &survey}, err)) return false;
    verdict->files_seen = survey.files;
    int64_t room = room_left(growth, snapshot);
    double rate = surveyed_rate(&survey), coming = rate * horizon_ms(growth, snapshot);
    if (coming <= (double)room) return true;
    if (!delta_list_files(storage, snapshot->version, note_live, &survey, err)) return false;
    /* Old versions expire meanwhile. More of them than a retention's worth show that nothing else vacuums. */
    double old = (double)MAX(survey.data_bytes - survey.live_bytes, 0);
    double freed = growth->vacuum_interval_ms ? old : MIN(old, rate * (double)delta_retention_ms(snapshot->metadata));
    verdict->has_warned = coming - freed > (double)room;
    if (verdict->has_warned)
        warn(growth, snapshot, rate, room, mostly_rewrites(&growth->writes) || old > (double)survey.live_bytes);
    return true;
}

#include "connectors/delta/write/upkeep.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/write/checkpoint.h"
#include "connectors/delta/write/compaction.h"
#include "connectors/delta/write/disk_care.h"
#include "connectors/delta/write/log_cleaning.h"
#include "core/base/memory.h"
#include "core/os/background.h"
#include "core/os/memory_gate.h"

#include <strings.h>

/*
 * Checkpoints and compaction both read the whole last checkpoint. They get rarer as it grows, so that their cost for
 * each commit stays the same.
 */
#define SHORTEST_INTERVAL 10
#define ACTIONS_FOR_EACH_COMMIT 100
#define LONGEST_CHECKPOINT_INTERVAL 1000
#define LONGEST_COMPACTION_INTERVAL 100
#define CLEANING_INTERVAL_MS (US_PER_HOUR / US_PER_MS)
/* What a checkpoint or a compaction usually takes. */
#define WORK_BYTES ((size_t)32 << 20)
/* How soon to look again whether the call has ended. */
#define BUSY_LOOK_US US_PER_SECOND

struct upkeep {
    struct background_call call;
    const struct connector_context *context;
    struct storage *storage;
    const struct time_zone *zone;
    enum delta_wish compaction_wish;
    bool compacts;
    struct steady_writes writes;
    int64_t latest;          /* The version of the sink's last commit, or -1. */
    int64_t stated_interval; /* delta.checkpointInterval, or 0. */

    /* These belong to the background call while it is under way. */
    struct delta_snapshot *snapshot;
    bool checkpoint_is_due, compaction_is_due;
    int64_t checkpointed, compacted; /* The versions at which each was last due. */
    int64_t checkpoint_size, cleaned_ms;
    bool compacts_in_turn; /* A compaction has lost its race, as it would with each of steady merges. */
    struct disk_care care;
};

static void warn(const struct upkeep *upkeep, const char *what, const struct error *err) {
    if (err->kind != ERR_CANCELLED)
        report(upkeep->context->reporter, REPORT_WARNING, "sink '%s' could not %s, and will try again later: %s",
               upkeep->context->id, what, err->message);
}

static bool catch_up(struct upkeep *upkeep, struct error *err) {
    bool reloaded;
    if (upkeep->snapshot) return delta_snapshot_update(upkeep->snapshot, NULL, NULL, &reloaded, err);
    upkeep->snapshot = delta_snapshot_load(upkeep->storage, DELTA_LATEST, err);
    return upkeep->snapshot != NULL;
}

static void shorten_log(struct upkeep *upkeep) {
    const struct delta_snapshot *snapshot = upkeep->snapshot;
    const struct cancel *stopping = upkeep->context->stopping;
    struct error err;
    if (!delta_check_writable(snapshot, &err) || !delta_checkpoint_write(snapshot, upkeep->checkpointed, upkeep->zone,
                                                                         stopping, &upkeep->checkpoint_size, &err)) {
        warn(upkeep, "write a checkpoint of its table's log", &err);
        return;
    }
    int64_t now_ms = lake_now_ms();
    if (now_ms - upkeep->cleaned_ms < MIN(CLEANING_INTERVAL_MS, delta_log_retention_ms(snapshot->metadata))) return;
    upkeep->cleaned_ms = now_ms;
    if (!delta_log_clean(snapshot, stopping, &err)) warn(upkeep, "clean up its table's log", &err);
}

static void compact(struct upkeep *upkeep) {
    struct delta_compaction compaction = {true, .stopping = upkeep->context->stopping, .zone = upkeep->zone};
    struct error err;
    if (!delta_compact(upkeep->snapshot, &compaction, &err))
        warn(upkeep, "compact its table", &err);
    else if (compaction.files_removed)
        report(upkeep->context->reporter, REPORT_DEBUG, "sink '%s' joined %" PRId64 " small files into %" PRId64,
               upkeep->context->id, compaction.files_removed, compaction.files_added);
    upkeep->compacts_in_turn |= compaction.lost_race;
    /* Compaction takes far more memory than a batch, and a busy pipeline is never idle, which is when it trims. */
    if (compaction.files_removed) mem_trim();
}

static void work(struct background_call *call) {
    struct upkeep *upkeep = (struct upkeep *)call;
    static struct memory_gate tables = GATE_INITIALIZER;
    AUTO_GATE_PASS struct gate_pass pass = {0};
    struct error err;
    const char *what;
    if (!disk_care_confirm(&upkeep->care, upkeep->storage, &err)) {
        upkeep->care.round_is_due = false;
        warn(upkeep, "look after its table", &err);
    }
    if (!upkeep->checkpoint_is_due && !upkeep->compaction_is_due && !disk_care_is_due(&upkeep->care)) return;
    if (!gate_enter(&tables, WORK_BYTES, upkeep->context->stopping, &pass, &err) || !catch_up(upkeep, &err)) {
        warn(upkeep, "look after its table", &err);
    } else if (upkeep->snapshot->version >= upkeep->checkpointed) {
        if (upkeep->checkpoint_is_due) shorten_log(upkeep);
        if (upkeep->compaction_is_due) compact(upkeep);
        if (!disk_care_work(&upkeep->care, upkeep->snapshot, &what, &err)) warn(upkeep, what, &err);
    }
}

struct upkeep *upkeep_new(const struct delta_snapshot *snapshot, const struct connector_context *context,
                          const struct time_zone *zone, struct upkeep_wishes wishes, bool merges) {
    struct upkeep *upkeep = mem_alloc(sizeof *upkeep);
    int64_t start = MAX(snapshot->checkpoint_version, 0);
    *upkeep = (struct upkeep){{work}, context, snapshot->storage, zone, wishes.compaction, .latest = -1};
    upkeep->checkpointed = upkeep->compacted = start;
    /* A new table has nothing to vacuum. */
    upkeep->care = (struct disk_care){context, wishes.vacuum, merges, snapshot->version < 0 ? lake_now_ms() : 0};
    return upkeep;
}

/* Says whether there is more to do. No call may be under way. Without a snapshot, nothing is due by the clock. */
static bool take_due_work(struct upkeep *upkeep, const struct delta_snapshot *snapshot) {
    int64_t interval = MAX(SHORTEST_INTERVAL, upkeep->checkpoint_size / ACTIONS_FOR_EACH_COMMIT);
    upkeep->checkpoint_is_due =
        upkeep->latest - upkeep->checkpointed >=
        (upkeep->stated_interval > 0 ? upkeep->stated_interval : MIN(interval, LONGEST_CHECKPOINT_INTERVAL));
    /* Compaction is also due with each checkpoint, since a run that makes one commit cannot know when it last ran. */
    upkeep->compaction_is_due =
        upkeep->compacts &&
        (upkeep->checkpoint_is_due || upkeep->latest - upkeep->compacted >= MIN(interval, LONGEST_COMPACTION_INTERVAL));
    if (upkeep->checkpoint_is_due) upkeep->checkpointed = upkeep->latest;
    if (upkeep->compaction_is_due) upkeep->compacted = upkeep->latest;
    upkeep->care.round_is_due = false;
    upkeep->care.suspect.commits = 0;
    /* The sink waits for a compaction in turn, but should not for a vacuum. */
    if (snapshot && !(upkeep->compaction_is_due && upkeep->compacts_in_turn))
        disk_care_plan(&upkeep->care, snapshot, &upkeep->writes);
    return (upkeep->checkpoint_is_due || upkeep->compaction_is_due || disk_care_is_due(&upkeep->care)) &&
           !cancel_is_set(upkeep->context->stopping);
}

/* Says whether no call is under way afterwards. */
static bool start_due_work(struct upkeep *upkeep, const struct delta_snapshot *snapshot) {
    if (!background_await(&upkeep->call, NULL, 0)) return false;
    if (!take_due_work(upkeep, snapshot)) return true;
    bool waits = upkeep->compaction_is_due && upkeep->compacts_in_turn;
    background_start(&upkeep->call, false);
    return waits && background_await(&upkeep->call, upkeep->context->stopping, WAIT_FOREVER);
}

void upkeep_after_commit(struct upkeep *upkeep, const struct delta_snapshot *snapshot, struct commit_cost cost,
                         bool is_backlog) {
    upkeep->latest = snapshot->version;
    upkeep->stated_interval = delta_property_number(snapshot->metadata, "delta.checkpointInterval", 0);
    /* Databricks has other values than "true" for on. */
    const char *stated = string_map_get(snapshot->metadata->configuration, "delta.autoOptimize.autoCompact");
    upkeep->compacts = upkeep->compaction_wish == WISH_AS_TABLE ? !stated || strcasecmp(stated, "false") != 0
                                                                : upkeep->compaction_wish == WISH_ON;
    steady_writes_add(&upkeep->writes, lake_now_ms(), cost, is_backlog);
    (void)start_due_work(upkeep, snapshot);
}

int64_t upkeep_tend(struct upkeep *upkeep, const struct delta_snapshot *snapshot) {
    if (snapshot->version < 0) return WAIT_FOREVER;
    return start_due_work(upkeep, snapshot) ? disk_care_wait_us(&upkeep->care, snapshot) : BUSY_LOOK_US;
}

void upkeep_free(struct upkeep *upkeep) {
    if (!upkeep) return;
    background_await(&upkeep->call, NULL, WAIT_FOREVER);
    if (take_due_work(upkeep, NULL)) work(&upkeep->call);
    delta_snapshot_free(upkeep->snapshot);
    mem_free(upkeep);
}

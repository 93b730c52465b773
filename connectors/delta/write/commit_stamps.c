#include "connectors/delta/write/commit_stamps.h"

#include "connectors/delta/json.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/stats.h"

#define ROW_TRACKING_DOMAIN "delta.rowTracking"
#define HIGH_WATER_MARK "rowIdHighWaterMark"

/* What the caller's metadata says of this is not believed: a restored one tells of an earlier time. */
static void note_enablement(const struct commit_draft *draft, struct delta_metadata *metadata, int64_t time_ms) {
    const struct delta_snapshot *previous = draft->previous;
    struct arena *arena = draft->actions.arena;
    const char *version = NULL, *time = NULL;
    if (previous->version >= 0 && delta_has_in_commit_times(previous->protocol, previous->metadata)) {
        version = string_map_get(previous->metadata->configuration, DELTA_TIMES_SINCE_VERSION);
        time = string_map_get(previous->metadata->configuration, DELTA_TIMES_SINCE_MS);
    } else if (previous->version >= 0) {
        version = arena_printf(arena, "%" PRId64, previous->version + 1);
        time = arena_printf(arena, "%" PRId64, time_ms);
    }
    delta_property_set(&metadata->configuration, DELTA_TIMES_SINCE_VERSION, version, arena);
    delta_property_set(&metadata->configuration, DELTA_TIMES_SINCE_MS, time, arena);
}

bool delta_stamp_time(struct commit_draft *draft, int64_t *time_ms, struct error *err) {
    const struct delta_snapshot *previous = draft->previous;
    *time_ms = -1;
    if (!delta_has_in_commit_times(draft->protocol, draft->metadata)) return true;
    int64_t previous_us = previous->in_commit_time_us;
    if (previous->version >= 0 && previous_us < 0 &&
        !delta_commit_time(previous->storage, previous->version, NULL, &previous_us, err))
        return false;
    *time_ms = MAX(lake_now_ms(), previous_us / US_PER_MS + 1);
    for (size_t i = 0; i < draft->actions.count; i++)
        if (draft->actions.items[i].kind == DELTA_METADATA)
            note_enablement(draft, &draft->actions.items[i].metadata, *time_ms);
    return true;
}

/* -1 while no row has an id. */
static bool read_high_water_mark(const struct commit_draft *draft, int64_t *mark, struct error *err) {
    const char *text = delta_snapshot_domain(draft->previous, ROW_TRACKING_DOMAIN);
    struct arena *arena = draft->actions.arena;
    struct str json;
    *mark = -1;
    if (!text || (json_parse(arena, str_of(text), &json) &&
                  int64_parse(json_member(arena, json, HIGH_WATER_MARK), mark) && *mark >= -1))
        return true;
    return error_set(err, ERR_FATAL,
                     "the table's log is damaged: the domain " ROW_TRACKING_DOMAIN " has no " HIGH_WATER_MARK
                     ", so new rows cannot get ids");
}

static bool take_row_ids(struct lake_file *file, int64_t *mark, struct error *err) {
    int64_t rows = delta_stats_rows(file);
    if (rows < 0)
        return error_set(
            err, ERR_FATAL,
            "the table tracks its rows, and those of %s cannot get ids: the log does not say how many it has",
            file->path);
    if (rows >= INT64_MAX - MAX(*mark, 0)) return error_set(err, ERR_FATAL, "the table has run out of row ids");
    file->base_row_id = *mark + 1;
    *mark += rows;
    return true;
}

bool delta_stamp_rows(struct commit_draft *draft, struct error *err) {
    if (!delta_has_feature(draft->protocol, "rowTracking")) return true;
    bool is_suspended = delta_property_flag(draft->metadata, "delta.rowTrackingSuspended", false);
    struct delta_actions *actions = &draft->actions;
    int64_t old_mark;
    if (!read_high_water_mark(draft, &old_mark, err)) return false;
    int64_t mark = old_mark;
    /* Restored files may have their ids from before the feature was dropped, and the mark with it. */
    for (const struct delta_action *add = actions->items; add < actions->items + actions->count && !is_suspended; add++)
        if (add->kind == DELTA_ADD && add->file.base_row_id >= 0)
            mark = MAX(mark, saturating_add(add->file.base_row_id, delta_stats_rows(&add->file) - 1));
    for (size_t i = 0; i < actions->count; i++) {
        struct lake_file *file = &actions->items[i].file;
        if (actions->items[i].kind != DELTA_ADD) continue;
        if (is_suspended) { /* The feature is being dropped, for which no file may have either. */
            file->base_row_id = file->row_commit_version = -1;
            continue;
        }
        if (file->base_row_id < 0 && !take_row_ids(file, &mark, err)) return false;
        if (file->row_commit_version < 0) file->row_commit_version = draft->previous->version + 1;
    }
    if (mark == old_mark) return true;
    const char *text = arena_printf(actions->arena, "{\"" HIGH_WATER_MARK "\":%" PRId64 "}", mark);
    delta_actions_add(actions, &(struct delta_action){DELTA_DOMAIN, .domain = {ROW_TRACKING_DOMAIN, text}});
    return true;
}

#include "connectors/delta/write/transaction.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/stats.h"
#include "connectors/delta/write/action_text.h"
#include "connectors/delta/write/commit_stamps.h"
#include "connectors/delta/write/manifest.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"

#define MAX_LOSSES 100
#define FIRST_BACKOFF_US 250
#define LONGEST_BACKOFF_US (32 * US_PER_MS)

void delta_actions_add_files(struct delta_actions *list, const struct lake_files *files, bool data_change) {
    for (const struct lake_file *file = files->items; file < files->items + files->count; file++)
        delta_actions_add(list, &(struct delta_action){file->holds_changes ? DELTA_CDC : DELTA_ADD, .file = *file,
                                                       .data_change = data_change && !file->holds_changes});
}

void delta_actions_remove_files(struct delta_actions *list, const struct lake_files *files, bool data_change) {
    for (size_t i = 0; i < files->count; i++) {
        struct delta_action removal = {DELTA_REMOVE, .file = files->items[i], .data_change = data_change,
                                       .has_extended_metadata = true};
        removal.file.time_ms = lake_now_ms();
        delta_actions_add(list, &removal);
    }
}

/* Spark reads metrics as strings. */
static void put_metric(struct buffer *out, const char *name, int64_t value) {
    buffer_printf(out, "%s\"%s\":\"%" PRId64 "\"", out->data[out->length - 1] == '{' ? "" : ",", name, value);
}

static const char *describe(const struct commit_draft *draft, const struct delta_operation *operation,
                            int64_t in_commit_ms) {
    const struct delta_actions *actions = &draft->actions;
    struct arena *arena = actions->arena;
    int64_t read_version = draft->previous->version;
    int64_t counts[DELTA_COMMIT_INFO + 1] = {0}, rows = 0, bytes = 0;
    for (size_t i = 0; i < actions->count; i++) {
        const struct delta_action *action = &actions->items[i];
        counts[action->kind]++;
        if (action->kind != DELTA_ADD || action->file.vector.storage_type) continue; /* Such a file is not new. */
        rows += MAX(delta_stats_rows(&action->file), 0);
        bytes += action->file.size;
    }
    struct buffer out = {.arena = arena};
    buffer_append_char(&out, '{');
    if (in_commit_ms >= 0) buffer_printf(&out, "\"inCommitTimestamp\":%" PRId64 ",", in_commit_ms);
    buffer_printf(&out, "\"timestamp\":%" PRId64 ",\"operation\":\"%s\",\"operationParameters\":",
                  in_commit_ms >= 0 ? in_commit_ms : lake_now_ms(), operation->name);
    delta_map_append(&out, operation->parameters);
    if (read_version >= 0) buffer_printf(&out, ",\"readVersion\":%" PRId64, read_version);
    /* Whoever rewrites rows stores their ids, as the schema's `row_id_name` asks. */
    if (delta_property_flag(draft->metadata, DELTA_ROW_TRACKING, false))
        buffer_append_text(&out, ",\"tags\":{\"delta.rowTracking.preserved\":\"true\"}");
    buffer_append_text(&out, ",\"operationMetrics\":{");
    for (size_t i = 0; i < operation->metric_count; i++)
        put_metric(&out, operation->metrics[i].name, operation->metrics[i].value);
    put_metric(&out, "numOutputRows", rows);
    put_metric(&out, "numOutputBytes", bytes);
    put_metric(&out, "numAddedFiles", counts[DELTA_ADD]);
    put_metric(&out, "numRemovedFiles", counts[DELTA_REMOVE]);
    const char *mode = string_map_get(operation->parameters, "outputMode");
    /* The id also makes the commit's bytes unique, by which the storage knows an attempt whose answer was lost. */
    buffer_printf(&out, "},\"isBlindAppend\":%s,\"engineInfo\":\"weir\",\"txnId\":\"%s\"}",
                  mode && strcmp(mode, "Append") == 0 ? "true" : "false", lake_new_id(arena));
    return buffer_text(&out);
}

/* Its first action is the `commitInfo`, where the readers of in-commit timestamps look. */
static bool compose(const struct delta_snapshot *snapshot, const struct delta_operation *operation,
                    const struct delta_actions *actions, struct arena *arena, struct delta_commit *commit,
                    struct error *err) {
    struct commit_draft draft = {snapshot, {arena}, snapshot->protocol, snapshot->metadata};
    delta_actions_add(&draft.actions, &(struct delta_action){.kind = DELTA_COMMIT_INFO});
    for (const struct delta_action *action = actions->items; action < actions->items + actions->count; action++) {
        ARENA_PUSH(arena, draft.actions.items, draft.actions.count, *action);
        if (action->kind == DELTA_PROTOCOL) draft.protocol = &action->protocol;
        if (action->kind == DELTA_METADATA) draft.metadata = &action->metadata;
    }
    int64_t in_commit_ms;
    if (!delta_check_definition(draft.protocol, draft.metadata, err) || !delta_stamp_time(&draft, &in_commit_ms, err) ||
        !delta_stamp_rows(&draft, err)) {
        AUTO_FREE char *root = storage_path(snapshot->storage, "");
        return error_prefix(err, "%s", root);
    }
    draft.actions.items[0].commit_info = describe(&draft, operation, in_commit_ms);
    *commit = (struct delta_commit){snapshot->version + 1, draft.actions.items, draft.actions.count};
    return true;
}

bool delta_commit_try(struct delta_snapshot *snapshot, const struct delta_operation *operation,
                      const struct delta_actions *actions, bool *won, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct delta_commit commit = {0};
    if (!compose(snapshot, operation, actions, arena, &commit, err)) return false;
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < commit.count; i++) delta_action_append(&text, &commit.actions[i]);
    const char *name = arena_printf(arena, DELTA_COMMIT_NAME, commit.version);
    if (!storage_put_new(snapshot->storage, name, buffer_str(&text), won, err)) return false;
    if (!*won) return true;
    CRASH_POINT("delta_log_written");
    return delta_snapshot_apply(snapshot, &commit, err) && delta_manifest_update(snapshot, err);
}

bool delta_back_off(struct delta_retries *retries, struct error *err) {
    if (!retries->losses++) retries->backoff = (struct backoff){FIRST_BACKOFF_US, LONGEST_BACKOFF_US};
    if (retries->losses < MAX_LOSSES)
        return wait_sleep(retries->stopping, backoff_next_us(&retries->backoff)) || error_cancelled(err);
    AUTO_FREE char *log = storage_path(retries->storage, DELTA_LOG_FOLDER);
    return error_set(err, ERR_TRANSIENT, "other writers were first at %u commits in a row to %s", retries->losses, log);
}

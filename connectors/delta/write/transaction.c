#include "connectors/delta/write/transaction.h"

#include "connectors/delta/stats.h"
#include "connectors/delta/write/action_text.h"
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

static const char *describe(int64_t read_version, const struct delta_operation *operation,
                            const struct delta_actions *actions, struct arena *arena) {
    int64_t counts[DELTA_COMMIT_INFO + 1] = {0}, rows = 0, bytes = 0;
    for (size_t i = 0; i < actions->count; i++) {
        const struct delta_action *action = &actions->items[i];
        counts[action->kind]++;
        if (action->kind != DELTA_ADD) continue;
        rows += delta_stats_rows(&action->file);
        bytes += action->file.size;
    }
    struct buffer out = {.arena = arena};
    buffer_printf(&out, "{\"timestamp\":%" PRId64 ",\"operation\":\"%s\",\"operationParameters\":", lake_now_ms(),
                  operation->name);
    delta_map_append(&out, operation->parameters);
    if (read_version >= 0) buffer_printf(&out, ",\"readVersion\":%" PRId64, read_version);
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

bool delta_commit_try(struct delta_snapshot *snapshot, const struct delta_operation *operation,
                      const struct delta_actions *actions, bool *won, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct delta_commit commit = {snapshot->version + 1, ARENA_ARRAY(arena, struct delta_action, actions->count + 1),
                                  actions->count + 1};
    commit.actions[0] = (struct delta_action){.kind = DELTA_COMMIT_INFO,
                                              .commit_info = describe(snapshot->version, operation, actions, arena)};
    bytes_put(commit.actions + 1, actions->items, actions->count * sizeof(struct delta_action));
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < commit.count; i++) delta_action_append(&text, &commit.actions[i]);
    const char *name = arena_printf(arena, DELTA_COMMIT_NAME, commit.version);
    return storage_put_new(snapshot->storage, name, buffer_str(&text), won, err) &&
           (!*won || delta_snapshot_apply(snapshot, &commit, err));
}

bool delta_back_off(struct delta_retries *retries, struct error *err) {
    if (!retries->losses++) retries->backoff = (struct backoff){FIRST_BACKOFF_US, LONGEST_BACKOFF_US};
    if (retries->losses < MAX_LOSSES)
        return wait_sleep(retries->stopping, backoff_next_us(&retries->backoff)) || error_cancelled(err);
    AUTO_FREE char *log = storage_path(retries->storage, DELTA_LOG_FOLDER);
    return error_set(err, ERR_TRANSIENT, "other writers were first at %u commits in a row to %s", retries->losses, log);
}

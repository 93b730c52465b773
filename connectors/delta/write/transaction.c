#include "connectors/delta/write/transaction.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/stats.h"
#include "connectors/delta/write/action_text.h"
#include "core/base/memory.h"
#include "core/os/clock.h"

#define MAX_LOSSES 100
#define FIRST_BACKOFF_US 250
#define LONGEST_BACKOFF_US (32 * US_PER_MS)

void delta_actions_add(struct delta_actions *list, const struct delta_action *action) {
    ARENA_PUSH(list->arena, list->items, list->count, *delta_action_copy(list->arena, action));
}

void delta_actions_add_all(struct delta_actions *list, const struct delta_actions *more) {
    for (size_t i = 0; i < more->count; i++) delta_actions_add(list, &more->items[i]);
}

void delta_actions_remove(struct delta_actions *list, const struct delta_file *file, bool data_change) {
    struct delta_action removal = {.kind = DELTA_REMOVE, .file = *file};
    removal.file.time_ms = delta_now_ms();
    removal.data_change = data_change;
    removal.has_extended_metadata = true;
    removal.file.stats = NULL;
    delta_actions_add(list, &removal);
}

int64_t delta_now_ms(void) { return clock_wall_us() / US_PER_MS; }

const char *delta_new_id(struct arena *arena) {
    uint64_t high = random_u64(), low = random_u64();
    return arena_printf(arena, "%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64, high >> 32,
                        (high >> 16) & 0xffff, high & 0xfff, 0x8000 | low >> 50, low & UINT64_C(0xffffffffffff));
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
    buffer_printf(&out, "{\"timestamp\":%" PRId64 ",\"operation\":\"%s\",\"operationParameters\":", delta_now_ms(),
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
    const char *mode = delta_map_get(operation->parameters, "outputMode");
    /* The id also makes the commit's bytes unique, by which the storage knows an attempt whose answer was lost. */
    buffer_printf(&out, "},\"isBlindAppend\":%s,\"engineInfo\":\"weir\",\"txnId\":\"%s\"}",
                  mode && strcmp(mode, "Append") == 0 ? "true" : "false", delta_new_id(arena));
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

bool delta_snapshot_writable(const struct delta_snapshot *snapshot, struct error *err) {
    return delta_check_writable(snapshot->protocol, snapshot->metadata, snapshot->schema, err);
}

#include "connectors/delta/write/compaction.h"

#include "connectors/delta/write/rewrite.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"

#include <stdlib.h>

/* An automatic run takes files below a quarter of the target, this many or more of a partition, */
#define FEWEST_FILES 50
/* and is bounded in the files that it looks at, and in the bytes at which it takes no further partition. */
#define MOST_FILES 100000
#define MOST_BYTES (INT64_C(1) << 30)
#define MOST_PLANS 5

struct plan {
    struct delta_compaction *request;
    struct arena *arena;
    const struct delta_file **small;
    size_t small_count;
    struct delta_bins bins;
    struct delta_reading reading;
    const struct delta_layout *layout;
    struct name_index inputs; /* By their storage names. */
    bool is_overtaken;
};

static bool note_if_small(void *context, const struct delta_action *action, struct error *err) {
    struct plan *plan = context;
    const struct delta_compaction *request = plan->request;
    if (request->stopping && cancel_is_set(request->stopping)) return error_cancelled(err);
    if (request->is_automatic ? action->file.size >= DELTA_FILE_BYTES / 4 || plan->small_count == MOST_FILES
                              : action->file.size >= DELTA_FILE_BYTES)
        return true;
    ARENA_PUSH(plan->arena, plan->small, plan->small_count, delta_file_copy_bare(plan->arena, &action->file));
    return true;
}

static int compare_sizes(const void *a, const void *b) {
    int64_t left = (*(const struct delta_file *const *)a)->size, right = (*(const struct delta_file *const *)b)->size;
    return (left > right) - (left < right);
}

/*
 * Leaves out a file that is larger than a quarter of the smaller ones together. A row is then rewritten a few times in
 * all, and not at every run until its file is large.
 */
static struct delta_bin worth_joining(struct delta_bin bin, int64_t *bytes) {
    qsort(bin.files, bin.count, sizeof *bin.files, compare_sizes);
    int64_t total = 0;
    for (size_t i = 0; i < bin.count; i++) total += bin.files[i]->size;
    for (; bin.count >= FEWEST_FILES && bin.files[bin.count - 1]->size > total / 5; bin.count--)
        total -= bin.files[bin.count - 1]->size;
    if (bin.count < FEWEST_FILES) return (struct delta_bin){0};
    *bytes += total;
    return bin;
}

static bool make_plan(struct plan *plan, const struct delta_snapshot *snapshot, struct error *err) {
    if (!delta_snapshot_writable(snapshot, err) ||
        !delta_replay(snapshot->storage, snapshot->version, 1U << DELTA_ADD, note_if_small, plan, err))
        return false;
    struct delta_bins all = {0};
    struct delta_bins partitions =
        delta_bins_by_partition(snapshot->schema, plan->small, plan->small_count, plan->arena);
    int64_t bytes = 0;
    for (size_t i = 0; i < partitions.count && bytes < MOST_BYTES; i++)
        delta_bins_cut(plan->request->is_automatic ? worth_joining(partitions.items[i], &bytes) : partitions.items[i],
                       DELTA_FILE_BYTES, plan->arena, &all);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].count > 1) ARENA_PUSH(plan->arena, plan->bins.items, plan->bins.count, all.items[i]);
    plan->reading =
        (struct delta_reading){snapshot->storage, snapshot->schema, snapshot->schema->in_files, plan->request->zone};
    plan->layout = delta_layout_new(snapshot->schema, snapshot->metadata, DELTA_ADD, plan->arena, err);
    return plan->layout != NULL;
}

struct copy {
    const struct delta_layout *layout;
    struct delta_writer *writer;
    const struct delta_file *file;
};

static bool copy_rows(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                      struct error *err) {
    (void)first_row;
    const struct copy *copy = context;
    return delta_writer_append(copy->writer,
                               delta_encode_beside(copy->layout, arena, copy->file, batch, batch->selection), err);
}

static bool join_bin(void *context, size_t index, struct delta_actions *out, struct error *err) {
    const struct plan *plan = context;
    struct delta_bin bin = plan->bins.items[index];
    AUTO_DELTA_WRITER struct delta_writer *writer = delta_writer_new(plan->reading.storage, plan->layout);
    for (size_t i = 0; i < bin.count; i++)
        if (!delta_visit_rows(&plan->reading, bin.files[i], plan->request->stopping, copy_rows,
                              &(struct copy){plan->layout, writer, bin.files[i]}, err))
            return false;
    return delta_writer_finish(writer, NULL, false, out, err);
}

static bool note_rival(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    struct plan *plan = context;
    plan->is_overtaken |= action->kind == DELTA_METADATA || action->kind == DELTA_PROTOCOL ||
                          (action->kind == DELTA_REMOVE &&
                           name_index_has(&plan->inputs, str_of(delta_path_decode(plan->arena, action->file.path))));
    return true;
}

/* It succeeds with a commit, or once it is overtaken. */
static bool commit_plan(struct plan *plan, struct delta_snapshot *snapshot, struct delta_actions *actions,
                        struct error *err) {
    for (const struct delta_bin *bin = plan->bins.items; bin < plan->bins.items + plan->bins.count; bin++)
        for (size_t i = 0; i < bin->count; i++) {
            name_index_add(&plan->inputs, str_of(delta_path_decode(plan->arena, bin->files[i]->path)));
            delta_actions_remove(actions, bin->files[i], false);
        }
    const struct delta_pair parameters[] = {{"predicate", "[]"},
                                            {"auto", plan->request->is_automatic ? "true" : "false"}};
    const struct delta_operation operation = {"OPTIMIZE", {parameters, COUNT_OF(parameters)}};
    for (struct delta_retries retries = {snapshot->storage, plan->request->stopping};;) {
        bool reloaded, won;
        if (!delta_snapshot_update(snapshot, note_rival, plan, &reloaded, err)) return false;
        plan->is_overtaken |= reloaded;
        if (plan->is_overtaken) return true;
        if (!delta_commit_try(snapshot, &operation, actions, &won, err)) return false;
        if (won) return true;
        if (!delta_back_off(&retries, err)) return false;
    }
}

static bool compact_once(struct delta_snapshot *snapshot, struct delta_compaction *request, bool *overtaken,
                         struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct plan plan = {request, arena, .inputs.arena = arena};
    struct delta_actions actions = {.arena = arena};
    if (!make_plan(&plan, snapshot, err)) return false;
    if (!plan.bins.count) return true;
    if (!delta_run_tasks(request->pool, plan.bins.count, join_bin, &plan, &actions, err)) {
        delta_discard(snapshot->storage, &actions);
        return false;
    }
    CRASH_POINT("delta_compacted");
    size_t added = actions.count;
    if (!commit_plan(&plan, snapshot, &actions, err)) return false;
    *overtaken = plan.is_overtaken;
    if (plan.is_overtaken) {
        delta_discard(snapshot->storage, &actions);
    } else {
        request->files_added = (int64_t)added;
        request->files_removed = (int64_t)(actions.count - added);
    }
    return true;
}

bool delta_compact(struct delta_snapshot *snapshot, struct delta_compaction *compaction, struct error *err) {
    for (int plans = 0; plans < MOST_PLANS && snapshot->version >= 0; plans++) {
        bool overtaken = false;
        if (!compact_once(snapshot, compaction, &overtaken, err)) return false;
        if (!overtaken || compaction->is_automatic) return true;
    }
    AUTO_FREE char *root = storage_path(snapshot->storage, "");
    return error_set(err, ERR_TRANSIENT,
                     "another writer keeps changing the files of %s that were being joined; try again later", root);
}

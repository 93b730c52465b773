/* Decides whether a pipeline file, as it stands now, may continue from its checkpoint. */
#include "core/base/memory.h"
#include "core/os/fs.h"
#include "engine/definition.h"
#include "engine/plan/parts.h"
#include "engine/run/run.h"

#include <dirent.h>
#include <sys/stat.h>

/* The id is copied, because a stored part lasts only for the run. */
static struct remedy remedy_for(const struct pipeline *pipeline, struct part part, const char *purpose) {
    const char *id = arena_strdup(pipeline->file_arena, part.id);
    return (struct remedy){.source = strcmp(part.kind, "source") == 0 ? id : NULL,
                           .step = strcmp(part.kind, "step") == 0 ? id : NULL,
                           .sink = strcmp(part.kind, "sink") == 0 ? id : NULL,
                           .purpose = purpose};
}

bool edits_refuse(const struct pipeline *pipeline, struct part part, struct error *err) {
    const char *purpose = strcmp(part.kind, "step") == 0     ? "If the step should count only rows from now on"
                          : strcmp(part.kind, "source") == 0 ? "If the source now has only rows that were never read"
                                                             : "If the sink needs only rows from now on";
    struct remedy remedy = remedy_for(pipeline, part, purpose);
    remedy.starts_over = true;
    /* After a schema change there may be no edit to undo. */
    if (!pipeline_fresh_inferred_schema(pipeline)) error_at(err, err->pos, "%.900s. Undo the edit", err->message);
    return error_remedy(err, remedy);
}

static bool stop_at_first(void *context, struct str key, struct str value, struct error *err) {
    (void)key;
    (void)value;
    *(bool *)context = true;
    return error_cancelled(err);
}

/* A part that has committed nothing yet can be edited freely, as when a path was mistyped. */
static bool has_history(struct checkpoint *checkpoint, struct arena *arena, struct part part, bool *found,
                        struct error *err) {
    struct kv records = part_records(checkpoint, arena, part);
    if (strcmp(part.kind, "sink") == 0) return kv_get(records, STR("output"), NULL, found, err);
    *found = false;
    struct kv kv = strcmp(part.kind, "source") == 0 ? part_space(checkpoint, part) : records;
    return kv_scan(kv, STR(""), stop_at_first, found, err) || *found;
}

static bool check_unclaimed(const struct pipeline *pipeline, struct checkpoint *checkpoint, struct arena *arena,
                            struct part part, struct error *err) {
    const char *held = strcmp(part.kind, "step") == 0 ? "the state" : "the position";
    if (strcmp(part.kind, "sink") == 0) {
        struct commit_marker published, pending;
        struct buffer receipt = {.arena = arena};
        if (!sink_markers_load(part_records(checkpoint, arena, part), &published, &pending, &receipt, err))
            return false;
        if (pending.batch_id < 0) return true;
        held = "unpublished output";
    }
    error_at(err, (struct pos){pipeline->shown_path, 1, 1},
             "the checkpoint holds %s of %s '%s' (%.400s), and nothing in this file has that id. If it was "
             "renamed, add `id: %s` to it",
             held, part.kind, part.id, part.definition, part.id);
    return error_remedy(err, remedy_for(pipeline, part, "If it was removed, and nothing takes its place"));
}

/*
 * `is_kept` is set, by operator index, for a step whose `void` columns have gained types. Its stored definition stays
 * until edits_record_types, since the new one must commit together with the schema that has those types.
 */
static bool check_stored(const struct pipeline *pipeline, struct checkpoint *checkpoint, struct arena *arena,
                         struct part stored, bool record, bool *is_kept, struct error *err) {
    const struct op *op = part_find(pipeline, stored.kind, stored.id);
    const char *definition = op ? part_of(arena, op).definition : NULL;
    if (strcmp(stored.kind, "step") == 0 && !definition_recall(checkpoint, definition, arena, &stored.definition, err))
        return false;
    /* The rejects folder moves with its checkpoint. */
    if (op && (op == &pipeline->plan->rejects_folder->op || strcmp(definition, stored.definition) == 0)) return true;
    if (op && op->type->keyed && definition_gains_types(stored.definition, definition))
        return is_kept[op->index] = true;

    bool used;
    if (!has_history(checkpoint, arena, stored, &used, err)) return false;
    if (!used) return !record || part_forget(checkpoint, arena, stored, err);
    if (!op) return check_unclaimed(pipeline, checkpoint, arena, stored, err);
    error_at(err, op->pos, "%s '%s' was \"%.250s\" when its checkpoint was written, and is now \"%.250s\"%s",
             stored.kind, stored.id, stored.definition, definition,
             definition_difference(stored.definition, definition));
    return edits_refuse(pipeline, stored, err);
}

static bool is_stored(const struct part *stored, size_t count, struct part part) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(stored[i].name, part.name) == 0) return true;
    return false;
}

/*
 * Refuses a new aggregate or stream-stream join whose sources have been read already: it would emit partial groups and
 * matches as if they were complete.
 */
static bool check_new_step(const struct pipeline *pipeline, struct checkpoint *checkpoint, struct arena *arena,
                           const struct op *step, const struct part *stored, size_t count, struct error *err) {
    if (!step->type->aggregate && step->input_count < 2) return true;
    struct part part = part_of(arena, step);
    if (is_stored(stored, count, part)) return true;
    bool *upstream = ARENA_ARRAY(arena, bool, pipeline->plan->op_count);
    upstream[step->index] = true;
    for (size_t i = step->index + 1; i-- > 0;) {
        const struct op *op = pipeline->plan->ops[i];
        if (!upstream[i] || op->is_table) continue;
        for (size_t j = 0; j < op->input_count; j++) upstream[op->inputs[j]->index] = true;
        if (op->type != &scan_type) continue;
        struct part source = part_of(arena, op);
        bool used = false;
        if (is_stored(stored, count, source) && !has_history(checkpoint, arena, source, &used, err)) return false;
        if (!used) continue;
        error_at(err, step->pos,
                 "step '%s' is new, and would never see the rows that source '%s' has read already, so its results "
                 "would be incomplete; in a pipeline of its own, it would see them all",
                 step->id, source.id);
        return edits_refuse(pipeline, part, err);
    }
    return true;
}

static bool check_new_steps(const struct pipeline *pipeline, struct checkpoint *checkpoint, struct arena *arena,
                            const struct part *stored, size_t count, struct error *err) {
    if (checkpoint_last_batch(checkpoint).id < 0) return true;
    /* Skipped until the first schema commits: before then, `weir reset` could not clear the error. */
    if (pipeline_fresh_inferred_schema(pipeline)) return true;
    for (size_t i = 0; i < pipeline->plan->stateful_count; i++)
        if (!check_new_step(pipeline, checkpoint, arena, pipeline->plan->statefuls[i]->op, stored, count, err))
            return false;
    return true;
}

static bool has_same_ends(const struct plan *plan, struct checkpoint *other, struct arena *arena) {
    struct part *stored;
    size_t count;
    struct error ignored;
    if (!parts_stored(other, arena, &stored, &count, &ignored)) return false;
    for (size_t i = 0; i < plan->op_count; i++) {
        const struct op *op = plan->ops[i];
        if (!part_kind(op) || op->type->keyed || op == &plan->rejects_folder->op) continue;
        struct part part = part_of(arena, op);
        bool found = false;
        for (size_t j = 0; j < count && !found; j++)
            found = strcmp(stored[j].kind, part.kind) == 0 && strcmp(stored[j].definition, part.definition) == 0;
        if (!found) return false;
    }
    return true;
}

/* A checkpoint is unclaimed if the file that last ran it is gone, or is this very file. */
static bool is_unclaimed(const struct pipeline *pipeline, struct checkpoint *other, struct arena *arena) {
    struct buffer file = {.arena = arena};
    struct error ignored;
    bool found;
    if (!kv_get(pipeline_space(other), STR("file"), &file, &found, &ignored) || !found) return false;
    struct stat theirs, ours;
    if (stat(buffer_text(&file), &theirs) != 0) return true;
    return stat(pipeline->path, &ours) == 0 && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static bool check_neighbour(const struct pipeline *pipeline, const char *path, struct arena *arena, struct error *err) {
    struct error ignored;
    struct checkpoint *other = checkpoint_open(path, NULL, CHECKPOINT_READ, &ignored);
    if (!other) return true;
    bool renamed = checkpoint_last_batch(other).id >= 0 && is_unclaimed(pipeline, other, arena) &&
                   has_same_ends(pipeline->plan, other, arena);
    if (renamed) {
        error_at(err, (struct pos){pipeline->shown_path, 1, 1},
                 "pipeline '%s' has no checkpoint, but %s belongs to no file and has the same sources and sinks, so "
                 "starting afresh would write every row again. If this pipeline was renamed, add `name: %s` to "
                 "continue",
                 pipeline->settings.name, path, checkpoint_pipeline(other));
        error_remedy(err, (struct remedy){.starts_over = true});
    }
    checkpoint_close(other);
    return !renamed;
}

/* Refuses a new checkpoint if one beside it was evidently this pipeline's under an old name. */
static bool check_renamed(const struct pipeline *pipeline, struct arena *arena, struct error *err) {
    AUTO_FREE char *folder_path = path_folder(pipeline->settings.checkpoint);
    DIR *folder = opendir(folder_path);
    if (!folder) return true;
    bool fine = true;
    for (const struct dirent *entry; fine && (entry = readdir(folder));) {
        const char *extension = strrchr(entry->d_name, '.');
        if (extension && strcmp(extension, ".db") == 0 &&
            strcmp(entry->d_name, path_name(pipeline->settings.checkpoint)) != 0)
            fine = check_neighbour(pipeline, arena_printf(arena, "%s/%s", folder_path, entry->d_name), arena, err);
    }
    closedir(folder);
    return fine;
}

static bool record_part(const struct op *op, struct checkpoint *checkpoint, struct arena *arena, struct error *err) {
    struct part part = part_of(arena, op);
    return definitions_put(parts_space(checkpoint), str_of(part.name), str_of(part.definition), err);
}

bool edits_check(const struct pipeline *pipeline, struct checkpoint *checkpoint, struct arena *arena, bool record,
                 struct error *err) {
    struct part *stored;
    size_t count;
    bool claimed;
    if (!kv_get(pipeline_space(checkpoint), STR("file"), NULL, &claimed, err) ||
        (!claimed && !check_renamed(pipeline, arena, err)) || !parts_stored(checkpoint, arena, &stored, &count, err))
        return false;
    bool *is_kept = ARENA_ARRAY(arena, bool, pipeline->plan->op_count);
    for (size_t i = 0; i < count; i++)
        if (!check_stored(pipeline, checkpoint, arena, stored[i], record, is_kept, err)) return false;
    if (!check_new_steps(pipeline, checkpoint, arena, stored, count, err)) return false;
    if (!record) return true;

    for (size_t i = 0; i < pipeline->plan->op_count; i++) {
        struct op *op = pipeline->plan->ops[i];
        op->run->has_new_types = is_kept[i];
        if (part_kind(op) && !op->run->has_new_types && !record_part(op, checkpoint, arena, err)) return false;
    }
    return checkpoint_claim(checkpoint, pipeline, err);
}

bool edits_record_types(struct op *op, struct checkpoint *checkpoint, struct arena *arena, struct error *err) {
    if (!op->run->has_new_types) return true;
    op->run->has_new_types = false;
    return record_part(op, checkpoint, arena, err);
}

#include "connectors/delta/read/changes.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/read/order.h"
#include "core/base/name_index.h"
#include "core/time/time_text.h"
#include "core/values/value_read.h"

/* What the rows of one version get in a change feed. */
struct labels {
    const char *version, *time;
};

static bool make_labels(const struct delta_changes *changes, const struct delta_commit *commit, struct arena *arena,
                        struct labels *labels, struct error *err) {
    int64_t version = changes->snapshot->version, time_us;
    if (!delta_commit_time(changes->snapshot->storage, version, commit, &time_us, err)) return false;
    char *time = arena_zalloc(arena, TIME_TEXT_MAX + 1);
    *timestamp_put_iso(time, time_us, NULL, TIME_MILLIS) = '\0';
    *labels = (struct labels){arena_printf(arena, "%" PRId64, version), time};
    return true;
}

static void label(struct arena *arena, struct lake_file *file, struct labels labels, const char *change_type) {
    const struct string_pair added[] = {
        {LAKE_CHANGE_TYPE, change_type}, {DELTA_COMMIT_VERSION, labels.version}, {DELTA_COMMIT_TIMESTAMP, labels.time}};
    struct string_map *values = &file->partition_values;
    struct string_pair *items = ARENA_ARRAY(arena, struct string_pair, values->count + COUNT_OF(added));
    bytes_put(bytes_put(items, values->items, values->count * sizeof *items), added, sizeof added);
    *values = (struct string_map){items, values->count + COUNT_OF(added)};
}

bool delta_changes_of_snapshot(const struct delta_changes *changes, struct error *err) {
    const struct delta_snapshot *snapshot = changes->snapshot;
    struct delta_inputs *inputs = changes->inputs;
    size_t first = inputs->count;
    struct labels labels = {0};
    if ((changes->rules.change_feed && !make_labels(changes, NULL, inputs->arena, &labels, err)) ||
        !delta_inputs_add_snapshot(inputs, snapshot->storage, snapshot->version, changes->rows_view, err))
        return false;
    int time_column = inputs->event_time ? inputs->event_time->column : -1;
    bool is_timed_by_label = time_column >= 0 && !changes->rows_view->in_files[time_column];
    for (size_t i = first; i < inputs->count && changes->rules.change_feed; i++) {
        label(inputs->arena, &inputs->items[i].file, labels, "insert");
        if (is_timed_by_label) inputs->items[i].earliest_us = delta_earliest_time(inputs, &inputs->items[i]);
    }
    return true;
}

static bool is_change(const struct delta_action *action, enum delta_action_kind kind) {
    return action->kind == kind && (kind == DELTA_CDC || action->data_change);
}

static bool has_change(const struct delta_commit *commit, enum delta_action_kind kind) {
    for (size_t i = 0; i < commit->count; i++)
        if (is_change(&commit->actions[i], kind)) return true;
    return false;
}

struct listing {
    const struct delta_changes *changes;
    const struct delta_commit *commit;
    struct arena *arena;
    struct delta_commit_info info;
    struct labels labels;
    bool is_whole; /* Its files go into one batch. */
    int64_t count;
};

static void add(struct listing *listing, struct delta_input input, const char *change_type) {
    if (listing->changes->rules.change_feed) label(listing->arena, &input.file, listing->labels, change_type);
    input.view = change_type ? listing->changes->rows_view : listing->changes->changes_view;
    input.has_changes = !change_type;
    input.joins_previous = listing->is_whole && listing->count;
    input.position = (struct delta_position){listing->commit->version, listing->count++};
    delta_inputs_add(listing->changes->inputs, input);
}

static void add_all(struct listing *listing, enum delta_action_kind kind, const char *change_type) {
    for (size_t i = 0; i < listing->commit->count; i++)
        if (is_change(&listing->commit->actions[i], kind))
            add(listing, (struct delta_input){listing->commit->actions[i].file}, change_type);
}

/* Older writers leave a removed file's size and partition values out. */
static bool complete_removed(const struct listing *listing, const struct delta_action *removal, struct lake_file *file,
                             struct error *err) {
    const struct delta_snapshot *snapshot = listing->changes->snapshot;
    if (snapshot->schema->partition_count && !file->partition_values.count && !removal->has_extended_metadata)
        return error_set(err, ERR_FATAL,
                         "version %" PRId64 " removes %s without the partition values that a change feed needs",
                         snapshot->version, file->path);
    struct storage_entry entry = {0};
    bool found;
    if (file->size > 0) return true;
    if (!storage_stat(snapshot->storage, lake_path_decode(listing->arena, file->path), &entry, &found, err))
        return false;
    file->size = entry.size; /* One that is gone is reported when it is read. */
    return true;
}

/*
 * Without files of changes, removed files are deleted rows and added ones inserted rows. A file that is both differs by
 * its deletion vectors. Deletes go first, so that a key that is deleted and written again ends with its new row.
 */
static bool add_differences(struct listing *listing, struct error *err) {
    const struct delta_commit *commit = listing->commit;
    struct name_index paths = {.arena = listing->arena};
    struct pair {
        const struct delta_action *removed, *added;
    } *pairs = ARENA_ARRAY(listing->arena, struct pair, commit->count);
    for (const struct delta_action *action = commit->actions; action < commit->actions + commit->count; action++) {
        if (!is_change(action, DELTA_ADD) && !is_change(action, DELTA_REMOVE)) continue;
        struct pair *pair = &pairs[name_index_add(&paths, str_of(lake_path_decode(listing->arena, action->file.path)))];
        *(action->kind == DELTA_ADD ? &pair->added : &pair->removed) = action;
    }
    for (const struct pair *pair = pairs; pair < pairs + paths.count; pair++) {
        if (!pair->removed || (pair->added && !pair->added->file.vector.storage_type)) continue;
        struct delta_input input = {pair->added ? pair->added->file : pair->removed->file};
        input.file.vector = pair->removed->file.vector;
        if (pair->added) input.only = pair->added->file.vector;
        if (!pair->added && !complete_removed(listing, pair->removed, &input.file, err)) return false;
        add(listing, input, "delete");
    }
    for (const struct pair *pair = pairs; pair < pairs + paths.count; pair++) {
        if (!pair->added || (pair->removed && !pair->removed->file.vector.storage_type)) continue;
        struct delta_input input = {pair->added->file};
        if (pair->removed) input.only = pair->removed->file.vector;
        add(listing, input, "insert");
    }
    return true;
}

static bool refuse_change(const struct listing *listing, const char *what, struct error *err) {
    const char *operation =
        listing->info.operation ? value_excerpt(listing->arena, str_of(listing->info.operation)) : NULL;
    return error_set(err, ERR_FATAL, "version %" PRId64 "%s %s", listing->commit->version,
                     operation ? arena_printf(listing->arena, " (%s)", operation) : "", what);
}

static bool add_feed(struct listing *listing, struct error *err) {
    const struct delta_changes *changes = listing->changes;
    bool has_files = has_change(listing->commit, DELTA_CDC), removes = has_change(listing->commit, DELTA_REMOVE);
    if (!has_files && listing->info.is_empty_merge) return true;
    if (!has_files && removes && !delta_property_flag(changes->snapshot->metadata, DELTA_CHANGE_FEED, false))
        return refuse_change(
            listing,
            "changes rows while the table has no change feed; set `change_feed: true` on the sink that "
            "writes it, or the property " DELTA_CHANGE_FEED,
            err);
    if (!make_labels(changes, listing->commit, listing->arena, &listing->labels, err)) return false;
    listing->is_whole = has_files || removes;
    if (!has_files) return add_differences(listing, err);
    add_all(listing, DELTA_CDC, NULL);
    return true;
}

static bool add_appended(struct listing *listing, bool *skipped, struct error *err) {
    struct delta_rules rules = listing->changes->rules;
    if (!has_change(listing->commit, DELTA_REMOVE)) {
        add_all(listing, DELTA_ADD, "insert");
        return true;
    }
    bool adds = has_change(listing->commit, DELTA_ADD);
    *skipped = rules.skip_change_commits || (rules.ignore_deletes && !adds);
    return *skipped ||
           refuse_change(listing,
                         adds ? "updates or deletes rows, which a stream of new rows cannot show; `change_feed: true` "
                                "reads the changes, and `skip_change_commits: true` skips such commits"
                              : "deletes rows, which a stream of new rows cannot show; `change_feed: true` reads the "
                                "changes, and `ignore_deletes: true` skips such commits",
                         err);
}

bool delta_changes_of_commit(const struct delta_changes *changes, const struct delta_commit *commit, bool *skipped,
                             struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct listing listing = {changes, commit, arena, delta_commit_info(commit, arena)};
    size_t first = changes->inputs->count;
    *skipped = false;
    if (changes->rules.change_feed ? add_feed(&listing, err) : add_appended(&listing, skipped, err)) return true;
    changes->inputs->count = first;
    return false;
}

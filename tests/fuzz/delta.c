/* A table's first commit, with the statistics, partition values and inline deletion vectors of its files. */
#include "connectors/common/lake/partition_values.h"
#include "connectors/delta/snapshot.h"
#include "connectors/delta/stats.h"
#include "connectors/delta/vector.h"
#include "core/time/time_zone.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scratch.h"

static bool look_at(void *context, const struct delta_action *action, struct error *err) {
    const struct delta_snapshot *snapshot = context;
    const struct lake_file *file = &action->file;
    const struct type *type = snapshot->schema->type;
    AUTO_ARENA struct arena *arena = arena_new();
    lake_path_decode(arena, file->path);
    delta_stats_rows(file);
    for (size_t i = 0; i < type->field_count; i++) {
        if (!snapshot->schema->in_files[i])
            lake_partition_read(snapshot->schema, i, file, time_zone_utc(), column_new(arena, type->fields[i].type, 1),
                                0, err);
        else
            delta_stats_bounds(snapshot->schema, i, file, arena);
    }
    delta_vector_name(&file->vector, arena);
    if (!file->vector.storage_type || strcmp(file->vector.storage_type, "i") != 0) return true;
    uint8_t flags[1000];
    const struct deleted_rows *rows = delta_vector_load(snapshot->storage, &file->vector, arena, err);
    if (rows) deleted_rows_flag(rows, 65000, sizeof flags, flags);
    return true;
}

static void fuzz(struct str input, struct arena *scratch) {
    static const struct cancel stopping;
    struct error err;
    ASSERT(fs_make_folders("_delta_log", 0700, &err));
    write_scratch_file("_delta_log/00000000000000000000.json", input);
    static const struct storage_options options;
    struct storage_place place;
    ASSERT(storage_locate(&place, ".", &options, scratch, &err));
    struct storage *storage = storage_open(&place, &stopping, &err);
    struct delta_snapshot *snapshot = delta_snapshot_load(storage, DELTA_LATEST, &err);
    if (snapshot && snapshot->version >= 0) delta_replay(storage, 0, 1U << DELTA_ADD, look_at, snapshot, &err);
    delta_snapshot_free(snapshot);
    storage_close(storage);
}

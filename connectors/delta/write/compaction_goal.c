#include "connectors/delta/write/compaction_goal.h"

#include "connectors/common/lake/file_writer.h"
#include "connectors/delta/clustering.h"
#include "connectors/delta/protocol.h"

#include <ctype.h>
#include <stdlib.h>

#define LEAST_FILE_BYTES (INT64_C(1) << 10)
#define MOST_FILE_BYTES (INT64_C(1) << 40)

/* The property is in bytes, or has one of Spark's units, which are binary: "32m", "100mb". */
static int64_t target_file_bytes(const struct delta_metadata *metadata) {
    static const char units[] = "bkmg";
    const char *text = string_map_get(metadata->configuration, "delta.targetFileSize");
    if (!text) return LAKE_FILE_BYTES;
    char *end;
    int64_t count = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : units;
    if (count <= 0 || !unit) return LAKE_FILE_BYTES;
    int shift = 10 * (int)(unit - units);
    return MAX(MIN(count, MOST_FILE_BYTES >> shift) << shift, LEAST_FILE_BYTES);
}

static bool read_zorder(const struct delta_snapshot *snapshot, const char *text, struct arena *arena,
                        struct lake_columns *columns, struct error *err) {
    if (delta_has_feature(snapshot->protocol, "clustering"))
        return error_set(err, ERR_CONFIG,
                         "the table is clustered, and optimize goes by its own columns; leave this out");
    if (!lake_columns_parse(snapshot->schema->type, text, arena, columns, err)) return false;
    for (const struct lake_column *column = columns->items; column < columns->items + columns->count; column++) {
        if (!snapshot->schema->in_files[column->places[0]])
            return error_set(err, ERR_CONFIG,
                             "'%s' is a partition column, so each file has only one value of it; leave it out",
                             column->name);
        if (!lake_column_has_stats(snapshot->schema, column))
            return error_set(err, ERR_CONFIG,
                             "the table keeps no statistics for '%s', so no file could be skipped by it; add it to the "
                             "property delta.dataSkippingStatsColumns first",
                             column->name);
    }
    return true;
}

bool delta_compaction_goal(const struct delta_snapshot *snapshot, const char *zorder_by, struct arena *arena,
                           struct lake_compaction *compaction, struct error *err) {
    compaction->file_bytes = target_file_bytes(snapshot->metadata);
    if (zorder_by)
        return read_zorder(snapshot, zorder_by, arena, &compaction->columns, err) || error_prefix(err, "--zorder-by");
    if (!delta_clustering_read(snapshot, arena, &compaction->columns, err)) return false;
    struct lake_cubes cubes = {delta_cube_of, delta_cube_mark, delta_column_names(compaction->columns, arena)};
    if (compaction->columns.count) compaction->cubes = arena_copy(arena, &cubes, sizeof cubes);
    return true;
}

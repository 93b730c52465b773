/* The table's name and columns are part of the format of weir's output. */
#include "connectors/common/database/marker.h"

#include "connectors/common/database/targets.h"
#include "core/text/ddl.h"

#include <inttypes.h>
#include <stdlib.h>

static bool prepare_table(struct database *db, struct table_name table, struct arena *arena, struct error *err) {
    const char *columns = "checkpoint_id STRING, sink STRING, pipeline STRING, batch_id BIGINT, token STRING";
    const struct type *schema = ddl_parse_schema(snippet_of(columns), arena, err);
    struct table_spec spec = {table, {schema, .key_count = 2, .key = (size_t[]){0, 1}}, .is_internal = true};
    return schema && target_prepare(db, arena, &spec, &(struct target){0}, err);
}

bool database_marker_lock(struct database *db, struct table_name table, bool *has_pending, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct connector_context *context = db->context;
    const char *sql = arena_printf(arena,
                                   "INSERT INTO %s (checkpoint_id, sink, pipeline, batch_id, token) "
                                   "VALUES ($1, $2, $3, -1, '') ON CONFLICT (checkpoint_id, sink) "
                                   "DO UPDATE SET pipeline = excluded.pipeline RETURNING batch_id, token",
                                   table.sql);
    const char *values[] = {context->checkpoint_id, context->id, context->pipeline_name, NULL};
    struct cells row = {.arena = arena};
    if (!prepare_table(db, table, arena, err) || !db->dialect->execute(db, sql, values, &row, err)) return false;
    struct marker_reading reading = {NO_COMMIT_MARKER, database_name(db, arena), "database", table.sql};
    if (row.count == 2 && row.items[0] && row.items[1])
        reading.found = (struct commit_marker){NULL, strtoll(row.items[0], NULL, 10), strtoull(row.items[1], NULL, 16)};
    return marker_judge(context, &reading, has_pending, err);
}

bool database_marker_write(struct database *db, struct table_name table, struct commit_marker marker,
                           struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *sql = arena_printf(
        arena, "UPDATE %s SET batch_id = $3, token = $4 WHERE checkpoint_id = $1 AND sink = $2", table.sql);
    const char *values[] = {marker.checkpoint_id, db->context->id, arena_printf(arena, "%" PRId64, marker.batch_id),
                            arena_printf(arena, "%016" PRIx64, marker.token), NULL};
    return db->dialect->execute(db, sql, values, NULL, err);
}

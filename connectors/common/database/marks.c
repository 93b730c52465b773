/* The table's name and columns are part of the format of weir's output. */
#include "connectors/common/database/marks.h"

#include "connectors/common/database/targets.h"

#include <inttypes.h>
#include <stdlib.h>

static bool prepare_table(const struct marks *marks, struct arena *arena, struct error *err) {
    const struct type *text = type_of(TYPE_STRING);
    const struct field fields[] = {{"checkpoint_id", text},
                                   {"sink", text},
                                   {"pipeline", text},
                                   {"batch_id", type_of(TYPE_BIGINT)},
                                   {"token", text}};
    const size_t key[] = {0, 1};
    struct table_wish wish = {
        .name = marks->table,
        .shape = {.schema = type_struct(arena, fields, COUNT_OF(fields)), .key = key, .key_count = COUNT_OF(key)},
        .is_ours = true};
    struct target target;
    return target_prepare(marks->db, arena, &wish, &target, err);
}

static bool marker_equal(struct commit_marker a, struct commit_marker b) {
    return a.batch_id == b.batch_id && (a.batch_id < 0 || a.token == b.token);
}

static bool refuse_mark(const struct marks *marks, struct arena *arena, struct commit_marker found, struct error *err) {
    int64_t ours = marks->published.batch_id;
    const char *there = found.batch_id < 0 ? "has no mark of this sink"
                                           : arena_printf(arena, "holds output up to batch %" PRId64, found.batch_id);
    const char *here =
        ours < 0 ? "wrote nothing there"
                 : arena_printf(arena, "last wrote %sbatch %" PRId64, ours == found.batch_id ? "another " : "", ours);
    error_set(err, ERR_FATAL,
              "the database %s (in %s), but this checkpoint %s: %s, and going on would repeat or lose rows. Put "
              "back what belongs together",
              there, marks->table.sql, here,
              found.batch_id < ours ? "it is another database, or was restored from a backup"
                                    : "the checkpoint was restored from a backup, or is a copy");
    return error_remedy(err, (struct remedy){.starts_over = true,
                                             .sink = marks->db->context->id,
                                             .purpose = "To go on, and accept repeated or missing rows"});
}

bool marks_lock(const struct marks *marks, struct commit_marker next, bool *arrived, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct connector_context *context = marks->db->context;
    const char *sql = arena_printf(arena,
                                   "INSERT INTO %s (checkpoint_id, sink, pipeline, batch_id, token) "
                                   "VALUES ($1, $2, $3, -1, '') ON CONFLICT (checkpoint_id, sink) "
                                   "DO UPDATE SET pipeline = excluded.pipeline RETURNING batch_id, token",
                                   marks->table.sql);
    const char *values[] = {context->checkpoint_id, context->id, context->pipeline_name, NULL};
    struct cells row = {.arena = arena};
    if (!prepare_table(marks, arena, err) || !marks->db->dialect->execute(marks->db, sql, values, &row, err))
        return false;
    struct commit_marker found = {.batch_id = -1};
    if (row.count == 2 && row.items[0] && row.items[1])
        found = (struct commit_marker){NULL, strtoll(row.items[0], NULL, 10), strtoull(row.items[1], NULL, 16)};

    *arrived = next.batch_id >= 0 && marker_equal(found, next);
    if (*arrived || marker_equal(found, marks->published)) return true;
    return (marks->was_reset && marks->published.batch_id < 0) || refuse_mark(marks, arena, found, err);
}

bool marks_write(const struct marks *marks, struct commit_marker marker, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *sql = arena_printf(
        arena, "UPDATE %s SET batch_id = $3, token = $4 WHERE checkpoint_id = $1 AND sink = $2", marks->table.sql);
    const char *values[] = {marker.checkpoint_id, marks->db->context->id,
                            arena_printf(arena, "%" PRId64, marker.batch_id),
                            arena_printf(arena, "%016" PRIx64, marker.token), NULL};
    return marks->db->dialect->execute(marks->db, sql, values, NULL, err);
}

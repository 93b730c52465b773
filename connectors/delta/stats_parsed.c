#include "connectors/delta/stats_parsed.h"

#include "core/json/json_write.h"

static bool start(struct stats_parsed *stats, struct error *err) {
    stats->arena = arena_new();
    stats->rows_arena = arena_new();
    const struct type *type = parquet_field_type(stats->file->reader, "add", DELTA_STATS_PARSED, stats->arena);
    if (!type || type->id != TYPE_STRUCT) return true;
    type = type_struct(stats->arena, &(struct field){DELTA_STATS_PARSED, type}, 1);
    stats->schema = type_struct(stats->arena, &(struct field){"add", type}, 1);
    stats->reader = parquet_open(stored_parquet_input(stats->file), err);
    return stats->reader && parquet_select(stats->reader, stats->schema, NULL, err);
}

bool stats_parsed_text(struct stats_parsed *stats, int64_t row, struct arena *arena, const char **text,
                       struct error *err) {
    *text = NULL;
    if (!stats->arena && !start(stats, err)) return false;
    if (!stats->schema) return true;
    while (row >= stats->stretch.first_row + stats->stretch.rows) {
        if (!parquet_next_part(&stats->stretch) && !parquet_claim(stats->reader, &stats->stretch))
            return error_set(err, ERR_DATA, "it changed while it was being read");
        arena_reset(stats->rows_arena);
        if (!parquet_decode_part(stats->reader, &stats->stretch, stats->rows_arena, NULL, &stats->rows, err))
            return false;
    }
    /* A bound that could not be converted, such as a string that was cut inside a character, is null by now. */
    const struct column *column = stats->rows.batch->columns[0]->children;
    uint32_t slot = (uint32_t)(row - stats->stretch.first_row);
    if (!column->valid[slot]) return true;
    struct buffer out = {.arena = arena};
    json_append_value(&out, column, slot, (struct json_style){.like_spark = true});
    *text = buffer_text(&out);
    return true;
}

void stats_parsed_close(struct stats_parsed *stats) {
    parquet_close(stats->reader);
    arena_free(stats->rows_arena);
    arena_free(stats->arena);
}

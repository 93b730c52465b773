/* Each action goes through its JSON line into a row, so that its fields are spelled in one place. */
#include "connectors/delta/write/checkpoint.h"

#include "connectors/common/formats/parquet/writer.h"
#include "connectors/common/lake/rewrite.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/action_text.h"
#include "connectors/delta/write/checkpoint_stats.h"
#include "connectors/delta/write/hadoop_checksum.h"
#include "connectors/delta/write/transaction.h"
#include "core/base/crash_point.h"
#include "core/json/json_read.h"

#include <strings.h>

#define ROWS_AT_ONCE 512

struct checkpoint_writer {
    const struct delta_snapshot *snapshot;
    struct stats_forms forms;
    const struct time_zone *zone;
    const struct cancel *stopping;
    int64_t oldest_removal_ms, oldest_txn_ms;
    const struct type *schema;
    const struct parquet_layout *layout;
    struct parquet_writer *parquet;
    struct parquet_written_file *draft;
    int64_t add_count;

    struct arena *arena; /* Of the rows that are being gathered. */
    struct json_reader *reader;
    struct column *rows;
    uint32_t count;
    struct buffer line;
};

static void start_rows(struct checkpoint_writer *writer) {
    arena_reset(writer->arena);
    writer->reader = json_reader_new(writer->arena, writer->schema, &(struct json_read_options){0});
    writer->rows = column_new(writer->arena, writer->schema, ROWS_AT_ONCE);
    writer->line = (struct buffer){.arena = writer->arena};
    writer->count = 0;
}

static bool flush_rows(struct checkpoint_writer *writer, struct error *err) {
    if (cancel_is_set(writer->stopping)) return error_cancelled(err);
    struct batch *batch = batch_new(writer->arena, writer->schema, writer->count);
    for (size_t i = 0; i < writer->schema->field_count; i++) batch->columns[i] = &writer->rows->children[i];
    const struct parquet_shredded *slab = parquet_shred(writer->layout, writer->arena, NULL, batch, batch->selection);
    if (!parquet_append(writer->parquet, writer->draft, slab, err)) return false;
    start_rows(writer);
    return true;
}

static bool has_expired(const struct checkpoint_writer *writer, const struct delta_action *action) {
    if (action->kind == DELTA_REMOVE) return action->file.time_ms < writer->oldest_removal_ms;
    return action->kind == DELTA_TXN && action->txn.updated_ms >= 0 && action->txn.updated_ms < writer->oldest_txn_ms;
}

static bool read_line(struct checkpoint_writer *writer, struct error *err) {
    return json_read(writer->reader, buffer_str(&writer->line), writer->rows, writer->count) == JSON_READ ||
           error_set(err, ERR_FATAL, "an action of the log does not fit a checkpoint: %s",
                     json_reader_problem(writer->reader));
}

static bool wants_v2(const struct delta_snapshot *snapshot) {
    const char *policy = string_map_get(snapshot->metadata->configuration, "delta.checkpointPolicy");
    return policy && strcasecmp(policy, "v2") == 0 && delta_has_feature(snapshot->protocol, "v2Checkpoint");
}

/*
 * This row makes a checkpoint V2. It keeps the classic name and holds its files itself, as the protocol allows, so it
 * still appears in one step, and a reader that lacks the feature finds the protocol that says so.
 */
static bool add_v2_row(struct checkpoint_writer *writer, int64_t version, struct error *err) {
    buffer_printf(&writer->line, "{\"checkpointMetadata\":{\"version\":%" PRId64 "}}", version);
    if (!read_line(writer, err)) return false;
    writer->count++;
    return true;
}

static bool add_row(void *context, const struct delta_action *action, struct error *err) {
    struct checkpoint_writer *writer = context;
    if (has_expired(writer, action)) return true;
    struct delta_action state = *action;
    if (state.kind == DELTA_ADD || state.kind == DELTA_REMOVE) state.data_change = false;
    bool is_add = state.kind == DELTA_ADD;
    writer->add_count += is_add;
    if (is_add &&
        !delta_checkpoint_choose_stats(&state.file, writer->forms, writer->snapshot->storage, writer->arena, err))
        return false;
    writer->line.length = 0;
    delta_action_append(&writer->line, &state);
    if (!read_line(writer, err)) return false;
    if (is_add && writer->forms.as_struct)
        delta_checkpoint_parse_file(&state.file, writer->snapshot->schema, writer->zone, writer->arena,
                                    &writer->rows->children[DELTA_ADD], writer->count);
    return ++writer->count < ROWS_AT_ONCE || flush_rows(writer, err);
}

static bool point_to(struct storage *storage, int64_t version, const struct checkpoint_writer *writer,
                     struct error *err) {
    int64_t hint;
    if (!delta_log_hint(storage, &hint, err)) return false;
    struct storage_entry entry;
    bool newer = false;
    if (hint > version &&
        !storage_stat(storage, arena_printf(writer->arena, DELTA_COMMIT_NAME, hint), &entry, &newer, err))
        return false;
    const char *text = arena_printf(writer->arena,
                                    "{\"version\":%" PRId64 ",\"size\":%" PRId64 ",\"sizeInBytes\":%" PRId64
                                    ",\"numOfAddFiles\":%" PRId64 "}\n",
                                    version, writer->draft->rows, writer->draft->size, writer->add_count);
    return newer || (hadoop_checksum_remove(storage, DELTA_LAST_CHECKPOINT, err) &&
                     storage_put(storage, DELTA_LAST_CHECKPOINT, str_of(text), err));
}

static bool upload_bytes(void *upload, struct str bytes, struct error *err) {
    return storage_upload_append(upload, bytes, err);
}

static bool write_rows(struct checkpoint_writer *writer, struct storage *storage, int64_t version,
                       struct storage_upload *upload, struct error *err) {
    writer->draft = parquet_begin(writer->parquet, (struct parquet_output){upload_bytes, upload});
    start_rows(writer);
    if (wants_v2(writer->snapshot) && !add_v2_row(writer, version, err)) return false;
    if (!delta_replay(storage, version, (1U << DELTA_CDC) - 1, add_row, writer, err) || !flush_rows(writer, err) ||
        !parquet_finish(writer->parquet, NULL, err))
        return false;
    CRASH_POINT("delta_checkpoint_drafted");
    if (!hadoop_checksum_remove(storage, arena_printf(writer->arena, DELTA_CHECKPOINT_NAME, version), err) ||
        !storage_upload_finish(&upload, 1, err))
        return false;
    CRASH_POINT("delta_checkpoint_written"); /* Readers find it by listing, or go on from the one before. */
    return point_to(storage, version, writer, err);
}

static const struct type *checkpoint_schema(const struct delta_snapshot *snapshot, struct stats_forms forms,
                                            struct arena *arena) {
    const struct type *plain = delta_action_schema(arena, DELTA_DOMAIN);
    struct field *kinds = ARENA_ARRAY(arena, struct field, plain->field_count + 1);
    bytes_put(kinds, plain->fields, plain->field_count * sizeof *kinds);
    const struct field v2_fields[] = {{"version", type_of(TYPE_BIGINT)},
                                      {"tags", type_map(arena, type_of(TYPE_STRING), type_of(TYPE_STRING))}};
    kinds[plain->field_count] =
        (struct field){"checkpointMetadata", type_struct(arena, v2_fields, COUNT_OF(v2_fields))};
    kinds[DELTA_ADD].type = delta_checkpoint_add_type(kinds[DELTA_ADD].type, forms, snapshot, arena);
    return type_struct(arena, kinds, plain->field_count + wants_v2(snapshot));
}

bool delta_checkpoint_write(const struct delta_snapshot *snapshot, int64_t version, const struct time_zone *zone,
                            const struct cancel *stopping, int64_t *size, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new(), *rows_arena = arena_new();
    int64_t now_ms = lake_now_ms();
    /* A checkpoint follows its own version's columns and features, which a later version may have changed or dropped.
     */
    bool is_ahead = snapshot->defined_since > version;
    AUTO_SNAPSHOT struct delta_snapshot *own = is_ahead ? delta_snapshot_load(snapshot->storage, version, err) : NULL;
    if (is_ahead && (!own || !delta_check_writable(own, err))) return false;
    struct stats_forms forms = stats_forms_of((own ? own : snapshot)->metadata);
    struct checkpoint_writer writer = {
        .snapshot = own ? own : snapshot,
        .forms = forms,
        .zone = zone,
        .stopping = stopping,
        .oldest_removal_ms = now_ms - delta_retention_ms(snapshot->metadata),
        .oldest_txn_ms = now_ms - delta_property_ms(snapshot->metadata, DELTA_TXN_RETENTION, INT64_MAX),
        .arena = rows_arena};
    writer.schema = checkpoint_schema(writer.snapshot, forms, arena);
    writer.layout = parquet_layout_new(arena, writer.schema, NULL, PARQUET_SNAPPY, err);
    if (!writer.layout) return false;
    writer.parquet = parquet_writer_new(writer.layout, lake_task_room(snapshot->storage, NULL, 1));
    struct storage_upload *upload =
        storage_upload_begin(snapshot->storage, arena_printf(arena, DELTA_CHECKPOINT_NAME, version), UPLOAD_ATOMIC);
    bool written = write_rows(&writer, snapshot->storage, version, upload, err);
    *size = writer.draft->rows;
    storage_upload_free(upload);
    parquet_writer_free(writer.parquet);
    return written;
}

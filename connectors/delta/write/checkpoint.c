/* Each action goes through its JSON line into a row, so that its fields are spelled in one place. */
#include "connectors/delta/write/checkpoint.h"

#include "connectors/common/formats/parquet/writer.h"
#include "connectors/common/lake/rewrite.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/action_text.h"
#include "connectors/delta/write/checkpoint_stats.h"
#include "connectors/delta/write/transaction.h"
#include "core/base/crash_point.h"
#include "core/json/json_read.h"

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
    if (json_read(writer->reader, buffer_str(&writer->line), writer->rows, writer->count) != JSON_READ)
        return error_set(err, ERR_FATAL, "an action of the log does not fit a checkpoint: %s",
                         json_reader_problem(writer->reader));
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
    return newer || storage_put(storage, DELTA_LAST_CHECKPOINT, str_of(text), err);
}

static bool upload_bytes(void *upload, struct str bytes, struct error *err) {
    return storage_upload_append(upload, bytes, err);
}

static bool write_rows(struct checkpoint_writer *writer, struct storage *storage, int64_t version,
                       struct storage_upload *upload, struct error *err) {
    writer->draft = parquet_begin(writer->parquet, (struct parquet_output){upload_bytes, upload});
    start_rows(writer);
    if (!delta_replay(storage, version, (1U << DELTA_CDC) - 1, add_row, writer, err) || !flush_rows(writer, err) ||
        !parquet_finish(writer->parquet, NULL, err))
        return false;
    CRASH_POINT("delta_checkpoint_drafted");
    if (!storage_upload_finish(&upload, 1, err)) return false;
    CRASH_POINT("delta_checkpoint_written"); /* Readers find it by listing, or go on from the one before. */
    return point_to(storage, version, writer, err);
}

static const struct type *checkpoint_schema(const struct delta_snapshot *snapshot, struct stats_forms forms,
                                            struct arena *arena) {
    const struct type *plain = delta_action_schema(arena, DELTA_DOMAIN);
    struct field *kinds = arena_copy(arena, plain->fields, plain->field_count * sizeof *kinds);
    kinds[DELTA_ADD].type = delta_checkpoint_add_type(kinds[DELTA_ADD].type, forms, snapshot, arena);
    return type_struct(arena, kinds, plain->field_count);
}

bool delta_checkpoint_write(const struct delta_snapshot *snapshot, int64_t version, const struct time_zone *zone,
                            const struct cancel *stopping, int64_t *size, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new(), *rows_arena = arena_new();
    int64_t now_ms = lake_now_ms();
    struct stats_forms forms = stats_forms_of(snapshot->metadata);
    /* `stats_parsed` must have the columns of the checkpoint's version, which a later version may have changed. */
    bool is_ahead = forms.as_struct && snapshot->version != version;
    AUTO_SNAPSHOT struct delta_snapshot *own = is_ahead ? delta_snapshot_load(snapshot->storage, version, err) : NULL;
    if (is_ahead && !own) return false;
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

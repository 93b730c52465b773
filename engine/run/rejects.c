/* The `rejects` stream: every row that goes no further becomes a row here, and commits with its batch. */
#include "config/secret_list.h"
#include "config/size_text.h"
#include "core/data/row_size.h"
#include "core/json/json_write.h"
#include "core/text/base64.h"
#include "core/text/utf8.h"
#include "engine/run/task.h"
#include "engine/secret_columns.h"
#include "engine/sink_memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define SHOWN_ROW_CHARACTERS 300

static const char *const reason_names[REJECT_REASONS] = {"malformed", "error",   "expectation", "late",
                                                         "ahead",     "changed", "sink"};

enum { REASON, PIPELINE, BATCH_ID, TIME, STEP, MESSAGE, ORIGIN, RECORD, RECORD_FORMAT, COLUMNS };
enum { ORIGIN_SOURCE, ORIGIN_FILE, ORIGIN_LINE, ORIGIN_TOPIC, ORIGIN_PARTITION, ORIGIN_OFFSET, ORIGIN_FIELDS };

const struct type *rejects_schema(struct arena *arena) {
    const struct type *string = type_of(TYPE_STRING), *bigint = type_of(TYPE_BIGINT);
    const struct field origin[ORIGIN_FIELDS] = {
        {"source", string}, {"file", string}, {"line", bigint}, {"topic", string}, {"partition", type_of(TYPE_INT)},
        {"offset", bigint}};
    const struct field fields[COLUMNS] = {{"reason", string},
                                          {"pipeline", string},
                                          {"batch_id", bigint},
                                          {"time", type_of(TYPE_TIMESTAMP)},
                                          {"step", string},
                                          {"message", string},
                                          {"origin", type_struct(arena, origin, ORIGIN_FIELDS)},
                                          {"record", string},
                                          {"record_format", string}};
    return type_struct(arena, fields, COLUMNS);
}

/* Where one record stood. */
struct place {
    const char *source; /* NULL when that is no longer known. */
    const char *file, *topic;
    int32_t partition;
    int64_t position; /* -1 for none. */
};

struct rejected_row {
    enum reject_reason reason;
    const char *step, *message;
    struct place place;
    struct str record;
    const char *format; /* NULL for no record. */
    int64_t batches_ago;
    struct overflow_buffer *put_aside; /* If not NULL, it has the bytes of `record`, whose length still holds. */
};

static struct place place_of(const struct origin *origin, uint32_t slot) {
    if (!origin) return (struct place){0};
    return (struct place){origin->source, origin->file, origin->topic, origin->partition,
                          origin->positions ? origin->positions[slot] : -1};
}

static uint32_t origin_slot(const struct batch *batch, uint32_t row) {
    return batch->origin && batch->origin_rows ? batch->origin_rows[row] : row;
}

/* NULL when the place has no name. */
static const char *place_text(struct arena *arena, struct place place) {
    if (place.topic)
        return arena_printf(arena, "topic %s partition %d offset %" PRId64, place.topic, place.partition,
                            place.position);
    if (place.file && place.position > 0) return arena_printf(arena, "%s line %" PRId64, place.file, place.position);
    return place.file;
}

/* A value that holds one of `secrets`, which may be NULL, is left out. */
static struct str row_as_json(struct arena *arena, const struct batch *batch, uint32_t row,
                              const struct secret_list *secrets) {
    struct buffer json = {.arena = arena};
    buffer_append_char(&json, '{');
    for (size_t i = 0; i < batch->schema->field_count; i++) {
        if (!batch->columns[i] || !batch->schema->fields[i].name[0]) continue;
        if (json.length > 1) buffer_append_char(&json, ',');
        json_append_string(&json, str_of(batch->schema->fields[i].name));
        buffer_append_char(&json, ':');
        size_t start = json.length;
        json_append_value(&json, batch->columns[i], row, (struct json_style){0});
        const char *value = buffer_text(&json) + start;
        if (!secrets || !strchr("\"[{", *value) || secret_list_hide(secrets, value, arena) == value) continue;
        json.length = start;
        json_append_string(&json, STR("***"));
    }
    buffer_append_char(&json, '}');
    return json_hide_secrets(arena, buffer_str(&json), batch->schema);
}

static const char *shown_row(struct arena *arena, struct str json) {
    size_t length = utf8_offset(json, SHOWN_ROW_CHARACTERS);
    return arena_printf(arena, "row %.*s%s", (int)length, json.data, length < json.length ? "..." : "");
}

const char *row_place(struct arena *arena, const struct batch *batch, uint32_t row) {
    const char *place = place_text(arena, place_of(batch->origin, origin_slot(batch, row)));
    return place ? place : shown_row(arena, row_as_json(arena, batch, row, NULL));
}

static const char *describe(struct arena *arena, const struct rejected_row *row) {
    const char *place = place_text(arena, row->place);
    if (!place) place = row->format ? shown_row(arena, row->record) : "a row";
    return arena_printf(arena, "%s, at '%s': %s", place, row->step, row->message);
}

static void take_record(struct arena *arena, struct rejected_row *row, const struct origin *origin, uint32_t slot) {
    struct str record = origin->records[slot];
    if (origin->format && utf8_is_valid(record)) {
        row->record = record;
        row->format = origin->format;
        return;
    }
    char *text = arena_alloc(arena, base64_encoded_size(record.length));
    row->record = (struct str){text, (size_t)(base64_encode(text, record) - text)};
    row->format = "base64";
}

/*
 * Keeps the batch's first reject for the log. A late row is quoted too, since its place alone does not show why it is
 * late.
 */
static void note_first(struct task *task, const struct rejected_row *row) {
    struct run *run = task->run;
    struct arena *arena = task->reject_arena;
    bool is_late = row->reason == REJECT_LATE;
    bool quotes = is_late && place_text(arena, row->place) && row->format && strcmp(row->format, "base64") != 0;
    struct first_reject *first = is_late ? &run->batch.first_late : &run->batch.first_reject;
    uint64_t rank = (uint64_t)run->batch.flow_count << 32 | task->piece.number;
    pthread_mutex_lock(&run->batch.lock);
    if (rank < first->rank) {
        first->rank = rank;
        (void)snprintf(first->text, sizeof(first->text), "%s%s%s", describe(arena, row), quotes ? ": " : "",
                       quotes ? shown_row(arena, row->record) : "");
    }
    pthread_mutex_unlock(&run->batch.lock);
}

static bool goes_to_folder(const struct task *task) {
    const struct plan *plan = task->run->plan;
    return (task->current->after_rejects && task->current != plan->rejects) || keeps_rejects_in_folder(plan);
}

static bool is_error(enum reject_reason reason) { return reason == REJECT_MALFORMED || reason == REJECT_ERROR; }

static bool is_dropped(const struct task *task, enum reject_reason reason) {
    return reason == REJECT_LATE && task->run->pipeline->settings.late_rows == LATE_ROWS_DROP;
}

/*
 * Counts a reject, and returns whether to call add_reject. Under `late_rows: drop` that is so only for the first late
 * row, which messages quote.
 */
static bool count_reject(struct task *task, enum reject_reason reason) {
    task->reject_counts[reason]++;
    if (reason == REJECT_LATE) task->run->plan->ops[task->current->index]->run->rows_late++;
    if (task->failed) return false;
    if (is_dropped(task, reason)) return task->reject_counts[reason] == 1;
    if (!task->run->rejects.folder_is_full || !goes_to_folder(task)) return true;
    const struct pipeline *pipeline = task->run->pipeline;
    task->failed =
        !error_set(&task->err, ERR_TRANSIENT,
                   "paused, because a row has to be rejected and %s has reached rejects_limit (%s); move or "
                   "delete files there, or raise the limit%s",
                   pipeline->rejects_path, size_text(pipeline->settings.rejects_limit).text,
                   reason == REJECT_LATE ? ". The row is late, and `late_rows: drop` only counts those" : "");
    return false;
}

/*
 * One step may reject thousands of rows that all show the same long record or value, and the piece cannot be drained
 * in the middle of that. Beyond a bound their records therefore wait on the disk.
 */
static void keep_record(struct task *task, struct rejected_row *row) {
    struct arena *arena = task->reject_arena;
    if (!task->run->rejects.records || arena_used(arena) + row->record.length <= budget_share(16, SIZE_MAX)) {
        row->record.data = arena_copy(arena, row->record.data, row->record.length);
        return;
    }
    row->put_aside = ARENA_NEW(arena, struct overflow_buffer);
    task->failed = !overflow_append(task->run->rejects.records, row->put_aside, row->record, &task->err);
}

/* It copies what `row` points to. */
static void add_reject(struct task *task, struct rejected_row row) {
    struct arena *arena = task->reject_arena;
    row.step = task->current->id;
    if (task->current->type == &sink_op_type) row.step = ((const struct sink_op *)task->current)->name;
    if (task->current->type == &scan_type) row.step = ((const struct scan *)task->current)->name;
    if (task->run->rejects.secrets) row.message = secret_list_hide(task->run->rejects.secrets, row.message, arena);
    row.message = arena_strdup(arena, row.message);
    if (row.place.file) row.place.file = arena_strdup(arena, row.place.file);
    if (row.place.topic) row.place.topic = arena_strdup(arena, row.place.topic);

    /* With an unbound plan the rows are only a sample for schema inference. */
    if (is_error(row.reason) && task->run->pipeline->settings.on_error == ON_ERROR_FAIL && !task->run->plan->unbound) {
        task->failed = !error_set(&task->err, ERR_DATA,
                                  "%s. Nothing of this batch was written; correct the input, or set `on_error: reject` "
                                  "to send such rows to rejects",
                                  describe(arena, &row));
        return;
    }
    if (task->reject_counts[row.reason] == 1) note_first(task, &row);
    if (is_dropped(task, row.reason) || task->run->plan->unbound) return;
    keep_record(task, &row);
    struct rejected_rows *rows = &task->rejected[task->current->after_rejects];
    ARENA_PUSH(arena, rows->items, rows->count, row);
}

void piece_reject_record(struct piece *piece, const struct origin *origin, uint32_t slot, enum reject_reason reason,
                         const char *message) {
    struct task *task = task_of(piece);
    struct scan *scan = task_scan(task);
    progress_read(task->run, scan, 1);
    if (!piece->loads_table && is_error(reason)) limits_count_file(task->run, origin, 1, 1);
    if (!count_reject(task, reason)) return;
    struct rejected_row row = {.reason = reason, .message = message, .place = place_of(origin, slot)};
    row.place.source = scan->name;
    struct arena *scratch = arena_new();
    if (origin && origin->records) take_record(scratch, &row, origin, slot);
    add_reject(task, row);
    arena_free(scratch);
    if (!task->failed && !op_reclaim(&scan->op, piece, arena_used(piece->arena))) task->failed = true;
}

/* A row without a record is kept as JSON, so one that is too large for that can only stop the pipeline. */
static bool fits_as_json(struct task *task, const struct batch *batch, uint32_t row, const char *message) {
    if (rows_written_size(batch, (struct selection){&row, 1}) <= budget_largest_item()) return true;
    error_set(&task->err, ERR_FATAL,
              "a row has to be rejected, but is too large to keep within memory_limit (%s); raise that. The reason: %s",
              size_text((int64_t)budget_limit(budget_current())).text, message);
    task->failed = true;
    return blame(task->current, &task->err);
}

void piece_reject_row(struct piece *piece, const struct batch *batch, uint32_t row, enum reject_reason reason,
                      const char *message) {
    struct task *task = task_of(piece);
    if (!piece->loads_table && is_error(reason)) limits_count_file(task->run, batch->origin, 0, 1);
    if (!count_reject(task, reason)) return;
    uint32_t slot = origin_slot(batch, row);
    AUTO_ARENA struct arena *scratch = arena_new();
    message = message_hide_secrets(scratch, message, batch, row);
    struct rejected_row rejected = {.reason = reason, .message = message, .place = place_of(batch->origin, slot)};
    if (batch->origin && batch->origin->records) {
        take_record(scratch, &rejected, batch->origin, slot);
    } else {
        if (!fits_as_json(task, batch, row, message)) return;
        rejected.record = row_as_json(scratch, batch, row, task->run->rejects.secrets);
        /* A row that a sink has converted to its destination's columns has lost its `from_secret` flags. */
        if (task->current->type == &sink_op_type)
            rejected.record = json_hide_secrets(scratch, rejected.record, task->current->schema);
        rejected.format = "row";
    }
    add_reject(task, rejected);
}

bool rejects_add_refused(struct piece *piece, const struct refused_row *refused) {
    struct task *task = task_of(piece);
    if (!count_reject(task, REJECT_SINK)) return false;
    struct rejected_row row = {.reason = REJECT_SINK,
                               .step = refused->sink,
                               .message = refused->message,
                               .place = place_of(refused->origin, 0),
                               .record = refused->json,
                               .format = "row",
                               .batches_ago = task->run->batch.marker.batch_id - refused->batch_id};
    if (refused->origin && refused->origin->records) take_record(task->reject_arena, &row, refused->origin, 0);
    if (task->reject_counts[REJECT_SINK] == 1) note_first(task, &row);
    struct rejected_rows *rows = &task->rejected[task->current == task->run->plan->leftover_rejects];
    ARENA_PUSH(task->reject_arena, rows->items, rows->count, row);
    return true;
}

static void set_text(struct column *column, uint32_t slot, const char *text) {
    if (text) column_set_str(column, slot, str_of(text));
}

static void fill_row(const struct run *run, struct column *const *columns, uint32_t slot,
                     const struct rejected_row *row) {
    set_text(columns[REASON], slot, reason_names[row->reason]);
    set_text(columns[PIPELINE], slot, run->pipeline->settings.name);
    column_set_i64(columns[BATCH_ID], slot, run->batch.marker.batch_id - row->batches_ago);
    column_set_i64(columns[TIME], slot, run->batch.clock_us);
    set_text(columns[STEP], slot, row->step);
    set_text(columns[MESSAGE], slot, row->message);
    set_text(columns[RECORD_FORMAT], slot, row->format);
    if (row->format) column_set_str(columns[RECORD], slot, row->record);
    if (!row->place.source) return;

    struct column *origin = columns[ORIGIN]->children;
    columns[ORIGIN]->valid[slot] = 1;
    set_text(&origin[ORIGIN_SOURCE], slot, row->place.source);
    set_text(&origin[ORIGIN_FILE], slot, row->place.file);
    set_text(&origin[ORIGIN_TOPIC], slot, row->place.topic);
    if (row->place.file && row->place.position > 0) column_set_i64(&origin[ORIGIN_LINE], slot, row->place.position);
    if (!row->place.topic) return;
    column_set_i64(&origin[ORIGIN_PARTITION], slot, row->place.partition);
    column_set_i64(&origin[ORIGIN_OFFSET], slot, row->place.position);
}

/* A row's JSON is at most this much larger than its text, apart from escapes. */
static size_t written_size(const struct rejected_row *row) {
    return 1024 + 2 * (row->record.length + strlen(row->message));
}

static bool emit_rows(struct op *op, struct piece *piece, struct rejected_row *rows, uint32_t count) {
    struct run *run = task_of(piece)->run;
    struct batch *batch = batch_new(piece->arena, op->schema, count);
    for (size_t i = 0; i < COLUMNS; i++)
        batch->columns[i] = column_new(piece->arena, op->schema->fields[i].type, count);
    for (uint32_t i = 0; i < count; i++) {
        struct buffer record = {.arena = piece->arena};
        if (rows[i].put_aside) {
            if (!overflow_take(run->rejects.records, rows[i].put_aside, &record, piece->err)) return false;
            rows[i].record = buffer_str(&record);
        }
        fill_row(run, batch->columns, i, &rows[i]);
    }
    return op_emit(op, piece, batch);
}

static bool rejects_drain(struct op *op, struct piece *piece, bool last) {
    (void)last;
    struct task *task = task_of(piece);
    struct rejected_rows *waiting = &task->rejected[op == task->run->plan->leftover_rejects];
    struct rejected_rows rows = *waiting;
    *waiting = (struct rejected_rows){0};
    size_t mark = arena_used(piece->arena);
    for (size_t first = 0, end = 0; first < rows.count; first = end) {
        size_t bytes = 0;
        while (end < rows.count && bytes < 2 * sink_slice_bytes()) bytes += written_size(&rows.items[end++]);
        task->run->rejects.folder_bytes += (int64_t)bytes;
        if (!emit_rows(op, piece, rows.items + first, (uint32_t)(end - first)) ||
            (end < rows.count && !op_reclaim(op, piece, mark)))
            return false;
    }
    return true;
}

const struct op_type rejects_type = {.name = "rejects", .drain = rejects_drain};

static int64_t folder_bytes(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) return 0;
    int64_t bytes = 0;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0) bytes += status.st_size;
    closedir(folder);
    return bytes;
}

void rejects_begin(struct run *run) {
    const struct pipeline *pipeline = run->pipeline;
    for (size_t i = 0; i < REJECT_REASONS; i++) run->batch.rejected[i] = 0;
    run->batch.first_reject.rank = run->batch.first_late.rank = UINT64_MAX;
    limits_forget_files(run);
    run->batch.flow_count = 0;
    if (!run->rejects.secrets) run->rejects.secrets = secret_list_of(pipeline->settings.streams, run->arena);
    /* It has no memory, since a piece that fails abandons its buffers. */
    if (!run->rejects.records)
        run->rejects.records = overflow_new_in(run->arena, (struct room){SIZE_MAX, pipeline->settings.checkpoint});

    /* The folder is measured only when the estimate says that it may be full. */
    if (run->rejects.folder_bytes >= pipeline->settings.rejects_limit)
        run->rejects.folder_bytes = folder_bytes(pipeline->rejects_path);
    bool full = run->rejects.folder_bytes >= pipeline->settings.rejects_limit;
    if (full && !run->rejects.folder_is_full)
        report(run->options.reporter, REPORT_WARNING,
               "%s has reached rejects_limit (%s), so the next rejected row will pause the pipeline; move or delete "
               "files there, or raise the limit",
               pipeline->rejects_path, size_text(pipeline->settings.rejects_limit).text);
    run->rejects.folder_is_full = full;
}

static const char *rejects_place(const struct pipeline *pipeline) {
    return keeps_rejects_in_folder(pipeline->plan) ? pipeline->rejects_path : "rejects";
}

const char *rejects_late_note(const struct run *run, struct arena *arena) {
    int64_t count = run->batch.rejected[REJECT_LATE];
    if (!count || run->pipeline->settings.late_rows == LATE_ROWS_DROP) return NULL;
    return arena_printf(arena,
                        "batch %" PRId64 " left out %" PRId64 " late row%s, now in %s; a longer delay on the "
                        "watermark admits such rows from now on. The first: %s",
                        run->batch.marker.batch_id, count, count == 1 ? "" : "s", rejects_place(run->pipeline),
                        run->batch.first_late.text);
}

const char *rejects_note(const struct run *run, struct arena *arena) {
    if (run->batch.first_reject.rank == UINT64_MAX) return NULL;
    return arena_printf(arena, "batch %" PRId64 " sent rows to %s; the first: %s", run->batch.marker.batch_id,
                        rejects_place(run->pipeline), run->batch.first_reject.text);
}

#include "connectors/common/formats/debezium/change.h"

#include "core/text/number_text.h"

enum source_field source_field_named(struct str name) {
    const struct str names[SOURCE_FIELD_COUNT] = {
        [SOURCE_SNAPSHOT] = STR("snapshot"),
        [SOURCE_TS_MS] = STR("ts_ms"),
        [SOURCE_TS_US] = STR("ts_us"),
        [SOURCE_LSN] = STR("lsn"),
        [SOURCE_SEQUENCE] = STR("sequence"),
        [SOURCE_FILE] = STR("file"),
        [SOURCE_POS] = STR("pos"),
        [SOURCE_ROW] = STR("row"),
        [SOURCE_COMMIT_LSN] = STR("commit_lsn"),
        [SOURCE_CHANGE_LSN] = STR("change_lsn"),
        [SOURCE_EVENT_SERIAL_NO] = STR("event_serial_no"),
        [SOURCE_COMMIT_SCN] = STR("commit_scn"),
        [SOURCE_SCN] = STR("scn"),
        [SOURCE_TX_SEQ] = STR("txSeq"),
        [SOURCE_RS_ID] = STR("rs_id"),
        [SOURCE_SSN] = STR("ssn"),
        [SOURCE_LCR_POSITION] = STR("lcr_position"),
        [SOURCE_COMMIT_TS_MS] = STR("commit_ts_ms"),
    };
    enum source_field field = 0;
    while (field < SOURCE_FIELD_COUNT && !key_equal(names[field], name)) field++;
    return field;
}

const char *change_problem(const struct change *change, struct arena *arena) {
    if (!change->op.length)
        return "the record has no `op`, so it is no change event of Debezium's; keep heartbeats, schema changes and "
               "transaction markers out of the source, and for rows that are unwrapped already remove `envelope`";
    switch (change->op.length == 1 ? change->op.data[0] : 0) {
    case 'c':
    case 'r':
    case 'u':
        return change->has_after ? NULL : "the event has no row in `after`; only events with whole rows can be read";
    case 'd':
        return change->has_before ? NULL
                                  : "the delete has no row in `before`, so its key is not known; in PostgreSQL, give "
                                    "the table a primary key or REPLICA IDENTITY FULL";
    case 't':
        return "the table was truncated, which no row can express, so its earlier rows remain in the sinks; delete "
               "those with a lower `_sequence` there, or start over from a new snapshot";
    case 'm': return "the event is a logical decoding message, not a change of a row; keep its topic out of the source";
    default:
        return arena_printf(arena, "the event's `op` is '%s', and only c, r, u and d are changes of a row",
                            value_excerpt(arena, change->op));
    }
}

struct column *change_columns_new(const struct decoder *decoder, struct arena *arena, uint32_t size) {
    const struct field *fields = decoder->output->fields + decoder->output->field_count - CHANGE_COLUMN_COUNT;
    return column_new(arena, type_struct(arena, fields, CHANGE_COLUMN_COUNT), size)->children;
}

static bool read_time(struct str count, int64_t unit_us, int64_t *us) {
    return count.length && int64_parse(count, us) && !__builtin_mul_overflow(*us, unit_us, us);
}

void change_store(const struct change *change, struct arena *arena, struct column *columns, uint32_t slot) {
    char op = change->op.data[0];
    column_set_str(&columns[CHANGE_TYPE], slot,
                   op == 'u'   ? STR("update_postimage")
                   : op == 'd' ? STR("delete")
                               : STR("insert"));
    struct str sequence = change_sequence(change, arena);
    if (sequence.length) column_set_str(&columns[CHANGE_SEQUENCE], slot, sequence);
    int64_t us;
    if (read_time(change->source[SOURCE_COMMIT_TS_MS], US_PER_MS, &us) ||
        read_time(change->source[SOURCE_TS_US], 1, &us) || read_time(change->source[SOURCE_TS_MS], US_PER_MS, &us))
        column_set_i64(&columns[CHANGE_COMMIT_TIMESTAMP], slot, us);
}

void change_columns_attach(struct column *columns, struct batch *batch) {
    for (size_t i = 0; i < CHANGE_COLUMN_COUNT; i++)
        batch->columns[batch->schema->field_count - CHANGE_COLUMN_COUNT + i] = &columns[i];
}

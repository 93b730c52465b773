/* From whole records to a batch, whether they came as lines of a file or as messages. */
#include "connectors/common/formats/csv/read.h"
#include "connectors/common/formats/debezium/envelope.h"
#include "connectors/common/formats/debezium/json.h"
#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/json/members.h"
#include "connectors/common/formats/notices.h"
#include "connectors/common/formats/records/encoding.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"

#define ENCODING_ADVICE "if the data is in another encoding, set encoding, such as encoding: windows-1252"

static const char *json_problem(struct json_reader *reader, struct arena *arena, struct str record) {
    const char *problem = json_reader_problem(reader);
    return utf8_is_valid(record) ? problem : arena_printf(arena, "%s; " ENCODING_ADVICE, problem);
}

const char *json_unrelated_message(const struct decoder *decoder, struct arena *arena, struct str record) {
    struct str object = json_object_in(record);
    if (!object.data) return NULL;
    struct json_members members = json_members_of(object);
    struct field *keys = NULL;
    size_t count = 0;
    while (json_next_member(&members, arena)) {
        for (size_t i = 0; i < decoder->schema->field_count; i++)
            if (str_equal(members.key, str_of(decoder->schema->fields[i].name))) return NULL;
        ARENA_PUSH(arena, keys, count, (struct field){arena_strndup(arena, members.key.data, members.key.length)});
    }
    if (!count) return NULL;
    return arena_printf(arena, "the record has keys such as '%s', but none of the schema's columns, such as '%s'; %s",
                        value_excerpt(arena, str_of(keys[0].name)), decoder->schema->fields[0].name,
                        looks_like_envelope(keys, count)
                            ? ENVELOPE_ADVICE
                            : "correct `schema`, in which letter case counts, or add a column that such records have");
}

/* A record that shares no key with a declared schema would pass as a row of nulls. */
static void refuse_unrelated(const struct decoder *decoder, struct arena *arena, const struct str *records,
                             struct column *rows, const char **failures) {
    for (uint32_t row = 0; row < rows->size; row++) {
        size_t column = 0;
        while (column < rows->type->field_count && !rows->children[column].valid[row]) column++;
        if (column < rows->type->field_count || !rows->valid[row]) continue;
        failures[row] = json_unrelated_message(decoder, arena, records[row]);
        rows->valid[row] = !failures[row];
    }
}

const struct json_reader *decode_json(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                                      const struct str *records, uint32_t count, struct column *rows,
                                      const char **failures) {
    struct json_read_options options = {.rules = &decoder->rules};
    struct json_reader *reader = json_reader_new(arena, decoder->needed, &options);
    json_read_many(reader, records, failures, count, rows);
    for (const uint8_t *unread = rows->valid; (unread = memchr(unread, 0, (size_t)(rows->valid + count - unread)));) {
        uint32_t i = (uint32_t)(unread++ - rows->valid);
        if (!records[i].data || failures[i] || json_read_in_place(reader, records[i], rows, i) == JSON_READ) continue;
        /* Files that were joined keep their byte-order marks. */
        struct str rest = without_byte_order_mark(records[i]);
        if (rest.length == records[i].length || json_read_in_place(reader, rest, rows, i) != JSON_READ)
            failures[i] = json_problem(reader, arena, rest);
    }
    if (json_reader_met_unknown_key(reader) && !(decoder->drift && decoder->drift->inferred))
        refuse_unrelated(decoder, arena, records, rows, failures);
    notice_letter_case(decoder, reader, origin, arena);
    return reader;
}

/* One call checks each run of records that only line breaks part, which is faster than a call for each. */
static void check_utf8(struct arena *arena, const struct str *records, uint32_t count, const char **failures) {
    for (uint32_t first = 0, end; first < count; first = end) {
        end = first + 1;
        if (!records[first].data) continue;
        const char *stop = records[first].data + records[first].length;
        for (; end < count && records[end].data && (uintptr_t)records[end].data - (uintptr_t)stop <= 2; end++)
            stop = records[end].data + records[end].length;
        if (utf8_is_valid((struct str){records[first].data, (size_t)(stop - records[first].data)})) continue;
        for (uint32_t i = first; i < end; i++) {
            size_t valid = utf8_valid_length(records[i]);
            if (valid == records[i].length || failures[i]) continue;
            struct str rest = {records[i].data + valid, MIN(records[i].length - valid, 20)};
            failures[i] = arena_printf(arena, "invalid UTF-8 at byte %zu (%s); " ENCODING_ADVICE, valid + 1,
                                       value_excerpt(arena, rest));
        }
    }
}

static void decode_text(const struct str *records, uint32_t count, struct column *rows, const char **failures) {
    for (uint32_t i = 0; i < count && rows->type->field_count; i++)
        if (records[i].data && !failures[i]) column_set_str(rows->children, i, records[i]);
}

static struct batch *batch_of_rows(const struct decoder *decoder, struct arena *arena, struct column *rows,
                                   const struct str *records, const char **failures) {
    struct batch *batch = batch_new(arena, decoder->output, rows->size);
    for (size_t i = 0, next = 0; next < decoder->needed->field_count; i++)
        if (decoder->schema->fields[i].name == decoder->needed->fields[next].name)
            batch->columns[i] = &rows->children[next++];
    /* Only JSON's reader marks the rows that it has read. */
    if (!decoder->drift && !memchr(rows->valid, 0, rows->size)) return batch;
    uint32_t *selected = arena_alloc(arena, rows->size * sizeof(*selected)), count = 0;
    for (uint32_t i = 0; i < rows->size; i++) {
        selected[count] = i;
        count += (records[i].data != NULL) & (failures[i] == NULL);
    }
    if (count < rows->size) batch->selection = (struct selection){selected, count};
    return batch;
}

static struct batch *decode_drifting(struct record_set job, const struct csv_layout *layout) {
    const struct decoder *decoder = job.decoder;
    if (decoder->drift->rescued_column) job.rescued = column_new(job.arena, type_of(TYPE_STRING), job.count);
    if (!(decoder->format == FORMAT_CSV ? drift_decode_csv(&job, layout) : drift_decode_json(&job))) return NULL;
    struct batch *batch = batch_of_rows(decoder, job.arena, job.rows, job.records, job.failures);
    if (job.rescued) batch->columns[decoder->schema->field_count] = job.rescued;
    return batch;
}

struct batch *decode_records(const struct decoder *decoder, const struct csv_layout *layout, struct arena *arena,
                             struct input_origin origin, const struct str *records, uint32_t count,
                             const char **failures) {
    if (decoder->envelope) return debezium_decode_json(decoder, arena, origin, records, count, failures);
    struct column *rows = column_new(arena, decoder->needed, count);
    if (decoder->format != FORMAT_JSON) check_utf8(arena, records, count, failures);
    if (decoder->format == FORMAT_CSV) notice_missing_columns(decoder, layout, origin, arena);
    if (decoder->drift)
        return decode_drifting((struct record_set){decoder, arena, origin, records, count, failures, rows}, layout);
    switch (decoder->format) {
    case FORMAT_JSON: decode_json(decoder, arena, origin, records, count, rows, failures); break;
    case FORMAT_CSV: decode_csv(decoder, layout, arena, records, count, rows, failures); break;
    case FORMAT_AVRO:
    case FORMAT_PARQUET: ASSERT(false); break;
    case FORMAT_TEXT: decode_text(records, count, rows, failures); break;
    }
    return batch_of_rows(decoder, arena, rows, records, failures);
}

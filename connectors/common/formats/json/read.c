/* Whole JSON records to columns. */
#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/json/json.h"
#include "connectors/common/formats/notices.h"
#include "connectors/common/formats/records/json_members.h"
#include "connectors/common/formats/records/records.h"
#include "core/text/utf8.h"

/* Of a record that has none of the columns: far more than a change event has. */
#define KEYS_LOOKED_AT 256

static void notice_letter_case(const struct decoder *decoder, const struct json_reader *reader,
                               struct input_origin origin, struct arena *arena) {
    if (decoder->drift && decoder->drift->rescued_column) return;
    size_t count;
    const struct json_near_key *keys = json_reader_near_keys(reader, &count);
    for (size_t i = 0; i < count; i++)
        if (notice_is_due(decoder, str_of(keys[i].key)))
            report(decoder->reporter, REPORT_WARNING,
                   "%s: %s has the key '%s', which is not read, because column '%s' is in another letter case; spell "
                   "the column as the data does, or set rescued_data_column to keep such values",
                   decoder->owner, origin_text(origin, arena), keys[i].key, keys[i].field);
}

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
        if (count < KEYS_LOOKED_AT)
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

const struct json_reader *decode_json(const struct record_set *set) {
    const struct decoder *decoder = set->decoder;
    struct arena *arena = set->arena;
    const struct str *records = set->records;
    const char **failures = set->failures;
    struct column *rows = set->rows;
    uint32_t count = set->count;
    struct json_read_options options = {.rules = &decoder->rules, .room = set->room};
    struct json_reader *reader = json_reader_new(arena, decoder->needed, &options);
    json_read_many(reader, records, failures, count, rows);
    for (const uint8_t *unread = rows->valid; (unread = memchr(unread, 0, (size_t)(rows->valid + count - unread)));) {
        if (set->room && set->room->is_exceeded) return reader;
        uint32_t i = (uint32_t)(unread++ - rows->valid);
        if (!records[i].data || failures[i] || json_read_in_place(reader, records[i], rows, i) == JSON_READ) continue;
        /* Files that were joined keep their byte-order marks. */
        struct str rest = without_byte_order_mark(records[i]);
        if (rest.length == records[i].length || json_read_in_place(reader, rest, rows, i) != JSON_READ)
            failures[i] = json_problem(reader, arena, rest);
    }
    if (json_reader_met_unknown_key(reader) && !(decoder->drift && decoder->drift->inferred))
        refuse_unrelated(decoder, arena, records, rows, failures);
    notice_letter_case(decoder, reader, set->origin, arena);
    return reader;
}

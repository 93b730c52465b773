#include "connectors/common/formats/records/records.h"

#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/records/record_format.h"
#include "core/text/utf8.h"

/* One call checks each run of records that only line breaks separate, which is faster than a call for each. */
void records_check_utf8(const struct record_set *set) {
    const struct str *records = set->records;
    uint32_t count = set->count;
    for (uint32_t first = 0, end; first < count; first = end) {
        end = first + 1;
        if (!records[first].data) continue;
        const char *stop = records[first].data + records[first].length;
        for (; end < count && records[end].data && (uintptr_t)records[end].data - (uintptr_t)stop <= 2; end++)
            stop = records[end].data + records[end].length;
        if (utf8_is_valid((struct str){records[first].data, (size_t)(stop - records[first].data)})) continue;
        for (uint32_t i = first; i < end; i++) {
            size_t valid = utf8_valid_length(records[i]);
            if (valid == records[i].length || set->failures[i]) continue;
            struct str rest = {records[i].data + valid, MIN(records[i].length - valid, 20)};
            set->failures[i] = arena_printf(set->arena, "invalid UTF-8 at byte %zu (%s); " ENCODING_ADVICE, valid + 1,
                                            value_excerpt(set->arena, rest));
        }
    }
}

struct selection decoded_slots(struct arena *arena, const struct str *records, const char **failures, uint32_t size) {
    uint32_t *selected = arena_alloc(arena, size * sizeof(*selected)), count = 0;
    for (uint32_t i = 0; i < size; i++) {
        selected[count] = i;
        count += (records[i].data != NULL) & (failures[i] == NULL);
    }
    return (struct selection){selected, count};
}

static struct batch *batch_of_rows(const struct decoder *decoder, struct arena *arena, struct column *rows,
                                   const struct str *records, const char **failures) {
    struct batch *batch = batch_new(arena, decoder->output, rows->size);
    for (size_t i = 0, next = 0; next < decoder->needed->field_count; i++)
        if (decoder->schema->fields[i].name == decoder->needed->fields[next].name)
            batch->columns[i] = &rows->children[next++];
    /* The JSON reader marks each row that it read as valid. If all are, nothing is left out. */
    if (!decoder->drift && !memchr(rows->valid, 0, rows->size)) return batch;
    struct selection decoded = decoded_slots(arena, records, failures, rows->size);
    if (decoded.count < rows->size) batch->selection = decoded;
    return batch;
}

void decode_as_many_as_fit(struct record_set *set, void (*decode)(const struct record_set *set, void *context),
                           void *context) {
    const struct decoder *decoder = set->decoder;
    set->count = MIN(set->count, column_batch_rows(decoder->needed));
    set->room = ARENA_NEW(set->arena, struct column_room);
    const char **given = arena_copy(set->arena, set->failures, set->count * sizeof *given);
    for (size_t mark = arena_used(set->arena);; set->count = MAX(set->count / 4, 1)) {
        *set->room = set->count == 1 ? column_room_of_record() : column_room_of_batch();
        decode(set, context);
        if (!set->room->is_exceeded) return;
        arena_rewind(set->arena, mark);
        bytes_put(set->failures, given, set->count * sizeof *given);
        if (set->count == 1) break;
    }
    if (!set->failures[0]) set->failures[0] = column_room_message(set->arena);
    *set->room = column_room_of_record();
    decode(set, context);
}

struct batch *decode_records(struct record_set set) {
    const struct decoder *decoder = set.decoder;
    if (decoder->envelope) return decoder->format->records->decode_changes(&set);
    set.rows = column_new(set.arena, decoder->needed, set.count);
    if (decoder->drift && decoder->drift->rescued_column)
        set.rescued = column_new(set.arena, type_of(TYPE_STRING), set.count);
    if (!decoder->format->records->decode(&set)) return NULL;
    struct batch *batch = batch_of_rows(decoder, set.arena, set.rows, set.records, set.failures);
    if (set.rescued) batch->columns[decoder->schema->field_count] = set.rescued;
    return batch;
}

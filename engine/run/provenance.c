/*
 * The origins of some rows as bytes: a head; the source, file, topic and format, each ended by a NUL and empty for
 * none; an entry for each row; and the records. Rows without an origin give no bytes. This is part of the checkpoint's
 * format.
 */
#include "engine/run/provenance.h"

#define NO_RECORD UINT32_MAX

struct head {
    uint32_t count;
    int32_t partition;
};

struct entry {
    int64_t position;
    uint32_t start, length; /* Among the records. */
};

void provenance_append(struct buffer *out, const struct batch *batch) {
    const struct origin *origin = batch->origin;
    if (!origin) return;
    struct head head = {batch->selection.count, origin->partition};
    buffer_append(out, &head, sizeof head);
    const char *names[] = {origin->source, origin->file, origin->topic, origin->format};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i]) buffer_append_text(out, names[i]);
        buffer_append_char(out, '\0');
    }
    size_t entries = out->length, records = entries + head.count * sizeof(struct entry);
    buffer_reserve(out, records - entries);
    out->length = records;

    struct entry entry = {.position = -1, .start = NO_RECORD};
    uint32_t last_slot = NO_ROW;
    FOR_EACH_ROW (row, batch->selection) {
        uint32_t slot = batch->origin_rows ? batch->origin_rows[row] : row;
        if (origin->positions) entry.position = origin->positions[slot];
        /* The rows that explode() makes of one record share it. */
        if (origin->records && slot != last_slot) {
            entry.start = (uint32_t)(out->length - records);
            entry.length = (uint32_t)origin->records[slot].length;
            buffer_append(out, origin->records[slot].data, entry.length);
        }
        last_slot = slot;
        memcpy(out->data + entries + row_index * sizeof entry, &entry, sizeof entry);
    }
}

struct one_origin {
    struct origin origin;
    struct str record;
    int64_t position;
};

static void read_one(struct str provenance, uint32_t index, struct one_origin *one) {
    struct head head;
    memcpy(&head, provenance.data, sizeof head);
    ASSERT(index < head.count);
    struct origin *origin = &one->origin;
    *origin = (struct origin){.partition = head.partition, .positions = &one->position};
    const char *at = provenance.data + sizeof head;
    const char **names[] = {&origin->source, &origin->file, &origin->topic, &origin->format};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *names[i] = *at ? at : NULL;
        at += strlen(at) + 1;
    }
    struct entry entry;
    memcpy(&entry, at + index * sizeof entry, sizeof entry);
    one->position = entry.position;
    if (entry.start == NO_RECORD) return;
    one->record = (struct str){at + head.count * sizeof entry + entry.start, entry.length};
    origin->records = &one->record;
}

void provenance_append_one(struct buffer *out, struct str provenance, uint32_t index) {
    if (!provenance.length) return;
    struct one_origin one;
    read_one(provenance, index, &one);
    const uint32_t slot = 0;
    provenance_append(out, &(struct batch){.size = 1, .selection = {&slot, 1}, .origin = &one.origin});
}

const struct origin *provenance_origin(struct arena *arena, struct str provenance, uint32_t index) {
    if (!provenance.length) return NULL;
    struct one_origin *one = ARENA_NEW(arena, struct one_origin);
    read_one(provenance, index, one);
    return &one->origin;
}

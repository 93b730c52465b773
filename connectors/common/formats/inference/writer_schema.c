#include "connectors/common/formats/inference/writer_schema.h"

#include "connectors/common/formats/envelope.h"
#include "connectors/common/formats/inference/drift.h"

#define NAMES_SHOWN 5

bool type_is_union(const struct type *type) {
    for (size_t i = 0; i < type->field_count; i++) {
        const char *name = type->fields[i].name;
        if (!text_starts_with(name, "member") || !name[6] || name[6 + strspn(name + 6, "0123456789")]) return false;
    }
    return type->id == TYPE_STRUCT && type->field_count;
}

const struct field *writer_columns(struct arena *arena, const struct field *fields, size_t count) {
    struct field *columns = arena_alloc(arena, count * sizeof *columns);
    const struct type writer = {.id = TYPE_STRUCT, .field_count = count, .fields = fields};
    for (size_t i = 0; i < count; i++) {
        const char *name = fields[i].name;
        columns[i] = fields[i];
        if (*name && !name_equal(name, "_metadata")) continue;
        if (!*name) name = arena_printf(arena, "_c%zu", i);
        while (type_find_field(&writer, name) >= 0) name = arena_printf(arena, "_%s", name);
        columns[i].name = name;
    }
    return columns;
}

/* An inferred schema takes every field, so one that it could not take is not skipped in silence. */
static bool keeps_unknown_fields(const struct decoder *decoder) {
    const struct drift *drift = decoder->drift;
    return drift && (drift->rescues_new || (drift->inferred && drift->mode != EVOLUTION_NONE));
}

/* How many of the writer's fields have a column's name: exactly, and in any letter case. */
struct name_matches {
    unsigned exact, all;
};

const int *writer_field_places(const struct decoder *decoder, struct arena *arena, const struct type *to,
                               const struct field *fields, size_t count) {
    bool is_root = to == decoder->schema;
    if (is_root) fields = writer_columns(arena, fields, count);
    int *places = ARENA_ARRAY(arena, int, count);
    struct name_matches *name_matches = ARENA_ARRAY(arena, struct name_matches, to->field_count);
    for (size_t i = 0, next = 0; i < count; i++) {
        bool is_next = next < to->field_count && name_equal(to->fields[next].name, fields[i].name);
        int place = places[i] = is_next ? (int)next : type_find_field(to, fields[i].name);
        if (place < 0) continue;
        next = (size_t)place + 1;
        name_matches[place].exact += strcmp(to->fields[place].name, fields[i].name) == 0;
        name_matches[place].all++;
    }
    bool keeps_unknown = keeps_unknown_fields(decoder) || (!is_root && to->field_count > 1 && type_is_union(to));
    bool keeps_twins = decoder->drift && (decoder->drift->inferred || decoder->drift->rescued_column);
    for (size_t i = 0; i < count; i++) {
        int place = places[i];
        if (place < 0)
            places[i] = keeps_unknown ? PLACE_UNMATCHED : PLACE_NONE;
        else if (is_root && !decoder_reads_column(decoder, (size_t)place))
            places[i] = PLACE_NONE;
        else if (name_matches[place].all > 1 && name_matches[place].exact != 1)
            places[i] = PLACE_UNMATCHED;
        else if (name_matches[place].all > 1 && strcmp(to->fields[place].name, fields[i].name) != 0)
            places[i] = keeps_twins ? PLACE_UNMATCHED : PLACE_NONE;
    }
    return places;
}

const char *writer_schema_mismatch(const struct decoder *decoder, struct arena *arena, const struct field *fields,
                                   size_t count) {
    bool is_inferred = decoder->drift && decoder->drift->inferred;
    if (is_inferred && keeps_unknown_fields(decoder)) return NULL;
    fields = writer_columns(arena, fields, count);
    for (size_t i = 0; i < count; i++)
        if (type_find_field(decoder->schema, fields[i].name) >= 0) return NULL;
    struct buffer message = {.arena = arena};
    buffer_printf(&message, "it has none of the columns of %s", is_inferred ? "the inferred schema" : "`schema`");
    for (size_t i = 0; i < MIN(count, NAMES_SHOWN); i++)
        buffer_printf(&message, "%s'%s'", i ? ", " : ", but ", value_excerpt(arena, str_of(fields[i].name)));
    if (count > NAMES_SHOWN) buffer_append_text(&message, " and more");
    if (looks_like_envelope(fields, count))
        buffer_append_text(&message, "; " ENVELOPE_ADVICE);
    else
        buffer_printf(&message, "; correct %s, or keep such data out of the source",
                      is_inferred ? "schema_hints" : "`schema`");
    return buffer_text(&message);
}

bool writer_changes_schema(const struct decoder *decoder, struct input_origin origin, const struct type *writer,
                           struct arena *arena) {
    if (!decoder->drift || !drift_takes_notes(decoder->drift)) return false;
    struct notes notes = drift_new_notes(decoder->drift, arena);
    note_stated(&notes, &notes.root,
                type_struct(arena, writer_columns(arena, writer->fields, writer->field_count), writer->field_count));
    return drift_submit_notes(&(struct record_set){decoder, arena, origin}, &notes) || decoder->drift->sampling;
}

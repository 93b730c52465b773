#include "connectors/formats/notes.h"

#define NESTED_KINDS (KIND_OBJECT | KIND_ARRAY)
#define LONGEST_NAME 255

static struct note *add_field(struct notes *notes, struct note *parent, struct note field) {
    if (!field.known && !field.ignored) {
        notes->overflowed |= !notes->room;
        if (!notes->room) return NULL;
        notes->room--;
    }
    struct note *added = arena_copy(notes->arena, &field, sizeof(field));
    ARENA_PUSH(notes->arena, parent->fields, parent->field_count, added);
    return added;
}

static bool can_name_column(const struct notes *notes, const struct note *parent, struct str name) {
    if (!name.length || name.length > LONGEST_NAME || strlen(name.data) != name.length) return false;
    return parent != &notes->root ||
           !(name_equal(name.data, "_metadata") || (notes->reserved && name_equal(name.data, notes->reserved)));
}

struct note *note_field(struct notes *notes, struct note *parent, struct str name) {
    for (size_t left = parent->field_count, i = parent->next_field; left--; i++) {
        if (i >= parent->field_count) i = 0;
        if (!str_equal(parent->fields[i]->name, name)) continue;
        parent->next_field = i + 1;
        return parent->fields[i]->ignored ? NULL : parent->fields[i];
    }
    struct note field = {.name = {arena_strndup(notes->arena, name.data, name.length), name.length}};
    field.known = parent->known ? outline_find(parent->known, field.name.data) : NULL;
    field.ignored = field.known ? !str_equal(field.known->name, name) : !can_name_column(notes, parent, field.name);
    struct note *added = add_field(notes, parent, field);
    return field.ignored ? NULL : added;
}

struct note *note_element(struct notes *notes, struct note *parent) {
    if (!parent->element) {
        parent->element = ARENA_NEW(notes->arena, struct note);
        *parent->element = (struct note){.known = parent->known ? parent->known->element : NULL, .rank = NOTE_NO_RANK};
    }
    return parent->element;
}

bool note_has_news(const struct note *note, bool widens) {
    const struct outline *known = note->known;
    if (!known && (note->kinds & ~(unsigned)NESTED_KINDS)) return true;
    if (known && widens && !known->fixed && type_widened(known->type, note->kinds) != known->type) return true;
    for (size_t i = 0; i < note->field_count; i++)
        if (note_has_news(note->fields[i], widens)) return true;
    return note->element && note_has_news(note->element, widens);
}

struct note *note_find(const struct note *parent, const char *name) {
    for (size_t i = 0; i < parent->field_count; i++)
        if (name_equal(parent->fields[i]->name.data, name)) return parent->fields[i];
    return NULL;
}

/* Of two spellings of a name, the one that came first in the source stays. */
static void add_note(struct notes *sum, struct note *to, const struct note *from, uint64_t piece, const char *place) {
    uint64_t rank = (piece + 1) << 32 | sum->added++;
    if (rank < to->rank) {
        to->rank = rank;
        to->place = place;
        if (!str_equal(to->name, from->name))
            to->name = (struct str){arena_strdup(sum->arena, from->name.data), from->name.length};
    }
    to->kinds |= from->kinds;
    if (from->element) add_note(sum, note_element(sum, to), from->element, piece, place);
    for (size_t i = 0; i < from->field_count; i++) {
        const struct note *field = from->fields[i];
        if (field->ignored) continue;
        struct note *same = note_find(to, field->name.data);
        if (!same) same = add_field(sum, to, (struct note){.known = field->known, .rank = NOTE_NO_RANK});
        if (same) add_note(sum, same, field, piece, place);
    }
}

void notes_add(struct notes *sum, const struct notes *notes, uint32_t piece, const char *place) {
    sum->overflowed |= notes->overflowed;
    add_note(sum, &sum->root, &notes->root, piece, arena_strdup(sum->arena, place));
}

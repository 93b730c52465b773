#include "connectors/common/formats/inference/notes.h"

#include "connectors/common/formats/inference/widening.h"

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
    if (!notes->adds && parent->known && parent->known->type->id != TYPE_VOID) return false;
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
    field.ignored = field.known ? !notes->ignores_case && !str_equal(field.known->name, name)
                                : !can_name_column(notes, parent, field.name);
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

static void add_stated(struct arena *arena, struct note *note, const struct type *type) {
    if (type->id == TYPE_MAP) {
        const struct type *key = type->fields[0].type;
        if (note->stated && note->stated->id != TYPE_MAP) return;
        if (note->stated) key = type_widened(arena, note->stated->fields[0].type, key);
        /* The writer's types may not last as long as the notes. */
        note->stated =
            type_map(arena, type_is_nested(key) ? type_of(TYPE_STRING) : arena_copy(arena, key, sizeof(*key)),
                     type_of(TYPE_VOID));
    } else {
        note->stated = arena_copy(arena, note->stated ? type_widened(arena, note->stated, type) : type, sizeof(*type));
    }
}

void note_stated(struct notes *notes, struct note *note, const struct type *type) {
    note->kinds |= KIND_NAMED;
    if (type->id == TYPE_VOID) return;
    const struct outline *known = note->known && note->known->type->id != TYPE_VOID ? note->known : NULL;
    if (known && known->type->id != type->id && (type_is_nested(type) || type_is_nested(known->type))) return;
    if (type->id == TYPE_STRUCT || type->id == TYPE_ARRAY)
        note->kinds |= type->id == TYPE_STRUCT ? KIND_OBJECT : KIND_ARRAY;
    else
        add_stated(notes->arena, note, type);
    if (type->layout == LAYOUT_SPAN)
        note_stated(notes, note_element(notes, note), type->fields[type->field_count - 1].type);
    for (size_t i = 0; type->id == TYPE_STRUCT && i < type->field_count; i++) {
        const char *name = type->fields[i].name;
        struct note *field = type_find_field(type, name) == (int)i ? note_field(notes, note, str_of(name)) : NULL;
        if (field) note_stated(notes, field, type->fields[i].type);
    }
}

static struct note *find_same(const struct notes *notes, const struct note *parent, struct str name) {
    for (size_t i = 0; i < parent->field_count; i++) {
        struct str other = parent->fields[i]->name;
        if (notes->ignores_case ? name_equal(other.data, name.data) : str_equal(other, name)) return parent->fields[i];
    }
    return NULL;
}

/* Merges two notes. Of two spellings of a name, or two types that do not merge, the earlier in the source stays. */
static void add_note(struct notes *sum, struct note *to, const struct note *from, uint64_t piece, const char *place) {
    uint64_t rank = (piece + 1) << 32 | sum->added++;
    const struct type *later = rank < to->rank ? to->stated : from->stated;
    if (rank < to->rank) to->stated = NULL;
    if (rank < to->rank && from->stated) add_stated(sum->arena, to, from->stated);
    if (later) add_stated(sum->arena, to, later);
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
        struct note *same = find_same(sum, to, field->name);
        if (!same) same = add_field(sum, to, (struct note){.known = field->known, .rank = NOTE_NO_RANK});
        if (same) add_note(sum, same, field, piece, place);
    }
}

void notes_add(struct notes *sum, const struct notes *notes, uint32_t piece, const char *place) {
    sum->overflowed |= notes->overflowed;
    add_note(sum, &sum->root, &notes->root, piece, arena_strdup(sum->arena, place));
}

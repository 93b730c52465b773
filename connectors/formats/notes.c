#include "connectors/formats/notes.h"

#include <stdlib.h>

#define NESTED_KINDS (KIND_OBJECT | KIND_ARRAY)
#define LONGEST_NAME 255
#define NO_RANK UINT64_MAX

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
        *parent->element = (struct note){.known = parent->known ? parent->known->element : NULL, .rank = NO_RANK};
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

static struct note *find_in_any_case(const struct note *parent, const char *name) {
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
        struct note *same = find_in_any_case(to, field->name.data);
        if (!same) same = add_field(sum, to, (struct note){.known = field->known, .rank = NO_RANK});
        if (same) add_note(sum, same, field, piece, place);
    }
}

void notes_add(struct notes *sum, const struct notes *notes, uint32_t piece, const char *place) {
    sum->overflowed |= notes->overflowed;
    add_note(sum, &sum->root, &notes->root, piece, arena_strdup(sum->arena, place));
}

static const char *path_to(struct arena *arena, const char *parent, const char *name) {
    return *parent ? arena_printf(arena, "%s.%s", parent, name) : name;
}

static void find_widest(const struct note *note, const char *path, struct arena *arena, const char **widest,
                        size_t *most) {
    size_t count = note->known ? note->known->field_count : 0;
    for (size_t i = 0; i < note->field_count; i++) {
        count += !note->fields[i]->known;
        find_widest(note->fields[i], path_to(arena, path, note->fields[i]->name.data), arena, widest, most);
    }
    if (note->element) find_widest(note->element, path_to(arena, path, "element"), arena, widest, most);
    if (count <= *most) return;
    *most = count;
    *widest = path;
}

const char *notes_widest(const struct notes *notes, struct arena *arena) {
    const char *widest = "";
    size_t most = 0;
    find_widest(&notes->root, "", arena, &widest, &most);
    return widest;
}

struct ranked_field {
    uint64_t rank;
    const struct outline *known;
    const struct note *note;
};

static int compare_ranks(const void *a, const void *b) {
    uint64_t left = ((const struct ranked_field *)a)->rank, right = ((const struct ranked_field *)b)->rank;
    return (left > right) - (left < right);
}

/* Known fields keep their places, and new ones follow as they came. At first, hinted ones go where the data has them.
 */
static struct ranked_field *fields_in_order(const struct growth *growth, const struct outline *known,
                                            const struct note *note, size_t *count) {
    struct ranked_field *fields = NULL;
    *count = 0;
    for (size_t i = 0; known && i < known->field_count; i++) {
        const struct note *seen = note ? find_in_any_case(note, known->fields[i]->name.data) : NULL;
        uint64_t rank = !growth->first ? i : seen ? seen->rank : NO_RANK - known->field_count + i;
        ARENA_PUSH(growth->arena, fields, *count, (struct ranked_field){rank, known->fields[i], seen});
    }
    for (size_t i = 0; note && i < note->field_count; i++) {
        const struct note *seen = note->fields[i];
        /* Later on, a key that is only ever null can wait for a value to show its type. */
        if (!seen->known && (growth->first || note_has_news(seen, false)))
            ARENA_PUSH(growth->arena, fields, *count, (struct ranked_field){seen->rank, NULL, seen});
    }
    if (fields) qsort(fields, *count, sizeof(*fields), compare_ranks);
    return fields;
}

static const struct type *grow(struct growth *growth, const struct outline *known, const struct note *note,
                               const char *path);

static const struct type *grow_struct(struct growth *growth, const struct outline *known, const struct note *note,
                                      const char *path) {
    size_t count;
    const struct ranked_field *ranked = fields_in_order(growth, known, note, &count);
    if (!count && !known) return type_of(TYPE_STRING);
    struct field *fields = ARENA_ARRAY(growth->arena, struct field, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = ranked[i].known ? ranked[i].known->name.data : ranked[i].note->name.data;
        const char *field_path = path_to(growth->arena, path, name);
        fields[i] = (struct field){name, grow(growth, ranked[i].known, ranked[i].note, field_path)};
        if (known && !ranked[i].known)
            ARENA_PUSH(growth->arena, growth->changes, growth->change_count,
                       (struct change_of_schema){field_path, NULL, fields[i].type, ranked[i].note->place});
    }
    return type_struct(growth->arena, fields, count);
}

/* Either of `known` and `note` may be NULL; both are for the elements of arrays that were all empty. */
static const struct type *grow(struct growth *growth, const struct outline *known, const struct note *note,
                               const char *path) {
    unsigned kinds = note ? note->kinds : 0;
    if (known ? known->type->id == TYPE_STRUCT : kinds == KIND_OBJECT) return grow_struct(growth, known, note, path);
    if (known ? known->element != NULL : kinds == KIND_ARRAY) {
        bool is_map = known && known->type->id == TYPE_MAP;
        const struct type *element = grow(growth, known ? known->element : NULL, note ? note->element : NULL,
                                          path_to(growth->arena, path, is_map ? "value" : "element"));
        return is_map ? type_map(growth->arena, known->type->fields[0].type, element)
                      : type_array(growth->arena, element);
    }
    if (!known) return type_for_kinds(growth->rules, kinds, growth->is_csv);
    const struct type *type = growth->widens && !known->fixed ? type_widened(known->type, kinds) : known->type;
    if (type != known->type && type->id != TYPE_BIGINT)
        ARENA_PUSH(growth->arena, growth->changes, growth->change_count,
                   (struct change_of_schema){path, known->type, type, NULL});
    return type;
}

const struct type *notes_grow(const struct notes *notes, struct growth *growth) {
    return grow_struct(growth, notes->root.known, &notes->root, "");
}

#include "connectors/formats/growth.h"

#include <stdlib.h>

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
        const struct note *seen = note ? note_find(note, known->fields[i]->name.data) : NULL;
        uint64_t rank = !growth->first ? i : seen ? seen->rank : NOTE_NO_RANK - known->field_count + i;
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

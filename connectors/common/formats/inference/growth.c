#include "connectors/common/formats/inference/growth.h"

#include "connectors/common/formats/inference/widening.h"

#include <stdlib.h>

static void find_widest(const struct note *note, const char *path, struct arena *arena, const char **widest,
                        size_t *most) {
    size_t count = note->known ? note->known->field_count : 0;
    for (size_t i = 0; i < note->field_count; i++) {
        count += !note->fields[i]->known;
        find_widest(note->fields[i], outline_path(arena, path, note->fields[i]->name.data), arena, widest, most);
    }
    if (note->element) find_widest(note->element, outline_path(arena, path, "element"), arena, widest, most);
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

static bool has_type(const struct outline *known) { return known && (known->type->id != TYPE_VOID || known->fixed); }

/* Neither null nor JSON's `{}` shows a type. A writer's record without fields does. */
static bool has_value(const struct note *note) {
    for (size_t i = 0; i < note->field_count; i++)
        if (!note->fields[i]->ignored) return true;
    return note->stated || (note->kinds && note->kinds != KIND_OBJECT && note->kinds != KIND_NAMED);
}

/* A new JSON key becomes a column when a record first gives it a value. A header or a writer adds one at once. */
static bool is_new_column(const struct note *note) {
    return !note->known && !note->ignored && (has_value(note) || (note->kinds & KIND_NAMED));
}

/* For a column that has a type, and is not nested. */
static const struct type *wider_type(const struct growth *growth, const struct outline *known,
                                     const struct note *note) {
    if (!note || !growth->widens || known->fixed) return known->type;
    if (note->stated) return type_widened(growth->arena, known->type, note->stated);
    const struct type *found = type_to_widen_by(growth->rules, known->type, note->kinds);
    /* The column has had whole numbers beyond 2^53, which a DOUBLE would round. */
    if (known->type->id == TYPE_BIGINT && !known->is_small && found->id == TYPE_DOUBLE) return known->type;
    return type_widened(growth->arena, known->type, found);
}

static bool stays_small(const struct outline *known, const struct note *note) {
    if (!note) return known && known->is_small;
    return (!known || !has_type(known) || known->is_small) && !(note->kinds & KIND_LONG) &&
           (!note->stated || note->stated->id != TYPE_BIGINT);
}

static bool has_change(const struct growth *growth, const struct note *note) {
    const struct outline *known = note->known;
    if (note->ignored) return false;
    if (!has_type(known)) return known ? has_value(note) : is_new_column(note);
    if (!type_is_nested(known->type))
        return wider_type(growth, known, note) != known->type ||
               (growth->widens && known->is_small && !stays_small(known, note));
    for (size_t i = 0; i < note->field_count; i++)
        if (has_change(growth, note->fields[i])) return true;
    return note->element && has_change(growth, note->element);
}

bool notes_change_schema(const struct notes *notes, const struct growth *growth) {
    return has_change(growth, &notes->root);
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

static const struct note *note_of(const struct note *parent, const struct outline *known) {
    for (size_t i = 0; parent && i < parent->field_count; i++)
        if (parent->fields[i]->known == known) return parent->fields[i];
    return NULL;
}

/* Two JSON keys that differ only in letter case cannot both be columns. The first that has a value is. */
static bool has_earlier_twin(const struct note *parent, const struct note *note) {
    for (size_t i = 0; i < parent->field_count; i++) {
        const struct note *other = parent->fields[i];
        bool goes_first = has_value(other) == has_value(note) ? other->rank < note->rank : has_value(other);
        if (goes_first && name_equal(other->name.data, note->name.data)) return true;
    }
    return false;
}

/* Known fields keep their order, and new ones follow. In the first schema, hinted ones go where the data has them. */
static struct ranked_field *fields_in_order(const struct growth *growth, const struct outline *known,
                                            const struct note *note, size_t *count) {
    struct ranked_field *fields = NULL;
    *count = 0;
    for (size_t i = 0; known && i < known->field_count; i++) {
        const struct note *seen = note_of(note, known->fields[i]);
        uint64_t rank = !growth->first ? i : seen ? seen->rank : NOTE_NO_RANK - known->field_count + i;
        ARENA_PUSH(growth->arena, fields, *count, (struct ranked_field){rank, known->fields[i], seen});
    }
    for (size_t i = 0; note && i < note->field_count; i++) {
        const struct note *seen = note->fields[i];
        if (!seen->known && (growth->first || !known || is_new_column(seen)) && !has_earlier_twin(note, seen))
            ARENA_PUSH(growth->arena, fields, *count, (struct ranked_field){seen->rank, NULL, seen});
    }
    if (fields) qsort(fields, *count, sizeof(*fields), compare_ranks);
    return fields;
}

/* What decides the next type of one column. */
struct column_growth {
    const struct outline *known; /* NULL if it has no type yet. */
    const struct note *note;     /* NULL if the records showed nothing of it. */
    const struct value_rules *rules;
    const char *path;
};

static const struct type *grow(struct growth *growth, struct column_growth column);

static void add_change(struct growth *growth, struct column_growth column, const struct type *before,
                       const struct type *after) {
    ARENA_PUSH(growth->arena, growth->changes, growth->change_count,
               (struct column_change){column.path, before, after, column.note->place});
}

static const struct type *grow_struct(struct growth *growth, struct column_growth parent) {
    size_t count;
    const struct ranked_field *ranked = fields_in_order(growth, parent.known, parent.note, &count);
    struct field *fields = ARENA_ARRAY(growth->arena, struct field, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = ranked[i].known ? ranked[i].known->name.data : ranked[i].note->name.data;
        struct column_growth column = {ranked[i].known, ranked[i].note, value_rules_for(parent.rules, name),
                                       outline_path(growth->arena, parent.path, name)};
        fields[i] = (struct field){name, grow(growth, column)};
        if (parent.known && !column.known) add_change(growth, column, NULL, fields[i].type);
    }
    return type_struct(growth->arena, fields, count);
}

/* `shape` is an ARRAY, or a MAP with the type of its keys. */
static const struct type *grow_elements(struct growth *growth, struct column_growth parent, const struct type *shape) {
    const struct type *element =
        grow(growth, (struct column_growth){parent.known ? parent.known->element : NULL,
                                            parent.note ? parent.note->element : NULL, parent.rules,
                                            outline_path(growth->arena, parent.path, outline_element_name(shape))});
    return shape->id == TYPE_MAP ? type_map(growth->arena, shape->fields[0].type, element)
                                 : type_array(growth->arena, element);
}

static const struct type *stored_form(const struct growth *growth, struct column_growth column,
                                      const struct type *type) {
    return growth->marks_small && type->id == TYPE_BIGINT && stays_small(column.known, column.note) ? type_of(TYPE_INT)
                                                                                                    : type;
}

static const struct type *first_type(struct growth *growth, struct column_growth column) {
    const struct note *note = column.note;
    if (!note || !has_value(note)) return type_of(TYPE_VOID);
    unsigned kinds = note->kinds & ~(unsigned)KIND_NAMED;
    if (note->stated && note->stated->id == TYPE_MAP) return grow_elements(growth, column, note->stated);
    if (!note->stated && kinds == KIND_OBJECT) return grow_struct(growth, column);
    if (!note->stated && kinds == KIND_ARRAY) return grow_elements(growth, column, &(struct type){TYPE_ARRAY});
    const struct type *type = note->stated ? note->stated : type_for_kinds(column.rules, kinds, growth->is_delimited);
    return column.rules->named_type && !(note->stated && type_is_datetime(type)) ? column.rules->named_type
                                                                                 : stored_form(growth, column, type);
}

static const struct type *grow(struct growth *growth, struct column_growth column) {
    const struct outline *known = column.known;
    if (!known || !has_type(known)) {
        column.known = NULL;
        const struct type *type = first_type(growth, column);
        if (known && column.note && type->id != TYPE_VOID) add_change(growth, column, known->type, type);
        return type;
    }
    if (known->type->id == TYPE_STRUCT) return grow_struct(growth, column);
    if (known->element) return grow_elements(growth, column, known->type);
    const struct type *type = wider_type(growth, known, column.note);
    if (column.note && type != known->type) add_change(growth, column, known->type, type);
    return stored_form(growth, column, type);
}

const struct type *notes_grow(const struct notes *notes, struct growth *growth) {
    return grow_struct(growth, (struct column_growth){notes->root.known, &notes->root, growth->rules, ""});
}

#include "connectors/delta/declared_rules.h"

#include "connectors/delta/protocol.h"
#include "core/base/hash.h"
#include "core/text/ddl.h"
#include "core/text/number_text.h"

#include <strings.h>

/* A column, or a field, element, key or value inside one. */
struct place {
    const struct type *type; /* NULL for a field that a type's text has, and the table no longer does. */
    const char *path, *stored_path;
    const size_t *places;
    size_t depth;
};

struct reader {
    struct arena *arena, *scratch;
    struct lake_rules rules;
};

static struct place place_in(const struct reader *reader, struct place parent, int index) {
    if (!parent.type || index < 0 || (size_t)index >= parent.type->field_count) return (struct place){0};
    const struct field *field = &parent.type->fields[index];
    size_t *places = ARENA_ARRAY(reader->scratch, size_t, parent.depth + 1);
    bytes_put(places, parent.places, parent.depth * sizeof *places);
    places[parent.depth] = (size_t)index;
    return (struct place){field->type,
                          parent.depth ? arena_printf(reader->scratch, "%s.%s", parent.path, field->name) : field->name,
                          arena_printf(reader->scratch, "%s/%s", parent.stored_path, field_physical_name(field)),
                          places, parent.depth + 1};
}

/* The digest is a sum, so that the order of columns and properties does not count. */
static void add_to_digest(struct reader *reader, const char *owner, const char *kind, const char *text) {
    reader->rules.digest += hash_bytes(str_of(arena_printf(reader->scratch, "%s\n%s\n%s", owner, kind, text)));
}

static void note_damage(struct reader *reader, const char *rule, struct place place) {
    reader->rules.damage = arena_printf(reader->arena, "the %s of column '%s'", rule, place.path);
}

static void add_check(struct reader *reader, const char *name, const char *sql) {
    struct lake_rules *rules = &reader->rules;
    ARENA_PUSH(reader->arena, rules->checks, rules->check_count,
               (struct lake_check){name, arena_strdup(reader->arena, sql)});
    add_to_digest(reader, "", "check", sql);
}

/* CHAR and VARCHAR */

static bool take(const char **text, const char *word) {
    if (strncasecmp(*text, word, strlen(word)) != 0) return false;
    *text += strlen(word);
    return true;
}

static void add_length(struct reader *reader, struct place place, bool is_char, const char *digits) {
    struct lake_rules *rules = &reader->rules;
    int64_t count;
    if (!place.type || place.type->id != TYPE_STRING) return;
    if (!int64_parse((struct str){digits, strcspn(digits, ")")}, &count) || count < 0 || count > INT32_MAX) {
        note_damage(reader, "length", place);
        return;
    }
    const size_t *places = arena_copy(reader->arena, place.places, place.depth * sizeof *places);
    ARENA_PUSH(reader->arena, rules->lengths, rules->length_count,
               (struct lake_length){places[0], places + 1, place.depth - 1, arena_strdup(reader->arena, place.path),
                                    (size_t)count, is_char});
    add_to_digest(reader, place.stored_path, "length", arena_printf(reader->scratch, "%zu", (size_t)count));
}

/* Takes a field's name and its colon, and gives its place in `type`. */
static int take_field(const struct reader *reader, const char **text, const struct type *type) {
    struct buffer name = {.arena = reader->scratch};
    for (bool is_quoted = false; **text && (is_quoted || **text != ':'); ++*text) {
        if (**text != '`' || (is_quoted && take(text, "``") && --*text))
            buffer_append_char(&name, **text);
        else
            is_quoted = !is_quoted;
    }
    take(text, ":");
    return type && type->id == TYPE_STRUCT ? type_find_field(type, buffer_text(&name)) : -1;
}

/* Reads one type as Spark spells it, "struct<a:char(3),b:array<varchar(2)>>", and moves `*text` past it. */
static void read_lengths(struct reader *reader, const char **text, struct place place, int depth) {
    bool is_struct = take(text, "struct<");
    if (depth <= DDL_MAX_DEPTH && (is_struct || take(text, "array<") || take(text, "map<"))) {
        int index = 0;
        do {
            if (is_struct && **text != '>') index = take_field(reader, text, place.type);
            read_lengths(reader, text, place_in(reader, place, index++), depth + 1);
        } while (take(text, ","));
        take(text, ">");
        return;
    }
    bool is_char = take(text, "char(");
    if (is_char || take(text, "varchar(")) add_length(reader, place, is_char, *text);
    *text += strcspn(*text, "(,>");
    if (**text == '(') *text += strcspn(*text, ")");
    take(text, ")");
}

/* Columns that the writer supplies */

static bool read_identity(struct reader *reader, const json_t *metadata, struct lake_supplied *identity) {
    const json_t *start = json_object_get(metadata, "delta.identity.start");
    const json_t *mark = json_object_get(metadata, DELTA_IDENTITY_MARK);
    identity->start = json_integer_value(start);
    identity->step = json_integer_value(json_object_get(metadata, "delta.identity.step"));
    identity->refuses_values = !json_is_true(json_object_get(metadata, "delta.identity.allowExplicitInsert"));
    if (!json_is_integer(start) || !identity->step || (mark && !json_is_integer(mark))) return false;
    int128_t distance = mark ? (int128_t)json_integer_value(mark) - identity->start : 0;
    if (mark && (!distance || (distance > 0) == (identity->step > 0)))
        reader->rules.next_identity =
            MAX(reader->rules.next_identity, (int64_t)MIN(distance / identity->step + 1, INT64_MAX));
    return true;
}

static void read_supplied(struct reader *reader, const json_t *metadata, struct place place) {
    static const char *const keys[] = {[LAKE_DEFAULT] = "CURRENT_DEFAULT",
                                       [LAKE_GENERATED] = "delta.generationExpression",
                                       [LAKE_IDENTITY] = "delta.identity.start"};
    static const char *const names[] = {"default", "generation expression", "identity"};
    struct lake_supplied supplied = {place.places[0], LAKE_IDENTITY};
    while (!json_object_get(metadata, keys[supplied.kind]))
        if (supplied.kind-- == LAKE_DEFAULT) return;
    const char *sql = json_string_value(json_object_get(metadata, keys[supplied.kind]));
    bool is_identity = supplied.kind == LAKE_IDENTITY;
    if (is_identity ? place.type->id != TYPE_BIGINT || !read_identity(reader, metadata, &supplied) : !sql) {
        note_damage(reader, names[supplied.kind], place);
        return;
    }
    if (!is_identity) supplied.sql = arena_strdup(reader->arena, sql);
    ARENA_PUSH(reader->arena, reader->rules.supplied, reader->rules.supplied_count, supplied);
    add_to_digest(reader, place.stored_path, names[supplied.kind], is_identity ? "" : sql);
}

/* The schema */

static void read_invariant(struct reader *reader, const json_t *text, struct place place) {
    json_auto_t *json = json_is_string(text) ? json_loads(json_string_value(text), 0, NULL) : NULL;
    const char *sql = json_string_value(json_object_get(json_object_get(json, "expression"), "expression"));
    if (sql)
        add_check(reader, arena_printf(reader->arena, "the invariant of column '%s'", place.path), sql);
    else
        note_damage(reader, "invariant", place);
}

static void read_metadata(struct reader *reader, const json_t *metadata, struct place place) {
    const json_t *invariant = json_object_get(metadata, "delta.invariants");
    const char *raw_type = json_string_value(json_object_get(metadata, "__CHAR_VARCHAR_TYPE_STRING"));
    if (invariant) read_invariant(reader, invariant, place);
    if (raw_type) read_lengths(reader, &raw_type, place, 0);
    if (place.depth == 1) read_supplied(reader, metadata, place);
}

static void read_type(struct reader *reader, const json_t *json, struct place place) {
    while (json_object_get(json, "sqlType")) json = json_object_get(json, "sqlType");
    const char *name = json_string_value(json);
    if (name) read_lengths(reader, &name, place, 0);
    for (size_t i = 0; i < place.type->field_count; i++) {
        struct place inner = place_in(reader, place, (int)i);
        const json_t *field = json_array_get(json_object_get(json, "fields"), i);
        if (place.type->fields[i].not_null) add_to_digest(reader, inner.stored_path, "not null", "");
        read_metadata(reader, json_object_get(field, "metadata"), inner);
        read_type(reader,
                  field ? json_object_get(field, "type") : json_object_get(json, delta_part_member(place.type, i)),
                  inner);
    }
}

struct lake_rules delta_rules_read(const json_t *json, const struct type *type, struct string_map properties,
                                   struct arena *arena) {
    AUTO_ARENA struct arena *scratch = arena_new();
    struct reader reader = {arena, scratch};
    read_type(&reader, json, (struct place){type, "", ""});
    for (size_t i = 0; i < properties.count; i++) {
        const char *name = properties.items[i].key;
        if (take(&name, DELTA_CONSTRAINT_PREFIX) && properties.items[i].value)
            add_check(&reader, arena_printf(arena, "the CHECK constraint '%s'", name), properties.items[i].value);
    }
    return reader.rules;
}

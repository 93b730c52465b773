#include "connectors/common/formats/inference/outline.h"

#include "core/base/buffer.h"
#include "core/text/ddl.h"
#include "core/text/sql_quoting.h"

struct outline *outline_find(const struct outline *parent, const char *name) {
    for (size_t i = 0; i < parent->field_count; i++)
        if (name_equal(parent->fields[i]->name.data, name)) return parent->fields[i];
    return NULL;
}

/* Finds or adds a field, which takes this spelling of its name. */
static struct outline *field_named(struct arena *arena, struct outline *parent, const char *name) {
    struct outline *field = outline_find(parent, name);
    if (!field) ARENA_PUSH(arena, parent->fields, parent->field_count, field = ARENA_NEW(arena, struct outline));
    field->name = str_of(name);
    return field;
}

/* The node keeps its fields or element if the type's id stays the same. */
static void set_type(struct arena *arena, struct outline *outline, const struct type *type) {
    if (!outline->type || outline->type->id != type->id) {
        *outline = (struct outline){.name = outline->name};
        if (type->layout == LAYOUT_SPAN) outline->element = ARENA_NEW(arena, struct outline);
    }
    outline->type = type;
}

static struct outline *apply_type(struct arena *arena, struct outline *outline, const struct type *type, bool fixed,
                                  bool marks_small) {
    bool is_small = marks_small && type->id == TYPE_INT;
    set_type(arena, outline, is_small ? type_of(TYPE_BIGINT) : type);
    outline->fixed = fixed;
    outline->is_small = is_small;
    if (outline->element)
        apply_type(arena, outline->element, type->fields[type->field_count - 1].type, fixed, marks_small);
    for (size_t i = 0; type->id == TYPE_STRUCT && i < type->field_count; i++)
        apply_type(arena, field_named(arena, outline, type->fields[i].name), type->fields[i].type, fixed, marks_small);
    return outline;
}

struct outline *outline_of_declared(struct arena *arena, const struct type *schema) {
    return apply_type(arena, ARENA_NEW(arena, struct outline), schema, true, false);
}

struct outline *outline_of_stored(struct arena *arena, const struct type *stored, bool marks_small) {
    return apply_type(arena, ARENA_NEW(arena, struct outline), stored, false, marks_small);
}

void outline_hint_times(struct outline *outline, const struct value_rules *rules) {
    if (outline->element) outline_hint_times(outline->element, rules);
    for (size_t i = 0; i < outline->field_count; i++)
        outline_hint_times(outline->fields[i], value_rules_for(rules, outline->fields[i]->name.data));
    if (rules->named_type && !outline->fixed && !type_is_nested(outline->type) && !type_is_datetime(outline->type))
        *outline = (struct outline){outline->name, rules->named_type, .fixed = true};
}

const char *outline_path(struct arena *arena, const char *parent, const char *name) {
    bool is_plain = true;
    for (const char *at = name; *at; at++) is_plain &= is_identifier_byte(*at);
    struct buffer path = {.arena = arena};
    buffer_printf(&path, "%s%s%s", parent, *parent ? "." : "", is_plain ? name : "");
    if (!is_plain) buffer_append_quoted(&path, name, '`');
    return buffer_text(&path);
}

static void mark_inferred(struct outline *outline, const char *name, struct inferred_column parent) {
    struct inferred_column column = {parent.arena, name, outline_path(parent.arena, parent.path, name), outline->fixed,
                                     parent.is_stated};
    outline->inferred = arena_copy(parent.arena, &column, sizeof(column));
    if (outline->element) mark_inferred(outline->element, outline_element_name(outline->type), column);
    for (size_t i = 0; i < outline->field_count; i++)
        mark_inferred(outline->fields[i], outline->fields[i]->name.data, column);
}

void outline_mark_inferred(struct outline *root, bool is_stated, struct arena *arena) {
    for (size_t i = 0; i < root->field_count; i++)
        mark_inferred(root->fields[i], root->fields[i]->name.data,
                      (struct inferred_column){arena, .path = "", .is_stated = is_stated});
}

/* One name of a path, which may stand in backquotes. NULL when there is none. */
static const char *read_name(struct arena *arena, const char *text, size_t *at) {
    struct buffer name = {.arena = arena};
    if (text[*at] != '`') {
        while (is_identifier_byte(text[*at])) buffer_append_char(&name, text[(*at)++]);
        return name.length ? buffer_text(&name) : NULL;
    }
    for (++*at; text[*at] != '`' || text[*at + 1] == '`'; *at += text[*at] == '`' ? 2 : 1) {
        if (!text[*at]) return NULL;
        buffer_append_char(&name, text[*at]);
    }
    ++*at;
    return name.length ? buffer_text(&name) : NULL;
}

static bool is_a(const struct outline *outline, enum type_id id) { return outline->type && outline->type->id == id; }

/* A MAP is never inferred, so `value` is a field's name unless a hint has made one. */
static struct outline *step_into(struct arena *arena, struct outline *parent, const char *name) {
    if (is_a(parent, TYPE_MAP) && name_equal(name, "value")) return parent->element;
    if (!is_a(parent, TYPE_STRUCT) && name_equal(name, "element")) {
        set_type(arena, parent, type_array(arena, type_of(TYPE_STRING)));
        return parent->element;
    }
    if (parent->element) return NULL;
    set_type(arena, parent, type_struct(arena, NULL, 0));
    return field_named(arena, parent, name);
}

static size_t skip_spaces(const char *text, size_t at) { return at + strspn(text + at, " \t\r\n"); }

/* Applies the hint at `*offset`, and moves that to the comma or the end after it. */
static bool apply_hint(struct outline *root, struct snippet hint, size_t *offset, struct arena *arena,
                       struct error *err) {
    const char **names = NULL;
    size_t count = 0, start = skip_spaces(hint.text, *offset), at = start;
    for (;; at++) {
        const char *name = read_name(arena, hint.text, &at);
        if (!name || !hint.text[at] || !strchr(".: \t\n", hint.text[at]) || count == DDL_MAX_DEPTH / 2)
            return error_at(err, snippet_pos(hint, at),
                            "a hint is a column and its type, such as ts TIMESTAMP or user.id STRING; a name with "
                            "other characters needs backquotes");
        ARENA_PUSH(arena, names, count, name);
        if (hint.text[at] != '.') break;
    }
    at += hint.text[at] == ':';
    const struct type *type = ddl_parse_type_at(hint, &at, arena, err);
    if (!type) return false;
    *offset = at = skip_spaces(hint.text, at);
    if (hint.text[at] && hint.text[at] != ',')
        return error_at(err, snippet_pos(hint, at), "expected ',' before the next hint");

    struct outline *outline = root;
    for (size_t i = 0; i < count; i++) {
        if (i == count - 1 && is_a(outline, TYPE_MAP) && name_equal(names[i], "key")) {
            outline->type = type_map(arena, type, outline->type->fields[1].type);
            return true;
        }
        bool in_map = is_a(outline, TYPE_MAP);
        outline = step_into(arena, outline, names[i]);
        if (!outline)
            return error_at(err, snippet_pos(hint, start), "'%s' is %s, so `%s` must follow it", names[i - 1],
                            in_map ? "a MAP" : "an ARRAY", in_map ? ".value" : ".element");
    }
    apply_type(arena, outline, type, true, false);
    return true;
}

bool outline_hint(struct outline *root, struct snippet hints, struct arena *arena, struct error *err) {
    for (size_t at = 0;; at++) {
        if (!apply_hint(root, hints, &at, arena, err)) return false;
        if (!hints.text[at]) return true;
    }
}

size_t outline_number(struct outline *outline, size_t first) {
    outline->number = first++;
    for (size_t i = 0; i < outline->field_count; i++) first = outline_number(outline->fields[i], first);
    return outline->element ? outline_number(outline->element, first) : first;
}

static const struct type *plain_type(struct arena *arena, const struct outline *outline) {
    const struct type *type = outline->type;
    if (type->id == TYPE_ARRAY) return type_array(arena, outline_type(arena, outline->element));
    if (type->id == TYPE_MAP) return type_map(arena, type->fields[0].type, outline_type(arena, outline->element));
    if (type->id != TYPE_STRUCT) return type;
    struct field *fields = ARENA_ARRAY(arena, struct field, outline->field_count);
    for (size_t i = 0; i < outline->field_count; i++)
        fields[i] = (struct field){outline->fields[i]->name.data, outline_type(arena, outline->fields[i])};
    return type_struct(arena, fields, outline->field_count);
}

const struct type *outline_type(struct arena *arena, const struct outline *outline) {
    const struct type *type = plain_type(arena, outline);
    if (!outline->inferred) return type;
    struct type *marked = arena_copy(arena, type, sizeof(*type));
    marked->inferred = outline->inferred;
    return marked;
}

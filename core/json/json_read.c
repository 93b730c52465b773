/*
 * The part of json_read.h that follows a schema. A function that takes `at` returns the end of the value that it
 * read, or NULL. Only then does the reader go back to tell bad syntax from a value that does not fit.
 */
#include "core/data/inferred_column.h"
#include "core/json/json_shape.h"
#include "core/text/base64.h"
#include "core/text/number_text.h"

static void shape_init(struct arena *arena, struct shape *shape, struct field field, const struct shape *parent,
                       const struct value_rules *rules) {
    const struct type *type = field.type;
    *shape = (struct shape){type, parent, field.name, parent ? parent->depth + 1 : 0, .rules = rules};
    if (!type_is_nested(type)) return;
    if (type->id == TYPE_STRUCT)
        shape->keys = json_keys_new(arena, type);
    else
        shape->item_bytes = column_item_bytes(type);
    shape->children = ARENA_ARRAY(arena, struct shape, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        shape_init(arena, &shape->children[i], type->fields[i], shape,
                   shape->keys ? value_rules_for(rules, type->fields[i].name) : rules);
}

static void renew_own_room(struct json_reader *reader) {
    reader->own_room = reader->lenient ? (struct column_room){SIZE_MAX} : column_room_of_record();
}

struct json_reader *json_reader_new(struct arena *arena, const struct type *type,
                                    const struct json_read_options *options) {
    struct json_reader *reader = ARENA_NEW(arena, struct json_reader);
    reader->arena = arena;
    reader->scanner.dialect = options->lenient ? JSON_FOR_FROM_JSON : JSON_FOR_SOURCES;
    reader->rules = (struct value_rules){options->zone, .like_spark = options->lenient};
    if (options->rules) reader->rules = *options->rules;
    reader->lenient = options->lenient;
    reader->room = options->room ? options->room : &reader->own_room;
    renew_own_room(reader);
    shape_init(arena, &reader->root, (struct field){"", type}, NULL, &reader->rules);
    return reader;
}

static const char *misfit(struct json_reader *reader, const struct shape *shape, const char *at) {
    reader->misfit = shape;
    reader->misfit_at = at;
    return NULL;
}

static bool store_binary(struct arena *arena, struct str text, struct column *column, uint32_t row) {
    char *bytes = arena_alloc(arena, base64_decoded_max_size(text.length)), *end = base64_decode(bytes, text);
    if (end) column_set_str(column, row, (struct str){bytes, (size_t)(end - bytes)});
    return end != NULL;
}

/* As in Spark, a string is no boolean and no number, except a declared decimal or NaN or an infinity. */
static bool store_string(struct json_reader *reader, const struct shape *shape, struct str text, struct column *column,
                         uint32_t row) {
    const struct type *type = column->type;
    if (type->id == TYPE_BINARY) return store_binary(reader->arena, text, column, row);
    if (type->id == TYPE_BOOLEAN || type_is_integer(type)) return false;
    if (type->id == TYPE_DECIMAL && type_is_inferred(type)) return false;
    if (type->layout == LAYOUT_F64 && (!text.length || json_number_name_length(text.data) != text.length)) return false;
    return value_read_text(shape->rules, text, column, row);
}

/* `text` is any value but a string or null. */
static bool store_token(struct json_reader *reader, const struct shape *shape, struct str text, struct column *column,
                        uint32_t row) {
    enum json_kind kind = json_kind_of(text);
    if (column->type->id == TYPE_STRING) {
        column_set_str(column, row, reader->lenient ? json_compact(reader->arena, text) : text);
        return true;
    }
    if (kind == JSON_NUMBER) return value_read_number(shape->rules, text, column, row);
    if (kind == JSON_OBJECT && column->type->id == TYPE_VOID)
        return *json_skip_space(&reader->scanner, text.data + 1) == '}';
    if (kind != JSON_BOOLEAN || column->type->id != TYPE_BOOLEAN) return false;
    column_set_i64(column, row, text.data[0] == 't');
    return true;
}

static const char *read_any(struct json_reader *reader, const struct shape *shape, const char *at,
                            struct column *column, uint32_t row);

/* Takes the commonest values itself, and leaves the rest to read_any. */
static ALWAYS_INLINE const char *read_value(struct json_reader *reader, const struct shape *shape, const char *at,
                                            struct column *column, uint32_t row) {
    enum type_id id = shape->type->id;
    if (*at == '"') {
        const char *stop = scan_string(at + 1, '"', true);
        struct str text = {at + 1, (size_t)(stop - at - 1)};
        if (id == TYPE_STRING) {
            column_set_str(column, row, text);
            if (LIKELY(*stop == '"')) return stop + 1;
            return json_finish_string(&reader->scanner, at, stop, reader->arena, &column->str[row]);
        }
        if (id >= TYPE_DATE && id <= TYPE_TIMESTAMP_NTZ && *stop == '"' &&
            value_read_time(shape->rules, text, column, row))
            return stop + 1;
    } else if (type_is_numeric(shape->type)) {
        struct plain_number number;
        const char *end = plain_number_scan(at, '.', &number);
        if (LIKELY(end && (*end | 0x20) != 'e' && plain_number_store(number, column, row))) return end;
    }
    return read_any(reader, shape, at, column, row);
}

static inline const char *skip_value(struct json_scanner *scanner, const char *at, unsigned depth) {
    if (*at != '"') return json_skip_value(scanner, json_skip_space(scanner, at), depth);
    struct str contents;
    const char *stop = scan_string(at + 1, '"', true);
    return LIKELY(*stop == '"') ? stop + 1 : json_finish_string(scanner, at, stop, NULL, &contents);
}

static ALWAYS_INLINE const char *read_member(struct json_reader *reader, const struct shape *shape,
                                             const struct json_key *key, const char *at, struct column *column,
                                             uint32_t row) {
    if (key->field != JSON_NO_FIELD) {
        const char *end = read_value(reader, &shape->children[key->field], at, &column->children[key->field], row);
        if (LIKELY(end || !reader->lenient)) return end;
        column_set_null(&column->children[key->field], row);
    }
    return skip_value(&reader->scanner, at, shape->depth + 1);
}

const char *json_read_member(struct json_reader *reader, const struct shape *shape, const struct json_key *key,
                             const char *at, struct column *column, uint32_t row) {
    return read_member(reader, shape, key, at, column, row);
}

static const char *read_struct(struct json_reader *reader, const struct shape *shape, const char *at,
                               struct column *column, uint32_t row) {
    struct json_scanner *scanner = &reader->scanner;
    column->valid[row] = 1;
    bool closed;
    const char *inside = json_scan_opening(scanner, at, '}', &closed);
    if (closed) return inside;
    for (struct json_key *previous = &shape->keys->start, *key;; previous = key) {
        at++; /* The brace or a comma. */
        key = previous->next;
        const char *value;
        if (LIKELY(json_key_matches(key, at))) {
            value = at + key->spelling.length;
        } else if ((key = json_keys_probe(shape->keys, at))) {
            previous->next = key;
            value = at + key->spelling.length;
        } else {
            value = json_keys_read(shape->keys, scanner, at, &previous->next);
            if (!value) return NULL;
            key = previous->next;
        }
        at = read_member(reader, shape, key, value, column, row);
        if (UNLIKELY(!at)) return NULL;
        if (LIKELY(*at == ',')) continue;
        at = json_skip_space(scanner, at);
        if (*at != ',') return *at == '}' ? at + 1 : NULL;
    }
}

static const char *read_map_key(struct json_reader *reader, const struct shape *shape, const char *at,
                                struct column *column, uint32_t slot) {
    struct str name;
    const char *value = json_scan_key(&reader->scanner, at, reader->arena, &name);
    return !value || value_read_text(shape->rules, name, column, slot) ? value : misfit(reader, shape, at);
}

/* An ARRAY or a MAP. As in Spark, a map keeps a key that comes twice. */
static const char *read_elements(struct json_reader *reader, const struct shape *shape, const char *at,
                                 struct column *column, uint32_t row) {
    bool is_map = shape->type->id == TYPE_MAP, closed;
    char closer = is_map ? '}' : ']';
    column->valid[row] = 1;
    at = json_scan_opening(&reader->scanner, at, closer, &closed);
    while (at && !closed) {
        if (UNLIKELY(!column_room_take(reader->room, 1, shape->item_bytes))) return misfit(reader, NULL, at);
        uint32_t slot = column_extend(reader->arena, column, row, 1);
        if (is_map) at = read_map_key(reader, shape->children, at, column->children, slot);
        if (at) at = read_value(reader, &shape->children[is_map], at, &column->children[is_map], slot);
        if (at) at = json_scan_separator(&reader->scanner, at, closer, &closed);
    }
    return at;
}

static const char *read_any(struct json_reader *reader, const struct shape *shape, const char *at,
                            struct column *column, uint32_t row) {
    /* Of a key that comes twice, the last value counts. */
    if (UNLIKELY(column->valid[row])) column_set_null(column, row);
    struct json_scanner *scanner = &reader->scanner;
    at = json_skip_space(scanner, at);
    enum type_id id = shape->type->id;
    if (*at == '{' && id == TYPE_STRUCT) return read_struct(reader, shape, at, column, row);
    if ((*at == '{' && id == TYPE_MAP) || (*at == '[' && id == TYPE_ARRAY))
        return read_elements(reader, shape, at, column, row);
    if (json_opens_string(scanner, at)) {
        struct str text;
        const char *end = json_scan_string(scanner, at, reader->arena, &text);
        return !end || store_string(reader, shape, text, column, row) ? end : misfit(reader, shape, at);
    }
    const char *end = json_skip_value(scanner, at, shape->depth);
    if (!end || *at == 'n') return end;
    return store_token(reader, shape, (struct str){at, (size_t)(end - at)}, column, row) ? end
                                                                                         : misfit(reader, shape, at);
}

/* Spark takes a lone object as an array of one. */
static bool is_lone_object(const struct shape *root, const char *at) {
    return *at == '{' && root->type->id == TYPE_ARRAY && root->children->type->id == TYPE_STRUCT;
}

static const char *read_root(struct json_reader *reader, const char *at, struct column *column, uint32_t row) {
    const struct shape *root = &reader->root;
    if (LIKELY(*at == '{' && root->type->id == TYPE_STRUCT)) return read_struct(reader, root, at, column, row);
    if (*at == 'n') return misfit(reader, root, at);
    if (is_lone_object(root, at)) {
        uint32_t slot = column_extend(reader->arena, column, row, 1);
        return read_struct(reader, root->children, at, column->children, slot);
    }
    return read_any(reader, root, at, column, row);
}

static bool ends_document(struct json_reader *reader, const char *at) {
    if (LIKELY(at == reader->scanner.end) || reader->lenient) return true;
    at = json_skip_space(&reader->scanner, at);
    return at == reader->scanner.end || json_fault(&reader->scanner, at, "the end of the record");
}

enum json_outcome json_read_in_place(struct json_reader *reader, struct str text, struct column *column, uint32_t row) {
    renew_own_room(reader);
    reader->start = text.data;
    reader->scanner.end = text.data + text.length;
    const char *start = json_skip_space(&reader->scanner, text.data);
    if (start == reader->scanner.end) return reader->outcome = JSON_BLANK;
    const char *end = read_root(reader, start, column, row);
    if (LIKELY(end && ends_document(reader, end))) return reader->outcome = JSON_READ;
    column_set_null(column, row);
    end = json_skip_value(&reader->scanner, start, is_lone_object(&reader->root, start));
    return reader->outcome = end && ends_document(reader, end) ? JSON_MISFIT : JSON_MALFORMED;
}

enum json_outcome json_read(struct json_reader *reader, struct str text, struct column *column, uint32_t row) {
    char *copy = arena_strndup(reader->arena, text.data, text.length);
    return json_read_in_place(reader, (struct str){copy, text.length}, column, row);
}

bool json_reads_many(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
    return true;
#endif
}

void json_read_many(struct json_reader *reader, const struct str *texts, const char *const *skip, uint32_t count,
                    struct column *column) {
    ASSERT(column->type->id == TYPE_STRUCT && !reader->lenient);
    if (json_reads_many()) json_read_lockstep(reader, texts, skip, count, column);
}

static bool met_unknown_key(const struct shape *shape) {
    if (shape->keys && shape->keys->unknown_count) return true;
    for (size_t i = 0; i < shape->type->field_count; i++)
        if (met_unknown_key(&shape->children[i])) return true;
    return false;
}

bool json_reader_met_unknown_key(const struct json_reader *reader) { return met_unknown_key(&reader->root); }

static void find_near_keys(struct arena *arena, const struct shape *shape, struct json_near_key **found,
                           size_t *count) {
    for (size_t i = 0; i < shape->type->field_count; i++) {
        const struct shape *child = &shape->children[i];
        if (child->children) find_near_keys(arena, child, found, count);
        if (!shape->keys || !shape->keys->unknown_count) continue;
        size_t length = strlen(child->name);
        for (size_t j = 0; j < shape->keys->unknown_count; j++) {
            struct str key = shape->keys->unknown[j];
            if (key.length == length && name_equal(key.data, child->name))
                ARENA_PUSH(arena, *found, *count, (struct json_near_key){key.data, child->name});
        }
    }
}

const struct json_near_key *json_reader_near_keys(const struct json_reader *reader, size_t *count) {
    struct json_near_key *found = NULL;
    *count = 0;
    find_near_keys(reader->arena, &reader->root, &found, count);
    return found;
}

/* "order.lines.element.price" */
static const char *shape_path(struct arena *arena, const struct shape *shape) {
    if (!shape->parent->parent) return shape->name;
    return arena_printf(arena, "%s.%s", shape_path(arena, shape->parent), shape->name);
}

static const char *string_advice(const struct type *type, struct str text) {
    double number;
    if (type->id == TYPE_BINARY) return "BINARY is read from base64";
    bool unquoted_only = type->id == TYPE_BOOLEAN || (type_is_numeric(type) && type->id != TYPE_DECIMAL);
    if (!unquoted_only) return NULL;
    if (type->id != TYPE_BOOLEAN && !double_parse(text, &number)) return NULL;
    return "a value in quotes is a string, so make the column STRING in the schema and cast it";
}

static const char *misfit_message(struct json_reader *reader) {
    const struct shape *shape = reader->misfit;
    if (!shape) return column_room_message(reader->arena);
    const char *at = reader->misfit_at;
    struct str shown = {at, (size_t)(json_skip_value(&reader->scanner, at, 0) - at)}, text = shown;
    if (!shape->parent)
        return arena_printf(reader->arena, "a record must be one JSON %s, not %s",
                            shape->type->id == TYPE_ARRAY ? "array" : "object", value_excerpt(reader->arena, shown));
    const char *advice = NULL;
    if (json_kind_of(shown) == JSON_STRING) {
        text = json_string_text(reader->arena, shown);
        advice = string_advice(shape->type, text);
    }
    return value_misfit_message(reader->arena, shape->rules, shape_path(reader->arena, shape), shape->type,
                                value_excerpt(reader->arena, shown), text, advice);
}

const char *json_reader_problem(struct json_reader *reader) {
    if (reader->outcome == JSON_MISFIT) return misfit_message(reader);
    if (reader->outcome == JSON_MALFORMED) return json_fault_message(&reader->scanner, reader->start, reader->arena);
    return "the record is empty";
}

#include "core/data/type.h"

#include "core/base/buffer.h"

#include <ctype.h>
#include <utf8proc.h>

static const struct {
    struct type type;
    const char *name;
} plain_types[] = {
    [TYPE_VOID] = {{TYPE_VOID, LAYOUT_I64}, "void"},
    [TYPE_BOOLEAN] = {{TYPE_BOOLEAN, LAYOUT_I64}, "boolean"},
    [TYPE_TINYINT] = {{TYPE_TINYINT, LAYOUT_I64}, "tinyint"},
    [TYPE_SMALLINT] = {{TYPE_SMALLINT, LAYOUT_I64}, "smallint"},
    [TYPE_INT] = {{TYPE_INT, LAYOUT_I64}, "int"},
    [TYPE_BIGINT] = {{TYPE_BIGINT, LAYOUT_I64}, "bigint"},
    [TYPE_FLOAT] = {{TYPE_FLOAT, LAYOUT_F64}, "float"},
    [TYPE_DOUBLE] = {{TYPE_DOUBLE, LAYOUT_F64}, "double"},
    [TYPE_STRING] = {{TYPE_STRING, LAYOUT_STR}, "string"},
    [TYPE_BINARY] = {{TYPE_BINARY, LAYOUT_STR}, "binary"},
    [TYPE_DATE] = {{TYPE_DATE, LAYOUT_I64}, "date"},
    [TYPE_TIMESTAMP] = {{TYPE_TIMESTAMP, LAYOUT_I64}, "timestamp"},
    [TYPE_TIMESTAMP_NTZ] = {{TYPE_TIMESTAMP_NTZ, LAYOUT_I64}, "timestamp_ntz"},
    [TYPE_INTERVAL_TIME] = {{TYPE_INTERVAL_TIME, LAYOUT_I64, .first_unit = UNIT_DAY, .last_unit = UNIT_SECOND}, NULL},
    [TYPE_INTERVAL_MONTH] = {{TYPE_INTERVAL_MONTH, LAYOUT_I64, .first_unit = UNIT_YEAR, .last_unit = UNIT_MONTH}, NULL},
};

const struct type *type_of(enum type_id id) {
    ASSERT(id < COUNT_OF(plain_types) && id != TYPE_DECIMAL);
    return &plain_types[id].type;
}

const char *interval_unit_name(enum interval_unit unit) {
    static const char *const names[] = {"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"};
    return names[unit];
}

static const struct type *keep(struct arena *arena, struct type type) {
    type.fields = arena_copy(arena, type.fields, type.field_count * sizeof(struct field));
    return arena_copy(arena, &type, sizeof(type));
}

const struct type *type_decimal(struct arena *arena, int precision, int scale) {
    return keep(arena, (struct type){TYPE_DECIMAL, LAYOUT_I128, .precision = precision, .scale = scale});
}

const struct type *type_interval(struct arena *arena, enum interval_unit first, enum interval_unit last) {
    enum type_id id = first <= UNIT_MONTH ? TYPE_INTERVAL_MONTH : TYPE_INTERVAL_TIME;
    return keep(arena, (struct type){id, LAYOUT_I64, .first_unit = first, .last_unit = last});
}

const struct type *type_array(struct arena *arena, const struct type *element) {
    struct field field = {"element", element};
    return keep(arena, (struct type){TYPE_ARRAY, LAYOUT_SPAN, .field_count = 1, .fields = &field});
}

const struct type *type_map(struct arena *arena, const struct type *key, const struct type *value) {
    struct field fields[] = {{"key", key}, {"value", value}};
    return keep(arena, (struct type){TYPE_MAP, LAYOUT_SPAN, .field_count = 2, .fields = fields});
}

const struct type *type_struct(struct arena *arena, const struct field *fields, size_t count) {
    return keep(arena, (struct type){TYPE_STRUCT, LAYOUT_STRUCT, .field_count = count, .fields = fields});
}

const struct type *type_nested(struct arena *arena, enum type_id id, const struct field *fields, size_t count) {
    if (id == TYPE_STRUCT) return type_struct(arena, fields, count);
    return id == TYPE_MAP ? type_map(arena, fields[0].type, fields[1].type) : type_array(arena, fields[0].type);
}

const struct type *type_with_field(struct arena *arena, const struct type *type, struct field field) {
    struct field *fields = ARENA_ARRAY(arena, struct field, type->field_count + 1);
    bytes_put(fields, type->fields, type->field_count * sizeof *fields);
    fields[type->field_count] = field;
    return type_struct(arena, fields, type->field_count + 1);
}

bool type_equal(const struct type *a, const struct type *b) {
    if (a == b) return true;
    if (a->id != b->id || a->precision != b->precision || a->scale != b->scale || a->first_unit != b->first_unit ||
        a->last_unit != b->last_unit || a->field_count != b->field_count)
        return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (!name_equal(a->fields[i].name, b->fields[i].name) || !type_equal(a->fields[i].type, b->fields[i].type))
            return false;
    return true;
}

static void write_name(struct buffer *out, const struct type *type) {
    static const char *const units[] = {"year", "month", "day", "hour", "minute", "second"};
    if (type->id == TYPE_DECIMAL) {
        buffer_printf(out, "decimal(%d,%d)", type->precision, type->scale);
    } else if (type->id == TYPE_INTERVAL_TIME || type->id == TYPE_INTERVAL_MONTH) {
        buffer_printf(out, "interval %s", units[type->first_unit]);
        if (type->last_unit != type->first_unit) buffer_printf(out, " to %s", units[type->last_unit]);
    } else if (!type_is_nested(type)) {
        buffer_append_text(out, plain_types[type->id].name);
    } else {
        buffer_append_text(out, type->id == TYPE_ARRAY ? "array<" : type->id == TYPE_MAP ? "map<" : "struct<");
        for (size_t i = 0; i < type->field_count; i++) {
            if (i) buffer_append_char(out, ',');
            if (type->id == TYPE_STRUCT) buffer_printf(out, "%s:", type->fields[i].name);
            write_name(out, type->fields[i].type);
        }
        buffer_append_char(out, '>');
    }
}

const char *type_name(struct arena *arena, const struct type *type) {
    struct buffer name = {.arena = arena};
    write_name(&name, type);
    return buffer_text(&name);
}

int type_find_field(const struct type *type, const char *name) {
    for (size_t i = 0; i < type->field_count; i++)
        if (name_equal(type->fields[i].name, name)) return (int)i;
    return -1;
}

bool type_contains(const struct type *type, enum type_id id) {
    if (type->id == id) return true;
    for (size_t i = 0; i < type->field_count; i++)
        if (type_contains(type->fields[i].type, id)) return true;
    return false;
}

static int32_t next_lower(const char **text) {
    int32_t letter = (unsigned char)**text;
    if (letter < 0x80) {
        (*text)++;
        return tolower(letter);
    }
    utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)*text, (ssize_t)strnlen(*text, 4), &letter);
    if (length < 1) return -(unsigned char)*(*text)++;
    *text += length;
    return utf8proc_tolower(letter);
}

bool name_equal(const char *a, const char *b) {
    while (*a && *b)
        if (next_lower(&a) != next_lower(&b)) return false;
    return *a == *b;
}

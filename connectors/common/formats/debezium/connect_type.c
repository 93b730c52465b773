#include "connectors/common/formats/debezium/connect_type.h"

#include "connectors/common/formats/records/json_members.h"
#include "core/json/json_read.h"
#include "core/text/ddl.h"
#include "core/text/number_text.h"

#define NS_PER_MS 1000000
/* As Spark reads a database's NUMERIC without a scale. */
#define DEFAULT_SCALE 18

static const struct {
    const char *name;
    enum connect_meaning meaning;
    int64_t unit_ns;
} meanings[] = {
    {"org.apache.kafka.connect.data.Decimal", CONNECT_DECIMAL},
    {"org.apache.kafka.connect.data.Date", CONNECT_DATE},
    {"org.apache.kafka.connect.data.Time", CONNECT_TIME, NS_PER_MS},
    {"org.apache.kafka.connect.data.Timestamp", CONNECT_TIMESTAMP, NS_PER_MS},
    {"io.debezium.data.VariableScaleDecimal", CONNECT_VARIABLE_DECIMAL},
    {"io.debezium.time.Date", CONNECT_DATE},
    {"io.debezium.time.Time", CONNECT_TIME, NS_PER_MS},
    {"io.debezium.time.MicroTime", CONNECT_TIME, 1000},
    {"io.debezium.time.NanoTime", CONNECT_TIME, 1},
    {"io.debezium.time.Timestamp", CONNECT_TIMESTAMP, NS_PER_MS},
    {"io.debezium.time.MicroTimestamp", CONNECT_TIMESTAMP, 1000},
    {"io.debezium.time.NanoTimestamp", CONNECT_TIMESTAMP, 1},
    {"io.debezium.time.IsoDate", CONNECT_ISO_DATE},
    {"io.debezium.time.IsoTimestamp", CONNECT_ISO_TIMESTAMP},
    {"io.debezium.time.ZonedTimestamp", CONNECT_ZONED_TIMESTAMP},
};

int connect_field(const struct type *type, const char *name, enum type_id id) {
    int field = type_find_field(type, name);
    return field >= 0 && type->fields[field].type->id == id ? field : -1;
}

static bool suits(enum connect_meaning meaning, const struct type *wire) {
    switch (meaning) {
    case CONNECT_DECIMAL: return wire->id == TYPE_BINARY;
    case CONNECT_VARIABLE_DECIMAL:
        return wire->id == TYPE_STRUCT && connect_field(wire, "scale", TYPE_INT) >= 0 &&
               connect_field(wire, "value", TYPE_BINARY) >= 0;
    case CONNECT_DATE:
    case CONNECT_TIME: return type_is_integer(wire);
    case CONNECT_TIMESTAMP: return type_is_integer(wire) || wire->id == TYPE_TIMESTAMP;
    default: return wire->id == TYPE_STRING;
    }
}

void connect_type_name(struct connect_type *type, struct str name) {
    for (size_t i = 0; name.length && i < COUNT_OF(meanings); i++) {
        if (!str_equal(name, str_of(meanings[i].name)) || !suits(meanings[i].meaning, type->wire)) continue;
        type->meaning = meanings[i].meaning;
        /* Avro's own timestamps have been read as microseconds. */
        type->unit_ns = type->wire->id == TYPE_TIMESTAMP ? 1000 : meanings[i].unit_ns;
    }
}

static const struct type *stated_decimal(struct arena *arena, int precision, int scale) {
    if (scale >= 0 && precision >= MAX(scale, 1) && precision <= DECIMAL_MAX_PRECISION)
        return type_decimal(arena, precision, scale);
    return type_decimal(arena, DECIMAL_MAX_PRECISION, MAX(MIN(scale, DEFAULT_SCALE), 0));
}

const struct type *connect_type_stated(struct arena *arena, const struct connect_type *type) {
    switch (type->meaning) {
    case CONNECT_DECIMAL: return stated_decimal(arena, type->precision, type->scale);
    case CONNECT_VARIABLE_DECIMAL: return stated_decimal(arena, 0, DEFAULT_SCALE);
    case CONNECT_DATE:
    case CONNECT_ISO_DATE: return type_of(TYPE_DATE);
    case CONNECT_TIMESTAMP:
    case CONNECT_ISO_TIMESTAMP: return type_of(TYPE_TIMESTAMP_NTZ);
    case CONNECT_ZONED_TIMESTAMP: return type_of(TYPE_TIMESTAMP);
    case CONNECT_TIME: return type_of(TYPE_STRING);
    case CONNECT_PLAIN: break;
    }
    if (!type->children) return type->wire;
    struct field *fields = arena_copy(arena, type->wire->fields, type->wire->field_count * sizeof *fields);
    for (size_t i = 0; i < type->wire->field_count; i++)
        fields[i].type = connect_type_stated(arena, &type->children[i]);
    return type_nested(arena, type->wire->id, fields, type->wire->field_count);
}

/* The schema in Connect's JSON */

struct parser {
    struct arena *arena;
    bool decimals_are_numbers;
};

/* The members of one schema object. Texts are without their quotes. */
struct schema_members {
    struct str type, name, field, fields, items, keys, values, parameters;
};

static struct str text_of(struct arena *arena, struct str value) {
    return value.data[0] == '"' ? json_string_text(arena, value) : value;
}

static struct schema_members members_of(struct arena *arena, struct str json) {
    struct schema_members found = {0};
    if (!json.length || json.data[0] != '{') return found;
    for (struct json_members members = json_members_of(json); json_next_member(&members, arena);) {
        struct str key = members.key, value = members.value;
        if (str_equal(key, STR("type"))) found.type = text_of(arena, value);
        if (str_equal(key, STR("name"))) found.name = text_of(arena, value);
        if (str_equal(key, STR("field"))) found.field = text_of(arena, value);
        if (str_equal(key, STR("fields")) && value.data[0] == '[') found.fields = value;
        if (str_equal(key, STR("items"))) found.items = value;
        if (str_equal(key, STR("keys"))) found.keys = value;
        if (str_equal(key, STR("values"))) found.values = value;
        if (str_equal(key, STR("parameters")) && value.data[0] == '{') found.parameters = value;
    }
    return found;
}

static bool parse_decimal(const struct parser *parser, struct str parameters, struct connect_type *type) {
    if (parser->decimals_are_numbers) type->wire = type_of(TYPE_STRING);
    if (!parameters.length) return false;
    bool has_scale = false;
    for (struct json_members members = json_members_of(parameters); json_next_member(&members, parser->arena);) {
        int64_t number;
        if (!int64_parse(text_of(parser->arena, members.value), &number) || number != (int32_t)number) continue;
        if (str_equal(members.key, STR("connect.decimal.precision"))) type->precision = (int)number;
        if (!str_equal(members.key, STR("scale"))) continue;
        type->scale = (int)number;
        has_scale = true;
    }
    return has_scale;
}

static bool parse_type(const struct parser *parser, struct schema_members members, int depth,
                       struct connect_type *type);

static bool parse_struct(const struct parser *parser, struct str list, int depth, struct connect_type *type) {
    struct arena *arena = parser->arena;
    struct field *fields = NULL;
    size_t count = 0, child_count = 0;
    if (!list.length) return false;
    for (struct json_members elements = json_members_of(list); json_next_member(&elements, arena);) {
        struct schema_members members = members_of(arena, elements.value);
        struct connect_type child;
        if (!members.field.data || !parse_type(parser, members, depth + 1, &child)) return false;
        ARENA_PUSH(arena, type->children, child_count, child);
        ARENA_PUSH(arena, fields, count,
                   (struct field){arena_strndup(arena, members.field.data, members.field.length), child.wire});
    }
    type->wire = type_struct(arena, fields, count);
    return true;
}

static bool parse_items(const struct parser *parser, struct schema_members members, bool is_map, int depth,
                        struct connect_type *type) {
    struct arena *arena = parser->arena;
    const struct type *text = type_of(TYPE_STRING);
    /* A map with other keys is written as pairs, in which the two types may differ. */
    if (is_map && !str_equal(members_of(arena, members.keys).type, STR("string"))) {
        type->wire = type_array(arena, type_array(arena, text));
        return true;
    }
    type->children = ARENA_ARRAY(arena, struct connect_type, 2);
    type->children[0].wire = text;
    struct connect_type *item = &type->children[is_map];
    if (!parse_type(parser, members_of(arena, is_map ? members.values : members.items), depth + 1, item)) return false;
    type->wire = is_map ? type_map(arena, text, item->wire) : type_array(arena, item->wire);
    return true;
}

static bool parse_type(const struct parser *parser, struct schema_members members, int depth,
                       struct connect_type *type) {
    static const struct {
        const char *name;
        enum type_id id;
    } kinds[] = {{"boolean", TYPE_BOOLEAN}, {"int8", TYPE_TINYINT},  {"int16", TYPE_SMALLINT}, {"int32", TYPE_INT},
                 {"int64", TYPE_BIGINT},    {"float", TYPE_FLOAT},   {"float32", TYPE_FLOAT},  {"double", TYPE_DOUBLE},
                 {"float64", TYPE_DOUBLE},  {"string", TYPE_STRING}, {"bytes", TYPE_BINARY},   {"array", TYPE_ARRAY},
                 {"map", TYPE_MAP},         {"struct", TYPE_STRUCT}};
    size_t kind = 0;
    while (kind < COUNT_OF(kinds) && !str_equal(members.type, str_of(kinds[kind].name))) kind++;
    if (kind == COUNT_OF(kinds) || depth > DDL_MAX_DEPTH / 2) return false;
    enum type_id id = kinds[kind].id;
    *type = (struct connect_type){id < TYPE_ARRAY ? type_of(id) : NULL};
    if (id == TYPE_STRUCT ? !parse_struct(parser, members.fields, depth, type)
                          : !type->wire && !parse_items(parser, members, id == TYPE_MAP, depth, type))
        return false;
    connect_type_name(type, members.name);
    return type->meaning != CONNECT_DECIMAL || parse_decimal(parser, members.parameters, type);
}

bool connect_type_parse(struct arena *arena, struct str json, bool decimals_are_numbers, struct connect_type *type) {
    return parse_type(&(struct parser){arena, decimals_are_numbers}, members_of(arena, json), 0, type);
}

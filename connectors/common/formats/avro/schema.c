#include "connectors/common/formats/avro/schema.h"

#include "connectors/common/formats/avro/binary.h"
#include "core/base/memory.h"
#include "core/data/type.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"

#include <ctype.h>
#include <jansson.h>

/* Defaults may be made of other defaults, so without these a small schema could take any time and memory. */
#define MAX_DEFAULT_SIZE 65536
#define DEFAULTS_BUDGET (4 << 20)

static const char *const kind_names[] = {"null",   "boolean", "int",  "long",  "float", "double", "bytes",
                                         "string", "record",  "enum", "fixed", "array", "map",    "union"};

struct parser {
    struct arena *arena;
    struct error *err;
    json_t *named; /* Full names to places in `nodes`. */
    const struct avro_node **nodes;
    size_t node_count;
    int64_t defaults_budget;
};

bool avro_name_is_valid(const char *name) {
    for (const char *at = name; *at; at++)
        if ((uint8_t)*at >= 0x80 || !(isalnum((uint8_t)*at) || *at == '_')) return false;
    return *name && !isdigit((uint8_t)*name);
}

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static struct str json_str(const json_t *json) {
    return (struct str){json_string_value(json), json_string_length(json)};
}

/* Defaults */

static bool put_default(struct parser *parser, const struct avro_node *node, json_t *value, struct buffer *out);

/* Each character stands for the byte of its number. */
static bool put_default_bytes(const struct avro_node *node, struct str text, struct buffer *out) {
    size_t length = utf8_length(text);
    if (node->kind == AVRO_BYTES) avro_put_long(out, (int64_t)length);
    for (const char *at = text.data, *end = at + text.length; at < end;) {
        uint32_t code;
        at = utf8_decode(at, end, &code);
        if (code > 0xff) return false;
        buffer_append_char(out, (char)code);
    }
    return node->kind == AVRO_BYTES || length == node->count;
}

static bool put_default_record(struct parser *parser, const struct avro_node *node, json_t *value, struct buffer *out) {
    parser->defaults_budget -= (int64_t)node->count;
    for (const struct avro_field *field = node->fields; field < node->fields + node->count; field++) {
        json_t *member = json_object_get(value, field->names.items[0]);
        if (member ? !put_default(parser, field->node, member, out) : !field->has_default) return false;
        if (!member) buffer_append(out, field->default_value.data, field->default_value.length);
        if (out->length > MAX_DEFAULT_SIZE) return false;
    }
    return true;
}

static bool put_default_items(struct parser *parser, const struct avro_node *node, json_t *value, struct buffer *out) {
    size_t count = json_array_size(value) + json_object_size(value), index;
    if (count) avro_put_long(out, (int64_t)count);
    const char *key;
    json_t *item;
    json_array_foreach(value, index, item) {
        if (!put_default(parser, node->fields->node, item, out)) return false;
    }
    json_object_foreach(value, key, item) {
        avro_put_bytes(out, str_of(key));
        if (!put_default(parser, node->fields->node, item, out)) return false;
    }
    avro_put_long(out, 0);
    return true;
}

static bool put_default(struct parser *parser, const struct avro_node *node, json_t *value, struct buffer *out) {
    parser->defaults_budget -= 1 + (int64_t)json_string_length(value);
    if (parser->defaults_budget < 0 || out->length > MAX_DEFAULT_SIZE) return false;
    switch (node->kind) {
    case AVRO_NULL: return json_is_null(value);
    case AVRO_BOOLEAN: buffer_append_char(out, json_is_true(value)); return json_is_boolean(value);
    case AVRO_INT:
    case AVRO_LONG: avro_put_long(out, json_integer_value(value)); return json_is_integer(value);
    case AVRO_FLOAT: avro_put_float(out, (float)json_number_value(value)); return json_is_number(value);
    case AVRO_DOUBLE: avro_put_double(out, json_number_value(value)); return json_is_number(value);
    case AVRO_STRING: avro_put_bytes(out, json_str(value)); return json_is_string(value);
    case AVRO_BYTES:
    case AVRO_FIXED: return json_is_string(value) && put_default_bytes(node, json_str(value), out);
    case AVRO_RECORD: return json_is_object(value) && put_default_record(parser, node, value, out);
    case AVRO_ARRAY: return json_is_array(value) && put_default_items(parser, node, value, out);
    case AVRO_MAP: return json_is_object(value) && put_default_items(parser, node, value, out);
    case AVRO_ENUM:
    case AVRO_UNION: break;
    }
    for (size_t i = 0, start = out->length; i < node->count && --parser->defaults_budget > 0; i++) {
        out->length = start;
        avro_put_long(out, (int64_t)i);
        if (node->kind == AVRO_ENUM ? str_equal(node->symbols[i], json_str(value))
                                    : put_default(parser, node->fields[i].node, value, out))
            return true;
    }
    return false;
}

/* Many writers never check their defaults, so one that does not fit its type counts as none. */
static void parse_default(struct parser *parser, struct avro_field *field, json_t *value) {
    AUTO_BUFFER struct buffer bytes = {0};
    field->has_default = value && put_default(parser, field->node, value, &bytes);
    parser->defaults_budget -= (int64_t)bytes.length;
    if (field->has_default)
        field->default_value = (struct str){arena_copy(parser->arena, buffer_text(&bytes), bytes.length), bytes.length};
}

/* Types */

static const struct avro_node *parse_node(struct parser *parser, const json_t *json, const char *space, int depth);

static void add_name(struct parser *parser, struct avro_names *names, const char *name, bool of_type) {
    const char *dot = of_type ? strrchr(name, '.') : NULL;
    ARENA_PUSH(parser->arena, names->items, names->count, arena_strdup(parser->arena, dot ? dot + 1 : name));
}

static bool parse_names(struct parser *parser, const json_t *json, bool of_type, struct avro_names *names) {
    const char *name = text_at(json, "name");
    if (!name || !*name) return error_set(parser->err, ERR_DATA, "a %s has no name", of_type ? "type" : "field");
    add_name(parser, names, name, of_type);
    const json_t *aliases = json_object_get(json, "aliases");
    if (json_array_size(aliases) > 100) return error_set(parser->err, ERR_DATA, "'%.100s' has over 100 aliases", name);
    for (size_t i = 0; i < json_array_size(aliases); i++)
        if (json_is_string(json_array_get(aliases, i)))
            add_name(parser, names, json_string_value(json_array_get(aliases, i)), of_type);
    return true;
}

static const char *full_name(struct arena *arena, const char *name, const char *space) {
    return strchr(name, '.') || !*space ? name : arena_printf(arena, "%.1000s.%s", space, name);
}

/* Makes the type known, and moves `*space` to its namespace. */
static bool define(struct parser *parser, const json_t *json, struct avro_node *node, const char **space) {
    if (!parse_names(parser, json, true, &node->names)) return false;
    const char *own = text_at(json, "namespace");
    const char *name = full_name(parser->arena, text_at(json, "name"), own ? own : *space), *dot = strrchr(name, '.');
    *space = arena_strndup(parser->arena, name, dot ? (size_t)(dot - name) : 0);
    json_object_set_new_nocheck(parser->named, name, json_integer((json_int_t)parser->node_count));
    ARENA_PUSH(parser->arena, parser->nodes, parser->node_count, node);
    return true;
}

static const struct avro_node *look_up(struct parser *parser, const char *name, const char *space) {
    const json_t *place = json_object_get(parser->named, full_name(parser->arena, name, space));
    if (!place) place = json_object_get(parser->named, name);
    if (place && parser->nodes) return parser->nodes[json_integer_value(place)];
    error_set(parser->err, ERR_DATA, "it uses the type '%.100s', which it does not define", name);
    return NULL;
}

static bool lacks(struct parser *parser, const struct avro_node *node, const char *what) {
    return error_set(parser->err, ERR_DATA, "%s '%.100s' has no valid '%s'", kind_names[node->kind],
                     node->names.items[0], what);
}

static bool parse_record(struct parser *parser, const json_t *json, struct avro_node *node, const char *space,
                         int depth) {
    const json_t *fields = json_object_get(json, "fields");
    if (!json_is_array(fields)) return lacks(parser, node, "fields");
    node->fields = ARENA_ARRAY(parser->arena, struct avro_field, json_array_size(fields));
    bool is_empty = true;
    for (; node->count < json_array_size(fields); node->count++) {
        const json_t *member = json_array_get(fields, node->count);
        struct avro_field *field = &node->fields[node->count];
        if (!parse_names(parser, member, false, &field->names)) return false;
        field->node = parse_node(parser, json_object_get(member, "type"), space, depth + 1);
        if (!field->node) return false;
        parse_default(parser, field, json_object_get(member, "default"));
        is_empty &= field->node->is_empty;
    }
    node->is_empty = is_empty;
    return true;
}

static bool parse_enum(struct parser *parser, const json_t *json, struct avro_node *node) {
    const json_t *symbols = json_object_get(json, "symbols");
    node->count = json_array_size(symbols);
    node->symbols = ARENA_ARRAY(parser->arena, struct str, node->count);
    for (size_t i = 0; i < node->count; i++) {
        const char *symbol = json_string_value(json_array_get(symbols, i));
        if (!symbol) return lacks(parser, node, "symbols");
        node->symbols[i] = str_of(arena_strdup(parser->arena, symbol));
    }
    return json_is_array(symbols) || lacks(parser, node, "symbols");
}

static bool parse_fixed(struct parser *parser, const json_t *json, struct avro_node *node) {
    const json_t *size = json_object_get(json, "size");
    if (!json_is_integer(size) || json_integer_value(size) < 0) return lacks(parser, node, "size");
    node->count = (size_t)json_integer_value(size);
    node->is_empty = node->count == 0;
    return true;
}

static bool parse_children(struct parser *parser, const json_t *json, struct avro_node *node, const char *space,
                           int depth) {
    bool is_union = node->kind == AVRO_UNION;
    node->count = is_union ? json_array_size(json) : 1;
    node->fields = ARENA_ARRAY(parser->arena, struct avro_field, node->count);
    for (size_t i = 0; i < node->count; i++) {
        const json_t *child =
            is_union ? json_array_get(json, i) : json_object_get(json, node->kind == AVRO_MAP ? "values" : "items");
        node->fields[i].node = parse_node(parser, child, space, depth + 1);
        if (!node->fields[i].node) return false;
        if (is_union && node->fields[i].node->kind == AVRO_UNION)
            return error_set(parser->err, ERR_DATA, "a union holds another union");
    }
    return true;
}

/* As the specification asks, a logical type that is unknown or invalid is ignored. */
static void parse_logical(const json_t *json, struct avro_node *node) {
    const char *name = text_at(json, "logicalType");
    if (!name) return;
    if (node->kind == AVRO_INT && strcmp(name, "date") == 0) node->logical = AVRO_DATE;
    node->is_local = text_starts_with(name, "local-");
    const char *unit = name + (node->is_local ? strlen("local-") : 0);
    bool is_millis = strcmp(unit, "timestamp-millis") == 0;
    if (node->kind == AVRO_LONG && (is_millis || strcmp(unit, "timestamp-micros") == 0)) {
        node->logical = AVRO_TIMESTAMP;
        node->unit_ns = NS_PER_US * (is_millis ? US_PER_MS : 1);
    }
    if (node->kind == AVRO_LONG && strcmp(unit, "timestamp-nanos") == 0) node->unit_ns = 1;
    json_int_t precision = json_integer_value(json_object_get(json, "precision"));
    json_int_t scale = json_integer_value(json_object_get(json, "scale"));
    if ((node->kind == AVRO_BYTES || node->kind == AVRO_FIXED) && strcmp(name, "decimal") == 0 && precision >= 1 &&
        precision <= INT32_MAX && scale >= 0 && scale <= MIN(precision, DECIMAL_MAX_PRECISION)) {
        node->logical = AVRO_DECIMAL;
        node->precision = (int)precision;
        node->scale = (int)scale;
    }
}

static int connect_parameter(const json_t *json, const char *name) {
    const char *text = text_at(json_object_get(json, "connect.parameters"), name);
    int64_t number;
    return text && int64_parse(str_of(text), &number) && number == (int)number ? (int)number : 0;
}

/* Connect has decimals that Avro has not, such as those with a negative scale. */
static void parse_connect(struct parser *parser, const json_t *json, struct avro_node *node) {
    const char *name = text_at(json, "connect.name");
    if (name) node->connect_name = arena_strdup(parser->arena, name);
    if (!name || node->logical) return;
    node->precision = connect_parameter(json, "connect.decimal.precision");
    node->scale = connect_parameter(json, "scale");
}

/* AVRO_UNION for a name that is no kind's. */
static enum avro_kind kind_named(const char *name) {
    if (strcmp(name, "error") == 0) return AVRO_RECORD;
    enum avro_kind kind = AVRO_NULL;
    while (kind < AVRO_UNION && strcmp(kind_names[kind], name) != 0) kind++;
    return kind;
}

static const struct avro_node *parse_node(struct parser *parser, const json_t *json, const char *space, int depth) {
    const json_t *type = json_is_object(json) ? json_object_get(json, "type") : json;
    if (depth > AVRO_MAX_DEPTH) {
        error_set(parser->err, ERR_DATA, "its types nest more than %d deep", AVRO_MAX_DEPTH);
        return NULL;
    }
    if (type != json && !json_is_string(type)) return parse_node(parser, type, space, depth + 1);
    const char *name = json_string_value(type);
    if (!name && !json_is_array(type)) {
        error_set(parser->err, ERR_DATA, "a type is missing, or is not a name, an object or a list");
        return NULL;
    }
    enum avro_kind kind = name ? kind_named(name) : AVRO_UNION;
    if (name && (kind == AVRO_UNION || (kind > AVRO_STRING && type == json))) return look_up(parser, name, space);

    struct avro_node *node = ARENA_NEW(parser->arena, struct avro_node);
    node->kind = kind;
    node->is_empty = kind == AVRO_NULL;
    if (kind < AVRO_RECORD || kind > AVRO_FIXED)
        add_name(parser, &node->names, kind_names[kind], false);
    else if (!define(parser, json, node, &space))
        return NULL;
    bool good = kind == AVRO_RECORD  ? parse_record(parser, json, node, space, depth)
                : kind == AVRO_ENUM  ? parse_enum(parser, json, node)
                : kind == AVRO_FIXED ? parse_fixed(parser, json, node)
                                     : kind < AVRO_ARRAY || parse_children(parser, json, node, space, depth);
    parse_logical(json, node);
    parse_connect(parser, json, node);
    return good ? node : NULL;
}

const struct avro_node *avro_schema_parse(const json_t *bundle, struct arena *arena, struct error *err) {
    AUTO_JSON json_t *named = json_object();
    struct parser parser = {.arena = arena, .err = err, .named = named, .defaults_budget = DEFAULTS_BUDGET};
    for (size_t i = 0;; i++) {
        const struct avro_node *node = parse_node(&parser, json_array_get(bundle, i), "", 0);
        if (!node || i + 1 == json_array_size(bundle)) return node;
    }
}

void avro_json_release(json_t **json) { json_decref(*json); }

json_t *avro_file_bundle(struct str schema, struct error *err) {
    json_t *json = schema_json_parse(schema, err);
    return json ? mem_or_abort(json_pack("[o]", json)) : NULL;
}

static int append_json(const char *bytes, size_t length, void *out) {
    buffer_append(out, bytes, length);
    return 0;
}

void avro_bundle_append(struct buffer *out, const json_t *bundle) {
    json_dump_callback(bundle, append_json, out, JSON_COMPACT);
}

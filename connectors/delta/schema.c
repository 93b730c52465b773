#include "connectors/delta/schema.h"

#include "connectors/delta/json_members.h"
#include "connectors/delta/protocol.h"
#include "core/text/ddl.h"

#include <inttypes.h>
#include <strings.h>

enum naming { USERS, PHYSICAL, STORED, NAMINGS };

struct parsed {
    const struct type *types[NAMINGS];
    struct delta_nullability nullability;
};

struct parser {
    struct arena *arena, *scratch;
    struct delta_schema *schema;
    struct error *err;
};

static bool fail_as_damaged(const struct parser *parser, const char *path) {
    return error_set(parser->err, ERR_FATAL, "the table's schema is damaged%s%s%s", *path ? " at column '" : "", path,
                     *path ? "'" : "");
}

static const struct type *primitive_type(const struct parser *parser, const char *name) {
    static const struct {
        const char *name;
        enum type_id id;
    } plain[] = {
        {"string", TYPE_STRING},  {"long", TYPE_BIGINT},         {"integer", TYPE_INT},
        {"short", TYPE_SMALLINT}, {"byte", TYPE_TINYINT},        {"float", TYPE_FLOAT},
        {"double", TYPE_DOUBLE},  {"boolean", TYPE_BOOLEAN},     {"binary", TYPE_BINARY},
        {"date", TYPE_DATE},      {"timestamp", TYPE_TIMESTAMP}, {"timestamp_ntz", TYPE_TIMESTAMP_NTZ},
        {"void", TYPE_VOID},      {"null", TYPE_VOID},
    };
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (strcmp(name, plain[i].name) == 0) return type_of(plain[i].id);
    if (strncmp(name, "decimal", 7) != 0 && strncmp(name, "interval ", 9) != 0) return NULL;
    struct error ignored;
    return ddl_parse_type(snippet_of(name), parser->arena, &ignored);
}

static bool is_not_false(const struct parser *parser, struct str object, const char *name) {
    return !str_equal(json_member(parser->scratch, object, name), STR("false"));
}

static void note_rule(const struct parser *parser, struct str metadata, const char *path) {
    static const struct {
        const char *key, *rule;
    } rules[] = {
        {"delta.invariants", "an invariant"},
        {"delta.generationExpression", "a generation expression"},
        {"delta.identity.start", "an identity"},
        {"__CHAR_VARCHAR_TYPE_STRING", "a CHAR or VARCHAR length"},
    };
    for (size_t i = 0; i < COUNT_OF(rules) && !parser->schema->writer_rule; i++)
        if (json_member(parser->scratch, metadata, rules[i].key).length)
            parser->schema->writer_rule = arena_printf(parser->arena, "%s on column '%s'", rules[i].rule, path);
}

static bool map_names(const struct parser *parser, struct str metadata, const char *path, const char **names) {
    names[PHYSICAL] = names[STORED] = names[USERS];
    if (parser->schema->mapping == DELTA_UNMAPPED) return true;
    const char *physical = json_member_text(parser->scratch, metadata, "delta.columnMapping.physicalName");
    int64_t id = json_member_count(parser->scratch, metadata, "delta.columnMapping.id");
    bool by_id = parser->schema->mapping == DELTA_BY_ID;
    if (!physical || (by_id && id < 0))
        return error_set(parser->err, ERR_FATAL, "the table uses columnMapping, but column '%s' has no mapping", path);
    names[PHYSICAL] = arena_strdup(parser->arena, physical);
    names[STORED] = by_id ? arena_printf(parser->arena, "%" PRId64, id) : names[PHYSICAL];
    return true;
}

static bool parse_type(const struct parser *parser, struct str json, const char *path, int depth, struct parsed *out);

static bool parse_struct(const struct parser *parser, struct str json, const char *path, int depth,
                         struct parsed *out) {
    struct str list = json_member(parser->scratch, json, "fields");
    if (!json_is(list, JSON_ARRAY)) return fail_as_damaged(parser, path);
    size_t count = 0;
    for (struct str rest = list, key, field; json_next(parser->scratch, &rest, &key, &field);) count++;
    struct field *fields = ARENA_ARRAY(parser->scratch, struct field, NAMINGS * count);
    struct delta_nullability *children = ARENA_ARRAY(parser->arena, struct delta_nullability, count);
    struct str key, field;
    for (size_t i = 0; json_next(parser->scratch, &list, &key, &field); i++) {
        const char *name = json_member_text(parser->scratch, field, "name");
        if (!name) return fail_as_damaged(parser, path);
        const char *names[NAMINGS] = {arena_strdup(parser->arena, name)};
        const char *inner = depth ? arena_printf(parser->scratch, "%s.%s", path, name) : name;
        struct str metadata = json_member(parser->scratch, field, "metadata");
        struct parsed child = {0};
        if (!map_names(parser, metadata, inner, names) ||
            !parse_type(parser, json_member(parser->scratch, field, "type"), inner, depth + 1, &child))
            return false;
        note_rule(parser, metadata, inner);
        children[i] = (struct delta_nullability){is_not_false(parser, field, "nullable"), child.nullability.children};
        for (size_t n = 0; n < NAMINGS; n++) fields[n * count + i] = (struct field){names[n], child.types[n]};
    }
    for (size_t n = 0; n < NAMINGS; n++) out->types[n] = type_struct(parser->arena, &fields[n * count], count);
    out->nullability.children = children;
    return true;
}

static bool parse_collection(const struct parser *parser, struct str json, bool is_map, const char *path, int depth,
                             struct parsed *out) {
    struct parsed key = {0}, item = {0};
    if (is_map && !parse_type(parser, json_member(parser->scratch, json, "keyType"), path, depth + 1, &key))
        return false;
    if (!parse_type(parser, json_member(parser->scratch, json, is_map ? "valueType" : "elementType"), path, depth + 1,
                    &item))
        return false;
    item.nullability.nullable = is_not_false(parser, json, is_map ? "valueContainsNull" : "containsNull");
    const struct delta_nullability children[] = {is_map ? key.nullability : item.nullability, item.nullability};
    out->nullability.children = arena_copy(parser->arena, children, sizeof children);
    for (size_t n = 0; n < NAMINGS; n++)
        out->types[n] =
            is_map ? type_map(parser->arena, key.types[n], item.types[n]) : type_array(parser->arena, item.types[n]);
    return true;
}

static bool parse_type(const struct parser *parser, struct str json, const char *path, int depth, struct parsed *out) {
    const char *name;
    if (json_is(json, JSON_STRING)) {
        struct str text = json_string_text(parser->scratch, json);
        name = arena_strndup(parser->scratch, text.data, text.length);
        out->types[USERS] = out->types[PHYSICAL] = out->types[STORED] = primitive_type(parser, name);
        if (out->types[USERS]) return true;
    } else {
        name = json_member_text(parser->scratch, json, "type");
        if (!name) return fail_as_damaged(parser, path);
        if (depth > DDL_MAX_DEPTH)
            return error_set(parser->err, ERR_FATAL, "a column is nested more than %d deep, which weir cannot read",
                             DDL_MAX_DEPTH);
        if (strcmp(name, "struct") == 0) return parse_struct(parser, json, path, depth, out);
        if (strcmp(name, "array") == 0 || strcmp(name, "map") == 0)
            return parse_collection(parser, json, *name == 'm', path, depth, out);
        if (strcmp(name, "udt") == 0)
            return parse_type(parser, json_member(parser->scratch, json, "sqlType"), path, depth + 1, out);
    }
    return error_set(parser->err, ERR_FATAL, "column '%s' has the type %s%s, which weir cannot read", path, name,
                     strcmp(name, "variant") == 0 ? " (the feature 'variantType')" : "");
}

static bool choose_mapping(const struct delta_protocol *protocol, const struct delta_metadata *metadata,
                           enum delta_mapping *mapping, struct error *err) {
    const char *mode = delta_map_get(metadata->configuration, "delta.columnMapping.mode");
    if (!mode || !delta_has_feature(protocol, "columnMapping") || strcasecmp(mode, "none") == 0) return true;
    *mapping = strcasecmp(mode, "id") == 0 ? DELTA_BY_ID : DELTA_BY_NAME;
    return *mapping == DELTA_BY_ID || strcasecmp(mode, "name") == 0 ||
           error_set(err, ERR_FATAL, "the table uses columnMapping in the mode '%s', which weir cannot read", mode);
}

static bool find_partition_columns(const struct parser *parser, struct delta_names names) {
    struct delta_schema *schema = parser->schema;
    size_t *columns = ARENA_ARRAY(parser->arena, size_t, names.count);
    bool *in_files = ARENA_ARRAY(parser->arena, bool, schema->type->field_count);
    for (size_t i = 0; i < schema->type->field_count; i++) in_files[i] = true;
    for (size_t i = 0; i < names.count; i++) {
        int at = type_find_field(schema->type, names.items[i]);
        if (at < 0 || !in_files[at] || type_is_nested(schema->type->fields[at].type))
            return error_set(parser->err, ERR_FATAL, "the table's schema does not suit its partition column '%s'",
                             names.items[i]);
        columns[i] = (size_t)at;
        in_files[at] = false;
    }
    schema->partition_columns = columns;
    schema->partition_count = names.count;
    schema->in_files = in_files;
    return true;
}

static bool parse_schema(const struct parser *parser, const struct delta_metadata *metadata) {
    struct delta_schema *schema = parser->schema;
    if (metadata->provider && strcasecmp(metadata->provider, "parquet") != 0)
        return error_set(parser->err, ERR_FATAL, "the table's files have the format '%s', and weir reads only Parquet",
                         metadata->provider);
    struct str json;
    struct parsed root = {0};
    if (!metadata->schema) return error_set(parser->err, ERR_FATAL, "the table has no schema");
    if (!json_parse(parser->scratch, str_of(metadata->schema), &json)) return fail_as_damaged(parser, "");
    if (!parse_struct(parser, json, "", 0, &root)) return false;
    ASSERT(root.types[USERS]);
    schema->type = root.types[USERS];
    schema->physical = root.types[PHYSICAL];
    schema->stored = root.types[STORED];
    schema->nullability = root.nullability;
    return find_partition_columns(parser, metadata->partition_columns);
}

const struct delta_schema *delta_schema_parse(const struct delta_protocol *protocol,
                                              const struct delta_metadata *metadata, struct arena *arena,
                                              struct error *err) {
    AUTO_ARENA struct arena *scratch = arena_new();
    struct parser parser = {arena, scratch, ARENA_NEW(arena, struct delta_schema), err};
    bool parsed = choose_mapping(protocol, metadata, &parser.schema->mapping, err) && parse_schema(&parser, metadata);
    return parsed ? parser.schema : NULL;
}

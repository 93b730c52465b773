#include "connectors/delta/schema.h"

#include "config/options.h"
#include "connectors/common/lake/columns.h"
#include "connectors/delta/declared_rules.h"
#include "connectors/delta/format.h"
#include "connectors/delta/protocol.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"

#include <jansson.h>
#include <strings.h>

#define DEFAULT_STATS_COLUMNS 32

struct parser {
    struct arena *arena, *scratch;
    struct lake_schema *schema;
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
    if (text_starts_with(name, "char(") || text_starts_with(name, "varchar(")) return type_of(TYPE_STRING);
    if (strncmp(name, "decimal", 7) != 0 && strncmp(name, "interval ", 9) != 0) return NULL;
    struct error ignored;
    return ddl_parse_type(snippet_of(name), parser->arena, &ignored);
}

static bool map_field(const struct parser *parser, const json_t *metadata, const char *path, struct field *field) {
    if (parser->schema->mapping == MAPPING_NONE) return true;
    const char *physical = json_string_value(json_object_get(metadata, "delta.columnMapping.physicalName"));
    const json_t *number = json_object_get(metadata, "delta.columnMapping.id");
    double id = json_is_number(number) ? json_number_value(number) : -1;
    bool has_id = id >= 0 && id <= INT32_MAX;
    if (!physical || (parser->schema->mapping == MAPPING_BY_ID && !has_id))
        return error_set(parser->err, ERR_FATAL, "the table uses columnMapping, but column '%s' has no mapping", path);
    field->physical_name = arena_strdup(parser->arena, physical);
    field->id = has_id ? (int32_t)id : 0;
    return true;
}

static bool parse_type(const struct parser *parser, const json_t *json, const char *path, int depth,
                       const struct type **type);

static bool parse_struct(const struct parser *parser, const json_t *json, const char *path, int depth,
                         const struct type **type) {
    const json_t *list = json_object_get(json, "fields");
    if (!json_is_array(list)) return fail_as_damaged(parser, path);
    struct field *fields = ARENA_ARRAY(parser->scratch, struct field, json_array_size(list));
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *field = json_array_get(list, i), *metadata = json_object_get(field, "metadata");
        const char *name = json_string_value(json_object_get(field, "name"));
        if (!name) return fail_as_damaged(parser, path);
        const char *inner = depth ? arena_printf(parser->scratch, "%s.%s", path, name) : name;
        fields[i].name = arena_strdup(parser->arena, name);
        fields[i].not_null = json_is_false(json_object_get(field, "nullable"));
        if (!map_field(parser, metadata, inner, &fields[i]) ||
            !parse_type(parser, json_object_get(field, "type"), inner, depth + 1, &fields[i].type))
            return false;
    }
    *type = type_struct(parser->arena, fields, json_array_size(list));
    return true;
}

static bool parse_collection(const struct parser *parser, const json_t *json, bool is_map, const char *path, int depth,
                             const struct type **type) {
    const struct type *key = NULL, *item = NULL;
    if ((is_map && !parse_type(parser, json_object_get(json, "keyType"), path, depth + 1, &key)) ||
        !parse_type(parser, json_object_get(json, is_map ? "valueType" : "elementType"), path, depth + 1, &item))
        return false;
    *type = is_map ? type_map(parser->arena, key, item) : type_array(parser->arena, item);
    struct field *fields = (struct field *)(*type)->fields; /* Nothing else has the new type yet. */
    fields[is_map].not_null = json_is_false(json_object_get(json, is_map ? "valueContainsNull" : "containsNull"));
    return true;
}

static bool parse_type(const struct parser *parser, const json_t *json, const char *path, int depth,
                       const struct type **type) {
    const char *name = json_string_value(json);
    if (name) {
        *type = primitive_type(parser, name);
        if (*type) return true;
    } else {
        name = json_string_value(json_object_get(json, "type"));
        if (!name) return fail_as_damaged(parser, path);
        if (depth > DDL_MAX_DEPTH)
            return error_set(parser->err, ERR_FATAL, "a column is nested more than %d deep, which weir cannot read",
                             DDL_MAX_DEPTH);
        if (strcmp(name, "struct") == 0) return parse_struct(parser, json, path, depth, type);
        if (strcmp(name, "array") == 0 || strcmp(name, "map") == 0)
            return parse_collection(parser, json, *name == 'm', path, depth, type);
        if (strcmp(name, "udt") == 0)
            return parse_type(parser, json_object_get(json, "sqlType"), path, depth + 1, type);
    }
    return error_set(parser->err, ERR_FATAL, "column '%s' has the type %s%s, which weir cannot read", path, name,
                     strcmp(name, "variant") == 0 ? " (the feature 'variantType')" : "");
}

static bool choose_mapping(const struct delta_protocol *protocol, const struct delta_metadata *metadata,
                           enum column_mapping *mapping, struct error *err) {
    const char *mode = string_map_get(metadata->configuration, DELTA_MAPPING_MODE);
    if (!mode || !delta_has_feature(protocol, "columnMapping") || strcasecmp(mode, "none") == 0) return true;
    *mapping = strcasecmp(mode, "id") == 0 ? MAPPING_BY_ID : MAPPING_BY_NAME;
    return *mapping == MAPPING_BY_ID || strcasecmp(mode, "name") == 0 ||
           error_set(err, ERR_FATAL, "the table uses columnMapping in the mode '%s', which weir cannot read", mode);
}

static bool find_partition_columns(const struct parser *parser, struct delta_names names) {
    struct lake_schema *schema = parser->schema;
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
    if (metadata->provider && strcasecmp(metadata->provider, "parquet") != 0)
        return error_set(parser->err, ERR_FATAL, "the table's files have the format '%s', and weir reads only Parquet",
                         metadata->provider);
    if (!metadata->schema) return error_set(parser->err, ERR_FATAL, "the table has no schema");
    /* An identity needs every digit. Without one, users' metadata may hold whole numbers beyond 64 bits. */
    size_t numbers = strstr(metadata->schema, "\"delta.identity.") ? 0 : JSON_DECODE_INT_AS_REAL;
    json_auto_t *json = json_loads(json_repaired(parser->scratch, metadata->schema), JSON_ALLOW_NUL | numbers, NULL);
    const struct type *type = NULL;
    if (!parse_struct(parser, json, "", 0, &type) || !type) return false;
    parser->schema->type = type;
    parser->schema->rules = delta_rules_read(json, type, metadata->configuration, parser->arena);
    return find_partition_columns(parser, metadata->partition_columns);
}

/* How the table wants to be written */

static const char *copy_property(const struct delta_metadata *metadata, const char *key, struct arena *arena) {
    const char *value = string_map_get(metadata->configuration, key);
    return value ? arena_strdup(arena, value) : NULL;
}

/* The protocol lets a writer that lacks the codec use another. */
static enum parquet_codec codec_of(const struct delta_metadata *metadata) {
    static const struct {
        const char *name;
        enum parquet_codec codec;
    } codecs[] = {{"zstd", PARQUET_ZSTD},
                  {"gzip", PARQUET_GZIP},
                  {"lz4", PARQUET_LZ4_RAW},
                  {"lz4_raw", PARQUET_LZ4_RAW},
                  {"uncompressed", PARQUET_UNCOMPRESSED},
                  {"none", PARQUET_UNCOMPRESSED}};
    const char *name = string_map_get(metadata->configuration, "delta.parquet.compression.codec");
    for (size_t i = 0; name && i < COUNT_OF(codecs); i++)
        if (strcasecmp(name, codecs[i].name) == 0) return codecs[i].codec;
    return PARQUET_SNAPPY;
}

/* A name that the table lacks chooses nothing. */
static void choose_stats_columns(const struct parser *parser, const char *list) {
    struct lake_schema *schema = parser->schema;
    struct snippet_list names = snippet_split(snippet_of(list), parser->scratch);
    struct lake_path *paths = ARENA_ARRAY(parser->arena, struct lake_path, names.count + 1);
    for (size_t i = 0; i < names.count; i++) {
        struct lake_columns found = {0};
        struct error ignored;
        if (!lake_columns_parse(schema->type, names.items[i].text, parser->scratch, &found, &ignored)) continue;
        const char **path = ARENA_ARRAY(parser->arena, const char *, found.items->depth);
        const struct type *type = schema->type;
        for (size_t level = 0; level < found.items->depth; type = type->fields[found.items->places[level++]].type)
            path[level] = field_physical_name(&type->fields[found.items->places[level]]);
        paths[schema->stats_path_count++] = (struct lake_path){path, found.items->depth};
    }
    schema->stats_paths = paths;
}

static void read_settings(const struct parser *parser, const struct delta_protocol *protocol,
                          const struct delta_metadata *metadata) {
    struct lake_schema *schema = parser->schema;
    int64_t indexed = delta_property_number(metadata, "delta.dataSkippingNumIndexedCols", DEFAULT_STATS_COLUMNS);
    const char *chosen = string_map_get(metadata->configuration, "delta.dataSkippingStatsColumns");
    schema->stats_columns = indexed < 0 ? SIZE_MAX : (size_t)indexed;
    if (chosen) choose_stats_columns(parser, chosen);
    schema->codec = codec_of(metadata);
    schema->writes_vectors =
        delta_has_feature(protocol, "deletionVectors") && delta_property_flag(metadata, DELTA_DELETION_VECTORS, false);
    if (!delta_has_feature(protocol, "rowTracking") || !delta_property_flag(metadata, DELTA_ROW_TRACKING, false))
        return;
    schema->row_id_name = copy_property(metadata, DELTA_ROW_ID_COLUMN, parser->arena);
    schema->row_version_name = copy_property(metadata, DELTA_ROW_VERSION_COLUMN, parser->arena);
}

const struct lake_schema *delta_schema_parse(const struct delta_protocol *protocol,
                                             const struct delta_metadata *metadata, struct arena *arena,
                                             struct error *err) {
    AUTO_ARENA struct arena *scratch = arena_new();
    struct parser parser = {arena, scratch, ARENA_NEW(arena, struct lake_schema), err};
    parser.schema->format = &delta_format;
    if (!choose_mapping(protocol, metadata, &parser.schema->mapping, err) || !parse_schema(&parser, metadata))
        return NULL;
    read_settings(&parser, protocol, metadata);
    return parser.schema;
}

bool delta_type_widens(const struct type *from, const struct type *to) {
    if (from->id == TYPE_VOID || type_equal(from, to)) return true;
    if (to->id == TYPE_DECIMAL && from->id == TYPE_DECIMAL)
        return to->scale >= from->scale && to->precision - to->scale >= from->precision - from->scale;
    if (!type_is_integer(from))
        return (from->id == TYPE_FLOAT && to->id == TYPE_DOUBLE) ||
               (from->id == TYPE_DATE && to->id == TYPE_TIMESTAMP_NTZ);
    if (to->id == TYPE_DECIMAL) return to->precision - to->scale >= (from->id == TYPE_BIGINT ? 20 : 10);
    return type_is_integer(to) ? to->id > from->id : to->id == TYPE_DOUBLE && from->id != TYPE_BIGINT;
}

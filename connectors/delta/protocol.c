#include "connectors/delta/protocol.h"

#include "core/text/number_text.h"
#include "core/time/interval_text.h"

#include <inttypes.h>
#include <strings.h>

#define DEFAULT_RETENTION_MS (7 * US_PER_DAY / US_PER_MS)

#define ICEBERG_OFF(property)                                                                                          \
    .used_when = property, .remedy = "turn it off with ALTER TABLE ... SET TBLPROPERTIES ('" property                  \
                                     "' = 'false', 'delta.universalFormat.enabledFormats' = '')"
#define COLLATIONS_OFF                                                                                                 \
    .used_by = "\"__COLLATIONS\"",                                                                                     \
    .remedy = "give its columns the collation UTF8_BINARY with ALTER TABLE ... ALTER COLUMN"

/*
 * The features with which weir can read a table, and write to it. Any other is refused. A feature that is listed may
 * be unused: schema.c finds the rules and types that are in use.
 */
static const struct feature {
    const char *name;
    int64_t implied_from; /* The writer version that implies it, or 0. */
    /* With a remedy, weir writes only while the feature is unused: this property is off, or the schema lacks this key.
     */
    const char *used_when, *used_by, *remedy;
} features[] = {
    {"appendOnly", 2},
    {"invariants", 2},
    {"checkConstraints", 3},
    {"changeDataFeed", 4},
    {"generatedColumns", 4},
    {"columnMapping", 5},
    {"identityColumns", 6},
    {"allowColumnDefaults"},
    {"checkpointProtection"},
    {"clustering"},
    {"deletionVectors"},
    {"domainMetadata"},
    {"inCommitTimestamp"},
    {"rowTracking"},
    {"timestampNtz"},
    {"typeWidening"},
    {"typeWidening-preview"},
    {"v2Checkpoint"},
    {"vacuumProtocolCheck"},
    {"variantShredding"},
    {"variantShredding-preview"},
    {"variantType"},
    {"variantType-preview"},
    {"collations", COLLATIONS_OFF},
    {"collations-preview", COLLATIONS_OFF},
    {"icebergCompatV1", ICEBERG_OFF("delta.enableIcebergCompatV1")},
    {"icebergCompatV2", ICEBERG_OFF("delta.enableIcebergCompatV2")},
    {"icebergCompatV3", ICEBERG_OFF("delta.enableIcebergCompatV3")},
};

/* Those of the others that Delta's DROP FEATURE removes. It cannot remove every feature. */
static const char *const droppable[] = {"coordinatedCommits-preview", "materializePartitionColumns",
                                        "redirectReaderWriter-preview", "redirectWriterOnly-preview"};

static const struct feature *find_feature(const char *name) {
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (strcmp(features[i].name, name) == 0) return &features[i];
    return NULL;
}

bool delta_has_feature(const struct delta_protocol *protocol, const char *name) {
    if (delta_names_have(protocol->writer_features, name) || delta_names_have(protocol->reader_features, name))
        return true;
    if (protocol->reader_version == 2 && strcmp(name, "columnMapping") == 0) return true;
    const struct feature *feature = find_feature(name);
    return feature && feature->implied_from && protocol->writer_version >= feature->implied_from &&
           protocol->writer_version < DELTA_FEATURES_WRITER;
}

struct delta_names delta_features_of(const struct delta_protocol *protocol, struct arena *arena) {
    const char **names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < protocol->writer_features.count; i++)
        ARENA_PUSH(arena, names, count, protocol->writer_features.items[i]);
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (delta_has_feature(protocol, features[i].name) &&
            !delta_names_have(protocol->writer_features, features[i].name))
            ARENA_PUSH(arena, names, count, features[i].name);
    return (struct delta_names){names, count};
}

static bool refuse_feature(const char *name, const char *verb, struct error *err) {
    if (delta_names_have((struct delta_names){droppable, COUNT_OF(droppable)}, name))
        return error_set(err, ERR_FATAL,
                         "the table needs the feature '%s', which weir cannot %s; remove it with ALTER TABLE ... DROP "
                         "FEATURE `%s`, or copy the rows to a table without it",
                         name, verb, name);
    bool has_catalog = strcmp(name, "catalogManaged") == 0 || strcmp(name, "catalogOwned-preview") == 0;
    return error_set(err, ERR_FATAL,
                     "the table needs the feature '%s', which weir cannot %s%s; copy the rows to a table without it",
                     name, verb, has_catalog ? ": its catalog, and not its folder, says what is committed" : "");
}

bool delta_check_readable(const struct delta_protocol *protocol, struct error *err) {
    if (protocol->reader_version > DELTA_FEATURES_READER)
        return error_set(err, ERR_FATAL, "the table needs Delta's reader version %" PRId64 ", and weir has version %d",
                         protocol->reader_version, DELTA_FEATURES_READER);
    for (size_t i = 0; i < protocol->reader_features.count; i++)
        if (!find_feature(protocol->reader_features.items[i]))
            return refuse_feature(protocol->reader_features.items[i], "read", err);
    return true;
}

static bool is_in_use(const struct feature *feature, const struct delta_metadata *metadata) {
    if (feature->used_when) return delta_property_flag(metadata, feature->used_when, false);
    return feature->used_by && metadata->schema && strstr(metadata->schema, feature->used_by);
}

/* A manifest's readers see whole files under their own column names. Spark refuses the same. */
static bool check_manifests(const struct delta_protocol *protocol, const struct delta_metadata *metadata,
                            struct error *err) {
    const char *mode = string_map_get(metadata->configuration, DELTA_MAPPING_MODE);
    bool is_mapped = mode && strcasecmp(mode, "none") != 0 && delta_has_feature(protocol, "columnMapping");
    if (!delta_property_flag(metadata, DELTA_MANIFESTS, false) ||
        (!is_mapped && !delta_property_flag(metadata, "delta.enableDeletionVectors", false)))
        return true;
    return error_set(err, ERR_FATAL, "a table with %s cannot have manifests; set " DELTA_MANIFESTS " to false",
                     is_mapped ? "column mapping" : "deletion vectors");
}

bool delta_check_definition(const struct delta_protocol *protocol, const struct delta_metadata *metadata,
                            struct error *err) {
    if (protocol->writer_version > DELTA_FEATURES_WRITER)
        return error_set(err, ERR_FATAL, "the table needs Delta's writer version %" PRId64 ", and weir has version %d",
                         protocol->writer_version, DELTA_FEATURES_WRITER);
    for (size_t i = 0; i < protocol->writer_features.count; i++) {
        const char *name = protocol->writer_features.items[i];
        const struct feature *feature = find_feature(name);
        if (!feature) return refuse_feature(name, "write with", err);
        if (is_in_use(feature, metadata))
            return error_set(err, ERR_FATAL,
                             "the table uses the feature '%s', which weir cannot write with; %s, or write to another "
                             "table",
                             name, feature->remedy);
    }
    return check_manifests(protocol, metadata, err);
}

bool delta_check_writable(const struct delta_snapshot *snapshot, struct error *err) {
    return delta_check_definition(snapshot->protocol, snapshot->metadata, err);
}

bool delta_has_in_commit_times(const struct delta_protocol *protocol, const struct delta_metadata *metadata) {
    return delta_has_feature(protocol, "inCommitTimestamp") &&
           delta_property_flag(metadata, DELTA_IN_COMMIT_TIMES, false);
}

bool delta_property_flag(const struct delta_metadata *metadata, const char *key, bool fallback) {
    const char *value = string_map_get(metadata->configuration, key);
    return value ? strcasecmp(value, "true") == 0 : fallback;
}

void delta_property_set(struct string_map *properties, const char *key, const char *value, struct arena *arena) {
    struct string_map old = *properties;
    struct string_pair *items = ARENA_ARRAY(arena, struct string_pair, old.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < old.count; i++)
        if (strcmp(old.items[i].key, key) != 0) items[count++] = old.items[i];
    if (value) items[count++] = (struct string_pair){key, value};
    *properties = (struct string_map){items, count};
}

int64_t delta_property_number(const struct delta_metadata *metadata, const char *key, int64_t fallback) {
    const char *text = string_map_get(metadata->configuration, key);
    int64_t number;
    return text && int64_parse(str_of(text), &number) ? number : fallback;
}

int64_t delta_property_ms(const struct delta_metadata *metadata, const char *key, int64_t fallback_ms) {
    const char *value = string_map_get(metadata->configuration, key);
    if (!value) return fallback_ms;
    struct error ignored;
    int64_t us;
    return duration_parse(str_of(value), (struct pos){0}, &us, &ignored) && us >= 0 ? us / US_PER_MS : INT64_MAX;
}

int64_t delta_retention_ms(const struct delta_metadata *metadata) {
    return delta_property_ms(metadata, "delta.deletedFileRetentionDuration", DEFAULT_RETENTION_MS);
}

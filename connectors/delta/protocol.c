#include "connectors/delta/protocol.h"

#include "core/text/number_text.h"
#include "core/time/interval_text.h"

#include <inttypes.h>
#include <strings.h>

#define DEFAULT_RETENTION_MS (7 * US_PER_DAY / US_PER_MS)

/*
 * The features that weir can read. A listed feature may be unused: schema.c finds the rules and types that are in use.
 */
static const struct feature {
    const char *name;
    int64_t implied_from; /* The writer version that implies it, or 0. */
    bool writable;
} features[] = {
    {"appendOnly", 2, true},          {"invariants", 2, true},          {"checkConstraints", 3, true},
    {"changeDataFeed", 4, true},      {"generatedColumns", 4, true},    {"columnMapping", 5, true},
    {"identityColumns", 6, true},     {"deletionVectors", 0, true},     {"timestampNtz", 0, true},
    {"domainMetadata", 0, true},      {"v2Checkpoint", 0, true},        {"vacuumProtocolCheck", 0, true},
    {"variantType", 0, true},         {"variantType-preview", 0, true}, {"variantShredding"},
    {"variantShredding-preview"},     {"typeWidening", 0, true},        {"typeWidening-preview", 0, true},
    {"allowColumnDefaults", 0, true}, {"clustering", 0, true},
};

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

bool delta_check_readable(const struct delta_protocol *protocol, struct error *err) {
    if (protocol->reader_version > DELTA_FEATURES_READER)
        return error_set(err, ERR_FATAL, "the table needs Delta's reader version %" PRId64 ", and weir has version %d",
                         protocol->reader_version, DELTA_FEATURES_READER);
    for (size_t i = 0; i < protocol->reader_features.count; i++)
        if (!find_feature(protocol->reader_features.items[i]))
            return error_set(err, ERR_FATAL,
                             "the table needs the feature '%s', which weir cannot read; drop the feature, or copy the "
                             "rows to a table without it",
                             protocol->reader_features.items[i]);
    return true;
}

static bool refuse_writing(const char *what, const char *name, struct error *err) {
    return error_set(err, ERR_FATAL, "weir cannot write to a table with %s '%s'; drop that, or write to another table",
                     what, name);
}

bool delta_check_writable(const struct delta_snapshot *snapshot, struct error *err) {
    const struct delta_protocol *protocol = snapshot->protocol;
    if (protocol->writer_version > DELTA_FEATURES_WRITER)
        return error_set(err, ERR_FATAL, "the table needs Delta's writer version %" PRId64 ", and weir has version %d",
                         protocol->writer_version, DELTA_FEATURES_WRITER);
    for (size_t i = 0; i < protocol->writer_features.count; i++) {
        const char *name = protocol->writer_features.items[i];
        const struct feature *feature = find_feature(name);
        if (!feature || !feature->writable) return refuse_writing("the feature", name, err);
    }
    return true;
}

bool delta_property_flag(const struct delta_metadata *metadata, const char *key, bool fallback) {
    const char *value = string_map_get(metadata->configuration, key);
    return value ? strcasecmp(value, "true") == 0 : fallback;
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

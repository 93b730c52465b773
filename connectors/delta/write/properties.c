#include "connectors/delta/write/properties.h"

#include "connectors/common/lake/columns.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/log_cleaning.h"
#include "connectors/delta/write/upkeep.h"
#include "core/text/number_text.h"
#include "core/text/suggest.h"
#include "core/text/utf8.h"
#include "core/time/interval_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#define CHOICES(...)                                                                                                   \
    CHOICE, .choices = (const char *const[]) { __VA_ARGS__, NULL }
#define FLAG CHOICES("false", "true")
#define FEATURE(name)                                                                                                  \
    { DELTA_FEATURE_PREFIX name, CHOICE, .choices = supported, .feature = name }

static const char *const supported[] = {"supported", NULL};

static const struct property {
    const char *key;
    enum { TEXT, CHOICE, NUMBER, DURATION } kind;
    const char *const *choices;
    const char *feature; /* Needed by any value but the first of several choices. */
    int64_t least;
    /* Spark's open-source Delta refuses the key, or a choice from this place on. */
    bool is_databricks_key;
    size_t first_databricks_choice;
} known[] = {
    {"delta.appendOnly", FLAG, .feature = "appendOnly"},
    {"delta.autoOptimize.autoCompact", CHOICES("false", "true", "auto", "legacy"), .first_databricks_choice = 2},
    {"delta.autoOptimize.optimizeWrite", FLAG},
    {"delta.checkpoint.writeStatsAsJson", FLAG},
    {"delta.checkpoint.writeStatsAsStruct", FLAG},
    {"delta.checkpointInterval", NUMBER, .least = 1},
    {"delta.checkpointPolicy", CHOICES("classic", "v2"), .feature = "v2Checkpoint"},
    {"delta.checkpointRetentionDuration", DURATION},
    {DELTA_MAPPING_MODE, CHOICES("none", "name", "id"), .feature = "columnMapping"},
    {"delta.compatibility.symlinkFormatManifest.enabled", FLAG},
    {"delta.dataSkippingNumIndexedCols", NUMBER, .least = -1},
    {"delta.dataSkippingStatsColumns", TEXT},
    {"delta.deletedFileRetentionDuration", DURATION},
    {DELTA_CHANGE_FEED, FLAG, .feature = "changeDataFeed"},
    {DELTA_DELETION_VECTORS, FLAG, .feature = "deletionVectors"},
    {"delta.enableExpiredLogCleanup", FLAG},
    {"delta.enableInCommitTimestamps", FLAG, .feature = "inCommitTimestamp"},
    {DELTA_ROW_TRACKING, FLAG, .feature = "rowTracking"},
    {"delta.enableTypeWidening", FLAG, .feature = "typeWidening"},
    {"delta.isolationLevel", CHOICES("Serializable", "WriteSerializable"), .first_databricks_choice = 1},
    {"delta.logRetentionDuration", DURATION},
    {"delta.parquet.compression.codec", CHOICES("snappy", "zstd", "gzip", "lz4_raw", "uncompressed", "none"),
     .is_databricks_key = true},
    {"delta.randomizeFilePrefixes", FLAG},
    {"delta.randomPrefixLength", NUMBER, .least = 1},
    {"delta.setTransactionRetentionDuration", DURATION},
    {"delta.targetFileSize", TEXT, .is_databricks_key = true},
    {"delta.tuneFileSizesForRewrites", FLAG, .is_databricks_key = true},
    {DELTA_AUTO_VACUUM, FLAG},
    FEATURE("allowColumnDefaults"),
    FEATURE("appendOnly"),
    FEATURE("changeDataFeed"),
    FEATURE("checkConstraints"),
    FEATURE("columnMapping"),
    FEATURE("deletionVectors"),
    FEATURE("domainMetadata"),
    FEATURE("generatedColumns"),
    FEATURE("identityColumns"),
    FEATURE("inCommitTimestamp"),
    FEATURE("invariants"),
    FEATURE("rowTracking"),
    FEATURE("timestampNtz"),
    FEATURE("typeWidening"),
    FEATURE("v2Checkpoint"),
    FEATURE("vacuumProtocolCheck"),
};

static const struct property *find(const char *key) {
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcasecmp(known[i].key, key) == 0) return &known[i];
    return NULL;
}

static bool starts_with(const char *key, const char *prefix) { return strncasecmp(key, prefix, strlen(prefix)) == 0; }

/* One number and one unit, since delta-rs reads no more. */
static const char *interval_text(int64_t us, struct arena *arena) {
    static const struct {
        const char *name;
        int64_t us;
    } units[] = {{"days", US_PER_DAY},       {"hours", US_PER_HOUR},      {"minutes", US_PER_MINUTE},
                 {"seconds", US_PER_SECOND}, {"milliseconds", US_PER_MS}, {"microseconds", 1}};
    size_t i = 0;
    while (us % units[i].us) i++;
    return arena_printf(arena, "interval %" PRId64 " %s", us / units[i].us, units[i].name);
}

/* NULL when the value does not suit, with what would in `wanted`. */
static const char *normal_value(const struct property *property, const char *value, struct buffer *wanted) {
    int64_t number;
    struct error ignored;
    switch (property->kind) {
    case TEXT: return value;
    case NUMBER:
        buffer_printf(wanted, "a whole number from %" PRId64 " on", property->least);
        return int64_parse(str_of(value), &number) && number >= property->least && number <= INT32_MAX
                   ? arena_printf(wanted->arena, "%" PRId64, number)
                   : NULL;
    case DURATION:
        buffer_append_text(wanted, "a duration such as '7 days'");
        return duration_parse(str_of(value), (struct pos){0}, &number, &ignored) && number >= 0
                   ? interval_text(number, wanted->arena)
                   : NULL;
    default:
        for (const char *const *choice = property->choices; *choice; choice++) {
            if (strcasecmp(*choice, value) == 0) return *choice;
            buffer_printf(wanted, "%s%s", !wanted->length ? "" : choice[1] ? ", " : " or ", *choice);
        }
        return NULL;
    }
}

static bool refuse_unknown(const char *key, struct error *err) {
    struct suggestion suggestion = {.wanted = key};
    for (size_t i = 0; i < COUNT_OF(known); i++) suggestion_offer(&suggestion, known[i].key);
    if (starts_with(key, "delta.min"))
        return error_set(err, ERR_CONFIG, "weir chooses the lowest %s that the table's features allow; leave it out",
                         key);
    return error_set(err, ERR_CONFIG, "weir cannot set the table property '%s'%s", key,
                     suggestion.best ? suggestion_hint(&suggestion) : "; leave it out, or create the table in Spark");
}

static bool normalize_key(const char **key, struct arena *arena, struct error *err) {
    if (starts_with(*key, DELTA_CONSTRAINT_PREFIX)) {
        char *lower = arena_strdup(arena, *key);
        for (char *at = lower; *at; at++) *at = (char)tolower((unsigned char)*at); /* Spark drops one by that name. */
        *key = lower;
        return true;
    }
    const struct property *found = find(*key);
    if (found) *key = found->key;
    if (found || starts_with(*key, "delta.")) return found || refuse_unknown(*key, err);
    const char *prefixed = arena_printf(arena, "delta.%s", *key);
    found = find(prefixed);
    if (!found && !starts_with(prefixed, DELTA_CONSTRAINT_PREFIX)) return true;
    return error_set(err, ERR_CONFIG, "the table property '%s' would have no effect; its name is '%s'", *key,
                     found ? found->key : prefixed);
}

bool delta_property_find(const struct delta_metadata *metadata, const char **key, struct arena *arena,
                         struct error *err) {
    bool is_there = string_map_get(metadata->configuration, *key);
    if (is_there && starts_with(*key, "delta.") && !starts_with(*key, DELTA_CONSTRAINT_PREFIX) && !find(*key))
        return error_set(err, ERR_CONFIG, "weir does not know what depends on the table property '%s', so it stays",
                         *key);
    return is_there || normalize_key(key, arena, err);
}

bool delta_property_needs_databricks(struct string_pair property) {
    const struct property *found = find(property.key);
    if (!found || !found->first_databricks_choice) return found && found->is_databricks_key;
    for (size_t i = 0; i < found->first_databricks_choice; i++)
        if (strcmp(found->choices[i], property.value) == 0) return false;
    return true;
}

bool delta_property_normalize(struct string_pair *property, struct arena *arena, struct error *err) {
    if (!utf8_is_valid(str_of(property->key)) || !utf8_is_valid(str_of(property->value)))
        return error_set(err, ERR_CONFIG, "a table property must be valid UTF-8");
    if (!normalize_key(&property->key, arena, err)) return false;
    const struct property *found = find(property->key);
    if (!found) return true;
    struct buffer wanted = {.arena = arena};
    const char *value = normal_value(found, property->value, &wanted);
    if (!value)
        return error_set(err, ERR_CONFIG, "%s must be %s, not '%s'", found->key, buffer_text(&wanted), property->value);
    *property = (struct string_pair){found->key, value};
    return true;
}

static bool check_stats_columns(const struct delta_metadata *metadata, const struct type *table, const char *names,
                                struct arena *arena, struct error *err) {
    struct lake_columns columns = {0};
    if (!lake_columns_parse(table, names, arena, &columns, err)) return false;
    for (size_t i = 0; i < columns.count; i++)
        if (delta_names_have(metadata->partition_columns, table->fields[columns.items[i].places[0]].name))
            return error_set(err, ERR_FATAL, "'%s' is a partition column, which Spark refuses here; leave it out",
                             columns.items[i].name);
    return true;
}

bool delta_check_properties(const struct delta_metadata *metadata, const struct type *columns, struct error *err) {
    int64_t log_ms = delta_log_retention_ms(metadata), files_ms = delta_retention_ms(metadata);
    if (log_ms < files_ms)
        return error_set(err, ERR_FATAL,
                         "delta.logRetentionDuration (%s) is shorter than delta.deletedFileRetentionDuration (%s), "
                         "which Spark refuses; lengthen the first, or shorten the second",
                         duration_text(log_ms * US_PER_MS).text, duration_text(files_ms * US_PER_MS).text);
    AUTO_ARENA struct arena *arena = arena_new();
    const char *chosen = string_map_get(metadata->configuration, "delta.dataSkippingStatsColumns");
    if (!chosen || !*chosen || check_stats_columns(metadata, columns, chosen, arena, err)) return true;
    err->kind = ERR_FATAL;
    err->pos = (struct pos){0};
    return error_prefix(err, "delta.dataSkippingStatsColumns");
}

const char *delta_property_feature(struct string_pair property) {
    if (starts_with(property.key, DELTA_CONSTRAINT_PREFIX)) return "checkConstraints";
    const struct property *found = find(property.key);
    if (!found || !found->feature) return NULL;
    return found->choices[1] && strcmp(property.value, found->choices[0]) == 0 ? NULL : found->feature;
}

bool delta_property_holds(const struct delta_metadata *metadata, struct string_pair property) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct string_pair stored = {property.key, string_map_get(metadata->configuration, property.key)};
    struct error ignored;
    return stored.value && delta_property_normalize(&stored, arena, &ignored) &&
           strcmp(stored.value, property.value) == 0;
}

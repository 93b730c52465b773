/* What a table's protocol and properties ask of those who use it. Refusals are ERR_FATAL, and name the feature. */
#pragma once

#include "connectors/delta/snapshot.h"

/* From these versions on, a protocol lists its features. */
#define DELTA_FEATURES_READER 3
#define DELTA_FEATURES_WRITER 7

/* Whether the protocol lists a feature, or implies it by an older version. That does not make it active. */
bool delta_has_feature(const struct delta_protocol *protocol, const char *name);

/* All that it lists or implies, in `arena`. */
struct delta_names delta_features_of(const struct delta_protocol *protocol, struct arena *arena);

bool delta_check_readable(const struct delta_protocol *protocol, struct error *err);
/* For any commit, checkpoint or vacuum. `delta.appendOnly` and `delta.enableChangeDataFeed` are left to the caller. */
bool delta_check_writable(const struct delta_snapshot *snapshot, struct error *err);
/* The same for a table that is about to get this protocol and metadata. */
bool delta_check_definition(const struct delta_protocol *protocol, const struct delta_metadata *metadata,
                            struct error *err);

#define DELTA_CONSTRAINT_PREFIX "delta.constraints."
#define DELTA_MAPPING_MODE "delta.columnMapping.mode"
#define DELTA_LAST_FIELD_ID "delta.columnMapping.maxColumnId"
#define DELTA_ROW_TRACKING "delta.enableRowTracking"
#define DELTA_DELETION_VECTORS "delta.enableDeletionVectors"
#define DELTA_ROW_ID_COLUMN "delta.rowTracking.materializedRowIdColumnName"
#define DELTA_ROW_VERSION_COLUMN "delta.rowTracking.materializedRowCommitVersionColumnName"

#define DELTA_IN_COMMIT_TIMES "delta.enableInCommitTimestamps"
/* Of a table that has not had them from its start: the first commit with one. */
#define DELTA_TIMES_SINCE_VERSION "delta.inCommitTimestampEnablementVersion"
#define DELTA_TIMES_SINCE_MS "delta.inCommitTimestampEnablementTimestamp"
bool delta_has_in_commit_times(const struct delta_protocol *protocol, const struct delta_metadata *metadata);

#define DELTA_PROTECTED_BEFORE "delta.requireCheckpointProtectionBeforeVersion"
#define DELTA_MANIFESTS "delta.compatibility.symlinkFormatManifest.enabled"

#define DELTA_CHANGE_FEED "delta.enableChangeDataFeed"
/* A change feed adds LAKE_CHANGE_TYPE and these after the table's own columns. */
#define DELTA_COMMIT_VERSION "_commit_version"
#define DELTA_COMMIT_TIMESTAMP "_commit_timestamp"

/* Whether a table property is "true", or `fallback` when it is not set. */
bool delta_property_flag(const struct delta_metadata *metadata, const char *key, bool fallback);
/* Replaces the map by one in `arena`, with views of the key and the value. NULL takes the key away. */
void delta_property_set(struct string_map *properties, const char *key, const char *value, struct arena *arena);
/* The whole number in a table property, or `fallback`. */
int64_t delta_property_number(const struct delta_metadata *metadata, const char *key, int64_t fallback);
/* Of a property such as "interval 7 days". One that makes no sense gives INT64_MAX, so that nothing expires. */
int64_t delta_property_ms(const struct delta_metadata *metadata, const char *key, int64_t fallback_ms);
/* How long a removed file is kept. */
int64_t delta_retention_ms(const struct delta_metadata *metadata);

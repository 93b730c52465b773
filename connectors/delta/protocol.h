/* What a table's protocol and properties ask of those who use it. Refusals are ERR_FATAL, and name the feature. */
#pragma once

#include "connectors/delta/schema.h"

/* Whether the protocol lists a feature, or implies it by an older version. That does not make it active. */
bool delta_has_feature(const struct delta_protocol *protocol, const char *name);

bool delta_check_readable(const struct delta_protocol *protocol, struct error *err);
/* For any commit, checkpoint or vacuum. `delta.appendOnly` and `delta.enableChangeDataFeed` are left to the caller. */
bool delta_check_writable(const struct delta_protocol *protocol, const struct delta_metadata *metadata,
                          const struct delta_schema *schema, struct error *err);

#define DELTA_CHANGE_FEED "delta.enableChangeDataFeed"

bool delta_property_is_true(const struct delta_metadata *metadata, const char *key);
/* Of a property such as "interval 7 days". One that makes no sense gives INT64_MAX, so that nothing expires. */
int64_t delta_property_ms(const struct delta_metadata *metadata, const char *key, int64_t fallback_ms);
/* How long a removed file is kept. */
int64_t delta_retention_ms(const struct delta_metadata *metadata);

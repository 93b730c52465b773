/* The table properties that a pipeline file may set, and the features that each turns on. */
#pragma once

#include "connectors/delta/actions.h"

#define DELTA_FEATURE_PREFIX "delta.feature."

/* Checks a property, and respells it in `arena` as every reader takes it. ERR_CONFIG. */
bool delta_property_normalize(struct string_pair *property, struct arena *arena, struct error *err);
/* Respells the key of a property that is to be removed from a table, and refuses one that is Delta's own to keep. */
bool delta_property_find(const struct delta_metadata *metadata, const char **key, struct arena *arena,
                         struct error *err);
/* Whether Databricks takes a normalized property, and Spark's open-source Delta does not. */
bool delta_property_needs_databricks(struct string_pair property);
/* Whether those of a table go with each other and with its columns, as Spark demands. ERR_FATAL. */
bool delta_check_properties(const struct delta_metadata *metadata, const struct type *columns, struct error *err);
/* Of a normalized one: the feature that it needs, or NULL. */
const char *delta_property_feature(struct string_pair property);
/* Whether the table has a normalized property already, however it is spelled there. */
bool delta_property_holds(const struct delta_metadata *metadata, struct string_pair property);

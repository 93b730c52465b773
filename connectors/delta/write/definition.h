/* The protocol and the metadata that a table needs in order to take a sink's rows. */
#pragma once

#include "connectors/common/lake/row_rules.h"
#include "connectors/delta/snapshot.h"
#include "connectors/delta/write/schema_text.h"

/* What a pipeline file says of something that a table has a setting for too. */
enum delta_wish { WISH_AS_TABLE, WISH_ON, WISH_OFF };

/* What a sink requires of its table. */
struct delta_requirements {
    struct delta_incoming columns;
    struct delta_names partition_columns; /* With none, the table's own serve. */
    const char *cluster_by;               /* A list in SQL, or NULL. It waits for columns that the table lacks. */
    struct string_map properties;         /* Normalized. Only a feature is given to a table that exists. */
    struct delta_names optional_columns;  /* The table supplies them, and the rows have a null where they lack them. */
    enum delta_wish deletion_vectors;
    bool change_feed;
    bool removes_rows;
};

struct delta_definition {
    struct delta_protocol protocol;
    struct delta_metadata metadata;
    const struct lake_schema *schema;
    bool protocol_is_new, metadata_is_new; /* The next commit has to carry it. */
    const char *column_changes;            /* To a table that exists, in words; or NULL. */
    const char *new_clustering;            /* The domain's configuration, if the next commit has to carry it. */
};

/* In `arena`, with no view of the snapshot, which may have no table. False, with an ERR_FATAL, if the table refuses. */
bool delta_define(const struct delta_snapshot *snapshot, const struct delta_requirements *required, struct arena *arena,
                  struct delta_definition *definition, struct error *err);
/* The same before the table has taken the rows' columns, of which a new one has none. */
bool delta_define_settings(const struct delta_snapshot *snapshot, const struct delta_requirements *required,
                           struct arena *arena, struct delta_definition *definition, struct error *err);

/* What rows with the columns `rows` bring for those of `table`. */
struct given_column *delta_given_columns(const struct delta_requirements *required, const struct type *table,
                                         const struct type *rows, struct arena *arena);

/* With column mapping, the highest id that a field of the table has ever had. */
int64_t delta_last_field_id(const struct delta_metadata *metadata, const struct lake_schema *schema);

bool delta_feed_reserves(const char *name);
/* Whether the change feed leaves the names of these columns free. */
bool delta_check_feed_names(const struct type *type, struct error *err);

#define DELTA_LOCAL_TIMES_ADVICE                                                                                       \
    "add `table_properties: {delta.feature.timestampNtz: supported}` if all of the table's readers have that "         \
    "feature, or cast it to TIMESTAMP"

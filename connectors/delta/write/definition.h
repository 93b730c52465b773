/* The protocol and the metadata that a table needs in order to take a sink's rows. */
#pragma once

#include "connectors/delta/snapshot.h"
#include "connectors/delta/write/schema_text.h"

/* What a sink requires of its table. */
struct delta_requirements {
    struct delta_incoming columns;
    struct delta_names partition_columns; /* With none, the table's own serve, unless `columns.is_written`. */
    bool change_feed;
    bool removes_rows;
};

struct delta_definition {
    struct delta_protocol protocol;
    struct delta_metadata metadata;
    const struct lake_schema *schema;
    bool protocol_is_new, metadata_is_new; /* The next commit has to carry it. */
};

/* In `arena`, with no view of the snapshot, which may have no table. False, with an ERR_FATAL, if the table refuses. */
bool delta_define(const struct delta_snapshot *snapshot, const struct delta_requirements *required, struct arena *arena,
                  struct delta_definition *definition, struct error *err);

bool delta_feed_reserves(const char *name);
/* Whether the change feed leaves the names of these columns free. */
bool delta_check_feed_names(const struct type *type, struct error *err);

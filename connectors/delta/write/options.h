/* The `delta` sink's options, and what they require of a table. */
#pragma once

#include "connectors/common/merge/merge.h"
#include "connectors/delta/write/definition.h"
#include "connectors/delta/write/upkeep.h"

struct delta_sink_options {
    struct storage_options storage;
    struct snippet_list partition_by, cluster_by;
    const struct merge_options *merge;
    const struct node *table_properties;
    bool merge_schema, change_feed, deletion_vectors, auto_compact, auto_vacuum;
};

extern const struct option_def delta_sink_option_defs[];

/* `columns` are those that go into the table. False after a diagnostic. */
bool delta_requirements_bind(struct delta_requirements *required, const struct connector_binding *binding,
                             const struct type *columns);
struct upkeep_wishes delta_upkeep_wishes(const struct connector_binding *binding);

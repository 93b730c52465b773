/*
 * What a checkpoint keeps of an Avro source without `schema`: the bundles of the writers that brought a name, an alias
 * or a default, one a line, and then the inferred schema as in any format. So binding needs no registry.
 */
#pragma once

#include "connectors/common/formats/avro/columns.h"
#include "core/base/buffer.h"

struct avro_inferred {
    struct str bundles;
    struct avro_column root; /* The bundles, merged. */
    struct str schema;       /* DDL, which a NUL follows. Empty while there is none. */
};

/* Zeroed if `inferred` is empty, or is another format's. */
struct avro_inferred avro_inferred_read(struct arena *arena, struct str inferred);

/* These fail with an ERR_DATA. */

const struct avro_node *avro_bundle_parse(struct arena *arena, struct str bundle, struct error *err);
/* Merges all bundles into `root`. `*changed` says whether the last one brought anything. */
bool avro_bundles_columns(struct arena *arena, struct str bundles, struct avro_column *root, bool *changed,
                          struct error *err);
/* Appends the bundle if it brings a new name, alias or default. */
bool avro_bundles_add(struct buffer *bundles, struct str bundle, struct error *err);

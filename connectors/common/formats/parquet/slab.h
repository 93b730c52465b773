/* Shredded rows on their way into a row group. Few rows are *packed*: one string of bytes, with nothing for each leaf.
 */
#pragma once

#include "connectors/common/formats/parquet/layout.h"

/* Appends the slab in packed form. */
void slab_pack(const struct parquet_layout *layout, const struct parquet_shredded *slab, struct buffer *out);
/* Both append rows to `leaves`, and return their number. `packed` may be several slabs. */
int64_t slab_add(const struct parquet_layout *layout, const struct parquet_shredded *slab, struct leaf_data *leaves);
int64_t slab_add_packed(const struct parquet_layout *layout, struct str packed, struct leaf_data *leaves);

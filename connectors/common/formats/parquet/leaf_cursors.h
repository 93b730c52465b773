/* The leaves of one row group that are read, side by side. It spills those for which memory is short. */
#pragma once

#include "connectors/common/formats/parquet/assemble.h"

struct leaf_cursors;

/* For the rows of one stretch, or of one part. Each that fits here also fits alone. */
static inline struct column_room stretch_room(void) { return (struct column_room){budget_share(16, (size_t)64 << 20)}; }

struct leaf_cursors *leaf_cursors_new(const struct parquet_input *input, const struct matching *matching,
                                      const struct group_metadata *group);
void leaf_cursors_free(struct leaf_cursors *cursors);

/*
 * The next `count` rows of each leaf, or NULL on failure. They hold anything if reading->room is exceeded. Threads
 * may call it side by side: each leaf admits them by `ticket`.
 */
const struct leaf_rows *leaf_cursors_read(struct leaf_cursors *cursors, struct leaf_reading *reading, uint32_t ticket,
                                          uint32_t count);

/* The other way to read, for one thread at a time. These two set reading->room. */

bool leaf_cursors_skip(struct leaf_cursors *cursors, struct leaf_reading *reading, int64_t count);
/*
 * Reads rows until they make a batch, and lowers `*count` to those. If reading->room is then exceeded, the last row is
 * too large, and is given as nulls.
 */
const struct leaf_rows *leaf_cursors_read_part(struct leaf_cursors *cursors, struct leaf_reading *reading,
                                               uint32_t *count);

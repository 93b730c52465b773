/* A leaf's raw values as one of weir's types. Nanoseconds are cut to microseconds, and legacy times are rebased. */
#pragma once

#include "connectors/common/formats/parquet/footer.h"

/* Whether the types go together. Single values may still not fit. */
bool can_convert(const struct shape *leaf, const struct type *type);

/*
 * Fills the valid slots among the first `count` from `raw`, in order. Returns NULL, or for each slot why its value
 * does not fit, which is NULL where it does. Those that do not become null.
 */
const char **convert_values(const struct shape *leaf, const struct legacy_calendar *calendar, struct arena *arena,
                            const void *raw, struct column *column, uint32_t count);
/* A timestamp that only a BIGINT keeps whole. */
bool counts_nanoseconds(const struct shape *shape);

/* Connect's values, from their spelling on the wire to what they mean. */
#pragma once

#include "connectors/common/formats/debezium/connect_type.h"

/*
 * `wanted` is the type that they will be converted to, or NULL. Values that their type cannot hold, such as the date
 * `infinity`, make the column a union with text, so that conversion.h rescues or rejects just those.
 */
struct column connect_values(struct arena *arena, const struct connect_type *type, const struct column *wire,
                             const struct type *wanted);

/* Big-endian two's complement times 10^-scale, as a number of JSON. Empty if there are no bytes, or over 512. */
struct str connect_decimal_text(struct arena *arena, struct str unscaled, int64_t scale);
/* "infinity" or "-infinity" for the counts by which PostgreSQL's connector means those, and otherwise NULL. */
const char *connect_infinity(int64_t count, bool is_days);

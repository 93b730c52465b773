/* Converts one value from a writer's type to the source's, if that does not change the value. */
#pragma once

#include "connectors/common/formats/decoder.h"

struct value_conversion;

/* Sets `slot` of `to` from that of `from`, which is not null. False, with the slot left null, when it does not fit. */
typedef bool value_converter(const struct value_conversion *, struct arena *, const struct column *from,
                             struct column *to, uint32_t slot);

struct value_conversion {
    value_converter *convert; /* NULL when every value fits and both types hold it in the same bytes. */
    const struct value_rules *rules;
    const struct time_zone *clock_zone; /* Between TIMESTAMP and TIMESTAMP_NTZ. */
};

/* For any two types, of which a nested one converts only to STRING. `rules` are the column's. */
struct value_conversion value_conversion_for(const struct decoder *decoder, const struct value_rules *rules,
                                             const struct type *from, const struct type *to);
/* Why the value at `slot` did not fit the column at `path`, and what to do. */
const char *value_conversion_problem(const struct value_conversion *conversion, struct arena *arena, const char *path,
                                     const struct column *from, uint32_t slot, const struct type *to);
/* Whether that value is a time with two meanings, which is rejected even where others are rescued. */
bool value_conversion_needs_option(const struct value_conversion *conversion, struct arena *arena,
                                   const struct column *from, uint32_t slot, const struct type *to);

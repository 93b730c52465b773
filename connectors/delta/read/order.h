/* The event times of a table's files, for a source that has a watermark. */
#pragma once

#include "connectors/delta/read/scan.h"

/* No row of the file is earlier, by its statistics or its partition: UNKNOWN_TIME, or INT64_MAX if none has a time. */
int64_t delta_earliest_time(const struct delta_inputs *inputs, const struct delta_input *input);
/* Sorts the inputs of one version, earliest first, unless they have to stay together. */
void delta_order_by_time(struct delta_input *inputs, size_t count);
/* Of `count` waiting inputs, of which the first `offered` are in the offer. */
struct unread delta_unread(const struct delta_input *inputs, size_t count, size_t offered);

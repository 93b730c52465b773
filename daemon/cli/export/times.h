/* A source's timestamp_format and date_format as Spark's options, or as conversions where it has none. */
#pragma once

#include "daemon/cli/export/job.h"

/* The schema for Spark to read instead of `schema`. The calls that make times of its columns go to `decoding`. */
const struct type *times_to_read(struct job *job, const struct node *source, const struct type *schema,
                                 struct decoding *decoding);

/* Writes a pipeline as a PySpark job. */
#pragma once

#include "engine/pipeline.h"

/*
 * Appends the job to `out`. What Spark cannot express is an error in `diagnostics`, and what the user has to do about
 * the job is a warning. With `resume`, its sources start where the checkpoint stands. False, with `err`, when the
 * checkpoint allows no such start.
 */
bool export_spark(struct pipeline *pipeline, bool resume, struct diagnostics *diagnostics, struct buffer *out,
                  struct error *err);

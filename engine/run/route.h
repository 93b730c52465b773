/*
 * For `weir replay`: leads a source's rows only to the step or sink that had rejected them. Other branches got those
 * rows in the original run, so the gates on their edges are closed.
 */
#pragma once

#include "engine/plan/plan.h"

/* After the sources are opened: sets the gates as the pipeline's stand-ins ask, if they do. */
bool route_open(const struct pipeline *pipeline, struct error *err);
/* Any thread: counts rows that go to `target`, and fails when they are more than it had rejected. */
bool route_count(struct op *target, const struct batch *batch, struct error *err);

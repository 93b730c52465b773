/* Deletes what a sink staged for batches that never committed, or that are published. */
#pragma once

#include "core/base/error.h"

/* Deletes the files in `folder` whose names start with `prefix` but not with `keep`. */
bool remove_leftovers(const char *folder, const char *prefix, const char *keep, struct error *err);

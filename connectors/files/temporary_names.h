/* The names under which upload and copy tools write a file until it is whole. */
#pragma once

#include "core/base/base.h"

/* `base` is the last part of a name. Tools that put a dot in front are covered by folder_hides. */
bool is_temporary_name(const char *base);

/* Paths as users write them, in a pipeline file or on the command line. config/options.h has config_path. */
#pragma once

#include "core/base/base.h"

/* What follows the scheme of `file:/a`, `file:///a` or `file://localhost/a`; any other path as it is. */
const char *path_without_file_scheme(const char *path);
/* Whether it is a URL, or starts like `dbfs:/`. A `file:` path of this machine does not count. */
bool path_has_scheme(const char *path);
/* What to write in place of such a path, as the end of a message: "; ...", or "". It does not quote the path. */
const char *path_scheme_advice(const char *path);

/* Sizes in bytes, as people write them: "64 MiB", "1.5GB" (10^9), "4096". */
#pragma once

#include "core/base/base.h"

bool size_parse(const char *text, int64_t *bytes);

/* For messages, to three digits or so: printf("%s", size_text(bytes).text) gives "1.5 MiB". */
struct size_text {
    char text[32];
};
struct size_text size_text(int64_t bytes);

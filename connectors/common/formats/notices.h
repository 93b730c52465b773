/* Warnings that the log gives once, of readings that are correct but may not be meant. Any thread may call these. */
#pragma once

#include "connectors/common/formats/decoder.h"

/* What has been said. When it is full, nothing more is. */
struct notices {
    _Atomic uint64_t hashes[128];
};

/* True the first time that it is asked of this subject. */
bool notice_is_due(const struct decoder *decoder, struct str subject);
/* The file, or "topic NAME". */
const char *origin_text(struct input_origin origin, struct arena *arena);

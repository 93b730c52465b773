/* Warnings that the log gives once, of readings that are correct but may not be meant. Any thread may call these. */
#pragma once

#include "connectors/common/formats/decoder.h"

/* Hashes of the subjects that were logged. Once it is full, no further notice is due. */
struct notices {
    _Atomic uint64_t hashes[128];
};

/* True only for the first call with this subject. */
bool notice_is_due(const struct decoder *decoder, struct str subject);
/* The file, or "topic NAME". */
const char *origin_text(struct input_origin origin, struct arena *arena);

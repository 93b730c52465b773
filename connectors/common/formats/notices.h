/* Readings that are correct but may not be meant, which the log mentions once. Any thread may call these. */
#pragma once

#include "connectors/common/formats/decoder.h"
#include "core/json/json_read.h"

/* What has been said. When it is full, nothing more is. */
struct notices {
    _Atomic uint64_t hashes[128];
};

/* True the first time that it is asked of this subject. */
bool notice_is_due(const struct decoder *decoder, struct str subject);
/* The file, or "topic NAME". */
const char *origin_text(struct input_origin origin, struct arena *arena);

void notice_missing_columns(const struct decoder *decoder, const struct csv_layout *layout, struct input_origin origin,
                            struct arena *arena);
void notice_title(const struct decoder *decoder, const char *file, int64_t header_line);
void notice_letter_case(const struct decoder *decoder, const struct json_reader *reader, struct input_origin origin,
                        struct arena *arena);

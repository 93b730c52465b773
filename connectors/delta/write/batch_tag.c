#include "connectors/delta/write/batch_tag.h"

#include "core/base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define TAG_START "-weir"

struct batch_tag batch_tag_of(const char *app_id, int64_t batch_id) {
    return (struct batch_tag){(uint32_t)hash_bytes(str_of(app_id)), batch_id};
}

struct batch_tag_text batch_tag_text(struct batch_tag tag) {
    struct batch_tag_text out;
    (void)snprintf(out.text, sizeof out.text, TAG_START "%08" PRIx32 "-%" PRId64, tag.writer, tag.batch_id);
    return out;
}

bool batch_tag_parse(const char *name, struct batch_tag *tag) {
    const char *start = strstr(name, TAG_START);
    if (!start) return false;
    char *end;
    tag->writer = (uint32_t)strtoul(start + strlen(TAG_START), &end, 16);
    if (*end != '-') return false;
    tag->batch_id = strtoll(end + 1, &end, 10);
    return *end == '.';
}

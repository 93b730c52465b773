/* More rows than memory holds, sorted into numbered parts that are then read one at a time. Nothing here is durable. */
#pragma once

#include "connectors/common/staging/row_spool.h"

struct row_parts {
    struct overflow *overflow;
    const struct type *schema;
    struct overflow_buffer *buffers; /* One for each part. They must outlive the overflow, or be cleared. */
};

/* Any thread. `row` is in core/data/row_codec.h's form, and `number` is the caller's own. */
bool row_parts_add(const struct row_parts *parts, size_t part, uint64_t number, struct str row, struct error *err);

/* `record` has no provenance, and `numbers` has one for each of its rows. `arena` is reset after the call. */
typedef bool row_parts_visitor(void *context, struct row_record *record, const uint64_t *numbers, struct arena *arena,
                               struct error *err);
/* Visits a part's rows in the order in which they were added. `stopping` may be NULL. */
bool row_parts_read(const struct row_parts *parts, size_t part, const struct cancel *stopping, row_parts_visitor *visit,
                    void *context, struct error *err);
static inline void row_parts_clear(const struct row_parts *parts, size_t part) {
    overflow_clear(parts->overflow, &parts->buffers[part]);
}

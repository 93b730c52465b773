/* More rows than memory holds, sorted into numbered buckets that are then read one at a time. Nothing here is durable.
 */
#pragma once

#include "connectors/common/staging/row_spool.h"

struct row_buckets {
    struct overflow *overflow;
    const struct type *schema; /* Without fields, the rows are read undecoded. */
    size_t count;
    struct overflow_buffer *buffers; /* One for each bucket. They must outlive the overflow, or be cleared. */
};

/*
 * Any thread. The i-th of `rows` goes to bucket chosen[i], as number `first_number` plus its slot. `encoded` has each
 * slot in core/data/row_codec.h's form.
 */
bool row_buckets_add(const struct row_buckets *buckets, struct selection rows, const uint32_t *chosen,
                     const struct str *encoded, uint64_t first_number, struct error *err);

/* `record` has no provenance, and `numbers` has one for each of its rows. `arena` is reset after the call. */
typedef bool row_buckets_visitor(void *context, struct row_record *record, const uint64_t *numbers, struct arena *arena,
                                 struct error *err);
/* Visits a bucket's rows in the order in which they were added. `stopping` may be NULL. */
bool row_buckets_read(const struct row_buckets *buckets, size_t bucket, const struct cancel *stopping,
                      row_buckets_visitor *visit, void *context, struct error *err);
static inline void row_buckets_clear(const struct row_buckets *buckets, size_t bucket) {
    overflow_clear(buckets->overflow, &buckets->buffers[bucket]);
}

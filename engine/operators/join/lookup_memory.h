/* A table's rows in memory, as columns under a hash index. Any number of threads may read it while none changes it. */
#pragma once

#include "core/base/hash.h"
#include "engine/operators/join/lookup_intervals.h"
#include "engine/operators/stored_columns.h"
#include "engine/table_parts.h"

/* Rows on their way into a table. */
struct table_rows {
    const struct stored_columns *stored;
    struct column *const *columns;
    struct selection rows;
    const struct str *keys; /* For each slot. */
    uint32_t part;
    const struct interval *intervals; /* For each slot. NULL unless the join has a range. */
};

/* A distinct key. Its rows are chained in the table's order. */
struct bucket {
    const char *key; /* NULL in a free bucket. */
    uint32_t key_length, hash;
    uint32_t first, latest; /* NO_ROW once all have been dropped. The place of a new row is sought from `latest`. */
};

struct row_links {
    uint32_t next, previous;
    uint32_t hash, part;
    uint32_t bytes; /* Encoded. */
};

/* Zeroed, it is empty. Dropped rows keep their room. */
struct memory_table {
    struct arena *arena; /* Keys, strings and elements. */
    const struct stored_columns *stored;
    struct column **columns; /* For each field of the schema; NULL unless it is stored. */
    struct row_links *links;
    struct interval_node *nodes; /* NULL unless the rows have intervals. */
    uint32_t count, capacity;
    size_t slot_bytes; /* What a row takes in `columns`, `links` and `nodes`. */

    struct bucket *buckets; /* Open addressing, at most half full. */
    uint32_t bucket_count, used_buckets;
    uint32_t live_rows, live_keys;
    uint32_t widest; /* The most `bytes` of a row. */
};

/* Parts come by rising number. */
void memory_table_add(struct memory_table *table, const struct table_rows *rows, const struct table_parts *parts);
void memory_table_drop(struct memory_table *table, uint32_t part);
/* Leaves it empty. */
void memory_table_clear(struct memory_table *table);
size_t memory_table_bytes(const struct memory_table *table);
/* Row numbers have 32 bits. */
static inline bool memory_table_is_full(const struct memory_table *table) { return table->count >= INT32_MAX / 4; }

/* One thread's way through some rows of a key, in the table's order. Zeroed but for `table` and `parts`, it can start.
 */
struct memory_search {
    const struct memory_table *table;
    const struct table_parts *parts;
    uint32_t found; /* The next row, or NO_ROW after the last. */
    struct interval wanted;
    struct buffer listed; /* The rows, as uint32_t. Empty if they are so many that the key's chain is walked. */
    size_t place;         /* Of `found` in `listed`. */
};

/* For a table with intervals: finds those that meet `wanted` in the chain that begins at row `first`. */
void memory_search_start(struct memory_search *search, uint32_t first, struct interval wanted);
void memory_search_next(struct memory_search *search);

/* The key's bucket, or the free one where it belongs. The table must have buckets. */
static inline struct bucket *memory_table_bucket(const struct memory_table *table, struct str key, uint32_t hash) {
    for (uint32_t place = hash;; place++) {
        struct bucket *bucket = &table->buckets[place & (table->bucket_count - 1)];
        if (!bucket->key || (bucket->hash == hash && key_equal((struct str){bucket->key, bucket->key_length}, key)))
            return bucket;
    }
}

/* What tells one version of a file from another without reading it. */
#pragma once

#include "connectors/common/storage/storage.h"
#include "core/base/hash.h"

#include <sys/stat.h>

struct stamp {
    int64_t size;
    int64_t modified_ns;
    uint64_t inode; /* Of an object, its version. */
};

/* Nanoseconds since 1970 last until the year 2262. Later times count as that. */
static inline int64_t clamped_ns(int64_t seconds, int64_t ns) {
    const int64_t ns_per_second = 1000 * US_PER_SECOND, last_second = INT64_MAX / ns_per_second - 1;
    return MAX(-last_second, MIN(seconds, last_second)) * ns_per_second + ns;
}

static inline struct stamp stamp_of(const struct stat *status) {
    return (struct stamp){status->st_size, clamped_ns(status->st_mtim.tv_sec, status->st_mtim.tv_nsec), status->st_ino};
}

static inline struct stamp stamp_of_entry(const struct storage_entry *entry) {
    int64_t ns = floor_mod(entry->modified_us, US_PER_SECOND) * 1000 + entry->modified_extra_ns;
    return (struct stamp){entry->size, clamped_ns(floor_div(entry->modified_us, US_PER_SECOND), ns), entry->version};
}

static inline bool stamp_equal(struct stamp a, struct stamp b) {
    return a.size == b.size && a.modified_ns == b.modified_ns && a.inode == b.inode;
}

/* Of a file in one version. It is never stored. */
static inline uint64_t stamp_hash(struct str name, struct stamp stamp) {
    const uint64_t facts[] = {hash_bytes(name), (uint64_t)stamp.size, (uint64_t)stamp.modified_ns, stamp.inode};
    return hash_bytes((struct str){(const char *)facts, sizeof facts});
}

/* A writer that is known to hold its file open may pause this many times as long as `settle`. */
#define OPEN_WRITER_PATIENCE 10

/* How much longer the file must stay as it is to have been quiet for `quiet_us`. A time in the future counts as now. */
static inline int64_t stamp_wait_us(struct stamp stamp, int64_t quiet_us, int64_t wall_us) {
    int64_t age_us = MAX(0, wall_us - stamp.modified_ns / 1000);
    return MAX(0, quiet_us - age_us);
}

/* Cut to whole milliseconds, as Spark has it. */
static inline int64_t stamp_modified_us(struct stamp stamp) { return floor_div(stamp.modified_ns, 1000000) * 1000; }

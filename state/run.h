/* A run: entries of one shard, in key order, that were written together. See README.md. Private to state/. */
#pragma once

#include "state/filter.h"
#include "state/keyed.h"
#include "state/kv.h"
#include "state/value_pack.h"

/* These three are stored as they lie in memory. */
struct run_header {
    int64_t sequence; /* Higher is newer. */
    int64_t record_count;
    int64_t entry_bytes;    /* Of its keys and unpacked values. */
    int64_t base_expiry_us; /* Records hold their distance from it. */
    int64_t min_expiry_us, max_expiry_us;
    int64_t late_expiry_us; /* About three quarters of the records expire by then. */
    int64_t live_from_us;   /* Records that expire earlier were dropped by a save. */
};

struct segment_header {
    uint64_t first_hash;
    int64_t blob_id, min_expiry_us;
    uint64_t directory_checksum;
    uint32_t directory_offset, block_count, filter_lines, blob_bytes;
};

struct block_header {
    uint64_t first_hash, checksum;
    int64_t min_expiry_us; /* In memory it rises as scans learn which records are dead. */
    uint32_t offset;
    uint32_t plain_bytes; /* A block that takes less room than this is compressed. */
};

/* A segment's filter and block headers, loaded on first use. All NULL until then. */
struct directory {
    struct filter_line *filter;
    struct block_header *blocks;
    void *allocation;
    uint32_t filter_lines, bytes;
};

struct record {
    struct state_key key;
    uint32_t value_length;
    struct str packed_value;
};

/* What the runs of one shard share. */
struct run_home {
    struct kv catalog;
    uint8_t shard;
    size_t memory;       /* Held by the runs now. */
    int64_t blocks_read; /* To find single keys. */
};

struct sorted_run {
    struct run_home *home;
    struct run_header header;
    size_t segment_count;
    struct segment_header *segments;
    struct directory *directories;
    int64_t block_count, filter_bytes, stored_bytes;

    bool is_hot;   /* Memory holds every live key of it, so a key that memory lacks is not here. */
    bool is_early; /* Written since the last save. */

    unsigned folds; /* How often filters are halved on loading. Above FILTER_MAX_FOLDS, one directory is kept. */
    size_t last_loaded;
    struct buffer found; /* The block that run_find read last. */
    size_t found_segment, found_block;
};

#define RUN_KEY_BYTES 9

/* It takes `segments`. */
struct sorted_run *run_new(struct run_home *home, const struct run_header *header, struct segment_header *segments,
                           size_t segment_count);
/* From its row in the catalog. */
struct sorted_run *run_decode(struct run_home *home, struct str row, struct error *err);
void run_free(struct sorted_run *run);
bool run_put_row(const struct sorted_run *run, struct error *err);
bool run_delete_row(const struct sorted_run *run, struct error *err);
bool run_delete(const struct sorted_run *run, struct error *err);

static inline bool run_may_hold_due(const struct sorted_run *run, int64_t bound_us) {
    return MAX(run->header.min_expiry_us, run->header.live_from_us) <= bound_us;
}

/* Valid until the next call for this run. */
struct directory *run_directory(struct sorted_run *run, size_t segment, struct error *err);
void run_forget_directory(struct sorted_run *run, size_t segment);
void run_forget_found(struct sorted_run *run);
/* The memory that its directories take when all are loaded. */
size_t run_directory_bytes(const struct sorted_run *run, unsigned folds);
void run_set_folds(struct sorted_run *run, unsigned folds);

/* Replaces the contents of `out` with the block's records. */
bool run_read_block(struct sorted_run *run, size_t segment, size_t block, struct buffer *out, struct error *err);
/* Reads all but the hash, and returns the record's end. */
const char *record_decode(const struct sorted_run *run, const char *in, struct record *record);

/* Starts loading what run_find will read first, and returns the segment to pass to it. */
size_t run_locate(const struct sorted_run *run, uint64_t hash);
/* It finds dead records too. The record is valid until the next call for this run. */
bool run_find(struct sorted_run *run, size_t segment, const struct state_key *key, struct record *record, bool *found,
              struct error *err);

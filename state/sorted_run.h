/* A sorted run: entries of one shard, in key order, that were written together. See README.md. Private to state/. */
#pragma once

#include "core/base/hash.h"
#include "state/filter.h"
#include "state/keyed.h"
#include "state/kv.h"
#include "state/value_pack.h"

/* These three headers are stored as they lie in memory, and so are part of the checkpoint's format. */
struct sorted_run_header {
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
    int64_t min_expiry_us; /* In memory it rises as scans find which records are dead. */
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
    /*
     * Its key was deleted after some older version was written, so that version must stay hidden even when this record
     * is dead. Such a record is kept, as a tombstone once it is dead, until it is merged into the oldest run.
     */
    bool hides;
    bool is_tombstone;
};

/* They are added to a stored record's key length. */
#define RECORD_HIDES (UINT64_C(1) << 30)
#define RECORD_IS_TOMBSTONE (UINT64_C(1) << 31)

/* What the runs of one shard share. */
struct sorted_run_context {
    struct kv catalog;
    unsigned shard, shard_bits; /* Every hash starts with the shard's number, in that many bits. */
    enum state_family family;
    size_t memory;       /* Held by the runs now. */
    int64_t blocks_read; /* To find single keys. */
};

static inline uint64_t hash_in_shard(const struct sorted_run_context *context, struct str key) {
    return (hash_bytes(key) & UINT64_MAX >> context->shard_bits) | (uint64_t)context->shard
                                                                       << (64 - context->shard_bits);
}

struct sorted_run {
    struct sorted_run_context *context;
    struct sorted_run_header header;
    size_t segment_count;
    struct segment_header *segments;
    struct directory *directories;
    int64_t block_count, filter_bytes, stored_bytes;

    bool is_hot;     /* Memory holds every live key of it, so a key that memory lacks is not here. */
    bool is_unsaved; /* Written since the last save. */
    bool needs_row;  /* The catalog lacks it, or has an earlier header. Only a save mends that. */
    bool may_hide;   /* While it is hot: some record `hides`, so searches cannot skip it on their way to a cold run. */

    unsigned halvings; /* How often filters are halved on loading. Above FILTER_MAX_HALVINGS, one directory is kept. */
    size_t last_loaded;
    struct buffer found; /* The block that sorted_run_find read last. */
    size_t found_segment, found_block;
};

#define SORTED_RUN_KEY_BYTES 9
/* Such a block is one large entry. No buffer keeps it for longer than it must. */
#define LARGE_BLOCK_BYTES (64 << 10)

/* It owns `segments` from now on. */
struct sorted_run *sorted_run_new(struct sorted_run_context *context, const struct sorted_run_header *header,
                                  struct segment_header *segments, size_t segment_count);
/* From its row in the catalog. */
struct sorted_run *sorted_run_decode(struct sorted_run_context *context, struct str row, struct error *err);
void sorted_run_free(struct sorted_run *run);
bool sorted_run_put_row(const struct sorted_run *run, struct error *err);
bool sorted_run_delete_row(const struct sorted_run *run, struct error *err);
bool sorted_run_delete(const struct sorted_run *run, struct error *err);

static inline bool sorted_run_may_hold_due(const struct sorted_run *run, int64_t bound_us) {
    return MAX(run->header.min_expiry_us, run->header.live_from_us) <= bound_us;
}

static inline bool record_is_live(const struct sorted_run *run, const struct record *record) {
    return record->key.expiry_us >= run->header.live_from_us && !record->is_tombstone;
}

/* Valid until the next call for this run. */
struct directory *sorted_run_directory(struct sorted_run *run, size_t segment, struct error *err);
void sorted_run_forget_directory(struct sorted_run *run, size_t segment);
void sorted_run_forget_block(struct sorted_run *run);
/* The memory that its directories take when all are loaded. */
size_t sorted_run_directory_bytes(const struct sorted_run *run, unsigned halvings);
void sorted_run_set_halvings(struct sorted_run *run, unsigned halvings);

/* Replaces the contents of `out` with the block's records. */
bool sorted_run_read_block(struct sorted_run *run, size_t segment, size_t block, struct buffer *out, struct error *err);
/* Reads all but the hash, and returns the record's end. */
const char *record_decode(const struct sorted_run *run, const char *in, struct record *record);

/* Starts loading what sorted_run_find will read first, and returns the segment to pass to it. */
size_t sorted_run_locate(const struct sorted_run *run, uint64_t hash);
/* It finds dead records too. The record is valid until the next call for this run. */
bool sorted_run_find(struct sorted_run *run, size_t segment, const struct state_key *key, struct record *record,
                     bool *found, struct error *err);

/* Writes a sorted run from records in key order, holding one segment in memory. Private to state/. */
#pragma once

#include "state/sorted_run.h"

#define EXPIRY_SAMPLES 32

struct sorted_run_writer {
    struct sorted_run_context *context;
    struct sorted_run_header header;
    unsigned filter_bits;
    bool is_oldest, has_base, may_hide;
    uint64_t last_hash;
    struct block_header block;
    struct buffer records;              /* Of the open block. */
    struct buffer blob, blocks, hashes; /* Of the open segment. */
    struct buffer segments;
    unsigned blocks_to_leave_plain;
    int64_t first_expiries_us[EXPIRY_SAMPLES]; /* Key order is random, so these are a fair sample. */
};

/* `most_records` only sizes the filters. The oldest run has nothing to hide, so it drops tombstones. */
struct sorted_run_writer sorted_run_writer_start(struct sorted_run_context *context, int64_t sequence,
                                                 int64_t most_records, bool is_oldest);
bool sorted_run_writer_add(struct sorted_run_writer *writer, const struct record *record, struct error *err);
/* `*run` is NULL if no record was added. */
bool sorted_run_writer_finish(struct sorted_run_writer *writer, struct sorted_run **run, struct error *err);
void sorted_run_writer_free(struct sorted_run_writer *writer);
#define AUTO_WRITER CLEANUP(sorted_run_writer_free)

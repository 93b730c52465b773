/* Writes a run from records in key order, holding one segment in memory. Private to state/. */
#pragma once

#include "state/run.h"

#define EXPIRY_SAMPLES 32

struct run_writer {
    struct run_home *home;
    struct run_header header;
    unsigned filter_bits;
    uint64_t last_hash;
    struct block_header block;
    struct buffer records;              /* Of the open block. */
    struct buffer blob, blocks, hashes; /* Of the open segment. */
    struct buffer segments;
    unsigned blocks_to_leave_plain;
    int64_t first_expiries_us[EXPIRY_SAMPLES]; /* Key order is random, so these are a fair sample. */
};

/* `most_records` only sizes the filters. */
struct run_writer run_writer_start(struct run_home *home, int64_t sequence, int64_t most_records);
bool run_writer_add(struct run_writer *writer, const struct record *record, struct error *err);
/* Enters the run in the catalog. `*run` is NULL if no record was added. */
bool run_writer_finish(struct run_writer *writer, struct sorted_run **run, struct error *err);
void run_writer_free(struct run_writer *writer);
#define AUTO_WRITER CLEANUP(run_writer_free)

#include "state/sorted_run_writer.h"

#include "core/base/crash_point.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/base/varint.h"
#include "state/blobs.h"
#include "state/database.h"

#include <lz4.h>
#include <stdlib.h>

#define BLOCK_BYTES 4096
#define SEGMENT_BYTES (256 << 10)
#define SEGMENT_BLOCKS 256
#define MAX_RECORD_MIB 512 /* SQLite's blobs end at 1,000,000,000 bytes. */
#define PLAIN_BLOCKS_AFTER_FAILURE 31

/*
 * Bloom filter bits for each key. Large runs hold most keys, so they get fewer bits, to save memory. Most runs are
 * small, so those get more bits, to save wasted reads.
 */
#define LARGE_RUN_RECORDS 200000
#define LARGE_RUN_FILTER_BITS 10
#define SMALL_RUN_FILTER_BITS 16

struct sorted_run_writer sorted_run_writer_start(struct sorted_run_context *context, int64_t sequence,
                                                 int64_t most_records, bool is_oldest) {
    /* Parts are mostly one hot key's, so one shard holds as many as all together do of keys. */
    int64_t large = (int64_t)LARGE_RUN_RECORDS << (context->family == FAMILY_PARTS ? context->shard_bits : 0);
    return (struct sorted_run_writer){
        .context = context,
        .header = {.sequence = sequence,
                   .min_expiry_us = INT64_MAX,
                   .max_expiry_us = INT64_MIN,
                   .live_from_us = INT64_MIN},
        .filter_bits = most_records >= large ? LARGE_RUN_FILTER_BITS : SMALL_RUN_FILTER_BITS,
        .is_oldest = is_oldest,
    };
}

void sorted_run_writer_free(struct sorted_run_writer *writer) {
    buffer_free(&writer->records);
    buffer_free(&writer->blob);
    buffer_free(&writer->blocks);
    buffer_free(&writer->hashes);
    buffer_free(&writer->segments);
}

/* Compression has to halve a block to repay its time. When it does not, the next blocks are not tried. */
static size_t store_records(struct sorted_run_writer *writer, char *out) {
    struct str plain = buffer_str(&writer->records);
    if (writer->blocks_to_leave_plain) {
        writer->blocks_to_leave_plain--;
    } else {
        int bytes = LZ4_compress_default(plain.data, out, (int)plain.length, (int)(plain.length / 2));
        if (bytes > 0) return (size_t)bytes;
        writer->blocks_to_leave_plain = PLAIN_BLOCKS_AFTER_FAILURE;
    }
    memcpy(out, plain.data, plain.length);
    return plain.length;
}

static void close_block(struct sorted_run_writer *writer) {
    char *out = buffer_reserve(&writer->blob, writer->records.length);
    size_t stored_bytes = store_records(writer, out);
    writer->block.checksum = hash_bytes((struct str){out, stored_bytes});
    writer->block.offset = (uint32_t)writer->blob.length;
    writer->block.plain_bytes = (uint32_t)writer->records.length;
    buffer_append(&writer->blocks, &writer->block, sizeof writer->block);
    writer->blob.length += stored_bytes;
    if (writer->records.length > SEGMENT_BYTES) buffer_free(&writer->records);
    writer->records.length = 0;
}

static uint32_t append_filter(struct sorted_run_writer *writer) {
    const uint64_t *hashes = (const void *)writer->hashes.data;
    size_t count = writer->hashes.length / sizeof *hashes;
    uint32_t lines = filter_lines_for(count, writer->filter_bits);
    AUTO_FREE struct filter_line *filter = mem_zalloc(lines * sizeof *filter);
    for (size_t i = 0; i < count; i++) filter_add(filter, lines, hashes[i]);
    buffer_append(&writer->blob, filter, lines * sizeof *filter);
    return lines;
}

static bool close_segment(struct sorted_run_writer *writer, struct error *err) {
    struct checkpoint *checkpoint = writer->context->catalog.checkpoint;
    const struct block_header *blocks = (const void *)writer->blocks.data;
    struct segment_header segment = {.first_hash = blocks[0].first_hash,
                                     .min_expiry_us = INT64_MAX,
                                     .directory_offset = (uint32_t)writer->blob.length,
                                     .block_count = (uint32_t)(writer->blocks.length / sizeof *blocks)};
    for (size_t i = 0; i < segment.block_count; i++)
        segment.min_expiry_us = MIN(segment.min_expiry_us, blocks[i].min_expiry_us);
    segment.filter_lines = append_filter(writer);
    buffer_append(&writer->blob, blocks, writer->blocks.length);
    segment.blob_bytes = (uint32_t)writer->blob.length;
    segment.directory_checksum = hash_bytes(
        (struct str){writer->blob.data + segment.directory_offset, segment.blob_bytes - segment.directory_offset});
    if (!database_keep_going(checkpoint, err) ||
        !blob_put(checkpoint, buffer_str(&writer->blob), &segment.blob_id, err))
        return false;
    CRASH_POINT("state_segment_written");
    buffer_append(&writer->segments, &segment, sizeof segment);
    writer->header.min_expiry_us = MIN(writer->header.min_expiry_us, segment.min_expiry_us);
    if (writer->blob.length > (size_t)2 * SEGMENT_BYTES) buffer_free(&writer->blob);
    writer->blob.length = writer->blocks.length = writer->hashes.length = 0;
    return true;
}

static bool is_segment_full(const struct sorted_run_writer *writer) {
    return writer->blob.length >= SEGMENT_BYTES || writer->blocks.length >= SEGMENT_BLOCKS * sizeof writer->block;
}

bool sorted_run_writer_add(struct sorted_run_writer *writer, const struct record *record, struct error *err) {
    if (record->is_tombstone && writer->is_oldest) return true;
    const struct state_key *key = &record->key;
    struct sorted_run_header *header = &writer->header;
    struct str packed = record->packed_value;
    size_t bytes = key->bytes.length + packed.length;
    if (UNLIKELY(bytes > (size_t)MAX_RECORD_MIB << 20))
        return error_set(err, ERR_FATAL,
                         "one key holds %zu MiB of state, and a checkpoint can store %d MiB for a key; use keys that "
                         "spread the rows, or a watermark that lets them go sooner",
                         bytes >> 20, MAX_RECORD_MIB);
    /* Keys with one hash share a block, so that a search reads only one. */
    if (UNLIKELY(writer->records.length + bytes > BLOCK_BYTES) && writer->records.length &&
        key->hash != writer->last_hash) {
        close_block(writer);
        if (is_segment_full(writer) && !close_segment(writer, err)) return false;
    }
    if (!writer->records.length) writer->block = (struct block_header){key->hash, .min_expiry_us = INT64_MAX};
    if (!writer->has_base) header->base_expiry_us = key->expiry_us;
    writer->has_base |= !record->is_tombstone;
    if (header->record_count < EXPIRY_SAMPLES) writer->first_expiries_us[header->record_count] = key->expiry_us;
    header->record_count++;
    header->entry_bytes += (int64_t)(key->bytes.length + record->value_length);
    header->max_expiry_us = MAX(header->max_expiry_us, key->expiry_us);
    writer->block.min_expiry_us = MIN(writer->block.min_expiry_us, key->expiry_us);
    writer->last_hash = key->hash;
    buffer_append(&writer->hashes, &key->hash, sizeof key->hash);

    uint64_t distance = (uint64_t)key->expiry_us - (uint64_t)header->base_expiry_us;
    uint64_t flags = 0;
    if (UNLIKELY(record->hides) && !writer->is_oldest) {
        flags = RECORD_HIDES | (record->is_tombstone ? RECORD_IS_TOMBSTONE : 0);
        if (record->is_tombstone) distance = 0;
        writer->may_hide = true;
        header->max_expiry_us = EXPIRES_NEVER; /* So that the run is never deleted unread. */
    }
    char *out = buffer_reserve(&writer->records, bytes + (size_t)4 * VARINT_MAX_SIZE);
    out = varint_put(varint_put(out, key->bytes.length | flags), zigzag_encode((int64_t)distance));
    out = varint_put(out, packed.length);
    if (packed.length) out = varint_put(out, record->value_length);
    out = bytes_put(bytes_put_short(out, key->bytes.data, key->bytes.length), packed.data, packed.length);
    buffer_end_at(&writer->records, out);
    return true;
}

static int compare_times(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

bool sorted_run_writer_finish(struct sorted_run_writer *writer, struct sorted_run **run, struct error *err) {
    *run = NULL;
    if (!writer->header.record_count) return true;
    close_block(writer);
    if (!close_segment(writer, err)) return false;
    size_t samples = (size_t)MIN(writer->header.record_count, EXPIRY_SAMPLES);
    qsort(writer->first_expiries_us, samples, sizeof(int64_t), compare_times);
    writer->header.late_expiry_us = writer->first_expiries_us[samples * 3 / 4];

    size_t bytes = writer->segments.length;
    struct segment_header *segments = memcpy(mem_alloc(bytes), writer->segments.data, bytes);
    *run = sorted_run_new(writer->context, &writer->header, segments, bytes / sizeof *segments);
    (*run)->needs_row = true;
    (*run)->may_hide = writer->may_hide;
    return true;
}

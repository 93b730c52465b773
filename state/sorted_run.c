#include "state/sorted_run.h"

#include "core/base/memory.h"
#include "core/base/varint.h"
#include "state/blobs.h"
#include "state/database.h"

#include <lz4.h>

static size_t own_bytes(const struct sorted_run *run) {
    return sizeof *run + run->segment_count * (sizeof *run->segments + sizeof *run->directories);
}

struct sorted_run *sorted_run_new(struct sorted_run_context *context, const struct sorted_run_header *header,
                                  struct segment_header *segments, size_t segment_count) {
    struct sorted_run *run = mem_alloc(sizeof *run);
    *run = (struct sorted_run){
        .context = context, .header = *header, .segment_count = segment_count, .segments = segments};
    run->directories = mem_zalloc(segment_count * sizeof *run->directories);
    for (size_t i = 0; i < segment_count; i++) {
        run->block_count += segments[i].block_count;
        run->filter_bytes += (int64_t)(segments[i].filter_lines * sizeof(struct filter_line));
        run->stored_bytes += segments[i].blob_bytes;
    }
    context->memory += own_bytes(run);
    return run;
}

struct sorted_run *sorted_run_decode(struct sorted_run_context *context, struct str row, struct error *err) {
    struct sorted_run_header header;
    if (row.length <= sizeof header || (row.length - sizeof header) % sizeof(struct segment_header) != 0) {
        database_damaged(context->catalog.checkpoint, "a record of state has the wrong size", err);
        return NULL;
    }
    size_t segment_bytes = row.length - sizeof header;
    memcpy(&header, row.data, sizeof header);
    struct segment_header *segments = memcpy(mem_alloc(segment_bytes), row.data + sizeof header, segment_bytes);
    return sorted_run_new(context, &header, segments, segment_bytes / sizeof *segments);
}

void sorted_run_free(struct sorted_run *run) {
    if (!run) return;
    for (size_t i = 0; i < run->segment_count; i++) sorted_run_forget_directory(run, i);
    sorted_run_forget_block(run);
    run->context->memory -= own_bytes(run);
    mem_free(run->segments);
    mem_free(run->directories);
    mem_free(run);
}

/* Big-endian, so that the catalog lists a shard's runs from oldest to newest. */
static struct str row_key(const struct sorted_run *run, char key[SORTED_RUN_KEY_BYTES]) {
    uint64_t sequence = __builtin_bswap64((uint64_t)run->header.sequence);
    key[0] = (char)(run->context->family * MOST_STATE_SHARDS + run->context->shard);
    memcpy(key + 1, &sequence, sizeof sequence);
    return (struct str){key, SORTED_RUN_KEY_BYTES};
}

bool sorted_run_put_row(const struct sorted_run *run, struct error *err) {
    char key[SORTED_RUN_KEY_BYTES];
    AUTO_BUFFER struct buffer row = {0};
    buffer_append(&row, &run->header, sizeof run->header);
    buffer_append(&row, run->segments, run->segment_count * sizeof *run->segments);
    return kv_put(run->context->catalog, row_key(run, key), buffer_str(&row), err);
}

bool sorted_run_delete_row(const struct sorted_run *run, struct error *err) {
    char key[SORTED_RUN_KEY_BYTES];
    return run->is_unsaved || kv_delete(run->context->catalog, row_key(run, key), err);
}

bool sorted_run_delete(const struct sorted_run *run, struct error *err) {
    for (size_t i = 0; i < run->segment_count; i++)
        if (!blob_delete(run->context->catalog.checkpoint, run->segments[i].blob_id, err)) return false;
    return sorted_run_delete_row(run, err);
}

void sorted_run_forget_directory(struct sorted_run *run, size_t segment) {
    struct directory *directory = &run->directories[segment];
    run->context->memory -= directory->bytes;
    mem_free(directory->allocation);
    *directory = (struct directory){0};
}

void sorted_run_forget_block(struct sorted_run *run) {
    run->context->memory -= run->found.capacity;
    buffer_free(&run->found);
}

size_t sorted_run_directory_bytes(const struct sorted_run *run, unsigned halvings) {
    if (halvings > FILTER_MAX_HALVINGS) return 0;
    return ((size_t)run->filter_bytes >> halvings) + (size_t)run->block_count * sizeof(struct block_header);
}

void sorted_run_set_halvings(struct sorted_run *run, unsigned halvings) {
    if (halvings == run->halvings) return;
    run->halvings = halvings;
    for (size_t i = 0; i < run->segment_count; i++) sorted_run_forget_directory(run, i);
}

static bool load_directory(struct sorted_run *run, size_t segment, struct error *err) {
    const struct segment_header *header = &run->segments[segment];
    uint32_t stored_bytes = header->blob_bytes - header->directory_offset, lines = header->filter_lines;
    AUTO_FREE struct filter_line *stored = mem_alloc(stored_bytes);
    if (!blob_read(run->context->catalog.checkpoint, header->blob_id, header->directory_offset, stored_bytes,
                   header->directory_checksum, stored, err))
        return false;
    bool keeps_one = run->halvings > FILTER_MAX_HALVINGS;
    if (keeps_one) sorted_run_forget_directory(run, run->last_loaded);
    run->last_loaded = segment;
    for (unsigned done = 0; !keeps_one && done < run->halvings && lines % 2 == 0; done++, lines /= 2)
        filter_halve(stored, lines);

    struct directory *directory = &run->directories[segment];
    size_t line_bytes = sizeof *stored, block_bytes = header->block_count * sizeof *directory->blocks;
    directory->bytes = (uint32_t)((lines + 1) * line_bytes + block_bytes);
    directory->allocation = mem_alloc(directory->bytes);
    char *aligned = (char *)directory->allocation + -(uintptr_t)directory->allocation % line_bytes;
    directory->filter = memcpy(aligned, stored, lines * line_bytes);
    directory->filter_lines = lines;
    directory->blocks = memcpy(directory->filter + lines, stored + header->filter_lines, block_bytes);
    run->context->memory += directory->bytes;
    return true;
}

struct directory *sorted_run_directory(struct sorted_run *run, size_t segment, struct error *err) {
    struct directory *directory = &run->directories[segment];
    return LIKELY(directory->filter) || load_directory(run, segment, err) ? directory : NULL;
}

bool sorted_run_read_block(struct sorted_run *run, size_t segment, size_t block, struct buffer *out,
                           struct error *err) {
    struct checkpoint *checkpoint = run->context->catalog.checkpoint;
    const struct directory *directory = sorted_run_directory(run, segment, err);
    if (!directory) return false;
    const struct segment_header *in = &run->segments[segment];
    const struct block_header *header = &directory->blocks[block];
    uint32_t stored_bytes = (block + 1 < in->block_count ? header[1].offset : in->directory_offset) - header->offset;
    bool is_compressed = stored_bytes < header->plain_bytes;
    out->length = 0;
    char *plain = buffer_reserve(out, (size_t)header->plain_bytes + (is_compressed ? stored_bytes : 0) + PACK_SLACK);
    char *stored = is_compressed ? plain + header->plain_bytes : plain;
    if (!blob_read(checkpoint, in->blob_id, header->offset, stored_bytes, header->checksum, stored, err)) return false;
    int plain_bytes = (int)header->plain_bytes;
    if (is_compressed && LZ4_decompress_safe(stored, plain, (int)stored_bytes, plain_bytes) != plain_bytes)
        return database_damaged(checkpoint, "a block of state cannot be unpacked", err);
    out->length = header->plain_bytes;
    return true;
}

/* The last segment that starts at or before the hash. Hashes are spread evenly, so the first guess is close. */
size_t sorted_run_locate(const struct sorted_run *run, uint64_t hash) {
    size_t segment = (hash << run->context->shard_bits >> 32) * run->segment_count >> 32;
    while (segment + 1 < run->segment_count && run->segments[segment + 1].first_hash <= hash) segment++;
    while (segment > 0 && run->segments[segment].first_hash > hash) segment--;
    const struct directory *directory = &run->directories[segment];
    if (directory->filter) __builtin_prefetch(&directory->filter[filter_line_of(hash, directory->filter_lines)]);
    return segment;
}

static size_t block_of(const struct block_header *blocks, size_t count, uint64_t hash) {
    size_t first = 0;
    for (; count > 1; count -= count / 2) first += blocks[first + count / 2].first_hash <= hash ? count / 2 : 0;
    return first;
}

static bool read_found(struct sorted_run *run, size_t segment, size_t block, struct error *err) {
    if (run->found.length && run->found_segment == segment && run->found_block == block) return true;
    run->found_segment = segment;
    run->found_block = block;
    run->context->blocks_read++;
    size_t capacity = run->found.capacity;
    bool was_read = sorted_run_read_block(run, segment, block, &run->found, err);
    run->context->memory += run->found.capacity - capacity;
    return was_read;
}

const char *record_decode(const struct sorted_run *run, const char *in, struct record *record) {
    uint64_t key_length, zigzag, packed_length, value_length = 0;
    in = varint_get(varint_get(varint_get(in, &key_length), &zigzag), &packed_length);
    if (packed_length) in = varint_get(in, &value_length);
    record->key.expiry_us = (int64_t)((uint64_t)run->header.base_expiry_us + (uint64_t)zigzag_decode(zigzag));
    record->hides = key_length & RECORD_HIDES;
    record->is_tombstone = key_length & RECORD_IS_TOMBSTONE;
    if (UNLIKELY(record->is_tombstone)) record->key.expiry_us = EXPIRES_NEVER;
    key_length &= RECORD_HIDES - 1;
    record->key.bytes = (struct str){in, key_length};
    record->value_length = (uint32_t)value_length;
    record->packed_value = (struct str){in + key_length, packed_length};
    return in + key_length + packed_length;
}

bool sorted_run_find(struct sorted_run *run, size_t segment, const struct state_key *key, struct record *record,
                     bool *found, struct error *err) {
    *found = false;
    const struct directory *directory = sorted_run_directory(run, segment, err);
    if (!directory) return false;
    if (LIKELY(!filter_may_hold(directory->filter, directory->filter_lines, key->hash))) return true;
    if (!read_found(run, segment, block_of(directory->blocks, run->segments[segment].block_count, key->hash), err))
        return false;
    for (const char *at = run->found.data, *end = at + run->found.length; at < end && !*found;) {
        at = record_decode(run, at, record);
        *found = str_equal(record->key.bytes, key->bytes);
    }
    record->key.hash = key->hash;
    return true;
}

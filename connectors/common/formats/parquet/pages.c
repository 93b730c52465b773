#include "connectors/common/formats/parquet/pages.h"

#include "connectors/common/formats/parquet/codec.h"
#include "connectors/common/formats/parquet/spill.h"
#include "connectors/common/formats/parquet/thrift.h"
#include "core/base/memory.h"

#include <zlib.h>

#define READ_AHEAD ((size_t)32 << 10)
#define USUAL_HEADER_SIZE 256
#define MAX_HEADER_SIZE ((size_t)16 << 20)

struct page_header {
    int32_t type, size, packed_size, crc;
    int32_t count, encoding;
    int32_t definition_encoding, repetition_encoding; /* Version 1. */
    int32_t definition_size, repetition_size;         /* Version 2. */
    bool has_crc, is_stored;
};

void page_cursor_init(struct page_cursor *cursor, const struct parquet_input *input, const struct shape *leaf,
                      const struct chunk_metadata *chunk, bool levels_only) {
    *cursor = (struct page_cursor){.input = input,
                                   .leaf = leaf,
                                   .codec = chunk->codec,
                                   .levels_only = levels_only,
                                   .offset = chunk->start,
                                   .end = chunk->start + chunk->size,
                                   .chunk_left = chunk->levels,
                                   .values.element = leaf->element};
}

void page_cursor_free(struct page_cursor *cursor) {
    buffer_free(&cursor->fetched);
    buffer_free(&cursor->page);
    values_free(&cursor->values);
    mem_free(cursor->damage);
    cursor->damage = NULL;
}

size_t page_cursor_held_bytes(const struct page_cursor *cursor) {
    return cursor->fetched.capacity + cursor->page.capacity + values_held_bytes(&cursor->values);
}

char *page_buffer_renew(struct buffer *page, size_t size) {
    size += ARENA_SLACK;
    if (page->capacity <= size || page->capacity > 4 * size) buffer_free(page);
    page->length = 0;
    return buffer_reserve(page, page->capacity ? size : size + size / 16);
}

/* Keeps only what is not used. A packed page is not needed again, and there is one for each leaf. */
static void trim_fetched(struct page_cursor *cursor) {
    if (cursor->fetched.capacity <= budget_share(1024, SIZE_MAX) + 4 * READ_AHEAD) return;
    struct buffer rest = {0};
    buffer_append(&rest, cursor->fetched.data + cursor->fetched_used, cursor->fetched.length - cursor->fetched_used);
    buffer_free(&cursor->fetched);
    cursor->fetched = rest;
    cursor->fetched_used = 0;
}

/* Sets `*bytes` to all that is fetched and not used: at least `wanted`, unless the chunk ends first. */
static bool fetch(struct page_cursor *cursor, size_t wanted, struct str *bytes, struct error *err) {
    struct buffer *fetched = &cursor->fetched;
    size_t held = fetched->length - cursor->fetched_used;
    if (held < wanted && cursor->offset < cursor->end) {
        if (held) memmove(fetched->data, fetched->data + cursor->fetched_used, held);
        fetched->length = held;
        cursor->fetched_used = 0;
        size_t more = MIN(wanted - held + READ_AHEAD, (size_t)(cursor->end - cursor->offset));
        if (!cursor->input->read(cursor->input->context, buffer_reserve(fetched, more), more, cursor->offset, err))
            return false;
        cursor->offset += (int64_t)more;
        held = fetched->length += more;
    }
    *bytes = held ? (struct str){fetched->data + cursor->fetched_used, held} : STR("");
    return true;
}

/* `members` says where each numbered field goes, from 1. */
static void read_details(struct wire *in, enum thrift_type type, int32_t *const members[static 6],
                         struct page_header *header) {
    THRIFT_FIELDS(field, in, type) {
        if (field.id >= 1 && field.id <= 6 && members[field.id - 1])
            *members[field.id - 1] = thrift_i32(in, field.type);
        if (field.id == 7) header->is_stored = field.type == THRIFT_FALSE;
    }
}

static struct page_header parse_header(struct wire *in) {
    struct page_header header = {.type = -1, .size = -1, .packed_size = -1, .count = -1};
    int32_t *const version_1[6] = {&header.count, &header.encoding, &header.definition_encoding,
                                   &header.repetition_encoding};
    int32_t *const version_2[6] = {&header.count,          NULL, NULL, &header.encoding, &header.definition_size,
                                   &header.repetition_size};
    int32_t *const dictionary[6] = {&header.count, &header.encoding};
    THRIFT_FIELDS(field, in, THRIFT_STRUCT) {
        header.has_crc |= field.id == 4;
        switch (field.id) {
        case 1: header.type = thrift_i32(in, field.type); break;
        case 2: header.size = thrift_i32(in, field.type); break;
        case 3: header.packed_size = thrift_i32(in, field.type); break;
        case 4: header.crc = thrift_i32(in, field.type); break;
        case 5: read_details(in, field.type, version_1, &header); break;
        case 7: read_details(in, field.type, dictionary, &header); break;
        case 8: read_details(in, field.type, version_2, &header); break;
        default: break;
        }
    }
    return header;
}

/* A header does not say how long it is. */
static bool read_header(struct page_cursor *cursor, struct page_header *header, struct error *err) {
    struct str bytes;
    for (size_t wanted = USUAL_HEADER_SIZE; wanted <= MAX_HEADER_SIZE; wanted = 2 * bytes.length) {
        if (!fetch(cursor, wanted, &bytes, err)) return false;
        struct wire in = wire_of(bytes);
        *header = parse_header(&in);
        if (in.bad && cursor->offset < cursor->end) continue;
        if (in.bad) break;
        cursor->fetched_used += bytes.length - wire_left(&in);
        if ((header->size | header->packed_size | header->definition_size | header->repetition_size) < 0) break;
        return (size_t)MAX(header->size, header->packed_size) <= MAX_PAGE_SIZE || fail_as_too_large(err);
    }
    return fail_as_damaged(err);
}

static bool decompress_exactly(int codec, struct str packed, char *out, size_t size) {
    size_t got = size;
    return decompress_block(parquet_compression(codec), packed, out, &got) == BLOCK_OK && got == size;
}

/* Hadoop puts both sizes, big-endian, before each block. */
static bool decompress_hadoop_lz4(struct str packed, char *out, size_t size) {
    for (struct wire in = wire_of(packed); wire_left(&in);) {
        size_t block_size = __builtin_bswap32((uint32_t)wire_fixed(&in, 4));
        struct str block = wire_take(&in, __builtin_bswap32((uint32_t)wire_fixed(&in, 4)));
        if (in.bad || block_size > size || !decompress_exactly(PARQUET_LZ4, block, out, block_size)) return false;
        out += block_size;
        size -= block_size;
    }
    return size == 0;
}

static bool decompress_page(int codec, struct str packed, char *out, size_t size, struct error *err) {
    if (!size) return true;
    if (codec == PARQUET_LZO || codec == PARQUET_BROTLI || (unsigned)codec > PARQUET_LZ4_RAW)
        return error_set(err, ERR_DATA, "it is compressed with %s, which weir cannot read; use snappy or zstd",
                         codec == PARQUET_LZO      ? "LZO"
                         : codec == PARQUET_BROTLI ? "Brotli"
                                                   : "an unknown codec");
    return (codec == PARQUET_LZ4 && decompress_hadoop_lz4(packed, out, size)) ||
           decompress_exactly(codec, packed, out, size) ||
           error_set(err, ERR_DATA, "a page is damaged: it does not decompress");
}

/* Reads a page into cursor->page. In version 2, the levels at its start are not compressed. */
static bool read_body(struct page_cursor *cursor, const struct page_header *header, struct error *err) {
    size_t size = (size_t)header->size, packed_size = (size_t)header->packed_size;
    size_t levels = (size_t)header->definition_size + (size_t)header->repetition_size;
    struct str bytes;
    if (!fetch(cursor, packed_size, &bytes, err)) return false;
    if (bytes.length < packed_size || levels > MIN(size, packed_size)) return fail_as_damaged(err);
    cursor->fetched_used += packed_size;
    if (header->has_crc && crc32_z(0, (const Bytef *)bytes.data, packed_size) != (uint32_t)header->crc)
        return error_set(err, ERR_DATA, "a page is damaged: its checksum differs");
    char *out = bytes_put(page_buffer_renew(&cursor->page, size), bytes.data, levels);
    cursor->page.length = size;
    return decompress_page(header->is_stored ? PARQUET_UNCOMPRESSED : cursor->codec,
                           (struct str){bytes.data + levels, packed_size - levels}, out, size - levels, err);
}

static void start_levels(struct level_reader *reader, uint8_t most, const struct page_header *header, int32_t encoding,
                         int32_t header_size, struct wire *in) {
    unsigned width = bits_for(most);
    uint64_t size = (uint64_t)header_size;
    reader->bit_packed = header->type == PAGE_DATA && encoding == ENCODING_BIT_PACKED;
    if (reader->bit_packed)
        size = ((uint64_t)header->count * width + 7) / 8;
    else if (header->type == PAGE_DATA && most)
        size = encoding == ENCODING_RLE ? wire_fixed(in, sizeof(uint32_t)) : wire_fail(in);
    reader->runs = (struct rle_reader){.in = wire_of(wire_take(in, size)), .width = width};
}

/* A page is outside the piece's arena, so nothing else keeps all threads from taking a large one at once. */
static bool await_room(const struct page_header *header, struct piece *piece, struct error *err) {
    size_t size = (size_t)header->size + (size_t)header->packed_size;
    if (!check_page_fits(size, err)) return false;
    return !piece || size <= budget_share(32, SIZE_MAX) || piece_await_oldest(piece) || take_piece_error(piece, err);
}

static bool next_data_page(struct page_cursor *cursor, struct piece *piece, struct error *err) {
    struct page_header header;
    do {
        if (!read_header(cursor, &header, err) || !await_room(&header, piece, err) || !read_body(cursor, &header, err))
            return false;
        trim_fetched(cursor);
        if (header.type == PAGE_DICTIONARY && !cursor->levels_only &&
            !values_load_dictionary(&cursor->values, buffer_str(&cursor->page), (uint32_t)header.count, err))
            return false;
    } while ((header.type != PAGE_DATA && header.type != PAGE_DATA_V2) || !header.count);
    if (header.count < 0 || header.count > cursor->chunk_left) return fail_as_damaged(err);
    cursor->page_left = header.count;
    struct wire in = wire_of(buffer_str(&cursor->page));
    const struct shape *leaf = cursor->leaf;
    start_levels(&cursor->repetitions, leaf->repetition, &header, header.repetition_encoding, header.repetition_size,
                 &in);
    start_levels(&cursor->definitions, leaf->definition, &header, header.definition_encoding, header.definition_size,
                 &in);
    if (in.bad) return fail_as_damaged(err);
    return cursor->levels_only || values_start(&cursor->values, header.encoding, wire_take(&in, wire_left(&in)), err);
}

/* The window stays zero when `most` is. */
static bool fill_window(struct level_reader *reader, uint8_t most, size_t count) {
    if (!most) return true;
    uint32_t levels[LEVEL_WINDOW], highest = 0;
    struct rle_reader *runs = &reader->runs;
    if (!reader->bit_packed && !rle_read(runs, levels, count)) return false;
    for (size_t i = 0; i < count && reader->bit_packed; i++) {
        levels[i] = 0;
        for (unsigned k = 0; k < runs->width; k++, runs->bit++)
            levels[i] = levels[i] << 1 | (runs->in.at[runs->bit / 8] >> (7 - runs->bit % 8) & 1);
    }
    for (size_t i = 0; i < count; i++) {
        highest = MAX(highest, levels[i]);
        reader->window[i] = (uint8_t)levels[i];
    }
    return highest <= most;
}

static bool next_window(struct page_cursor *cursor, const struct leaf_reading *reading) {
    struct error *err = reading->err;
    if (reading->piece && !piece_keep_going(reading->piece)) return take_piece_error(reading->piece, err);
    if (cursor->spill) return leaf_spill_next_window(cursor, err);
    if (!cursor->page_left && !next_data_page(cursor, reading->piece, err)) return false;
    size_t count = cursor->window_size = (size_t)MIN(cursor->page_left, LEVEL_WINDOW);
    cursor->window_used = 0;
    cursor->page_left -= (int64_t)count;
    cursor->chunk_left -= (int64_t)count;
    return (fill_window(&cursor->repetitions, cursor->leaf->repetition, count) &&
            fill_window(&cursor->definitions, cursor->leaf->definition, count)) ||
           fail_as_damaged(err);
}

bool page_cursor_ended(const struct page_cursor *cursor) {
    return !cursor->chunk_left && cursor->window_used == cursor->window_size;
}

/* How many levels of the window to take; they start at most `*rows_left` rows. */
static size_t levels_to_take(const struct page_cursor *cursor, int64_t *rows_left) {
    size_t available = cursor->window_size - cursor->window_used, count = 0;
    if (!cursor->leaf->repetition) {
        count = MIN(available, (size_t)*rows_left);
        *rows_left -= (int64_t)count;
        return count;
    }
    const uint8_t *repetitions = cursor->repetitions.window + cursor->window_used;
    for (; count < available && (repetitions[count] || *rows_left); count++) *rows_left -= !repetitions[count];
    return count;
}

static size_t value_size_of(const struct page_cursor *cursor) {
    return cursor->levels_only ? 0 : raw_size(cursor->leaf->element->physical);
}

struct leaf_buffers leaf_buffers_new(struct arena *arena, const struct page_cursor *cursor, size_t levels) {
    struct leaf_buffers leaf = {{.arena = arena}, {.arena = arena}, {.arena = arena}};
    buffer_reserve(&leaf.definitions, levels);
    buffer_reserve(&leaf.repetitions, levels);
    buffer_reserve(&leaf.values, levels * value_size_of(cursor));
    return leaf;
}

/* The next `count` levels of the window, with their values. */
static bool take_levels(struct page_cursor *cursor, struct leaf_reading *reading, size_t count,
                        struct leaf_buffers *out) {
    const uint8_t *levels = cursor->definitions.window + cursor->window_used, most = cursor->leaf->definition;
    size_t present = 0, value_size = value_size_of(cursor);
    for (size_t i = 0; i < count; i++) present += levels[i] == most;
    struct str stepped_over[LEVEL_WINDOW];
    void *values = stepped_over;
    if (column_room_take(&reading->room, count, cursor->level_bytes)) {
        buffer_append(&out->definitions, levels, count);
        buffer_append(&out->repetitions, cursor->repetitions.window + cursor->window_used, count);
        values = buffer_reserve(&out->values, present * value_size);
        out->values.length += present * value_size;
    }
    cursor->window_used += count;
    return !value_size || values_read(&cursor->values, reading->arena, &reading->room, values, present, reading->err);
}

bool page_cursor_read_levels(struct page_cursor *cursor, struct leaf_reading *reading, size_t most,
                             struct leaf_buffers *out) {
    if (cursor->window_used == cursor->window_size && !next_window(cursor, reading)) return false;
    return take_levels(cursor, reading, MIN(most, cursor->window_size - cursor->window_used), out);
}

bool page_cursor_read(struct page_cursor *cursor, struct leaf_reading *reading, int64_t rows,
                      struct leaf_buffers *out) {
    /* A list may go on in the next window, and in the next page. */
    for (bool is_first = true; (rows || cursor->leaf->repetition) && !page_cursor_ended(cursor); is_first = false) {
        if (cursor->window_used == cursor->window_size && !next_window(cursor, reading)) return false;
        if (is_first && cursor->repetitions.window[cursor->window_used]) return fail_as_damaged(reading->err);
        size_t count = levels_to_take(cursor, &rows);
        if (!count) break;
        if (!take_levels(cursor, reading, count, out)) return false;
    }
    return !rows || fail_as_damaged(reading->err);
}

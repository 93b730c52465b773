#include "connectors/common/formats/parquet/pages.h"

#include "connectors/common/formats/parquet/codec.h"
#include "connectors/common/formats/parquet/thrift.h"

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
    cursor->page.length = 0;
    char *out = bytes_put(buffer_reserve(&cursor->page, size + ARENA_SLACK), bytes.data, levels);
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

static bool next_data_page(struct page_cursor *cursor, struct error *err) {
    struct page_header header;
    do {
        if (!read_header(cursor, &header, err) || !read_body(cursor, &header, err)) return false;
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

static bool next_window(struct page_cursor *cursor, struct error *err) {
    if (!cursor->page_left && !next_data_page(cursor, err)) return false;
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
static size_t levels_to_take(const struct page_cursor *cursor, uint32_t *rows_left) {
    size_t available = cursor->window_size - cursor->window_used, count = 0;
    if (!cursor->leaf->repetition) {
        count = MIN(available, *rows_left);
        *rows_left -= (uint32_t)count;
        return count;
    }
    const uint8_t *repetitions = cursor->repetitions.window + cursor->window_used;
    for (; count < available && (repetitions[count] || *rows_left); count++) *rows_left -= !repetitions[count];
    return count;
}

bool page_cursor_read(struct page_cursor *cursor, struct arena *arena, size_t limit, uint32_t rows,
                      struct leaf_rows *out, struct error *err) {
    struct buffer definitions = {.arena = arena}, repetitions = {.arena = arena}, values = {.arena = arena};
    const struct shape *leaf = cursor->leaf;
    size_t value_size = cursor->levels_only ? 0 : raw_size(leaf->element->physical);
    buffer_reserve(&definitions, rows);
    buffer_reserve(&repetitions, rows);
    buffer_reserve(&values, rows * value_size);
    cursor->values.stretch++;
    /* A list may go on in the next window, and in the next page. */
    while ((rows || leaf->repetition) && !page_cursor_ended(cursor)) {
        if (cursor->window_used == cursor->window_size && !next_window(cursor, err)) return false;
        size_t count = levels_to_take(cursor, &rows), present = 0;
        if (!count) break;
        const uint8_t *levels = cursor->definitions.window + cursor->window_used;
        for (size_t i = 0; i < count; i++) present += levels[i] == leaf->definition;
        buffer_append(&definitions, levels, count);
        buffer_append(&repetitions, cursor->repetitions.window + cursor->window_used, count);
        cursor->window_used += count;
        /* Each level may become a slot of 17 bytes. */
        if (arena_used(arena) + 17 * definitions.length > limit) return fail_as_too_large(err);
        if (value_size &&
            !values_read(&cursor->values, arena, limit, buffer_reserve(&values, present * value_size), present, err))
            return false;
        values.length += present * value_size;
    }
    if (rows || repetitions.data[0]) return fail_as_damaged(err);
    *out =
        (struct leaf_rows){(uint8_t *)definitions.data, (uint8_t *)repetitions.data, definitions.length, values.data};
    return true;
}

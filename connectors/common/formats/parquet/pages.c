#include "connectors/common/formats/parquet/pages.h"

#include "connectors/common/formats/parquet/codec.h"
#include "connectors/common/formats/parquet/spill.h"
#include "connectors/common/formats/parquet/thrift.h"
#include "connectors/common/formats/parquet/unpack.h"
#include "core/base/memory.h"

#include <zlib.h>

#define READ_AHEAD ((size_t)32 << 10)
#define USUAL_HEADER_SIZE 256
#define MAX_HEADER_SIZE ((size_t)16 << 20)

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

struct page_header page_header_parse(struct wire *in) {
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
        *header = page_header_parse(&in);
        if (in.bad && cursor->offset < cursor->end) continue;
        if (in.bad) break;
        cursor->fetched_used += bytes.length - wire_left(&in);
        if ((header->size | header->packed_size | header->definition_size | header->repetition_size) < 0) break;
        return (size_t)MAX(header->size, header->packed_size) <= MAX_PAGE_SIZE || fail_as_too_large(err);
    }
    return fail_as_damaged(err);
}

/* In version 2, the levels at a page's start are not compressed. */
static bool unpack_body(const struct page_cursor *cursor, const struct page_header *header,
                        const struct unpacking *unpacking, const char *packed, char *out) {
    size_t size = (size_t)header->size, packed_size = (size_t)header->packed_size;
    size_t levels = (size_t)header->definition_size + (size_t)header->repetition_size;
    if (levels > MIN(size, packed_size)) return fail_as_damaged(unpacking->err);
    uLong crc = 0;
    for (size_t at = 0; header->has_crc && at < packed_size; at += MAPPING_RESIDENT_BYTES) {
        crc = crc32_z(crc, (const Bytef *)packed + at, MIN(packed_size - at, MAPPING_RESIDENT_BYTES));
        if (unpacking->from) mapping_touch(unpacking->from, MAPPING_RESIDENT_BYTES);
    }
    if (header->has_crc && crc != (uint32_t)header->crc)
        return error_set(unpacking->err, ERR_DATA, "a page is damaged: its checksum differs");
    return unpack_page(unpacking, PARQUET_UNCOMPRESSED, (struct str){packed, levels}, out, levels) &&
           unpack_page(unpacking, header->is_stored ? PARQUET_UNCOMPRESSED : cursor->codec,
                       (struct str){packed + levels, packed_size - levels}, out + levels, size - levels);
}

/* Into cursor->page. */
static bool read_body(struct page_cursor *cursor, const struct page_header *header, struct error *err) {
    struct str bytes;
    if (!fetch(cursor, (size_t)header->packed_size, &bytes, err)) return false;
    if (bytes.length < (size_t)header->packed_size) return fail_as_damaged(err);
    cursor->fetched_used += (size_t)header->packed_size;
    char *out = page_buffer_renew(&cursor->page, (size_t)header->size);
    cursor->page.length = (size_t)header->size;
    return unpack_body(cursor, header, &(struct unpacking){.err = err}, bytes.data, out);
}

/* Into cursor->values.page. */
static bool read_large_body(struct page_cursor *cursor, const struct page_header *header, struct piece *piece,
                            struct error *err) {
    CLEANUP(mapping_close) struct mapping packed = {0};
    struct mapping *page = &cursor->values.page;
    const char *beside = cursor->input->spill_beside;
    buffer_free(&cursor->page);
    if (!mapping_open(&packed, (size_t)header->packed_size, beside, err)) return false;
    for (size_t at = 0, step; at < packed.length; at += step) {
        struct str bytes;
        step = MIN(packed.length - at, MAPPING_RESIDENT_BYTES);
        if (piece && !piece_keep_going(piece)) return take_piece_error(piece, err);
        if (!fetch(cursor, step, &bytes, err)) return false;
        if (bytes.length < step) return fail_as_damaged(err);
        cursor->fetched_used += step;
        memcpy(packed.data + at, bytes.data, step);
        mapping_touch(&packed, step);
    }
    return mapping_open(page, (size_t)header->size, beside, err) &&
           unpack_body(cursor, header, &(struct unpacking){&packed, page, piece, err}, packed.data, page->data);
}

/* A page is outside the piece's arena, so nothing else keeps all threads from taking a large one at once. */
static bool read_page(struct page_cursor *cursor, struct piece *piece, const struct page_header *header,
                      struct str *body, struct error *err) {
    mapping_close(&cursor->values.page);
    size_t size = (size_t)header->size + (size_t)header->packed_size;
    if (piece && size > budget_share(32, SIZE_MAX) && !piece_await_oldest(piece)) return take_piece_error(piece, err);
    bool is_large = size > budget_share(4, SIZE_MAX) && cursor->input->spill_beside;
    if (!(is_large ? read_large_body(cursor, header, piece, err) : read_body(cursor, header, err))) return false;
    trim_fetched(cursor);
    *body = (struct str){is_large ? cursor->values.page.data : cursor->page.data, (size_t)header->size};
    return true;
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

static bool is_data(const struct page_header *header) {
    return header->type == PAGE_DATA || header->type == PAGE_DATA_V2;
}

/* Some writers take the prefix of a page's first value from the page before. */
static bool stands_alone(int encoding) { return encoding != ENCODING_DELTA_BYTE_ARRAY; }

static void skip_body(struct page_cursor *cursor, const struct page_header *header) {
    size_t held = MIN(cursor->fetched.length - cursor->fetched_used, (size_t)header->packed_size);
    cursor->fetched_used += held;
    cursor->offset = MIN(cursor->end, cursor->offset + header->packed_size - (int64_t)held);
    cursor->chunk_left -= header->count;
}

/* It steps over pages as far as they lie within `*skipped` levels, and takes their levels off that. */
static bool next_data_page(struct page_cursor *cursor, struct piece *piece, int64_t *skipped, struct error *err) {
    struct page_header header;
    struct str body;
    do {
        if (!read_header(cursor, &header, err)) return false;
        while (is_data(&header) && stands_alone(header.encoding) && header.count > 0 && header.count <= *skipped) {
            *skipped -= header.count;
            skip_body(cursor, &header);
            if (!read_header(cursor, &header, err)) return false;
        }
        if (!read_page(cursor, piece, &header, &body, err)) return false;
        if (header.type == PAGE_DICTIONARY && !cursor->levels_only &&
            !values_load_dictionary(&cursor->values, body, (uint32_t)header.count, err))
            return false;
    } while (!is_data(&header) || !header.count);
    if (header.count < 0 || header.count > cursor->chunk_left) return fail_as_damaged(err);
    cursor->page_left = header.count;
    struct wire in = wire_of(body);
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
    if (!runs->packed && runs->left >= count) {
        runs->left -= count;
        memset(reader->window, (int)runs->value, count);
        return runs->value <= most;
    }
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
    if (!cursor->page_left && !next_data_page(cursor, reading->piece, &(int64_t){0}, err)) return false;
    size_t count = cursor->window_size = (size_t)MIN(cursor->page_left, LEVEL_WINDOW);
    cursor->window_used = 0;
    mapping_touch(&cursor->values.page, 2 * count);
    cursor->page_left -= (int64_t)count;
    cursor->chunk_left -= (int64_t)count;
    return (fill_window(&cursor->repetitions, cursor->leaf->repetition, count) &&
            fill_window(&cursor->definitions, cursor->leaf->definition, count)) ||
           fail_as_damaged(err);
}

bool page_cursor_skip_pages(struct page_cursor *cursor, struct leaf_reading *reading, int64_t *rows) {
    int64_t in_page = cursor->page_left + (int64_t)(cursor->window_size - cursor->window_used);
    if (cursor->leaf->repetition || cursor->spill || !stands_alone(cursor->values.encoding) || *rows < in_page)
        return true;
    *rows -= in_page;
    cursor->chunk_left -= cursor->page_left;
    cursor->window_used = cursor->window_size;
    return next_data_page(cursor, reading->piece, rows, reading->err);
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
    if (memcmp(levels, levels + 1, count - 1) == 0)
        present = *levels == most ? count : 0;
    else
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
    if (cursor->lacks_last && cursor->window_used == cursor->window_size) reading->room = (struct column_room){0, true};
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

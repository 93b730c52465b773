/* Version 1 pages that start at a row. A whole chunk uses a dictionary or none of it does. */
#include "connectors/common/formats/parquet/chunk.h"

#include "connectors/common/formats/parquet/dictionary.h"
#include "connectors/common/formats/parquet/rle.h"
#include "core/base/memory.h"

#include <zlib.h>

#define PAGE_LEVELS 32768
#define PAGE_BYTES ((size_t)1 << 20)

int64_t chunk_put_page(struct buffer *pages, enum page_type type, enum encoding encoding, size_t count, size_t size,
                       struct str packed) {
    size_t start = pages->length;
    struct thrift_writer out = {.out = pages};
    thrift_put_int(&out, 1, THRIFT_I32, type);
    thrift_put_int(&out, 2, THRIFT_I32, (int64_t)size);
    thrift_put_int(&out, 3, THRIFT_I32, (int64_t)packed.length);
    thrift_put_int(&out, 4, THRIFT_I32, (int32_t)crc32_z(0, (const Bytef *)packed.data, packed.length));
    thrift_begin(&out, type == PAGE_DATA ? 5 : 7);
    thrift_put_int(&out, 1, THRIFT_I32, (int64_t)count);
    thrift_put_int(&out, 2, THRIFT_I32, encoding);
    if (type == PAGE_DATA) {
        thrift_put_int(&out, 3, THRIFT_I32, ENCODING_RLE);
        thrift_put_int(&out, 4, THRIFT_I32, ENCODING_RLE);
    }
    thrift_end(&out);
    thrift_end(&out);
    buffer_append(pages, packed.data, packed.length);
    return (int64_t)(pages->length - start - packed.length + size);
}

static void put_page(struct chunk *chunk, struct compressor *compressor, enum page_type type, enum encoding encoding,
                     size_t count, struct str body) {
    chunk->unpacked_size +=
        chunk_put_page(&chunk->pages, type, encoding, count, body.length, compress_block(compressor, body));
}

void chunk_put_levels(struct buffer *body, const char *levels, size_t count, uint8_t most) {
    size_t start = body->length;
    buffer_append(body, &(uint32_t){0}, sizeof(uint32_t));
    if (memcmp(levels, levels + 1, count - 1) == 0) {
        rle_append_run(body, (uint8_t)levels[0], count, bits_for(most));
    } else {
        AUTO_FREE uint32_t *numbers = mem_alloc(count * sizeof(uint32_t));
        for (size_t i = 0; i < count; i++) numbers[i] = (uint8_t)levels[i];
        rle_append(body, numbers, count, bits_for(most));
    }
    memcpy(body->data + start, &(uint32_t){(uint32_t)(body->length - start - sizeof(uint32_t))}, sizeof(uint32_t));
}

void chunk_put_booleans(struct buffer *body, const char *values, size_t count) {
    size_t size = (count + 7) / 8;
    uint8_t *out = memset(buffer_reserve(body, size), 0, size);
    for (size_t i = 0; i < count; i++) out[i / 8] |= (uint8_t)((values[i] != 0) << i % 8);
    body->length += size;
}

/* Counts from the start of the chunk. With a dictionary, `bytes` is not kept. */
struct extent {
    size_t levels, values, bytes;
};

static struct extent page_end(const struct leaf *leaf, const struct leaf_data *data, bool plain, struct extent start) {
    struct extent end = start;
    size_t total = data->definitions.length;
    if (!leaf->max_repetition && data->value_count == total && (leaf->width || !plain)) {
        size_t levels = MIN(total, start.levels + PAGE_LEVELS);
        return (struct extent){levels, levels, levels * leaf->width};
    }
    if (!leaf->max_repetition && data->value_count == total) {
        size_t last = MIN(total, start.levels + PAGE_LEVELS);
        for (; end.levels < last && end.bytes - start.bytes < PAGE_BYTES; end.levels++)
            end.bytes += plain_value(0, data->values.data + end.bytes).length;
        return (struct extent){end.levels, end.levels, end.bytes};
    }
    for (; end.levels < total; end.levels++) {
        bool full = end.levels - start.levels >= PAGE_LEVELS || end.bytes - start.bytes >= PAGE_BYTES;
        if (full && (!leaf->max_repetition || !data->repetitions.data[end.levels])) break;
        if ((uint8_t)data->definitions.data[end.levels] != leaf->max_definition) continue;
        end.values++;
        if (plain) end.bytes += plain_value(leaf->width, data->values.data + end.bytes).length;
    }
    return end;
}

void chunk_encode(const struct leaf *leaf, enum parquet_codec codec, const struct leaf_data *data,
                  struct chunk *chunk) {
    CLEANUP(dictionary_free) struct dictionary dictionary = {0};
    CLEANUP(compressor_free) struct compressor compressor = {parquet_compression(codec)};
    AUTO_BUFFER struct buffer body = {0};
    bool plain = !dictionary_build(leaf, data, &dictionary);
    chunk->values = (int64_t)data->value_count;
    chunk->nulls = (int64_t)(data->definitions.length - data->value_count);
    chunk->nans = count_nans(leaf, buffer_str(&data->values));
    /* Readers differ on where NaN sorts, so no bound would be right for all of them. */
    chunk->bounds = chunk->nans ? (struct bounds){.state = BOUNDS_UNKNOWN}
                                : bounds_of(leaf, buffer_str(plain ? &data->values : &dictionary.values));
    if (!plain)
        put_page(chunk, &compressor, PAGE_DICTIONARY, ENCODING_PLAIN, dictionary.count, buffer_str(&dictionary.values));
    chunk->dictionary_size = chunk->pages.length;

    for (struct extent start = {0}, end; start.levels < data->definitions.length; start = end) {
        end = page_end(leaf, data, plain, start);
        size_t levels = end.levels - start.levels, values = end.values - start.values;
        body.length = 0;
        if (leaf->max_repetition)
            chunk_put_levels(&body, data->repetitions.data + start.levels, levels, leaf->max_repetition);
        chunk_put_levels(&body, data->definitions.data + start.levels, levels, leaf->max_definition);
        if (!plain) {
            buffer_append_char(&body, (char)dictionary_width(&dictionary));
            rle_append(&body, dictionary.indices + start.values, values, dictionary_width(&dictionary));
        } else if (values && leaf->physical == PHYSICAL_BOOLEAN) {
            chunk_put_booleans(&body, data->values.data + start.bytes, values);
        } else if (values) {
            buffer_append(&body, data->values.data + start.bytes, end.bytes - start.bytes);
        }
        put_page(chunk, &compressor, PAGE_DATA, plain ? ENCODING_PLAIN : ENCODING_RLE_DICTIONARY, levels,
                 buffer_str(&body));
    }
}

static void put_statistics(const struct leaf *leaf, const struct chunk *chunk, struct thrift_writer *out) {
    struct bounds bounds = bounds_for_footer(leaf, chunk->bounds);
    thrift_begin(out, 12);
    thrift_put_int(out, 3, THRIFT_I64, chunk->nulls);
    if (bounds.state == BOUNDS_KNOWN) {
        thrift_put_binary(out, 5, (struct str){bounds.max.bytes, bounds.max.length});
        thrift_put_binary(out, 6, (struct str){bounds.min.bytes, bounds.min.length});
        thrift_put_bool(out, 7, bounds.max.exact);
        thrift_put_bool(out, 8, bounds.min.exact);
    }
    if (leaf->type->layout == LAYOUT_F64) thrift_put_int(out, 9, THRIFT_I64, chunk->nans);
    thrift_end(out);
}

void chunk_describe(const struct leaf *leaf, enum parquet_codec codec, const struct chunk *chunk, int64_t offset,
                    struct thrift_writer *out) {
    thrift_begin(out, 0);
    thrift_put_int(out, 2, THRIFT_I64, 0);
    thrift_begin(out, 3);
    thrift_put_int(out, 1, THRIFT_I32, leaf->physical);
    thrift_put_list(out, 2, THRIFT_I32, chunk->dictionary_size ? 3 : 2);
    thrift_put_int(out, 0, THRIFT_I32, ENCODING_PLAIN);
    thrift_put_int(out, 0, THRIFT_I32, ENCODING_RLE);
    if (chunk->dictionary_size) thrift_put_int(out, 0, THRIFT_I32, ENCODING_RLE_DICTIONARY);
    thrift_put_list(out, 3, THRIFT_BINARY, leaf->path_length);
    for (size_t i = 0; i < leaf->path_length; i++) thrift_put_binary(out, 0, str_of(leaf->path[i]));
    thrift_put_int(out, 4, THRIFT_I32, codec);
    thrift_put_int(out, 5, THRIFT_I64, chunk->values + chunk->nulls);
    thrift_put_int(out, 6, THRIFT_I64, chunk->unpacked_size);
    thrift_put_int(out, 7, THRIFT_I64, (int64_t)chunk->pages.length);
    thrift_put_int(out, 9, THRIFT_I64, offset + (int64_t)chunk->dictionary_size);
    if (chunk->dictionary_size) thrift_put_int(out, 11, THRIFT_I64, offset);
    put_statistics(leaf, chunk, out);
    thrift_end(out);
    thrift_end(out);
}

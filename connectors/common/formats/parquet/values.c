#include "connectors/common/formats/parquet/values.h"

#include "config/size_text.h"

#define STEP 512
#define MAPPED_STEP 16 /* Looking at a string brings in the bytes around it too. */
#define MAX_DICTIONARY_COUNT (1 << 23)
#define MAX_DELTA_BLOCK (1 << 24)

struct dictionary_copy {
    const char *data;
    uint32_t stretch;
};

bool fail_as_damaged(struct error *err) { return error_set(err, ERR_DATA, "a page is damaged"); }

bool fail_as_too_large(struct error *err) {
    return error_set(err, ERR_DATA,
                     "a page would take more than 256 MiB; unless the file is damaged, write it with "
                     "smaller pages and row groups");
}

size_t plain_width(const struct element *element) {
    static const size_t widths[PHYSICAL_FIXED] = {
        [PHYSICAL_INT32] = 4, [PHYSICAL_INT64] = 8, [PHYSICAL_INT96] = 12, [PHYSICAL_FLOAT] = 4, [PHYSICAL_DOUBLE] = 8};
    return element->physical == PHYSICAL_FIXED ? (size_t)element->length : widths[element->physical];
}

static void widen_plain(const struct element *element, const char *bytes, void *out, size_t count) {
    size_t width = plain_width(element);
    if (raw_is_str(element->physical)) {
        for (size_t i = 0; i < count; i++) ((struct str *)out)[i] = (struct str){bytes + i * width, width};
    } else if (width == sizeof(int64_t)) {
        bytes_put(out, bytes, count * width);
    } else {
        for (size_t i = 0; i < count; i++) {
            int32_t value;
            memcpy(&value, bytes + i * sizeof value, sizeof value);
            ((int64_t *)out)[i] = value;
        }
    }
}

static bool read_plain(struct value_reader *reader, struct arena *arena, struct column_room *room, void *out,
                       size_t count) {
    const struct element *element = reader->element;
    struct wire *in = &reader->in;
    if (element->physical == PHYSICAL_BOOLEAN) {
        if (reader->position + count > wire_left(in) * 8) return false;
        for (size_t i = 0, bit = reader->position; i < count; i++, bit++)
            ((int64_t *)out)[i] = in->at[bit / 8] >> bit % 8 & 1;
        reader->position += count;
        return true;
    }
    if (element->physical != PHYSICAL_BYTES) {
        struct str bytes = wire_take(in, count * plain_width(element));
        if (in->bad) return false;
        if (raw_is_str(element->physical) && column_room_take(room, 1, bytes.length))
            bytes.data = arena_copy(arena, bytes.data, bytes.length);
        widen_plain(element, bytes.data, out, count);
        return true;
    }
    struct str *strings = out;
    struct wire rest = *in;
    const char *start = (const char *)in->at;
    for (size_t i = 0; i < count; i++) strings[i] = wire_take(&rest, wire_fixed(&rest, sizeof(uint32_t)));
    *in = rest;
    if (in->bad) return false;
    size_t size = (size_t)((const char *)in->at - start);
    if (!column_room_take(room, 1, size - count * sizeof(uint32_t))) return true;
    const char *copy = arena_copy(arena, start, size);
    for (size_t i = 0; i < count; i++) strings[i].data = copy + (strings[i].data - start);
    return true;
}

/* Byte k of every value is in stream k. */
static bool read_split(struct value_reader *reader, struct arena *arena, struct column_room *room, void *out,
                       size_t count) {
    size_t width = plain_width(reader->element), total = wire_left(&reader->in) / width;
    if (reader->position + count > total) return false;
    size_t first = reader->position;
    reader->position += count;
    if (!column_room_take(room, count, raw_is_str(reader->element->physical) ? width : 0)) return true;
    char *bytes = arena_alloc(arena, count * width);
    for (size_t k = 0; k < width; k++)
        for (size_t i = 0; i < count; i++) bytes[i * width + k] = (char)reader->in.at[k * total + first + i];
    widen_plain(reader->element, bytes, out, count);
    return true;
}

static bool delta_start(struct delta_reader *reader, struct wire in) {
    uint64_t block_size = wire_varint(&in), miniblock_count = wire_varint(&in), count = wire_varint(&in);
    uint64_t first = (uint64_t)wire_zigzag(&in), size = miniblock_count ? block_size / miniblock_count : 0;
    *reader = (struct delta_reader){.in = in,
                                    .left = count,
                                    .last = first,
                                    .miniblock_count = miniblock_count,
                                    .miniblock_size = size,
                                    .taken = size};
    return !in.bad && size && size % 8 == 0 && block_size <= MAX_DELTA_BLOCK;
}

static bool next_miniblock(struct delta_reader *reader) {
    struct wire *in = &reader->in;
    if (!reader->widths.length) {
        reader->min_delta = (uint64_t)wire_zigzag(in);
        reader->widths = wire_take(in, reader->miniblock_count);
        if (in->bad) return false;
    }
    reader->width = (uint8_t)*reader->widths.data++;
    reader->widths.length--;
    reader->taken = 0;
    /* The padding of the last one may be missing. */
    uint64_t size = reader->miniblock_size * reader->width / 8;
    if (reader->width > 64 || (MIN(reader->left, reader->miniblock_size) * reader->width + 7) / 8 > wire_left(in))
        return false;
    reader->packed = (const uint8_t *)wire_take(in, MIN(size, wire_left(in))).data;
    return true;
}

static bool delta_read(struct delta_reader *reader, bool narrow, int64_t *out, size_t count) {
    if (count > reader->left) return false;
    for (size_t i = 0; i < count; i++, reader->left--) {
        if (reader->started) {
            if (reader->taken == reader->miniblock_size && !next_miniblock(reader)) return false;
            reader->last += reader->min_delta + bits_at(reader->packed, reader->taken++ * reader->width, reader->width);
        }
        reader->started = true;
        out[i] = narrow ? (int32_t)reader->last : (int64_t)reader->last;
    }
    return true;
}

/* Starts on the numbers at `*in`, and moves `*in` past them all. */
static bool delta_start_before(struct delta_reader *reader, struct wire *in) {
    if (!delta_start(reader, *in)) return false;
    struct delta_reader ahead = *reader;
    for (ahead.left -= ahead.left > 0; ahead.left; ahead.left -= MIN(ahead.left, ahead.miniblock_size))
        if (!next_miniblock(&ahead)) return false;
    *in = ahead.in;
    return true;
}

static bool read_delta_strings(struct value_reader *reader, struct arena *arena, struct column_room *room,
                               struct str *out, size_t count) {
    int64_t lengths[STEP], prefixes[STEP] = {0};
    if (!delta_read(&reader->deltas, true, lengths, count) ||
        (reader->encoding == ENCODING_DELTA_BYTE_ARRAY && !delta_read(&reader->prefixes, true, prefixes, count)))
        return false;
    struct buffer *previous = &reader->previous;
    size_t most = largest_row_bytes();
    for (size_t i = 0; i < count; i++) {
        struct str rest = wire_take(&reader->in, (uint64_t)lengths[i]);
        size_t shared = (size_t)prefixes[i], length = shared + rest.length;
        if (reader->in.bad || shared > reader->previous_length) return false;
        if (reader->element->physical == PHYSICAL_FIXED && length != plain_width(reader->element)) return false;
        reader->previous_length = length;
        previous->length = MIN(previous->length, shared);
        if (previous->length == shared) buffer_append(previous, rest.data, MIN(rest.length, most - MIN(shared, most)));
        if (column_room_take(room, 1, previous->length == length ? length : SIZE_MAX))
            out[i] = (struct str){arena_copy(arena, previous->data, length), length};
    }
    return true;
}

static bool read_runs(struct value_reader *reader, struct arena *arena, struct column_room *room, void *out,
                      size_t count) {
    uint32_t indices[STEP], most = 0;
    if (!rle_read(&reader->runs, indices, count)) return false;
    if (reader->encoding == ENCODING_RLE) {
        for (size_t i = 0; i < count; i++) ((int64_t *)out)[i] = indices[i] & 1;
        return true;
    }
    for (size_t i = 0; i < count; i++) most = MAX(most, indices[i]);
    if (most >= reader->dictionary_count) return false;
    if (!reader->copies) {
        for (size_t i = 0; i < count; i++) ((int64_t *)out)[i] = ((const int64_t *)reader->dictionary)[indices[i]];
        return true;
    }
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) bytes += ((const struct str *)reader->dictionary)[indices[i]].length;
    if (!column_room_take(room, 1, bytes)) return true;
    for (size_t i = 0; i < count; i++) {
        struct str value = ((const struct str *)reader->dictionary)[indices[i]];
        struct dictionary_copy *copy = &reader->copies[indices[i]];
        if (copy->stretch != reader->stretch)
            *copy = (struct dictionary_copy){arena_copy(arena, value.data, value.length), reader->stretch};
        ((struct str *)out)[i] = (struct str){copy->data, value.length};
    }
    return true;
}

static bool read_step(struct value_reader *reader, struct arena *arena, struct column_room *room, void *out,
                      size_t count) {
    switch (reader->encoding) {
    case ENCODING_PLAIN: return read_plain(reader, arena, room, out, count);
    case ENCODING_BYTE_STREAM_SPLIT: return read_split(reader, arena, room, out, count);
    case ENCODING_DELTA_BINARY_PACKED:
        return delta_read(&reader->deltas, reader->element->physical == PHYSICAL_INT32, out, count);
    case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
    case ENCODING_DELTA_BYTE_ARRAY: return read_delta_strings(reader, arena, room, out, count);
    default: return read_runs(reader, arena, room, out, count);
    }
}

bool values_read(struct value_reader *reader, struct arena *arena, struct column_room *room, void *out, size_t count,
                 struct error *err) {
    bool is_mapped = reader->page.data || reader->dictionary_page.data;
    size_t step = is_mapped && raw_is_str(reader->element->physical) ? MAPPED_STEP : STEP;
    for (size_t done = 0; done < count; done += step) {
        void *to = (char *)out + done * raw_size(reader->element->physical);
        size_t left = wire_left(&reader->in), taken = MIN(count - done, step);
        if (reader->in.bad || !read_step(reader, arena, room, to, taken)) return fail_as_damaged(err);
        if (!is_mapped) continue;
        /* Not every encoding advances `in`. */
        size_t least = taken * MAX(plain_width(reader->element), sizeof(int64_t));
        mapping_touch(&reader->page, MAX(left - wire_left(&reader->in), least));
        mapping_touch(&reader->dictionary_page, taken * MAPPING_FAULT_BYTES);
    }
    return true;
}

bool values_start(struct value_reader *reader, int encoding, struct str page, struct error *err) {
    int physical = reader->element->physical;
    struct wire in = wire_of(page);
    bool good;
    switch (encoding) {
    case ENCODING_PLAIN: good = true; break;
    case ENCODING_BYTE_STREAM_SPLIT: good = plain_width(reader->element) > 0; break;
    case ENCODING_PLAIN_DICTIONARY:
    case ENCODING_RLE_DICTIONARY:
        reader->runs = (struct rle_reader){.width = (unsigned)wire_fixed(&in, 1)};
        reader->runs.in = in;
        good = reader->runs.width <= 32;
        break;
    case ENCODING_RLE:
        reader->runs = (struct rle_reader){.in = wire_of(wire_take(&in, wire_fixed(&in, 4))), .width = 1};
        good = physical == PHYSICAL_BOOLEAN;
        break;
    case ENCODING_DELTA_BINARY_PACKED:
        good = (physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64) && delta_start(&reader->deltas, in);
        break;
    case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
    case ENCODING_DELTA_BYTE_ARRAY:
        good = physical >= PHYSICAL_BYTES &&
               (encoding != ENCODING_DELTA_BYTE_ARRAY || delta_start_before(&reader->prefixes, &in)) &&
               delta_start_before(&reader->deltas, &in);
        break;
    default:
        return error_set(err, ERR_DATA, "it uses %s, which weir cannot read; write it with the default encodings",
                         encoding == ENCODING_ALP ? "the encoding ALP" : "an unknown encoding");
    }
    /* A page of nulls may have no bytes at all, so a fault only counts once a value is asked for. */
    if (!good) wire_fail(&in);
    reader->in = in;
    reader->encoding = encoding;
    reader->position = 0;
    return true;
}

bool values_load_dictionary(struct value_reader *reader, struct str page, size_t count, struct error *err) {
    int physical = reader->element->physical;
    if (reader->dictionary_arena || count > (physical == PHYSICAL_BOOLEAN ? 2 : page.length))
        return fail_as_damaged(err);
    if (count > MAX_DICTIONARY_COUNT) return fail_as_too_large(err);
    size_t entry_bytes = raw_size(physical) + (raw_is_str(physical) ? sizeof(struct dictionary_copy) : 0);
    if (count * entry_bytes > budget_share(1, SIZE_MAX))
        return error_set(err, ERR_FATAL,
                         "its dictionary of %zu values takes more than memory_limit (%s); raise that, or write the "
                         "file with smaller row groups",
                         count, size_text((int64_t)budget_limit(budget_current())).text);
    /* Without room, strings are not copied, and stay where they are mapped. */
    bool stays = reader->page.data && raw_is_str(physical);
    struct column_room room = {SIZE_MAX, .is_exceeded = stays};
    struct arena *arena = reader->dictionary_arena = arena_new();
    reader->dictionary = arena_alloc(arena, count * raw_size(physical));
    if (!values_start(reader, ENCODING_PLAIN, page, err) ||
        !values_read(reader, arena, &room, reader->dictionary, count, err))
        return false;
    if (stays) {
        reader->dictionary_page = reader->page;
        reader->page = (struct mapping){0};
    }
    if (raw_is_str(physical)) reader->copies = ARENA_ARRAY(arena, struct dictionary_copy, count);
    reader->dictionary_count = (uint32_t)count;
    return true;
}

size_t values_held_bytes(const struct value_reader *reader) {
    return reader->previous.capacity + mapping_held_bytes(&reader->page) +
           mapping_held_bytes(&reader->dictionary_page) +
           (reader->dictionary_arena ? arena_used(reader->dictionary_arena) : 0);
}

void values_free(struct value_reader *reader) {
    buffer_free(&reader->previous);
    mapping_close(&reader->page);
    mapping_close(&reader->dictionary_page);
    arena_free(reader->dictionary_arena);
    *reader = (struct value_reader){.element = reader->element};
}

#include "connectors/common/formats/parquet/rle.h"

/* Packed runs are made of groups of this many numbers. */
#define GROUP 8

static char *put_packed(char *out, const uint32_t *numbers, size_t count, unsigned width) {
    if (!count) return out;
    size_t groups = (count + GROUP - 1) / GROUP;
    out = varint_put(out, groups << 1 | 1);
    char *end = out + groups * width;
    uint64_t word = 0;
    unsigned bits = 0;
    for (size_t i = 0; i < count; i++) {
        word |= (uint64_t)numbers[i] << bits;
        bits += width;
        memcpy(out, &word, sizeof word);
        out += bits / 8;
        word >>= bits & ~7U;
        bits %= 8;
    }
    for (; out < end; word = 0) *out++ = (char)word;
    return end;
}

static char *put_run(char *out, uint32_t number, size_t count, unsigned width) {
    return bytes_put(varint_put(out, count << 1), &number, (width + 7) / 8);
}

void rle_append_run(struct buffer *out, uint32_t number, size_t count, unsigned width) {
    buffer_end_at(out, put_run(buffer_reserve(out, VARINT_MAX_SIZE + sizeof number), number, count, width));
}

void rle_append(struct buffer *out, const uint32_t *numbers, size_t count, unsigned width) {
    char *at = buffer_reserve(out, (count / GROUP + 2) * (width + VARINT_MAX_SIZE));
    /* A shorter run would not pay for its header and the next one's. */
    size_t shortest = width < 4 ? 3 * GROUP : GROUP, done = 0;
    for (size_t i = 0; i < count;) {
        size_t end = i + 1;
        while (end < count && numbers[end] == numbers[i]) end++;
        if (end - i < shortest) {
            i += GROUP;
            continue;
        }
        at = put_packed(at, numbers + done, i - done, width);
        at = put_run(at, numbers[i], end - i, width);
        done = i = end;
    }
    buffer_end_at(out, put_packed(at, numbers + done, count - done, width));
}

static bool start_run(struct rle_reader *reader) {
    struct wire *in = &reader->in;
    uint64_t header = wire_varint(in), count = MIN(header >> 1, UINT32_MAX);
    if (header & 1) {
        /* Some writers leave out the padding of the last group. */
        size_t size = MIN(count * reader->width, wire_left(in));
        reader->packed = (const uint8_t *)wire_take(in, size).data;
        reader->left = reader->width ? size * 8 / reader->width : count * GROUP;
        reader->bit = 0;
    } else {
        reader->packed = NULL;
        reader->value = (uint32_t)wire_fixed(in, (reader->width + 7) / 8);
        reader->left = count;
    }
    return !in->bad;
}

bool rle_read(struct rle_reader *reader, uint32_t *out, size_t count) {
    while (count) {
        if (!reader->left && !start_run(reader)) return false;
        size_t step = MIN(count, reader->left);
        const struct rle_reader run = *reader;
        if (run.packed) {
            uint64_t mask = (UINT64_C(1) << run.width) - 1, word;
            for (uint64_t i = 0, bit = run.bit; i < step; i++, bit += run.width) {
                memcpy(&word, run.packed + bit / 8, sizeof word);
                out[i] = (uint32_t)(word >> bit % 8 & mask);
            }
            reader->bit += step * run.width;
        } else {
            for (size_t i = 0; i < step; i++) out[i] = run.value;
        }
        reader->left -= step;
        out += step;
        count -= step;
    }
    return true;
}

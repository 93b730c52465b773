/* The libraries of Snappy and LZ4 unpack a block only in one call, which would hold all of it. So here are those two.
 */
#include "connectors/common/formats/parquet/unpack.h"

#include "config/size_text.h"
#include "connectors/common/formats/parquet/codec.h"
#include "connectors/common/formats/parquet/pages.h"

#define STEP_BYTES MAPPING_RESIDENT_BYTES

struct output {
    const struct unpacking *unpacking;
    char *start, *at, *end;
    size_t unreported;
};

static size_t room_of(const struct output *out) { return (size_t)(out->end - out->at); }

/* Moves past `written` bytes, for which `read` were looked at. False at a stop. */
static bool advance(struct output *out, size_t written, size_t read) {
    const struct unpacking *unpacking = out->unpacking;
    out->at += written;
    out->unreported += MAX(written, read);
    if (out->unreported < STEP_BYTES && out->at < out->end) return true;
    mapping_touch(unpacking->from, out->unreported);
    mapping_touch(unpacking->to, out->unreported);
    out->unreported = 0;
    return !unpacking->piece || piece_keep_going(unpacking->piece);
}

static bool put_literal(struct output *out, struct wire *in, uint64_t length) {
    if (length > room_of(out) || length > wire_left(in)) return false;
    for (size_t step; length; length -= step) {
        step = MIN(length, STEP_BYTES);
        memcpy(out->at, wire_take(in, step).data, step);
        if (!advance(out, step, step)) return false;
    }
    return true;
}

/* Repeats what starts `distance` bytes back, which may run on into the copy itself. */
static bool put_match(struct output *out, uint64_t distance, uint64_t length) {
    if (!distance || distance > (size_t)(out->at - out->start) || length > room_of(out)) return false;
    for (size_t step; length; length -= step) {
        step = MIN(MIN(length, distance), STEP_BYTES);
        memcpy(out->at, out->at - distance, step);
        if (!advance(out, step, distance > MAPPING_FAULT_BYTES ? MAPPING_FAULT_BYTES : 0)) return false;
        if (distance < MAPPING_FAULT_BYTES / 2) distance += step; /* The pattern now stands there twice. */
    }
    return true;
}

/* The low two bits of an element's first byte say what it is. */
static bool put_snappy_element(struct output *out, struct wire *in) {
    enum { LITERAL, SHORT_MATCH, MATCH, FAR_MATCH, LONGEST_IN_TAG = 59 };
    uint64_t tag = wire_fixed(in, 1), rest = tag >> 2;
    switch (tag & 3) {
    case LITERAL:
        return put_literal(out, in, 1 + (rest > LONGEST_IN_TAG ? wire_fixed(in, rest - LONGEST_IN_TAG) : rest));
    case SHORT_MATCH: return put_match(out, (rest >> 3) << 8 | wire_fixed(in, 1), 4 + (rest & 7));
    case MATCH: return put_match(out, wire_fixed(in, 2), 1 + rest);
    default: return put_match(out, wire_fixed(in, 4), 1 + rest);
    }
}

static bool put_snappy(struct output *out, struct wire *in) {
    if (wire_varint(in) != room_of(out)) return false;
    while (wire_left(in))
        if (!put_snappy_element(out, in)) return false;
    return true;
}

static uint64_t lz4_length(struct wire *in, uint64_t nibble) {
    for (uint64_t more = nibble == 15 ? UINT8_MAX : 0; more == UINT8_MAX; nibble += more) more = wire_fixed(in, 1);
    return nibble;
}

/* Literals and matches take turns, and a literal comes last. */
static bool put_lz4(struct output *out, struct wire *in) {
    for (;;) {
        uint64_t token = wire_fixed(in, 1);
        if (!put_literal(out, in, lz4_length(in, token >> 4))) return false;
        if (!wire_left(in)) return true;
        uint64_t distance = wire_fixed(in, 2);
        if (!put_match(out, distance, 4 + lz4_length(in, token & 15))) return false;
    }
}

static bool put_stream(struct output *out, struct wire *in, enum compression compression) {
    struct decompressor *decompressor = decompressor_of_block(compression);
    char beyond;
    bool good = true;
    while (good && wire_left(in)) {
        struct str input = wire_take(in, MIN(wire_left(in), STEP_BYTES));
        for (size_t room = 0, written = 0; good && written == room;) {
            size_t before = input.length;
            room = MAX(MIN(room_of(out), STEP_BYTES), 1);
            written = decompress(decompressor, &input, !wire_left(in), room_of(out) ? out->at : &beyond, room);
            good = written <= room_of(out) && advance(out, written, before - input.length) &&
                   !decompressor_problem(decompressor);
        }
    }
    if (!good && decompressor_window_bytes(decompressor) > budget_largest_item())
        error_set(out->unpacking->err, ERR_FATAL,
                  "a page needs a zstd window of more than half of memory_limit (%s); raise that, or write the file "
                  "with a lower compression level",
                  size_text((int64_t)budget_limit(budget_current())).text);
    decompressor_free(decompressor);
    return good;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through `output`. */
static bool unpack_block(const struct unpacking *unpacking, int codec, struct str packed, char *out, size_t size) {
    enum compression compression = parquet_compression(codec);
    size_t got = size;
    if (!unpacking->to) return decompress_block(compression, packed, out, &got) == BLOCK_OK && got == size;
    struct output output = {unpacking, out, out, out + size};
    struct wire in = wire_of(packed);
    bool good = compression == COMPRESSION_NONE     ? put_literal(&output, &in, size)
                : compression == COMPRESSION_SNAPPY ? put_snappy(&output, &in)
                : compression == COMPRESSION_LZ4    ? put_lz4(&output, &in)
                                                    : put_stream(&output, &in, compression);
    return good && !in.bad && !room_of(&output);
}

/* Hadoop puts both sizes, big-endian, before each block. */
static bool unpack_hadoop_lz4(const struct unpacking *unpacking, struct str packed, char *out, size_t size) {
    for (struct wire in = wire_of(packed); wire_left(&in);) {
        size_t block_size = __builtin_bswap32((uint32_t)wire_fixed(&in, 4));
        struct str block = wire_take(&in, __builtin_bswap32((uint32_t)wire_fixed(&in, 4)));
        if (in.bad || block_size > size || !unpack_block(unpacking, PARQUET_LZ4, block, out, block_size)) return false;
        out += block_size;
        size -= block_size;
    }
    return size == 0;
}

bool unpack_page(const struct unpacking *unpacking, int codec, struct str packed, char *out, size_t size) {
    struct error *err = unpacking->err;
    if (!size) return true;
    if (codec == PARQUET_LZO || codec == PARQUET_BROTLI || (unsigned)codec > PARQUET_LZ4_RAW)
        return error_set(err, ERR_DATA, "it is compressed with %s, which weir cannot read; use snappy or zstd",
                         codec == PARQUET_LZO      ? "LZO"
                         : codec == PARQUET_BROTLI ? "Brotli"
                                                   : "an unknown codec");
    struct error problem;
    problem.kind = ERR_DATA;
    struct unpacking own = {unpacking->from, unpacking->to, unpacking->piece, &problem};
    if ((codec == PARQUET_LZ4 && unpack_hadoop_lz4(&own, packed, out, size)) ||
        unpack_block(&own, codec, packed, out, size))
        return true;
    if (own.piece && !piece_keep_going(own.piece)) return take_piece_error(own.piece, err);
    if (problem.kind == ERR_DATA) return error_set(err, ERR_DATA, "a page is damaged: it does not decompress");
    *err = problem;
    return false;
}

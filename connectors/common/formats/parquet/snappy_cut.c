#include "connectors/common/formats/parquet/snappy_cut.h"

#include "connectors/common/formats/parquet/spec.h"
#include "core/base/varint.h"

/* The low bits of an element's first byte. */
enum { LITERAL, COPY_1, COPY_2, COPY_4 };
/* A longer literal has its length in the bytes that follow. */
#define SHORT_LITERAL 60

struct element {
    size_t size;           /* In the block. */
    size_t length, offset; /* How many bytes it gives, and from how far back; 0 for a literal. */
};

/* The kinds come in no order that can be predicted, so the usual ones take no branch. */
static ALWAYS_INLINE struct element element_at(const char *at) {
    static const uint32_t offset_masks[] = {0, 0xff, 0xffff, UINT32_MAX};
    size_t tag = (uint8_t)*at, kind = tag & 3, high = tag >> 2;
    uint32_t next;
    memcpy(&next, at + 1, sizeof next);
    if (UNLIKELY((tag & 0xf3) == SHORT_LITERAL << 2)) {
        size_t bytes = high - SHORT_LITERAL + 1, length = (next & ((UINT64_C(1) << 8 * bytes) - 1)) + 1;
        return (struct element){1 + bytes + length, length};
    }
    if (UNLIKELY(kind == COPY_4)) return (struct element){5, high + 1, next};
    size_t literal = -(size_t)(kind == LITERAL), copy_1 = -(kind & 1);
    return (struct element){1 + kind + ((high + 1) & literal), (((high & 7) + 4) & copy_1) | ((high + 1) & ~copy_1),
                            (next & offset_masks[kind]) | (tag >> 5 << 8 & copy_1)};
}

static void put_tag(struct buffer *out, size_t tag, size_t operand, size_t operand_bytes) {
    memcpy(buffer_reserve(out, sizeof(uint64_t)), &(uint64_t){tag | operand << 8}, sizeof(uint64_t));
    out->length += 1 + operand_bytes;
}

static void put_literal(struct buffer *out, const char *bytes, size_t length) {
    size_t more = length > SHORT_LITERAL ? (bits_for((uint32_t)length - 1) + 7) / 8 : 0;
    put_tag(out, (more ? SHORT_LITERAL - 1 + more : length - 1) << 2 | LITERAL, length - 1, more);
    buffer_append(out, bytes, length);
}

/* It is no longer than the copy that it is a part of. */
static void put_copy(struct buffer *out, size_t offset, size_t length) {
    if (length >= 4 && length < 12 && offset < 2048)
        put_tag(out, offset >> 8 << 5 | (length - 4) << 2 | COPY_1, offset, 1);
    else
        put_tag(out, (length - 1) << 2 | (offset > UINT16_MAX ? COPY_4 : COPY_2), offset, offset > UINT16_MAX ? 4 : 2);
}

/* What stays of the element at `place`. `cut` is one that starts there or before; returns the last that it meets. */
static const struct cut *put_remains(struct element element, size_t place, const char *plain, const struct cut *cut,
                                     struct buffer *out) {
    for (size_t end = place + element.length, stop; place < end; place = stop) {
        while (cut[1].start <= place) cut++;
        stop = place < cut->end ? cut->end : MIN(end, cut[1].start);
        if (place < cut->end) continue;
        size_t from = place - element.offset, length = stop - place;
        const struct cut *before = cut;
        while (before->start > from) before--;
        if (element.offset && from >= before->end && from + length <= before[1].start)
            put_copy(out, element.offset - (cut->total - before->total), length);
        else
            put_literal(out, plain + place, length);
    }
    return cut;
}

void snappy_cut(struct str packed, struct str plain, struct str head, const struct cut *cuts, size_t count,
                struct buffer *out) {
    varint_append(out, head.length + plain.length - cuts[count - 1].total);
    if (head.length) put_literal(out, head.data, head.length);
    uint64_t ignored;
    const char *at = varint_get(packed.data, &ignored), *unchanged = at;
    size_t place = 0;
    for (struct element element; place < plain.length; at += element.size, place += element.length) {
        element = element_at(at);
        if (LIKELY(place - element.offset >= cuts->end && place + element.length <= cuts[1].start)) continue;
        if (at > unchanged) buffer_append(out, unchanged, (size_t)(at - unchanged));
        unchanged = at + element.size;
        cuts = put_remains(element, place, plain.data, cuts, out);
    }
    buffer_append(out, unchanged, (size_t)(at - unchanged));
}

#include "core/text/utf8.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* The first byte from `at` that is not ASCII, or `end`. */
static const char *skip_ascii(const char *at, const char *end) {
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        unsigned high = (unsigned)_mm_movemask_epi8(_mm_loadu_si128((const __m128i *)at));
        if (high) return at + __builtin_ctz(high);
    }
#endif
    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        if (word & UINT64_C(0x8080808080808080)) break;
    }
    while (at < end && (uint8_t)*at < 0x80) at++;
    return at;
}

bool utf8_is_ascii(struct str text) {
    return text.length == 0 || skip_ascii(text.data, text.data + text.length) == text.data + text.length;
}

/* The size of a valid character, or minus the number of bytes that Java replaces with one U+FFFD. */
static int measure(const char *at, const char *end) {
    uint8_t lead = (uint8_t)*at;
    if (lead < 0x80) return 1;
    if (lead < 0xc2 || lead > 0xf4 || end - at < 2) return -1;
    /* The second byte is what rules out overlong forms and values above U+10FFFF. */
    uint8_t second = (uint8_t)at[1], low = 0x80, high = 0xbf;
    if (lead == 0xe0) low = 0xa0;
    if (lead == 0xf0) low = 0x90;
    if (lead == 0xf4) high = 0x8f;
    if (second < low || second > high) return -1;
    int size = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    for (int i = 2; i < size; i++)
        if (end - at <= i || !utf8_is_continuation(at[i])) return -i;
    return lead == 0xed && second >= 0xa0 ? -size : size; /* A surrogate. */
}

size_t utf8_valid_size(const char *at, const char *end) {
    int size = measure(at, end);
    return size < 0 ? 0 : (size_t)size;
}

size_t utf8_valid_length(struct str text) {
    if (text.length == 0) return 0;
    const char *at = text.data, *end = at + text.length;
    while (at < end) {
        if ((uint8_t)*at < 0x80) {
            at = skip_ascii(at, end);
            continue;
        }
        int size = measure(at, end);
        if (size < 0) break;
        at += size;
    }
    return (size_t)(at - text.data);
}

const char *utf8_previous(const char *start, const char *at) {
    const char *lead = at - 1;
    while (lead > start && at - lead < UTF8_MAX_SIZE && utf8_is_continuation(*lead)) lead--;
    return utf8_next(lead, at) == at ? lead : at - 1;
}

size_t utf8_length(struct str text) {
    if (text.length == 0) return 0;
    const char *end = text.data + text.length, *at = skip_ascii(text.data, end);
    size_t count = (size_t)(at - text.data);
    for (; at < end; at = utf8_next(at, end)) count++;
    return count;
}

size_t utf8_offset(struct str text, size_t count) {
    if (count >= text.length) return text.length;
    const char *end = text.data + text.length, *at = skip_ascii(text.data, text.data + count);
    for (count -= (size_t)(at - text.data); count && at < end; count--) at = utf8_next(at, end);
    return (size_t)(at - text.data);
}

const char *utf8_decode(const char *at, const char *end, uint32_t *code_point) {
    int size = measure(at, end);
    if (size < 0) {
        *code_point = UTF8_REPLACEMENT;
        return at - size;
    }
    uint32_t value = size == 1 ? (uint8_t)*at : (uint8_t)*at & (0x7fU >> size);
    for (int i = 1; i < size; i++) value = value << 6 | ((uint8_t)at[i] & 0x3fU);
    *code_point = value;
    return at + size;
}

char *utf8_encode(char *out, uint32_t code_point) {
    if (code_point < 0x80) {
        *out = (char)code_point;
        return out + 1;
    }
    if (code_point > 0x10ffff || (code_point >= 0xd800 && code_point <= 0xdfff)) code_point = UTF8_REPLACEMENT;
    int size = 2 + (code_point >= 0x800) + (code_point >= 0x10000);
    for (int i = size - 1; i > 0; i--, code_point >>= 6) out[i] = (char)(0x80 | (code_point & 0x3f));
    out[0] = (char)(0xff00U >> size | code_point);
    return out + size;
}

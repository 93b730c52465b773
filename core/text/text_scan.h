/*
 * The inner loops of the decoders. Each looks at 16 or 32 bytes at a time, so it may read up to 32 bytes past what it
 * finds. Each has a scalar twin, for other processors and for tests to compare with.
 */
#pragma once

#include "core/text/digits.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

static inline const char *scan_any_scalar(const char *at, char a, char b, char c, char d) {
    while (*at != a && *at != b && *at != c && *at != d) at++;
    return at;
}

static inline const char *scan_until_scalar(const char *at, const char *end, char byte) {
    while (at < end && *at != byte) at++;
    return at;
}

static inline const char *scan_string_scalar(const char *at, char quote, bool ascii) {
    while (*at != quote && *at != '\\' && (uint8_t)*at >= 0x20 && !(ascii && (uint8_t)*at >= 0x80)) at++;
    return at;
}

static inline uint32_t scan_places_scalar(const char *at, char byte) {
    uint32_t places = 0;
    for (unsigned i = 0; i < 32; i++) places |= (uint32_t)(at[i] == byte) << i;
    return places;
}

static inline unsigned scan_digits_scalar(const char *at) {
    unsigned count = 0;
    while (count < 16 && at[count] >= '0' && at[count] <= '9') count++;
    return count;
}

static inline uint32_t scan_same_scalar(const char *a, const char *b) {
    uint32_t same = 0;
    for (unsigned i = 0; i < 32; i++) same |= (uint32_t)(a[i] == b[i]) << i;
    return same;
}

#ifdef __SSE2__

static inline __m128i scan_load(const char *at) { return _mm_loadu_si128((const __m128i *)(const void *)at); }
static inline __m128i scan_equal(__m128i bytes, char byte) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)); }
static inline __m128i scan_at_most(__m128i bytes, char most) {
    return _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(most)), bytes);
}
static inline unsigned scan_mask(__m128i matches) { return (unsigned)_mm_movemask_epi8(matches); }

static inline unsigned scan_any_mask(const char *at, char a, char b, char c, char d) {
    __m128i bytes = scan_load(at);
    return scan_mask(_mm_or_si128(_mm_or_si128(scan_equal(bytes, a), scan_equal(bytes, b)),
                                  _mm_or_si128(scan_equal(bytes, c), scan_equal(bytes, d))));
}

/* The first of four bytes, one of which must come. Repeating a constant costs nothing. */
static inline const char *scan_any(const char *at, char a, char b, char c, char d) {
    for (;; at += 32) {
        unsigned found = scan_any_mask(at, a, b, c, d) | scan_any_mask(at + 16, a, b, c, d) << 16;
        if (found) return at + __builtin_ctz(found);
    }
}

/* The first `byte`, or `end`. */
static inline const char *scan_until(const char *at, const char *end, char byte) {
    for (; at < end; at += 16) {
        unsigned found = scan_mask(scan_equal(scan_load(at), byte));
        if (found) return MIN(at + __builtin_ctz(found), end);
    }
    return end;
}

/* A bit for each of the next 32 bytes that is `byte`, the first one lowest. */
static inline uint32_t scan_places(const char *at, char byte) {
    return scan_mask(scan_equal(scan_load(at), byte)) | scan_mask(scan_equal(scan_load(at + 16), byte)) << 16;
}

/* How many digits come first, up to 16. */
static inline unsigned scan_digits(const char *at) {
    return (unsigned)__builtin_ctz(~scan_mask(scan_at_most(_mm_sub_epi8(scan_load(at), _mm_set1_epi8('0')), 9)));
}

#ifdef __AVX2__

static inline __m256i scan_load_wide(const char *at) { return _mm256_loadu_si256((const __m256i *)(const void *)at); }

static inline const char *scan_string(const char *at, char quote, bool ascii) {
    for (;; at += 32) {
        __m256i bytes = scan_load_wide(at);
        __m256i odd = ascii ? _mm256_cmpgt_epi8(_mm256_set1_epi8(0x20), bytes)
                            : _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8(0x1f)), bytes);
        __m256i marks = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(quote)),
                                        _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')));
        unsigned found = (unsigned)_mm256_movemask_epi8(_mm256_or_si256(marks, odd));
        if (LIKELY(found)) return at + _tzcnt_u32(found);
    }
}

static inline uint32_t scan_same(const char *a, const char *b) {
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(scan_load_wide(a), scan_load_wide(b)));
}

#else

/* The first `quote`, backslash or control character, one of which must come; if `ascii`, or byte outside ASCII. */
static inline const char *scan_string(const char *at, char quote, bool ascii) {
    for (;; at += 16) {
        __m128i bytes = scan_load(at);
        __m128i odd = ascii ? _mm_cmplt_epi8(bytes, _mm_set1_epi8(0x20)) : scan_at_most(bytes, 0x1f);
        unsigned found = scan_mask(_mm_or_si128(_mm_or_si128(scan_equal(bytes, quote), scan_equal(bytes, '\\')), odd));
        if (found) return at + __builtin_ctz(found);
    }
}

/* A bit for each of the next 32 bytes in which the two agree. */
static inline uint32_t scan_same(const char *a, const char *b) {
    return scan_mask(_mm_cmpeq_epi8(scan_load(a), scan_load(b))) |
           scan_mask(_mm_cmpeq_epi8(scan_load(a + 16), scan_load(b + 16))) << 16;
}

#endif
#else
#define scan_any scan_any_scalar
#define scan_until scan_until_scalar
#define scan_string scan_string_scalar
#define scan_places scan_places_scalar
#define scan_digits scan_digits_scalar
#define scan_same scan_same_scalar
#endif

/* The value of 1 to 8 digits. Neighbours are merged into pairs, then fours, then all eight. */
static inline uint64_t scan_short_number(const char *at, unsigned count) {
    uint64_t word = (word_load(at) & 0x0f0f0f0f0f0f0f0f) << (64 - 8 * count);
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    return (word * 10000 + (word >> 32)) & 0xffffffff;
}

/* The value of 1 to 16 digits. */
static inline uint64_t scan_number(const char *at, unsigned count) {
    if (count <= 8) return scan_short_number(at, count);
    return scan_short_number(at, count - 8) * 100000000 + scan_short_number(at + count - 8, 8);
}

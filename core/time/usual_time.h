/* The spelling of times that nearly all data has, read without a loop over its bytes. */
#pragma once

#include "core/os/clock.h"
#include "core/text/digits.h"
#include "core/text/number_text.h"
#include "core/time/calendar.h"
#include "core/time/wall_time.h"

/* Digits of a second beyond the sixth are cut off. */
static inline const char *scan_micros(const char *at, const char *end, uint32_t *micros) {
    uint32_t value = 0;
    int missing = 6;
    for (; missing && at < end && is_digit(*at); at++, missing--) value = value * 10 + (uint32_t)(*at - '0');
    while (at < end && is_digit(*at)) at++;
    *micros = value * (uint32_t)powers_of_ten[missing];
    return at;
}

/* Eight bytes less their shape, such as "00:00:00": a digit becomes its value, and the right separator zero. */
static inline uint64_t less_shape(const char *at, const char *shape) { return word_load(at) ^ word_load(shape); }

/* Not zero when a byte is above its limit in `limits`. */
static inline uint64_t above_limits(uint64_t word, const char *limits) {
    return (word | (word + (EVERY_BYTE(0x7f) - (word_load(limits) ^ EVERY_BYTE('0'))))) & EVERY_BYTE(0x80);
}

/* The number that the digits at `index` and `index + 1` make. */
static inline uint32_t pair_at(uint64_t digits, int index) {
    return (digits * 10 + (digits >> 8)) >> (8 * index) & 0xff;
}

/* Exactly yyyy-MM-dd. */
static inline bool parse_usual_date(const char *at, int64_t *days) {
    uint64_t head = less_shape(at, "0000-00-"), tail = less_shape(at + 2, "00-00-00");
    if (above_limits(head, "99990190") | above_limits(tail, "99019039")) return false;
    struct civil_date date = {(int)(pair_at(head, 0) * 100 + pair_at(tail, 0)), (int)pair_at(tail, 3),
                              (int)pair_at(tail, 6)};
    if (!civil_is_valid(date)) return false;
    *days = days_from_civil(date);
    return true;
}

/* HH:mm:ss as seconds, or -1. */
static inline int32_t parse_usual_clock(const char *at) {
    uint64_t digits = less_shape(at, "00:00:00");
    if (above_limits(digits, "29059059") || pair_at(digits, 0) > 23) return -1;
    return (int32_t)(pair_at(digits, 0) * 3600 + pair_at(digits, 3) * 60 + pair_at(digits, 6));
}

/* yyyy-MM-dd(T| )HH:mm:ss[.fraction][Z|+hh:mm], which nearly all data has. False only means that it is not that. */
static inline bool parse_usual(struct str text, int64_t *local_us, int32_t *offset_s, bool *has_offset) {
    int64_t days;
    if (text.length < 19 || (text.data[10] != 'T' && text.data[10] != ' ') || !parse_usual_date(text.data, &days))
        return false;
    int32_t second = parse_usual_clock(text.data + 11);
    if (second < 0) return false;
    uint32_t micros = 0;

    const char *at = text.data + 19, *end = text.data + text.length;
    if (at < end && *at == '.') at = scan_micros(at + 1, end, &micros);
    *local_us = (days * SECONDS_PER_DAY + second) * US_PER_SECOND + micros;
    *has_offset = at < end;
    *offset_s = 0;
    if (at == end || (end - at == 1 && *at == 'Z')) return true;
    if (end - at != 6 || (*at != '+' && *at != '-')) return false;
    uint64_t offset = less_shape(end - 8, "00000:00") >> 24;
    if (above_limits(offset, "19059000")) return false;
    int32_t size_s = (int32_t)(pair_at(offset, 0) * 3600 + pair_at(offset, 3) * 60);
    *offset_s = *at == '-' ? -size_s : size_s;
    return size_s <= 18 * 3600;
}

/*
 * A cache of the last timestamp that was parsed in full. Neighbouring records mostly differ only in the time of day, so
 * this keeps the rest: the date, the length of the fraction, and the zone.
 */
struct time_cache {
    uint64_t date[2], zone; /* The first eleven bytes, as two overlapping words; the last ones, masked. */
    uint64_t zone_mask, fraction_mask;
    size_t length; /* 0 while there is none. */
    int64_t midnight_us;
};

/* `us` is what `text` stands for. False, and no change, if it is no usual time with an offset that lasts all day. */
static inline bool time_cache_set(struct time_cache *time_cache, struct str text, int64_t us, bool zone_is_fixed) {
    int64_t local_us;
    int32_t offset_s;
    bool has_offset;
    if (!parse_usual(text, &local_us, &offset_s, &has_offset) || !(has_offset || zone_is_fixed)) return false;
    size_t zone_length = !has_offset ? 0 : text.data[text.length - 1] == 'Z' ? 1 : 6;
    size_t fraction_length = text.length - zone_length - 19; /* With its point. */
    /* In the last year, an offset could carry another time of the same day past the end of the range. */
    if (fraction_length > 7 || memcmp(text.data, "9999", 4) == 0) return false;
    uint64_t zone_mask = ~(UINT64_MAX >> 8 * zone_length);
    *time_cache = (struct time_cache){
        .date = {word_load(text.data), word_load(text.data + 3)},
        .zone = word_load(text.data + text.length - 8) & zone_mask,
        .zone_mask = zone_mask,
        .fraction_mask = (UINT64_C(1) << 8 * fraction_length) - 1,
        .length = text.length,
        .midnight_us = us - floor_mod(local_us, US_PER_DAY),
    };
    return true;
}

/* Whether the `length` bytes at `at` are a time that differs from the cached one only in its time of day. It reads 27
 * bytes at least. */
static inline bool time_cache_read(const struct time_cache *time_cache, const char *at, int64_t *us) {
    uint64_t fraction = less_shape(at + 19, ".0000000") & time_cache->fraction_mask;
    int32_t second = parse_usual_clock(at + 11);
    if ((word_load(at) ^ time_cache->date[0]) | (word_load(at + 3) ^ time_cache->date[1]) |
            ((word_load(at + time_cache->length - 8) & time_cache->zone_mask) ^ time_cache->zone) |
            above_limits(fraction, "09999999") ||
        second < 0)
        return false;
    *us = time_cache->midnight_us + second * US_PER_SECOND + pair_at(fraction, 1) * 10000 + pair_at(fraction, 3) * 100 +
          pair_at(fraction, 5);
    return true;
}

/* A compiled datetime pattern, shared by the files that compile it, parse with it and format with it. */
#pragma once

#include "core/time/time_pattern.h"

enum time_field {
    TIME_ERA, /* 0 for BC, 1 for AD. */
    TIME_YEAR,
    TIME_YEAR_OF_ERA,
    TIME_QUARTER,
    TIME_MONTH,
    TIME_DAY,
    TIME_DAY_OF_YEAR,
    TIME_WEEKDAY,         /* 0 for Monday. */
    TIME_ALIGNED_WEEKDAY, /* 1 on the 1st, 8th, 15th and so on. */
    TIME_HALF_DAY,        /* 0 for AM, 1 for PM. */
    TIME_HOUR,
    TIME_HOUR_FROM_1,
    TIME_HALF_DAY_HOUR,
    TIME_HALF_DAY_HOUR_FROM_1,
    TIME_MINUTE,
    TIME_SECOND,
    TIME_NANOS,
    TIME_OFFSET, /* Seconds. */
    TIME_FIELD_COUNT,
};

enum pattern_item_kind {
    ITEM_LITERAL,
    ITEM_NUMBER,
    ITEM_SHORT_YEAR, /* Two digits, from 2000. */
    ITEM_FRACTION,
    ITEM_NAME,       /* "Jan", or with four letters "January". */
    ITEM_OFFSET,     /* By its letters: +01 or +0130, +0130, +01:30, +013015, +01:30:15. */
    ITEM_GMT_OFFSET, /* GMT+1, or with four letters GMT+01:00. */
    ITEM_ZONE_ID,
    ITEM_ZONE_NAME,
    ITEM_OPTIONAL, /* The items up to the matching ITEM_END may be absent. */
    ITEM_END,
};

struct pattern_item {
    enum pattern_item_kind kind;
    enum time_field field;
    int letters;     /* For a number, the fewest digits. */
    int max_digits;  /* Of a number. */
    int digits_left; /* What a number of no fixed width leaves for the numbers right after it, as in yyyyMMdd. */
    bool zero_is_z;  /* ITEM_OFFSET */
    char literal;
};

struct time_pattern {
    struct pattern_item *items;
    size_t count;
    size_t max_size;
    bool has_fraction;
};

#define PATTERN_MAX_DIGITS 19
#define PATTERN_ITEM_MAX_SIZE 64 /* The bytes that formatting one item may take. */

/* The word for a value of an ITEM_NAME's field. */
struct str pattern_item_name(const struct pattern_item *item, int value);

/* Durations and intervals from and to text. */
#pragma once

#include "core/base/error.h"
#include "core/base/str.h"
#include "core/data/type.h"

#define INTERVAL_TEXT_MAX 128

struct interval {
    int32_t months, days;
    int64_t us;
    /* The largest and smallest units named, which type a literal. Weeks are UNIT_DAY; below a second is UNIT_SECOND. */
    enum interval_unit first_unit, last_unit;
};

/*
 * "10 minutes", "1 hour 30 minutes", "90s", "1h30m", "-1.5 days", "interval 1 year 2 months".
 * Errors are ERR_CONFIG at `pos`, and quote the text.
 */
bool interval_parse(struct str text, struct pos pos, struct interval *interval, struct error *err);
/* The same as one length, a day being 24 hours. Months and years are refused; zero and negative lengths are not. */
bool duration_parse(struct str text, struct pos pos, int64_t *us, struct error *err);

/* The text of INTERVAL '1 02:03:04.5' DAY TO SECOND or '1-2' YEAR TO MONTH: microseconds, or months. */
bool interval_parse_ansi(struct str text, enum interval_unit first, enum interval_unit last, int64_t *value);
/* CAST from STRING: that text, or the whole literal as interval_put writes it. */
bool interval_parse_cast(struct str text, const struct type *type, int64_t *value);
/* Spark's text for either interval type: INTERVAL '1 02' DAY TO HOUR. Needs INTERVAL_TEXT_MAX bytes. */
char *interval_put(char *out, int64_t value, const struct type *type);

/* For messages: printf("%s", duration_text(us).text) gives "1 hour 30 minutes". duration_parse reads it back. */
struct duration_text {
    char text[INTERVAL_TEXT_MAX];
};
struct duration_text duration_text(int64_t us);

#include "core/text/text_shape.h"

#include "core/base/hash.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define LONGEST_TIME 48

static size_t count_digits(const char *at) { return strspn(at, "0123456789"); }

static uint64_t shape_of(const char *pattern, size_t length) { return hash_bytes((struct str){pattern, length}) | 2; }

/* Fractions of any length sort by value, but whole parts only at equal length, so that length is the shape. */
static bool read_number(const char *text, struct text_shape *out) {
    const char *at = text + (*text == '-' || *text == '+');
    size_t whole = count_digits(at), fraction = at[whole] == '.' ? count_digits(at + whole + 1) : 0;
    if (!whole && !fraction) return false;
    at += whole + (fraction ? fraction + 1 : 0);
    const char *power = *at == 'e' || *at == 'E' ? at + 1 + (at[1] == '-' || at[1] == '+') : NULL;
    bool has_power = power && (fraction || whole == 1) && count_digits(power) && !power[count_digits(power)];
    const char pattern[] = {*text == '+', (char)whole};
    *out =
        (struct text_shape){TEXT_NUMBER, *text == '-' || has_power ? SHAPE_NONE : shape_of(pattern, sizeof(pattern))};
    return has_power || !*at;
}

/* Past the digits at `at`, their groups of thousands and their fraction. */
static const char *figure_end(const char *at) {
    at += count_digits(at);
    char group_mark = *at;
    while (*at && *at == group_mark && strchr(",.' ", *at) && count_digits(at + 1) == 3) at += 4;
    return (*at == '.' || *at == ',') && count_digits(at + 1) ? at + 1 + count_digits(at + 1) : at;
}

/* 9,000.00 or 1.200,00 €, $9.50, 12%. These sort by value when their digits are in the same places. */
static bool read_figure(const char *text, struct text_shape *out) {
    static const char *const signs[] = {"$", "€", "£", "¥", "₹", "%", " ", "\u00A0", "(", ")", "-", "+"};
    char pattern[LONGEST_TIME + 1];
    size_t length = 0, figures = 0;
    for (const char *at = text, *end; *at; at = end) {
        end = at;
        for (size_t i = 0; i < COUNT_OF(signs) && end == at; i++)
            if (text_starts_with(at, signs[i])) end += strlen(signs[i]);
        if (end == at && (!isdigit((uint8_t)*at) || figures++)) return false;
        if (end == at) end = figure_end(at);
        for (; at < end; at++) pattern[length++] = isdigit((uint8_t)*at) ? '0' : *at;
    }
    *out = (struct text_shape){TEXT_NUMBER, strpbrk(text, "-(") ? SHAPE_NONE : shape_of(pattern, length)};
    return figures > 0;
}

/* Three numbers with one mark between them. Returns their end, or NULL. */
static const char *read_date(const char *at, size_t digits[3]) {
    char mark = at[count_digits(at)];
    if (!mark || !strchr("-/.", mark)) return NULL;
    for (int i = 0; i < 3; i++) {
        at += digits[i] = count_digits(at);
        if (!digits[i] || (i < 2 && *at++ != mark)) return NULL;
    }
    bool has_year =
        digits[0] == 4 ? digits[2] <= 2 : digits[0] <= 2 && (digits[2] == 4 || (digits[2] == 2 && mark == '/'));
    return has_year && digits[1] <= 2 && (!*at || strchr("T ,_", *at)) ? at : NULL;
}

/* 2026-9, 2026/09, 9/2026 */
static bool is_month(const char *text) {
    size_t first = count_digits(text);
    if (text[first] != '-' && text[first] != '/') return false;
    const char *rest = text + first + 1, *year = first == 4 ? text : rest, *month = first == 4 ? rest : text;
    return !rest[count_digits(rest)] && count_digits(year) == 4 &&
           (strncmp(year, "19", 2) == 0 || strncmp(year, "20", 2) == 0) && count_digits(month) >= 1 &&
           count_digits(month) <= 2 && strtol(month, NULL, 10) <= 12;
}

static bool is_clock(const char *at) {
    size_t hours = count_digits(at);
    return hours >= 1 && hours <= 2 && at[hours] == ':' && count_digits(at + hours + 1) == 2;
}

/* The shape includes a zone's digits. It includes the length of a fraction only when a zone follows that. */
static uint64_t shape_of_time(char *text, const char *clock) {
    if (strcasestr(clock, "AM") || strcasestr(clock, "PM")) return SHAPE_NONE;
    size_t zone = (size_t)(clock - text) + strspn(clock, "0123456789:.,"), length = strlen(text);
    if (zone == length) length = (size_t)(clock - text) + strcspn(clock, ".,");
    for (size_t i = 0; i < zone; i++)
        if (isdigit((uint8_t)text[i])) text[i] = '0';
    return shape_of(text, length);
}

/* "2 Mar 2026", "Mon, 02 Mar 2026 10:00:00 GMT", "March 2, 2026": all words are short but a month's or a day's. */
static bool names_month(const char *text) {
    static const char *const months[] = {"january", "february", "march",     "april",   "may",      "june",
                                         "july",    "august",   "september", "october", "november", "december"};
    size_t month_count = 0, number_count = 0, word_count = 0;
    for (const char *at = text, *end; *at; at = end) {
        end = at + count_digits(at);
        number_count += end > at;
        if (end > at) continue;
        while (isalpha((uint8_t)*end)) end++;
        size_t length = (size_t)(end - at);
        word_count += length >= 3;
        for (size_t i = 0; i < COUNT_OF(months) && length >= 3; i++)
            month_count += (length == 3 || length == strlen(months[i])) && strncasecmp(at, months[i], length) == 0;
        end += !length;
    }
    return month_count == 1 && number_count >= 2 && word_count <= 3;
}

struct text_shape text_shape_of(struct str input) {
    if (!input.length) return (struct text_shape){TEXT_EMPTY};
    if (input.length > LONGEST_TIME) return (struct text_shape){TEXT_PLAIN};
    char text[LONGEST_TIME + 1];
    *(char *)bytes_put(text, input.data, input.length) = '\0';
    struct text_shape number;
    if (read_number(text, &number) || read_figure(text, &number)) return number;
    if (is_month(text))
        return (struct text_shape){TEXT_TIME, count_digits(text) != 4 || strlen(text) != strlen("2026-09") ? SHAPE_NONE
                                              : text[4] == '-'                                             ? SHAPE_ANY
                                                               : shape_of("0000/00", 7)};
    if (is_clock(text)) return (struct text_shape){TEXT_TIME, shape_of_time(text, text)};

    size_t digits[3];
    const char *end = read_date(text, digits);
    if (!end) return (struct text_shape){names_month(text) ? TEXT_TIME : TEXT_PLAIN, SHAPE_NONE};
    if (digits[0] != 4 || digits[1] != 2 || digits[2] != 2) return (struct text_shape){TEXT_TIME, SHAPE_NONE};
    if (!*end && text[4] == '-') return (struct text_shape){TEXT_TIME, SHAPE_ANY};
    return (struct text_shape){TEXT_TIME, shape_of_time(text, end + (*end != '\0'))};
}

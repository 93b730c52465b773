/* Text for a person at a terminal or in a log. */
#pragma once

#include "core/base/buffer.h"
#include "core/time/time_text.h"

#include <stdio.h>

#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_DIM "\033[2m"
#define COLOUR_BOLD "\033[1m"
#define COLOUR_OFF "\033[0m"
#define ERASE_TO_LINE_END "\033[K"

/* Whether `fd` is a terminal that understands escape codes. */
bool terminal_is_capable(int fd);
/* The same, unless NO_COLOR is set. */
bool terminal_takes_colour(int fd);
/* 80 by 24 when it does not say. */
struct terminal_size {
    size_t columns, rows;
};
struct terminal_size terminal_size(int fd);

/* Writes line breaks, control characters and invalid UTF-8 as escapes. */
void append_escaped(struct buffer *out, struct str text);
/* Formats a line, escapes it in that way, and ends it. */
PRINTF_LIKE(2) void append_escaped_line(struct buffer *out, const char *format, ...);
/* Prints the text with those escapes, and returns how many bytes it wrote. */
size_t print_escaped(FILE *out, struct str text);
/* "2026-03-01T12:00:00.250Z" */
struct utc_text {
    char text[TIME_TEXT_MAX + 1];
};
struct utc_text utc_text(int64_t utc_us);

/* "1,234 rows", and "1 row" without the unit's last letter. `unit` is a plural, or NULL for none. */
struct count_text {
    char text[64];
};
struct count_text count_text(int64_t count, const char *unit);

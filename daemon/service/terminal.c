#include "daemon/service/terminal.h"

#include "core/text/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool terminal_is_capable(int fd) {
    const char *kind = getenv("TERM");
    return isatty(fd) && !(kind && strcmp(kind, "dumb") == 0);
}

bool terminal_takes_colour(int fd) {
    const char *refusal = getenv("NO_COLOR");
    return terminal_is_capable(fd) && !(refusal && *refusal);
}

struct terminal_size terminal_size(int fd) {
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) != 0 || !size.ws_col || !size.ws_row) return (struct terminal_size){80, 24};
    return (struct terminal_size){size.ws_col, size.ws_row};
}

void append_escaped(struct buffer *out, struct str text) {
    for (size_t at = 0; at < text.length;) {
        const char *start = text.data + at;
        size_t size = utf8_valid_size(start, text.data + text.length);
        uint32_t code = (unsigned char)*start;
        if (size > 1) utf8_decode(start, start + size, &code);
        if (size && !disturbs_terminal(code))
            buffer_append(out, start, size);
        else if (code == '\n' || code == '\r' || code == '\t')
            buffer_append_text(out, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
        else
            buffer_printf(out, size > 1 ? "\\u%04x" : "\\x%02x", code);
        at += MAX(size, 1);
    }
}

void append_escaped_line(struct buffer *out, const char *format, ...) {
    AUTO_ARENA struct arena *arena = arena_new();
    append_escaped(out, str_of(ARENA_FORMAT(arena, format)));
    buffer_append_char(out, '\n');
}

size_t print_escaped(FILE *out, struct str text) {
    AUTO_BUFFER struct buffer escaped = {0};
    append_escaped(&escaped, text);
    return fwrite(buffer_text(&escaped), 1, escaped.length, out);
}

struct utc_text utc_text(int64_t utc_us) {
    struct utc_text result;
    *timestamp_put_iso(result.text, utc_us, time_zone_utc(), TIME_MILLIS) = '\0';
    return result;
}

struct count_text count_text(int64_t count, const char *unit) {
    struct count_text result = {0};
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    size_t at = 0;
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0) result.text[at++] = ',';
        result.text[at++] = digits[i];
    }
    if (unit && *unit)
        (void)snprintf(result.text + at, sizeof result.text - at, " %.*s", (int)strlen(unit) - (count == 1), unit);
    return result;
}

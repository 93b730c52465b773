#include "connectors/common/formats/csv/cells.h"

#include "core/text/number_text.h"
#include "core/text/text_scan.h"

#include <ctype.h>

size_t csv_delimiter_match(struct csv_dialect dialect, const char *at, const char *end) {
    if (at >= end || *at != dialect.delimiter) return 0;
    size_t count = 1;
    for (const char *rest = dialect.delimiter_rest; rest && *rest && at + count < end && at[count] == *rest; rest++)
        count++;
    return count;
}

static bool is_separator(struct csv_dialect dialect, char byte) {
    return byte == dialect.delimiter || is_line_break(byte) ||
           (dialect.delimiter_rest && byte && strchr(dialect.delimiter_rest, byte));
}

/* Whether the escape character acts as one before `byte`. In a database's text dump it does before any byte. */
static bool can_be_escaped(struct csv_dialect dialect, char byte) {
    if (is_line_break(byte) && dialect.one_line) return false;
    return !dialect.quote || byte == dialect.quote || byte == dialect.escape ||
           (csv_has_own_escape(dialect) && is_separator(dialect, byte));
}

/* PostgreSQL's and MySQL's letters for control characters. */
static char escaped_byte(struct csv_dialect dialect, char byte) {
    static const char letters[] = "bfnrtvZ0", controls[] = "\b\f\n\r\t\v\x1a";
    const char *letter = csv_is_dump(dialect) && byte ? strchr(letters, byte) : NULL;
    if (letter) return controls[letter - letters];
    return byte;
}

static struct str unescape(struct csv_dialect dialect, struct str text, struct arena *arena) {
    char *start = arena_alloc(arena, text.length + 1), *out = start;
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == dialect.escape && i + 1 < text.length && can_be_escaped(dialect, text.data[i + 1]))
            *out++ = escaped_byte(dialect, text.data[++i]);
        else
            *out++ = text.data[i];
    }
    *out = '\n';
    return (struct str){start, (size_t)(out - start)};
}

struct plain_cell csv_scan_plain(struct csv_dialect dialect, const char *at, const char *end, bool ends_at_break) {
    struct plain_cell cell = {0};
    char escape = '\n';
    if (csv_has_own_escape(dialect)) escape = dialect.escape;
    for (bool holds_separator = false;; at++) {
        at = scan_any(at, dialect.delimiter, escape, '\n', '\r');
        if (at >= end || (is_line_break(*at) ? ends_at_break : csv_is_delimiter(dialect, at, end))) break;
        if (*at != escape || is_line_break(*at)) continue;
        if (at + 1 < end && can_be_escaped(dialect, at[1])) {
            at++;
            cell.has_escapes = true;
            holds_separator |= is_separator(dialect, *at);
            cell.breaks += is_line_break(*at);
            at += at[0] == '\r' && at + 1 < end && at[1] == '\n';
        } else if (!holds_separator) {
            /* Spark escapes nothing outside quotes, so `\\host\share\` stays as it is. */
            cell.has_escapes = false;
            escape = '\n';
        }
    }
    cell.end = MIN(at, end);
    return cell;
}

static const char *read_plain(struct csv_dialect dialect, const char *at, const char *end, struct arena *arena,
                              struct csv_cell *cell) {
    struct plain_cell plain = csv_scan_plain(dialect, at, end, false);
    *cell = (struct csv_cell){{at, (size_t)(plain.end - at)},
                              plain.has_escapes || (plain.end == at && csv_is_dump(dialect))};
    if (dialect.escape == '\\' && str_equal(cell->text, STR("\\N")))
        *cell = (struct csv_cell){{at, 0}};
    else if (plain.has_escapes && arena)
        cell->text = unescape(dialect, cell->text, arena);
    return plain.end;
}

static const char *read_quoted(struct csv_dialect dialect, const char *opening, const char *end, struct arena *arena,
                               struct csv_cell *cell) {
    bool has_escapes = false;
    const char *at = opening + 1;
    for (;; at++) {
        at = scan_any(at, dialect.quote, dialect.escape, '\n', '\r');
        if (at >= end) return NULL;
        bool hides_next = at[0] == dialect.escape && (at[1] == dialect.quote || at[1] == dialect.escape);
        if (!hides_next && *at == dialect.quote) break;
        has_escapes |= *at == dialect.escape;
        at += hides_next;
    }
    *cell = (struct csv_cell){{opening + 1, (size_t)(at - opening - 1)}, true};
    if (has_escapes && arena) cell->text = unescape(dialect, cell->text, arena);
    for (at++; *at == ' ' && dialect.delimiter != ' ';) at++;
    return at == end || csv_is_delimiter(dialect, at, end) ? at : NULL;
}

const char *csv_read_cell(struct csv_dialect dialect, const char *at, const char *end, struct arena *arena,
                          struct csv_cell *cell) {
    return csv_opens_quote(dialect, at) ? read_quoted(dialect, at, end, arena, cell)
                                        : read_plain(dialect, at, end, arena, cell);
}

bool csv_next_cell(struct csv_cursor *cursor, struct arena *arena, struct csv_cell *cell) {
    if (cursor->at > cursor->end) return false;
    const char *stop = csv_read_cell(cursor->dialect, cursor->at, cursor->end, arena, cell);
    if (!stop && cursor->lenient) stop = read_plain(cursor->dialect, cursor->at, cursor->end, arena, cell);
    cursor->has_stray = !stop;
    if (stop) cursor->at = csv_skip_delimiter(cursor->dialect, stop, cursor->end);
    return stop != NULL;
}

size_t csv_count_cells(struct csv_cursor cursor) {
    size_t count = 0;
    for (struct csv_cell cell; csv_next_cell(&cursor, NULL, &cell);) count++;
    return count;
}

bool csv_is_blank(struct csv_dialect dialect, struct str record) {
    for (const char *at = record.data, *end = at + record.length; at < end;) {
        if (csv_is_delimiter(dialect, at, end))
            at += csv_delimiter_length(dialect);
        else if (*at == ' ' || *at == '\t')
            at++;
        else
            return false;
    }
    return true;
}

bool csv_is_figure(struct str text) {
    bool has_digit = false;
    for (size_t i = 0; i < text.length; i++) {
        if (isalpha((uint8_t)text.data[i]) || (uint8_t)text.data[i] >= 0x80) return false;
        has_digit |= is_digit(text.data[i]);
    }
    return has_digit;
}

#include "config/source_text.h"

#include "core/text/utf8.h"

/* A longer line is cut to this many bytes on either side of the caret. */
#define QUOTE_REACH 100

/* A line ends with LF, CRLF or CR. */
static bool starts_line(const char *text, size_t offset) {
    return !offset || text[offset - 1] == '\n' || (text[offset - 1] == '\r' && text[offset] != '\n');
}

struct source_text *source_text_new(const char *path, struct str text, struct arena *arena) {
    struct source_text *source = ARENA_NEW(arena, struct source_text);
    source->path = arena_strdup(arena, path);
    source->text = arena_strndup(arena, text.data, text.length);
    source->length = text.length;
    source->hidden = ARENA_ARRAY(arena, bool, text.length + 1);
    for (size_t i = 0; i <= text.length; i++)
        if (starts_line(source->text, i)) ARENA_PUSH(arena, source->line_starts, source->line_count, i);
    return source;
}

struct pos source_text_pos(const struct source_text *source, size_t offset) {
    struct pos pos = {source->path, (int)source->line_count, 1};
    while (source->line_starts[pos.line - 1] > offset) pos.line--;
    for (size_t i = source->line_starts[pos.line - 1]; i < MIN(offset, source->length); i++)
        pos.column += !utf8_is_continuation(source->text[i]);
    return pos;
}

struct str source_text_line(const struct source_text *source, size_t offset) {
    size_t start = MIN(offset, source->length);
    while (!starts_line(source->text, start)) start--;
    size_t end = start;
    while (end < source->length && source->text[end] != '\n' && source->text[end] != '\r') end++;
    return (struct str){source->text + start, end - start};
}

size_t source_text_offset(const struct source_text *source, struct pos pos) {
    if (pos.line < 1 || (size_t)pos.line > source->line_count) return source->length;
    size_t offset = source->line_starts[pos.line - 1];
    size_t end = offset + source_text_line(source, offset).length;
    for (int column = 1; column < pos.column && offset < end; column++) {
        offset++;
        while (offset < end && utf8_is_continuation(source->text[offset])) offset++;
    }
    return offset;
}

void source_text_hide(struct source_text *source, size_t start, size_t end) {
    for (size_t i = start; i < MIN(end, source->length); i++) source->hidden[i] = true;
}

/* Appends the bytes as they are shown, and returns how many columns they take. */
static size_t append_shown(const struct source_text *source, size_t start, size_t end, struct buffer *out) {
    size_t columns = 0;
    for (size_t i = start; i < end; i++) {
        char byte = source->text[i];
        if (!source->hidden[i]) {
            buffer_append(out, (unsigned char)byte < ' ' || byte == 0x7F ? " " : &byte, 1);
            columns += !utf8_is_continuation(byte);
        } else if (i == start || !source->hidden[i - 1]) {
            buffer_append_text(out, "***");
            columns += 3;
        }
    }
    return columns;
}

void source_text_quote(const struct source_text *source, struct pos pos, struct buffer *out) {
    size_t caret = source_text_offset(source, pos);
    struct str line = source_text_line(source, caret);
    if (line.length == 0) return;
    size_t line_start = (size_t)(line.data - source->text), line_end = line_start + line.length;
    while (caret > line_start && source->hidden[caret] && source->hidden[caret - 1]) caret--;

    size_t start = caret - MIN(caret - line_start, QUOTE_REACH), end = MIN(line_end, caret + QUOTE_REACH);
    while (start > line_start && utf8_is_continuation(source->text[start])) start--;
    while (end < line_end && utf8_is_continuation(source->text[end])) end++;

    const char *cut = start > line_start ? "..." : "";
    buffer_printf(out, "%5d | %s", pos.line, cut);
    size_t columns = strlen(cut) + append_shown(source, start, caret, out);
    append_shown(source, caret, end, out);
    buffer_printf(out, "%s\n      | %*s^\n", end < line_end ? "..." : "", (int)columns, "");
}

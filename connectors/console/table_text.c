#include "connectors/console/table_text.h"

#include "core/base/memory.h"
#include "core/text/utf8.h"

#include <utf8proc.h>

/* Combining characters have no width, and could otherwise make a cell of any length. */
#define MAX_BYTES_PER_COLUMN 32

static size_t text_width(struct str text) {
    size_t width = 0;
    for (const char *at = text.data, *end = at + text.length; at < end;) {
        uint32_t code_point;
        at = utf8_decode(at, end, &code_point);
        width += (size_t)utf8proc_charwidth((utf8proc_int32_t)code_point);
    }
    return width;
}

/* Returns the end of the character. */
static const char *append_printable(struct buffer *out, const char *at, const char *end) {
    if (utf8_valid_size(at, end) == 0) {
        buffer_printf(out, "\\x%02x", (unsigned char)*at);
        return at + 1;
    }
    uint32_t code_point;
    const char *next = utf8_decode(at, end, &code_point);
    if (!disturbs_terminal(code_point)) {
        buffer_append(out, at, (size_t)(next - at));
    } else if (*at == '\n' || *at == '\r' || *at == '\t') {
        buffer_append_text(out, *at == '\n' ? "\\n" : *at == '\r' ? "\\r" : "\\t");
    } else {
        buffer_printf(out, "\\u%04x", code_point);
    }
    return next;
}

void cell_append(struct buffer *line, struct str text, bool align_right, size_t max_width, bool last) {
    buffer_append_char(line, align_right ? 'r' : 'l');
    size_t start = line->length, cut = start, width = 0;
    for (size_t done = 0; done < text.length;) {
        size_t before = line->length;
        done = (size_t)(append_printable(line, text.data + done, text.data + text.length) - text.data);
        width += text_width((struct str){line->data + before, line->length - before});
        if (width > max_width || line->length - start > max_width * MAX_BYTES_PER_COLUMN) {
            line->length = cut;
            buffer_append_text(line, "…");
            break;
        }
        if (width < max_width) cut = line->length;
    }
    buffer_append_char(line, last ? '\n' : '\t');
}

struct cell {
    struct str text;
    bool align_right, last;
};

static struct cell take_cell(struct str *lines) {
    size_t end = 1;
    while (lines->data[end] != '\t' && lines->data[end] != '\n') end++;
    struct cell cell = {{lines->data + 1, end - 1}, lines->data[0] == 'r', lines->data[end] == '\n'};
    *lines = (struct str){lines->data + end + 1, lines->length - end - 1};
    return cell;
}

void table_layout_free(struct table_layout *layout) { mem_free(layout->widths); }

void table_measure(struct table_layout *layout, struct str lines) {
    for (size_t column = 0; lines.length;) {
        if (column == layout->count) {
            layout->widths = mem_resize(layout->widths, ++layout->count * sizeof *layout->widths);
            layout->widths[column] = 0;
        }
        struct cell cell = take_cell(&lines);
        size_t width = text_width(cell.text);
        layout->widths[column] = MAX(layout->widths[column], width);
        column = cell.last ? 0 : column + 1;
    }
}

static void repeat(struct buffer *out, char byte, size_t count) {
    memset(buffer_reserve(out, count), byte, count);
    out->length += count;
}

void table_draw_rule(const struct table_layout *layout, struct buffer *out) {
    for (size_t i = 0; i < layout->count; i++) {
        buffer_append_char(out, '+');
        repeat(out, '-', layout->widths[i] + 2);
    }
    buffer_append_text(out, "+\n");
}

void table_draw_rows(const struct table_layout *layout, struct str lines, struct buffer *out) {
    for (size_t column = 0; lines.length;) {
        struct cell cell = take_cell(&lines);
        size_t padding = layout->widths[column] - text_width(cell.text);
        buffer_append_text(out, "| ");
        repeat(out, ' ', cell.align_right ? padding : 0);
        buffer_append(out, cell.text.data, cell.text.length);
        repeat(out, ' ', cell.align_right ? 0 : padding);
        buffer_append_text(out, cell.last ? " |\n" : " ");
        column = cell.last ? 0 : column + 1;
    }
}

/* CSV messages have their cells in the schema's order, unless a first row above others names the columns. */
#include "connectors/common/formats/csv/csv.h"
#include "connectors/common/formats/csv/framing.h"
#include "connectors/common/formats/csv/multi_line.h"
#include "connectors/common/formats/csv/read.h"
#include "core/text/number_text.h"

struct message_header {
    size_t cell_count;   /* 0 when there is no header. */
    const int *cells;    /* For each of the schema's columns its cell, or CELL_UNUSED. NULL when they are in order. */
    const char *problem; /* Why no record below it can be read, or NULL. */
};

/* `record` is the first of several. */
static struct message_header message_header_read(const struct decoder *decoder, struct arena *arena,
                                                 struct str record) {
    size_t column_count = decoder->schema->field_count, matches = 0;
    int *cells = arena_alloc(arena, column_count * sizeof *cells);
    for (size_t i = 0; i < column_count; i++) cells[i] = CELL_UNUSED;
    struct message_header header = {0};
    bool is_in_order = true;
    struct csv_cursor cursor = csv_cursor_of(csv_rules_of(decoder)->dialect, record);
    for (struct csv_cell cell; csv_next_cell(&cursor, arena, &cell); header.cell_count++) {
        struct str name = str_trim_blanks(cell.text);
        int column = type_find_field(decoder->schema, arena_strndup(arena, name.data, name.length));
        is_in_order &= column == (int)header.cell_count;
        if (column >= 0 && cells[column] == CELL_UNUSED) {
            cells[column] = (int)header.cell_count;
            matches++;
        } else if (column >= 0 || (decoder->drift && name.length)) {
            header.problem =
                arena_printf(arena, "the message's header has the name '%s' %s", value_excerpt(arena, name),
                             column >= 0 ? "twice" : "that `schema` lacks; add it there");
        }
    }
    /* A single name among other cells could be a value that happens to spell it. */
    if (matches < MIN(header.cell_count, 2)) return (struct message_header){0};
    if (!is_in_order || matches < column_count) header.cells = cells;
    return header;
}

/*
 * Puts the cells of `*record` in the schema's order, in which its reject can be replayed without the header. Returns
 * why it cannot, or NULL.
 */
static const char *message_header_apply(const struct decoder *decoder, struct arena *arena,
                                        struct message_header header, struct str *record) {
    if (header.problem || !header.cells) return header.problem;
    struct csv_dialect dialect = csv_rules_of(decoder)->dialect;
    struct str *cells = ARENA_ARRAY(arena, struct str, header.cell_count);
    const char *end = record->data + record->length;
    size_t count = 0;
    for (const char *at = record->data, *stop; at <= end; at = csv_skip_delimiter(dialect, stop, end), count++) {
        stop = csv_read_cell(dialect, at, end, NULL, &(struct csv_cell){0});
        if (!stop) return stray_quote_message(dialect, arena);
        if (count < header.cell_count) cells[count] = (struct str){at, (size_t)(stop - at)};
    }
    if (count > header.cell_count || (count < header.cell_count && !csv_rules_of(decoder)->pads_short_rows))
        return arena_printf(arena,
                            "the record has %zu cells, but the message's header has %zu; to replay it, put its cells "
                            "in the schema's order",
                            count, header.cell_count);
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < decoder->schema->field_count; i++) {
        if (i) buffer_printf(&out, "%c%s", dialect.delimiter, dialect.delimiter_rest ? dialect.delimiter_rest : "");
        if (header.cells[i] != CELL_UNUSED)
            buffer_append(&out, cells[header.cells[i]].data, cells[header.cells[i]].length);
    }
    buffer_append_char(&out, '\n');
    *record = (struct str){out.data, out.length - 1};
    return NULL;
}

static void add_frame(struct message_framer *framer, struct message_header header, struct frame frame) {
    const struct decoder *decoder = framer->decoder;
    struct csv_dialect dialect = csv_rules_of(decoder)->dialect;
    size_t cell_count = header.cell_count ? header.cell_count : decoder->schema->field_count;
    if (!frame.flaw &&
        (!frame.text.length || (cell_count > 1 && !csv_is_dump(dialect) && csv_is_blank(dialect, frame.text))))
        return;
    if (frame.spans_lines && csv_rules_of(decoder)->doubts_quotes &&
        csv_judge_lines(dialect, frame.text, cell_count) == LINES_OF_ROWS) {
        for (struct str rest = frame.text, line; csv_next_line(&rest, &line);) {
            bool has_quote = line.data == frame.text.data || !rest.data;
            add_frame(framer, header, (struct frame){line, .flaw = has_quote ? FLAW_MERGING_QUOTE : FLAW_NONE});
        }
        return;
    }
    message_add_frame(framer, frame.text, frame.flaw ? csv_flaw_message(dialect, frame.flaw, framer->arena) : NULL);
    struct message_records *out = framer->out;
    size_t last = out->count - 1;
    if (framer->record_room.is_exceeded || out->failures[last]) return;
    out->failures[last] = message_header_apply(decoder, framer->arena, header, &out->texts[last]);
    out->originals[last] = out->texts[last];
}

const char *csv_frame_message(struct message_framer *framer, struct str text) {
    const struct csv_rules *rules = csv_rules_of(framer->decoder);
    struct window window = {text.data, text.data + text.length, true, true, 1};
    /* A record of nulls, as the sink writes it, is a row where it is the whole message. */
    if (LIKELY(line_end(text.data) == window.end && !rules->skip_rows)) {
        message_add_frame(framer, text, NULL);
        return NULL;
    }
    while (window.line <= rules->skip_rows && window.at < window.end) frame_skip_line(&window);
    struct message_header header = {0};
    bool may_be_header = rules->doubts_header;
    for (struct frame frame; csv_frame_next(&window, rules->dialect, text.length, &frame); may_be_header = false) {
        if (may_be_header && !frame.flaw && window.at < window.end)
            header = message_header_read(framer->decoder, framer->arena, frame.text);
        if (!may_be_header || !header.cell_count) add_frame(framer, header, frame);
    }
    return NULL;
}

/* Many producers end a record as they would in a file. */
struct str csv_trim_message(struct str message) {
    message = without_byte_order_mark(message);
    while (message.length && is_line_break(message.data[message.length - 1])) message.length--;
    return message;
}

#include "connectors/common/formats/csv/messages.h"

#include "connectors/common/formats/csv/read.h"
#include "core/text/number_text.h"

struct message_header message_header_read(const struct decoder *decoder, struct arena *arena, struct str record) {
    size_t column_count = decoder->schema->field_count, matches = 0;
    int *cells = arena_alloc(arena, column_count * sizeof *cells);
    for (size_t i = 0; i < column_count; i++) cells[i] = CELL_UNUSED;
    struct message_header header = {0};
    bool is_in_order = true;
    struct csv_cursor cursor = csv_cursor_of(decoder->csv.dialect, record);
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

const char *message_header_apply(const struct decoder *decoder, struct arena *arena, struct message_header header,
                                 struct str *record) {
    if (header.problem || !header.cells) return header.problem;
    struct csv_dialect dialect = decoder->csv.dialect;
    struct str *cells = ARENA_ARRAY(arena, struct str, header.cell_count);
    const char *end = record->data + record->length;
    size_t count = 0;
    for (const char *at = record->data, *stop; at <= end; at = csv_pass_delimiter(dialect, stop, end), count++) {
        stop = csv_read_cell(dialect, at, end, NULL, &(struct csv_cell){0});
        if (!stop) return stray_quote_message(dialect, arena);
        if (count < header.cell_count) cells[count] = (struct str){at, (size_t)(stop - at)};
    }
    if (count > header.cell_count || (count < header.cell_count && !decoder->csv.pads_short_rows))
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

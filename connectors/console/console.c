/*
 * The `console` sink. A batch is spooled, and printed only once it has committed; after a crash, perhaps twice. Under
 * real_time rows are printed as they come, with a table for each round.
 *
 * `publish` may run beside the next batch. They share only `round`, which stays empty unless batches never overlap.
 */
#include "connectors/common/staging/spooled_sink.h"
#include "connectors/console/output.h"
#include "connectors/console/table_text.h"
#include "core/base/crash_point.h"
#include "core/json/json_write.h"
#include "core/values/value_text.h"

#include <inttypes.h>

extern const struct sink_type console_sink;

enum console_format { CONSOLE_TABLE, CONSOLE_JSON };

struct console_options {
    enum console_format format;
    int64_t max_rows, max_width;
};

static const struct option_def option_defs[] = {
    {.name = "format",
     .type = OPT_CHOICE,
     .offset = offsetof(struct console_options, format),
     .choices = (const char *const[]){"table", "json", NULL},
     .fallback = "table",
     .doc = "An aligned table for each batch, or every row as one JSON object a line."},
    {.name = "max_rows",
     .type = OPT_INT,
     .offset = offsetof(struct console_options, max_rows),
     .fallback = "100",
     .doc = "The most rows that a table shows; it says how many it left out."},
    {.name = "max_width",
     .type = OPT_INT,
     .offset = offsetof(struct console_options, max_width),
     .fallback = "80",
     .min = 1,
     .max = 10000,
     .doc = "The widest that a table's cell may be; longer text ends in an ellipsis."},
    {0},
};

/* The first byte of a spooled record. With it, a pending batch prints the same even after `format` was edited. */
enum record_kind { RECORD_TEXT = 'T', RECORD_HEADING = 'H', RECORD_ROWS = 'R', RECORD_END = 'E' };

struct console {
    struct spooled_sink spooled;
    const char *name;
    const struct console_options *options;
    const struct type *schema;
    const struct time_zone *zone;
    const struct json_writer *json; /* NULL for a table. */
    enum output_mode mode;

    _Atomic int64_t rows; /* Appended in this batch, or under real_time in this round. */
    struct buffer round;  /* Under real_time, in place of the spool: records, each after its length as a size_t. */
    bool has_staged;      /* Since `open`. Its pending batch is then its own, and not one from before a crash. */
};

struct part {
    struct buffer record;
    uint32_t rows;
};

static struct sink *console_bind(const struct connector_binding *binding) {
    static const char *const table_options[] = {"max_rows", "max_width"};
    struct console *console = ARENA_NEW(binding->arena, struct console);
    console->spooled.base = (struct sink){.type = &console_sink, .identity = "standard output", .eager = true};
    console->name = binding->name;
    console->options = binding->options;
    console->schema = binding->schema;
    console->zone = binding->zone;
    console->mode = binding->mode;
    if (console->options->format == CONSOLE_TABLE) return &console->spooled.base;
    bool valid = true;
    for (size_t i = 0; i < COUNT_OF(table_options); i++)
        if (node_get(binding->node, table_options[i]))
            valid = diagnose(binding->diagnostics, node_pos(binding->node, table_options[i]),
                             "%s is for 'format: table'; json prints every row in full", table_options[i]);
    console->json = json_writer_new(binding->arena, binding->schema, (struct json_style){.zone = binding->zone});
    return valid ? &console->spooled.base : NULL;
}

static bool console_open(struct sink *base, const struct connector_context *context,
                         const struct sink_recovery *recovery, struct error *err) {
    struct console *console = (struct console *)base;
    console->has_staged = false;
    bool opened = spooled_open(base, context, recovery, err);
    console->spooled.spool.syncs_later = true;
    return opened;
}

static bool add_record(struct console *console, struct str record, struct error *err) {
    if (!console->spooled.spool.context->real_time) return spool_append(&console->spooled.spool, record, err);
    buffer_append(&console->round, &record.length, sizeof record.length);
    buffer_append(&console->round, record.data, record.length);
    return true;
}

static void console_begin(struct sink *base, struct commit_marker marker) {
    ((struct console *)base)->rows = 0;
    spooled_begin(base, marker);
}

static void append_cell(const struct console *console, struct buffer *line, size_t index, struct str text) {
    cell_append(line, text, type_is_numeric(console->schema->fields[index].type), (size_t)console->options->max_width,
                index + 1 == console->schema->field_count);
}

static bool console_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **result) {
    const struct console *console = (struct console *)base;
    struct part *part = *result = ARENA_NEW(piece->arena, struct part);
    *part = (struct part){.record = {.arena = piece->arena}, .rows = batch->selection.count};
    buffer_append_char(&part->record, console->json ? RECORD_TEXT : RECORD_ROWS);
    if (console->json) {
        json_writer_append_lines(console->json, &part->record, batch);
        return true;
    }
    /* Earlier pieces may not have been appended yet, so this can be too many rows; `append` drops the excess. */
    int64_t room = console->options->max_rows - console->rows;
    struct buffer text = {.arena = piece->arena};
    FOR_EACH_ROW (row, batch->selection) {
        if (room-- <= 0) break;
        for (size_t i = 0; i < console->schema->field_count; i++) {
            text.length = 0;
            if (batch->columns[i]->valid[row]) value_text_append(&text, batch->columns[i], row, console->zone);
            append_cell(console, &part->record, i, batch->columns[i]->valid[row] ? buffer_str(&text) : STR("NULL"));
        }
    }
    return true;
}

struct printer {
    struct output output;
    struct table_layout layout;
    struct buffer text;
};

static struct str record_body(struct str record) { return (struct str){record.data + 1, record.length - 1}; }

static bool measure_record(void *context, struct str record, struct error *err) {
    struct printer *printer = context;
    if (record.data[0] == RECORD_TEXT && record.length > SPOOL_INLINE_LIMIT && cancel_is_set(printer->output.stopping))
        return error_cancelled(err);
    if (record.data[0] == RECORD_HEADING || record.data[0] == RECORD_ROWS)
        table_measure(&printer->layout, record_body(record));
    return true;
}

static bool print_record(void *context, struct str record, struct error *err) {
    struct printer *printer = context;
    enum record_kind kind = (enum record_kind)record.data[0];
    struct str body = record_body(record);
    if (kind == RECORD_TEXT) return output_write(&printer->output, body, err);
    struct buffer *text = &printer->text;
    text->length = 0;
    if (kind != RECORD_ROWS) table_draw_rule(&printer->layout, text);
    if (kind == RECORD_END) {
        buffer_append(text, body.data, body.length);
    } else {
        table_draw_rows(&printer->layout, body, text);
    }
    if (kind == RECORD_HEADING) table_draw_rule(&printer->layout, text);
    return output_write(&printer->output, buffer_str(text), err);
}

/* Visits a committed batch's records or, without a receipt, the round's. */
static bool visit_records(const struct console *console, struct commit_marker marker, struct str receipt,
                          spool_visitor *visit, struct printer *printer, struct error *err) {
    if (receipt.length) return spool_read(&console->spooled.spool, marker, receipt, visit, printer, err);
    for (size_t at = 0, length; at < console->round.length; at += sizeof length + length) {
        memcpy(&length, console->round.data + at, sizeof length);
        if (!visit(printer, (struct str){console->round.data + at + sizeof length, length}, err)) return false;
    }
    return true;
}

static bool print_records(const struct console *console, struct commit_marker marker, struct str receipt,
                          struct error *err) {
    struct printer printer = {.output = {console->spooled.spool.context->stopping, WAIT_FOREVER}};
    /* Measuring also finds a damaged spool before any of it is printed. */
    bool measures = !console->json || !console->has_staged;
    bool locked = (!measures || visit_records(console, marker, receipt, measure_record, &printer, err)) &&
                  output_lock(&printer.output, err);
    bool printed = locked && visit_records(console, marker, receipt, print_record, &printer, err);
    if (locked) output_unlock();
    table_layout_free(&printer.layout);
    buffer_free(&printer.text);
    return printed;
}

static bool print_round(struct console *console, struct error *err) {
    if (!console->round.length) return true;
    bool printed = print_records(console, NO_COMMIT_MARKER, (struct str){0}, err);
    console->round.length = 0;
    console->rows = 0;
    return printed;
}

static bool add_heading(struct console *console, struct error *err) {
    AUTO_BUFFER struct buffer record = {0};
    buffer_printf(&record, "%c%s: batch %" PRId64 "\n", RECORD_TEXT, console->name,
                  console->spooled.spool.marker.batch_id);
    if (!add_record(console, buffer_str(&record), err)) return false;
    record.length = 0;
    buffer_append_char(&record, RECORD_HEADING);
    for (size_t i = 0; i < console->schema->field_count; i++)
        append_cell(console, &record, i, str_of(console->schema->fields[i].name));
    return add_record(console, buffer_str(&record), err);
}

static bool console_append(struct sink *base, void *encoded, struct error *err) {
    struct console *console = (struct console *)base;
    const struct part *part = encoded;
    struct str record = buffer_str(&part->record);
    if (part->rows == 0) return true;
    if (console->json) return add_record(console, record, err) && print_round(console, err);
    int64_t before = atomic_fetch_add(&console->rows, part->rows), room = console->options->max_rows - before;
    if (before == 0 && !add_heading(console, err)) return false;
    if (room <= 0) return true;
    size_t length = 0;
    while (room > 0 && length < record.length) room -= record.data[length++] == '\n';
    return add_record(console, (struct str){record.data, length}, err);
}

static bool add_end(struct console *console, struct error *err) {
    int64_t rows = console->rows, left_out = rows - console->options->max_rows;
    if (rows == 0 && console->mode != MODE_COMPLETE) return true;
    if (rows == 0 && !add_heading(console, err)) return false;
    AUTO_BUFFER struct buffer record = {0};
    buffer_append_char(&record, RECORD_END);
    if (left_out > 0)
        buffer_printf(&record, "%" PRId64 " more row%s not shown; raise max_rows to see more\n", left_out,
                      left_out == 1 ? "" : "s");
    buffer_append_char(&record, '\n');
    return add_record(console, buffer_str(&record), err);
}

static bool console_end_round(struct sink *base, struct error *err) {
    struct console *console = (struct console *)base;
    return !console->rows || (add_end(console, err) && print_round(console, err));
}

static bool console_stage(struct sink *base, struct buffer *receipt, struct error *err) {
    struct console *console = (struct console *)base;
    console->has_staged = true;
    return (console->json || add_end(console, err)) && print_round(console, err) && spooled_stage(base, receipt, err);
}

static bool console_sync(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    return spool_sync(&((struct console *)base)->spooled.spool, marker, receipt, err);
}

static bool console_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    if (!print_records((struct console *)base, marker, receipt, err)) return false;
    CRASH_POINT("console_printed");
    return true;
}

static void console_close(struct sink *base) {
    buffer_free(&((struct console *)base)->round);
    spooled_close(base);
}

const struct sink_type console_sink = {
    .name = "console",
    .doc = "Prints each batch on standard output, at least once.",
    .options = option_defs,
    .options_size = sizeof(struct console_options),
    .modes = 1U << MODE_APPEND | 1U << MODE_UPDATE | 1U << MODE_COMPLETE,
    .capabilities = SINK_OVERLAPS,
    .bind = console_bind,
    .open = console_open,
    .begin = console_begin,
    .encode = console_encode,
    .append = console_append,
    .end_round = console_end_round,
    .stage = console_stage,
    .sync = console_sync,
    .publish = console_publish,
    .release = spooled_release,
    .close = console_close,
};

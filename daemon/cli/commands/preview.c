#include "config/node_edit.h"
#include "connectors/console/table_text.h"
#include "core/json/json_read.h"
#include "core/text/ddl.h"
#include "daemon/cli/foreground.h"
#include "daemon/cli/pipeline_operand.h"
#include "daemon/cli/stand_ins/sample.h"
#include "daemon/cli/trial.h"
#include "daemon/service/log.h"
#include "engine/description.h"

#include <inttypes.h>

#define DEFAULT_ROWS 20
#define CELL_WIDTH 80

enum { FLAG_STREAM, FLAG_ROWS, FLAG_FORMAT };
enum { AS_TABLE, AS_JSON };
static const char *const format_choices[] = {"table", "json", NULL};

struct preview {
    struct trial trial;
    const char *path, *stream;
    int64_t rows;
    int format;
    const char *mode; /* Of the sink that shows a stream. */
    bool cut;
};

/* Drops the options with which a source would change its input, or leave nothing to show. */
static const struct node *as_sample(struct stand_ins *self, const char *name, const struct node *source, bool is_table,
                                    struct arena *arena) {
    (void)self, (void)name;
    if (is_table) return source;
    static const char *const dropped[] = {"after_read",           "group", "queue", "discovery", "include_existing",
                                          "max_files_per_trigger"};
    for (size_t i = 0; i < COUNT_OF(dropped); i++) source = node_with(arena, source, dropped[i], NULL);
    static const char *const starts[] = {"starting_offsets", "starting_version"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (option_is(source, starts[i], "latest")) source = node_with(arena, source, starts[i], NULL);
    return source;
}

static bool shows_rejects(const struct preview *preview) {
    return preview->stream && name_equal(preview->stream, "rejects");
}

static const struct node *edit(struct stand_ins *self, const struct node *root, struct arena *arena) {
    const struct preview *preview = (struct preview *)self;
    root = node_with_text(arena, root, "max_rejects", "100%");
    root = node_with(arena, node_with(arena, root, "on_error", NULL), "max_late", NULL);

    const char *stream = preview->stream;
    if (stream && !shows_rejects(preview)) {
        const struct node *empty = node_new(arena, NODE_MAP, (struct pos){root->pos.file});
        struct pos *nowhere = ARENA_ARRAY(arena, struct pos, strlen(stream) + 1); /* An error in it quotes no line. */
        for (size_t i = 0; i <= strlen(stream); i++) nowhere[i] = empty->pos;
        const struct node *sink =
            node_with(arena, empty, "from", node_of_snippet(arena, (struct snippet){stream, nowhere}, empty->pos));
        sink = node_with_text(arena, node_with_text(arena, sink, "type", "memory"), "mode", preview->mode);
        root = node_with(arena, root, "sinks", node_with(arena, empty, stream, sink));
    }
    return trial_edit(root, arena);
}

static struct source *bind_source(struct stand_ins *self, const struct source_type *type,
                                  const struct connector_binding *binding) {
    struct source *real = type->bind(binding);
    return real && !binding->is_table ? sample_bind(binding, real, &((struct preview *)self)->cut) : real;
}

static void append_cells(struct buffer *cells, struct str object, const struct type *schema, struct arena *arena) {
    struct str key, value;
    if (!json_parse(arena, object, &object)) return;
    for (size_t i = 0; i < schema->field_count && json_next(arena, &object, &key, &value); i++) {
        enum json_kind kind = json_kind_of(value);
        struct str text = kind == JSON_STRING ? json_string_text(arena, value)
                          : kind == JSON_NULL ? STR("NULL")
                                              : value;
        cell_append(cells, text, type_is_numeric(schema->fields[i].type), CELL_WIDTH, i + 1 == schema->field_count);
    }
}

static void append_table(struct buffer *out, struct str lines, const struct type *schema) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer heading = {.arena = arena}, cells = {.arena = arena};
    for (size_t i = 0; i < schema->field_count; i++)
        cell_append(&heading, str_of(schema->fields[i].name), type_is_numeric(schema->fields[i].type), CELL_WIDTH,
                    i + 1 == schema->field_count);
    for (struct str line; str_take_line(&lines, &line);) append_cells(&cells, line, schema, arena);
    CLEANUP(table_layout_free) struct table_layout layout = {0};
    table_measure(&layout, buffer_str(&heading));
    table_measure(&layout, buffer_str(&cells));
    table_draw_rule(&layout, out);
    table_draw_rows(&layout, buffer_str(&heading), out);
    table_draw_rule(&layout, out);
    table_draw_rows(&layout, buffer_str(&cells), out);
    table_draw_rule(&layout, out);
}

/* Returns how many rows there are in all. */
static int64_t first_lines(const struct capture *capture, struct buffer *lines) {
    int64_t total = 0, room = capture->most_rows;
    for (size_t i = capture_first_batch(capture); i < capture->batch_count; i++) {
        total += capture->batches[i].rows;
        for (struct str rest = buffer_str(&capture->batches[i].lines), line; room && str_take_line(&rest, &line);
             room--)
            buffer_printf(lines, "%.*s\n", STR_ARGS(line));
    }
    return total;
}

static void show(const struct preview *preview, const struct capture *capture) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer lines = {.arena = arena}, text = {.arena = arena};
    int64_t total = first_lines(capture, &lines);
    if (preview->format == AS_TABLE) {
        buffer_printf(&text, "%s%s: ", preview->stream ? "" : "sink ",
                      preview->stream ? preview->stream : capture->name);
        if (total > preview->rows) buffer_printf(&text, "%" PRId64 " of ", preview->rows);
        buffer_printf(&text, "%" PRId64 " row%s\n", total, plural(total));
        struct buffer columns = {.arena = arena}; /* Names may come from data, and a cell escapes them. */
        cell_append(&columns, str_of(ddl_schema_text(arena, capture->schema)), false, INT32_MAX, true);
        buffer_append_text(&text, buffer_text(&columns) + 1);
        if (total) append_table(&text, buffer_str(&lines), capture->schema);
        buffer_append_char(&text, '\n');
    }
    (void)fputs(buffer_text(preview->format == AS_TABLE ? &text : &lines), stdout);
}

static enum exit_status show_all(const struct preview *preview, const struct foreground *run) {
    const struct trial *trial = &preview->trial;
    if (!trial->capture_count)
        return print_failure("nothing to show: a source has no data to infer its schema from; `schema` declares one");
    for (size_t i = 0; i < trial->capture_count; i++)
        if (shows_rejects(preview) ? trial->captures[i] == trial_capture(trial, TRIAL_REJECTS)
                                   : trial_is_users(trial->captures[i]))
            show(preview, trial->captures[i]);
    (void)fflush(stdout);
    (void)fprintf(stderr, "From %s%" PRId64 " input row%s", preview->cut ? "the first " : "", run->rows_in,
                  plural(run->rows_in));
    if (run->rows_rejected)
        (void)fprintf(stderr, "; %" PRId64 " rejected%s", run->rows_rejected,
                      shows_rejects(preview) ? "" : ", which --stream rejects shows");
    (void)fputs(". Nothing was written.\n", stderr);
    return EXIT_OK;
}

/* With `may_retry`, says nothing of a plan that is refused. */
static enum exit_status attempt(struct preview preview, const char *mode, bool may_retry) {
    preview.mode = mode;
    struct error err;
    bool opened = trial_open(&preview.trial, &err);
    preview.trial.stand_ins.edit = edit;
    preview.trial.stand_ins.edit_source = as_sample;
    preview.trial.stand_ins.bind_source = bind_source;
    preview.trial.most_rows = preview.rows;
    const struct pipeline_file entry = {.path = preview.path, .diagnostics = preview.trial.diagnostics};
    struct foreground run = {.diagnostics = entry.diagnostics, .flush = true, .quiet = true};

    enum exit_status status = EXIT_CONFIG;
    if (opened && !trial_load(&preview.trial, preview.path)) {
        if (!may_retry) print_diagnostics(entry.diagnostics);
    } else if (opened && foreground_run(&run, preview.trial.pipeline, &err)) {
        status = show_all(&preview, &run);
    } else if (err.kind != ERR_CONFIG || !may_retry) {
        status = print_file_error(&entry, &err);
    }
    trial_close(&preview.trial);
    return status;
}

static enum exit_status preview(const struct arguments *arguments) {
    struct preview request = {.stream = arguments->values[FLAG_STREAM], .rows = DEFAULT_ROWS};
    if (arguments->operand_count != 1) return usage_error(arguments->command, "name one pipeline file");
    request.path = arguments->operands[0];
    if (!arguments_count(arguments, FLAG_ROWS, INT64_MAX, &request.rows) ||
        !arguments_choice(arguments, FLAG_FORMAT, &request.format))
        return EXIT_USAGE;

    log_start(LOG_TEXT, REPORT_WARNING);
    /* A stream has no mode of its own, so it gets the first that its steps allow. */
    static const char *const modes[] = {"append", "complete", "update"};
    for (size_t i = 0; request.stream && i < COUNT_OF(modes); i++) {
        enum exit_status status = attempt(request, modes[i], true);
        if (status != EXIT_CONFIG) return status;
    }
    return attempt(request, modes[0], false);
}

const struct command preview_command = {
    .name = "preview",
    .operands = "FILE",
    .summary = "show the rows that a sample of the input gives",
    .details = "Reads the first few megabytes of each source as if they were all the input, and shows what each\n"
               "sink would get. It touches no checkpoint and no sink, and leaves the sources as they are.",
    .example = "weir preview clicks.yaml --stream counts",
    .flags =
        {
            [FLAG_STREAM] = {"stream", "NAME", "show this source or stream instead, or rejects"},
            [FLAG_ROWS] = {"rows", "N", "the most rows to show of each (default 20)"},
            [FLAG_FORMAT] = {"format", "FORMAT", "table (default), or json: one object a line", format_choices},
        },
    .run = preview,
};

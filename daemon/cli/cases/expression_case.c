/* A case with a table and expressions: each is run as a pipeline of its own, so that one's failures are its own. */
#include "config/node_edit.h"
#include "core/json/json_read.h"
#include "core/text/sql_quoting.h"
#include "daemon/cli/cases/inputs.h"
#include "daemon/cli/cases/rows.h"
#include "daemon/cli/foreground.h"

#include <stdlib.h>

struct table_options {
    const char *about, *time_zone;
    struct snippet schema;
    const struct node *rows, *expressions;
};

#define TABLE_OPTION(name, type) #name, type, offsetof(struct table_options, name)
static const struct option_def table_option_defs[] = {
    {TABLE_OPTION(about, OPT_STRING)},
    {TABLE_OPTION(time_zone, OPT_STRING), .fallback = "UTC"},
    {TABLE_OPTION(schema, OPT_SNIPPET), .required = true},
    {TABLE_OPTION(rows, OPT_NODE), .required = true},
    {TABLE_OPTION(expressions, OPT_NODE), .required = true},
    {0},
};

struct entry_options {
    struct snippet expr;
    const char *type, *values;
};

#define ENTRY_OPTION(name, type) #name, type, offsetof(struct entry_options, name)
static const struct option_def entry_option_defs[] = {
    {ENTRY_OPTION(expr, OPT_SNIPPET), .required = true},
    {ENTRY_OPTION(type, OPT_STRING)},
    {ENTRY_OPTION(values, OPT_STRING), .required = true},
    {0},
};

static const struct node *with_one(struct arena *arena, const char *key, const struct node *value) {
    return node_with(arena, node_new(arena, key ? NODE_MAP : NODE_LIST, value->pos), key, value);
}

/* `text` between `before` and `after`, of which every byte still points into the case file. */
static const struct node *wrapped(struct arena *arena, const char *before, struct snippet text, const char *after) {
    text = sql_quote_variables(text, SQL_SPARK, arena);
    const char *whole = arena_printf(arena, "%s%s%s", before, text.text, after);
    size_t start = strlen(before), length = strlen(whole);
    struct pos *where = ARENA_ARRAY(arena, struct pos, length + 1);
    for (size_t i = 0; i <= length; i++)
        where[i] = snippet_pos(text, MIN(i < start ? 0 : i - start, strlen(text.text)));
    return node_of_snippet(arena, (struct snippet){whole, where}, where[0]);
}

static const struct node *pipeline_for(const struct table_options *table, struct snippet expr, struct arena *arena) {
    struct pos pos = snippet_pos(expr, 0);
    const struct node *source = with_one(arena, "schema", node_of_snippet(arena, table->schema, pos));
    source = node_with_text(arena, node_with_text(arena, source, "type", "files"), "path", "/");
    source = node_with_text(arena, source, "format", "json");
    const struct node *columns = with_one(arena, NULL, wrapped(arena, "", expr, " AS v"));
    columns = node_with(arena, columns, NULL, wrapped(arena, "typeof(", expr, ") AS t"));
    const struct node *stream = with_one(arena, "steps", with_one(arena, NULL, with_one(arena, "select", columns)));
    const struct node *sink = node_with_text(arena, node_new(arena, NODE_MAP, pos), "type", "memory");

    const struct node *root = with_one(arena, "sources", with_one(arena, "rows", source));
    root = node_with(arena, root, "streams", with_one(arena, "result", node_with_text(arena, stream, "from", "rows")));
    root = node_with(arena, root, "sinks", with_one(arena, "out", node_with_text(arena, sink, "from", "result")));
    root = node_with_text(arena, node_with_text(arena, root, "name", "expression"), "max_rejects", "100%");
    return node_with_text(arena, root, "time_zone", table->time_zone);
}

/* The message with which row `line` was rejected; empty when it was not. */
static struct str rejection_of(struct rows rejects, size_t line, struct arena *arena) {
    for (size_t i = 0; i < rejects.count; i++) {
        struct str origin = row_member(rejects.items[i], STR("origin"), arena);
        if (json_kind_of(origin) == JSON_OBJECT &&
            strtoull(row_member(origin, STR("line"), arena).data, NULL, 10) == line)
            return row_member(rejects.items[i], STR("message"), arena);
    }
    return STR("");
}

static void compare(struct case_file *file, const struct trial *trial, const struct entry_options *entry,
                    struct str values) {
    struct arena *arena = trial->arena;
    struct pos pos = snippet_pos(entry->expr, 0);
    struct rows rows = rows_of_capture(trial_capture(trial, "out"), arena),
                rejects = rows_of_capture(trial_capture(trial, TRIAL_REJECTS), arena);
    const char *type = "";
    if (rows.count) {
        struct str name = json_string_text(arena, row_member(rows.items[0], STR("t"), arena));
        type = arena_strndup(arena, name.data, name.length);
        if (entry->type && strcmp(type, entry->type) != 0)
            case_fail(file, pos, "%s: its type\n    - %s\n    + %s\n", entry->expr.text, entry->type, type);
    }
    size_t line = 0, next = 0;
    for (struct str key, want; json_next(arena, &values, &key, &want);) {
        struct str rejection = rejection_of(rejects, ++line, arena);
        struct str got =
            rejection.length || next == rows.count ? STR("") : row_member(rows.items[next++], STR("v"), arena);
        bool fails = json_kind_of(want) == JSON_OBJECT && row_member(want, STR("_error"), arena).length;
        if (fails ? rejection.length > 0 : json_same(want, got, strstr(type, "decimal") != NULL, arena)) continue;
        case_fail(file, pos, "%s: row %zu\n    - %.*s\n    + %.*s%s%.*s\n", entry->expr.text, line, STR_ARGS(want),
                  STR_ARGS(got),
                  got.length         ? ""
                  : rejection.length ? "rejected: "
                                     : "no such row",
                  STR_ARGS(rejection));
    }
    if (line < rows.count + rejects.count)
        case_fail(file, pos, "%s: %zu values for %zu rows\n", entry->expr.text, line, rows.count + rejects.count);
}

static void try_entry(struct case_file *file, const struct table_options *table, const struct node *node) {
    struct entry_options entry = {0};
    struct str values;
    if (!options_read(node, "an expression", &(struct option_set){entry_option_defs, &entry}, 1, file->arena,
                      file->diagnostics))
        return;
    if (!json_parse(file->arena, str_of(entry.values), &values) || json_kind_of(values) != JSON_ARRAY) {
        diagnose(file->diagnostics, node_pos(node, "values"), "values must be a JSON array, such as '[1, null]'");
        return;
    }
    struct case_inputs inputs = {.file = file, .pipeline = pipeline_for(table, entry.expr, file->arena)};
    const struct node *run = with_one(file->arena, "rows", with_one(file->arena, "rows", table->rows));
    inputs.runs = with_one(file->arena, NULL, run);
    struct error err;
    bool opened = trial_open(&inputs.trial, &err);
    case_inputs_attach(&inputs);
    AUTO_BUFFER struct buffer warnings = {0};
    struct foreground outcome = {inputs.trial.diagnostics, .messages = &warnings, .quiet = true};
    if (opened && !trial_load(&inputs.trial, file->path))
        diagnostics_render(inputs.trial.diagnostics, &file->failures);
    else if (opened && case_inputs_give(&inputs, run, &err) && foreground_run(&outcome, inputs.trial.pipeline, &err))
        compare(file, &inputs.trial, &entry, values);
    else
        case_fail_with(file, inputs.trial.diagnostics, &err);
    trial_close(&inputs.trial);
}

void expression_case_run(struct case_file *file) {
    struct table_options table = {0};
    if (!options_read(file->root, "the case", &(struct option_set){table_option_defs, &table}, 1, file->arena,
                      file->diagnostics))
        return;
    if (table.expressions->kind != NODE_LIST || !table.expressions->count) {
        diagnose(file->diagnostics, table.expressions->pos,
                 "expressions must be a list, each with `expr` and `values`");
        return;
    }
    for (size_t i = 0; i < table.expressions->count && !file->interrupted; i++)
        try_entry(file, &table, table.expressions->entries[i].value);
}

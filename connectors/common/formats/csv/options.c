#include "connectors/common/formats/csv/options.h"

#include "connectors/common/formats/csv/header_vote.h"
#include "connectors/common/formats/csv/inferred.h"

#define AT(member) offsetof(struct csv_read_options, member)

const struct option_def csv_read_option_defs[] = {
    {"header", OPT_BOOL, AT(dialect.header), .fallback = "true",
     .doc = "CSV: each file starts with the names of its columns, in any order. Without a header, as in most messages, "
            "cells are in the schema's order. Unless it is set, a first row that looks like data gives no schema."},
    {"delimiter", OPT_STRING, AT(dialect.delimiter),
     .doc = "CSV: one or more characters between cells, or `tab`. By default a comma, semicolon, tab or `|`, as each "
            "file's header shows; a comma where there is no header."},
    {"quote", OPT_STRING, AT(dialect.quote),
     .doc = "CSV: the character around a cell that holds a delimiter or a line break; `\"` by default, `''` for none."},
    {"escape", OPT_STRING, AT(dialect.escape),
     .doc =
         "CSV: the character before a quote, a delimiter, a line break or itself that is meant as text. By default a "
         "quote is doubled; Spark writes `\\`. With `quote: ''`, `\\` reads the text dumps of PostgreSQL, MySQL and "
         "Hive."},
    {"multi_line", OPT_BOOL, AT(multi_line),
     .doc = "CSV: whether a cell may hold line breaks. By default it may, unless its lines look like rows between two "
            "stray quotes."},
    {"pad_short_rows", OPT_BOOL, AT(pad_short_rows), .fallback = "false",
     .doc = "CSV: a record that lacks its last cells has null there, as in Spark. So has one that was cut short."},
    {"skip_rows", OPT_INT, AT(skip_rows),
     .doc = "CSV: lines to skip at the top of each file. By default, a title is skipped only above a header that names "
            "the schema's columns."},
    {"decimal_mark", OPT_STRING, AT(dialect.decimal_mark),
     .doc =
         "CSV: `.` or `,`. By default a point in files that are delimited by commas, and otherwise what the source's "
         "first numbers show."},
    {"null_values", OPT_NODE, AT(null_values),
     .doc = "CSV: a text, or a list of them, that means null when it is not in quotes. An empty cell does too, "
            "and listing `''` makes `\"\"` null too. By default, `NULL`, `NA` and the like are null in a column that "
            "is no `STRING`."},
    {0},
};

bool csv_refuse_options(const struct connector_binding *binding, enum format_id format) {
    bool good = true;
    for (const struct option_def *def = csv_read_option_defs; def->name; def++)
        good &= refuse_foreign_options(binding, (const char *const[]){def->name, NULL}, "csv", format);
    return good;
}

static bool add_null_value(const struct connector_binding *binding, const struct node *node, struct csv_rules *rules) {
    if (node->kind == NODE_NULL)
        return diagnose(binding->diagnostics, node->pos, "YAML reads this as nothing; put it in quotes, as 'NULL'");
    if (node->kind != NODE_SCALAR)
        return diagnose(binding->diagnostics, node->pos, "null_values takes a text or a list of texts, not %s",
                        node_kind_name(node));
    ARENA_PUSH(binding->arena, rules->null_values, rules->null_value_count, str_of(node->scalar.text));
    return true;
}

bool csv_rules_bind(struct connector_binding *binding, const struct csv_read_options *options, enum framing framing,
                    struct csv_rules *rules) {
    bool good = csv_dialect_bind(binding, &options->dialect, framing, &rules->dialect);
    rules->has_header = options->dialect.header && framing != FRAMING_MESSAGES;
    rules->detects_delimiter = rules->has_header && !options->dialect.delimiter;
    /* Each excerpt of a log starts with a copy of its first line, which would be the title. */
    rules->detects_title = rules->has_header && framing == FRAMING_STREAM && !node_get(binding->node, "skip_rows");
    rules->detects_decimal_mark = framing != FRAMING_MESSAGES && !options->dialect.decimal_mark;
    rules->detects_nulls = !node_get(binding->node, "null_values");
    rules->detects_quoting = rules->detects_nulls && rules->has_header;
    rules->doubts_header = !node_get(binding->node, "header");
    rules->doubts_quotes = !node_get(binding->node, "multi_line");
    rules->dialect.one_line = !rules->doubts_quotes && !options->multi_line;
    rules->pads_short_rows = options->pad_short_rows;
    rules->headers = csv_headers_new(binding->arena);
    binding->inferred_schema = csv_inferred_bind(binding, rules);
    rules->skip_rows = options->skip_rows;
    const struct node *nulls = node_get(binding->node, "null_values");
    if (nulls && nulls->kind != NODE_LIST) return add_null_value(binding, nulls, rules) && good;
    for (size_t i = 0; nulls && i < nulls->count; i++) good &= add_null_value(binding, nulls->entries[i].value, rules);
    return good;
}

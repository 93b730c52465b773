#include "connectors/common/formats/csv/options.h"

#include "connectors/common/formats/csv/inferred.h"

#include <ctype.h>

#define LONGEST_DELIMITER 16
#define AT(member) offsetof(struct csv_read_options, member)

const struct option_def csv_read_option_defs[] = {
    {"header", OPT_BOOL, AT(dialect.header), .fallback = "true",
     .doc = "Each file starts with the names of its columns, in any order. Without a header, as in most messages, "
            "cells are in the schema's order. Unless it is set, a first row that looks like data gives no schema."},
    {"delimiter", OPT_STRING, AT(dialect.delimiter),
     .doc = "One or more characters between cells, or `tab`. By default a comma, semicolon, tab or `|`, as each "
            "file's header shows; a comma where there is no header."},
    {"quote", OPT_STRING, AT(dialect.quote),
     .doc = "The character around a cell that holds a delimiter or a line break; `\"` by default, `''` for none."},
    {"escape", OPT_STRING, AT(dialect.escape),
     .doc = "The character before a quote, a delimiter, a line break or itself that is meant as text. By default a "
            "quote is doubled; Spark writes `\\`. With `quote: ''`, `\\` reads the text dumps of PostgreSQL, MySQL and "
            "Hive."},
    {"multi_line", OPT_BOOL, AT(multi_line), .fallback = "true",
     .doc = "Whether a cell may hold line breaks. If this is left out, lines that look like rows between two stray "
            "quotes are read as rows; write `true` to read them as one cell too."},
    {"pad_short_rows", OPT_BOOL, AT(pad_short_rows), .fallback = "false",
     .doc = "A record that lacks its last cells has null there, as in Spark. So has one that was cut short."},
    {"skip_rows", OPT_INT, AT(skip_rows),
     .doc = "Lines to skip at the top of each file. By default, a title is skipped only above a header that names "
            "the schema's columns."},
    {"decimal_mark", OPT_STRING, AT(dialect.decimal_mark),
     .doc = "`.` or `,`. By default a point in files that are delimited by commas, and otherwise what the source's "
            "first numbers show."},
    {"null_values", OPT_NODE, AT(null_values),
     .doc = "A text, or a list of them, that means null when it is not in quotes. An empty cell does too, "
            "and listing `''` makes `\"\"` null too. By default, `NULL`, `NA` and the like are null in a column that "
            "is no `STRING`."},
    {0},
};

#undef AT
#define AT(member) offsetof(struct csv_write_options, member)

const struct option_def csv_write_option_defs[] = {
    {"header", OPT_BOOL, AT(dialect.header), .fallback = "true",
     .doc = "Each file starts with the names of its columns. Messages have no header."},
    {"delimiter", OPT_STRING, AT(dialect.delimiter),
     .doc = "One or more characters between cells, or `tab`; `,` by default."},
    {"quote", OPT_STRING, AT(dialect.quote), .doc = "The character around a cell that needs it; `\"` by default."},
    {"escape", OPT_STRING, AT(dialect.escape),
     .doc = "The character before a quote inside quotes. By default the quote is doubled."},
    {"decimal_mark", OPT_STRING, AT(dialect.decimal_mark), .doc = "`.` (the default) or `,`."},
    {"escape_formulas", OPT_BOOL, AT(escape_formulas), .fallback = "true",
     .doc = "Puts `'` before text that starts with `=`, `+`, `-`, `@`, a tab or a carriage return, so that it stays "
            "text in a spreadsheet. Numbers are untouched."},
    {0},
};

/* Leaves `*mark` alone when the option was not given. */
static bool read_mark(const struct connector_binding *binding, const char *name, const char *text, char *mark) {
    if (!text) return true;
    uint8_t byte = (uint8_t)text[0];
    if (!byte || text[1] || byte >= 0x80 || isalnum(byte) || byte == '\n' || byte == '\r')
        return DIAGNOSE_OPTION(binding, name,
                               "%s must be one ASCII character that is no letter, digit or line break, not '%s'", name,
                               text);
    *mark = text[0];
    return true;
}

static bool read_delimiter(const struct connector_binding *binding, const char *text, struct csv_dialect *dialect) {
    if (!text) return true;
    if (strcmp(text, "\\t") == 0 || strcmp(text, "tab") == 0) text = "\t";
    /* `comma` and `\x01` are attempts to name a character. */
    bool is_name = isalnum((uint8_t)text[text[0] == '\\']);
    if (!text[0] || is_name || strlen(text) > LONGEST_DELIMITER || strpbrk(text, "\n\r"))
        return DIAGNOSE_OPTION(
            binding, "delimiter",
            "delimiter must be `tab`, or up to %d bytes that start with no letter or digit and have no line "
            "break, not '%s'; write a control character in double quotes, as \"\\x01\"",
            LONGEST_DELIMITER, text);
    dialect->delimiter = text[0];
    if (text[1]) dialect->delimiter_rest = text + 1;
    return true;
}

static bool is_in_delimiter(const struct csv_dialect *dialect, char mark) {
    return mark && (mark == dialect->delimiter || (dialect->delimiter_rest && strchr(dialect->delimiter_rest, mark)));
}

static bool read_marks(const struct connector_binding *binding, const struct csv_options *options,
                       struct csv_dialect *dialect) {
    *dialect = (struct csv_dialect){.delimiter = ',', .quote = '"', .decimal_mark = '.'};
    bool good = read_delimiter(binding, options->delimiter, dialect);
    if (options->quote && !options->quote[0])
        dialect->quote = 0;
    else
        good &= read_mark(binding, "quote", options->quote, &dialect->quote);
    dialect->escape = dialect->quote;
    good &= read_mark(binding, "escape", options->escape, &dialect->escape);
    if (!options->decimal_mark) return good;
    dialect->decimal_mark = options->decimal_mark[0];
    if (strcmp(options->decimal_mark, ".") == 0 || strcmp(options->decimal_mark, ",") == 0) return good;
    return DIAGNOSE_OPTION(binding, "decimal_mark", "decimal_mark must be '.' or ',', not '%s'", options->decimal_mark);
}

bool csv_dialect_bind(const struct connector_binding *binding, const struct node *node,
                      const struct csv_options *options, enum framing framing, struct csv_dialect *dialect) {
    if (!read_marks(binding, options, dialect)) return false;
    bool has_quote = is_in_delimiter(dialect, dialect->quote);
    const char *name = has_quote ? "quote" : "escape";
    if (has_quote || is_in_delimiter(dialect, dialect->escape))
        return DIAGNOSE_OPTION(binding, name, "%s and delimiter both have '%c'; change one", name,
                               has_quote ? dialect->quote : dialect->escape);
    return framing != FRAMING_MESSAGES || !options->header || !node_get(node, "header") ||
           diagnose(binding->diagnostics, node_pos(node, "header"),
                    "header: true is for files, as messages need none; remove header");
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
    const struct node *node = options->base.node;
    bool good = csv_dialect_bind(binding, node, &options->dialect, framing, &rules->dialect);
    rules->has_header = options->dialect.header && framing != FRAMING_MESSAGES;
    rules->detects_delimiter = rules->has_header && !options->dialect.delimiter;
    /* Each excerpt of a log starts with a copy of its first line, which would be the title. */
    rules->detects_title = rules->has_header && framing == FRAMING_STREAM && !node_get(node, "skip_rows");
    rules->detects_decimal_mark = framing != FRAMING_MESSAGES && !options->dialect.decimal_mark;
    rules->detects_nulls = !node_get(node, "null_values");
    rules->detects_quoting = rules->detects_nulls && rules->has_header;
    rules->doubts_header = !node_get(node, "header");
    rules->doubts_quotes = !node_get(node, "multi_line");
    rules->dialect.one_line = !rules->doubts_quotes && !options->multi_line; /* A key does not share its value's. */
    rules->pads_short_rows = options->pad_short_rows;
    binding->inferred_schema = csv_inferred_bind(binding, rules);
    rules->skip_rows = options->skip_rows;
    const struct node *nulls = node_get(node, "null_values");
    if (nulls && nulls->kind != NODE_LIST) return add_null_value(binding, nulls, rules) && good;
    for (size_t i = 0; nulls && i < nulls->count; i++) good &= add_null_value(binding, nulls->entries[i].value, rules);
    return good;
}

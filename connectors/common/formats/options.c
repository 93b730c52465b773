#include "connectors/common/formats/options.h"

#include <ctype.h>

#define LONGEST_DELIMITER 16

const char *const format_names[] = {[FORMAT_JSON] = "json", [FORMAT_CSV] = "csv",         [FORMAT_TEXT] = "text",
                                    [FORMAT_AVRO] = "avro", [FORMAT_PARQUET] = "parquet", NULL};

const char *format_name(enum format_id format) { return format_names[format]; }

bool refuse_foreign_options(const struct connector_binding *binding, const char *const *names, const char *owner,
                            enum format_id format) {
    bool good = true;
    for (; *names; names++)
        if (node_get(binding->node, *names))
            good = diagnose(binding->diagnostics, node_pos(binding->node, *names),
                            "%s is an option of format %s, not of %s; remove it", *names, owner, format_name(format));
    return good;
}

/* Leaves `*mark` alone when the option was not given. */
static bool read_mark(const struct connector_binding *binding, const char *name, const char *text, char *mark) {
    if (!text) return true;
    uint8_t byte = (uint8_t)text[0];
    if (!byte || text[1] || byte >= 0x80 || isalnum(byte) || byte == '\n' || byte == '\r')
        return diagnose(binding->diagnostics, node_pos(binding->node, name),
                        "%s must be one ASCII character that is no letter, digit or line break, not '%s'", name, text);
    *mark = text[0];
    return true;
}

static bool read_delimiter(const struct connector_binding *binding, const char *text, struct csv_dialect *dialect) {
    if (!text) return true;
    if (strcmp(text, "\\t") == 0 || strcmp(text, "tab") == 0) text = "\t";
    /* `comma` and `\x01` are attempts to name a character. */
    bool is_name = isalnum((uint8_t)text[text[0] == '\\']);
    if (!text[0] || is_name || strlen(text) > LONGEST_DELIMITER || strpbrk(text, "\n\r"))
        return diagnose(
            binding->diagnostics, node_pos(binding->node, "delimiter"),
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
    return diagnose(binding->diagnostics, node_pos(binding->node, "decimal_mark"),
                    "decimal_mark must be '.' or ',', not '%s'", options->decimal_mark);
}

bool csv_dialect_bind(const struct connector_binding *binding, const struct csv_options *options, enum framing framing,
                      struct csv_dialect *dialect) {
    if (!read_marks(binding, options, dialect)) return false;
    if (framing == FRAMING_MESSAGES && options->header && node_get(binding->node, "header"))
        return diagnose(binding->diagnostics, node_pos(binding->node, "header"),
                        "header: true is for files, as messages need none; remove header");
    bool has_quote = is_in_delimiter(dialect, dialect->quote);
    if (!has_quote && !is_in_delimiter(dialect, dialect->escape)) return true;
    const char *name = has_quote ? "quote" : "escape";
    return diagnose(binding->diagnostics, node_pos(binding->node, name), "%s and delimiter both have '%c'; change one",
                    name, has_quote ? dialect->quote : dialect->escape);
}

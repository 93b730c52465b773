#include "config/syntax_hints.h"

#include <strings.h>

bool is_cut_short(const char *text) {
    int parentheses = 0, angles = 0;
    char quote = 0;
    for (const char *at = text; *at; at++) {
        if (quote) {
            if (*at == quote) quote = 0;
        } else if (*at == '\'' || *at == '"' || *at == '`') {
            quote = *at;
        } else {
            parentheses += (*at == '(') - (*at == ')');
            angles += strncasecmp(at, "struct<", 7) == 0 || strncasecmp(at, "map<", 4) == 0 ||
                      strncasecmp(at, "array<", 6) == 0;
            angles -= *at == '>' && angles > 0;
        }
    }
    return parentheses > 0 || angles > 0;
}

struct mistake {
    const char *problem, *context; /* libyaml's words. */
    const char *at, *context_at;   /* In the file. */
    struct str before;             /* The line up to `at`. */
};

static bool says(const char *words, const char *part) { return words && strstr(words, part); }

static char last_visible(struct str text) {
    while (text.length && is_yaml_space(text.data[text.length - 1])) text.length--;
    return (char)(text.length ? text.data[text.length - 1] : '\0');
}

/* Mistakes that show where the construct starts, not where libyaml gave up. */
static const char *hint_at_context(const struct mistake *mistake) {
    if (says(mistake->context, "scanning an alias"))
        return "YAML reads a leading * as an alias; put the value in quotes, as in \"*\" or \"*.json\"";
    if (says(mistake->context, "scanning an anchor"))
        return "YAML reads a leading & as an anchor; put the value in quotes";
    if (says(mistake->context, " a tag") || says(mistake->problem, "tag handle"))
        return "YAML reads a leading ! as a tag; write NOT, or put the value in quotes";
    if (says(mistake->context, "quoted scalar") && says(mistake->problem, "found unexpected"))
        return "this quote is never closed";
    if (says(mistake->context, "block scalar") && says(mistake->problem, "comment or line break"))
        return "after | or > the text starts on the next line; if the sign is part of the value, put it in quotes";
    if (says(mistake->context, "simple key")) return "expected 'key: value' here, with a space after the colon";
    if (says(mistake->context, "flow") && (!*mistake->at || *mistake->at == ':' || !last_visible(mistake->before))) {
        if (*mistake->context_at == '[') return "this [ is not closed, or a comma is missing inside it";
        if (*mistake->context_at == '{') return "this { is not closed, or a comma is missing inside it";
    }
    return NULL;
}

static const char *hint_at_problem(const struct mistake *mistake) {
    char previous = last_visible(mistake->before);
    if (*mistake->at == '\t' || says(mistake->problem, "tab character"))
        return "YAML does not allow tabs for indentation; use spaces";
    if (*mistake->at == '{' && previous == '$')
        return "inside {...} or [...], a value with ${...} must be in quotes, as in \"${NAME}\"";
    if (says(mistake->problem, "escape") || says(mistake->problem, "hexdecimal"))
        return "inside double quotes YAML reads \\ as an escape; write \\\\, or use single quotes";
    if (says(mistake->problem, "mapping values are not allowed")) {
        const char *first_colon = memmem(mistake->before.data, mistake->before.length, ": ", 2);
        if (!first_colon)
            return "this key continues the value above it; check the indentation, and that the line above has ': ', "
                   "with the space";
        if (memchr(first_colon, '<', (size_t)(mistake->at - first_colon)))
            return "YAML reads ': ' as the start of a mapping; write STRUCT<a INT>, or put the whole value in quotes";
        return "YAML reads ': ' as the start of a mapping; put the whole value in quotes, or start a new line";
    }
    if (text_starts_with(mistake->at, "```")) return "this is Markdown's fence around the YAML; delete the line";
    if (says(mistake->problem, "cannot start any token"))
        return "a YAML value cannot start with this character; put the whole value in quotes";
    if (says(mistake->problem, "block sequence entries"))
        return "YAML reads '- ' as a list item; start the list on a new line, or put the value in quotes";
    if (!says(mistake->problem, "did not find expected")) return NULL;
    if (previous == '\'' || previous == '"')
        return "YAML ends a value at its closing quote; put the whole value in quotes of the other kind";
    if (says(mistake->context, "flow"))
        return "inside {...} or [...], a value with brackets, commas or ': ' must be in quotes";
    if (previous == ']' || previous == '}')
        return "YAML ends a value at its closing bracket; put the whole value in quotes";
    if (!previous) return "this line's indentation fits nothing above it; line it up with the entries beside it";
    return NULL;
}

/* Finds a no-break space where YAML needs an ordinary one, as in text pasted from a web page; or NULL. */
static const char *misplaced_no_break_space(const char *text, const char *end) {
    for (const char *at = text; (at = strstr(at, NO_BREAK_SPACE)) && at < end; at++) {
        const char *before = at;
        while (before > text && before[-1] == ' ') before--;
        if (before == text || before[-1] == '\n' || (before == at && strchr(":-", before[-1]))) return at;
    }
    return NULL;
}

void diagnose_syntax(const yaml_parser_t *parser, const struct source_text *source, size_t problem, size_t context,
                     struct diagnostics *diagnostics) {
    if (parser->error == YAML_READER_ERROR) {
        diagnose(diagnostics, source_text_pos(source, problem), "%s",
                 says(parser->problem, "control") ? "a pipeline file cannot hold this control character"
                                                  : "this is not UTF-8 text; save the file as UTF-8");
        return;
    }
    struct str line = source_text_line(source, problem);
    const char *odd_space = misplaced_no_break_space(source->text, line.data + line.length);
    if (odd_space) {
        diagnose(diagnostics, source_text_pos(source, (size_t)(odd_space - source->text)), NO_BREAK_SPACE_HINT);
        return;
    }
    struct mistake mistake = {parser->problem, parser->context, source->text + problem, source->text + context};
    mistake.before = (struct str){line.data, (size_t)(mistake.at - line.data)};

    const char *hint = hint_at_context(&mistake);
    struct pos pos = source_text_pos(source, hint ? context : problem);
    if (!hint) hint = hint_at_problem(&mistake);
    if (hint)
        diagnose(diagnostics, pos, "%s", hint);
    else
        diagnose(diagnostics, pos, "this is not valid YAML: %s", parser->problem ? parser->problem : "out of memory");
}

#include "config/options.h"
#include "config/source_text.h"
#include "core/text/sql_quoting.h"

static struct snippet trimmed(struct snippet text, size_t start, size_t end, struct arena *arena) {
    while (start < end && is_yaml_space(text.text[start])) start++;
    while (end > start && is_yaml_space(text.text[end - 1])) end--;
    return snippet_slice(text, start, end, arena);
}

/* Returns the offset of the closing quote, or of the last byte when there is none. */
static size_t skip_quoted(const char *text, size_t at) {
    char quote = text[at];
    while (text[at + 1]) {
        if (text[++at] == quote) break;
        if (text[at] == '\\' && quote != '`' && text[at + 1]) at++;
    }
    return at;
}

struct snippet_list snippet_split(struct snippet text, struct arena *arena) {
    text = sql_quote_variables(text, SQL_SPARK, arena);
    const char *bytes = text.text;
    if (!bytes[strspn(bytes, " \t\r\n")]) return (struct snippet_list){0};
    struct snippet *items = NULL;
    size_t count = 0, start = 0, depth = 0, at = 0;
    for (; bytes[at]; at++) {
        if (strchr("'\"`", bytes[at])) {
            at = skip_quoted(bytes, at);
        } else if (text_starts_with(bytes + at, "-- ")) {
            at += strcspn(bytes + at, "\n") - 1; /* A SQL comment may hold commas and apostrophes. */
        } else if (strchr("([{", bytes[at])) {
            depth++;
        } else if (strchr(")]}", bytes[at])) {
            depth -= depth > 0;
        } else if (bytes[at] == ',' && depth == 0) {
            ARENA_PUSH(arena, items, count, trimmed(text, start, at, arena));
            start = at + 1;
        }
    }
    ARENA_PUSH(arena, items, count, trimmed(text, start, at, arena));
    return (struct snippet_list){items, count};
}

/* Every escape that is needed is a doubling, so a first pass counts how often to write each byte. */
#include "core/text/sql_quoting.h"

#include "core/base/buffer.h"

#include <ctype.h>
#include <strings.h>

enum escapes {
    DOUBLING,    /* Of the closing quote. */
    BACKSLASHES, /* As well as that. */
    NO_ESCAPES,
    COMMENT,
    NESTING_COMMENT,
};

struct quoting {
    const char *opening, *closing;
    enum escapes escapes;
    const struct quoting *becomes; /* With NO_ESCAPES: what takes its place around a variable. */
};

static const struct quoting spark[] = {
    {"'", "'", BACKSLASHES},
    {"\"", "\"", BACKSLASHES},
    {"r'", "'", NO_ESCAPES, &spark[0]},
    {"r\"", "\"", NO_ESCAPES, &spark[1]},
    {"`", "`", DOUBLING},
    {"--", "\n", COMMENT},
    {"/*", "*/", NESTING_COMMENT},
    {0},
};

/* Sessions set standard_conforming_strings. Dollar quotes are in find_quoting. */
static const struct quoting postgres[] = {
    {"'", "'", DOUBLING},        {"\"", "\"", DOUBLING}, {"e'", "'", BACKSLASHES},      {"u&'", "'", BACKSLASHES},
    {"u&\"", "\"", BACKSLASHES}, {"--", "\n", COMMENT},  {"/*", "*/", NESTING_COMMENT}, {0},
};

static const struct quoting sqlite[] = {
    {"`", "`", DOUBLING},
    {"'", "'", DOUBLING},
    {"\"", "\"", DOUBLING},
    {"[", "]", NO_ESCAPES, &sqlite[0]},
    {"--", "\n", COMMENT},
    {"/*", "*/", COMMENT},
    {0},
};

static const struct quoting *const quotings[] = {[SQL_SPARK] = spark, [SQL_POSTGRES] = postgres, [SQL_SQLITE] = sqlite};

struct scanner {
    enum sql_syntax syntax;
    struct arena *arena;
    char *text;
    size_t *copies; /* For each byte. */
    struct variable *variables;
    size_t variable_count;
    bool *is_escaped; /* For each variable: it was escaped by an earlier call. */
};

static const struct quoting *find_quoting(const struct scanner *scanner, const char *at) {
    for (const struct quoting *quoting = quotings[scanner->syntax]; quoting->opening; quoting++)
        if (strncasecmp(at, quoting->opening, strlen(quoting->opening)) == 0) return quoting;
    if (scanner->syntax != SQL_POSTGRES || *at != '$' || isdigit((unsigned char)at[1])) return NULL;
    size_t length = 1;
    while (is_identifier_byte(at[length])) length++;
    if (at[length] != '$') return NULL;
    const char *tag = arena_strndup(scanner->arena, at, length + 1);
    return arena_copy(scanner->arena, &(struct quoting){tag, tag, NO_ESCAPES, postgres}, sizeof(struct quoting));
}

/* The first variable that begins at or after `at`. */
static size_t next_variable(const struct scanner *scanner, size_t at) {
    size_t index = 0;
    while (index < scanner->variable_count && (scanner->variables[index].start < at || scanner->is_escaped[index]))
        index++;
    return index;
}

static void escape(struct scanner *scanner, const struct quoting *quoting, size_t start, size_t end) {
    for (size_t at = start; at < end; at++) {
        char byte = scanner->text[at];
        if (quoting->escapes >= COMMENT) scanner->text[at] = ' ';
        if (quoting->escapes > BACKSLASHES) continue;
        if (byte == *quoting->closing || (byte == '\\' && quoting->escapes == BACKSLASHES)) scanner->copies[at] *= 2;
    }
}

/* PostgreSQL goes on with a string, under the same rules, at a quote on a later line. Returns that quote, or NULL. */
static const char *continuation(const struct scanner *scanner, const char *after) {
    size_t blanks = strspn(after, " \t\r\n");
    bool continues = scanner->syntax == SQL_POSTGRES && after[-1] == '\'' && after[blanks] == '\'';
    return continues && strcspn(after, "\r\n") < blanks ? after + blanks : NULL;
}

/* Returns the offset of the closing quote, or `end`. A quote inside a variable's value closes nothing. */
static size_t skip_content(struct scanner *scanner, const struct quoting *quoting, size_t at, size_t end) {
    size_t next = next_variable(scanner, at);
    for (int depth = 0; at < end;) {
        const char *here = scanner->text + at, *more;
        struct variable *variable = next < scanner->variable_count ? &scanner->variables[next] : NULL;
        bool precedes_variable = variable && variable->start == at + 1;
        if (variable && variable->start <= at) {
            size_t after = MAX(at, MIN(variable->end, end));
            escape(scanner, quoting, at, after);
            const struct quoting *around = quoting->becomes ? quoting->becomes : quoting;
            variable->quote = quoting->escapes >= COMMENT ? '-' : *around->closing;
            at = after;
            next++;
        } else if (*here == '\\' && quoting->escapes == BACKSLASHES) {
            /* A backslash just before a variable, as in 'CORP\${USER}', is a plain backslash. */
            if (precedes_variable) scanner->copies[at] *= 2;
            at += precedes_variable ? 1 : 2;
        } else if (quoting->escapes == NESTING_COMMENT && text_starts_with(here, quoting->opening)) {
            depth++;
            at += 2;
        } else if (!text_starts_with(here, quoting->closing) ||
                   (variable && variable->start < at + strlen(quoting->closing))) {
            at++;
        } else if (quoting->escapes > BACKSLASHES) {
            if (depth-- == 0) break;
            at += 2;
        } else if (here[1] == *here && !precedes_variable) {
            at += 2;
        } else if ((more = continuation(scanner, here + 1))) {
            at = (size_t)(more - scanner->text) + 1;
        } else {
            break;
        }
    }
    return MIN(at, end);
}

static void replace_quote(struct scanner *scanner, size_t at, const char *old, char quote) {
    memset(scanner->copies + at, 0, strlen(old) * sizeof *scanner->copies);
    scanner->text[at] = quote;
    scanner->copies[at] = 1;
}

static void scan(struct scanner *scanner, size_t at, size_t end);

/* The dollar quotes after these words hold code, which has quotes of its own. */
static bool starts_code(const char *word, size_t length) {
    static const char *const words[] = {"do", "as", "plpgsql"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (str_is_word((struct str){word, length}, words[i])) return true;
    return false;
}

/* Returns the offset after the closing quote. */
static size_t skip_quoted(struct scanner *scanner, const struct quoting *quoting, size_t start, size_t end,
                          bool is_code) {
    size_t inside = start + strlen(quoting->opening), first = next_variable(scanner, inside);
    size_t closing = skip_content(scanner, quoting, inside, end);
    if (closing == end) return end;
    if (quoting->becomes && first < scanner->variable_count && scanner->variables[first].start <= closing) {
        if (is_code) scan(scanner, inside, closing);
        escape(scanner, quoting->becomes, inside, closing);
        replace_quote(scanner, start, quoting->opening, *quoting->becomes->opening);
        replace_quote(scanner, closing, quoting->closing, *quoting->becomes->closing);
    }
    return closing + strlen(quoting->closing);
}

static void scan(struct scanner *scanner, size_t at, size_t end) {
    for (bool expects_code = false; at < end;) {
        const char *here = scanner->text + at;
        const struct quoting *quoting = find_quoting(scanner, here);
        size_t word = 0;
        while (is_identifier_byte(here[word]) || (word && here[word] == '$')) word++;
        at = quoting ? skip_quoted(scanner, quoting, at, end, expects_code && *here == '$') : at + MAX(word, 1);
        if (!isspace((unsigned char)*here)) expects_code = !quoting && starts_code(here, word);
    }
}

struct snippet sql_quote_variables(struct snippet sql, enum sql_syntax syntax, struct arena *arena) {
    if (!sql.variable_count) return sql;
    size_t length = strlen(sql.text);
    struct scanner scanner = {syntax,
                              arena,
                              arena_strndup(arena, sql.text, length),
                              ARENA_ARRAY(arena, size_t, length + 1),
                              arena_copy(arena, sql.variables, sql.variable_count * sizeof *sql.variables),
                              sql.variable_count,
                              ARENA_ARRAY(arena, bool, sql.variable_count)};
    for (size_t i = 0; i <= length; i++) scanner.copies[i] = 1;
    for (size_t i = 0; i < sql.variable_count; i++) scanner.is_escaped[i] = sql.variables[i].quote;
    scan(&scanner, 0, length);

    struct buffer text = {.arena = arena}, where = {.arena = arena};
    size_t *offsets = ARENA_ARRAY(arena, size_t, length + 1);
    for (size_t i = 0; i <= length; i++) {
        offsets[i] = text.length;
        struct pos pos = snippet_pos(sql, i);
        for (size_t copy = 0; copy < scanner.copies[i]; copy++) {
            buffer_append_char(&text, scanner.text[i]);
            buffer_append(&where, &pos, sizeof pos);
        }
    }
    for (struct variable *variable = scanner.variables; variable < scanner.variables + sql.variable_count; variable++) {
        variable->start = offsets[variable->start];
        variable->end = offsets[variable->end];
    }
    return (struct snippet){text.data, arena_copy(arena, where.data, where.length), scanner.variables,
                            sql.variable_count};
}

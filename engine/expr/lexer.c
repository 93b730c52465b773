#include "engine/expr/lexer.h"

#include "core/base/buffer.h"
#include "core/text/hex.h"
#include "core/text/number_text.h"
#include "core/text/sql_quoting.h"
#include "core/text/utf8.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

struct lexer {
    struct snippet source;
    const char *at;
    struct arena *arena;
    struct error *err;
};

/* Longest first. */
static const char *const symbols[] = {"<=>", ">>>", "<=", ">=", "<>", "!=", "!<", "!>", "==", "||", "::", "->",
                                      "=>",  "<<",  ">>", "(",  ")",  "[",  "]",  ",",  ".",  "+",  "-",  "*",
                                      "/",   "%",   "<",  ">",  "=",  "!",  "~",  "&",  "|",  "^",  ":",  ";"};

static struct pos pos_of(const struct lexer *lexer, const char *at) {
    return snippet_pos(lexer->source, (size_t)(at - lexer->source.text));
}

static bool skip_block_comment(struct lexer *lexer) {
    const char *start = lexer->at;
    int depth = 0;
    do {
        if (!*lexer->at) return error_at(lexer->err, pos_of(lexer, start), "this comment has no closing */");
        int change = (strncmp(lexer->at, "/*", 2) == 0) - (strncmp(lexer->at, "*/", 2) == 0);
        depth += change;
        lexer->at += change ? 2 : 1;
    } while (depth > 0);
    return true;
}

static bool skip_blanks(struct lexer *lexer) {
    for (;;) {
        if (isspace((unsigned char)*lexer->at)) {
            lexer->at++;
        } else if (strncmp(lexer->at, "--", 2) == 0) {
            lexer->at += strcspn(lexer->at, "\n");
        } else if (strncmp(lexer->at, "/*", 2) != 0) {
            return true;
        } else if (!skip_block_comment(lexer)) {
            return false;
        }
    }
}

/* The number that exactly `count` digits spell, or -1. */
static long read_digits(const char *at, size_t count, int base) {
    if (strspn(at, base == 8 ? "01234567" : HEX_DIGITS) < count) return -1;
    char digits[9] = {0};
    memcpy(digits, at, count);
    return strtol(digits, NULL, base);
}

/* Reads \uXXXX (or a surrogate pair of them), \UXXXXXXXX or \ooo from after the backslash; -1 for anything else. */
static long read_code_point(const char **at) {
    const char *text = *at;
    size_t digits = *text == 'u' ? 4 : 8;
    long code = -1;
    if (*text == '0' || *text == '1') {
        if ((code = read_digits(text, 3, 8)) >= 0) *at += 3;
        return code;
    }
    if ((*text != 'u' && *text != 'U') || (code = read_digits(text + 1, digits, 16)) < 0) return -1;
    *at += 1 + digits;
    if (code >= 0xD800 && code < 0xDC00 && strncmp(*at, "\\u", 2) == 0) {
        long low = read_digits(*at + 2, 4, 16);
        if (low >= 0xDC00 && low < 0xE000) {
            *at += 6;
            return 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
        }
    }
    return code < 0xD800 || (code >= 0xE000 && code <= 0x10FFFF) ? code : '?';
}

static void read_escape(const char **at, struct buffer *text) {
    long code = read_code_point(at);
    if (code >= 0) {
        buffer_end_at(text, utf8_encode(buffer_reserve(text, UTF8_MAX_SIZE), (uint32_t)code));
        return;
    }
    static const char letters[] = "0bnrtZ", meanings[] = "\0\b\n\r\t\x1A";
    char c = *(*at)++;
    const char *letter = strchr(letters, c);
    if (c == '%' || c == '_') buffer_append_char(text, '\\'); /* These stay escaped, for LIKE. */
    buffer_append(text, letter ? &meanings[letter - letters] : &c, 1);
}

static bool read_quoted(struct lexer *lexer, struct token *token) {
    const char *start = lexer->at;
    bool raw = *start == 'r' || *start == 'R';
    char quote = start[raw];
    struct buffer text = {.arena = lexer->arena};
    const char *at = start + raw + 1;
    while (*at != quote || (!raw && at[1] == quote)) {
        if (!*at) return error_at(lexer->err, pos_of(lexer, start), "this %c has no closing %c", quote, quote);
        if (*at == '\\' && at[1] && !raw && quote != '`') {
            at++;
            read_escape(&at, &text);
        } else {
            buffer_append_char(&text, *at);
            at += *at == quote ? 2 : 1;
        }
    }
    lexer->at = at + 1;
    token->kind = quote == '`' ? TOKEN_NAME : TOKEN_STRING;
    token->text = (struct str){buffer_text(&text), text.length};
    return true;
}

/* The end of the number at `at`, or NULL when there is none: a word such as 2nd may start with digits too. */
static const char *number_end(const char *at) {
    if (!is_digit(*at) && !(*at == '.' && is_digit(at[1]))) return NULL;
    const char *start = at;
    while (is_digit(*at)) at++;
    const char *whole_end = at;
    if (*at == '.')
        for (at++; is_digit(*at);) at++;
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        if (is_digit(*exponent))
            for (at = exponent; is_digit(*at);) at++;
    }
    if (strncasecmp(at, "bd", 2) == 0)
        at += 2;
    else if (*at && strchr(at == whole_end ? "lLsSyYdDfF" : "dDfF", *at))
        at++;
    if (!is_identifier_byte(*at)) return at;
    return *whole_end == '.' && whole_end > start ? whole_end : NULL;
}

static bool read_token(struct lexer *lexer, struct token *token) {
    const char *start = lexer->at;
    const char *quote = start + (*start == 'r' || *start == 'R');
    if (*quote == '\'' || *quote == '"' || *start == '`') return read_quoted(lexer, token);
    const char *end = number_end(start);
    token->kind = TOKEN_NUMBER;
    if (!end && is_identifier_byte(*start)) {
        token->kind = TOKEN_WORD;
        for (end = start; is_identifier_byte(*end);) end++;
    }
    for (size_t i = 0; !end && i < COUNT_OF(symbols); i++) {
        token->kind = TOKEN_SYMBOL;
        if (strncmp(start, symbols[i], strlen(symbols[i])) == 0) end = start + strlen(symbols[i]);
    }
    if (!end)
        return error_at(lexer->err, pos_of(lexer, start),
                        "unexpected '%c'; text goes in 'quotes', and an unusual name in `backquotes`", *start);
    size_t length = (size_t)(end - start);
    token->text = (struct str){arena_strndup(lexer->arena, start, length), length};
    lexer->at = end;
    return true;
}

const struct token *lex(struct snippet source, struct arena *arena, struct error *err) {
    struct lexer lexer = {source, source.text, arena, err};
    struct token *tokens = NULL;
    size_t count = 0;
    for (;;) {
        if (!skip_blanks(&lexer)) return NULL;
        struct token token = {.kind = TOKEN_END, .start = (size_t)(lexer.at - source.text), .text = STR("")};
        if (*lexer.at && !read_token(&lexer, &token)) return NULL;
        token.end = (size_t)(lexer.at - source.text);
        ARENA_PUSH(arena, tokens, count, token);
        if (token.kind == TOKEN_END) return tokens;
    }
}

#include "connectors/common/database/sql_split.h"

#include <ctype.h>
#include <strings.h>

size_t sql_length_through(const char *at, size_t skip, const char *end) {
    const char *found = strstr(at + skip, end);
    return found ? (size_t)(found - at) + strlen(end) : SIZE_MAX;
}

static size_t word_length(const char *at) {
    size_t length = 0;
    while (is_identifier_byte(at[length]) || (length && at[length] == '$')) length++;
    return length;
}

static bool is_word(const char *at, const char *word) { return str_is_word((struct str){at, word_length(at)}, word); }

static bool controls_transaction(const char *at) {
    static const char *const words[] = {"begin", "start",     "commit",  "end",    "rollback",
                                        "abort", "savepoint", "release", "prepare"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (is_word(at, words[i])) return true;
    return false;
}

struct splitter {
    const struct connector_binding *binding;
    const struct dialect *dialect;
    struct snippet text;
    const char *at;
};

static struct pos splitter_pos(const struct splitter *splitter) {
    return snippet_pos(splitter->text, (size_t)(splitter->at - splitter->text.text));
}

/* The length of the comment, quoted text, word or other sign that comes next; 0 after a diagnostic. */
static size_t token_length(const struct splitter *splitter) {
    const char *at = splitter->at;
    if (at[0] == '-' && at[1] == '-') return strcspn(at, "\n");
    size_t quoted = splitter->dialect->quoted_length(at);
    if (quoted == SIZE_MAX)
        return diagnose(splitter->binding->diagnostics, splitter_pos(splitter), "this quote or comment is not closed");
    if (quoted) return quoted;
    return at[0] == ':' && at[1] == ':' ? 2 : MAX(word_length(at), 1);
}

static bool is_filler(const char *at) {
    return isspace((unsigned char)*at) || *at == ';' || strncmp(at, "--", 2) == 0 || strncmp(at, "/*", 2) == 0;
}

static bool take_statement(struct splitter *splitter, struct statement *statement) {
    struct buffer sql = {.arena = splitter->binding->arena};
    *statement = (struct statement){.pos = splitter_pos(splitter)};
    for (int depth = 0; *splitter->at;) {
        const char *at = splitter->at;
        if (*at == ':' && is_word(at + 1, "batch_id")) {
            buffer_append_text(&sql, " CAST($1 AS BIGINT)");
            statement->takes_batch_id = true;
            splitter->at += strlen(":batch_id");
            continue;
        }
        size_t length = token_length(splitter);
        if (!length) return false;
        buffer_append(&sql, at, length);
        splitter->at += length;
        depth += (*at == '(') - (*at == ')');
        if (*at != ';' || depth > 0) continue;
        if (splitter->dialect->is_complete && !splitter->dialect->is_complete(buffer_text(&sql))) continue;
        sql.length--;
        break;
    }
    statement->sql = buffer_text(&sql);
    return true;
}

bool statements_bind(const struct connector_binding *binding, const struct dialect *dialect, struct snippet text,
                     struct statements *statements) {
    text = sql_quote_variables(text, dialect->syntax, binding->arena);
    struct splitter splitter = {binding, dialect, text, text.text};
    while (*splitter.at) {
        if (is_filler(splitter.at)) {
            size_t length = token_length(&splitter);
            if (!length) return false;
            splitter.at += length;
            continue;
        }
        if (controls_transaction(splitter.at))
            return diagnose(binding->diagnostics, splitter_pos(&splitter),
                            "weir begins and commits the transaction itself; remove this %.*s statement",
                            (int)word_length(splitter.at), splitter.at);
        struct statement statement;
        if (!take_statement(&splitter, &statement)) return false;
        ARENA_PUSH(binding->arena, statements->items, statements->count, statement);
    }
    return true;
}

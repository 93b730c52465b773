#include "connectors/database/sql_text.h"

#include "core/ddl.h"
#include "core/value_read.h"

#include <ctype.h>
#include <strings.h>

const char *sql_quote(struct arena *arena, const char *name) {
    struct buffer out = {.arena = arena};
    buffer_append_char(&out, '"');
    for (; *name; name++) {
        if (*name == '"') buffer_append_char(&out, '"');
        buffer_append_char(&out, *name);
    }
    buffer_append_char(&out, '"');
    return buffer_text(&out);
}

struct table_name table_name_of(struct arena *arena, const char *schema, const char *name) {
    const char *quoted = sql_quote(arena, name);
    return (struct table_name){schema, name,
                               schema ? arena_printf(arena, "%s.%s", sql_quote(arena, schema), quoted) : quoted};
}

/* Moves `*at` past the part. NULL when its quote is not closed. */
static const char *take_name_part(struct arena *arena, const char **at, bool ends_at_dot) {
    const char *text = *at;
    if (*text != '"') {
        *at += ends_at_dot ? strcspn(text, ".") : strlen(text);
        return arena_strndup(arena, text, (size_t)(*at - text));
    }
    struct buffer part = {.arena = arena};
    for (text++; *text != '"' || *++text == '"'; text++) {
        if (!*text) return NULL;
        buffer_append_char(&part, *text);
    }
    *at = text;
    return buffer_text(&part);
}

bool table_name_bind(const struct connector_binding *binding, const struct dialect *dialect, struct snippet text,
                     struct table_name *name) {
    const char *at = text.text, *schema = NULL;
    const char *last = take_name_part(binding->arena, &at, dialect->has_schemas);
    if (last && *at == '.' && dialect->has_schemas) {
        at++;
        schema = last;
        last = take_name_part(binding->arena, &at, true);
    }
    if (!last || !*last || *at || (schema && !*schema))
        return diagnose(binding->diagnostics, snippet_pos(text, 0), "'%s' is not a table's name; write %s", text.text,
                        dialect->has_schemas ? "NAME or SCHEMA.NAME, with a part that holds a dot in double quotes"
                                             : "the name alone");
    if (MAX(strlen(last), schema ? strlen(schema) : 0) > dialect->longest_name)
        return diagnose(binding->diagnostics, snippet_pos(text, 0),
                        "the database would cut this name off after %zu bytes; choose a shorter one",
                        dialect->longest_name);
    *name = table_name_of(binding->arena, schema, last);
    return true;
}

const char *sql_column_list(struct arena *arena, const struct target *target) {
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < target->schema->field_count; i++)
        buffer_printf(&out, "%s%s", i ? ", " : "", target->columns[i]);
    return buffer_text(&out);
}

size_t sql_length_through(const char *at, size_t skip, const char *end) {
    const char *found = strstr(at + skip, end);
    return found ? (size_t)(found - at) + strlen(end) : SIZE_MAX;
}

bool sql_is_word_byte(char byte) { return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80; }

static size_t word_length(const char *at) {
    size_t length = 0;
    while (sql_is_word_byte(at[length]) || (length && at[length] == '$')) length++;
    return length;
}

static bool is_word(const char *at, const char *word) {
    return word_length(at) == strlen(word) && strncasecmp(at, word, strlen(word)) == 0;
}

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

bool sql_misfit(struct error *err, const char *column, const struct type *type, struct str text) {
    AUTO_ARENA struct arena *arena = arena_new();
    return error_set(err, ERR_DATA, "column '%s' wants %s, but the database has '%s'", column,
                     ddl_type_text(arena, type), value_excerpt(arena, text));
}

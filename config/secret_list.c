#include "config/secret_list.h"

#include <ctype.h>

/* A shorter secret would also match inside ordinary words, and the gaps in those would give it away. */
#define SHORTEST_SEARCHED 4
/* A message may be cut without a "...". At its very end, a secret's start is hidden if it is at least this long. */
#define SHORTEST_AT_END 8

void secret_list_add(struct secret_list *list, struct str secret, struct arena *arena) {
    if (secret.length < SHORTEST_SEARCHED) return;
    secret.data = arena_copy(arena, secret.data, secret.length);
    ARENA_PUSH(arena, list->items, list->count, secret);
}

static void add_all(struct secret_list *list, const struct node *node, struct arena *arena) {
    for (size_t i = 0; i < node->scalar.variable_count && !node->unread; i++) {
        struct variable variable = node->scalar.variables[i];
        if (variable.secret)
            secret_list_add(list, (struct str){node->scalar.text + variable.start, variable.end - variable.start},
                            arena);
    }
    for (size_t i = 0; i < node->count; i++) add_all(list, node->entries[i].value, arena);
}

const struct secret_list *secret_list_of(const struct node *node, struct arena *arena) {
    struct secret_list *list = ARENA_NEW(arena, struct secret_list);
    if (node) add_all(list, node, arena);
    return list;
}

bool node_reads_secrets(const struct node *node) {
    if (!node) return false;
    for (size_t i = 0; i < node->count; i++)
        if (node_reads_secrets(node->entries[i].value)) return true;
    return snippet_has_secret(node->scalar, 0, SIZE_MAX);
}

/* How many bytes of `text` stand for a control character, as JSON spells one or a message blanks it; or 0. */
static size_t control_length(const char *text) {
    if (text[0] == ' ' || text[0] == '?') return 1;
    if (text[0] != '\\' || !text[1]) return 0;
    return text_starts_with(text, "\\u00") ? strnlen(text, 6) : strchr("bfnrt", text[1]) ? 2 : 0;
}

static size_t match(struct str secret, const char *text) {
    size_t matched = 0, length = 0;
    while (matched < secret.length && text[length]) {
        char wanted = secret.data[matched];
        size_t step = text[length] == wanted ? 1 : iscntrl((unsigned char)wanted) ? control_length(text + length) : 0;
        bool is_escape =
            matched && (text[length] == '\\' || (strchr("'\"`", text[length]) && text[length] == text[length - 1]));
        if (!step && !is_escape) break;
        matched += step > 0;
        length += MAX(step, 1);
    }
    bool is_cut = text[length] ? matched >= SHORTEST_SEARCHED && text_starts_with(text + length, "...")
                               : matched >= SHORTEST_AT_END;
    return matched == secret.length || is_cut ? length : 0;
}

size_t secret_list_match(const struct secret_list *list, const char *text) {
    size_t longest = 0;
    for (size_t i = 0; i < list->count; i++) longest = MAX(longest, match(list->items[i], text));
    return longest;
}

const char *secret_list_hide(const struct secret_list *list, const char *text, struct arena *arena) {
    struct buffer out = {.arena = arena};
    const char *copied = text;
    for (const char *at = text; list->count && *at;) {
        size_t length = secret_list_match(list, at);
        if (length) {
            buffer_printf(&out, "%.*s***", (int)(at - copied), copied);
            copied = at + length;
        }
        at += MAX(length, 1);
    }
    if (copied == text) return text;
    buffer_append_text(&out, copied);
    return buffer_text(&out);
}

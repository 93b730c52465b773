#include "core/text/snippet.h"

#include "core/base/buffer.h"

struct snippet snippet_slice(struct snippet snippet, size_t start, size_t end, struct arena *arena) {
    struct variable *variables = NULL;
    size_t count = 0;
    for (size_t i = 0; i < snippet.variable_count; i++) {
        struct variable part = snippet.variables[i];
        if (part.end < start || part.start > end) continue;
        part.start = MAX(part.start, start) - start;
        part.end = MIN(part.end, end) - start;
        ARENA_PUSH(arena, variables, count, part);
    }
    return (struct snippet){arena_strndup(arena, snippet.text + start, end - start),
                            snippet.where ? snippet.where + start : NULL, variables, count};
}

static bool is_secret_within(const struct variable *variable, size_t start, size_t end) {
    return variable->secret && MAX(variable->start, start) < MIN(variable->end, end);
}

bool snippet_has_secret(struct snippet snippet, size_t start, size_t end) {
    for (size_t i = 0; i < snippet.variable_count; i++)
        if (is_secret_within(&snippet.variables[i], start, end)) return true;
    return false;
}

const char *snippet_shown(struct snippet snippet, size_t start, size_t end, struct arena *arena) {
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < snippet.variable_count; i++) {
        const struct variable *variable = &snippet.variables[i];
        if (!is_secret_within(variable, start, end)) continue;
        buffer_append(&out, snippet.text + start, MAX(variable->start, start) - start);
        buffer_append_text(&out, "***");
        start = MIN(variable->end, end);
    }
    buffer_append(&out, snippet.text + start, end - start);
    return buffer_text(&out);
}

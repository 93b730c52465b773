/* Python source text. Whatever a pipeline file holds stays inside a literal or a comment. */
#include "core/text/utf8.h"
#include "daemon/cli/export/job.h"

#include <ctype.h>
#include <inttypes.h>

#define WIDTH 120
#define INDENT 4

void words_add(struct job *job, struct text_list *words, const char *item) { text_list_add(words, item, job->arena); }

void words_add_pair(struct job *job, struct text_list *words, const char *name, const char *value) {
    if (value) words_add(job, words, name);
    if (value) words_add(job, words, value);
}

bool words_have(struct text_list words, const char *item) {
    for (size_t i = 0; i < words.count; i++)
        if (strcmp(words.items[i], item) == 0) return true;
    return false;
}

void need_package(struct job *job, const char *package) {
    if (package && !strchr(package, ':')) package = arena_printf(job->arena, "org.apache.spark:%s_2.13:4.1.2", package);
    if (package && !words_have(job->packages, package)) words_add(job, &job->packages, package);
}

static bool is_invisible(uint32_t code) { return disturbs_terminal(code) || code == UTF8_REPLACEMENT; }

const char *py_string(struct job *job, const char *text) {
    const char *end = text + strlen(text), *newline = strchr(text, '\n');
    bool is_block = newline && newline + 1 < end;
    const char *quote = is_block ? "\"\"\"" : strchr(text, '"') && !strchr(text, '\'') ? "'" : "\"";
    struct buffer out = {.arena = job->arena};
    buffer_printf(&out, "%s%s", quote, is_block ? "\\\n" : "");
    for (const char *at = text, *next; at < end; at = next) {
        uint32_t code;
        next = utf8_decode(at, end, &code);
        if (code == '\n')
            buffer_append_text(&out, is_block ? "\n" : "\\n");
        else if (code == '\t')
            buffer_append_text(&out, "\\t");
        else if (is_invisible(code))
            buffer_printf(&out, "\\u%04x", code);
        else
            buffer_printf(&out, "%s%.*s", *at == '\\' || *at == *quote ? "\\" : "", (int)(next - at), at);
    }
    buffer_append_text(&out, quote);
    return buffer_text(&out);
}

const char *py_number(struct job *job, int64_t number) { return arena_printf(job->arena, "%" PRId64, number); }

const char *py_joined(struct job *job, struct text_list words, const char *between) {
    struct buffer out = {.arena = job->arena};
    for (size_t i = 0; i < words.count; i++) buffer_printf(&out, "%s%s", i ? between : "", words.items[i]);
    return buffer_text(&out);
}

const char *py_list(struct job *job, struct text_list items) {
    return arena_printf(job->arena, "[%s]", py_joined(job, items, ", "));
}

const char *py_dict(struct job *job, struct text_list names_and_values) {
    struct text_list entries = {0};
    for (size_t i = 0; i + 1 < names_and_values.count; i += 2)
        words_add(job, &entries,
                  arena_printf(job->arena, "%s: %s", py_string(job, names_and_values.items[i]),
                               names_and_values.items[i + 1]));
    return arena_printf(job->arena, "{%s}", py_joined(job, entries, ", "));
}

static bool is_taken(struct job *job, const char *name) {
    static const char reserved[] =
        " False None True and as assert async await break class continue def del elif else except finally for from"
        " global if import in is lambda nonlocal not or pass raise return try while with yield"
        " F os Path print spark checkpoint available_now trigger rows batch_id SPELLING"
        " secret_file kafka_login event_hubs event_hubs_field kafka_headers columns escape_formulas create_table "
        "merge ";
    return strstr(reserved, arena_printf(job->arena, " %s ", name)) || words_have(job->variables, name);
}

const char *py_variable(struct job *job, const char *name) {
    char *stem = arena_printf(job->arena, "%s%s", isalpha((unsigned char)*name) ? "" : "the_", name);
    for (char *at = stem; *at; at++)
        if (!isalnum((unsigned char)*at)) *at = '_';
    const char *variable = stem;
    for (int number = 2; is_taken(job, variable); number++) variable = arena_printf(job->arena, "%s_%d", stem, number);
    words_add(job, &job->variables, variable);
    return variable;
}

void py_line(struct job *job, const char *format, ...) {
    const char *text = ARENA_FORMAT(job->arena, format);
    buffer_printf(&job->body, "%*s%s\n", *text ? job->depth * INDENT : 0, "", text);
}

void py_comment(struct job *job, const char *format, ...) {
    char *text = ARENA_FORMAT(job->arena, format);
    const char *end = text + strlen(text);
    for (char *at = text; at < end;) {
        uint32_t code;
        size_t size = (size_t)(utf8_decode(at, end, &code) - at);
        if (is_invisible(code)) memset(at, ' ', size);
        at += size;
    }
    size_t room = (size_t)(WIDTH - job->depth * INDENT - 2);
    for (const char *at = text; *at; at += strspn(at, " ")) {
        size_t length = strlen(at);
        const char *space = length > room ? memrchr(at, ' ', room + 1) : NULL;
        if (space && space > at) length = (size_t)(space - at);
        py_line(job, "# %.*s", (int)length, at);
        at += length;
    }
}

void py_call(struct job *job, const char *function, struct text_list arguments) {
    const char *line = arena_printf(job->arena, "%s(%s)", function, py_joined(job, arguments, ", "));
    if (strlen(line) + (size_t)job->depth * INDENT <= WIDTH || !arguments.count) {
        py_line(job, "%s", line);
        return;
    }
    py_line(job, "%s(", function);
    for (size_t i = 0; i < arguments.count; i++) py_line(job, "%*s%s,", INDENT, "", arguments.items[i]);
    py_line(job, ")");
}

const char *py_nested_call(struct job *job, const char *function, struct text_list arguments) {
    const char *line = arena_printf(job->arena, "%s(%s)", function, py_joined(job, arguments, ", "));
    int indent = (job->depth + 1) * INDENT;
    if (strlen(line) + (size_t)indent + sizeof(".alias(\"value\"),") <= WIDTH) return line;
    const char *between = arena_printf(job->arena, ",\n%*s", indent + INDENT, "");
    return arena_printf(job->arena, "%s(%s%s,\n%*s)", function, between + 1, py_joined(job, arguments, between), indent,
                        "");
}

void py_option(struct job *job, const char *name, const char *value) {
    if (value) py_call(job, ".option", (struct text_list){(const char *[]){py_string(job, name), value}, 2});
}

void py_options(struct job *job, struct text_list names_and_values) {
    for (size_t i = 0; i + 1 < names_and_values.count; i += 2)
        py_option(job, names_and_values.items[i], names_and_values.items[i + 1]);
}

void py_open_chain(struct job *job, const char *variable) {
    py_line(job, "%s", "");
    py_line(job, "%s = (", variable);
    job->depth++;
}

void py_close_chain(struct job *job) {
    job->depth--;
    py_line(job, ")");
}

#include "config/diagnostics.h"

#include "config/delimited_secrets.h"
#include "config/secret_list.h"
#include "config/secrets.h"
#include "core/base/hash.h"

/* A file that is no pipeline at all can have an error on every line. */
#define MAX_KEPT 100

struct diagnostic {
    struct pos pos;
    bool is_error;
    const char *message;
};

struct diagnostics {
    struct arena *arena;
    struct diagnostic items[MAX_KEPT]; /* In file order. */
    size_t count, error_count;
    struct source_text **sources;
    size_t source_count;
    struct secret_list secrets;
    bool excuses_unread_secrets;
    uint64_t digest;
};

struct diagnostics *diagnostics_new(void) {
    struct arena *arena = arena_new();
    struct diagnostics *diagnostics = ARENA_NEW(arena, struct diagnostics);
    diagnostics->arena = arena;
    return diagnostics;
}

void diagnostics_free(struct diagnostics *diagnostics) {
    if (diagnostics) arena_free(diagnostics->arena);
}

void diagnostics_clear(struct diagnostics *diagnostics) { diagnostics->count = diagnostics->error_count = 0; }
size_t diagnostics_count(const struct diagnostics *diagnostics) { return diagnostics->count; }
size_t diagnostics_error_count(const struct diagnostics *diagnostics) { return diagnostics->error_count; }

bool diagnostics_first_error(const struct diagnostics *diagnostics, struct error *err) {
    for (size_t i = 0; i < diagnostics->count; i++)
        if (diagnostics->items[i].is_error)
            return error_at(err, diagnostics->items[i].pos, "%s", diagnostics->items[i].message);
    return !diagnostics->error_count || error_set(err, ERR_CONFIG, "the pipeline file is invalid");
}

void diagnostics_excuse_unread_secrets(struct diagnostics *diagnostics) { diagnostics->excuses_unread_secrets = true; }
bool diagnostics_excuses_unread_secrets(const struct diagnostics *diagnostics) {
    return diagnostics->excuses_unread_secrets;
}

static int compare_places(struct pos a, struct pos b) {
    int order = strcmp(a.file ? a.file : "", b.file ? b.file : "");
    if (order) return order;
    return a.line != b.line ? a.line - b.line : a.column - b.column;
}

static void add(struct diagnostics *diagnostics, struct pos pos, bool is_error, const char *message) {
    if (!pos.file && diagnostics->source_count) pos = (struct pos){diagnostics->sources[0]->path, 1, 1};
    size_t at = 0;
    for (; at < diagnostics->count; at++) {
        int order = compare_places(diagnostics->items[at].pos, pos);
        if (order > 0) break;
        if (order == 0 && strcmp(diagnostics->items[at].message, message) == 0) return;
    }
    diagnostics->error_count += is_error;
    /* The last item is reserved for an error, so that warnings cannot crowd out the reason for a refusal. */
    if (diagnostics->count >= (is_error ? MAX_KEPT : MAX_KEPT - 1)) return;

    if (pos.file) pos.file = arena_strdup(diagnostics->arena, pos.file);
    struct diagnostic *item = &diagnostics->items[at];
    memmove(item + 1, item, (diagnostics->count++ - at) * sizeof *item);
    *item = (struct diagnostic){pos, is_error, message};
}

bool diagnose(struct diagnostics *diagnostics, struct pos pos, const char *format, ...) {
    add(diagnostics, pos, true, ARENA_FORMAT(diagnostics->arena, format));
    return false;
}

bool diagnose_error(struct diagnostics *diagnostics, const struct error *err) {
    return diagnose(diagnostics, err->pos, "%s", err->message);
}

void diagnose_warning(struct diagnostics *diagnostics, struct pos pos, const char *format, ...) {
    add(diagnostics, pos, false, ARENA_FORMAT(diagnostics->arena, format));
}

uint64_t diagnostics_digest(const struct diagnostics *diagnostics) { return diagnostics->digest; }

static void add_to_digest(struct diagnostics *diagnostics, struct str contents) {
    uint64_t both[] = {diagnostics->digest, hash_bytes(contents)};
    diagnostics->digest = hash_bytes((struct str){(const char *)both, sizeof both});
}

struct source_text *diagnostics_add_source(struct diagnostics *diagnostics, const char *path, struct str text) {
    add_to_digest(diagnostics, text);
    struct source_text *source = source_text_new(path, text, diagnostics->arena);
    hide_credentials(source);
    ARENA_PUSH(diagnostics->arena, diagnostics->sources, diagnostics->source_count, source);
    return source;
}

static struct source_text *find_source(const struct diagnostics *diagnostics, const char *path) {
    for (size_t i = diagnostics->source_count; path && i > 0; i--)
        if (strcmp(diagnostics->sources[i - 1]->path, path) == 0) return diagnostics->sources[i - 1];
    return NULL;
}

void diagnostics_add_secret(struct diagnostics *diagnostics, struct str secret) {
    add_to_digest(diagnostics, secret);
    secret_list_add(&diagnostics->secrets, secret, diagnostics->arena);
}

void diagnostics_hide(struct diagnostics *diagnostics, struct snippet scalar) {
    struct str secret = str_of(scalar.text);
    diagnostics_add_secret(diagnostics, secret);
    struct source_text *source = find_source(diagnostics, snippet_pos(scalar, 0).file);
    if (!source || !secret.length) return;
    size_t start = source_text_offset(source, snippet_pos(scalar, 0));
    size_t last = source_text_offset(source, snippet_pos(scalar, secret.length - 1));
    /* All the bytes of a variable's value stand at its '$', and its name is no secret. */
    if (start == last && source->text[start] == '$') return;
    source_text_hide(source, start, source_text_offset(source, snippet_pos(scalar, secret.length)));
}

void diagnostics_redact(const struct diagnostics *diagnostics, const char *text, struct buffer *out) {
    AUTO_ARENA struct arena *arena = arena_new();
    text = delimited_secrets_hide(text, arena);
    struct str whole = str_of(text);
    struct str credentials = find_credentials(whole, 0);
    for (size_t at = 0; at < whole.length;) {
        size_t hidden = secret_list_match(&diagnostics->secrets, text + at);
        if (credentials.length && credentials.data <= text + at) {
            size_t end = (size_t)(credentials.data - text) + credentials.length;
            if (end > at) hidden = MAX(hidden, end - at);
            credentials = find_credentials(whole, end);
        }
        if (hidden)
            buffer_append_text(out, "***");
        else
            buffer_append_char(out, text[at]);
        at += MAX(hidden, 1);
    }
}

/* Names and values in a message may hold line breaks and terminal codes. */
static void blank_controls(struct buffer *out, size_t start) {
    for (size_t i = start; i < out->length; i++)
        if ((unsigned char)out->data[i] < ' ' || out->data[i] == 0x7F) out->data[i] = ' ';
}

bool diagnostics_render_one(const struct diagnostics *diagnostics, size_t index, struct buffer *out) {
    const struct diagnostic *item = &diagnostics->items[index];
    size_t start = out->length;
    if (item->pos.file && item->pos.line)
        buffer_printf(out, "%s:%d:%d: ", item->pos.file, item->pos.line, item->pos.column);
    else if (item->pos.file)
        buffer_printf(out, "%s: ", item->pos.file);
    if (!item->is_error) buffer_append_text(out, "warning: ");
    diagnostics_redact(diagnostics, item->message, out);
    blank_controls(out, start);
    buffer_append_char(out, '\n');

    const struct source_text *source = find_source(diagnostics, item->pos.file);
    if (source && item->pos.line) source_text_quote(source, item->pos, out);
    if (index == MAX_KEPT - 1) buffer_printf(out, "stopped after %d messages\n", MAX_KEPT);
    return item->is_error;
}

void diagnostics_render(const struct diagnostics *diagnostics, struct buffer *out) {
    for (size_t i = 0; i < diagnostics->count; i++) diagnostics_render_one(diagnostics, i, out);
}

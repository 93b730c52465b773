#include "config/variables.h"

#include "config/secrets.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_SECRET_BYTES ((size_t)1 << 20)
#define MAX_NESTING 8

struct expansion {
    struct node *node;
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct buffer text, places;
    struct variable *variables;
    size_t variable_count;
};

static void expand_range(struct expansion *expansion, size_t start, size_t end, int depth);

static void emit(struct expansion *expansion, struct str text, struct pos pos) {
    buffer_append(&expansion->text, text.data, text.length);
    for (size_t i = 0; i < text.length; i++) buffer_append(&expansion->places, &pos, sizeof pos);
}

static void fail(struct expansion *expansion, struct pos pos, const char *message) {
    diagnose(expansion->diagnostics, pos, "%s", message);
    expansion->node->broken = true;
}

static char *secret_path(const char *name, const char *pipeline_file) {
    if (name[0] == '/') return mem_strdup(name);
    const char *credentials = getenv("CREDENTIALS_DIRECTORY");
    if (credentials && *credentials) {
        char *path = mem_printf("%s/%s", credentials, name);
        if (fs_exists(path)) return path;
        mem_free(path);
    }
    AUTO_FREE char *folder = path_folder(pipeline_file);
    return mem_printf("%s/%s", folder, name);
}

/* A service seldom may read a secret where it lies, but systemd can hand it over. */
static const char *with_credential_hint(const char *message, const char *name, struct arena *arena) {
    const char *main_pid = getenv("SYSTEMD_EXEC_PID");
    if (!main_pid || strtol(main_pid, NULL, 10) != getpid()) return message;
    const char *id = path_name(name);
    return arena_printf(arena,
                        "%s; to pass it as a credential, write ${file:%s}, add `LoadCredential=%s:%s` to the service "
                        "with `systemctl edit`, and restart it",
                        message, id, id, name[0] == '/' ? name : "/path/of/the/file");
}

static void emit_file(struct expansion *expansion, const char *name, struct pos pos) {
    AUTO_FREE char *path = secret_path(name, pos.file);
    AUTO_BUFFER struct buffer contents = {0};
    struct error err;
    expansion->node->secret = true;
    if (!fs_read_file(path, MAX_SECRET_BYTES, &contents, &err)) {
        if (!diagnostics_excuses_unread_secrets(expansion->diagnostics)) {
            fail(expansion, pos, with_credential_hint(err.message, name, expansion->arena));
            return;
        }
        diagnose_warning(expansion->diagnostics, pos, "%s; the pipeline will need this secret to run", err.message);
        expansion->node->unread = true;
        emit(expansion, STR("unread"), pos);
        return;
    }
    if (strlen(buffer_text(&contents)) != contents.length) {
        fail(expansion, pos, arena_printf(expansion->arena, "%s holds a NUL byte; a secret must be text", path));
        return;
    }
    if (contents.length && contents.data[contents.length - 1] == '\n') {
        contents.length--;
        if (contents.length && contents.data[contents.length - 1] == '\r') contents.length--;
    }
    diagnostics_add_secret(expansion->diagnostics, buffer_str(&contents));
    emit(expansion, buffer_str(&contents), pos);
}

/* The path may itself hold variables. */
static void expand_file(struct expansion *expansion, size_t start, size_t end, struct pos pos, int depth) {
    size_t kept = expansion->text.length, kept_variables = expansion->variable_count;
    expand_range(expansion, start, end, depth + 1);
    const char *name = arena_strdup(expansion->arena, buffer_text(&expansion->text) + kept);
    expansion->text.length = kept;
    expansion->variable_count = kept_variables;
    expansion->places.length = kept * sizeof(struct pos);
    if (expansion->node->broken) return;
    if (*name)
        emit_file(expansion, name, pos);
    else
        fail(expansion, pos, "${file:} needs the path of a file");
}

/* `start` is at the '$' and `close` at the '}'. */
static void expand_reference(struct expansion *expansion, size_t start, size_t close, int depth) {
    const char *text = expansion->node->scalar.text;
    struct pos pos = snippet_pos(expansion->node->scalar, start);
    size_t name_start = start + 2, name_end = name_start;
    while (isalnum((unsigned char)text[name_end]) || text[name_end] == '_') name_end++;
    const char *name = arena_strndup(expansion->arena, text + name_start, name_end - name_start);
    bool has_default = text_starts_with(text + name_end, ":-");

    size_t index = expansion->variable_count;
    struct variable variable = {.start = expansion->text.length,
                                .reference = arena_strndup(expansion->arena, text + name_start, close - name_start),
                                .secret = strcmp(name, "file") == 0 && text[name_end] == ':'};
    ARENA_PUSH(expansion->arena, expansion->variables, expansion->variable_count, variable);
    if (depth == MAX_NESTING) {
        fail(expansion, pos, "variables are nested too deeply");
    } else if (variable.secret) {
        expand_file(expansion, name_end + 1, close, pos, depth);
    } else if (!*name || (name_end != close && !has_default)) {
        fail(expansion, pos, "a variable is written ${NAME}, ${NAME:-default} or ${file:PATH}; $${ gives a plain ${");
    } else {
        const char *set = getenv(name);
        if (has_default && (!set || !*set))
            expand_range(expansion, name_end + 2, close, depth + 1);
        else if (set)
            emit(expansion, str_of(set), pos);
        else
            fail(expansion, pos,
                 arena_printf(expansion->arena, "the variable %s is not set; set it, or give a default: ${%s:-value}",
                              name, name));
    }
    struct str value = {buffer_text(&expansion->text) + variable.start, expansion->text.length - variable.start};
    variable.end = expansion->text.length;
    variable.secret |= is_secret_name(str_of(name)) || find_credentials(value, 0).length;
    expansion->variables[index] = variable;
}

static size_t closing_brace(const char *text, size_t open, size_t end) {
    size_t at = open;
    for (int depth = 0; at < end; at++) {
        depth += (text[at] == '{') - (text[at] == '}');
        if (depth == 0) break;
    }
    return at;
}

static void expand_range(struct expansion *expansion, size_t start, size_t end, int depth) {
    struct snippet scalar = expansion->node->scalar;
    for (size_t at = start; at < end;) {
        if (text_starts_with(scalar.text + at, "$${")) {
            emit(expansion, STR("${"), snippet_pos(scalar, at));
            at += 3;
        } else if (text_starts_with(scalar.text + at, "${")) {
            size_t close = closing_brace(scalar.text, at + 1, end);
            if (close == end) {
                fail(expansion, snippet_pos(scalar, at), "this ${ has no closing }; $${ gives a plain ${");
                return;
            }
            expand_reference(expansion, at, close, depth);
            at = close + 1;
        } else {
            emit(expansion, (struct str){scalar.text + at, 1}, snippet_pos(scalar, at));
            at++;
        }
    }
}

void expand_variables(struct node *node, struct arena *arena, struct diagnostics *diagnostics) {
    if (!strstr(node->scalar.text, "${")) return;
    size_t length = strlen(node->scalar.text);
    struct expansion expansion = {node, arena, diagnostics, {.arena = arena}, {.arena = arena}};
    expand_range(&expansion, 0, length, 0);
    emit(&expansion, (struct str){"", 1}, snippet_pos(node->scalar, length));
    node->written = node->scalar.text;
    node->scalar = (struct snippet){expansion.text.data, (const void *)expansion.places.data, expansion.variables,
                                    expansion.variable_count};
}

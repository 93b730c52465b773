/* From bytes to a finished tree: the encoding, the YAML, `x-` keys, variables and secrets, in that order. */
#include "config/node.h"

#include "config/secrets.h"
#include "config/variables.h"
#include "config/yaml_tree.h"
#include "core/os/fs.h"
#include "core/text/byte_order_mark.h"
#include "core/text/encoding.h"

#define MAX_FILE_BYTES ((size_t)1 << 20)

struct loader {
    struct source_text *source;
    struct arena *arena;
    struct diagnostics *diagnostics;
};

/* Drops a byte-order mark, and converts the UTF-16 that Windows tools save. libyaml reports what is damaged. */
static struct str as_utf8(struct str text, struct arena *arena) {
    struct str body = text;
    const char *encoding = byte_order_mark_take(&body, "UTF-16");
    struct transcoder *transcoder = encoding ? transcoder_new(encoding, &(struct error){0}) : NULL;
    text = transcoder ? transcode_whole(transcoder, body, arena) : without_byte_order_mark(text);
    transcoder_free(transcoder);
    return text;
}

static bool is_one_reference(const char *text) {
    const char *close = strchr(text, '}');
    return text_starts_with(text, "${") && close && !close[1] && !strstr(text, ":-");
}

static void mark_password(struct loader *loader, struct draft *value) {
    value->node.secret = true;
    if (is_one_reference(value->node.scalar.text)) return;
    size_t end = value->end;
    const char *after = loader->source->text + end;
    const char *comment = after + strspn(after, " \t");
    if (*comment == '#' && !value->node.quoted && comment[1] && !is_yaml_space(comment[1])) {
        diagnose_warning(loader->diagnostics, value->node.pos,
                         "YAML reads ' #' as the start of a comment; if it is part of the secret, use quotes");
    }
    if (*comment == '#') end += strcspn(after, "\r\n");
    source_text_hide(loader->source, value->start, end);
}

static bool is_key(const struct node *key, const char *name) { return key && strcmp(key->scalar.text, name) == 0; }

/*
 * Keys under `streams` are names of columns, which may well be called `token`, so they make no secret. The exception is
 * a program's `env`.
 */
static void mark_passwords(struct loader *loader, const struct node *node, bool is_root, bool names_columns) {
    for (size_t i = 0; i < node->count; i++) {
        const struct node *key = node->entries[i].key, *value = node->entries[i].value;
        if (key && !names_columns && value->scalar.text && is_secret_name(str_of(key->scalar.text)))
            mark_password(loader, draft_of(value));
        mark_passwords(loader, value, false, names_columns ? !is_key(key, "env") : is_root && is_key(key, "streams"));
    }
}

static void drop_extension_keys(struct node *root) {
    struct node_entry *entries = (struct node_entry *)root->entries;
    size_t kept = 0;
    for (size_t i = 0; i < root->count; i++)
        if (!text_starts_with(entries[i].key->scalar.text, "x-")) entries[kept++] = entries[i];
    root->count = kept;
}

static void note_secrets(struct loader *loader, struct node *scalar) {
    if (scalar->unread) return;
    struct str text = str_of(scalar->scalar.text);
    if (scalar->secret) diagnostics_add_secret(loader->diagnostics, text);
    for (struct str found = find_credentials(text, 0); found.length;) {
        const char *end = found.data + found.length, *colon = memchr(found.data, ':', found.length);
        scalar->secret = true;
        diagnostics_add_secret(loader->diagnostics, colon ? (struct str){colon + 1, (size_t)(end - colon - 1)} : found);
        found = find_credentials(text, (size_t)(end - text.data));
    }
}

static void expand(struct loader *loader, const struct node *node) {
    struct draft *draft = draft_of(node);
    if (draft->expanded) return;
    draft->expanded = true;
    if (node->kind == NODE_SCALAR) {
        expand_variables(&draft->node, loader->arena, loader->diagnostics);
        note_secrets(loader, &draft->node);
    }
    for (size_t i = 0; i < node->count; i++) {
        const struct node *key = node->entries[i].key;
        bool had_variable = key && strstr(key->scalar.text, "${");
        if (had_variable) expand(loader, key);
        for (size_t other = 0; had_variable && other < node->count; other++)
            if (other != i && strcmp(node->entries[other].key->scalar.text, key->scalar.text) == 0)
                diagnose(loader->diagnostics, key->pos, "'%s' is given twice; it is also on line %d", key->scalar.text,
                         node->entries[other].key->pos.line);
        expand(loader, node->entries[i].value);
    }
}

const struct node *config_parse(const char *path, const char *text, size_t length, struct arena *arena,
                                struct diagnostics *diagnostics) {
    if (length > MAX_FILE_BYTES) {
        diagnose(diagnostics, (struct pos){path, 0, 0}, "a pipeline file may be at most 1 MiB");
        return NULL;
    }
    struct str utf8 = as_utf8((struct str){text, length}, arena);
    struct loader loader = {diagnostics_add_source(diagnostics, path, utf8), arena, diagnostics};

    size_t errors_before = diagnostics_error_count(diagnostics);
    struct node *root = yaml_tree_read(loader.source, arena, diagnostics);
    /* After an error the tree may lack the entry that holds a password. */
    if (!root || diagnostics_error_count(diagnostics) > errors_before) hide_after_secret_names(loader.source);
    if (!root) return NULL;
    mark_passwords(&loader, root, true, false);
    if (root->kind == NODE_MAP) drop_extension_keys(root);
    expand(&loader, root);
    return root;
}

const struct node *config_load(const char *path, struct arena *arena, struct diagnostics *diagnostics) {
    AUTO_BUFFER struct buffer text = {0};
    struct error err;
    if (fs_read_file(path, MAX_FILE_BYTES, &text, &err))
        return config_parse(path, text.data, text.length, arena, diagnostics);
    diagnose(diagnostics, (struct pos){path, 0, 0}, "%s", err.message);
    return NULL;
}

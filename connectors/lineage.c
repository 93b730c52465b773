#include "connectors/lineage.h"

#include "connectors/files/folder.h"
#include "connectors/kafka/subscription.h"
#include "core/base/memory.h"
#include "core/os/fs.h"
#include "core/text/sql_quoting.h"

#include <strings.h>

static const char *text_of(const struct node *options, const char *key) {
    const struct node *value = node_get(options, key);
    return value && value->kind == NODE_SCALAR ? value->scalar.text : NULL;
}

static bool is_type(const struct endpoint *end, const char *type) { return strcmp(end->type, type) == 0; }

static const char *root_of(const struct node *path, struct arena *arena) {
    if (!path || path->kind != NODE_SCALAR) return NULL;
    struct storage_options options = {path->scalar};
    struct storage_place place;
    struct error ignored;
    if (!storage_locate(&place, options.path.text, &options, arena, &ignored)) return NULL;
    return place.capabilities & STORE_POSIX ? path_resolve_links(place.root, arena) : place.root;
}

static const struct subscription *subscription_of(const struct endpoint *end, struct arena *arena) {
    struct connector_binding binding = {end->name, end->options, .arena = arena, .diagnostics = diagnostics_new()};
    struct subscription_options options = {0};
    struct subscription *subscription = ARENA_NEW(arena, struct subscription);
    options_read(end->options, "", &(struct option_set){subscription_option_defs, &options}, 1, arena,
                 binding.diagnostics);
    bool bound = subscription_bind(subscription, &binding, &options, NULL);
    diagnostics_free(binding.diagnostics);
    return bound ? subscription : NULL;
}

void endpoints_add(struct endpoints *list, const struct node *connectors, bool are_tables, struct arena *arena) {
    for (size_t i = 0; connectors && connectors->kind == NODE_MAP && i < connectors->count; i++) {
        const struct node *options = connectors->entries[i].value;
        struct endpoint end = {connectors->entries[i].key->scalar.text, text_of(options, "type"), options,
                               root_of(node_get(options, "path"), arena), .is_table = are_tables};
        if (!end.type) continue;
        if (is_type(&end, "kafka")) end.subscription = subscription_of(&end, arena);
        ARENA_PUSH(arena, list->items, list->count, end);
    }
}

void endpoints_add_folder(struct endpoints *list, const char *path, struct arena *arena) {
    ARENA_PUSH(arena, list->items, list->count,
               (struct endpoint){"", "files", .root = path_resolve_links(path, arena)});
}

void endpoints_add_archives(struct endpoints *list, const struct node *sources, struct arena *arena) {
    for (size_t i = 0; sources && i < sources->count; i++) {
        const char *root = root_of(node_get(node_get(sources->entries[i].value, "after_read"), "archive"), arena);
        if (root) endpoints_add_folder(list, root, arena);
    }
}

/* Folders */

/* What follows `folder` and its slash in `path`; NULL when `path` is not below it. */
static const char *below(const char *folder, const char *path) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

static bool enters(const struct endpoint *input, const char *subfolder) {
    struct folder folder = {0};
    const struct node *recursive = node_get(input->options, "recursive");
    AUTO_ARENA struct arena *arena = arena_new();
    struct diagnostics *ignored = diagnostics_new();
    if (recursive)
        option_read_value(recursive, &(struct option_def){.name = "", .type = OPT_BOOL}, &folder.recursive, arena,
                          ignored);
    diagnostics_free(ignored);
    return folder_reaches(&folder, str_of(subfolder));
}

/* A sink makes no subfolders but partitions, so a source in any other reads something else. */
static bool fills(const struct endpoint *output, const char *subfolder) {
    return !output->options || memchr(subfolder, '=', strcspn(subfolder, "/"));
}

static enum link link_of_folders(const struct endpoint *output, const struct endpoint *input) {
    bool is_same = strcmp(output->root, input->root) == 0;
    if (is_type(input, "delta")) return is_same && is_type(output, "delta") ? LINK_CERTAIN : LINK_NONE;
    const char *written = below(input->root, output->root), *read = below(output->root, input->root);
    if (!is_same && !(written && enters(input, written)) && !(read && fills(output, read))) return LINK_NONE;
    return node_get(input->options, "glob") ? LINK_LIKELY : LINK_CERTAIN;
}

/* Topics and tables */

static bool have_same(const struct endpoint *a, const struct endpoint *b, const char *key) {
    const char *first = text_of(a->options, key), *second = text_of(b->options, key);
    return first && second && strcmp(first, second) == 0;
}

static enum link link_of_topics(const struct endpoint *output, const struct endpoint *input) {
    const char *topic = text_of(output->options, "topic");
    if (!topic || !input->subscription) return LINK_POSSIBLE;
    if (!subscription_has_topic(input->subscription, topic)) return LINK_NONE;
    return have_same(output, input, "brokers") ? LINK_CERTAIN : LINK_LIKELY;
}

/* `sql` is a text, a list of them, or NULL. */
static bool mentions(const struct node *sql, const char *word) {
    for (size_t i = 0; sql && i < sql->count; i++)
        if (mentions(sql->entries[i].value, word)) return true;
    if (!sql || sql->kind != NODE_SCALAR || !*word) return false;
    const char *text = sql->scalar.text;
    for (const char *at = text; (at = strcasestr(at, word)); at++)
        if ((at == text || !is_identifier_byte(at[-1])) && !is_identifier_byte(at[strlen(word)])) return true;
    return false;
}

/* Whether `other` has the name of the table of `end`, without its schema, in its own table's name or in its SQL. */
static bool names_table_of(const struct endpoint *end, const struct endpoint *other) {
    const char *table = text_of(end->options, "table");
    if (!table) return false;
    const char *dot = strrchr(table, '.'), *bare = dot ? dot + 1 : table;
    bare += *bare == '"';
    AUTO_FREE char *word = mem_printf("%.*s", (int)strcspn(bare, "\""), bare);
    return mentions(node_get(other->options, "table"), word) || mentions(node_get(other->options, "query"), word) ||
           mentions(node_get(other->options, "sql"), word);
}

static enum link link_of_tables(const struct endpoint *output, const struct endpoint *input) {
    bool is_file = output->root && input->root;
    bool is_same = is_file ? strcmp(output->root, input->root) == 0 : have_same(output, input, "url");
    if (is_file && !is_same) return LINK_NONE;
    if (names_table_of(output, input) || names_table_of(input, output)) return is_same ? LINK_CERTAIN : LINK_LIKELY;
    return is_same ? LINK_POSSIBLE : LINK_NONE;
}

static bool is_folder(const struct endpoint *end) {
    return end->root && (is_type(end, "files") || is_type(end, "delta"));
}

enum link endpoint_link(const struct endpoint *output, const struct endpoint *input) {
    if (is_folder(output) && is_folder(input)) return link_of_folders(output, input);
    if (!is_type(output, input->type)) return LINK_NONE;
    if (is_type(output, "kafka")) return link_of_topics(output, input);
    return is_type(output, "sqlite") || is_type(output, "postgres") ? link_of_tables(output, input) : LINK_NONE;
}

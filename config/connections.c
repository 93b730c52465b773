#include "config/connections.h"

#include "config/path.h"
#include "core/os/fs.h"
#include "core/text/suggest.h"

static struct node_entry *find(const struct connections *connections, const char *name) {
    for (size_t i = 0; i < connections->count; i++)
        if (strcmp(connections->entries[i].key->scalar.text, name) == 0) return &connections->entries[i];
    return NULL;
}

static void add_one(struct connections *connections, struct node_entry entry, struct arena *arena,
                    struct diagnostics *diagnostics) {
    const char *name = entry.key->scalar.text;
    struct node_entry *earlier = find(connections, name);
    if (earlier)
        diagnose(diagnostics, entry.key->pos, "connection '%s' is also defined at %s:%d; rename or remove one", name,
                 earlier->key->pos.file, earlier->key->pos.line);
    else if (entry.value->kind != NODE_MAP)
        diagnose(diagnostics, entry.key->pos, "connection '%s' needs a mapping of options, not %s", name,
                 node_kind_name(entry.value));
    else if (node_get(entry.value, "connection"))
        diagnose(diagnostics, node_pos(entry.value, "connection"),
                 "a connection cannot name another; share options between them with an anchor and `<<`");
    if (earlier)
        *earlier = entry;
    else
        ARENA_PUSH(arena, connections->entries, connections->count, entry);
}

static void add_all(struct connections *connections, const struct node *map, struct arena *arena,
                    struct diagnostics *diagnostics) {
    if (!map || map->kind == NODE_NULL) return;
    if (map->kind != NODE_MAP) {
        diagnose(diagnostics, map->pos, "connections must be a mapping of names to their options, not %s",
                 node_kind_name(map));
        connections->incomplete = true;
        return;
    }
    for (size_t i = 0; i < map->count; i++) add_one(connections, map->entries[i], arena, diagnostics);
}

static const struct node *read_included(struct snippet name, struct arena *arena, struct diagnostics *diagnostics) {
    static const struct option_def defs[] = {{.name = "connections", .type = OPT_NODE, .required = true}, {0}};
    struct pos pos = snippet_pos(name, 0);
    if (path_has_scheme(name.text)) {
        diagnose(diagnostics, pos, "include takes local paths%s", path_scheme_advice(name.text));
        return NULL;
    }
    const char *path = config_path(name.text, pos.file, arena);
    if (!fs_exists(path)) {
        diagnose(diagnostics, pos, "cannot find %s to include; a relative path starts at this file's folder", path);
        return NULL;
    }
    const struct node *root = config_load(path, arena, diagnostics), *connections = NULL;
    if (root)
        options_read(root, "an included file", &(struct option_set){defs, (void *)&connections}, 1, arena, diagnostics);
    return connections;
}

struct connections connections_read(const struct node *own, struct snippet_list include, struct arena *arena,
                                    struct diagnostics *diagnostics) {
    struct connections connections = {0};
    for (size_t i = 0; i < include.count; i++) {
        const struct node *included = read_included(include.items[i], arena, diagnostics);
        connections.incomplete |= !included;
        add_all(&connections, included, arena, diagnostics);
    }
    add_all(&connections, own, arena, diagnostics);
    return connections;
}

static const struct node *overlay(const struct node *own, const struct node *shared, struct arena *arena) {
    if (!shared || own->kind != NODE_MAP || shared->kind != NODE_MAP) return own;
    struct node *merged = arena_copy(arena, own, sizeof *own);
    struct node_entry *entries = ARENA_ARRAY(arena, struct node_entry, own->count + shared->count);
    for (size_t i = 0; i < own->count; i++) {
        const struct node *key = own->entries[i].key;
        entries[i] =
            (struct node_entry){key, overlay(own->entries[i].value, node_get(shared, key->scalar.text), arena)};
    }
    for (size_t i = 0; i < shared->count; i++)
        if (!node_get(own, shared->entries[i].key->scalar.text)) entries[merged->count++] = shared->entries[i];
    merged->entries = entries;
    merged->broken |= shared->broken;
    return merged;
}

static void diagnose_unknown(const struct connections *connections, const struct node *name,
                             struct diagnostics *diagnostics) {
    struct suggestion suggestion = {.wanted = name->scalar.text};
    for (size_t i = 0; i < connections->count; i++)
        suggestion_offer(&suggestion, connections->entries[i].key->scalar.text);
    diagnose(diagnostics, name->pos, "there is no connection '%s'%s", name->scalar.text,
             suggestion.best ? suggestion_hint(&suggestion)
                             : "; define it under `connections`, or `include` the file that does");
}

static const struct node *connected(const struct connections *connections, const struct node *connector,
                                    struct arena *arena, struct diagnostics *diagnostics) {
    const struct node *name = node_get(connector, "connection");
    if (!name) return connector;
    const struct node_entry *found = name->kind == NODE_SCALAR ? find(connections, name->scalar.text) : NULL;
    if (found && found->value->kind == NODE_MAP) return overlay(connector, found->value, arena);
    if (name->kind != NODE_SCALAR)
        diagnose(diagnostics, name->pos, "connection must be the name of an entry under `connections`, not %s",
                 node_kind_name(name));
    else if (!found && !connections->incomplete && !name->broken)
        diagnose_unknown(connections, name, diagnostics);
    /* Marked as broken, so that the options of the missing connection are not also reported as missing. */
    struct node *broken = arena_copy(arena, connector, sizeof *connector);
    broken->broken = true;
    return broken;
}

const struct node *connections_apply(const struct connections *connections, const struct node *connectors,
                                     struct arena *arena, struct diagnostics *diagnostics) {
    if (!connectors || connectors->kind != NODE_MAP) return connectors;
    struct node *result = arena_copy(arena, connectors, sizeof *connectors);
    struct node_entry *entries = arena_copy(arena, connectors->entries, connectors->count * sizeof *entries);
    for (size_t i = 0; i < connectors->count; i++)
        entries[i].value = connected(connections, entries[i].value, arena, diagnostics);
    result->entries = entries;
    return result;
}

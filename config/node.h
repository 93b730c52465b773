/* A YAML file as a tree with positions. Aliases, `<<` and variables are already resolved. */
#pragma once

#include "config/diagnostics.h"
#include "core/base/arena.h"
#include "core/text/snippet.h"

enum node_kind { NODE_NULL, NODE_SCALAR, NODE_LIST, NODE_MAP };

struct node_entry {
    const struct node *key; /* NULL in a list. */
    const struct node *value;
};

struct node {
    enum node_kind kind;
    struct pos pos;
    struct snippet scalar; /* A null keeps its spelling: "", "~" or "null". */
    const char *written;   /* The scalar before its variables were expanded; NULL when it had none. */
    bool quoted;           /* The scalar stood in quotes, which YAML has removed. */
    bool secret;           /* The scalar must never be printed or stored. */
    bool flow;             /* The list or map was written with brackets or braces. */
    bool broken;           /* It has an error already; further messages about it would mislead. */
    bool unread;           /* The scalar is a stand-in for a secret file that `weir check` could not read. */
    size_t count;
    const struct node_entry *entries; /* In the file's order. */
};

/* Reads one file into `arena`. NULL when it cannot be parsed; the reasons are then in `diagnostics`. */
const struct node *config_load(const char *path, struct arena *arena, struct diagnostics *diagnostics);
/* The same from memory; `path` names the text in messages and anchors relative paths. */
const struct node *config_parse(const char *path, const char *text, size_t length, struct arena *arena,
                                struct diagnostics *diagnostics);

/* The value under `key`, or NULL, also when `map` is NULL or no map. */
const struct node *node_get(const struct node *map, const char *key);
/* The same with the key's own node; zeroed when there is none. */
struct node_entry node_find(const struct node *map, const char *key);
/* Where the value under `key` stands, or where the map does when the key is absent. */
struct pos node_pos(const struct node *map, const char *key);
/* "a list", "a mapping", "nothing" or "a single value", for messages. */
const char *node_kind_name(const struct node *node);

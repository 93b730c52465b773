#include "config/node.h"

struct node_entry node_find(const struct node *map, const char *key) {
    for (size_t i = 0; map && map->kind == NODE_MAP && i < map->count; i++)
        if (strcmp(map->entries[i].key->scalar.text, key) == 0) return map->entries[i];
    return (struct node_entry){0};
}

const struct node *node_get(const struct node *map, const char *key) { return node_find(map, key).value; }

struct pos node_pos(const struct node *map, const char *key) {
    const struct node *value = node_get(map, key);
    if (value) return value->pos;
    return map ? map->pos : (struct pos){0};
}

const char *node_kind_name(const struct node *node) {
    switch (node ? node->kind : NODE_NULL) {
    case NODE_SCALAR: return "a single value";
    case NODE_LIST: return "a list";
    case NODE_MAP: return "a mapping";
    default: return "nothing";
    }
}

#include "config/node_edit.h"

const struct node *node_new(struct arena *arena, enum node_kind kind, struct pos pos) {
    return arena_copy(arena, &(struct node){.kind = kind, .pos = pos}, sizeof(struct node));
}

const struct node *node_of_snippet(struct arena *arena, struct snippet text, struct pos pos) {
    return arena_copy(arena, &(struct node){.kind = NODE_SCALAR, .pos = pos, .scalar = text}, sizeof(struct node));
}

const struct node *node_with(struct arena *arena, const struct node *map, const char *key, const struct node *value) {
    if (!map || map->kind != (key ? NODE_MAP : NODE_LIST)) return map;
    struct node *copy = arena_copy(arena, map, sizeof *map);
    struct node_entry *entries = ARENA_ARRAY(arena, struct node_entry, map->count + 1);
    copy->entries = entries;
    copy->count = 0;
    bool replaced = false;
    for (size_t i = 0; i < map->count; i++) {
        struct node_entry entry = map->entries[i];
        if (key && strcmp(entry.key->scalar.text, key) == 0) {
            entry.value = value;
            replaced = true;
        }
        if (entry.value) entries[copy->count++] = entry;
    }
    if (value && !replaced)
        entries[copy->count++] =
            (struct node_entry){key ? node_of_snippet(arena, snippet_of(key), map->pos) : NULL, value};
    return copy;
}

const struct node *node_with_text(struct arena *arena, const struct node *map, const char *key, const char *text) {
    return map ? node_with(arena, map, key, node_of_snippet(arena, snippet_of(text), map->pos)) : NULL;
}

/* Matches the keys of a mapping with option tables. option_value.c reads each value. */
#include "config/options.h"

#include "config/syntax_hints.h"
#include "core/text/suggest.h"

/* One row of a table, with groups unfolded. */
struct slot {
    const struct option_def *def;
    void *field;
    bool misspelt; /* An unknown key most likely meant it, so its absence is not reported again. */
};

struct slots {
    struct slot *items;
    size_t count;
};

static void collect(struct slots *slots, const struct option_def *table, void *target, struct arena *arena) {
    for (const struct option_def *def = table; def && def->name; def++) {
        void *field = (char *)target + def->offset;
        if (def->type == OPT_GROUP)
            collect(slots, def->table, field, arena);
        else
            ARENA_PUSH(arena, slots->items, slots->count, (struct slot){def, field, false});
    }
}

static struct slot *find_slot(const struct slots *slots, const char *name) {
    for (size_t i = 0; i < slots->count; i++)
        if (strcmp(slots->items[i].def->name, name) == 0) return &slots->items[i];
    return NULL;
}

static void diagnose_unknown(const struct node *map, size_t index, const char *what, const struct slots *slots,
                             struct diagnostics *diagnostics) {
    const struct node *key = map->entries[index].key, *value = map->entries[index].value;
    const char *name = key->scalar.text;
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < slots->count; i++) suggestion_offer(&suggestion, slots->items[i].def->name);

    if (strstr(name, NO_BREAK_SPACE)) {
        diagnose(diagnostics, snippet_pos(key->scalar, (size_t)(strstr(name, NO_BREAK_SPACE) - name)),
                 NO_BREAK_SPACE_HINT);
    } else if (map->flow && value->kind == NODE_NULL && !*value->scalar.text) {
        /* The key is a piece of a value, which may be a password, so it is not repeated. */
        if (index > 0 && map->entries[index - 1].value->secret) diagnostics_hide(diagnostics, key->scalar);
        diagnose(diagnostics, key->pos,
                 "this is no 'key: value'; inside {...} a comma ends a value, so put a value with commas in quotes");
    } else if (suggestion.best) {
        find_slot(slots, suggestion.best)->misspelt = true;
        diagnose(diagnostics, key->pos, "unknown option '%s' in %s%s", name, what, suggestion_hint(&suggestion));
    } else {
        AUTO_BUFFER struct buffer known = {0};
        for (size_t i = 0; i < slots->count; i++) buffer_printf(&known, i ? ", %s" : "%s", slots->items[i].def->name);
        diagnose(diagnostics, key->pos, "unknown option '%s' in %s; it takes %s", name, what,
                 slots->count ? buffer_text(&known) : "none");
    }
}

static bool read_fallback(const struct slot *slot, struct pos pos, struct arena *arena,
                          struct diagnostics *diagnostics) {
    size_t length = strlen(slot->def->fallback);
    struct pos *where = ARENA_ARRAY(arena, struct pos, length + 1);
    for (size_t i = 0; i <= length; i++) where[i] = pos;
    struct node *node = ARENA_NEW(arena, struct node);
    *node = (struct node){.kind = NODE_SCALAR, .pos = pos, .scalar = {slot->def->fallback, where}};
    return option_read_value(node, slot->def, slot->field, arena, diagnostics);
}

static bool read_slot(const struct node *map, const char *what, const struct slot *slot, struct arena *arena,
                      struct diagnostics *diagnostics) {
    const struct option_def *def = slot->def;
    const struct node *value = node_get(map, def->name);
    if (value && !(value->unread && def->fallback))
        return option_read_value(value, def, slot->field, arena, diagnostics);
    if (def->fallback) return read_fallback(slot, node_pos(map, def->name), arena, diagnostics);
    if (!def->required) return true;
    if (!slot->misspelt) diagnose(diagnostics, node_pos(map, def->name), "%s needs '%s'", what, def->name);
    return false;
}

bool options_read(const struct node *map, const char *what, const struct option_set *sets, size_t set_count,
                  struct arena *arena, struct diagnostics *diagnostics) {
    if (map && map->broken) return false;
    if (map && map->kind != NODE_MAP && map->kind != NODE_NULL) {
        bool lacks_space = map->kind == NODE_SCALAR && strchr(map->scalar.text, ':');
        const struct option_def *first = sets[0].table;
        return diagnose(diagnostics, map->pos, "%s must be a mapping of options, such as `%s: ...`, not %s%s", what,
                        first->name ? first->name : "name", node_kind_name(map),
                        lacks_space ? "; a key needs a space after its colon" : "");
    }
    AUTO_ARENA struct arena *scratch = arena_new();
    struct slots slots = {0};
    for (size_t i = 0; i < set_count; i++) collect(&slots, sets[i].table, sets[i].target, scratch);

    bool good = true;
    for (size_t i = 0; map && i < map->count; i++) {
        const struct node *key = map->entries[i].key;
        if (find_slot(&slots, key->scalar.text)) continue;
        if (!key->broken) diagnose_unknown(map, i, what, &slots, diagnostics);
        good = false;
    }
    for (size_t i = 0; i < slots.count; i++) good &= read_slot(map, what, &slots.items[i], arena, diagnostics);
    return good;
}

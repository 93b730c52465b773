/* Matches the keys of a mapping with option tables. option_value.c reads each value. */
#include "config/options.h"

#include "config/node_edit.h"
#include "config/syntax_hints.h"
#include "core/text/suggest.h"

/* One row of a table, with groups unfolded. */
struct slot {
    const struct option_def *def;
    void *field;   /* NULL for a variant's option, of which only the name counts here. */
    bool misspelt; /* An unknown key most likely meant it, so its absence is not reported again. */
};

struct slots {
    struct slot *items;
    size_t count;
};

static struct slot *find_slot(struct slots slots, const char *name) {
    for (size_t i = 0; i < slots.count; i++)
        if (strcmp(slots.items[i].def->name, name) == 0) return &slots.items[i];
    return NULL;
}

/*
 * Adds the rows of `table`, of its groups and of its variants. Without a `target` they get no fields. The chosen
 * variant goes first, so that a name which several variants share finds the field of that one.
 */
static void collect(struct slots *slots, const struct option_def *table, void *target, struct arena *arena) {
    for (const struct option_def *def = table; def; def = def->name ? def + 1 : NULL) {
        void *field = target ? (char *)target + def->offset : NULL;
        if (def->type == OPT_GROUP || !def->name)
            collect(slots, def->table, field, arena);
        else if (field || !find_slot(*slots, def->name))
            ARENA_PUSH(arena, slots->items, slots->count, (struct slot){def, field, false});
        const struct option_choice *choice = def->variant ? field : NULL;
        if (choice) collect(slots, choice->table, choice->options, arena);
        struct option_variant variant;
        for (size_t i = 0; def->variant && (variant = def->variant(i)).name; i++)
            if (!*variant.refusal) collect(slots, variant.table, NULL, arena);
    }
}

static struct slots slots_of(const struct option_set *sets, size_t set_count, struct arena *arena) {
    struct slots slots = {0};
    for (size_t i = 0; i < set_count; i++) collect(&slots, sets[i].table, sets[i].target, arena);
    return slots;
}

static bool has_option(const struct option_def *table, const char *name, struct arena *arena) {
    return find_slot(slots_of(&(struct option_set){table}, 1, arena), name);
}

const struct option_def *options_find(const struct option_set *sets, size_t set_count, const char *name,
                                      const void **field) {
    AUTO_ARENA struct arena *scratch = arena_new();
    const struct slot *slot = find_slot(slots_of(sets, set_count, scratch), name);
    *field = slot ? slot->field : NULL;
    return *field ? slot->def : NULL;
}

const char *const *option_choices(const struct option_def *def, const char *option, struct arena *arena) {
    if (!def->variant) return def->choices;
    const char **names = NULL;
    size_t count = 0;
    struct option_variant variant;
    for (size_t i = 0; (variant = def->variant(i)).name; i++)
        if (!*variant.refusal && (!option || has_option(variant.table, option, arena)))
            ARENA_PUSH(arena, names, count, variant.name);
    ARENA_PUSH(arena, names, count, NULL);
    return names;
}

const char *option_choices_text(const struct option_def *def, const char *option, struct arena *arena) {
    const char *const *names = option_choices(def, option, arena);
    struct buffer text = {.arena = arena};
    for (size_t i = 0; names[i]; i++)
        buffer_printf(&text, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    return buffer_text(&text);
}

bool options_refuse_foreign(const struct node *map, const struct option_choice *choice,
                            struct diagnostics *diagnostics) {
    AUTO_ARENA struct arena *arena = arena_new();
    bool good = true;
    for (size_t i = 0; map && choice->def && i < map->count; i++) {
        const char *name = map->entries[i].key->scalar.text, *kind = choice->def->name;
        const char *owners = option_choices_text(choice->def, name, arena);
        if (!*owners || has_option(choice->table, name, arena)) continue;
        struct pos pos = map->entries[i].value->pos;
        good = choice->type ? diagnose(diagnostics, pos, "%s is an option of %s %s, not of %s; remove it", name, kind,
                                       owners, choice->name)
                            : diagnose(diagnostics, pos, "%s needs a %s; add %s: %s", name, kind, kind, owners);
    }
    return good;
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
        find_slot(*slots, suggestion.best)->misspelt = true;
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
    const struct node *node = node_of_snippet(arena, (struct snippet){slot->def->fallback, where}, pos);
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

static bool read_slots(const struct node *map, const char *what, const struct slots *slots, struct arena *arena,
                       struct diagnostics *diagnostics) {
    bool good = true;
    for (size_t i = 0; i < slots->count; i++) {
        const struct slot *slot = &slots->items[i];
        if (slot->field) good &= read_slot(map, what, slot, arena, diagnostics);
        if (!slot->field || !slot->def->variant) continue;
        struct option_choice *choice = slot->field;
        choice->def = slot->def;
        struct slots own = slots_of(&(struct option_set){choice->table, choice->options}, 1, arena);
        good &= read_slots(map, what, &own, arena, diagnostics);
    }
    return good;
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
    struct slots slots = slots_of(sets, set_count, scratch);

    bool good = true;
    for (size_t i = 0; map && i < map->count; i++) {
        const struct node *key = map->entries[i].key;
        if (find_slot(slots, key->scalar.text)) continue;
        if (!key->broken) diagnose_unknown(map, i, what, &slots, diagnostics);
        good = false;
    }
    return read_slots(map, what, &slots, arena, diagnostics) && good;
}

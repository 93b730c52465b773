/* Reads one node as the type that its option declares. YAML itself types nothing. */
#include "config/options.h"
#include "config/path.h"

#include "config/size_text.h"
#include "core/text/number_text.h"
#include "core/text/suggest.h"
#include "core/time/interval_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

struct reading {
    const struct node *node;
    const struct option_def *def;
    const char *name;
    struct arena *arena;
    struct diagnostics *diagnostics;
};

static bool is_secret(const struct reading *reading) { return reading->node->secret || reading->def->secret; }

static const char *shown(const struct reading *reading) {
    return is_secret(reading) ? "***" : reading->node->scalar.text;
}

static bool refuse(const struct reading *reading, const char *wanted, const char *hint) {
    return diagnose(reading->diagnostics, reading->node->pos, "%s must be %s, not '%s'%s", reading->name, wanted,
                    shown(reading), hint);
}

static bool refuse_shape(const struct reading *reading, const struct node *node, const char *name, const char *wanted) {
    if (node->kind == NODE_NULL)
        return diagnose(reading->diagnostics, node->pos, "%s needs a value%s", name,
                        *node->scalar.text ? "; YAML reads this word as none unless it is in quotes" : "");
    const char *hint = "";
    if (node->kind == NODE_MAP && !node->flow) hint = "; if ': ' is part of the value, put the value in quotes";
    if (node->flow) hint = "; if the brackets are part of the value, put the value in quotes";
    if (node->kind == NODE_MAP && node->flow && node->count == 1 && node->entries[0].value->kind == NODE_SCALAR)
        hint = "; write the value without braces and key, or if those are part of it, put it in quotes";
    return diagnose(reading->diagnostics, node->pos, "%s must be %s, not %s%s", name, wanted, node_kind_name(node),
                    hint);
}

static bool read_bool(const struct reading *reading, bool *field) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(reading->node->scalar.text, words[i]) != 0) continue;
        *field = i % 2;
        return true;
    }
    return refuse(reading, "true or false", "");
}

static const char *bound_text(const struct reading *reading, int64_t bound) {
    if (bound && reading->def->type == OPT_DURATION) return arena_strdup(reading->arena, duration_text(bound).text);
    if (bound && reading->def->type == OPT_SIZE) return arena_strdup(reading->arena, size_text(bound).text);
    return arena_printf(reading->arena, "%" PRId64, bound);
}

static bool store_in_range(const struct reading *reading, int64_t value, int64_t *field) {
    const struct option_def *def = reading->def;
    bool too_low = value < def->min;
    if (too_low || (def->max && value > def->max))
        return diagnose(reading->diagnostics, reading->node->pos, "%s must be at %s %s, not %s", reading->name,
                        too_low ? "least" : "most", bound_text(reading, too_low ? def->min : def->max), shown(reading));
    *field = value;
    return true;
}

/* "1_000" and "1,000" are read as a thousand; a separator must be followed by exactly three digits. */
static bool read_int(const struct reading *reading, int64_t *field) {
    const char *text = reading->node->scalar.text, *first = text + (*text == '-' || *text == '+');
    struct buffer number = {.arena = reading->arena};
    for (const char *at = text; *at || at == first; at++) {
        if (at > first && (*at == '_' || *at == ',') && strspn(at + 1, "0123456789") == 3) continue;
        if (at >= first && !is_digit(*at)) return refuse(reading, "a whole number", "");
        buffer_append_char(&number, *at);
    }
    int64_t value;
    if (int64_parse(buffer_str(&number), &value)) return store_in_range(reading, value, field);
    return refuse(reading, "a whole number that fits 64 bits", "");
}

static bool read_duration(const struct reading *reading, int64_t *field) {
    int64_t us = 0;
    struct error err;
    const char *text = reading->node->scalar.text;
    if (strcmp(text, "0") == 0 || duration_parse(str_of(text), reading->node->pos, &us, &err))
        return store_in_range(reading, us, field);
    if (is_secret(reading)) return refuse(reading, "a duration", "");
    return diagnose_error(reading->diagnostics, &err);
}

static bool read_size(const struct reading *reading, int64_t *field) {
    int64_t bytes;
    if (size_parse(reading->node->scalar.text, &bytes)) return store_in_range(reading, bytes, field);
    return refuse(reading, "a size such as 64 MiB or 1 GB", "");
}

static bool refuse_choice(const struct reading *reading) {
    struct suggestion suggestion = {.wanted = shown(reading)};
    for (const char *const *name = option_choices(reading->def, NULL, reading->arena); *name; name++)
        suggestion_offer(&suggestion, *name);
    return refuse(reading, option_choices_text(reading->def, NULL, reading->arena), suggestion_hint(&suggestion));
}

static bool read_choice(const struct reading *reading, int *field) {
    for (int i = 0; reading->def->choices[i]; i++) {
        if (strcasecmp(reading->node->scalar.text, reading->def->choices[i]) != 0) continue;
        *field = i;
        return true;
    }
    return refuse_choice(reading);
}

/* When the name comes from a secret file that `weir check` could not read, the first variant is assumed. */
static bool read_variant(const struct reading *reading, struct option_choice *field) {
    struct option_variant variant;
    for (size_t i = 0; (variant = reading->def->variant(i)).name; i++) {
        if (!reading->node->unread && strcasecmp(reading->node->scalar.text, variant.name) != 0) continue;
        if (*variant.refusal)
            return diagnose(reading->diagnostics, reading->node->pos, "%s; use %s: %s", variant.refusal, reading->name,
                            option_choices_text(reading->def, NULL, reading->arena));
        *field = (struct option_choice){variant.type, arena_zalloc(reading->arena, variant.size), reading->def,
                                        variant.table, variant.name};
        return true;
    }
    return refuse_choice(reading);
}

static bool read_path(const struct reading *reading, const char **field) {
    const char *text = reading->node->scalar.text;
    if (!*text) return refuse(reading, "a local path", "");
    if (path_has_scheme(text)) return refuse(reading, "a local path", path_scheme_advice(text));
    if (text_starts_with(text, "~/")) return refuse(reading, "a path", "; write ${HOME} for ~");
    *field = config_path(text, reading->node->pos.file, reading->arena);
    return true;
}

/* NULL is a word of SQL, and a common one among the values of a list. */
static bool has_text(const struct node *node) {
    return node->kind == NODE_SCALAR || (node->kind == NODE_NULL && isalpha((unsigned char)node->scalar.text[0]));
}

static bool read_split_list(const struct reading *reading, struct snippet_list *field) {
    struct snippet_list list = snippet_split(reading->node->scalar, reading->arena);
    for (size_t i = 0; i < list.count; i++)
        if (!*list.items[i].text)
            return diagnose(reading->diagnostics, snippet_pos(list.items[i], 0),
                            "%s has an empty item here; remove the comma", reading->name);
    *field = list;
    return true;
}

/* An item of a list, or a value in a mapping. */
static bool check_item(const struct reading *reading, const struct node *item, const char *name) {
    return !item->broken && (has_text(item) || refuse_shape(reading, item, name, "a single value"));
}

static bool read_listed_items(const struct reading *reading, struct snippet_list *field) {
    const struct node *list = reading->node;
    const char *name = arena_printf(reading->arena, "an item of %s", reading->name);
    struct snippet *items = ARENA_ARRAY(reading->arena, struct snippet, list->count);
    bool good = true;
    for (size_t i = 0; i < list->count; i++) {
        items[i] = list->entries[i].value->scalar;
        good &= check_item(reading, list->entries[i].value, name);
    }
    if (good) *field = (struct snippet_list){items, list->count};
    return good;
}

static bool read_list(const struct reading *reading, struct snippet_list *field) {
    const struct node *node = reading->node;
    if (node->kind != NODE_LIST && !has_text(node)) return refuse_shape(reading, node, reading->name, "a list");
    if (!(node->kind == NODE_LIST ? read_listed_items(reading, field) : read_split_list(reading, field))) return false;
    if (field->count || !reading->def->required) return true;
    return diagnose(reading->diagnostics, node->pos, "%s needs at least one item", reading->name);
}

static bool read_map(const struct reading *reading, const struct node **field) {
    const struct node *map = reading->node;
    if (map->kind != NODE_MAP && map->kind != NODE_NULL)
        return diagnose(reading->diagnostics, map->pos, "%s must be a mapping of 'name: value' entries, not %s",
                        reading->name, node_kind_name(map));
    bool good = true;
    for (size_t i = 0; i < map->count; i++) {
        const struct node *key = map->entries[i].key;
        good &= check_item(reading, map->entries[i].value, key->scalar.text) && !key->broken;
    }
    if (good) *field = map;
    return good;
}

static bool read_section(const struct reading *reading, const void **field) {
    struct option_set set = {reading->def->table, arena_zalloc(reading->arena, reading->def->size)};
    const char *what = arena_printf(reading->arena, "'%s'", reading->name);
    if (!options_read(reading->node, what, &set, 1, reading->arena, reading->diagnostics)) return false;
    *field = set.target;
    return true;
}

static bool read_scalar(const struct reading *reading, void *field) {
    const struct node *node = reading->node;
    enum option_type type = reading->def->type;
    if (type == OPT_SNIPPET ? !has_text(node) : node->kind != NODE_SCALAR)
        return refuse_shape(reading, node, reading->name, "a single value");
    if (type == OPT_VARIANT) return read_variant(reading, field);
    if (node->unread && type != OPT_STRING && type != OPT_PATH && type != OPT_SNIPPET) return true;
    switch (type) {
    case OPT_BOOL: return read_bool(reading, field);
    case OPT_INT: return read_int(reading, field);
    case OPT_DURATION: return read_duration(reading, field);
    case OPT_SIZE: return read_size(reading, field);
    case OPT_CHOICE: return read_choice(reading, field);
    case OPT_PATH: return read_path(reading, field);
    case OPT_STRING: *(const char **)field = node->scalar.text; return true;
    default: *(struct snippet *)field = node->scalar; return true;
    }
}

static void hide_all(const struct node *node, struct diagnostics *diagnostics) {
    if (node->kind == NODE_SCALAR && !node->unread) diagnostics_hide(diagnostics, node->scalar);
    for (size_t i = 0; i < node->count; i++) hide_all(node->entries[i].value, diagnostics);
}

bool option_read_value(const struct node *value, const struct option_def *def, void *field, struct arena *arena,
                       struct diagnostics *diagnostics) {
    ASSERT(def->type != OPT_GROUP);
    if (def->secret) hide_all(value, diagnostics);
    if (value->broken) return false;
    struct reading reading = {value, def, def->name ? def->name : "this", arena, diagnostics};
    switch (def->type) {
    case OPT_LIST: return read_list(&reading, field);
    case OPT_MAP: return read_map(&reading, field);
    case OPT_SECTION: return read_section(&reading, field);
    case OPT_NODE: *(const struct node **)field = value; return true;
    default: return read_scalar(&reading, field);
    }
}

#include "connectors/common/formats/time_options.h"

#include "core/text/ddl.h"
#include "core/text/suggest.h"
#include "core/time/time_abbreviations.h"

#define AT(member) offsetof(struct time_options, member)

const struct option_def time_option_defs[] = {
    {"timestamp_format", OPT_NODE, AT(timestamp_format),
     .doc = "A pattern such as `dd/MM/yyyy HH:mm:ss`; `epoch_days`, `epoch_seconds`, `epoch_millis`, `epoch_micros` or "
            "`epoch_nanos`; or a mapping from column to one of those. By default, "
            "[the spellings that have one meaning](times.md)."},
    {"date_format", OPT_NODE, AT(date_format), .doc = "The same for dates."},
    {"time_zone", OPT_SNIPPET, AT(time_zone), .doc = "The zone of times that name none. By default, the pipeline's."},
    {"zone_abbreviations", OPT_MAP, AT(zone_abbreviations),
     .doc = "The zone or offset that an abbreviation in the data stands for, such as `{CST: America/Chicago}`."},
    {0},
};

/* timestamp_format or date_format. */
struct format_option {
    const struct connector_binding *binding;
    const struct node *node;
    const char *name;
    bool is_date;
};

static bool is_mapping(const struct node *node) { return node && node->kind == NODE_MAP; }

static bool is_its_type(bool is_date, const struct type *type) {
    return type_is_datetime(type) && (type->id == TYPE_DATE) == is_date;
}

static size_t count_columns(bool is_date, const struct type *type) {
    size_t count = is_its_type(is_date, type);
    for (size_t i = 0; i < type->field_count; i++) count += count_columns(is_date, type->fields[i].type);
    return count;
}

static bool bind_spelling(struct format_option option, const struct node *node, struct value_rules *rules) {
    const struct connector_binding *binding = option.binding;
    if (node->broken) return false;
    if (node->kind != NODE_SCALAR)
        return diagnose(binding->diagnostics, node->pos,
                        "%s takes a pattern, or a mapping such as {created: epoch_millis, order.placed: dd/MM/yyyy}, "
                        "but here is %s",
                        option.name, node_kind_name(node));
    struct error err;
    const struct time_spelling *spelling = time_spelling_parse(node->scalar, binding->arena, &err);
    *(option.is_date ? &rules->date : &rules->timestamp) = spelling;
    return spelling || diagnose_error(binding->diagnostics, &err);
}

/* The rules of a field, made if need be. They start as those of the fields that no mapping names. */
static struct value_rules *field_rules(struct arena *arena, struct value_rules *parent, const char *name) {
    for (size_t i = 0; i < parent->field_count; i++)
        if (name_equal(parent->fields[i].name, name)) return &parent->fields[i];
    struct value_rules field = *parent->others;
    field.name = name;
    field.others = parent->others;
    ARENA_PUSH(arena, parent->fields, parent->field_count, field);
    return &parent->fields[parent->field_count - 1];
}

/* Takes one name of a path, and the dot after it. In backquotes it may hold dots. */
static const char *take_name(struct arena *arena, const char **path) {
    struct buffer name = {.arena = arena};
    bool quoted = false;
    const char *at = *path;
    for (; *at && (quoted || *at != '.'); at++) {
        if (*at != '`' || (quoted && at[1] == '`'))
            buffer_append_char(&name, *at == '`' ? *at++ : *at);
        else
            quoted = !quoted;
    }
    *path = at + (*at == '.');
    return buffer_text(&name);
}

/* What an ARRAY or a MAP holds, at any depth. */
static const struct type *innermost(const struct type *type) {
    while (type->id == TYPE_ARRAY || type->id == TYPE_MAP) type = type->fields[type->field_count - 1].type;
    return type;
}

static bool refuse_column(struct format_option option, const struct node *key, const struct type *parent,
                          const char *name) {
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < parent->field_count; i++) suggestion_offer(&suggestion, parent->fields[i].name);
    return diagnose(option.binding->diagnostics, key->pos, "%s names '%s', which is not in the schema%s", option.name,
                    key->scalar.text,
                    suggestion.best ? suggestion_hint(&suggestion) : "; add it there, or remove it here");
}

/* The rules of the column that `key` names. A path may spell out `element` and `value`, as messages do. */
static struct value_rules *declared_column(struct format_option option, const struct node *key, const struct type *type,
                                           struct value_rules *rules) {
    struct arena *arena = option.binding->arena;
    const char *path = key->scalar.text;
    for (bool is_whole = type_find_field(type, path) >= 0; *path;) {
        const char *name = is_whole ? path : take_name(arena, &path);
        if (is_whole) path = "";
        int part = type->id == TYPE_ARRAY || type->id == TYPE_MAP ? type_find_field(type, name) : -1;
        const struct type *parent = innermost(type);
        int field = parent->id == TYPE_STRUCT ? type_find_field(parent, name) : -1;
        if (part >= 0 && (*path || field < 0)) {
            type = type->fields[part].type;
        } else if (field >= 0) {
            type = parent->fields[field].type;
            rules = field_rules(arena, rules, name);
        } else {
            refuse_column(option, key, parent, name);
            return NULL;
        }
    }
    type = innermost(type);
    if (is_its_type(option.is_date, type)) return rules;
    diagnose(option.binding->diagnostics, key->pos, "%s names '%s', which is %s; %s", option.name, key->scalar.text,
             ddl_type_text(arena, type),
             type_is_datetime(type)    ? option.is_date ? "move it to timestamp_format" : "move it to date_format"
             : type->id == TYPE_STRUCT ? "name one of its fields, after a dot"
             : option.is_date          ? "make it DATE in the schema"
                                       : "make it TIMESTAMP in the schema");
    return NULL;
}

static bool name_column(struct format_option option, const struct node_entry *entry, struct value_rules *rules) {
    if (rules->named_type)
        return diagnose(option.binding->diagnostics, entry->key->pos,
                        "'%s' already has a pattern in timestamp_format or date_format; keep one",
                        entry->key->scalar.text);
    rules->named_type = type_of(option.is_date ? TYPE_DATE : TYPE_TIMESTAMP);
    return bind_spelling(option, entry->value, rules);
}

/* Without a declared schema, `order.date` stands both for a field and for a column with a dot in its name. */
static bool name_inferred_column(struct format_option option, const struct node_entry *entry,
                                 struct value_rules *root) {
    struct arena *arena = option.binding->arena;
    const char *whole = entry->key->scalar.text, *path = whole;
    struct value_rules *rules = field_rules(arena, root, take_name(arena, &path));
    bool is_nested = *path != '\0';
    while (*path) {
        const char *name = take_name(arena, &path);
        if (!name_equal(name, "element")) rules = field_rules(arena, rules, name);
    }
    return name_column(option, entry, rules) &&
           (!is_nested || name_column(option, entry, field_rules(arena, root, whole)));
}

static bool bind_mapping(struct format_option option, const struct type *schema, struct value_rules *root) {
    bool good = true;
    for (size_t i = 0; is_mapping(option.node) && i < option.node->count; i++) {
        const struct node_entry *entry = &option.node->entries[i];
        struct value_rules *rules = schema ? declared_column(option, entry->key, schema, root) : NULL;
        good &= schema ? rules && name_column(option, entry, rules) : name_inferred_column(option, entry, root);
    }
    return good;
}

static const struct time_zone *bind_zone(const struct connector_binding *binding, const char *name, struct pos pos) {
    struct error err;
    const struct time_zone *zone = time_zone_require(str_of(name), ERR_CONFIG, &err);
    err.pos = pos;
    if (!zone) diagnose_error(binding->diagnostics, &err);
    return zone;
}

static bool bind_abbreviations(const struct connector_binding *binding, const struct node *map,
                               struct value_rules *rules) {
    struct zone_abbreviations *declared = ARENA_NEW(binding->arena, struct zone_abbreviations);
    rules->abbreviations = declared;
    bool good = true;
    for (const struct node_entry *entry = map->entries; entry < map->entries + map->count; entry++) {
        const char *name = entry->key->scalar.text, *meaning = entry->value->scalar.text;
        if (!is_zone_abbreviation(str_of(name)))
            good = diagnose(binding->diagnostics, entry->key->pos,
                            "'%s' is no abbreviation that can be given a meaning; use three to five capitals, such as "
                            "CST, but not UTC or GMT",
                            name);
        const struct time_zone *zone = bind_zone(binding, meaning, entry->value->pos);
        if (zone)
            ARENA_PUSH(binding->arena, declared->items, declared->count, (struct declared_abbreviation){name, zone});
        good &= zone != NULL;
    }
    return good;
}

bool time_rules_bind(const struct connector_binding *binding, const struct time_options *options,
                     const struct type *schema, struct value_rules *rules) {
    const struct format_option formats[] = {{binding, options->timestamp_format, "timestamp_format", false},
                                            {binding, options->date_format, "date_format", true}};
    *rules = (struct value_rules){
        .zone = binding->zone,
        .several_timestamps = !schema || count_columns(false, schema) > 1,
        .several_dates = !schema || count_columns(true, schema) > 1,
        .maps_timestamps = is_mapping(options->timestamp_format),
        .maps_dates = is_mapping(options->date_format),
    };
    bool good = !options->zone_abbreviations || bind_abbreviations(binding, options->zone_abbreviations, rules);
    if (options->time_zone.text) {
        rules->zone = bind_zone(binding, options->time_zone.text, node_pos(binding->node, "time_zone"));
        good &= rules->zone != NULL;
    }
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].node && !is_mapping(formats[i].node)) good &= bind_spelling(formats[i], formats[i].node, rules);
    if (!rules->maps_timestamps && !rules->maps_dates) return good;
    rules->others = arena_copy(binding->arena, rules, sizeof(*rules));
    for (size_t i = 0; i < COUNT_OF(formats); i++) good &= bind_mapping(formats[i], schema, rules);
    return good;
}

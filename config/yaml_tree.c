#include "config/yaml_tree.h"

#include "config/scalar_places.h"
#include "config/syntax_hints.h"
#include "core/base/memory.h"
#include "core/text/suggest.h"
#include "core/text/utf8.h"

#define MAX_DEPTH 64
#define MAX_WEIGHT ((size_t)4 << 20)
/* Keys and anchors are found by linear search. */
#define MAX_KEYS 5000

struct anchor {
    const char *name;
    struct draft *draft; /* NULL until its node has ended. */
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const struct source_text *source;
    struct arena *arena, *scratch;
    struct diagnostics *diagnostics;
    size_t *offsets; /* Of each character, which is what libyaml's marks count. */
    size_t character_count;
    struct pos *places; /* Of each byte. */
    struct anchor *anchors;
    size_t anchor_count;
    bool in_cut_expression; /* A cut value was reported. A syntax error in the same brackets has the same cause. */
};

static struct draft *read_node(struct reader *reader, int depth);

static void index_characters(struct reader *reader) {
    const struct source_text *source = reader->source;
    reader->offsets = ARENA_ARRAY(reader->scratch, size_t, source->length + 1);
    reader->places = ARENA_ARRAY(reader->scratch, struct pos, source->length + 1);
    struct pos pos = {arena_strdup(reader->arena, source->path), 0, 0};
    for (size_t i = 0; i <= source->length; i++) {
        if ((size_t)pos.line < source->line_count && source->line_starts[pos.line] == i)
            pos = (struct pos){pos.file, pos.line + 1, 0};
        if (!utf8_is_continuation(source->text[i])) {
            pos.column++;
            reader->offsets[reader->character_count++] = i;
        }
        reader->places[i] = pos;
    }
}

static size_t offset_of(const struct reader *reader, yaml_mark_t mark) {
    return reader->offsets[MIN(mark.index, reader->character_count - 1)];
}

static struct pos event_pos(const struct reader *reader) {
    return reader->places[offset_of(reader, reader->event.start_mark)];
}

static bool advance(struct reader *reader) {
    yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(parser, &reader->event)) return true;
    size_t problem =
        parser->error == YAML_READER_ERROR ? parser->problem_offset : offset_of(reader, parser->problem_mark);
    if (!reader->in_cut_expression)
        diagnose_syntax(parser, reader->source, problem, offset_of(reader, parser->context_mark), reader->diagnostics);
    return false;
}

static struct draft *new_draft(struct reader *reader, enum node_kind kind, const yaml_char_t *tag) {
    struct draft *draft = ARENA_NEW(reader->arena, struct draft);
    *draft = (struct draft){.node = {.kind = kind, .pos = event_pos(reader), .broken = tag != NULL}, .weight = 1};
    if (tag)
        diagnose(reader->diagnostics, draft->node.pos,
                 "YAML reads a leading ! as a tag and drops it; write NOT, or put the value in quotes");
    return draft;
}

static bool spells_null(const char *text) {
    return !*text || !strcmp(text, "~") || !strcmp(text, "null") || !strcmp(text, "Null") || !strcmp(text, "NULL");
}

static struct draft *read_scalar(struct reader *reader) {
    const yaml_event_t *event = &reader->event;
    const char *value = (const char *)event->data.scalar.value;
    size_t length = event->data.scalar.length;
    yaml_scalar_style_t style = event->data.scalar.style;
    bool is_null = style == YAML_PLAIN_SCALAR_STYLE && spells_null(value);

    struct draft *draft = new_draft(reader, is_null ? NODE_NULL : NODE_SCALAR, event->data.scalar.tag);
    draft->end = offset_of(reader, event->end_mark);
    draft->start = skip_node_properties(reader->source, offset_of(reader, event->start_mark), draft->end);
    draft->weight += length;

    size_t *offsets = ARENA_ARRAY(reader->scratch, size_t, length + 1);
    find_scalar_offsets(reader->source, event, draft->start, draft->end, offsets);
    struct pos *where = ARENA_ARRAY(reader->arena, struct pos, length + 1);
    for (size_t i = 0; i <= length; i++) where[i] = reader->places[offsets[i]];

    struct node *node = &draft->node;
    node->pos = reader->places[draft->start];
    node->scalar = (struct snippet){arena_copy(reader->arena, value, length + 1), where};
    node->quoted = style == YAML_SINGLE_QUOTED_SCALAR_STYLE || style == YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    if (strlen(value) != length) {
        diagnose(reader->diagnostics, where[strlen(value)], "a value cannot hold a NUL character");
        node->broken = true;
    }
    return draft;
}

static struct draft *read_alias(struct reader *reader) {
    const char *name = (const char *)reader->event.data.alias.anchor;
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = reader->anchor_count; i > 0; i--) {
        const struct anchor *anchor = &reader->anchors[i - 1];
        if (strcmp(anchor->name, name) == 0) {
            if (!anchor->draft)
                diagnose(reader->diagnostics, event_pos(reader), "the alias *%s stands inside its own anchor", name);
            return anchor->draft;
        }
        suggestion_offer(&suggestion, anchor->name);
    }
    /* Without a near name it may be a password that starts with a star, so it is not repeated. */
    if (suggestion.best)
        diagnose(reader->diagnostics, event_pos(reader), "no anchor &%s stands above this alias%s", name,
                 suggestion_hint(&suggestion));
    else
        diagnose(reader->diagnostics, event_pos(reader),
                 "no anchor stands above this alias; if the * is part of the value, put the value in quotes");
    return NULL;
}

static bool is_plain(const struct node *node) { return node->kind == NODE_SCALAR && !node->quoted; }

static void check_not_cut(struct reader *reader, struct node *parent, const struct node *child) {
    if (!parent->flow || parent->broken || !is_plain(child) || !is_cut_short(child->scalar.text)) return;
    diagnose(reader->diagnostics, child->pos,
             "inside %s YAML cuts this value at its first comma or colon; put it in quotes, or drop the %s",
             parent->kind == NODE_LIST ? "[...]" : "{...}",
             parent->kind == NODE_LIST ? "square brackets" : "braces and give each key a line");
    parent->broken = reader->in_cut_expression = true;
}

/* Reads the node at the current event as a part of `parent`. */
static struct draft *read_child(struct reader *reader, struct draft *parent, int depth) {
    struct pos pos = event_pos(reader);
    struct draft *child = read_node(reader, depth + 1);
    if (!child) return NULL;
    parent->weight += child->weight;
    parent->height = MAX(parent->height, child->height + 1);
    if (parent->weight > MAX_WEIGHT || parent->height > MAX_DEPTH) {
        diagnose(reader->diagnostics, pos, "with its aliases written out, the file is too large or too deep");
        return NULL;
    }
    check_not_cut(reader, &parent->node, &child->node);
    return child;
}

static void add_entry(struct reader *reader, struct node *parent, struct node_entry entry) {
    struct node_entry *entries = (struct node_entry *)parent->entries;
    ARENA_PUSH(reader->arena, entries, parent->count, entry);
    parent->entries = entries;
}

static struct draft *read_list(struct reader *reader, int depth) {
    struct draft *list = new_draft(reader, NODE_LIST, reader->event.data.sequence_start.tag);
    list->node.flow = reader->event.data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT) return list;
        struct draft *item = read_child(reader, list, depth);
        if (!item) break;
        add_entry(reader, &list->node, (struct node_entry){NULL, &item->node});
    }
    return NULL;
}

static void add_own_entry(struct reader *reader, struct node *map, struct node_entry entry) {
    if (!entry.key->scalar.text) {
        diagnose(reader->diagnostics, entry.key->pos,
                 "a key must be a name, not %s; put a value that starts with a bracket in quotes",
                 node_kind_name(entry.key));
        map->broken = true;
        return;
    }
    const struct node *first = node_find(map, entry.key->scalar.text).key;
    if (first)
        diagnose(reader->diagnostics, entry.key->pos, "'%s' is given twice; it is also on line %d", first->scalar.text,
                 first->pos.line);
    else
        add_entry(reader, map, entry);
}

static void merge_one(struct reader *reader, struct node *map, const struct node *own, const struct node *from) {
    if (from->kind != NODE_MAP) {
        diagnose(reader->diagnostics, from->pos, "<< takes a mapping or a list of them, such as *defaults, not %s",
                 node_kind_name(from));
        map->broken = true;
        return;
    }
    for (size_t i = 0; i < from->count && map->count <= MAX_KEYS; i++) {
        const char *name = from->entries[i].key->scalar.text;
        if (!node_get(own, name) && !node_get(map, name)) add_entry(reader, map, from->entries[i]);
    }
}

/* Merged entries take the place of the `<<`. The mapping's own keys win, and then the earlier of a list. */
static void resolve_merge(struct reader *reader, struct node *map) {
    const struct node *key = node_find(map, "<<").key;
    if (!key || key->quoted) return;
    const struct node own = *map, *from = node_get(map, "<<");
    map->entries = NULL;
    map->count = 0;
    for (const struct node_entry *entry = own.entries; entry < own.entries + own.count; entry++) {
        if (entry->key != key)
            add_entry(reader, map, *entry);
        else if (from->kind != NODE_LIST)
            merge_one(reader, map, &own, from);
        else
            for (size_t i = 0; i < from->count; i++) merge_one(reader, map, &own, from->entries[i].value);
    }
}

static struct draft *read_map(struct reader *reader, int depth) {
    struct draft *map = new_draft(reader, NODE_MAP, reader->event.data.mapping_start.tag);
    map->node.flow = reader->event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT) {
            resolve_merge(reader, &map->node);
            return map;
        }
        if (map->node.count == MAX_KEYS) {
            diagnose(reader->diagnostics, event_pos(reader), "a mapping may have at most %d keys", MAX_KEYS);
            break;
        }
        struct draft *key = read_child(reader, map, depth);
        struct draft *value = key && advance(reader) ? read_child(reader, map, depth) : NULL;
        if (!value) break;
        if (!map->node.broken) add_own_entry(reader, &map->node, (struct node_entry){&key->node, &value->node});
    }
    return NULL;
}

static const yaml_char_t *anchor_name(const yaml_event_t *event) {
    if (event->type == YAML_SCALAR_EVENT) return event->data.scalar.anchor;
    if (event->type == YAML_SEQUENCE_START_EVENT) return event->data.sequence_start.anchor;
    return event->data.mapping_start.anchor;
}

static struct draft *read_node(struct reader *reader, int depth) {
    yaml_event_type_t type = reader->event.type;
    if (type == YAML_ALIAS_EVENT) return read_alias(reader);
    if (depth > MAX_DEPTH) {
        diagnose(reader->diagnostics, event_pos(reader), "this is nested more than %d levels deep", MAX_DEPTH);
        return NULL;
    }
    const char *name = (const char *)anchor_name(&reader->event);
    size_t anchor = reader->anchor_count;
    if (name && anchor == MAX_KEYS) {
        diagnose(reader->diagnostics, event_pos(reader), "a file may have at most %d anchors", MAX_KEYS);
        return NULL;
    }
    if (name)
        ARENA_PUSH(reader->scratch, reader->anchors, reader->anchor_count,
                   (struct anchor){arena_strdup(reader->scratch, name), NULL});
    bool has_anchor = reader->anchor_count > anchor, was_in_cut_expression = reader->in_cut_expression;

    struct draft *draft = type == YAML_SCALAR_EVENT           ? read_scalar(reader)
                          : type == YAML_SEQUENCE_START_EVENT ? read_list(reader, depth)
                                                              : read_map(reader, depth);
    reader->in_cut_expression = was_in_cut_expression;
    if (has_anchor) reader->anchors[anchor].draft = draft;
    return draft;
}

static bool advance_twice(struct reader *reader) {
    if (!advance(reader)) return false;
    return advance(reader);
}

static struct node *read_document(struct reader *reader) {
    if (!advance_twice(reader)) return NULL;
    if (reader->event.type == YAML_STREAM_END_EVENT) {
        diagnose(reader->diagnostics, reader->places[0], "the file is empty; a pipeline needs 'sources' and 'sinks'");
        return NULL;
    }
    struct draft *root = advance(reader) ? read_node(reader, 0) : NULL;
    if (!root || !advance_twice(reader)) return NULL;
    if (reader->event.type == YAML_STREAM_END_EVENT) return &root->node;
    diagnose(reader->diagnostics, event_pos(reader),
             "a second YAML document starts here; one file is one pipeline, so move it to a file of its own");
    return NULL;
}

struct node *yaml_tree_read(const struct source_text *source, struct arena *arena, struct diagnostics *diagnostics) {
    AUTO_ARENA struct arena *scratch = arena_new();
    struct reader reader = {.source = source, .arena = arena, .scratch = scratch, .diagnostics = diagnostics};
    index_characters(&reader);
    if (!yaml_parser_initialize(&reader.parser)) mem_exhausted();
    yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)source->text, source->length);
    struct node *root = read_document(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return root;
}

#include "connectors/common/storage/xml.h"

#include "core/base/memory.h"

#include <ctype.h>
#include <expat.h>

struct builder {
    struct arena *arena;
    struct xml_element *open;
};

static void on_start(void *context, const char *name, const char **attributes) {
    (void)attributes;
    struct builder *builder = context;
    struct xml_element *parent = builder->open, *element = ARENA_NEW(builder->arena, struct xml_element);
    *element = (struct xml_element){arena_strdup(builder->arena, name), {.arena = builder->arena}, parent};
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = element;
    builder->open = parent->last_child = element;
}

static void on_end(void *context, const char *name) {
    (void)name;
    struct builder *builder = context;
    builder->open = builder->open->parent;
}

static void on_text(void *context, const char *text, int length) {
    buffer_append(&((struct builder *)context)->open->text, text, (size_t)length);
}

struct xml_element *xml_parse(struct arena *arena, struct str document) {
    /* S3 keeps a slow answer alive with blanks, which may come before the declaration. */
    while (document.length && isspace((unsigned char)*document.data))
        document = (struct str){document.data + 1, document.length - 1};
    if (!document.length || document.length > INT32_MAX) return NULL;
    struct xml_element *top = ARENA_NEW(arena, struct xml_element);
    struct builder builder = {arena, top};
    XML_Parser parser = mem_or_abort(XML_ParserCreate(NULL));
    XML_SetUserData(parser, &builder);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool whole = XML_Parse(parser, document.data, (int)document.length, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(parser);
    return whole ? top->first_child : NULL;
}

const char *xml_child_text(const struct xml_element *element, const char *name) {
    for (struct xml_element *child = element ? element->first_child : NULL; child; child = child->next)
        if (strcmp(child->name, name) == 0) return buffer_text(&child->text);
    return "";
}

void xml_append_escaped(struct buffer *out, struct str text) {
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        if (byte == '&' || byte == '<' || byte == '>')
            buffer_printf(out, "&#%d;", byte);
        else
            buffer_append_char(out, byte);
    }
}

/* The small XML documents that object stores answer with, as a tree. Attributes are left out. */
#pragma once

#include "core/base/buffer.h"

struct xml_element {
    const char *name;
    struct buffer text;
    struct xml_element *parent, *first_child, *last_child, *next;
};

/* The root, in `arena`. NULL unless the document is whole and well-formed. */
struct xml_element *xml_parse(struct arena *arena, struct str document);
/* The text of the first child with this name; "" when there is none, or `element` is NULL. */
const char *xml_child_text(const struct xml_element *element, const char *name);
void xml_append_escaped(struct buffer *out, struct str text);

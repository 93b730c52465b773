/* Folding and indentation change only white space, so all other characters of the value and the file pair up. */
#include "config/scalar_places.h"

#include "core/text/hex.h"

/* A character or escape in the file, and what it becomes in the value. */
struct spelling {
    size_t length, value_length;
    bool is_space;
};

static struct spelling hex_escape(const char *text, size_t digits) {
    int64_t code = hex_number(text + 2, digits);
    size_t bytes = 1 + (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    return (struct spelling){2 + digits, bytes, code < 0x80 && is_yaml_space((char)code)};
}

static struct spelling spelling_at(const char *text, yaml_scalar_style_t style) {
    if (style == YAML_SINGLE_QUOTED_SCALAR_STYLE && text[0] == '\'') return (struct spelling){2, 1, false};
    if (style != YAML_DOUBLE_QUOTED_SCALAR_STYLE || text[0] != '\\')
        return (struct spelling){1, 1, is_yaml_space(text[0])};
    switch (text[1]) {
    case 'x': return hex_escape(text, 2);
    case 'u': return hex_escape(text, 4);
    case 'U': return hex_escape(text, 8);
    case 'N':
    case '_': return (struct spelling){2, 2, false};
    case 'L':
    case 'P': return (struct spelling){2, 3, false};
    default: return (struct spelling){2, 1, is_yaml_space(text[1]) || strchr("ntr", text[1]) != NULL};
    }
}

size_t skip_node_properties(const struct source_text *source, size_t start, size_t end) {
    const char *text = source->text;
    while (start < end && (text[start] == '&' || text[start] == '!' || text[start] == '#')) {
        start += strcspn(text + start, text[start] == '#' ? "\r\n" : " \t\r\n");
        start += strspn(text + start, " \t\r\n");
    }
    return MIN(start, end);
}

void find_scalar_offsets(const struct source_text *source, const yaml_event_t *scalar, size_t start, size_t end,
                         size_t *offsets) {
    const char *text = source->text, *value = (const char *)scalar->data.scalar.value;
    size_t length = scalar->data.scalar.length;
    yaml_scalar_style_t style = scalar->data.scalar.style;

    size_t at = skip_node_properties(source, start, end);
    if (style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE) {
        at += strcspn(text + at, "\r\n");
        at += strspn(text + at, " \r\n");
    } else if (style != YAML_PLAIN_SCALAR_STYLE) {
        at++;
    }

    size_t after_last = MIN(at, end); /* The end of the last character that is not white space. */
    for (size_t i = 0; i < length;) {
        if (is_yaml_space(value[i]) || at >= end) {
            offsets[i++] = after_last;
            continue;
        }
        struct spelling spelling = spelling_at(text + at, style);
        if (!spelling.is_space) {
            for (size_t left = spelling.value_length; left > 0 && i < length; left--) offsets[i++] = at;
            after_last = MIN(at + spelling.length, end);
        }
        at += spelling.length;
    }
    offsets[length] = after_last;
}

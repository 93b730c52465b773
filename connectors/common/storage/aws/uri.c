#include "connectors/common/storage/aws/uri.h"

#include <ctype.h>
#include <stdlib.h>

void uri_append(struct buffer *out, const char *text, bool is_path) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if ((*at < 0x80 && isalnum(*at)) || strchr("-._~", *at) || (is_path && *at == '/'))
            buffer_append_char(out, (char)*at);
        else
            buffer_printf(out, "%%%02X", *at);
    }
}

const char *uri_decode_form(struct arena *arena, const char *text) {
    char *decoded = arena_alloc(arena, strlen(text) + 1), *out = decoded;
    for (const char *at = text; *at; at++, out++) {
        *out = *at == '+' ? ' ' : *at;
        if (*at != '%' || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2])) continue;
        *out = (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
        if (!*out) return NULL;
        at += 2;
    }
    *out = '\0';
    return decoded;
}

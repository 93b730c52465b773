#include "config/delimited_secrets.h"

struct str delimited_secret_find(const char *text) {
    const char *start = strstr(text, SECRET_START);
    if (!start) return (struct str){0};
    const char *end = strstr(start, SECRET_END);
    return (struct str){start, end ? (size_t)(end - start) + SECRET_DELIMITER_SIZE : strlen(start)};
}

const char *delimited_secrets_hide(const char *text, struct arena *arena) {
    struct buffer out = {.arena = arena};
    for (struct str secret; (secret = delimited_secret_find(text)).data; text = secret.data + secret.length)
        buffer_printf(&out, "%.*s***", (int)(secret.data - text), text);
    buffer_append_text(&out, text);
    return buffer_text(&out);
}

const char *delimited_secrets_reveal(const char *text, struct arena *arena) {
    struct buffer out = {.arena = arena};
    while (*text) {
        if (text_starts_with(text, SECRET_START) || text_starts_with(text, SECRET_END))
            text += SECRET_DELIMITER_SIZE;
        else
            buffer_append_char(&out, *text++);
    }
    return buffer_text(&out);
}

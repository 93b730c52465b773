#include "config/secrets.h"

#include <ctype.h>

/* Endings of names, in lower case and without their punctuation. */
static const char *const secret_endings[] = {
    "password",  "passwd",    "passphrase", "secret",           "token",       "apikey",
    "accesskey", "secretkey", "privatekey", "accountkey",       "keypem",      "authorization",
    "cookie",    "eventhubs", "jaasconfig", "connectionstring", "credentials",
};

static bool has_ending(struct str name, const char *ending) {
    size_t at = name.length;
    for (size_t left = strlen(ending); left > 0; left--) {
        while (at > 0 && !isalnum((unsigned char)name.data[at - 1])) at--;
        if (at == 0 || tolower((unsigned char)name.data[--at]) != ending[left - 1]) return false;
    }
    return true;
}

bool is_secret_name(struct str name) {
    for (size_t i = 0; i < COUNT_OF(secret_endings); i++)
        if (has_ending(name, secret_endings[i])) return true;
    return false;
}

static bool is_name_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-' || byte == '.';
}

static struct str name_before(struct str text, size_t end) {
    size_t start = end;
    while (start > 0 && is_name_byte(text.data[start - 1])) start--;
    return (struct str){text.data + start, end - start};
}

/* People leave '@' and '/' in passwords unescaped, so after "user:" this reaches to the last '@' of the word. */
static struct str url_credentials(struct str text, size_t start) {
    size_t end = start;
    bool has_colon = false;
    for (size_t i = start; i < text.length && !is_yaml_space(text.data[i]); i++) {
        if (text.data[i] == '/' && (!has_colon || (end > start && i > end + 1) || text.data[i - 1] == ':')) break;
        if (text.data[i] == ':') has_colon = true;
        if (text.data[i] == '@') end = i;
    }
    return (struct str){text.data + start, end - start};
}

static struct str assigned_value(struct str text, size_t start) {
    size_t end = start;
    if (start < text.length && text.data[start] == '\'') {
        for (end = ++start; end < text.length && text.data[end] != '\'' && text.data[end] != '\n';) end++;
    } else {
        while (end < text.length && !is_yaml_space(text.data[end]) && !strchr(";&\"", text.data[end])) end++;
    }
    return (struct str){text.data + start, end - start};
}

struct str find_credentials(struct str text, size_t from) {
    for (size_t i = from; i < text.length; i++) {
        struct str found = {0};
        if (text.length - i > 3 && memcmp(text.data + i, "://", 3) == 0)
            found = url_credentials(text, i + 3);
        else if (text.data[i] == '=' && is_secret_name(name_before(text, i)))
            found = assigned_value(text, i + 1);
        if (found.length) return found;
    }
    return (struct str){0};
}

void hide_credentials(struct source_text *source) {
    struct str text = {source->text, source->length};
    for (struct str found = find_credentials(text, 0); found.length;) {
        size_t start = (size_t)(found.data - text.data), end = start + found.length;
        source_text_hide(source, start, end);
        found = find_credentials(text, end);
    }
}

/* Hides the rest of the line, and the lines below that are indented further. Returns where it stopped. */
static size_t hide_value(struct source_text *source, size_t start) {
    struct str line = source_text_line(source, start);
    size_t indent = strspn(line.data, " \t");
    for (;;) {
        size_t end = (size_t)(line.data - source->text) + line.length;
        source_text_hide(source, start + strspn(source->text + start, " \t"), end);
        start = end + strspn(source->text + end, "\r\n");
        line = source_text_line(source, start);
        if (start >= source->length || strspn(line.data, " \t") <= indent) return end;
    }
}

void hide_after_secret_names(struct source_text *source) {
    struct str text = {source->text, source->length};
    for (size_t i = 1; i < text.length; i++) {
        if (text.data[i] != ':') continue;
        size_t name_end = i;
        while (name_end > 0 && strchr("\"' ", text.data[name_end - 1])) name_end--;
        if (is_secret_name(name_before(text, name_end))) i = hide_value(source, i + 1);
    }
}

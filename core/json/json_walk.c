/* The part of json_read.h that needs no schema. */
#include "core/json/json_read.h"

#include "core/json/json_scan.h"
#include "core/json/json_write.h"
#include "core/values/value_read.h"

#include <math.h>

static struct json_scanner scanner_of(struct str text) {
    return (struct json_scanner){.end = text.data + text.length, .dialect = JSON_FOR_PATHS};
}

bool json_parse(struct arena *arena, struct str text, struct str *value) {
    char *copy = arena_strndup(arena, text.data, text.length);
    struct json_scanner scanner = scanner_of((struct str){copy, text.length});
    const char *start = json_skip_space(&scanner, copy), *end = json_skip_value(&scanner, start, 0);
    if (end) *value = (struct str){start, (size_t)(end - start)};
    return end != NULL;
}

enum json_kind json_kind_of(struct str value) {
    switch (value.data[0]) {
    case '{': return JSON_OBJECT;
    case '[': return JSON_ARRAY;
    case '"':
    case '\'': return JSON_STRING;
    case 'n': return JSON_NULL;
    case 't':
    case 'f': return JSON_BOOLEAN;
    default: return JSON_NUMBER;
    }
}

/* `*rest` always starts at the opening bracket, a comma or the closing bracket, and ends with the closing one. */
bool json_next(struct arena *arena, struct str *rest, struct str *key, struct str *value) {
    struct json_scanner scanner = scanner_of(*rest);
    const char *at = json_skip_space(&scanner, rest->data + 1);
    if (at >= scanner.end - 1) return false;
    *key = (struct str){0};
    if (scanner.end[-1] == '}') at = json_scan_key(&scanner, at, arena, key);
    const char *end = json_skip_value(&scanner, at, 0);
    *value = (struct str){at, (size_t)(end - at)};
    end = json_skip_space(&scanner, end);
    *rest = (struct str){end, (size_t)(scanner.end - end)};
    return true;
}

struct str json_string_text(struct arena *arena, struct str value) {
    struct json_scanner scanner = scanner_of(value);
    struct str contents = {0};
    json_scan_string(&scanner, value.data, arena, &contents);
    return contents;
}

/* Whole numbers keep their digits; the others pass through a double. */
static void append_number(struct buffer *out, struct str text) {
    double value;
    if (number_whole_digits(text) + (text.data[0] == '-') == text.length || !double_parse_cast(text, &value)) {
        bool negative_zero = str_equal(text, STR("-0"));
        buffer_append(out, text.data + negative_zero, text.length - negative_zero);
        return;
    }
    char spelled[NUMBER_TEXT_MAX];
    int length = (int)(double_put(spelled, value) - spelled);
    buffer_printf(out, isfinite(value) ? "%.*s" : "\"%.*s\"", length, spelled);
}

struct str json_compact(struct arena *arena, struct str value) {
    struct json_scanner scanner = scanner_of(value);
    struct buffer out = {.arena = arena};
    for (const char *at = value.data, *end; at < scanner.end; at = json_skip_space(&scanner, end)) {
        if (json_opens_string(&scanner, at)) {
            struct str contents = {0};
            end = json_scan_string(&scanner, at, arena, &contents);
            json_append_string(&out, contents);
        } else if (strchr("{}[]:,", *at)) {
            end = at + 1;
            buffer_append_char(&out, *at);
        } else {
            end = json_skip_value(&(struct json_scanner){.end = scanner.end}, at, 0);
            struct str word = {at, (size_t)(end - at)};
            if (json_kind_of(word) == JSON_NUMBER)
                append_number(&out, word);
            else
                buffer_append(&out, word.data, word.length);
        }
    }
    return buffer_str(&out);
}

const char *json_repaired(struct arena *arena, const char *text) {
    struct str value;
    if (!json_parse(arena, str_of(text), &value)) return "";
    value = json_compact(arena, value);
    return arena_strndup(arena, value.data, value.length);
}

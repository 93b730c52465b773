/* URLs, as Java's URLEncoder and URI read them. */
#include "engine/expr/functions/text.h"

#include "core/text/hex.h"
#include "core/text/number_text.h"
#include "core/text/percent.h"

static bool is_letter(char c) { return digit_value(c) < 36 && !is_digit(c); }
static bool is_plain(char c, const char *marks) { return digit_value(c) < 36 || (c && strchr(marks, c)); }

static void url_encode(const struct call *call, uint32_t row) {
    struct buffer out = {.arena = call->arena};
    buffer_reserve(&out, 3 * arg_str(call, 0, row).length);
    percent_encode(&out, arg_str(call, 0, row), ".-*_ ");
    for (size_t i = 0; i < out.length; i++)
        if (out.data[i] == ' ') out.data[i] = '+';
    column_set_str(call->out, row, buffer_str(&out));
}

static struct str with_valid_utf8(struct arena *arena, struct str text) {
    if (utf8_is_valid(text)) return text;
    struct buffer out = {.arena = arena};
    for (const char *at = text.data; at < str_end(text);) {
        uint32_t code;
        at = utf8_decode(at, str_end(text), &code);
        buffer_append_code_point(&out, code);
    }
    return buffer_str(&out);
}

static void url_decode(const struct call *call, uint32_t row) {
    struct buffer out = {.arena = call->arena};
    buffer_reserve(&out, arg_str(call, 0, row).length);
    if (percent_decode(&out, arg_str(call, 0, row), PERCENT_FORM))
        column_set_str(call->out, row, with_valid_utf8(call->arena, buffer_str(&out)));
    else
        call_fail(call, row, "CANNOT_DECODE_URL", "try_url_decode gives null instead",
                  "%s has a %% without two hexadecimal digits", arg_shown(call, 0, row));
}

enum url_part { PROTOCOL, AUTHORITY, USERINFO, HOST, PATH, QUERY, FILE_PART, REF, PART_COUNT };

/* Takes from `rest` all before the first of `stops`. */
static struct str take_until(struct str *rest, const char *stops) {
    size_t length = 0;
    while (length < rest->length && !(rest->data[length] && strchr(stops, rest->data[length]))) length++;
    struct str taken = {rest->data, length};
    *rest = str_between(rest->data + length, str_end(*rest));
    return taken;
}

static bool take(struct str *rest, const char *prefix) { return str_take_prefix(rest, str_of(prefix)); }

/* Whether it has only letters, digits, `marks`, and with `escapes` also %XX and what is not ASCII. */
static bool is_made_of(struct str text, const char *marks, bool escapes) {
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        if (!is_plain(c, marks) &&
            !(escapes && ((c & 0x80) || (c == '%' && text.length - i > 2 && hex_number(text.data + i + 1, 2) >= 0))))
            return false;
    }
    return true;
}

#define URL_MARKS "_-!.~'()*,;:$&+=@/"

/* Four numbers, or labels of which the last of several starts with a letter. */
static bool is_host(struct str host) {
    size_t labels = 0, numbers = 0;
    struct str label = {0};
    for (struct str rest = host; rest.length; take(&rest, "."), labels++) {
        int64_t number;
        label = take_until(&rest, ".");
        if (!label.length || !is_made_of(label, "-", false) || *label.data == '-' || str_end(label)[-1] == '-')
            return false;
        numbers += int64_parse(label, &number) && number <= 255;
    }
    return labels == 1 || (labels == 4 && numbers == 4) || (labels && is_letter(*label.data));
}

/* An authority that is not a server's is allowed, and has neither host nor user. */
static bool split_authority(struct str rest, struct str *parts) {
    struct str user = {0}, host;
    if (memchr(rest.data, '@', rest.length)) {
        user = take_until(&rest, "@");
        take(&rest, "@");
    }
    bool bracketed = rest.length && *rest.data == '[', server;
    if (bracketed) {
        host = take_until(&rest, "]");
        server = take(&rest, "]") && memchr(host.data, ':', host.length) &&
                 is_made_of(str_between(host.data + 1, str_end(host)), ":.%", false);
        host.length++;
    } else {
        host = take_until(&rest, ":");
        server = is_host(host);
    }
    int64_t port;
    server &=
        !rest.length ||
        (take(&rest, ":") && (!rest.length || (is_digit(*rest.data) && int64_parse(rest, &port) && port <= INT32_MAX)));
    if (!server) return is_made_of(parts[AUTHORITY], URL_MARKS, true);
    parts[USERINFO] = user;
    parts[HOST] = host;
    return is_made_of(user, URL_MARKS, true);
}

/* A part that the URL lacks keeps NULL as its data. */
static bool split_url(struct str url, struct str *parts) {
    struct str rest = take_until(&url, "#"), after = rest, scheme = take_until(&after, ":/?");
    if (take(&url, "#")) parts[REF] = url;
    if (!is_made_of(parts[REF], URL_MARKS "?[]", true)) return false;
    if (take(&after, ":")) {
        if (!scheme.length || !is_letter(*scheme.data) || !is_made_of(scheme, "+-.", false) || !after.length)
            return false;
        parts[PROTOCOL] = scheme;
        rest = after;
        if (*rest.data != '/') return is_made_of(rest, URL_MARKS "?[]", true);
    }
    if (take(&rest, "//")) {
        struct str authority = take_until(&rest, "/?");
        if (authority.length) parts[AUTHORITY] = authority;
        if (authority.length ? !split_authority(authority, parts) : !rest.length && !parts[REF].data) return false;
    }
    parts[FILE_PART] = rest;
    parts[PATH] = take_until(&rest, "?");
    if (take(&rest, "?")) parts[QUERY] = rest;
    return is_made_of(parts[PATH], URL_MARKS, true) && is_made_of(parts[QUERY], URL_MARKS "?[]", true);
}

static struct str query_value(struct str query, struct str key) {
    while (query.length) {
        struct str pair = take_until(&query, "&");
        take(&query, "&");
        if (str_equal(take_until(&pair, "="), key) && take(&pair, "=")) return pair;
    }
    return (struct str){0};
}

static void parse_url(const struct call *call, uint32_t row) {
    static const char *const names[PART_COUNT] = {"PROTOCOL", "AUTHORITY", "USERINFO", "HOST",
                                                  "PATH",     "QUERY",     "FILE",     "REF"};
    bool keyed = call->expr->arg_count > 2;
    size_t wanted = 0;
    while (wanted < PART_COUNT && !str_equal(arg_str(call, 1, row), str_of(names[wanted]))) wanted++;
    if (keyed && wanted != QUERY) return;
    struct str parts[PART_COUNT + 1] = {0};
    if (!split_url(arg_str(call, 0, row), parts)) {
        call_fail(call, row, "INVALID_URL", "try_parse_url gives null instead", "%s is not a valid URL",
                  arg_shown(call, 0, row));
        return;
    }
    struct str part = keyed ? query_value(parts[QUERY], arg_str(call, 2, row)) : parts[wanted];
    if (part.data) column_set_str(call->out, row, part);
}

static const struct function functions[] = {
    {"url_encode", "text STRING -> STRING", "As a form's value: a space becomes `+`.", {url_encode}},
    {"url_decode", "text STRING -> STRING", "The reverse.", {url_decode}},
    {"try_url_decode", "text STRING -> STRING", "Null for a bad `%`.", {url_decode}, NULL, true},
    {"parse_url",
     "url STRING, part STRING, [key STRING] -> STRING",
     "'PROTOCOL', 'AUTHORITY', 'USERINFO', 'HOST', 'PATH', 'QUERY' (or one key of it), 'FILE' or 'REF'.",
     {parse_url}},
    {"try_parse_url",
     "url STRING, part STRING, [key STRING] -> STRING",
     "Null for a URL that is not valid.",
     {parse_url},
     NULL,
     true},
    {0},
};

const struct function_family url_functions = {"URLs", functions};

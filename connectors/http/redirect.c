/*
 * 303 means "done, see there", and many servers say that with 302. But gateways answer with the same codes when they
 * want a login or have moved, and only the place that they point to shows it. In doubt the request is sent again.
 */
#include "connectors/http/redirect.h"

#include <ctype.h>

static const char *const login_words[] = {"login", "-log-in-",  "logon",   "signin", "-sign-in-", "-oauth", "-auth-",
                                          "-sso-", "-authoriz", "-authen", "-saml",  "-oidc-",    NULL};
static const char *const outage_words[] = {"maintenance", "unavailable", "-error", "-denied", "-blocked", NULL};

/* `text` is read in lower case, with a dash at each end and in place of all but letters and digits. */
static bool has_word(struct arena *arena, struct str text, const char *const *wanted) {
    char *words = arena_printf(arena, "-%.*s-", STR_ARGS(text));
    for (char *at = words; *at; at++) *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '-';
    for (; *wanted; wanted++)
        if (strstr(words, *wanted)) return true;
    return false;
}

static struct str path_of(const struct http_url *url) {
    const char *path = url->url + strlen(url->origin);
    return (struct str){path, strcspn(path, "?#")};
}

static struct str without_last_slash(struct str path) {
    return (struct str){path.data, path.length - (path.length && path.data[path.length - 1] == '/')};
}

/* The length of the whole segments with which both paths start. */
static size_t shared_length(struct str path, struct str other) {
    size_t shared = 0;
    for (size_t i = 0; i < other.length && (i < path.length ? path.data[i] : '/') == other.data[i] && i <= path.length;
         i++)
        if (other.data[i] == '/') shared = i;
    return shared;
}

enum redirect redirect_of(const char *method, const struct http_url *url, const struct http_response *answer) {
    if (answer->status != 303 && (answer->status != 302 || strcmp(method, "POST") != 0)) return REDIRECT_ELSEWHERE;
    AUTO_ARENA struct arena *arena = arena_new();
    struct http_url to;
    if (!http_location(answer, url, arena, &to)) return answer->status == 303 ? REDIRECT_TO_RESULT : REDIRECT_ELSEWHERE;

    struct str path = path_of(url), new_path = path_of(&to);
    bool same_origin = strcmp(url->origin, to.origin) == 0;
    if (same_origin && str_equal(path, new_path)) return REDIRECT_TO_RESULT;
    if (str_equal(without_last_slash(path), without_last_slash(new_path))) return REDIRECT_ELSEWHERE;

    /* Words that both addresses have do not count: the rows themselves may be about logins or errors. */
    const char *changed_part = same_origin ? new_path.data + shared_length(path, new_path) : to.url;
    struct str place = {changed_part, strcspn(changed_part, "?#")};
    if (has_word(arena, place, login_words) || strstr(changed_part, "redirect_uri=") ||
        strstr(changed_part, "SAMLRequest="))
        return REDIRECT_TO_LOGIN;
    return has_word(arena, place, outage_words) ? REDIRECT_ELSEWHERE : REDIRECT_TO_RESULT;
}

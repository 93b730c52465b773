#include "connectors/files/log_names.h"

#include "core/base/memory.h"
#include "core/os/fs.h"

#include <ctype.h>

#define SEPARATORS ".-_"
#define DIGITS "0123456789"
#define IN_LABEL SEPARATORS DIGITS "T:+Z"
#define YEAR_DIGITS 4
#define TIME_DIGITS 6 /* A year and a month, at least. */
#define TAI64N_DIGITS 24

bool is_compressed_name(const char *name, size_t *plain_length) {
    static const char *const endings[] = {".gz", ".zst", ".xz", ".lzma", ".bz2", ".lz4", ".zip", ".Z"};
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < COUNT_OF(endings); i++) {
        *plain_length = (size_t)(ending - name);
        if (strcmp(ending, endings[i]) == 0) return true;
    }
    *plain_length = strlen(name);
    return false;
}

/* With the separator before it. */
static bool is_label(const char *at, size_t length) {
    return length >= 2 && strchr(SEPARATORS, at[0]) && strchr(DIGITS, at[1]) && strspn(at, IN_LABEL) >= length;
}

bool is_rotated_from(const char *name, const char *original) {
    name = path_name(name);
    original = path_name(original);
    size_t length = strlen(name), kept = strlen(original);
    if (length <= kept) return false;
    if (strncmp(name, original, kept) == 0 && is_label(name + kept, length - kept)) return true;
    const char *extension = strrchr(original, '.');
    size_t stem = extension ? (size_t)(extension - original) : 0;
    return stem && strncmp(name, original, stem) == 0 && is_label(name + stem, length - kept) &&
           strcmp(name + stem + (length - kept), extension) == 0;
}

bool is_labelled_input(const struct folder *folder, const char *name) {
    AUTO_FREE char *start = mem_strdup(name);
    for (size_t length = strlen(name), at = length; at-- > 1 && strchr(IN_LABEL, name[at]);) {
        start[at] = '\0';
        if (is_label(name + at, length - at) && folder_includes(folder, start)) return true;
    }
    return false;
}

static size_t count_digits(struct str text) {
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++) count += isdigit((unsigned char)text.data[i]) != 0;
    return count;
}

/* Whether the digits at `at` are rather of the log's own name: worker1.2026-03-01.log, worker-12-2026-03-01.log. */
static bool is_own_number(const char *base, const char *at, const char *end) {
    size_t digits = strspn(at, DIGITS);
    if (digits >= TIME_DIGITS) return false;
    if (at > base && !strchr(SEPARATORS, at[-1])) return digits != YEAR_DIGITS || at + digits == end;
    return at + digits < end && digits < YEAR_DIGITS && (digits == 1 || strspn(at + digits + 1, DIGITS) >= YEAR_DIGITS);
}

/* The last in a file's own name; empty if there is none. */
static struct str label_of(const char *base) {
    /* daemontools, runit and s6. */
    if (*base == '@' && strspn(base + 1, DIGITS "abcdef") == TAI64N_DIGITS)
        return (struct str){base + 1, TAI64N_DIGITS};
    const char *end = base + strlen(base);
    while (end > base && !strchr(DIGITS, end[-1])) end--;
    const char *at = end;
    while (at > base && strchr(IN_LABEL, at[-1])) at--;
    while (at < end && (!strchr(DIGITS, *at) || is_own_number(base, at, end))) at += MAX(1, strspn(at, DIGITS));
    return (struct str){at, (size_t)(end - at) + (at < end && *end == 'Z')};
}

/* winston turns app.log into app1.log. Such a number is a label only if the glob names the one and not the other. */
static struct str joined_label_of(const struct folder *folder, const char *name, struct arena *arena) {
    const char *base = path_name(name), *end = strrchr(base, '.'), *at = end;
    while (at && at > base && isdigit((unsigned char)at[-1])) at--;
    bool counts = at != end && !folder_includes(folder, name) &&
                  folder_includes(folder, arena_printf(arena, "%.*s%s", (int)(at - name), name, end));
    return (struct str){at, counts ? (size_t)(end - at) : 0};
}

struct series series_of(const struct folder *folder, const char *name, struct arena *arena) {
    const char *base = path_name(name);
    struct str label = label_of(base);
    if (!label.length) label = joined_label_of(folder, name, arena);
    if (!label.length) return (struct series){0};
    const char *rest = label.data + label.length;
    struct buffer key = {.arena = arena};
    for (const char *at = name; at < base; at += strcspn(at, "/") + 1) {
        struct str part = {at, strcspn(at, "/")};
        bool is_date = strspn(at, IN_LABEL) == part.length && count_digits(part) >= TIME_DIGITS;
        buffer_printf(&key, "%.*s/", is_date ? 0 : (int)part.length, at);
    }
    bool is_time = count_digits(label) >= TIME_DIGITS;
    buffer_printf(&key, "%.*s/%s/%s", (int)(label.data - base), base, is_time ? "time" : "number", rest);
    struct series series = {buffer_text(&key)};
    const char *cut = label.data - (label.data > base && strchr(SEPARATORS, label.data[-1]));
    if (is_time) series.original = arena_printf(arena, "%.*s%s", (int)(cut - name), name, rest);
    return series;
}

bool series_equal(struct series a, struct series b) { return a.key && b.key && strcmp(a.key, b.key) == 0; }

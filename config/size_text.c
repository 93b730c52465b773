#include "config/size_text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    int64_t bytes;
} units[] = {
    {"", 1},
    {"B", 1},
    {"byte", 1},
    {"bytes", 1},
    {"kB", 1000},
    {"MB", 1000000},
    {"GB", 1000000000},
    {"TB", 1000000000000},
    {"KiB", 1LL << 10},
    {"MiB", 1LL << 20},
    {"GiB", 1LL << 30},
    {"TiB", 1LL << 40},
};

bool size_parse(const char *text, int64_t *bytes) {
    int128_t digits = 0, scale = 1;
    size_t digit_count = 0;
    bool in_fraction = false;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        if (++digit_count > 19) return false;
        digits = digits * 10 + (*text - '0');
        if (in_fraction) scale *= 10;
    }
    text += strspn(text, " ");
    for (size_t i = 0; digit_count && i < COUNT_OF(units); i++) {
        if (strcasecmp(text, units[i].name) != 0) continue;
        int128_t total = digits * units[i].bytes / scale;
        *bytes = (int64_t)total;
        return total <= INT64_MAX && !(in_fraction && units[i].bytes == 1);
    }
    return false;
}

struct size_text size_text(int64_t bytes) {
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(names); unit++) amount /= 1024;
    bool is_whole = amount == (double)(int64_t)amount;
    struct size_text size;
    (void)snprintf(size.text, sizeof size.text, "%.*f %s", is_whole || amount >= 100 ? 0 : 1, amount, names[unit]);
    return size;
}

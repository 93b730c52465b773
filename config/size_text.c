#include "config/size_text.h"

#include "core/text/decimal.h"

#include <stdio.h>

#define MAX_DIGITS 19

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
    struct str number = {text, strspn(text, "0123456789.")};
    const char *point = memchr(text, '.', number.length), *unit = text + number.length;
    int scale = point ? (int)(unit - point - 1) : 0;
    int128_t digits;
    if (scale > MAX_DIGITS || decimal_parse(number, MAX_DIGITS, scale, &digits) != DECIMAL_OK) return false;
    unit += strspn(unit, " ");
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) != 0) continue;
        int128_t total = digits * units[i].bytes / decimal_powers[scale];
        *bytes = (int64_t)total;
        return total <= INT64_MAX && !(point && units[i].bytes == 1);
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

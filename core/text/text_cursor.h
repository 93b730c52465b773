/* A parser's place in text that has no NUL after it. */
#pragma once

#include "core/text/number_text.h"

struct text_cursor {
    const char *at, *end;
};

/* Steps over `byte` if it comes next. */
static inline bool cursor_take(struct text_cursor *in, char byte) {
    if (in->at == in->end || *in->at != byte) return false;
    in->at++;
    return true;
}

/* Takes a run of digits. False unless it has from `min_digits` to `max_digits`, which is 9 at most. */
static inline bool cursor_take_number(struct text_cursor *in, int min_digits, int max_digits, int *value) {
    int digits = 0;
    for (*value = 0; in->at < in->end && is_digit(*in->at); in->at++) {
        if (++digits > max_digits) return false;
        *value = *value * 10 + (*in->at - '0');
    }
    return digits >= min_digits;
}

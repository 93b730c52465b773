/* A parser's place in text that has no NUL after it. */
#pragma once

#include "core/base/base.h"

struct text_cursor {
    const char *at, *end;
};

/* Steps over `byte` if it comes next. */
static inline bool cursor_take(struct text_cursor *in, char byte) {
    if (in->at == in->end || *in->at != byte) return false;
    in->at++;
    return true;
}

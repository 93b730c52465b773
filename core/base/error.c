#include "core/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void assertion_failed(const char *condition, const char *file, int line) {
    (void)fprintf(stderr, "weir: internal error at %s:%d: %s does not hold. This is a bug; the checkpoint is intact\n",
                  file, line, condition);
    abort();
}

/* Formats into a temporary first, because an argument may be the old message. */
static void fill(struct error *err, enum error_kind kind, struct pos pos, const char *tail, const char *format,
                 va_list args) {
    char text[sizeof(err->message)];
    (void)vsnprintf(text, sizeof(text), format, args);
    size_t length = strlen(text);
    if (tail && snprintf(text + length, sizeof(text) - length, ": %s", tail) < 0) text[length] = '\0';
    memcpy(err->message, text, strlen(text) + 1);
    err->kind = kind;
    err->pos = pos;
    err->remedy = (struct remedy){0};
}

bool error_set(struct error *err, enum error_kind kind, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fill(err, kind, (struct pos){0}, NULL, format, args);
    va_end(args);
    return false;
}

bool error_at(struct error *err, struct pos pos, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fill(err, ERR_CONFIG, pos, NULL, format, args);
    va_end(args);
    return false;
}

static bool is_transient(int errno_value) {
    static const int transient[] = {ENOSPC, EDQUOT, EIO, EMFILE, ENFILE, ENOMEM, EAGAIN, EBUSY, ESTALE, ETIMEDOUT};
    for (size_t i = 0; i < COUNT_OF(transient); i++)
        if (transient[i] == errno_value) return true;
    return false;
}

bool error_system(struct error *err, int errno_value, const char *format, ...) {
    char room[128];
    va_list args;
    va_start(args, format);
    fill(err, is_transient(errno_value) ? ERR_TRANSIENT : ERR_FATAL, (struct pos){0},
         strerror_r(errno_value, room, sizeof(room)), format, args);
    va_end(args);
    return false;
}

bool error_prefix(struct error *err, const char *format, ...) {
    struct remedy remedy = err->remedy;
    va_list args;
    va_start(args, format);
    fill(err, err->kind, err->pos, err->message, format, args);
    va_end(args);
    return error_remedy(err, remedy);
}

bool error_remedy(struct error *err, struct remedy remedy) {
    err->remedy = remedy;
    return false;
}

bool error_cancelled(struct error *err) { return error_set(err, ERR_CANCELLED, "stopped"); }

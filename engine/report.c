#include "engine/report.h"

#include "core/base/arena.h"

void report(struct reporter *reporter, enum report_level level, const char *format, ...) {
    AUTO_ARENA struct arena *arena = arena_new();
    va_list args;
    va_start(args, format);
    const char *message = arena_vprintf(arena, format, args);
    va_end(args);
    reporter->message(reporter, level, message);
}

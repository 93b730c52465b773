#include "engine/report.h"

#include "core/base/arena.h"

void report(struct reporter *reporter, enum report_level level, const char *format, ...) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *message = ARENA_FORMAT(arena, format);
    reporter->message(reporter, level, message);
}

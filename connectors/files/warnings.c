#include "connectors/files/warnings.h"

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/text/hex.h"

void warn_once(struct warnings *warnings, const char *format, ...) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *message = ARENA_FORMAT(arena, format);
    uint64_t hash = hash_bytes(str_of(message));
    for (size_t i = 0; i < MIN(warnings->count, COUNT_OF(warnings->hashes)); i++)
        if (warnings->hashes[i] == hash) return;
    warnings->hashes[warnings->count++ % COUNT_OF(warnings->hashes)] = hash;
    report(warnings->reporter, REPORT_WARNING, "%s '%s': %s", warnings->is_of_table ? "table" : "source",
           warnings->source_name, message);
}

bool is_left_behind(const struct connector_context *context, struct stamp stamp) {
    return context->available_now || !stamp_wait_us(stamp, US_PER_MINUTE, clock_wall_us());
}

void warn_of_temporary(struct warnings *warnings, const struct folder *folder, const char *name) {
    if (warnings->warned_of_temporary) return;
    warnings->warned_of_temporary = true;
    AUTO_FREE char *path = folder_path(folder, name);
    const char *ending = strrchr(name, '.');
    bool is_random = strspn(ending + 1, HEX_DIGITS) == strlen(ending + 1);
    warn_once(warnings,
              "%s is named like an unfinished upload, so it is not read, nor are others like "
              "it; if such files are whole, rename them or set glob: '{*,*%s}'",
              path, is_random ? ".????????" : ending);
}

void warn_of_uncommitted(struct warnings *warnings, const struct folder *folder, const char *name) {
    if (warnings->warned_of_uncommitted) return;
    warnings->warned_of_uncommitted = true;
    AUTO_FREE char *path = folder_path(folder, name);
    warn_once(warnings,
              "%s is not listed in _spark_metadata, so it is not read unless Spark commits it, "
              "nor are others like it; put files of your own in another folder",
              path);
}

void warn_of_glob(struct warnings *warnings, const struct folder *folder) {
    warn_once(warnings,
              "glob '%s' matches none of the files in %s; letter case counts, and so does an ending such as .gz",
              folder->glob, folder->root);
}

#include "connectors/files/warnings.h"

#include "core/hash.h"
#include "core/memory.h"

void warn_once(struct warnings *warnings, const char *message) {
    uint64_t hash = hash_bytes(str_of(message));
    for (size_t i = 0; i < MIN(warnings->count, COUNT_OF(warnings->given)); i++)
        if (warnings->given[i] == hash) return;
    warnings->given[warnings->count++ % COUNT_OF(warnings->given)] = hash;
    report(warnings->reporter, REPORT_WARNING, "source '%s': %s", warnings->source_name, message);
}

void warn_of_glob(struct warnings *warnings, const struct folder *folder) {
    AUTO_FREE char *message =
        mem_printf("glob '%s' matches none of the files in %s; letter case counts, and so does an ending such as .gz",
                   folder->glob, folder->root);
    warn_once(warnings, message);
}

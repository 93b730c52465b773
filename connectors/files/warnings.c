#include "connectors/files/warnings.h"

#include "core/hash.h"

void warn_once(struct warnings *warnings, const char *message) {
    uint64_t hash = hash_bytes(str_of(message));
    for (size_t i = 0; i < MIN(warnings->count, COUNT_OF(warnings->given)); i++)
        if (warnings->given[i] == hash) return;
    warnings->given[warnings->count++ % COUNT_OF(warnings->given)] = hash;
    report(warnings->reporter, REPORT_WARNING, "source '%s': %s", warnings->source_name, message);
}

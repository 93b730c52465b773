/* Warnings that each listing of a folder would repeat. */
#pragma once

#include "engine/report.h"

struct warnings {
    struct reporter *reporter;
    const char *source_name;
    uint64_t given[256]; /* Hashes of the latest. */
    size_t count;
};

void warn_once(struct warnings *warnings, const char *message);

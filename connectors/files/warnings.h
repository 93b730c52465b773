/* Warnings that each listing of a folder would repeat. */
#pragma once

#include "connectors/files/folder.h"

struct warnings {
    struct reporter *reporter;
    const char *source_name;
    uint64_t given[256]; /* Hashes of the latest. */
    size_t count;
};

void warn_once(struct warnings *warnings, const char *message);
/* The folder has files, and its glob matches none. */
void warn_of_glob(struct warnings *warnings, const struct folder *folder);

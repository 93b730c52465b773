/* Warnings that each listing of a folder would repeat. */
#pragma once

#include "connectors/files/folder.h"

struct warnings {
    struct reporter *reporter;
    const char *source_name;
    bool is_of_table;
    uint64_t hashes[256]; /* Hashes of the latest. */
    size_t count;
    bool warned_of_temporary, warned_of_uncommitted;
};

PRINTF_LIKE(2) void warn_once(struct warnings *warnings, const char *format, ...);
/* These name only the first such file. */
void warn_of_temporary(struct warnings *warnings, const struct folder *folder, const char *name);
void warn_of_uncommitted(struct warnings *warnings, const struct folder *folder, const char *name);
/* Whether a file that is skipped as unfinished deserves a warning: nothing is likely to finish it soon enough. */
bool is_left_behind(const struct connector_context *context, struct stamp stamp);
/* The folder has files, and its glob matches none. */
void warn_of_glob(struct warnings *warnings, const struct folder *folder);

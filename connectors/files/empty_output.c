#include "connectors/files/empty_output.h"

#include "core/os/fs.h"
#include "core/text/hex.h"

#include <dirent.h>

#define HASH_DIGITS 16
#define SUCCESS_NAME "_SUCCESS"

bool folder_awaits_first_output(const char *root) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *path = arena_printf(arena, "%s/.weir", root);
    DIR *committers = opendir(path);
    if (!committers) return false;
    bool has_sink = false, has_marker = false;
    for (const struct dirent *entry; (entry = readdir(committers));) {
        const char *committer = arena_printf(arena, "%s/%s", path, entry->d_name);
        const char *hash = strrchr(entry->d_name, '-'); /* A state folder may be called .weir too. */
        has_sink |= hash && strlen(hash + 1) == HASH_DIGITS && strspn(hash + 1, HEX_LOWER) == HASH_DIGITS;
        has_marker |= fs_exists(arena_printf(arena, "%s/publishing", committer)) ||
                      fs_exists(arena_printf(arena, "%s/published", committer));
    }
    closedir(committers);
    return has_sink && !has_marker;
}

int64_t folder_finished_ns(const struct folder *folder) {
    /* Under some policies, an object store denies access to a key instead of saying that it is missing. */
    struct error ignored;
    struct stamp stamp;
    bool found;
    return folder_stat(folder, SUCCESS_NAME, &stamp, &found, &ignored) && found ? stamp.modified_ns : INT64_MIN;
}

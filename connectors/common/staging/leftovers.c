#include "connectors/common/staging/leftovers.h"

#include "core/base/memory.h"
#include "core/base/str.h"
#include "core/os/fs.h"

#include <dirent.h>
#include <errno.h>

bool remove_leftovers(const char *folder, const char *prefix, const char *keep, struct error *err) {
    DIR *listing = opendir(folder);
    if (!listing) return errno == ENOENT || error_system(err, errno, "cannot list %s", folder);
    bool removed = true;
    for (const struct dirent *entry; removed && (entry = readdir(listing));) {
        if (!text_starts_with(entry->d_name, prefix) || text_starts_with(entry->d_name, keep)) continue;
        AUTO_FREE char *path = mem_printf("%s/%s", folder, entry->d_name);
        removed = fs_remove(path, err);
    }
    closedir(listing);
    return removed;
}

#include "daemon/service/owner.h"

#include "daemon/service/log.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Sets groups and variables as systemd would. A user without a passwd entry gets the folder's group. */
static bool become(uid_t user, const struct passwd *entry, gid_t folder_group) {
    gid_t group = entry ? entry->pw_gid : folder_group;
    if (entry && (setenv("HOME", entry->pw_dir, 1) != 0 || setenv("USER", entry->pw_name, 1) != 0 ||
                  setenv("LOGNAME", entry->pw_name, 1) != 0))
        return false;
    return (entry ? initgroups(entry->pw_name, group) : setgroups(0, NULL)) == 0 && setgid(group) == 0 &&
           setuid(user) == 0;
}

bool act_as_owner(const char *folder) {
    struct stat status;
    if (geteuid() != 0 || stat(folder, &status) != 0 || status.st_uid == 0) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    const struct passwd *entry = getpwuid(status.st_uid);
    const char *name = entry ? arena_strdup(arena, entry->pw_name) : arena_printf(arena, "%u", status.st_uid);
    if (become(status.st_uid, entry, status.st_gid)) {
        log_message(REPORT_INFO, NULL, "acting as user %s, who owns %s", name, folder);
        return true;
    }
    log_message(REPORT_ERROR, NULL, "cannot act as user %s, who owns %s: %s; run the command as that user", name,
                folder, strerror(errno));
    return false;
}

bool act_as_state_owner(struct pipeline_paths paths) {
    if (geteuid() != 0) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    const char *chosen = NULL;
    uid_t owner = 0;
    for (size_t i = 0; i < MAX(paths.count, 1); i++) {
        const char *folder = state_dir_of(paths, i, arena);
        struct stat status;
        if (stat(folder, &status) != 0) continue;
        if (chosen && status.st_uid != owner) {
            log_message(REPORT_ERROR, NULL,
                        "the state folders %s and %s have different owners, and root acts as the owner; run one "
                        "command for each",
                        chosen, folder);
            return false;
        }
        chosen = folder;
        owner = status.st_uid;
    }
    return !chosen || act_as_owner(chosen);
}

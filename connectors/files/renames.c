#include "connectors/files/renames.h"

#include "connectors/files/seen.h"
#include "core/base/memory.h"
#include "core/os/clock.h"

#include <inttypes.h>

/* A second link beside the first is a file of its own, as in Spark. */
static bool is_still_at(const struct folder *folder, const char *name, struct stamp stamp) {
    AUTO_FREE char *path = folder_path(folder, name);
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino == stamp.inode;
}

/*
 * The file that was read as `name` may have moved too, and not have been found yet. Its record waits under a hidden
 * name, and is otherwise forgotten like that of any file that is gone.
 */
static bool move_record_aside(struct kv kv, const char *name, struct error *err) {
    struct seen_file seen;
    bool found;
    if (!seen_get(kv, name, &seen, &found, err)) return false;
    if (!found) return true;
    AUTO_FREE char *hidden = mem_printf(".weir-moved-%" PRIu64, seen.stamp.inode);
    return seen_put(kv, hidden, seen, err);
}

/* A record is retired days after its file has gone, so a file that is less than a day old needs no search. */
static bool find_retired(struct kv kv, const char *name, struct stamp stamp, struct seen_file *seen, bool *found,
                         struct error *err) {
    *found = false;
    return stamp_wait_us(stamp, US_PER_DAY, clock_wall_us()) || seen_get_retired(kv, name, seen, found, err);
}

bool renames_may_apply(struct kv kv, const char *name, struct stamp stamp, bool *may_apply, struct error *err) {
    AUTO_BUFFER struct buffer old = {0};
    struct seen_file seen;
    return seen_find_inode(kv, stamp.inode, &old, &seen, may_apply, err) &&
           (*may_apply || find_retired(kv, name, stamp, &seen, may_apply, err));
}

/* A restored file has a new inode, and an archive may have cut its time to the second. */
static bool follow_return(struct kv kv, const char *name, int fd, struct stamp stamp, bool *returned,
                          struct error *err) {
    const int64_t second_ns = 1000 * US_PER_SECOND;
    struct seen_file seen;
    bool found;
    if (!find_retired(kv, name, stamp, &seen, &found, err)) return false;
    *returned = found && seen.stamp.modified_ns / second_ns == stamp.modified_ns / second_ns &&
                seen_unchanged(seen, fd, stamp, true);
    return !*returned || seen_put(kv, name, (struct seen_file){stamp, seen.head_hash}, err);
}

bool renames_follow(struct kv kv, const struct folder *folder, const char *name, int fd, struct stamp stamp,
                    bool *renamed, struct error *err) {
    AUTO_BUFFER struct buffer old = {0};
    struct seen_file seen;
    bool found;
    if (!seen_find_inode(kv, stamp.inode, &old, &seen, &found, err)) return false;
    const char *old_name = buffer_text(&old);
    /* A filesystem soon gives a deleted file's inode to another, so all else that is known must match too. */
    if (!found || seen.is_unread || !stamp_equal(seen.stamp, stamp) || is_still_at(folder, old_name, stamp) ||
        !seen_unchanged(seen, fd, stamp, false))
        return follow_return(kv, name, fd, stamp, renamed, err);
    *renamed = true;
    seen.gone_us = 0;
    return seen_forget(kv, old_name, err) && move_record_aside(kv, name, err) && seen_put(kv, name, seen, err);
}

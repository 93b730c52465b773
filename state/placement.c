#include "state/placement.h"

#include <errno.h>

enum placement { IN_PLACE, DISPLACED, OVERWRITTEN, WAL_DISPLACED };

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Any other failure of stat says nothing of where the file is. */
static bool is_absent(void) { return errno == ENOENT || errno == ENOTDIR; }

static enum placement placement_of(const struct checkpoint *checkpoint) {
    const struct stat *known = &checkpoint->placement.file;
    struct stat now;
    if (!checkpoint->placement.is_watched) return IN_PLACE;
    if (stat(checkpoint->path, &now) != 0) return is_absent() ? DISPLACED : IN_PLACE;
    if (!is_same_file(&now, known)) return DISPLACED;
    if (now.st_mtim.tv_sec != known->st_mtim.tv_sec || now.st_mtim.tv_nsec != known->st_mtim.tv_nsec)
        return OVERWRITTEN;
    if (stat(wal_path(checkpoint), &now) != 0) return is_absent() ? WAL_DISPLACED : IN_PLACE;
    return is_same_file(&now, &checkpoint->placement.wal) ? IN_PLACE : WAL_DISPLACED;
}

void placement_watch(struct checkpoint *checkpoint) {
    checkpoint->placement.is_watched = stat(checkpoint->path, &checkpoint->placement.file) == 0 &&
                                       stat(wal_path(checkpoint), &checkpoint->placement.wal) == 0;
}

void placement_note_write(struct checkpoint *checkpoint) {
    struct stat now;
    if (stat(checkpoint->path, &now) == 0 && is_same_file(&now, &checkpoint->placement.file))
        checkpoint->placement.file = now;
}

bool checkpoint_lost(const char *path, struct error *err) {
    error_set(err, ERR_FATAL,
              "checkpoint %s was deleted, moved or replaced while the pipeline was using it. Put it back before "
              "weir starts again, since a new checkpoint would read all input again and repeat its rows",
              path);
    return error_remedy(err, (struct remedy){.starts_over = true});
}

bool placement_check(struct checkpoint *checkpoint, struct error *err) {
    const char *path = checkpoint->path;
    switch (placement_of(checkpoint)) {
    case IN_PLACE: return true;
    case DISPLACED: checkpoint_lost(path, err); break;
    case OVERWRITTEN:
        error_set(err, ERR_FATAL,
                  "checkpoint %s was changed by another program while the pipeline was using it. If that put a backup "
                  "in its place, delete its -wal and -shm files before the pipeline starts again",
                  path);
        break;
    case WAL_DISPLACED:
        error_set(
            err, ERR_FATAL,
            "the write-ahead log %s was deleted or moved while the pipeline was using it. Its contents go into the "
            "checkpoint as that closes; keep clean-up jobs out of this folder",
            wal_path(checkpoint));
        break;
    }
    return checkpoint_abandon(checkpoint, err);
}

void placement_leave(struct checkpoint *checkpoint) {
    enum placement placement = placement_of(checkpoint);
    if (placement == IN_PLACE) return;
    (void)sqlite3_db_config(checkpoint->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (placement == OVERWRITTEN) return;
    /*
     * SQLite skips the WAL checkpoint of a file that has moved. An empty WAL also cannot damage a file that took its
     * place.
     */
    database_close_blob(checkpoint);
    (void)sqlite3_exec(checkpoint->db, "ROLLBACK", NULL, NULL, NULL);
    (void)sqlite3_wal_checkpoint_v2(checkpoint->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
}

#include "connectors/files/publishers.h"

#include "connectors/files/commit_logs.h"
#include "connectors/files/committer.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <dirent.h>
#include <sys/stat.h>

/* Sinks that never pause for as long as a look takes are not waited for beyond so many batches. */
#define MOST_BATCHES 16
#define STUCK_AFTER_US US_PER_MINUTE

/*
 * A hash of the markers of published batches. Unless it is set already, `*publishing` gets the path of one that is
 * being published, which the caller frees.
 */
static uint64_t read_place(const char *place, char **publishing) {
    uint64_t markers = 0;
    DIR *listing = opendir(place);
    if (!listing) return markers;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] == '.' || entry->d_type == DT_REG) continue;
        /* In this order, since the first is renamed to the second. */
        AUTO_FREE char *begun = mem_printf("%s/%s/" MARKER_PUBLISHING, place, entry->d_name);
        AUTO_FREE char *ended = mem_printf("%s/%s/" MARKER_PUBLISHED, place, entry->d_name);
        if (!*publishing && fs_exists(begun)) *publishing = mem_strdup(begun);
        struct stat status;
        if (stat(ended, &status) != 0) continue;
        int64_t version[] = {(int64_t)status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
        markers += hash_bytes((struct str){(const char *)version, sizeof version});
    }
    closedir(listing);
    return markers;
}

static uint64_t read_markers(const struct publishers *publishers, char **publishing) {
    uint64_t markers = 0;
    for (size_t i = 0; i < publishers->places.count; i++)
        markers += read_place(publishers->places.names[i].data, publishing);
    return markers;
}

/* For a new one, the look that is under way begins here. */
static void add_place(struct publishers *publishers, const char *path) {
    if (!publishers->places.arena) publishers->places.arena = arena_new();
    size_t known = publishers->places.count;
    if (name_index_add(&publishers->places, str_of(path)) < known) return;
    AUTO_FREE char *publishing = NULL;
    publishers->markers += read_place(path, &publishing);
    publishers->was_publishing |= publishing != NULL;
}

void publishers_note(struct publishers *publishers, const char *name) {
    if (strcmp(path_name(name), COMMITTER_FOLDER) != 0 || !folder_is_posix(publishers->folder)) return;
    AUTO_FREE char *path = folder_path(publishers->folder, name);
    add_place(publishers, path);
}

void publishers_begin_look(struct publishers *publishers) {
    if (!folder_is_posix(publishers->folder)) return;
    if (!publishers->places.count) {
        /* No walk finds the sinks of a folder of which the root is a partition. */
        AUTO_ARENA struct arena *arena = arena_new();
        const char *above = folder_with_log(publishers->folder->root, COMMITTER_FOLDER, arena);
        if (above) add_place(publishers, arena_printf(arena, "%s/" COMMITTER_FOLDER, above));
    }
    AUTO_FREE char *publishing = NULL;
    publishers->markers = read_markers(publishers, &publishing);
    publishers->was_publishing = publishing != NULL;
}

void publishers_end_look(struct publishers *publishers, struct warnings *warnings) {
    AUTO_FREE char *publishing = NULL;
    uint64_t markers = read_markers(publishers, &publishing);
    bool is_partial = publishing || publishers->was_publishing || markers != publishers->markers;
    publishers->batches += markers != publishers->ended_markers;
    publishers->ended_markers = markers;
    if (!is_partial || (publishers->batches > MOST_BATCHES && !publishing)) {
        publishers->partial_since_us = publishers->batches = 0;
        return;
    }
    if (!publishers->partial_since_us) publishers->partial_since_us = clock_steady_us();
    struct stat status;
    if (warnings && publishing && stat(publishing, &status) == 0 &&
        clock_wall_us() - status.st_mtime * US_PER_SECOND > STUCK_AFTER_US)
        warn_once(warnings,
                  "a files sink has published only a part of a batch, and the watermark waits for the rest; run the "
                  "pipeline that writes there, or if it is gone for good, delete %s",
                  publishing);
}

void publishers_close(struct publishers *publishers) {
    arena_free(publishers->places.arena);
    *publishers = (struct publishers){0};
}

/*
 * A join first writes a journal: the joined file's name and then those of its parts, each ended by a NUL. The parts are
 * deleted only while the joined file is there, so no crash loses a row, and the next start removes those held twice.
 */
#include "connectors/files/joining.h"

#include "core/base/budget.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define FILES_TO_JOIN 1000
#define SMALL_BYTES ((size_t)256 << 10)
#define MOST_JOURNAL_BYTES ((size_t)1 << 20)
/* A folder with more small files than this takes several batches. */
#define MOST_FILES (budget_share(16, 16 << 20) / 256)
#define JOURNAL "%s/.weir/joining"
#define DRAFT "%s/.weir/joined"

struct small_files {
    struct arena *arena;
    struct storage_entry *items; /* By their paths. */
    size_t count;
};

/* Other names are the user's. */
static bool is_part(void *context, const char *path, bool is_file) {
    (void)context, (void)is_file;
    int length = 0;
    (void)sscanf(path_name(path), "part-%*20[0-9]-%*16[0-9a-f].json%n", &length);
    return length && !path_name(path)[length];
}

static bool note_if_small(void *context, const struct storage_entry *entry, struct error *err) {
    (void)err;
    struct small_files *files = context;
    if ((size_t)entry->size < SMALL_BYTES && files->count < MOST_FILES)
        ARENA_PUSH(files->arena, files->items, files->count,
                   (struct storage_entry){arena_strdup(files->arena, entry->name), .modified_us = entry->modified_us});
    return true;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct storage_entry *)a)->name, ((const struct storage_entry *)b)->name);
}

bool joining_recover(const struct committer *committer, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *root = committer->root, *path = arena_printf(arena, JOURNAL, root);
    struct buffer journal = {.arena = arena};
    bool found;
    if (!storage_get(committer->storage, path, MOST_JOURNAL_BYTES, &journal, &found, err)) return false;
    if (!found) return true;
    const char *name = buffer_text(&journal), *end = name + journal.length;
    if (fs_exists(arena_printf(arena, "%s/%s", root, name))) {
        if (!fs_sync_folder(root, err)) return false;
        while ((name += strlen(name) + 1) < end) {
            if (!fs_remove(arena_printf(arena, "%s/%s", root, name), err)) return false;
            CRASH_POINT("rejects_part_removed");
        }
        if (!fs_sync_folder(root, err)) return false;
    }
    return fs_remove(arena_printf(arena, DRAFT, root), err) && fs_remove(path, err);
}

/* It is dated as its newest part, for those who delete rejects by age. */
static bool write_draft(const struct committer *committer, const char *draft, const struct storage_entry *parts,
                        struct error *err) {
    AUTO_CLOSE int fd = fs_create(draft, 0600, err);
    if (fd < 0) return false;
    AUTO_BUFFER struct buffer lines = {0};
    int64_t newest_us = 0;
    for (const struct storage_entry *part = parts; part < parts + FILES_TO_JOIN; part++) {
        bool found;
        lines.length = 0;
        if (!storage_get(committer->storage, part->name, SMALL_BYTES, &lines, &found, err)) return false;
        /* An editor may have saved it without its last line end. */
        if (lines.length && lines.data[lines.length - 1] != '\n') buffer_append_char(&lines, '\n');
        if (!fs_write(fd, lines.data, lines.length, draft, err)) return false;
        newest_us = MAX(newest_us, part->modified_us);
    }
    (void)futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {newest_us / US_PER_SECOND}});
    return fs_finish(&fd, draft, err);
}

/* The joined file has the batch number of its first part, so that names stay in the order of the rows. */
static bool join(const struct committer *committer, const struct storage_entry *parts, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *root = committer->root, *draft = arena_printf(arena, DRAFT, root), *first = path_name(parts->name);
    const char *name =
        arena_printf(arena, "%.*s-%016" PRIx64 ".json", (int)(strrchr(first, '-') - first), first, random_u64());
    struct buffer journal = {.arena = arena};
    buffer_printf(&journal, "%s%c", name, '\0');
    for (size_t i = 0; i < FILES_TO_JOIN; i++) buffer_printf(&journal, "%s%c", path_name(parts[i].name), '\0');
    if (!storage_put(committer->storage, arena_printf(arena, JOURNAL, root), buffer_str(&journal), err) ||
        !write_draft(committer, draft, parts, err))
        return false;
    CRASH_POINT("rejects_drafted");
    return fs_rename(draft, arena_printf(arena, "%s/%s", root, name), err) && joining_recover(committer, err);
}

static bool join_all(struct joining *joining, struct error *err) {
    const struct committer *committer = joining->committer;
    AUTO_ARENA struct arena *arena = arena_new();
    struct small_files files = {arena};
    struct storage_listing listing = {committer->root, .visit = note_if_small, .context = &files, .wants = is_part};
    if (!joining_recover(committer, err) || !storage_list(committer->storage, &listing, err)) return false;
    if (files.count) qsort(files.items, files.count, sizeof *files.items, compare_names);
    size_t done = 0;
    for (; files.count - done >= FILES_TO_JOIN; done += FILES_TO_JOIN)
        if (!storage_keep_going(committer->storage, err) || !join(committer, files.items + done, err)) return false;
    joining->batches_left = done ? 0 : FILES_TO_JOIN - files.count - 1;
    return true;
}

void joining_after_batch(struct joining *joining) {
    struct error err;
    if (joining->batches_left) {
        joining->batches_left--;
    } else if (!join_all(joining, &err) && err.kind != ERR_CANCELLED) {
        joining->batches_left = FILES_TO_JOIN;
        report(joining->committer->context->reporter, REPORT_WARNING,
               "could not join the small files in %s, and will try again later: %s", joining->committer->root,
               err.message);
    }
}

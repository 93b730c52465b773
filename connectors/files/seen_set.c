#include "connectors/files/seen_set.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <errno.h>

#define RECORDS_PER_STEP 512
#define LISTED_BIT UINT64_C(1)

static uint64_t fingerprint(struct str name, struct stamp stamp) {
    return MAX(2, stamp_hash(name, stamp) & ~LISTED_BIT);
}

static uint64_t *slot_of(const struct seen_set *seen_set, uint64_t print) {
    for (size_t at = print >> 1;; at++) {
        uint64_t *slot = &seen_set->slots[at & (seen_set->slot_count - 1)];
        if (*slot == 0 || (*slot & ~LISTED_BIT) == print) return slot;
    }
}

static void make_room(struct seen_set *seen_set, size_t count) {
    size_t old_count = seen_set->slot_count;
    if (count < old_count / 4 * 3) return;
    AUTO_FREE uint64_t *old = seen_set->slots;
    for (seen_set->slot_count = 64; count >= seen_set->slot_count / 4 * 3;) seen_set->slot_count *= 2;
    seen_set->slots = mem_zalloc(seen_set->slot_count * sizeof *old);
    for (size_t i = 0; i < old_count; i++)
        if (old[i]) *slot_of(seen_set, old[i] & ~LISTED_BIT) = old[i];
}

void seen_set_start(struct seen_set *seen_set, size_t expected) {
    seen_set_free(seen_set);
    make_room(seen_set, expected);
}

void seen_set_free(struct seen_set *seen_set) {
    mem_free(seen_set->slots);
    buffer_free(&seen_set->cursor);
    *seen_set = (struct seen_set){0};
}

static void add_record(void *context, struct str name, struct seen_file file) {
    struct seen_set *seen_set = context;
    seen_set->records++;
    if (file.gone_us) return; /* If it is back, its record has to change. */
    make_room(seen_set, ++seen_set->count);
    uint64_t print = fingerprint(name, file.stamp);
    *slot_of(seen_set, print) = print;
}

bool seen_set_load(struct seen_set *seen_set, struct kv kv, bool *done, struct error *err) {
    return seen_scan(kv, &seen_set->cursor, RECORDS_PER_STEP, add_record, seen_set, done, err);
}

bool seen_set_match(struct seen_set *seen_set, const char *name, struct stamp stamp) {
    uint64_t *slot = slot_of(seen_set, fingerprint(str_of(name), stamp));
    if (*slot == 0) return false;
    seen_set->matched += !(*slot & LISTED_BIT);
    *slot |= LISTED_BIT;
    return true;
}

struct candidates {
    const struct seen_set *seen_set;
    int64_t due_us; /* Files that went before this are forgotten. */
    struct seen_list *list;
};

static void add_candidate(void *context, struct str name, struct seen_file file) {
    struct candidates *candidates = context;
    if (file.gone_us > candidates->due_us ||
        (*slot_of(candidates->seen_set, fingerprint(name, file.stamp)) & LISTED_BIT))
        return;
    seen_list_add(candidates->list, name, file);
}

/* Checking each object would cost a request each, and a listing misses no object that was there when it began. */
static bool is_gone(const struct seen_set *seen_set, const struct folder *folder, const struct named_file *candidate) {
    if (!folder_is_posix(folder))
        return folder_includes(folder, candidate->name) &&
               (candidate->file.gone_us ||
                *slot_of(seen_set, fingerprint(str_of(candidate->name), candidate->file.stamp)));
    AUTO_FREE char *path = folder_path(folder, candidate->name);
    struct stat status;
    return lstat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

/* A local file may yet be restored with its time. An object always comes back with a new one. */
static bool forget(struct kv kv, const struct folder *folder, const struct named_file *gone, struct error *err) {
    if (folder->keeps_no_trace || !folder_is_posix(folder) || folder_hides(path_name(gone->name)))
        return seen_forget(kv, gone->name, err);
    return seen_retire(kv, gone->name, gone->file, err);
}

bool seen_set_prune(struct seen_set *seen_set, struct kv kv, const struct folder *folder, int64_t forget_after_us,
                    bool *wrote, bool *done, struct error *err) {
    CLEANUP(seen_list_free) struct seen_list list = {0};
    int64_t now_us = clock_wall_us();
    struct candidates candidates = {.seen_set = seen_set, .due_us = MAX(0, now_us - forget_after_us), .list = &list};
    if (!seen_scan(kv, &seen_set->cursor, RECORDS_PER_STEP, add_candidate, &candidates, done, err)) return false;
    for (size_t i = 0; i < list.count; i++) {
        struct named_file *candidate = &list.items[i];
        if (!is_gone(seen_set, folder, candidate)) continue;
        *wrote = true;
        bool forgets = candidate->file.gone_us || forget_after_us == 0;
        candidate->file.gone_us = now_us;
        if (!(forgets ? forget(kv, folder, candidate, err) : seen_put(kv, candidate->name, candidate->file, err)))
            return false;
    }
    return true;
}

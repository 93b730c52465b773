#include "connectors/files/census.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <errno.h>

#define RECORDS_PER_STEP 512
#define TICK UINT64_C(1)

static uint64_t fingerprint(struct str name, struct stamp stamp) { return MAX(2, stamp_hash(name, stamp) & ~TICK); }

static uint64_t *slot_of(const struct census *census, uint64_t print) {
    for (size_t at = print >> 1;; at++) {
        uint64_t *slot = &census->slots[at & (census->slot_count - 1)];
        if (*slot == 0 || (*slot & ~TICK) == print) return slot;
    }
}

static void make_room(struct census *census, size_t count) {
    size_t old_count = census->slot_count;
    if (count < old_count / 4 * 3) return;
    AUTO_FREE uint64_t *old = census->slots;
    for (census->slot_count = 64; count >= census->slot_count / 4 * 3;) census->slot_count *= 2;
    census->slots = mem_zalloc(census->slot_count * sizeof *old);
    for (size_t i = 0; i < old_count; i++)
        if (old[i]) *slot_of(census, old[i] & ~TICK) = old[i];
}

void census_start(struct census *census, size_t expected) {
    census_free(census);
    make_room(census, expected);
}

void census_free(struct census *census) {
    mem_free(census->slots);
    buffer_free(&census->cursor);
    *census = (struct census){0};
}

static void add_record(void *context, struct str name, struct seen_file file) {
    struct census *census = context;
    census->records++;
    if (file.gone_us) return; /* If it is back, its record has to change. */
    make_room(census, ++census->count);
    uint64_t print = fingerprint(name, file.stamp);
    *slot_of(census, print) = print;
}

bool census_load(struct census *census, struct kv kv, bool *done, struct error *err) {
    return seen_scan(kv, &census->cursor, RECORDS_PER_STEP, add_record, census, done, err);
}

bool census_tick(struct census *census, const char *name, struct stamp stamp) {
    uint64_t *slot = slot_of(census, fingerprint(str_of(name), stamp));
    if (*slot == 0) return false;
    census->ticked += !(*slot & TICK);
    *slot |= TICK;
    return true;
}

struct suspects {
    const struct census *census;
    int64_t due_us; /* Files that went before this are forgotten. */
    struct seen_pile *pile;
};

static void add_suspect(void *context, struct str name, struct seen_file file) {
    struct suspects *suspects = context;
    if (file.gone_us > suspects->due_us || (*slot_of(suspects->census, fingerprint(name, file.stamp)) & TICK)) return;
    seen_pile_add(suspects->pile, name, file);
}

/* A look at each object would be a request. A store's listing misses none that was there when it began. */
static bool is_gone(const struct census *census, const struct folder *folder, const struct named_file *suspect) {
    if (!folder_is_posix(folder))
        return folder_includes(folder, suspect->name) &&
               (suspect->file.gone_us || *slot_of(census, fingerprint(str_of(suspect->name), suspect->file.stamp)));
    AUTO_FREE char *path = folder_path(folder, suspect->name);
    struct stat status;
    return lstat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

/* A local file may yet be restored with its time. An object always comes back with a new one. */
static bool forget(struct kv kv, const struct folder *folder, const struct named_file *gone, struct error *err) {
    if (folder->keeps_no_trace || !folder_is_posix(folder) || folder_hides(path_name(gone->name)))
        return seen_forget(kv, gone->name, err);
    return seen_retire(kv, gone->name, gone->file, err);
}

bool census_prune(struct census *census, struct kv kv, const struct folder *folder, int64_t forget_after_us,
                  bool *wrote, bool *done, struct error *err) {
    CLEANUP(seen_pile_free) struct seen_pile pile = {0};
    int64_t now_us = clock_wall_us();
    struct suspects suspects = {.census = census, .due_us = MAX(0, now_us - forget_after_us), .pile = &pile};
    if (!seen_scan(kv, &census->cursor, RECORDS_PER_STEP, add_suspect, &suspects, done, err)) return false;
    for (size_t i = 0; i < pile.count; i++) {
        struct named_file *suspect = &pile.items[i];
        if (!is_gone(census, folder, suspect)) continue;
        *wrote = true;
        bool forgets = suspect->file.gone_us || forget_after_us == 0;
        suspect->file.gone_us = now_us;
        if (!(forgets ? forget(kv, folder, suspect, err) : seen_put(kv, suspect->name, suspect->file, err)))
            return false;
    }
    return true;
}

#include "connectors/files/objects.h"

#include "core/base/memory.h"
#include "core/os/fs.h"

/* U+10FFFF, which sorts after every letter. */
#define LAST_CHARACTER "\xf4\x8f\xbf\xbf"

static struct stamp stamp_of_entry(const struct storage_entry *entry) {
    const int64_t last_us = INT64_MAX / 1000;
    return (struct stamp){entry->size, MAX(-last_us, MIN(entry->modified_us, last_us)) * 1000, entry->version};
}

static bool is_visible(const char *name) { return *path_name(name) && !folder_hides(path_name(name)); }

bool objects_find(const struct folder *folder, const char *name, struct stamp *stamp, bool *found, struct error *err) {
    AUTO_FREE char *url = folder_path(folder, name);
    struct storage_entry entry;
    if (!storage_stat(folder->storage, url, &entry, found, err)) return false;
    if (*found) *stamp = stamp_of_entry(&entry);
    return true;
}

static bool visit_object(void *context, const struct storage_entry *entry, struct error *err) {
    struct object_walk *walk = context;
    struct str shut = {entry->name, folder_shut_length(walk->folder, entry->name)};
    bool is_new = !str_equal(shut, buffer_str(&walk->shut));
    walk->shut.length = 0;
    buffer_append(&walk->shut, shut.data, shut.length);
    walk->walker->unmatched += !shut.length && is_visible(entry->name) && !folder_matches(walk->folder, entry->name);
    if (!shut.length)
        return !is_visible(entry->name) || !folder_matches(walk->folder, entry->name) ||
               walker_visit(walk->walker, walk->folder, entry->name, stamp_of_entry(entry), err);
    if (!is_new) return true;
    AUTO_FREE char *path = mem_printf("%s/%.*s", walk->folder->root, (int)shut.length - 1, shut.data);
    if (!folder_hides(path_name(path))) return walk->walker->skip(walk->walker, path, 0, err);
    if (walk->walker->hidden) walk->walker->hidden(walk->walker, path + strlen(walk->folder->root) + 1);
    return true;
}

bool objects_walk_step(struct object_walk *walk, bool *done, struct error *err) {
    const char *after = walk->after.length ? buffer_text(&walk->after) : NULL;
    struct storage_listing listing = {"", after, true, visit_object, walk, &walk->cursor};
    if (!storage_list(walk->folder->storage, &listing, err)) return false;
    *done = !walk->cursor.length;
    if (*done || !walk->shut.length) return true;
    /* The page ended in a subfolder that is not read, which may have millions more. */
    AUTO_FREE char *beyond = mem_printf("%s" LAST_CHARACTER, buffer_text(&walk->shut));
    if (after && strcmp(after, beyond) >= 0) return true;
    walk->after.length = walk->cursor.length = 0;
    buffer_append_text(&walk->after, beyond);
    return true;
}

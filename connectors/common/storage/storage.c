#include "connectors/common/storage/store.h"

#include "core/base/memory.h"

#include <inttypes.h>

/* In the background, for each open store. */
#define MAX_REQUESTS 32
/* U+10FFFF, which sorts after every letter. */
#define LAST_CHARACTER "\xf4\x8f\xbf\xbf"

struct storage *storage_open(const struct storage_place *place, const struct cancel *stopping, struct error *err) {
    const struct store_type *type = place->store;
    struct arena *arena = arena_new();
    struct storage *storage = arena_zalloc(arena, type->size);
    *storage = (struct storage){type, arena, arena_strdup(arena, place->root), stopping, {MAX_REQUESTS}};
    storage_set_room(storage, (struct room){0});
    if (!type->open || type->open(storage, place->options, err)) return storage;
    error_prefix(err, "cannot open %s", place->root);
    storage_close(storage);
    return NULL;
}

struct storage *storage_open_local(bool is_private, const struct cancel *stopping) {
    struct storage *storage = storage_open(&(struct storage_place){".", &local_store}, stopping, NULL);
    storage->is_private = is_private;
    return storage;
}

void storage_set_room(struct storage *storage, struct room room) {
    storage->room = room;
    storage->unsent = overflow_new_in(storage->arena, room_part(room, 2));
}

struct room storage_room(const struct storage *storage) {
    return storage->room;
}

bool storage_keep_going(const struct storage *storage, struct error *err) {
    return !cancel_is_set(storage->stopping) || error_cancelled(err);
}

bool storage_has(const struct storage *storage, enum store_capability capability) {
    return storage->type->capabilities & capability;
}

void storage_close(struct storage *storage) {
    if (!storage) return;
    if (storage->type->close) storage->type->close(storage);
    arena_free(storage->arena);
}

const char *path_within(const char *folder, const char *path) {
    if (!text_starts_with(path, folder)) return NULL;
    const char *rest = path + strlen(folder);
    return rest == path || !*rest || rest[-1] == '/' ? rest : *rest == '/' ? rest + 1 : NULL;
}

char *storage_path(const struct storage *storage, const char *name) {
    if (*name == '/' || strstr(name, "://")) return mem_strdup(name);
    return mem_printf("%s%s%s", storage->root, *name && strcmp(storage->root, "/") != 0 ? "/" : "", name);
}

bool storage_for(struct storage *storage, size_t count, bool (*task)(void *context, size_t index, struct error *err),
                 void *context, struct error *err) {
    return background_for(&storage->requests, count, task, context, err);
}

bool storage_stat(struct storage *storage, const char *name, struct storage_entry *entry, bool *found,
                  struct error *err) {
    *found = false;
    return storage->type->stat(storage, name, entry, found, err);
}

bool storage_get(struct storage *storage, const char *name, size_t limit, struct buffer *out, bool *found,
                 struct error *err) {
    *found = false;
    return storage->type->get(storage, name, limit, out, found, err);
}

/* An object store lists whole names, so the subfolders that a listing asks about are taken from those. */
struct flat_listing {
    const struct storage_listing *listing;
    struct storage_cursor *cursor;
};

static bool visit_object(void *context, const struct storage_entry *entry, struct error *err) {
    const struct storage_listing *listing = ((struct flat_listing *)context)->listing;
    struct storage_cursor *cursor = ((struct flat_listing *)context)->cursor;
    if (cursor->skipped && text_starts_with(entry->name, cursor->skipped)) return true;
    cursor->skipped = NULL;
    AUTO_FREE char *name = mem_strdup(entry->name);
    char *slash = name + strlen(listing->folder) + (*listing->folder != '\0');
    for (; !cursor->skipped && (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (!listing_wants(listing, name, false) || !listing_enters(listing, name))
            cursor->skipped = arena_printf(cursor->arena, "%s/", name);
    }
    return cursor->skipped || !listing_wants(listing, name, true) || listing->visit(listing->context, entry, err);
}

bool storage_list_page(struct storage *storage, const struct storage_listing *listing, struct storage_cursor *cursor,
                       struct error *err) {
    if (cancel_is_set(storage->stopping)) return error_cancelled(err);
    if (storage_has(storage, STORE_FOLDERS)) return storage->type->list(storage, listing, cursor, err);
    struct storage_listing page = {listing->folder, cursor->after ? cursor->after : listing->after, listing->recursive,
                                   visit_object, &(struct flat_listing){listing, cursor}};
    if (!storage->type->list(storage, &page, cursor, err)) return false;
    if (!cursor->skipped) return true;
    /* The page ended in a skipped subfolder, which may have millions more. */
    const char *beyond = arena_printf(cursor->arena, "%s" LAST_CHARACTER, cursor->skipped);
    if (page.after && strcmp(page.after, beyond) >= 0) return true;
    cursor->after = beyond;
    cursor->state = NULL;
    return true;
}

bool storage_list(struct storage *storage, const struct storage_listing *listing, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    for (struct storage_cursor cursor = {arena}; !cursor.is_done;)
        if (!storage_list_page(storage, listing, &cursor, err)) return false;
    return true;
}

struct storage_file *storage_file_open(struct storage *storage, const char *name, int64_t size, struct error *err) {
    return storage_file_open_entry(storage, &(struct storage_entry){name, size}, err);
}

struct storage_file *storage_file_open_entry(struct storage *storage, const struct storage_entry *entry,
                                             struct error *err) {
    return storage->type->file_open(storage, entry, err);
}

enum storage_access storage_file_await(struct storage_file *file, struct error *err) {
    const struct store_type *type = file->storage->type;
    return type->file_await ? type->file_await(file, err) : STORAGE_READABLE;
}

ssize_t storage_read_up_to(struct storage_file *file, void *out, size_t length, int64_t offset, struct error *err) {
    return file->storage->type->read_at(file, out, length, offset, err);
}

bool storage_read_at(struct storage_file *file, void *out, size_t length, int64_t offset, struct error *err) {
    ssize_t got = offset < 0 ? 0 : storage_read_up_to(file, out, length, offset, err);
    return got >= 0 && ((size_t)got == length || error_set(err, ERR_DATA, "%s ends before byte %" PRId64, file->path,
                                                           saturating_add(offset, (int64_t)length)));
}

int storage_file_fd(const struct storage_file *file) { return file->fd; }

void storage_file_close(struct storage_file *file) {
    if (!file) return;
    file->storage->type->file_close(file);
    mem_free(file->path);
    mem_free(file);
}

bool storage_put(struct storage *storage, const char *name, struct str contents, struct error *err) {
    struct storage_upload *upload = storage_upload_begin(storage, name, UPLOAD_ATOMIC);
    bool saved = storage_upload_append(upload, contents, err) && storage_upload_finish(&upload, 1, err);
    storage_upload_free(upload);
    return saved;
}

bool storage_put_new(struct storage *storage, const char *name, struct str contents, bool *created, struct error *err) {
    *created = false;
    return storage->type->put_new(storage, name, contents, created, err);
}

bool storage_check_exclusive(struct storage *storage, struct error *err) {
    return !storage->type->check_exclusive || storage->type->check_exclusive(storage, err);
}

bool storage_remove(struct storage *storage, const char *name, struct error *err) {
    return storage->type->remove(storage, name, err);
}

bool storage_rename(struct storage *storage, const char *from, const char *to, struct error *err) {
    ASSERT(storage_has(storage, STORE_RENAMES));
    return storage->type->rename(storage, from, to, err);
}

bool storage_sync(struct storage *storage, const char *folder, struct error *err) {
    return !storage->type->sync || storage->type->sync(storage, folder, err);
}

bool storage_sync_one(struct storage *storage, const char *name, bool is_folder, struct error *err) {
    return !storage->type->sync_one || storage->type->sync_one(storage, name, is_folder, err);
}

struct storage_upload *storage_upload_begin(struct storage *storage, const char *name, enum upload_mode mode) {
    return storage->type->upload_begin(storage, name, mode);
}

bool storage_upload_append(struct storage_upload *upload, struct str bytes, struct error *err) {
    return upload->storage->type->upload_append(upload, bytes, err);
}

bool storage_upload_finish(struct storage_upload *const *uploads, size_t count, struct error *err) {
    return count == 0 || uploads[0]->storage->type->upload_finish(uploads, count, err);
}

void storage_upload_free(struct storage_upload *upload) {
    if (upload) upload->storage->type->upload_free(upload);
}

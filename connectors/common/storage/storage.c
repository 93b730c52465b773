#include "connectors/common/storage/store.h"

#include "core/base/memory.h"

/* In the background, for each open store. */
#define MAX_REQUESTS 32

struct storage *storage_open(const struct storage_place *place, const struct cancel *stopping, struct error *err) {
    const struct store_type *type = place->store;
    struct arena *arena = arena_new();
    struct storage *storage = arena_zalloc(arena, type->size);
    *storage = (struct storage){type, arena, arena_strdup(arena, place->root), stopping, {MAX_REQUESTS}};
    if (!type->open || type->open(storage, place->options, err)) return storage;
    error_prefix(err, "cannot open %s", place->root);
    storage_close(storage);
    return NULL;
}

void storage_close(struct storage *storage) {
    if (!storage) return;
    if (storage->type->close) storage->type->close(storage);
    arena_free(storage->arena);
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

bool storage_list(struct storage *storage, const struct storage_listing *listing, struct error *err) {
    if (listing->cursor) return storage->type->list(storage, listing, err);
    AUTO_BUFFER struct buffer cursor = {0};
    struct storage_listing page = *listing;
    page.cursor = &cursor;
    do {
        if (!storage->type->list(storage, &page, err)) return false;
    } while (cursor.length);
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

bool storage_read_at(struct storage_file *file, void *out, size_t length, int64_t offset, struct error *err) {
    return file->storage->type->read_at(file, out, length, offset, err);
}

void storage_file_close(struct storage_file *file) {
    if (file) file->storage->type->file_close(file);
}

bool storage_put(struct storage *storage, const char *name, struct str contents, struct error *err) {
    struct storage_upload *upload = storage_upload_begin(storage, name, true);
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
    return storage->type->rename(storage, from, to, err);
}

bool storage_sync(struct storage *storage, const char *folder, struct error *err) {
    return !storage->type->sync || storage->type->sync(storage, folder, err);
}

struct storage_upload *storage_upload_begin(struct storage *storage, const char *name, bool atomic) {
    return storage->type->upload_begin(storage, name, atomic);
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

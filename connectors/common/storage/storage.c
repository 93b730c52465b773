#include "connectors/common/storage/backend.h"

#include "core/base/memory.h"

/* In the background, for each open store. */
#define MAX_REQUESTS 32

void storage_init(struct storage *storage, const struct storage_backend *backend, const char *root,
                  const struct cancel *stopping) {
    static const struct cancel never;
    *storage = (struct storage){backend, mem_strdup(root), stopping ? stopping : &never, {MAX_REQUESTS}};
}

struct storage *storage_open(const struct storage_place *place, const struct cancel *stopping, struct error *err) {
    if (!place->is_local) return s3_open(place, stopping, err);
    struct storage *storage = mem_alloc(sizeof(*storage));
    storage_init(storage, &local_backend, place->root, stopping);
    return storage;
}

void storage_close(struct storage *storage) {
    if (!storage) return;
    storage->backend->close(storage);
    mem_free(storage->root);
    mem_free(storage);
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
    return storage->backend->stat(storage, name, entry, found, err);
}

bool storage_get(struct storage *storage, const char *name, size_t limit, struct buffer *out, bool *found,
                 struct error *err) {
    *found = false;
    return storage->backend->get(storage, name, limit, out, found, err);
}

bool storage_list(struct storage *storage, const struct storage_listing *listing, struct error *err) {
    return storage->backend->list(storage, listing, err);
}

struct storage_file *storage_file_open(struct storage *storage, const char *name, int64_t size, struct error *err) {
    return storage_file_open_entry(storage, &(struct storage_entry){name, size}, err);
}

struct storage_file *storage_file_open_entry(struct storage *storage, const struct storage_entry *entry,
                                             struct error *err) {
    return storage->backend->file_open(storage, entry, err);
}

enum storage_access storage_file_await(struct storage_file *file, struct error *err) {
    const struct storage_backend *backend = file->storage->backend;
    return backend->file_await ? backend->file_await(file, err) : STORAGE_READABLE;
}

bool storage_read_at(struct storage_file *file, void *out, size_t length, int64_t offset, struct error *err) {
    return file->storage->backend->read_at(file, out, length, offset, err);
}

void storage_file_close(struct storage_file *file) {
    if (file) file->storage->backend->file_close(file);
}

bool storage_put(struct storage *storage, const char *name, struct str contents, struct error *err) {
    return storage->backend->put(storage, name, contents, err);
}

bool storage_put_new(struct storage *storage, const char *name, struct str contents, bool *created, struct error *err) {
    *created = false;
    return storage->backend->put_new(storage, name, contents, created, err);
}

bool storage_check_exclusive(struct storage *storage, struct error *err) {
    return storage->backend->check_exclusive(storage, err);
}

bool storage_remove(struct storage *storage, const char *name, struct error *err) {
    return storage->backend->remove(storage, name, err);
}

struct storage_upload *storage_upload_begin(struct storage *storage, const char *name, bool atomic) {
    return storage->backend->upload_begin(storage, name, atomic);
}

bool storage_upload_append(struct storage_upload *upload, struct str bytes, struct error *err) {
    return upload->storage->backend->upload_append(upload, bytes, err);
}

bool storage_upload_finish(struct storage_upload *const *uploads, size_t count, struct error *err) {
    return count == 0 || uploads[0]->storage->backend->upload_finish(uploads, count, err);
}

void storage_upload_free(struct storage_upload *upload) {
    if (upload) upload->storage->backend->upload_free(upload);
}

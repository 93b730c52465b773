/* What each kind of store implements. Its own structs embed these first. */
#pragma once

#include "connectors/common/storage/storage.h"
#include "core/os/background.h"

struct storage {
    const struct storage_backend *backend;
    char *root;
    const struct cancel *stopping; /* Never NULL. */
    struct background_group requests;
};

struct storage_file {
    struct storage *storage;
};

struct storage_upload {
    struct storage *storage;
};

/* Each as its namesake in storage.h. */
struct storage_backend {
    void (*close)(struct storage *storage);
    bool (*stat)(struct storage *storage, const char *name, struct storage_entry *entry, bool *found,
                 struct error *err);
    bool (*get)(struct storage *storage, const char *name, size_t limit, struct buffer *out, bool *found,
                struct error *err);
    bool (*list)(struct storage *storage, const struct storage_listing *listing, struct error *err);
    struct storage_file *(*file_open)(struct storage *storage, const struct storage_entry *entry, struct error *err);
    enum storage_access (*file_await)(struct storage_file *file, struct error *err); /* NULL if opening tells. */
    bool (*read_at)(struct storage_file *file, void *out, size_t length, int64_t offset, struct error *err);
    void (*file_close)(struct storage_file *file);
    bool (*put)(struct storage *storage, const char *name, struct str contents, struct error *err);
    bool (*put_new)(struct storage *storage, const char *name, struct str contents, bool *created, struct error *err);
    bool (*check_exclusive)(struct storage *storage, struct error *err);
    bool (*remove)(struct storage *storage, const char *name, struct error *err);
    struct storage_upload *(*upload_begin)(struct storage *storage, const char *name, bool atomic);
    bool (*upload_append)(struct storage_upload *upload, struct str bytes, struct error *err);
    bool (*upload_finish)(struct storage_upload *const *uploads, size_t count, struct error *err);
    void (*upload_free)(struct storage_upload *upload);
};

extern const struct storage_backend local_backend;
struct storage *s3_open(const struct storage_place *place, const struct cancel *stopping, struct error *err);

/* For a backend's open. */
void storage_init(struct storage *storage, const struct storage_backend *backend, const char *root,
                  const struct cancel *stopping);

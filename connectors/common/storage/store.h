/* What each kind of store implements. Its own structs embed these first. */
#pragma once

#include "connectors/common/storage/queue.h"
#include "core/os/background.h"

struct storage {
    const struct store_type *type;
    struct arena *arena; /* Lasts until the close. Only `open` may allocate from it. */
    const char *root;
    const struct cancel *stopping;
    struct background_group requests;
    bool is_private;
    struct room room;
    struct overflow *unsent; /* For a store that sends uploads in parts. */
};

struct storage_file {
    struct storage *storage;
    char *path; /* Or URL. storage_file_close frees it, and then the file. */
    int fd;
};

struct storage_upload {
    struct storage *storage;
};

struct storage_range {
    const char *url;
    int64_t start, length;
    const struct cancel *cancel;
    /* The results. ranged_file.c words the error for STORAGE_GONE and STORAGE_REPLACED. */
    struct buffer bytes;
    uint64_t version; /* As in struct storage_entry; 0 if the store gave none. */
};

struct hadoop_option {
    const char *name;    /* The option in weir. */
    const char *setting; /* Its name in Hadoop, or NULL. */
    const char *note;    /* Without a setting: what to do instead, for a comment in the job. */
};

/* How `weir export spark` reaches a store. */
struct hadoop_store {
    const char *scheme, *package;
    const struct hadoop_option *options; /* Ends with {0}. An option without a row is refused. */
    /* Optional. A further setting that these options need to be "true", or NULL. */
    const char *(*implied_switch)(const struct storage_options *options);
};

struct store_type {
    size_t size; /* Of its own struct. */
    unsigned capabilities;
    const char *const *schemes;        /* How an object store's URLs start, the usual way first. Ends with NULL. */
    const struct storage_flag *flags;  /* Optional; ends with {0}. */
    const struct queue_type *queue;    /* Optional. */
    const struct hadoop_store *hadoop; /* Optional. Without it, the export refuses the store. */

    /* The `root` of struct storage_place, or NULL when the path is not a valid one of this store. No network. */
    const char *(*root_of)(const char *path, const struct storage_options *options, struct arena *arena);
    /* Optional. What is wrong with the options, or NULL. */
    const char *(*check_options)(const struct storage_options *options);
    /* Both are optional. The struct is zeroed but for its base. `close` is called after a failed `open` too. */
    bool (*open)(struct storage *storage, const struct storage_options *options, struct error *err);
    void (*close)(struct storage *storage);

    /* Each as its namesake in storage.h, but `list` is storage_list_page and `read_at` is storage_read_up_to. */
    bool (*stat)(struct storage *storage, const char *name, struct storage_entry *entry, bool *found,
                 struct error *err);
    bool (*get)(struct storage *storage, const char *name, size_t limit, struct buffer *out, bool *found,
                struct error *err);
    /* Without STORE_FOLDERS, it gives names in order, and leaves the listing's optional calls to storage.c. */
    bool (*list)(struct storage *storage, const struct storage_listing *listing, struct storage_cursor *cursor,
                 struct error *err);
    struct storage_file *(*file_open)(struct storage *storage, const struct storage_entry *entry, struct error *err);
    enum storage_access (*file_await)(struct storage_file *file, struct error *err); /* NULL if opening tells. */
    ssize_t (*read_at)(struct storage_file *file, void *out, size_t length, int64_t offset, struct error *err);
    void (*file_close)(struct storage_file *file);
    bool (*put_new)(struct storage *storage, const char *name, struct str contents, bool *created, struct error *err);
    bool (*check_exclusive)(struct storage *storage, struct error *err); /* NULL if put_new always is. */
    bool (*remove)(struct storage *storage, const char *name, struct error *err);
    bool (*rename)(struct storage *storage, const char *from, const char *to, struct error *err);   /* Optional. */
    bool (*sync)(struct storage *storage, const char *folder, struct error *err);                   /* Optional. */
    bool (*sync_one)(struct storage *storage, const char *name, bool is_folder, struct error *err); /* Optional. */
    struct storage_upload *(*upload_begin)(struct storage *storage, const char *name, enum upload_mode mode);
    bool (*upload_append)(struct storage_upload *upload, struct str bytes, struct error *err);
    bool (*upload_finish)(struct storage_upload *const *uploads, size_t count, struct error *err);
    void (*upload_free)(struct storage_upload *upload);

    /* For a store whose four file calls are those below. Fetches one range, in a background call. */
    enum storage_access (*read_range)(struct storage *storage, struct storage_range *range, struct error *err);
};

static inline bool listing_wants(const struct storage_listing *listing, const char *name, bool is_file) {
    return !listing->wants || listing->wants(listing->context, name, is_file);
}

static inline bool listing_enters(const struct storage_listing *listing, const char *name) {
    return listing->recursive && (!listing->enters || listing->enters(listing->context, name));
}

extern const struct store_type local_store;
#define STORE(name, heading, form)                                                                                     \
    extern const struct store_type name##_store;                                                                       \
    extern const struct option_def name##_option_defs[];                                                               \
    extern const char name##_doc_of_checked_options[];                                                                 \
    struct name##_options name##_options_of(const struct storage_options *options);
#include "connectors/common/storage/list.def"
#undef STORE

/*
 * Checks that `struct NAME_options` fits its room, and defines NAME_options_of, which reads it. `doc` opens the store's
 * part of the reference. A store in list.def that leaves this out does not link.
 */
#define DEFINE_STORE_OPTIONS(name, doc)                                                                                \
    _Static_assert(sizeof(struct name##_options) <= sizeof(struct store_options), "enlarge struct store_options");     \
    struct name##_options name##_options_of(const struct storage_options *options) {                                   \
        struct name##_options own;                                                                                     \
        memcpy(&own, &options->name, sizeof own);                                                                      \
        return own;                                                                                                    \
    }                                                                                                                  \
    const char name##_doc_of_checked_options[] = doc

/* The object store that has the scheme of `url`, with what follows the scheme in `*rest`; or NULL. */
const struct store_type *store_of_url(const char *url, const char **rest);

/* The file calls of any store that has `read_range`. */
struct storage_file *ranged_file_open(struct storage *storage, const struct storage_entry *entry, struct error *err);
enum storage_access ranged_file_await(struct storage_file *base, struct error *err);
ssize_t ranged_file_read_at(struct storage_file *base, void *out, size_t length, int64_t offset, struct error *err);
void ranged_file_close(struct storage_file *base);

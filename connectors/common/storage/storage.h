/*
 * A tree of files under one root: a local folder, or a prefix in an object store. A *name* is a path from the root,
 * such as "a/b.json". Any thread may call any function; calls on one file or upload come one at a time, but for
 * storage_read_at. Errors name the file. ERR_TRANSIENT means that the store's own retries were not enough.
 */
#pragma once

#include "config/options.h"
#include "core/base/buffer.h"
#include "core/os/overflow.h"
#include "core/os/wait.h"

#include <sys/types.h>

/* Room for one store's own options, whose struct only its folder knows. */
struct store_options {
    _Alignas(int64_t) char bytes[192];
};

/* An OPT_GROUP of every connector whose `path` may be in an object store. Only the path's store reads its options. */
struct storage_options {
    struct snippet path;
    const char *endpoint, *ca_file;
    int64_t request_timeout_us;
#define STORE(name, heading, form) struct store_options name;
#include "connectors/common/storage/list.def"
#undef STORE
};
extern const struct option_def storage_option_defs[];
/* For messages: the forms of the object stores' paths, joined by "or". */
extern const char *const object_store_forms;

/* An option that a command takes as a flag. */
struct storage_flag {
    const char *name, *value_name, *doc;
    size_t offset; /* Of a `const char *` in struct storage_options. */
};
/* The flags of all stores. NULL after the last. */
const struct storage_flag *storage_flag(size_t index);
/* `values` has the value of each storage_flag, or NULL. */
struct storage_options storage_options_of_flags(const char *const *values);

/* Callers ask for one of these, and never which store it is. */
enum store_capability {
    /* The root is a path of this machine, so inotify, leases, locks, links and owners apply. */
    STORE_POSIX = 1 << 0,
    /* Each call is a request that takes time and may cost money: poll seldom, read ahead, make none in `check`. */
    STORE_REMOTE = 1 << 1,
    /* A file appears whole and never grows, so there is no writer to wait for. */
    STORE_WHOLE_FILES = 1 << 2,
    /* A folder exists by itself, even when it is empty. */
    STORE_FOLDERS = 1 << 3,
    /* storage_rename works. */
    STORE_RENAMES = 1 << 4,
    /* Modification times are cut to whole seconds. */
    STORE_SECOND_TIMES = 1 << 5,
};

/* Where a tree is, and how to reach it. It holds no resource. */
struct storage_place {
    const char *root; /* An absolute folder or a URL such as "s3://bucket/prefix", without a final slash or a secret. */
    const struct store_type *store;
    unsigned capabilities;
    const struct storage_options *options;
};

/* Without network or writes. False after a diagnostic. */
bool storage_bind(struct storage_place *place, const struct storage_options *options, struct arena *arena,
                  struct diagnostics *diagnostics);
/* The same for a path on the command line, where `options` come from flags. */
bool storage_locate(struct storage_place *place, const char *path, const struct storage_options *options,
                    struct arena *arena, struct error *err);

/* What follows `folder` and its slash in `path`: "" for the folder itself, and NULL for a path outside it. */
const char *path_within(const char *folder, const char *path);

struct storage;

/* It creates nothing, and the root need not exist. `stopping` may be NULL; once it is set, waits are ERR_CANCELLED. */
struct storage *storage_open(const struct storage_place *place, const struct cancel *stopping, struct error *err);
/* For names that are paths of this machine. With `is_private`, only their owner may use the files that it makes. */
struct storage *storage_open_local(bool is_private, const struct cancel *stopping);
void storage_close(struct storage *storage);
bool storage_has(const struct storage *storage, enum store_capability capability);
/* The whole path or URL of `name`, for messages. The caller frees it. */
char *storage_path(const struct storage *storage, const char *name);
/* background_for, within the store's bound on requests at once. A task may not read a storage_file or upload. */
bool storage_for(struct storage *storage, size_t count, bool (*task)(void *context, size_t index, struct error *err),
                 void *context, struct error *err);

struct storage_entry {
    const char *name; /* A listing's lasts for the call; storage_stat gives none. */
    int64_t size, modified_us;
    uint64_t version; /* The inode, or a hash of the ETag. */
    /* With STORE_POSIX; else 0. */
    uint64_t device;
    int modified_extra_ns; /* Past `modified_us`. */
};

/* Reading. A name that is itself an absolute path, or a URL in the same store, is taken as it is. */

bool storage_stat(struct storage *storage, const char *name, struct storage_entry *entry, bool *found,
                  struct error *err);
/* Appends the whole file to `out`. One of more than `limit` bytes is an error. */
bool storage_get(struct storage *storage, const char *name, size_t limit, struct buffer *out, bool *found,
                 struct error *err);

struct storage_listing {
    const char *folder; /* "" is the root. One that is not there is empty. */
    const char *after;  /* Optional: only names that sort after this one. */
    bool recursive;
    bool (*visit)(void *context, const struct storage_entry *entry, struct error *err);
    void *context;

    /* The rest is optional. */
    /* False skips a name before it costs a system call. Unless `is_file`, the name may be a folder's. */
    bool (*wants)(void *context, const char *name, bool is_file);
    /* False skips a subfolder whole. It is asked before the subfolder is listed, and maybe more than once. */
    bool (*enters)(void *context, const char *name);
    /*
     * With STORE_POSIX: `name` cannot be read, or is a link to a folder (`errno_value` 0), which is never followed.
     * False ends the listing. Without this call, every failure ends it, except that a name is gone.
     */
    bool (*skips)(void *context, const char *name, int errno_value, struct error *err);
};
/* Visits files, hidden ones too, in no order. Their names start at the root. `visit` may use the storage. */
bool storage_list(struct storage *storage, const struct storage_listing *listing, struct error *err);

/* How far a listing has come. It starts zeroed but for `arena`, and holds resources until that arena is freed. */
struct storage_cursor {
    struct arena *arena;
    bool is_done;
    void *state;         /* The store's own. NULL starts again, from `after`. */
    const char *after;   /* When set, in place of the listing's. */
    const char *skipped; /* The skipped subfolder that the latest object was in, with its slash; or NULL. */
};
/* The next step of storage_list: one request, or some dozens of local names. Anything may change between steps. */
bool storage_list_page(struct storage *storage, const struct storage_listing *listing, struct storage_cursor *cursor,
                       struct error *err);

/*
 * A file of a known size, for reads at any offset. One that is gone or shorter is ERR_DATA, here or at a read. In an
 * object store, opening does not wait but starts to fetch: open some files ahead, and their requests overlap. With
 * STORE_POSIX, a failure to open sets errno too.
 */
struct storage_file;
/* The most that opening fetches. */
#define STORAGE_OPENING_SIZE (INT64_C(4) << 20)
struct storage_file *storage_file_open(struct storage *storage, const char *name, int64_t size, struct error *err);
/* The same for the version that a listing or storage_stat gave: an object store never reads from another. */
struct storage_file *storage_file_open_entry(struct storage *storage, const struct storage_entry *entry,
                                             struct error *err);

enum storage_access {
    STORAGE_READABLE,
    STORAGE_GONE,
    STORAGE_REPLACED,
    STORAGE_REFUSED, /* This file may not be read, though others may. */
    STORAGE_FAILED,
};
/* Waits until the file's first bytes are there. Unless it is readable, `err` says why. */
enum storage_access storage_file_await(struct storage_file *file, struct error *err);
/* Fills all of `out`, or fails. */
bool storage_read_at(struct storage_file *file, void *out, size_t length, int64_t offset, struct error *err);
/* Reads until `length` bytes or the end of the file, and returns how many; -1 on failure. */
ssize_t storage_read_up_to(struct storage_file *file, void *out, size_t length, int64_t offset, struct error *err);
/* With STORE_POSIX, the file's descriptor; else -1. */
int storage_file_fd(const struct storage_file *file);
void storage_file_close(struct storage_file *file);

/* Writing. Missing folders are made, and what a call has written is durable when it returns. */

/* Replaces a small file: a reader sees the old contents or the new. */
bool storage_put(struct storage *storage, const char *name, struct str contents, struct error *err);
/*
 * Creates a file, whole, unless there is one of that name. `*created` is also true when an attempt whose answer was
 * lost turns out to have left these very contents. After a failure the file may or may not be there.
 */
bool storage_put_new(struct storage *storage, const char *name, struct str contents, bool *created, struct error *err);
/* Fails for a store that would let storage_put_new overwrite. A writer that relies on it asks once. */
bool storage_check_exclusive(struct storage *storage, struct error *err);
/* A file that is not there is no error. Power loss may bring a local one back. */
bool storage_remove(struct storage *storage, const char *name, struct error *err);
/* Needs STORE_RENAMES. It replaces `to` in one step, which is durable after storage_sync of the folder of `to`. */
bool storage_rename(struct storage *storage, const char *from, const char *to, struct error *err);
/*
 * Makes the names in `folder`, and the folders that lead to it, durable, whoever wrote them: a writer may have died
 * before it could. The folder need not exist. An object store has nothing to do.
 */
bool storage_sync(struct storage *storage, const char *folder, struct error *err);
/* Makes only the names in one folder durable, or only the bytes of one file. A missing file is no error. */
bool storage_sync_one(struct storage *storage, const char *name, bool is_folder, struct error *err);

enum upload_mode {
    UPLOAD_NEW,    /* The name must be new, and a crash may leave a part of the file under it. */
    UPLOAD_ATOMIC, /* The file replaces the name only when it is finished. */
    /*
     * Needs STORE_RENAMES. As UPLOAD_NEW, but the file is durable only after storage_sync_one, and is never removed.
     * A storage's staged uploads share one descriptor, so calls on any of them must come one at a time.
     */
    UPLOAD_STAGED,
};

/* Before any file is used: the room of its connector. Without one, nothing overflows or spills to the disk. */
void storage_set_room(struct storage *storage, struct room room);
struct room storage_room(const struct storage *storage);
/* For a long loop over its files: fails once the token that it was opened with is set. */
bool storage_keep_going(const struct storage *storage, struct error *err);

/* A file of any size, written in order. It holds no descriptor of its own between calls. */
struct storage_upload;
struct storage_upload *storage_upload_begin(struct storage *storage, const char *name, enum upload_mode mode);
bool storage_upload_append(struct storage_upload *upload, struct str bytes, struct error *err);
/* Makes all of them durable, which costs less than one at a time. */
bool storage_upload_finish(struct storage_upload *const *uploads, size_t count, struct error *err);
/* One that was not finished is abandoned. */
void storage_upload_free(struct storage_upload *upload);

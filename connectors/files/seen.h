/*
 * The files that a source has read or skipped, one indexed row each, so that memory does not grow with their number.
 * The key is "f/" and the file's name. The value is varints: size, time, inode, head hash and, unless they are 0,
 * gone_us, is_unread and is_damaged. Later versions may append more, which this one ignores. "i/" and an inode,
 * big-endian, map to the name of the latest record with that inode. "g/" and a name keep the record of a file that is
 * long gone. All are part of the checkpoint's format.
 */
#pragma once

#include "connectors/files/stamp.h"
#include "state/kv.h"

/* The head hash covers this many bytes, or the whole of a smaller file. */
#define HEAD_SIZE (64 * 1024)

struct seen_file {
    struct stamp stamp;
    uint64_t head_hash; /* 0 when the file was not read. */
    int64_t gone_us;    /* When a listing first missed it; 0 while it is there. */
    bool is_unread;     /* It took the place of a file that was read, so under another name it is new. */
    bool is_damaged;    /* It gave no rows, so another version of it is new. */
};

bool seen_get(struct kv kv, const char *name, struct seen_file *file, bool *found, struct error *err);
bool seen_put(struct kv kv, const char *name, struct seen_file file, struct error *err);
bool seen_forget(struct kv kv, const char *name, struct error *err);
/* Like seen_forget, but seen_get_retired still finds `file`. No listing reads such records. */
bool seen_retire(struct kv kv, const char *name, struct seen_file file, struct error *err);
bool seen_get_retired(struct kv kv, const char *name, struct seen_file *file, bool *found, struct error *err);
/* Finds the name that last had the inode, and its record, which may be of another file by now. */
bool seen_find_inode(struct kv kv, uint64_t inode, struct buffer *name, struct seen_file *file, bool *found,
                     struct error *err);
/* Before any other call: indexes the inodes of a checkpoint that was written without that index. */
bool seen_migrate(struct kv kv, struct error *err);

/* Gathers records, to write them in key order: in a listing's order, each would rewrite a page. Zeroed, it is empty. */
struct seen_list {
    struct arena *arena;
    struct named_file {
        const char *name;
        struct seen_file file;
    } * items;
    size_t count;
};

void seen_list_add(struct seen_list *list, struct str name, struct seen_file file);
/* Leaves the list empty. */
bool seen_list_put(struct kv kv, struct seen_list *list, struct error *err);
void seen_list_free(struct seen_list *list);

/* Visits the next `limit` records, with a cursor as kv_scan_step's. */
typedef void seen_visitor(void *context, struct str name, struct seen_file file);
bool seen_scan(struct kv kv, struct buffer *cursor, size_t limit, seen_visitor *visit, void *context, bool *done,
               struct error *err);
/* Appends how many files there are, and the newest, for a person. */
bool seen_describe(struct kv kv, struct buffer *out, struct error *err);

/*
 * Whether the open file, whose stamp differs from the record's, still holds what was read: it was only touched, or
 * copied to another disk. `same_contents` is the caller's own evidence about the bytes past the head.
 */
bool seen_unchanged(struct seen_file file, int fd, struct stamp stamp, bool same_contents);
/* Whether the open file, which has changed, is other data than was read, and not that data with more after it. */
bool seen_is_replaced(struct seen_file file, int fd);

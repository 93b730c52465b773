/* The files that were found but are not read yet: by name, and in the order in which they are to be read. */
#pragma once

#include "connectors/files/stamp.h"

enum queue {
    QUEUE_WAITING, /* Until `due_us`. */
    QUEUE_READY,   /* Oldest first, then by name. */
    QUEUE_NONE,    /* In a batch. */
};

/* About 100 bytes with its name. */
struct found_file {
    struct found_file *next; /* In its bucket. */
    struct stamp stamp;      /* Change it only outside QUEUE_READY, which it orders. */
    int64_t due_us;          /* On the steady clock. */
    uint32_t position;       /* In its queue. */
    uint8_t queue;
    uint8_t failures; /* Attempts in a row to open or read it. */
    uint8_t checks;   /* Times that it was found open after it was `finished`. */
    bool finished;    /* Its writer was seen to close it or to rename it in. */
    bool open;        /* It was seen to be written to, and has not been closed since. */
    bool is_growing;  /* It has changed, or had a writer, since it was found. */
    bool is_blocked;  /* It is whole, but the last attempt to read it failed. */
    bool may_be_read; /* It may have been read under another name; see renames.h. */
    bool changed;     /* It was read before, under another stamp. */
    bool again;       /* The same, where changed files are read like new ones. */
    bool touched;     /* Only its attributes were seen to change. */
    char name[];
};

struct file_heap {
    struct found_file **files;
    size_t count, capacity;
};

/* Zeroed, it is empty. */
struct backlog {
    struct found_file **buckets;
    size_t bucket_count, count;
    struct file_heap queues[QUEUE_NONE];
};

void backlog_free(struct backlog *backlog);
struct found_file *backlog_find(const struct backlog *backlog, const char *name);
/* The name must be new. The file starts in no queue. */
struct found_file *backlog_add(struct backlog *backlog, const char *name);
void backlog_remove(struct backlog *backlog, struct found_file *file);
void backlog_move(struct backlog *backlog, struct found_file *file, enum queue queue);
/* Puts the file into QUEUE_WAITING until `due_us`. */
void backlog_delay(struct backlog *backlog, struct found_file *file, int64_t due_us);
/* NULL when the queue is empty. */
struct found_file *backlog_first(const struct backlog *backlog, enum queue queue);

/* The order of reading: by modification time in milliseconds, as Spark has it, then by name. */
int file_order(struct stamp a, const char *a_name, struct stamp b, const char *b_name);

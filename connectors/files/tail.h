/*
 * How far one log has been read, and what tells it from others under any name: its inode and birth time, its first
 * bytes, and the bytes before the position. The key is "t/" and a number. The value is the varints of `encode`, the
 * first bytes, and the name; then, unless the record ends there, a NUL, the varints of `compressed`, and the file. It
 * is part of the checkpoint's format.
 */
#pragma once

#include "connectors/files/stamp.h"
#include "state/kv.h"

#define TAIL_HEAD_SIZE 1024
#define TAIL_EDGE_SIZE 4096

struct position {
    int64_t offset, lines;
    int64_t read_us;           /* On the wall clock. */
    uint64_t edge_hash;        /* Of up to TAIL_EDGE_SIZE bytes before `offset`. */
    char head[TAIL_HEAD_SIZE]; /* The file's first bytes, as far as `offset`. */
};

struct tail {
    int64_t number;
    char *name, *file;       /* As in struct log. */
    struct stamp compressed; /* The same. */
    uint64_t inode;          /* 0 once that file is known to hold something else. */
    int64_t born_ns;         /* 0 where the filesystem does not tell. */
    int64_t size;            /* When it was last looked at. */
    int64_t lost_us;         /* On the wall clock: since when no file holds it; else 0. */
    bool rotated;            /* It has left the name that is written to. */
    struct position at;

    /* Not stored. */
    struct stamp checked; /* At which the file was last found to hold what was read. */
    int fd;               /* Its text, kept open in case the file goes or is costly to open; or -1. */
    int64_t
        unlisted_us; /* On the steady clock: since when it has been unchanged with only `fd` leading to it; else 0. */
    int64_t turns_missed; /* Offers in a row that had no room for it. */
    bool drained;         /* At that stamp it has no more whole lines. */
    bool found;           /* By the latest listing of the folder. */
    bool dirty;           /* The stored record is out of date. */
};

/* Zeroed, it is empty. */
struct tails {
    struct tail **items;
    size_t count;
    int64_t last_number;
};

bool tails_load(struct tails *tails, struct kv kv, struct error *err);
void tails_free(struct tails *tails);
/* At the start of its file. It is stored once something of it has been read. */
struct tail *tails_add(struct tails *tails, const char *name, const char *file);
/* Moves the last one into its place. */
bool tails_forget(struct tails *tails, size_t index, struct kv kv, struct error *err);
/* Writes the dirty ones. */
bool tails_store(struct tails *tails, struct kv kv, struct error *err);
bool tails_describe(struct kv kv, struct buffer *out, struct error *err);
void tail_rename(struct tail *tail, const char *name, const char *file);
/* Whether the process can spare another descriptor for a tail. */
bool tails_may_keep_open(void);
/* Takes over `fd`, in place of the one that it had. -1 only closes that. */
void tail_keep_open(struct tail *tail, int fd);

/* Sets the position to `offset` of the open file. False when it cannot be read that far. */
bool position_move(struct position *position, int fd, int64_t offset);
/* Whether the open file has the bytes that were read, as far as the head and the edge tell. */
bool position_holds(const struct position *position, int fd);
/* Whether the open file, which is shorter, starts as what was read did. */
bool position_starts_like(const struct position *position, int fd, int64_t size);

/* Whether the two start with the same bytes, as far as both go. */
bool positions_start_alike(const struct position *a, const struct position *b);

/* Whether all `length` bytes could be read. */
bool read_whole(int fd, void *bytes, size_t length, int64_t offset);

/*
 * Reads a fixed list of files as pieces. A large file is cut into ranges that are read in parallel with pread, and
 * small ones share a piece. A file is open only while a piece is on it, so memory and descriptors depend on the
 * number of threads alone.
 */
#pragma once

#include "connectors/files/path_columns.h"
#include "connectors/formats/format.h"

enum input_outcome {
    INPUT_READ,     /* Every record is accounted for. */
    INPUT_MOVED_ON, /* Nothing was read: it is no longer the version that was planned. */
    INPUT_FAILED,   /* Nothing was read: see `failure`. */
    INPUT_BROKEN,   /* It was read in part, and a reject says so. */
};

struct input {
    const char *path;
    struct stamp stamp;
    const char *changed; /* When set, the file gives this message as a reject, and no rows. */
    void *owner;
    /* When set, these lines of the file are decoded, and it is not opened. */
    struct str lines;
    int64_t lines_left_out; /* Between any header at their start and the rest. */

    /* Final once every piece is read. */
    _Atomic enum input_outcome outcome;
    int failure; /* An errno value. */
    uint64_t head_hash;
    atomic_bool partly_kept; /* Some of its bytes are in neither a row nor a reject. */

    int fd;
    struct stream *stream;
    struct avro_container *container; /* In place of `stream`. */
    struct parquet_reader *parquet;   /* The same. */
    _Atomic int64_t ranges_left;      /* Parquet: stretches under way, and one while more may be claimed. */
};

/* Zeroed but for `decoder` and `columns`, it is empty. */
struct reader {
    const struct decoder *decoder;
    const struct path_columns *columns;
    bool strict; /* For a table: anything but the whole of each planned version fails the batch. */
    struct arena *arena;
    struct input *inputs;
    size_t count;
    size_t next_input;
    int64_t next_offset;
};

/* Opens a file that is meant to be regular, without ever blocking. -1, with errno set, on failure. */
int input_open(const char *path, struct stamp *stamp);

/* `path` is copied. The result lasts until the next call. */
struct input *reader_add(struct reader *reader, const char *path, struct stamp stamp);
/* Forgets the list, also one that was read in part. */
void reader_clear(struct reader *reader);

/* As in struct source_type. */
enum claim reader_claim(struct reader *reader, struct piece *piece, void **work);
double reader_share_claimed(const struct reader *reader);
bool reader_read(const struct reader *reader, struct piece *piece, void *work);

/* One file of a batch, on a local disk or in an object store: opening it, its bytes, and what came of it. */
#pragma once

#include "connectors/common/formats/records/stream.h"
#include "connectors/common/storage/storage.h"
#include "connectors/files/stamp.h"

enum input_outcome {
    INPUT_READ,   /* Every record is accounted for. */
    INPUT_STALE,  /* Nothing was read: it is no longer the version that was planned. */
    INPUT_FAILED, /* Nothing was read: see `failure`. */
    INPUT_BROKEN, /* It was read in part, and a reject says so. */
};

struct input {
    const char *path;
    struct stamp stamp;
    struct storage *storage;
    bool strict;         /* For a table: anything but the whole of the planned version fails the read. */
    const char *changed; /* When set, the file gives this message as a reject, and no rows. */
    void *owner;
    bool is_replaced;       /* Beside `changed`: by other data, of which nothing was read. */
    bool may_be_empty;      /* Though it is strict. */
    bool rejects_damage;    /* Though it is strict, what cannot be decoded is rejected, as from a source. */
    struct file_ends *ends; /* For line_ends.h, or NULL. */
    struct named_columns named;
    /* When set, these lines of the file are decoded, and it is not opened. */
    struct str lines;
    int64_t lines_left_out; /* Between any header at their start and the rest. */

    /* Final once every piece is read. */
    _Atomic enum input_outcome outcome;
    int failure;   /* An errno value. */
    char *refusal; /* Beside `failure`, an object store's own reason; or NULL. */
    uint64_t head_hash;
    atomic_bool partly_kept; /* Some of its bytes are in neither a row nor a reject. */
    char *damage;            /* Why its compressed data cannot be used, or NULL; see damage.h. */
    atomic_bool is_trusted;  /* It is compressed, and its rows are handed on before its checksum is known. */
    atomic_bool is_tested;

    struct storage_file *bytes;
    struct stream *stream;
    const struct file_reader_type *file_reader;
    void *file;                  /* The file reader's, in place of `stream`. */
    _Atomic int64_t ranges_left; /* For `file`: splits under way, and one while more may be claimed. */
};

/* Opens a file that is meant to be regular, without ever blocking. -1, with errno set, on failure. */
int input_open(const char *path, struct stamp *stamp);

static inline int64_t input_size(const struct input *input) {
    return input->changed ? 0 : input->lines.length ? (int64_t)input->lines.length : input->stamp.size;
}

static inline bool input_is_open(const struct input *input) { return input->bytes; }

/*
 * Whether a read that fails must fail the batch. A local disk's error is rejected instead, because it would happen
 * again; an object is either there whole at the next attempt, or is gone or replaced from its first byte.
 */
static inline bool input_must_be_whole(const struct input *input) {
    return input->strict || storage_has(input->storage, STORE_REMOTE);
}

/*
 * input_must_be_whole for a read that failed in the middle of a file. It is also true on a network filesystem, whose
 * failures may be transient.
 */
bool input_failure_fails_batch(const struct input *input);

static inline bool input_is_of_table(const struct input *input) { return input->strict && !input->rejects_damage; }

/* Starts to fetch an object, without waiting. */
void input_fetch(struct input *input);
/* Leaves the file closed, with its outcome, when it is to be skipped. */
bool input_start(struct input *input, struct error *err);
/* As fs_read_at. */
ssize_t input_read_at(const struct input *input, void *out, size_t length, int64_t offset, struct error *err);
typedef bool (*text_taker)(void *context, struct str text, struct error *err);
/*
 * Hands the decompressed bytes of an open input to `take`, in order, and sets `damage` if they do not end well. It does
 * nothing with a file that is not compressed.
 */
bool input_decompress(struct input *input, text_taker take, void *context, struct error *err);
void input_hash_head(struct input *input);
bool input_is_unchanged(const struct input *input);
bool input_fail_as_changed(const struct input *input, struct error *err);
/* For what cannot be read of the file as a whole. A table's input fails instead, and only then is the result false. */
bool input_reject(struct piece *piece, const struct input *input, enum reject_reason reason, const char *message);
/* Call it when a range or split has been read. The last call closes the input. */
void input_leave(struct input *input);
void input_close(struct input *input);

/*
 * For a format whose files are not records of text, such as Parquet. The format cuts a file into splits, which are
 * claimed in order and decoded in parallel. The connector opens the file, and deals with one that changes or vanishes.
 */
#pragma once

#include "connectors/common/formats/decoder.h"

#include <sys/types.h>

/* A file that is not empty, as a format sees it. What this points to outlives the batch's pieces. */
struct file_input {
    const char *path;
    int64_t size, modified_us;
    uint32_t rank;               /* Orders the files of a batch. */
    bool must_be_whole;          /* It is a table's, so what cannot be read fails the read and is not rejected. */
    struct named_columns *named; /* For the format to fill in, if its `has` is set. */
    atomic_bool *partly_kept;    /* For the format to set when some bytes are in neither a row nor a reject. */

    /* Any thread may call these. */
    void *context;
    ssize_t (*read_at)(void *context, void *out, size_t length, int64_t offset, struct error *err); /* As fs_read_at. */
    /*
     * Call it between reading bytes and emitting their rows, with the error of `read_at` or NULL. False when the batch
     * must fail: the file has changed, or another attempt may mend that error. Otherwise, reject what was not read.
     */
    bool (*check)(void *context, const struct error *failure, struct error *err);
};

struct file_reader_type {
    /* Optional: false if `read_at` will not be called for a file of this size, so that no object is fetched. */
    bool (*needs_bytes)(const struct decoder *decoder, int64_t size);
    /*
     * One file at a time, in source order. An ERR_DATA rejects the whole file. `*file` may stay NULL when the file
     * calls for another schema, since the batch is then run again.
     */
    bool (*open)(const struct decoder *decoder, struct file_input input, void **file, struct error *err);
    /* One thread at a time: describes the next split in the piece's arena. CLAIM_END after the last. */
    enum claim (*claim)(void *file, struct piece *piece, void **split);
    /* Any thread: decodes a split into piece_emit and piece_reject_record. */
    bool (*read)(void *file, struct piece *piece, void *split);
    /* Once no `read` is under way. */
    void (*close)(void *file);
};

/* Accounts for unreadable bytes with a reject that holds none of them. False for a file that must be whole. */
static inline bool file_input_reject(const struct file_input *input, struct piece *piece, enum reject_reason reason,
                                     const char *message) {
    if (input->must_be_whole)
        return error_set(piece->err, ERR_DATA, "%s: %s; " WHOLE_FILE_ADVICE, input->path, message);
    *input->partly_kept = true;
    piece_reject_record(piece, &(struct origin){.file = input->path}, 0, reason, message);
    return true;
}

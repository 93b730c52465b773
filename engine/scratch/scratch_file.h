/* Records in a temporary file, for what is too large for memory and is not part of the checkpoint. */
#pragma once

#include "core/base/buffer.h"
#include "core/os/temp_file.h"
#include "core/os/wait.h"

struct scratch_place {
    const char *checkpoint_path;
    const struct cancel *stopping; /* Reading and writing fail with ERR_CANCELLED once it is set. */
};

struct piece;
struct scratch_place piece_scratch_place(struct piece *piece);

struct scratch_record {
    struct str key, value;
    uint32_t tag;
};

void scratch_record_append(struct buffer *out, struct scratch_record record);
/* Views of what scratch_record_append wrote. */
struct scratch_record scratch_record_at(const char *bytes);

/* Zeroed but for `place`, it is empty. One thread writes it, and after scratch_flush any number may read it. */
struct scratch_file {
    struct scratch_place place;
    struct temp_file written;
    int64_t size; /* With `pending`. */
    struct buffer pending;
};

bool scratch_append(struct scratch_file *file, struct scratch_record record, struct error *err);
bool scratch_flush(struct scratch_file *file, struct error *err);
/* Leaves it empty. */
void scratch_close(struct scratch_file *file);

#define SCRATCH_WINDOW_BYTES ((size_t)32 << 10)

/* Reads the records from `next` to `end`, which may be set again at any time. Free its `window` afterwards. */
struct scratch_cursor {
    const struct scratch_file *file;
    int64_t next, end;
    struct buffer window;
    int64_t window_at;

    bool has_record;
    struct scratch_record
        record; /* Of its value only the length is set, so that a large one is never read in passing. */
};

bool scratch_next(struct scratch_cursor *cursor, struct error *err);
/* `out` has room for the record's value. */
bool scratch_copy_value(const struct scratch_cursor *cursor, char *out, struct error *err);

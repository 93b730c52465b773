/*
 * A temporary file, for what is too large for memory. It has no name and is never synced, so it is gone with the
 * process. A pipeline's lie beside its checkpoint, since /tmp may be memory.
 */
#pragma once

#include "core/base/error.h"
#include "core/base/str.h"

/* Zeroed, it is closed. One thread writes at a time, while any may read what was written earlier. */
struct temp_file {
    char *name; /* For messages. NULL while it is closed. */
    int fd;     /* Its own position stays at the start. */
    int64_t size;
};

/* Creates it in the folder of the path `beside`, unless it is open. */
bool temp_file_open(struct temp_file *file, const char *beside, struct error *err);
void temp_file_close(struct temp_file *file);
/* Only the descriptor of such a file, or -1 with errno set. */
int temp_file_descriptor(const char *beside);

/* Writes `first` and then `second`. */
bool temp_file_write(struct temp_file *file, int64_t offset, struct str first, struct str second, struct error *err);
static inline bool temp_file_append(struct temp_file *file, struct str bytes, struct error *err) {
    return temp_file_write(file, file->size, bytes, STR(""), err);
}
/* Fills all of `out`, or fails. */
bool temp_file_read(const struct temp_file *file, int64_t offset, void *out, size_t length, struct error *err);

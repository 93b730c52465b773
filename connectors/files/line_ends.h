/*
 * A plain CSV or text file that is cut inside its last cell still reads well, just like one that was saved without a
 * final line break. Only the file's last version can tell them apart: it had that line break, began with the same
 * bytes, and was longer.
 */
#pragma once

#include "connectors/files/reader.h"

/* Of the files of a table's last good version that ended with a line break. Zeroed, it is empty. */
struct line_ends {
    struct file_outline *items; /* By `path_hash`. */
    size_t count, capacity;
    bool is_loaded, is_unsaved;
};

/*
 * These keep it in the checkpoint, under `key`. Only the first recall reads that, since a table may be opened again
 * while a batch commits.
 */
bool line_ends_load(struct line_ends *kept, struct kv kv, const char *key, struct arena *arena, struct error *err);
bool line_ends_save(struct line_ends *kept, struct kv kv, const char *key, struct error *err);
/* Once all of `reader` has been read. `arena` is drawn on only when there are more files than ever before. */
void line_ends_keep(struct line_ends *kept, const struct reader *reader, struct arena *arena);
/* Before `reader` is read: has its inputs note their ends, and compare them with `kept`. */
void line_ends_attach(const struct line_ends *kept, struct reader *reader);
/* For the bytes at `offset` of such an input. Fails with ERR_DATA when they show that it was cut short. */
bool line_ends_check(struct input *input, struct str bytes, int64_t offset, struct error *err);

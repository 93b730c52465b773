/*
 * Rotated logs that were compressed. Each is decompressed into a nameless file beside the checkpoint, and is then read
 * like a plain log. Its size, head and damage are remembered for as long as every listing asks for them.
 */
#pragma once

#include "connectors/files/folder.h"
#include "connectors/files/tail.h"

struct compressed_log {
    struct stamp stamp;
    bool is_known;         /* It was decompressed, so `whole` or `damage` is set. */
    struct position whole; /* The end of its text. */
    char *damage;
    uint64_t tried[2]; /* Hashes of the tails that it was last found not to hold: those named like it, and others. */
    bool is_used;
};

/* Zeroed but for its first two members, it is empty. */
struct compressed_logs {
    const struct folder *folder;
    const struct cancel *stopping;
    struct compressed_log **items;
    size_t count;
    int failure; /* Why decompression last failed, such as a full disk. None is tried before `retry_us`. */
    int64_t retry_us;
};

/* It lasts until compressed_logs_prune has been called twice without it. */
struct compressed_log *compressed_log_of(struct compressed_logs *logs, struct stamp stamp);
void compressed_logs_prune(struct compressed_logs *logs);
void compressed_logs_free(struct compressed_logs *logs);

/* Opens the text, and fills `facts`. Else -1 and errno: ENOENT if the file has changed, EBADMSG if it is damaged. */
int compressed_log_open(struct compressed_logs *logs, const char *path, struct compressed_log *facts);
/* Sets `*start` to the first bytes of the text, or to none, which is much cheaper. */
void compressed_log_peek(const struct compressed_logs *logs, const char *path, struct stamp stamp,
                         struct position *start);

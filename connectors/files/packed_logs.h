/*
 * Rotated logs that were compressed. One is unpacked into a file without a name, beside the checkpoint, and is then
 * read like any other. What that showed is remembered for as long as each look asks for it.
 */
#pragma once

#include "connectors/files/folder.h"
#include "connectors/files/tail.h"

struct packed_facts {
    struct stamp stamp;
    bool is_known;         /* It was unpacked, so `whole` or `damage` is set. */
    struct position whole; /* The end of its text. */
    char *damage;
    uint64_t tried[2]; /* Hashes of the tails that it was last found not to hold: those named like it, and others. */
    bool is_used;
};

/* Zeroed but for its first two members, it is empty. */
struct packed_logs {
    const struct folder *folder;
    const struct cancel *stopping;
    struct packed_facts **items;
    size_t count;
    int failure; /* Why the last one could not be unpacked, such as a full disk. None is before `retry_us`. */
    int64_t retry_us;
};

/* It lasts until packed_logs_prune has been called twice without it. */
struct packed_facts *packed_facts_of(struct packed_logs *logs, struct stamp stamp);
void packed_logs_prune(struct packed_logs *logs);
void packed_logs_free(struct packed_logs *logs);

/* Opens the text, and fills `facts`. Else -1 and errno: ENOENT if the file has changed, EBADMSG if it is damaged. */
int packed_log_open(struct packed_logs *logs, const char *path, struct packed_facts *facts);
/* Sets `*start` to the first bytes of the text, or to none, which is much cheaper. */
void packed_log_peek(const struct packed_logs *logs, const char *path, struct stamp stamp, struct position *start);

/*
 * Reads a fixed list of files as pieces. A large file is cut into ranges that are read in parallel, and small ones
 * share a piece. A local file is open only while a piece is on it, so memory and descriptors depend on the number of
 * threads alone. Objects are fetched a bounded way ahead.
 */
#pragma once

#include "connectors/files/input.h"
#include "connectors/files/path_columns.h"

/* Zeroed but for its first six members, it is empty. */
struct reader {
    struct decoder *decoder;
    struct path_columns *columns;
    struct storage *storage; /* As in struct input. */
    bool strict;             /* As in struct input. */
    bool trusts;             /* A batch that fails is read again, so compressed files need no test; see damage.h. */
    const struct cancel *stopping;
    struct arena *arena;
    struct input *inputs;
    size_t count;
    size_t next_input;
    int64_t next_offset;
    int64_t range_size; /* Fixed at the first claim. The head hash is taken from a file's first range. */
};

/* Opens the decoder too. The caller keeps `storage` open for as long as the reader has inputs. */
void reader_open(struct reader *reader, struct storage *storage, const struct connector_context *context,
                 const bool *needed);
/* `path` is copied. The result lasts until the next call. */
struct input *reader_add(struct reader *reader, const char *path, struct stamp stamp);
/* Forgets the list, also one that was read in part. */
void reader_clear(struct reader *reader);

/* As in struct source_type. */
enum claim reader_claim(struct reader *reader, struct piece *piece, void **work);
double reader_share_claimed(const struct reader *reader);
bool reader_read(const struct reader *reader, struct piece *piece, void *work);

/* False when the format can read the file without opening it. */
bool reader_needs_bytes(const struct reader *reader, const struct input *input);

/* reader_claim and reader_read for a format with `records`, and for one with a `file_reader`. */
enum claim ranges_claim(struct reader *reader, struct piece *piece, void **work);
bool ranges_read(const struct reader *reader, struct piece *piece, const void *work);
enum claim splits_claim(struct reader *reader, struct piece *piece, void **result);
bool splits_read(const struct reader *reader, struct piece *piece, const void *claimed);

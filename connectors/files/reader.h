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
    const struct decoder *decoder;
    const struct path_columns *columns;
    struct storage *storage; /* As in struct input. */
    bool strict;             /* The same. */
    bool trusts;             /* A batch that fails is read again, so compressed files need no test; see damage.h. */
    const struct cancel *stopping;
    struct arena *arena;
    struct input *inputs;
    size_t count;
    size_t next_input;
    int64_t next_offset;
};

/* `path` is copied. The result lasts until the next call. */
struct input *reader_add(struct reader *reader, const char *path, struct stamp stamp);
/* Forgets the list, also one that was read in part. */
void reader_clear(struct reader *reader);

/* As in struct source_type. */
enum claim reader_claim(struct reader *reader, struct piece *piece, void **work);
double reader_share_claimed(const struct reader *reader);
bool reader_read(const struct reader *reader, struct piece *piece, void *work);

/* reader_claim and reader_read for one family of formats. */
struct format_reader {
    enum claim (*claim)(struct reader *reader, struct piece *piece, void **work);
    bool (*read)(const struct reader *reader, struct piece *piece, void *work);
};
extern const struct format_reader text_file_reader, avro_file_reader, parquet_file_reader;

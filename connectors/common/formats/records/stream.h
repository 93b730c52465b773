/* Reads a file in a format that has `records`. A *stream* here is one file being decoded, not a pipeline's stream. */
#pragma once

#include "connectors/common/formats/decoder.h"

/* A file is fed to its stream in consecutive ranges. Any length works, 0 too; this one is fastest. */
static inline size_t stream_range_size(void) { return budget_share(256, (size_t)256 << 10); }

enum range_end {
    RANGE_MORE,   /* Another range follows. */
    RANGE_LAST,   /* The file ends here. */
    RANGE_BROKEN, /* The rest cannot be read: an unfinished record is rejected, and later ranges are ignored. */
};

struct range {
    uint32_t index; /* From 0 in each file. Every index must be fed, in a piece no earlier than the one before it. */
    char *bytes;    /* From stream_range_buffer. The reader may write into it, and rows are views of it. */
    size_t length;  /* At most what was asked of stream_range_buffer. */
    enum range_end end;
};

/* What one file's ranges hand to each other: an unfinished record, the line number and any header. */
struct stream;

/* `file` names it in origins; it is not copied, and must outlive the pieces. */
struct stream *stream_new(const struct decoder *decoder, const char *file);
/*
 * Before the first range, for a growing file that is read in excerpts: the ranges are text, and `lines_left_out` lines
 * of the file are missing before their first record.
 */
void stream_resume(struct stream *stream, int64_t lines_left_out);
/*
 * Before the first range, for a table's file: stream_read fails with ERR_DATA, and does not reject, when the file is
 * cut short, unreadable as a whole, without its header or, unless it `may_be_empty`, without any text. It fills in
 * `named`.
 */
void stream_require_whole(struct stream *stream, bool may_be_empty, struct named_columns *named);
/* False when a reject has kept only the start of a record or of the file. */
bool stream_kept_all(const struct stream *stream);
/* Call it once no stream_read is under way. Rows that were emitted stay valid. */
void stream_free(struct stream *stream);
/* Room for `length` bytes of a range, with the margins that the reader needs. */
char *stream_range_buffer(struct arena *arena, size_t length);
/*
 * Decodes the records that end in this range into piece_emit and piece_reject_record. Ranges of one file may be read
 * in parallel. Bad input is rejected. False means that piece_await or piece_emit failed, that a converter could not
 * be loaded, or that a file which must be whole is not.
 */
bool stream_read(struct stream *stream, struct piece *piece, struct range range);

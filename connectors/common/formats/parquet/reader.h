/*
 * Reads a Parquet file in stretches: ranges of up to BATCH_ROWS rows in one row group, which are claimed in order and
 * decoded in parallel. Each column of a row group holds one page and its dictionary, and admits stretches in order, so
 * one stretch can be in column 3 while the next is in column 2. Columns for which memory is short are spilled
 * (spill.h).
 *
 * Everywhere here ERR_DATA means that the file is at fault; the message does not name the file.
 */
#pragma once

#include "core/time/time_zone.h"
#include "engine/piece.h"

/* Where a file's bytes come from. Any thread may call `read`, which fills all of `out` or fails. */
struct parquet_input {
    bool (*read)(void *context, void *out, size_t length, int64_t offset, struct error *err);
    void *context;
    int64_t size;
    const char *name;             /* For origins. It must outlive the batches. */
    const struct time_zone *zone; /* For a file in Spark's legacy calendar that names none. */
    const char *spill_beside;     /* The checkpoint. Outside a pipeline it is NULL, and nothing is spilled. */
    bool keeps_statistics;        /* Of the column chunks, for thinning.h and row_span.h. */
};

struct parquet_reader;

/* Reads the footer. NULL on failure. */
struct parquet_reader *parquet_open(struct parquet_input input, struct error *err);
/* Once no decode is under way. Batches stay valid. */
void parquet_close(struct parquet_reader *reader);
/* The file's columns as weir's types, in `arena`. NULL when weir has no type for one. */
const struct type *parquet_schema(const struct parquet_reader *reader, struct arena *arena, struct error *err);
/* The type of a field of a STRUCT column, without the fields that weir has no type for. NULL when nothing is left. */
const struct type *parquet_field_type(const struct parquet_reader *reader, const char *column, const char *field,
                                      struct arena *arena);
int64_t parquet_row_count(const struct parquet_reader *reader);
/* From now on a column or field that has a field id is named by it, in digits. False when no column has one. */
bool parquet_name_by_id(struct parquet_reader *reader);

/*
 * Once, before the first claim: batches get `schema`, with its columns i for which needed[i] is set; NULL means all.
 * Columns and fields match by name, and one that the file lacks is null. Fails when a type cannot be converted.
 */
bool parquet_select(struct parquet_reader *reader, const struct type *schema, const bool *needed, struct error *err);

/* Before the first claim, if rows are converted further: to `row`, in which items take `growth` times the room. */
void parquet_expect_conversion(struct parquet_reader *reader, const struct type *row, size_t growth);

struct parquet_row_range {
    struct group_cursor *group;
    uint32_t ticket;
    uint32_t rows;
    int64_t first_row;  /* In the file, from 0. */
    uint32_t rows_left; /* After parquet_decode_part: the rows of the stretch that follow these. */
    bool is_part;
};

/* One thread at a time. False after the last. Each must be decoded, in a piece no earlier than the one before it. */
bool parquet_claim(struct parquet_reader *reader, struct parquet_row_range *stretch);
/* Later claims leave out the row groups that end before `row`. No decode may be under way. */
void parquet_skip_groups(struct parquet_reader *reader, int64_t row);
/* For one thread that decodes all stretches: the next claim starts at `row`, if that is later. */
bool parquet_skip_to(struct parquet_reader *reader, int64_t row, struct error *err);

struct parquet_rows {
    struct batch *batch;   /* Slot i is row first_row + i. NULL when an earlier stretch has reported the damage. */
    const char **failures; /* For each slot that is not selected, why. NULL when all are. */
    bool lacks_last;       /* The last row has failed as too large, and its slot holds nothing of it. */
};

/*
 * Decodes into `arena`. `piece` may be NULL when one thread decodes all stretches in order. Damage costs the rest of
 * the row group, as the error says; later groups can still be read.
 *
 * A footer does not show that rows are large, as with long strings from a dictionary or one long list. So of a stretch
 * that is too large for a batch it decodes only the first part, and narrows `stretch` to that. A row that is too large
 * alone gets a failure.
 */
bool parquet_decode_part(struct parquet_reader *reader, struct parquet_row_range *stretch, struct arena *arena,
                         struct piece *piece, struct parquet_rows *rows, struct error *err);
/* Moves on to the rest of the stretch, which must be decoded next. False when there is none. */
static inline bool parquet_next_part(struct parquet_row_range *stretch) {
    stretch->first_row += stretch->rows;
    stretch->rows = stretch->rows_left;
    stretch->rows_left = 0;
    return stretch->rows > 0;
}

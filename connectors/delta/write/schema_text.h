/* Checks rows' columns against a table's, and writes the schema JSON that holds both. */
#pragma once

#include "connectors/delta/write/widening.h"

/* A table with column mapping takes more names. */
bool delta_takes_name(const char *name, bool is_mapped);
/* Whether any Delta table can hold a column: its types and its names. ERR_CONFIG. */
bool delta_check_field(struct field field, struct error *err);

#define DELTA_NO_COLUMNS "{\"type\":\"struct\",\"fields\":[]}"
/* The schema JSON of a table without column mapping, in which everything may be null. */
const char *delta_schema_text(const struct type *type, struct arena *arena);

/* Columns that are to go into a table. */
struct delta_incoming {
    const struct type *type;
    bool is_written; /* They are those of the table as a staged batch saw it, with their physical names and ids. */
    bool may_add;
    bool widens;      /* They replace all of the table's rows, so its columns take their types where those are wider. */
    int64_t known_id; /* With `is_written`: the fields up to this id were the table's, so a missing one was dropped. */
};

struct schema_change {
    const char *text;                 /* The table's schema JSON. */
    const struct lake_schema *schema; /* Parsed from it. */
    struct delta_widening widening;
    struct buffer *summary; /* Gets what has changed, in words: "added 'a', widened 'b' to BIGINT". */
    int64_t last_id;        /* With column mapping, the highest id that a field has ever had. */
};

/*
 * Gives `text` the columns and fields that it lacks, and raises `last_id`. The text stays the same pointer when nothing
 * changes, and otherwise keeps all else, comments too. False, with an ERR_FATAL, when the columns do not fit.
 */
bool delta_schema_extend(struct schema_change *change, const struct delta_incoming *incoming, struct arena *arena,
                         struct error *err);

/* The schema JSON in which each column that `draws` marks has used the identity numbers below `next`. */
const char *delta_schema_with_identities(const char *text, const struct lake_schema *schema, const bool *draws,
                                         int64_t next, struct arena *arena);

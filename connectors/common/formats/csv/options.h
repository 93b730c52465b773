/* The options of CSV, and what they bind to. */
#pragma once

#include "connectors/common/formats/decoder.h"
#include "connectors/common/formats/inference/drift.h"

struct csv_options {
    bool header;
    const char *delimiter, *quote, *escape, *decimal_mark;
};

struct csv_read_options {
    struct read_options base;
    struct csv_options dialect;
    int64_t skip_rows;
    const struct node *null_values;
    bool multi_line, pad_short_rows;
};

struct csv_write_options {
    struct csv_options dialect;
    bool escape_formulas;
};
extern const struct option_def csv_read_option_defs[], csv_write_option_defs[];

/* How a CSV file marks its cells. It is passed by value for each record, so keep it to two words. */
struct csv_dialect {
    const char *delimiter_rest; /* What follows `delimiter` in one of several bytes, else NULL. */
    char delimiter;
    char quote;  /* 0 when no cell is quoted. */
    char escape; /* Makes the next character plain. It is `quote` where quotes are doubled, or there is neither. */
    char decimal_mark;
    bool spaced;     /* A space after a delimiter belongs to the delimiter. */
    bool quotes_all; /* Every cell is in quotes, so `""` is the only way to write null. */
    bool one_line;   /* No cell holds a line break. */
};

/* `node` is as in struct read_options. False after a diagnostic. */
bool csv_dialect_bind(const struct connector_binding *binding, const struct node *node,
                      const struct csv_options *options, enum framing framing, struct csv_dialect *dialect);

/* What holds for all of a source's files. */
struct csv_rules {
    struct csv_dialect dialect;
    bool has_header, detects_delimiter, detects_title, detects_decimal_mark, detects_nulls, detects_quoting;
    bool doubts_header; /* `header` is not set, so a first row may turn out to be data. */
    bool doubts_quotes; /* `multi_line` is not set, so a cell with line breaks may turn out to be rows. */
    bool pads_short_rows;
    int64_t skip_rows;
    struct str *null_values;
    size_t null_value_count;
    struct csv_inferred *inferred;
};

static inline bool decoder_is_inferred(const struct decoder *decoder) {
    return decoder->drift && decoder->drift->inferred;
}
static inline bool decoder_is_sampling(const struct decoder *decoder) {
    return decoder->drift && decoder->drift->sampling;
}
static inline const struct csv_rules *csv_rules_of(const struct decoder *decoder) { return decoder->state; }

/* Takes its own part off binding->inferred_schema. False after a diagnostic. */
bool csv_rules_bind(struct connector_binding *binding, const struct csv_read_options *options, enum framing framing,
                    struct csv_rules *rules);

#define CELL_UNUSED (-1)

enum mark_doubt {
    MARK_SURE,
    MARK_UNPROVEN,     /* `1.250` has two meanings. */
    MARK_CONTRADICTED, /* The file has another decimal mark than its source. */
};

/* How the cells of one file's CSV records stand. */
struct csv_layout {
    struct csv_dialect dialect;
    size_t cell_count;
    size_t named_count;       /* A record may lack the cells after these. */
    const int *fields;        /* For each cell, its field in decoder->needed, or CELL_UNUSED. */
    const char *const *names; /* For each cell, its column's. NULL without a header. */
    enum mark_doubt mark_doubt;
};

/* Cells in the schema's order. */
struct csv_layout csv_layout_of_schema(const struct decoder *decoder, struct arena *arena);

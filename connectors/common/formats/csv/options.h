/* The options of reading CSV, and what they bind to. */
#pragma once

#include "connectors/common/formats/options.h"

struct csv_read_options {
    struct csv_options dialect;
    int64_t skip_rows;
    const struct node *null_values;
    bool multi_line, pad_short_rows;
};
extern const struct option_def csv_read_option_defs[];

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
    struct csv_headers *headers; /* Of the sample. */
};

/* Takes its own part off binding->learned. False after a diagnostic. */
bool csv_rules_bind(struct connector_binding *binding, const struct csv_read_options *options, enum framing framing,
                    struct csv_rules *rules);
/* For another format: diagnoses each of these options that is given. True if none is. */
bool csv_refuse_options(const struct connector_binding *binding, enum format_id format);

struct decoder;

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

/* What binding a decoder and binding an encoder have in common. */
#pragma once

#include "engine/connector.h"

enum format_id { FORMAT_JSON, FORMAT_CSV, FORMAT_TEXT, FORMAT_AVRO, FORMAT_PARQUET };

/* As users and `struct origin` spell it. */
const char *format_name(enum format_id format);

struct csv_options {
    bool header;
    const char *delimiter, *quote, *escape, *decimal_mark;
};

enum framing {
    FRAMING_STREAM,   /* Files: records follow one another. */
    FRAMING_EXCERPTS, /* The same, read as it grows: a header, then some of the records. */
    FRAMING_MESSAGES, /* Each record comes alone, so CSV has no header and its cells are in the schema's order. */
};

extern const char *const format_names[];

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

/* Diagnoses each of `names`, which ends with NULL, that the user gave: it belongs to `owner`, not to `format`. */
bool refuse_foreign_options(const struct connector_binding *binding, const char *const *names, const char *owner,
                            enum format_id format);
/* Also refuses `header` for messages. False after a diagnostic. */
bool csv_dialect_bind(const struct connector_binding *binding, const struct csv_options *options, enum framing framing,
                      struct csv_dialect *dialect);

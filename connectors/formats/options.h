/* What binding a decoder and binding an encoder have in common. */
#pragma once

#include "connectors/formats/format.h"

extern const char *const format_names[];

/* How a CSV file marks its cells. Each is one ASCII character. */
struct csv_dialect {
    char delimiter;
    char quote;  /* 0 when no cell is quoted. */
    char escape; /* Inside quotes, makes the next quote or escape plain. */
    char decimal_mark;
    bool spaced;     /* A space after a delimiter belongs to the delimiter. */
    bool quotes_all; /* Every cell is in quotes, so `""` is the only way to write null. */
};

/* Diagnoses each of `names`, which ends with NULL, that the user gave: it belongs to `owner`, not to `format`. */
bool refuse_foreign_options(const struct connector_binding *binding, const char *const *names, const char *owner,
                            enum format_id format);
/* Also refuses `header` for messages. False after a diagnostic. */
bool csv_dialect_bind(const struct connector_binding *binding, const struct csv_options *options, enum framing framing,
                      struct csv_dialect *dialect);

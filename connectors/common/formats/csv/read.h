/* The cells of CSV records, into columns. */
#pragma once

#include "connectors/common/formats/csv/cells.h"

/* Fills the children of `rows`, a STRUCT of decoder->needed. The rest is as in struct record_set. */
void decode_csv(const struct decoder *decoder, const struct csv_layout *layout, struct arena *arena,
                const struct str *records, uint32_t count, struct column *rows, const char **failures);

/* Whether the cell is `NA` or the like, and so null in a column that is no STRING. */
bool csv_spells_null(const struct decoder *decoder, struct str text);
/* Converts a cell that is not null, by its column's `rules`. False when it does not fit. */
bool csv_store_cell(const struct decoder *decoder, const struct csv_layout *layout, struct arena *arena,
                    const struct value_rules *rules, struct str text, struct column *column, uint32_t row);

const char *stray_quote_message(struct csv_dialect dialect, struct arena *arena);

/* As record_format.decode, for a decoder with `drift`. */
bool drift_decode_csv(struct record_set *set, const struct csv_layout *file_layout);

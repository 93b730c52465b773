/* Whether a CSV file writes decimal commas, as spreadsheets do in much of the world. */
#pragma once

#include "connectors/common/formats/csv/inferred.h"
#include "connectors/common/formats/decoder.h"
#include "connectors/common/formats/records/framing.h"

/*
 * Sets the layout's decimal mark and its doubt, from what the source has inferred and from the first records of
 * `window`. What those newly show goes to `conventions`. False when that takes more bytes.
 */
bool decimal_mark_detect(const struct decoder *decoder, struct window window, struct arena *arena,
                         struct csv_layout *layout, struct csv_conventions *conventions);
/* Whether the cell is a number that this file's decimal mark is too doubtful to read. */
bool decimal_mark_forbids(const struct csv_layout *layout, struct str text);
/* For a cell that did not fit a column of numbers: the advice if a detected mark is to blame, else NULL. */
const char *decimal_mark_advice(const struct decoder *decoder, const struct csv_layout *layout, struct str text);

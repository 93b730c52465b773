/*
 * Keeps a file without a header from adding its first row to the inferred schema. A row of words cannot be told from a
 * header by itself, so the sample's headers are compared. A header that shares no name with the commonest one, and
 * names no hinted column, adds no columns, and its file is later rejected.
 */
#pragma once

#include "connectors/common/formats/csv/inferred.h"

/* Any thread may call it, once or more for each file of the sample that has a good record. */
void csv_note_header(const struct decoder *decoder, const struct csv_layout *layout, struct input_origin origin);
void csv_drop_unrelated_headers(const struct decoder *decoder);

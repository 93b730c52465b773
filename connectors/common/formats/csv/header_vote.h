/*
 * A first row of mere text shows nothing by itself, but the sample's files must share a name. The header that most of
 * them have leads, and the columns of one that shares no name with it are dropped, so that its file will be rejected.
 */
#pragma once

#include "connectors/common/formats/csv/options.h"

struct csv_headers *csv_headers_new(struct arena *arena);
/* Any thread may call it, once or more for each file of the sample that has a good record. */
void csv_note_header(const struct decoder *decoder, const struct csv_layout *layout, struct input_origin origin);
void csv_drop_unrelated_headers(const struct decoder *decoder);
void csv_forget_headers(const struct decoder *decoder);

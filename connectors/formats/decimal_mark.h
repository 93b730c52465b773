/* Whether a CSV file writes decimal commas, as spreadsheets do in much of the world. */
#pragma once

#include "connectors/formats/decoder.h"
#include "connectors/formats/framing.h"

/*
 * Makes the layout's decimal mark a comma if the first records of `window` have a number that only a decimal comma
 * explains, and none that only a point does. False when that takes more bytes.
 */
bool decimal_mark_detect(const struct decoder *decoder, struct window window, struct arena *arena,
                         struct csv_layout *layout);

/* CSV messages have their cells in the schema's order, unless a first row above others names the columns. */
#pragma once

#include "connectors/common/formats/records/record_format.h"

/* As in struct record_format. */
struct str csv_trim_message(struct str message);
const char *csv_frame_message(struct message_framer *framer, struct str text);

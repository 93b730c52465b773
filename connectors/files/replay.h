/* The `files` source's part in `weir replay` and `weir test`. */
#pragma once

#include "connectors/files/reader.h"

/* Makes the items the reader's list.  */
bool reader_add_replay(struct reader *reader, const struct replay_item *items, size_t count, struct error *err);

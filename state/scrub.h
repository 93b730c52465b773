/* Removes deleted data, such as a secret, from the file. SQLite otherwise leaves its bytes in free pages. */
#pragma once

#include "state/checkpoint.h"

bool checkpoint_is_writable(const struct checkpoint *checkpoint);
/*
 * Commits what is pending, and writes the file and its WAL anew without those bytes. That takes room for two more
 * copies. Without that room, or beside a reader, `*done` is false, `err` says why, and the checkpoint stays usable.
 */
bool checkpoint_scrub(struct checkpoint *checkpoint, bool *done, struct error *err);

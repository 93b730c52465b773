/*
 * Whether a checkpoint's files are still the ones at its path. SQLite goes on writing to a file that was deleted or
 * moved, and a batch that committed there would be published again after a restart. Private to state/.
 */
#pragma once

#include "state/database.h"

/* For a writer that has opened its file and its WAL. */
void placement_watch(struct checkpoint *checkpoint);
/* After a WAL checkpoint, which is the only time that a writer changes the main file. */
void placement_note_write(struct checkpoint *checkpoint);
/* Before a write becomes durable. A failure abandons the checkpoint. */
bool placement_check(struct checkpoint *checkpoint, struct error *err);
/*
 * Call it before closing. A file that was moved gets the WAL's pages, so that it is whole without the WAL. A file that
 * another program overwrote does not.
 */
void placement_leave(struct checkpoint *checkpoint);

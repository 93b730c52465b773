/*
 * Finds, for each log that is followed, the file that now holds it. Rotation by rename keeps the inode. Copying and
 * compressing do not, so a new file takes over a position when it holds the bytes that were read. A log that has left
 * every listed folder is read on through a descriptor that was kept. All of this must hold up while rotation is at
 * work.
 */
#pragma once

#include "connectors/files/log_listing.h"

/* Gives the listed logs their tails, making new ones as needed, and puts them in order, oldest first. */
void logs_match(struct log_listing *listing);
/* Whether the two may be files of one log, by their names. */
bool logs_are_related(const struct log *older, const struct log *newer);

/* Moves a file into an archive, on any filesystem, without ever replacing one. */
#pragma once

#include "core/base/error.h"

/*
 * Moves `from` to `to`, or, when that is taken, to `to` with the first free ending of ".1", ".2"... It may be done
 * again after a crash. The move is durable once both folders are synced.
 */
bool archive_move(const char *from, const char *to, struct error *err);

/* A look at a table in a local folder, for commands that use no network. */
#pragma once

#include "connectors/delta/snapshot.h"

/* `snapshot` is NULL when the table is remote, or cannot be read now. */
struct delta_peek {
    struct storage *storage;
    struct delta_snapshot *snapshot;
};

struct delta_peek delta_peek_open(const struct storage_place *place);
void delta_peek_close(struct delta_peek *peek);
#define AUTO_DELTA_PEEK CLEANUP(delta_peek_close)

/* Delta's SET and UNSET TBLPROPERTIES, as one commit beside any other writers. */
#pragma once

#include "connectors/delta/snapshot.h"

/* Whether a property is one that can be set only with a look at every row, or with a new schema. */
bool delta_alter_refuses(const char *key);
/*
 * Sets a normalized property, or with a NULL value takes it away. It moves the snapshot on, and makes no commit if the
 * table is like that already.
 */
bool delta_alter(struct delta_snapshot *snapshot, struct string_pair property, bool *has_committed, struct error *err);

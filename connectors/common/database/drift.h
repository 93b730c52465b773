/* What a table takes of a stream whose schema is inferred. All of it happens inside a transaction. */
#pragma once

#include "connectors/common/database/targets.h"
#include "connectors/common/merge/fitting.h"

/*
 * Narrows the spec's shape, which is the stream's, to the columns that a table with `columns` can have, as the types
 * that it keeps unchanged. Returns what fits rows to those, or NULL if they need nothing. No columns are a new table.
 */
const struct fit *table_resolve_drift(const struct dialect *dialect, const struct rescuer *rescuer, struct arena *arena,
                                      struct table_spec *spec, struct table_column *columns, size_t count);
/* The same for the table as the database has it now. */
bool target_resolve_drift(struct database *db, const struct rescuer *rescuer, struct arena *arena,
                          struct table_spec *spec, const struct fit **fit, struct error *err);
/* The same for the temporary table of a sink with `sql`, which has every column that it can name. */
const struct fit *statements_resolve_drift(const struct dialect *dialect, const struct rescuer *rescuer,
                                           struct arena *arena, const struct type **schema);

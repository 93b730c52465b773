/* The tables of a checkpoint, the version of their format, and the checks that a file is one. Private to state/. */
#pragma once

#include "state/database.h"

/* Fills an empty database. */
bool schema_create(struct checkpoint *checkpoint, struct error *err);
/* Looks at the file's first bytes. Call it before any SQL, which may alter a file that is not ours. */
bool schema_check_header(struct checkpoint *checkpoint, struct error *err);
/* Checks the version and the tables. An older format is upgraded inside the open transaction. */
bool schema_check_and_migrate(struct checkpoint *checkpoint, struct error *err);

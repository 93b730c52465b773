/*
 * What the names of rotated logs tell. Rotation adds a *label* to a name, a number or a time, at its end or before its
 * extension: app.log.1, app-2026-03-01T12-00-00.000.log. Names that differ only in the label are a *series*.
 */
#pragma once

#include "connectors/files/folder.h"

/* Whether the name ends as those of compressed logs do. `*plain_length` is that of the rest. */
bool is_compressed_name(const char *name, size_t *plain_length);

/* The names below are without such an ending. */

/* Whether `name` is `original` with a label added, in any folder. */
bool is_rotated_from(const char *name, const char *original);
/* Whether it is a name that the folder includes, with a label at its end. */
bool is_labelled_input(const struct folder *folder, const char *name);

struct series {
    const char *key;      /* The name with its label's kind for the label, and no dates in its folders; or NULL. */
    const char *original; /* The name before rotation, if the label is a time. A number may as well be a worker's. */
};
struct series series_of(const struct folder *folder, const char *name, struct arena *arena);
bool series_equal(struct series a, struct series b);

/*
 * A guard checks the rows on an edge of the plan. It rejects a row in which the next operator would use a substitute as
 * if it were the real value. There are two substitutes: the null that is left where a value went to the rescued data,
 * and a change feed's placeholder for an unchanged column. plan/guards.c decides which edges have guards.
 */
#pragma once

#include "engine/op.h"

enum value_use {
    USE_READ,    /* A step computes with it. */
    USE_KEY,     /* It is a key, so rescued fields that its type lacks matter too. */
    USE_MERGED,  /* It would overwrite a stored value. */
    USE_UNSAVED, /* It is passed on, but the rescued data is not. */
};

struct guarded_value {
    const struct expr *expr; /* A column of the edge, or a field of one at any depth. */
    enum value_use use;
    const char *const *path; /* Its names in the source's records. */
    size_t path_length;
    bool is_inherited; /* An earlier pipeline did the rescuing. */
    /* The edge's column of rescued data. Unused if `is_placeholder` is set. */
    size_t rescued_column;
    bool (*is_placeholder)(const struct column *column, uint32_t row); /* As in `struct source`. */
};

struct edge_guard {
    struct guarded_value *values;
    size_t count;
    bool is_at_sink; /* The edge leads into a sink, whose own rejects these then are. */
};

/* Rejects the rows that fail, and returns the others, of which there may be none. */
const struct batch *guard_filter(const struct edge_guard *guard, struct piece *piece, const struct batch *batch);

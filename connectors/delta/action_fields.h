/* The fields of each kind of action: one table serves JSON, checkpoints and copies. */
#pragma once

#include "connectors/delta/actions.h"

struct action_field {
    const char *name;
    enum { FIELD_TEXT, FIELD_INT, FIELD_LONG, FIELD_BOOL, FIELD_NAMES, FIELD_MAP, FIELD_STRUCT } type;
    size_t offset; /* In a struct delta_action. */
    bool required;
    const struct action_field *fields; /* Of a FIELD_STRUCT. Lists end with {0}. */
};

/* By kind. */
extern const struct action_field action_kinds[];

static inline void *field_place(struct delta_action *action, const struct action_field *field) {
    return (char *)action + field->offset;
}

/* The fields of each kind of action: one table serves JSON, checkpoints and copies. */
#pragma once

#include "connectors/delta/actions.h"

struct action_field {
    const char *name;
    enum { FIELD_TEXT, FIELD_INT, FIELD_LONG, FIELD_BOOL, FIELD_NAMES, FIELD_MAP, FIELD_STRUCT } type;
    size_t offset; /* In a struct delta_action; 0 for one that is not kept. */
    bool required;
    const struct action_field *fields; /* Of a FIELD_STRUCT. Lists end with {0}. */
};

/* By kind, up to DELTA_SIDECAR. */
extern const struct action_field action_kinds[];

static inline void *field_place(struct delta_action *action, const struct action_field *field) {
    return (char *)action + field->offset;
}

/* An action that lacks every field. */
struct delta_action action_blank(enum delta_action_kind kind);
/* Fails when it lacks a field that it must have. */
bool action_check(struct delta_action *action, struct error *err);
/* A copy with a NUL after it. NULL, with an error, when it has one inside. */
const char *action_text(struct arena *arena, struct str text, const struct action_field *field, struct error *err);

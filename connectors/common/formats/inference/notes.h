/*
 * Notes are what records showed of their columns: names, and kinds or types of values. Each thread takes notes on its
 * own rows. Notes that change the schema are merged, with a result that does not depend on the order of merging, and
 * give the next schema.
 */
#pragma once

#include "connectors/common/formats/inference/outline.h"
#include "connectors/common/formats/inference/value_kind.h"
#include "core/base/buffer.h"

/* Deeper JSON stays text. */
#define NOTE_MAX_DEPTH 30
/* After every rank that a piece gives. */
#define NOTE_NO_RANK UINT64_MAX

struct note {
    struct str name;             /* A NUL follows it. */
    const struct outline *known; /* NULL for a column that the schema lacks. */
    bool ignored;                /* Its name can be no column's, or is a known one in another letter case. */
    unsigned kinds;
    const struct type *stated; /* From writers' schemas: the widest type that is not nested, or a MAP; or NULL. */
    struct note **fields, *element;
    size_t field_count, next_field; /* `next_field` is the likeliest to be looked for. */
    uint64_t rank;                  /* In merged notes: lower for a column that came earlier in the source. */
    const char *place;              /* In merged notes: the file or topic that had the column first. */
};

struct notes {
    struct arena *arena;
    struct note root;
    const char *reserved; /* A name that the source gives to a column of its own, or NULL. */
    bool adds;            /* The schema takes new columns. One that has no type yet takes fields in any case. */
    bool ignores_case;    /* Names that differ in letter case are one column's. Not so in JSON. */
    size_t room;          /* How many more columns max_columns allows. */
    bool overflowed;
    uint32_t added;
};

/* The note for a field, made if need be. NULL when the field is ignored, or would pass max_columns. */
struct note *note_field(struct notes *notes, struct note *parent, struct str name);
struct note *note_element(struct notes *notes, struct note *parent);
/* Notes the columns of a writer's schema, or a part of one. */
void note_stated(struct notes *notes, struct note *note, const struct type *type);

/* Adds the notes of rows from piece number `piece`. Those of one piece must be added in the order of its rows. */
void notes_add(struct notes *sum, const struct notes *notes, uint32_t piece, const char *place);

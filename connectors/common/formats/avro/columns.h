/*
 * What Avro's schema resolution adds to a source's schema: which field of a writer is which column, by name or alias,
 * which branch is which member of a union, and the defaults of fields that a writer lacks. Types are not kept here.
 */
#pragma once

#include "connectors/common/formats/avro/schema.h"
#include "core/data/type.h"

/* At all depths together. A named type counts each time that it is used. */
#define AVRO_MAX_COLUMNS 10000

struct avro_column {
    const char *name;
    struct avro_names names; /* Its names and aliases. A union's member goes by its type's names. */
    enum avro_kind kind;     /* Of its first values; AVRO_NULL before those. AVRO_UNION has a child for each member. */
    bool is_bare;            /* The root, when the writer's value is no record and so is the one column `value`. */
    const struct avro_field *default_field; /* The field whose default stands in when a writer lacks it, or NULL. */
    struct avro_column *children;           /* A record's fields, a union's members, or an array's or map's one item. */
    size_t count;
};

/* It has no aliases and no defaults. */
struct avro_column avro_columns_declared(struct arena *arena, const struct type *schema);
/*
 * Adds the writer's names and defaults to `root`, which starts zeroed, and sets `*changed` if any is new. Columns keep
 * their names and places. After a failure (ERR_DATA) `root` is of no use.
 */
bool avro_columns_add(struct arena *arena, struct avro_column *root, const struct avro_node *writer, bool *changed,
                      struct error *err);
/* Whether a union's values take a STRUCT. As in Spark, int with long and float with double are one number. */
bool avro_union_has_members(const struct avro_node *node);
/* A union of one record and perhaps null, or a record. */
bool avro_is_record(const struct avro_node *node);
/* A record with a single field. */
const struct avro_node *avro_wrap(struct arena *arena, const struct avro_node *node, const char *name);

#define AVRO_NO_COLUMN (-1)
/* For each field of the record, its child of `column`: by name, then in any letter case, then by alias. */
int *avro_match_fields(struct arena *arena, const struct avro_column *column, const struct avro_node *record);
/* The member of a union column for a branch, which is the writer's number `place` among those that are not null. */
int avro_match_member(const struct avro_column *column, const struct avro_node *branch, size_t place);

/*
 * What a pipeline does with a column whose name and type a source took from its data. The column's type points here, so
 * the link follows its values through every step. Binding writes it; once the pipeline runs, it is only read.
 */
#pragma once

#include "core/base/error.h"
#include "core/base/str.h"
#include "core/data/type.h"

struct inferred_column {
    struct arena *arena;
    const char *name, *path; /* "id", "user.id" */
    bool is_hinted;          /* The user chose its type. */
    bool is_stated;          /* Its format declares types, as Parquet does, so text is meant as text. */

    const char **spellings; /* The other letter cases in which the pipeline names it. */
    size_t spelling_count;

    bool is_ordered; /* It is text, and something asks which of two values is the greater. */
    struct pos ordered_at;
    struct inferred_column **peers; /* Columns that it is compared with, or mixed with as by a union. */
    struct str *compared_literals;
    size_t peer_count, compared_literal_count;
};

/* Whether a value that the type would round must count as one that does not fit. */
static inline bool type_is_inferred(const struct type *type) { return type->inferred && !type->inferred->is_hinted; }
/* An inferred column that has had no value, or what is computed from one. It stands for a type that is yet to come. */
static inline bool type_is_pending(const struct type *type) { return type->id == TYPE_VOID && type->inferred; }

/* These do nothing for a type that is not inferred. */

/* The pipeline calls the column or field of this type `name`. */
void inferred_note_name(const struct type *type, const char *name);
/*
 * Whether the pipeline uses exactly this spelling, which differs from the column's own in letter case. `column` may be
 * NULL.
 */
bool inferred_has_spelling(const struct inferred_column *column, struct str name);
/* Values of this type, which may be nested, are put in order at `pos`. */
void inferred_note_order(const struct type *type, struct pos pos);
/* Values of two equal types meet in one column, as in a union. Returns the type that the column should have. */
const struct type *inferred_note_mixture(const struct type *type, const struct type *other);
/* Values of `type` are compared with those of `other`. `literal` is the constant, if `other` is one. */
void inferred_note_comparison(const struct type *type, const struct type *other, struct str literal);

/*
 * What the two kinds of join share. step.c binds the step; lookup.c joins a stream with a table, and streams.c two
 * streams. The operator's columns are the left input's, then the right's unless the join is semi or anti.
 */
#pragma once

#include "engine/step.h"

enum side { LEFT, RIGHT };

static inline enum side other_side(enum side side) { return side == LEFT ? RIGHT : LEFT; }

enum join_kind { JOIN_INNER, JOIN_LEFT_OUTER, JOIN_RIGHT_OUTER, JOIN_FULL_OUTER, JOIN_LEFT_SEMI, JOIN_LEFT_ANTI };

struct conditions {
    const struct expr **items;
    size_t count;
};

struct join_key {
    const struct expr *sides[2]; /* Of one type, each over its own input. */
    bool nulls_match;            /* It was written with <=>. */
};

struct join {
    enum join_kind kind;
    struct op *inputs[2];
    const char *names[2];      /* As the user wrote them. */
    const struct type *paired; /* The columns of both inputs. */
    struct column_trait *paired_traits;
    struct join_key *keys;
    size_t key_count;
    struct conditions own[2]; /* The conjuncts that read one side alone, over that side's input. */
    struct conditions shared; /* The others, over `paired`. */
    const char *text;         /* The condition in canonical form, for the checkpoint. */
    struct pos kind_pos, condition_pos;
};

const char *join_kind_name(enum join_kind kind);
/* The kind that one of Spark's spellings stands for, or -1. */
int join_kind_find(const char *text);

/* Whether a row of this side that matches nothing is emitted all the same. */
static inline bool join_preserves(const struct join *join, enum side side) {
    if (join->kind == JOIN_FULL_OUTER) return true;
    return side == RIGHT ? join->kind == JOIN_RIGHT_OUTER
                         : join->kind == JOIN_LEFT_OUTER || join->kind == JOIN_LEFT_ANTI;
}

static inline bool join_gives_pairs(const struct join *join) {
    return join->kind != JOIN_LEFT_SEMI && join->kind != JOIN_LEFT_ANTI;
}

/* Where this side's columns start in `paired`. */
static inline size_t join_offset(const struct join *join, enum side side) {
    return side == LEFT ? 0 : join->inputs[LEFT]->schema->field_count;
}

/* A zeroed operator with the join's inputs and columns. */
void *join_new_op(const struct step_binding *step, const struct join *join, const struct op_type *type, size_t size);
/* Marks what the join needs of its inputs. Returns, for each column of `paired`, whether a pair must carry it. */
bool *join_prune(const struct join *join, struct op *op, struct arena *arena);

/* One batch of one side, ready to be matched. */
struct join_rows {
    struct eval eval;            /* With `must_split` set, the rest is not, and `push` returns op_push_halves. */
    struct selection rows;       /* Those for which no expression failed. */
    struct selection included;   /* Those that are not ROW_EXCLUDED. */
    struct column **key_columns; /* Set for `included`, as is `keys`. */
    const struct str *keys;
    enum row_kind { ROW_EXCLUDED, ROW_NULL_KEY, ROW_MAY_MATCH } * kinds; /* For each slot. */
};

/* Applies the side's own conditions and computes its keys. A row for which that fails is rejected. */
struct join_rows join_evaluate(const struct join *join, enum side side, struct piece *piece, const struct batch *batch,
                               struct selection rows);
/* The same, and it encodes `keys` too. */
struct join_rows join_prepare(const struct join *join, enum side side, struct piece *piece, const struct batch *batch,
                              struct selection rows);

/*
 * Narrows a batch of `paired` to the pairs that meet the shared conditions. Pair i was made from slot rows[i] of
 * `batch`; if a condition fails on it, that row is rejected, marked in `failed`, and loses all its pairs.
 */
void join_test_pairs(const struct join *join, struct piece *piece, struct batch *pairs, const struct batch *batch,
                     const uint32_t *rows, bool *failed);

/* The selected rows of one side as the operator's output, with nulls for the other side. */
struct batch *join_pad(const struct join *join, const struct op *op, struct arena *arena, enum side side,
                       const struct batch *batch, struct selection rows);

/* Each returns NULL after a diagnostic. */
struct op *lookup_join_bind(const struct step_binding *step, const struct join *join);
struct op *stream_join_bind(const struct step_binding *step, const struct join *join);

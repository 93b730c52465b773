/* The rows of a case file as JSON, and their comparison with what a sink got. */
#pragma once

#include "daemon/cli/stand_ins/capture.h"

/* Each is a JSON object from json_parse. */
struct rows {
    struct str *items;
    size_t count;
};

/* From JSON lines, or a list of mappings. False, with an ERR_CONFIG, for anything else. */
bool rows_from_node(const struct node *node, struct arena *arena, struct rows *rows, struct error *err);
void rows_add_captured(struct rows *rows, const struct captured_batch *batch, struct arena *arena);
/* What the sink now holds. */
struct rows rows_of_capture(const struct capture *capture, struct arena *arena);

/* The member of an object; empty when it has none. */
struct str row_member(struct str object, struct str wanted, struct arena *arena);
/* `3` is not `3.0`. Numbers with a fraction agree to twelve digits, unless `exact`. */
bool json_same(struct str a, struct str b, bool exact, struct arena *arena);

/*
 * Cuts both down to the columns that any wanted row names, and spells wanted values as the sink's types do. An
 * ERR_CONFIG at `pos` for a column that the sink lacks, or a value that does not fit.
 */
bool rows_align(struct rows *want, struct rows *got, const struct capture *capture, struct pos pos, struct arena *arena,
                struct error *err);
/* Appends how they differ, and returns whether they do. With `schema`, its decimals must agree exactly. */
bool rows_differ(struct rows want, struct rows got, bool ordered, const struct type *schema, struct buffer *diff);

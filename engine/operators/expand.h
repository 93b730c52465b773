/* Operators that make several rows of one, for explode() and window() in `select` and `set`. */
#pragma once

#include "engine/step.h"

bool is_generator(const struct ast *ast);

/* Each gives the columns of `input` and then its own, hidden; or NULL after a diagnostic. */
struct op *expand_generator(const struct step_binding *step, struct op *input, const struct ast *call);
struct op *expand_windows(const struct step_binding *step, struct op *input, const struct ast *call);

/* The name that Spark gives column `index` of those that such an operator adds. */
const char *expanded_name(const struct op *op, size_t index);

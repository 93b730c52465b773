/* The case files of `weir test`. docs/testing.md has their format. */
#pragma once

#include "config/node.h"

struct case_file {
    const char *path;
    const struct node *root;
    struct arena *arena;
    struct diagnostics *diagnostics; /* Takes what is wrong with the case itself. */

    struct buffer failures; /* Lines about what the pipeline did. */
    bool interrupted;
};

/* A case has passed when it has neither errors nor failures. */
void pipeline_case_run(struct case_file *file);
void expression_case_run(struct case_file *file);

/* Starts a failure with its place in the case file. */
PRINTF_LIKE(3) void case_fail(struct case_file *file, struct pos pos, const char *format, ...);
/* Adds why the pipeline failed, without the secrets that `diagnostics` knows. */
void case_fail_with(struct case_file *file, struct diagnostics *diagnostics, const struct error *err);

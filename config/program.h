/* The options that name a program to run. */
#pragma once

#include "config/options.h"
#include "core/os/child.h"

/* Embed as an OPT_GROUP with .table = program_option_defs. */
struct program_options {
    const struct node *command, *env;
};
extern const struct option_def program_option_defs[];

/* False after a diagnostic. A program that is not there is a warning: this may be another machine. */
bool program_bind(const struct program_options *options, struct program *program, struct arena *arena,
                  struct diagnostics *diagnostics);

/* What the commands that take one pipeline FILE share: loading it, and printing what is wrong with it. */
#pragma once

#include "daemon/cli/command.h"

typedef enum exit_status file_command(const struct pipeline_file *file, const struct arguments *arguments);

/*
 * Loads the operand at this index, acts as the state folder's owner from then on, and calls `use`. If the file does not
 * load, this prints why. Returns the status to exit with.
 */
enum exit_status with_pipeline_file(const struct arguments *arguments, size_t operand, file_command *use);

/* To standard error. */
void print_diagnostics(const struct diagnostics *diagnostics);
/* Prints an error about the file's pipeline, without its secrets, and returns the status to exit with. */
enum exit_status print_file_error(const struct pipeline_file *file, const struct error *err);

#include "daemon/cli/pipeline_operand.h"

static enum exit_status explain_file(const struct pipeline_file *file, const struct arguments *arguments) {
    (void)arguments;
    AUTO_BUFFER struct buffer plan = {0}, shown = {0};
    print_diagnostics(file->diagnostics);
    pipeline_explain(file->pipeline, &plan);
    diagnostics_redact(file->diagnostics, buffer_text(&plan), &shown);
    (void)fputs(buffer_text(&shown), stdout);
    return EXIT_OK;
}

static enum exit_status explain(const struct arguments *arguments) {
    return with_pipeline_file(arguments, 0, explain_file);
}

const struct command explain_command = {
    .name = "explain",
    .operands = "FILE",
    .summary = "show a pipeline's steps, columns, state and guarantees",
    .details = "Shows each source, step and sink with its id and columns, the watermarks, how long state is\n"
               "kept, and what each sink promises after a crash. It uses no network and writes nothing.",
    .example = "weir explain clicks.yaml",
    .run = explain,
};

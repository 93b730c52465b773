#include "daemon/service/catalog.h"

static enum exit_status explain(const struct arguments *arguments) {
    AUTO_CATALOG struct catalog catalog = {0};
    enum exit_status status = catalog_load_one(arguments, &catalog);
    if (status != EXIT_OK) return status;
    AUTO_BUFFER struct buffer warnings = {0}, plan = {0}, shown = {0};
    diagnostics_render(catalog.entries->diagnostics, &warnings);
    (void)fputs(buffer_text(&warnings), stderr);
    pipeline_explain(catalog.entries->pipeline, &plan);
    diagnostics_redact(catalog.entries->diagnostics, buffer_text(&plan), &shown);
    (void)fputs(buffer_text(&shown), stdout);
    return EXIT_OK;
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

#include "daemon/service/catalog.h"

enum { FLAG_STEP, FLAG_SINK };

static enum exit_status inspect(const struct arguments *arguments) {
    const char *step = arguments->values[FLAG_STEP], *sink = arguments->values[FLAG_SINK];
    if (step && sink) return usage_error(arguments->command, "give --step or --sink, not both");
    AUTO_CATALOG struct catalog catalog = {0};
    enum exit_status status = catalog_load_one(arguments, &catalog);
    if (status != EXIT_OK) return status;
    struct error err;
    if (pipeline_inspect(catalog.entries->pipeline, step, sink, stdout, &err)) return EXIT_OK;
    return catalog_print_error(catalog.entries, &err);
}

const struct command inspect_command = {
    .name = "inspect",
    .operands = "FILE",
    .summary = "show a pipeline's positions, recent batches or state",
    .details = "Shows what the pipeline's checkpoint holds: each source's position, each stateful step's id, size\n"
               "and watermark, each sink's last batch, and the recent batches. The daemon may be running.",
    .example = "weir inspect clicks.yaml --step counts.aggregate.1",
    .flags = {[FLAG_STEP] = {"step", "ID", "print this step's state instead, one JSON object a line"},
              [FLAG_SINK] = {"sink", "NAME", "print the rows of this memory sink instead, likewise"}},
    .run = inspect,
};

#include "daemon/catalog.h"

enum { FLAG_STEP };

static enum exit_status inspect(const struct arguments *arguments) {
    AUTO_CATALOG struct catalog catalog = {0};
    enum exit_status status = catalog_load_one(arguments, &catalog);
    if (status != EXIT_OK) return status;
    struct error err;
    if (pipeline_inspect(catalog.entries->pipeline, arguments->values[FLAG_STEP], stdout, &err)) return EXIT_OK;
    return catalog_print_error(catalog.entries, &err);
}

const struct command inspect_command = {
    .name = "inspect",
    .operands = "FILE",
    .summary = "show a pipeline's positions, recent batches or state",
    .details = "Shows what the pipeline's checkpoint holds: each source's position, each stateful step's id, size\n"
               "and watermark, each sink's last batch, and the recent batches. The daemon may be running.",
    .example = "weir inspect clicks.yaml --step counts.aggregate.1",
    .flags = {[FLAG_STEP] = {"step", "ID", "print this step's state instead, one JSON object a line"}},
    .run = inspect,
};

#include "daemon/cli/pipeline_operand.h"

enum { FLAG_STEP, FLAG_SINK };

static enum exit_status inspect_file(const struct pipeline_file *file, const struct arguments *arguments) {
    const char *step = arguments->values[FLAG_STEP], *sink = arguments->values[FLAG_SINK];
    struct error err;
    return pipeline_inspect(file->pipeline, step, sink, stdout, &err) ? EXIT_OK : print_file_error(file, &err);
}

static enum exit_status inspect(const struct arguments *arguments) {
    if (arguments->values[FLAG_STEP] && arguments->values[FLAG_SINK])
        return usage_error(arguments->command, "give --step or --sink, not both");
    return with_pipeline_file(arguments, 0, inspect_file);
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

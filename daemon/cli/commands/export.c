#include "daemon/cli/export/job.h"
#include "daemon/cli/pipeline_operand.h"

enum { FLAG_RESUME };

static enum exit_status export_file(const struct pipeline_file *file, const struct arguments *arguments) {
    AUTO_BUFFER struct buffer job = {0};
    struct error err = {0};
    diagnostics_clear(file->diagnostics);
    if (!export_spark(file->pipeline, arguments->values[FLAG_RESUME] != NULL, file->diagnostics, &job, &err))
        return print_file_error(file, &err);
    print_diagnostics(file->diagnostics);
    if (diagnostics_error_count(file->diagnostics)) return EXIT_CONFIG;
    (void)fputs(buffer_text(&job), stdout);
    return EXIT_OK;
}

static enum exit_status export_job(const struct arguments *arguments) {
    if (!arguments->operand_count || strcmp(arguments->operands[0], "spark") != 0)
        return usage_error(arguments->command, "say what to export to: weir export spark FILE");
    return with_pipeline_file(arguments, 1, export_file);
}

const struct command export_command = {
    .name = "export",
    .operands = "spark FILE",
    .summary = "write a pipeline as a PySpark job",
    .details =
        "Prints a job for spark-submit that does what the pipeline does, on Kafka, files and Delta. Comments say\n"
        "where Spark behaves differently, and what Spark cannot do is refused. Secrets stay references.",
    .example = "weir export spark clicks.yaml --resume >clicks.py",
    .flags = {[FLAG_RESUME] = {"resume", NULL, "start at the checkpoint's Kafka offsets and Delta versions"}},
    .run = export_job,
};

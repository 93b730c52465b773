#include "daemon/cli/export/export.h"
#include "daemon/service/catalog.h"

enum { FLAG_RESUME };

static enum exit_status export_job(const struct arguments *arguments) {
    if (!arguments->operand_count || strcmp(arguments->operands[0], "spark") != 0)
        return usage_error(arguments->command, "say what to export to: weir export spark FILE");
    struct arguments rest = *arguments;
    rest.operands++;
    rest.operand_count--;
    AUTO_CATALOG struct catalog catalog = {0};
    enum exit_status status = catalog_load_one(&rest, &catalog);
    if (status != EXIT_OK) return status;

    const struct catalog_entry *entry = catalog.entries;
    AUTO_BUFFER struct buffer job = {0}, findings = {0};
    struct error err = {0};
    diagnostics_clear(entry->diagnostics);
    if (!export_spark(entry->pipeline, arguments->values[FLAG_RESUME] != NULL, entry->diagnostics, &job, &err))
        return catalog_print_error(entry, &err);
    diagnostics_render(entry->diagnostics, &findings);
    (void)fputs(buffer_text(&findings), stderr);
    if (diagnostics_error_count(entry->diagnostics)) return EXIT_CONFIG;
    (void)fputs(buffer_text(&job), stdout);
    return EXIT_OK;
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

#include "connectors/delta/read/read.h"
#include "daemon/advice.h"
#include "daemon/catalog.h"

#include <stdio.h>

static void print_findings(const struct catalog_entry *entry, bool valid) {
    AUTO_BUFFER struct buffer text = {0};
    diagnostics_render(entry->diagnostics, &text);
    (void)fputs(buffer_text(&text), stderr);
    if (!valid) return;
    printf("%s: ok%s\n", entry->path, pipeline_enabled(entry->pipeline) ? "" : " (not enabled)");
    (void)fflush(stdout);
}

static void check_against_writers(const struct catalog *catalog, const struct catalog_entry *entry) {
    for (size_t i = 0; i < catalog->count; i++) {
        const struct pipeline *writer = catalog->entries[i].pipeline;
        if (writer && pipeline_enabled(writer))
            delta_check_feeds(pipeline_source_nodes(entry->pipeline), pipeline_sink_nodes(writer), entry->diagnostics);
    }
}

static enum exit_status check(const struct arguments *arguments) {
    AUTO_CATALOG struct catalog catalog = catalog_load(arguments, CATALOG_TO_LOOK);
    enum exit_status status = EXIT_OK;
    for (size_t i = 0; i < catalog.count; i++) {
        const struct catalog_entry *entry = &catalog.entries[i];
        struct error err;
        bool valid = entry->pipeline && (pipeline_check_edits(entry->pipeline, &err) || advice_diagnose(entry, &err, NULL));
        if (entry->pipeline) {
            pipeline_check_paths(entry->pipeline, (const char *[]){NULL}, entry->diagnostics);
            check_against_writers(&catalog, entry);
        }
        print_findings(entry, valid);
        if (!valid) status = EXIT_CONFIG;
    }
    return status;
}

const struct command check_command = {
    .name = "check",
    .operands = "[PATH]...",
    .summary = "find the errors in pipeline files without running them",
    .details = "Finds every error that it can without using the network or writing anything.\n"
               "PATH is a pipeline file or a folder of them (default /etc/weir/pipelines).",
    .example = "weir check clicks.yaml",
    .run = check,
};

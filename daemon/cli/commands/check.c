#include "connectors/delta/read/read.h"
#include "daemon/cli/upstream_schemas.h"
#include "daemon/service/advice.h"
#include "daemon/service/owner.h"
#include "daemon/service/wiring.h"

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

/* The names of its inputs that a pipeline of the catalog writes, and so will create. */
static const char *const *awaited_inputs(const struct catalog *catalog, const struct wiring *wirings, size_t reader) {
    const char **names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < wirings[reader].inputs.count; i++) {
        const struct endpoint *input = &wirings[reader].inputs.items[i];
        for (size_t writer = 0; writer < catalog->count; writer++)
            if (writer != reader && wiring_feeds(&wirings[writer], input) >= LINK_LIKELY)
                ARENA_PUSH(catalog->arena, names, count, input->name);
    }
    ARENA_PUSH(catalog->arena, names, count, NULL);
    return names;
}

static bool check_entry(const struct catalog *catalog, const struct wiring *wirings, size_t index) {
    const struct catalog_entry *entry = &catalog->entries[index];
    if (!entry->pipeline) return false;
    struct error err;
    bool valid = pipeline_check_edits(entry->pipeline, &err) || advice_diagnose(entry, &err, NULL);
    valid &= pipeline_check_sinks(entry->pipeline, entry->diagnostics);
    pipeline_check_paths(entry->pipeline, awaited_inputs(catalog, wirings, index), entry->diagnostics);
    check_against_writers(catalog, entry);
    return valid;
}

static enum exit_status check(const struct arguments *arguments) {
    if (!act_as_state_owner(arguments)) return EXIT_FAILED;
    AUTO_CATALOG struct catalog catalog = catalog_load(arguments, CATALOG_TO_LOOK);
    catalog_find_schemas(&catalog);
    const struct wiring *wirings = catalog_wirings(&catalog, catalog.arena);
    enum exit_status status = EXIT_OK;
    for (size_t i = 0; i < catalog.count; i++) {
        bool valid = check_entry(&catalog, wirings, i);
        print_findings(&catalog.entries[i], valid);
        if (!valid) status = EXIT_CONFIG;
    }
    return status;
}

const struct command check_command = {
    .name = "check",
    .operands = "[PATH]...",
    .summary = "find the errors in pipeline files without running them",
    .details = "Finds every error that it can without using the network or writing anything. It reads\n"
               "local input to infer schemas, and compares sinks with local tables.\n"
               "PATH is a pipeline file or a folder of them (default /etc/weir/pipelines).",
    .example = "weir check clicks.yaml",
    .run = check,
};

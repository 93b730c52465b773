#include "connectors/delta/read/read.h"
#include "daemon/cli/pipeline_operand.h"
#include "daemon/cli/upstream_schemas.h"
#include "daemon/service/advice.h"
#include "daemon/service/lineage.h"
#include "daemon/service/owner.h"

static void print_findings(const struct pipeline_file *file, bool valid) {
    print_diagnostics(file->diagnostics);
    if (!valid) return;
    printf("%s: ok%s\n", file->path, pipeline_enabled(file->pipeline) ? "" : " (not enabled)");
    (void)fflush(stdout);
}

static void check_against_writers(const struct pipeline_files *files, const struct pipeline_file *file) {
    for (size_t i = 0; i < files->count; i++) {
        const struct pipeline *writer = files->items[i].pipeline;
        if (writer && pipeline_enabled(writer))
            delta_check_feeds(pipeline_source_nodes(file->pipeline), pipeline_sink_nodes(writer), file->diagnostics);
    }
}

/* The names of its inputs that another of the pipelines writes, and so will create. */
static const char *const *awaited_inputs(const struct pipeline_files *files, const struct lineage *lineages,
                                         size_t reader) {
    const char **names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < lineages[reader].inputs.count; i++) {
        const struct endpoint *input = &lineages[reader].inputs.items[i];
        for (size_t writer = 0; writer < files->count; writer++)
            if (writer != reader && lineage_feeds(&lineages[writer], input) >= LINK_LIKELY)
                ARENA_PUSH(files->arena, names, count, input->name);
    }
    ARENA_PUSH(files->arena, names, count, NULL);
    return names;
}

static bool check_file(const struct pipeline_files *files, const struct lineage *lineages, size_t index) {
    const struct pipeline_file *file = &files->items[index];
    if (!file->pipeline) return false;
    struct error err;
    bool valid = pipeline_check_edits(file->pipeline, &err) || advice_diagnose(file, &err, NULL);
    valid &= pipeline_check_sinks(file->pipeline, file->diagnostics);
    pipeline_check_paths(file->pipeline, awaited_inputs(files, lineages, index), file->diagnostics);
    check_against_writers(files, file);
    return valid;
}

static enum exit_status check(const struct arguments *arguments) {
    if (!act_as_state_owner(arguments_paths(arguments))) return EXIT_FAILED;
    AUTO_PIPELINE_FILES struct pipeline_files files = pipeline_files_load(arguments_paths(arguments), LOAD_TO_CHECK);
    infer_missing_schemas(&files);
    const struct lineage *lineages = lineages_of(&files, files.arena);
    enum exit_status status = EXIT_OK;
    for (size_t i = 0; i < files.count; i++) {
        bool valid = check_file(&files, lineages, i);
        print_findings(&files.items[i], valid);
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

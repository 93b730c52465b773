#include "connectors/delta/read/read.h"
#include "daemon/cli/pipeline_operand.h"
#include "daemon/cli/upstream_schemas.h"
#include "daemon/service/advice.h"
#include "daemon/service/lineage.h"
#include "daemon/service/owner.h"
#include "engine/description.h"
#include <errno.h>
#include <unistd.h>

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

/* Whether another of the pipelines writes this input, and so will create it. */
static bool is_written(const struct lineage *lineages, size_t count, size_t reader, const char *name) {
    const struct endpoints *inputs = &lineages[reader].inputs;
    for (size_t i = 0; i < inputs->count; i++)
        for (size_t writer = 0; writer < count && strcmp(inputs->items[i].name, name) == 0; writer++)
            if (writer != reader && lineage_feeds(&lineages[writer], &inputs->items[i]) >= LINK_LIKELY) return true;
    return false;
}

/* Only a warning, since the input may appear before the run, or be hidden from whoever checks. */
static void check_paths(const struct pipeline_files *files, const struct lineage *lineages, size_t index) {
    struct description plan = pipeline_describe(files->items[index].pipeline, files->arena);
    for (const struct plan_node *node = plan.nodes; node && node < plan.nodes + plan.node_count; node++) {
        const char *path = node->details->local_path;
        if (path && !is_written(lineages, files->count, index, node->name) && access(path, F_OK) != 0 &&
            (errno == ENOENT || errno == ENOTDIR))
            diagnose_warning(files->items[index].diagnostics, node->details->pos,
                             "'%s' reads %s, which does not exist; create it, or correct `path`", node->name, path);
    }
}

static bool check_file(const struct pipeline_files *files, const struct lineage *lineages, size_t index) {
    const struct pipeline_file *file = &files->items[index];
    if (!file->pipeline) return false;
    struct error err;
    bool valid = pipeline_check_edits(file->pipeline, &err) || advice_diagnose(file, &err, NULL);
    valid &= pipeline_check_sinks(file->pipeline, file->diagnostics);
    if (pipeline_enabled(file->pipeline)) check_paths(files, lineages, index);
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

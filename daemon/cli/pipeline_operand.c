#include "daemon/cli/pipeline_operand.h"

#include "daemon/service/advice.h"
#include "daemon/service/owner.h"

void print_diagnostics(const struct diagnostics *diagnostics) {
    AUTO_BUFFER struct buffer text = {0};
    diagnostics_render(diagnostics, &text);
    (void)fputs(buffer_text(&text), stderr);
}

enum exit_status with_pipeline_file(const struct arguments *arguments, size_t operand, file_command *use) {
    if (arguments->operand_count != operand + 1 && !arguments->command->takes_more_operands)
        return usage_error(arguments->command, "name one pipeline file");
    struct pipeline_paths path = {arguments->operands + operand, 1, arguments->state_dir};
    if (!act_as_state_owner(path)) return EXIT_FAILED;
    AUTO_PIPELINE_FILES struct pipeline_files files = pipeline_files_load(path, LOAD_TO_CHECK);
    if (files.count != 1)
        return usage_error(arguments->command, "%s holds %zu pipelines; name one file", *path.items, files.count);
    if (files.items->pipeline) return use(files.items, arguments);
    print_diagnostics(files.items->diagnostics);
    return EXIT_CONFIG;
}

enum exit_status print_file_error(const struct pipeline_file *file, const struct error *err) {
    if (err->pos.file) {
        diagnostics_clear(file->diagnostics);
        advice_diagnose(file, err, NULL);
        print_diagnostics(file->diagnostics);
    } else {
        AUTO_BUFFER struct buffer text = {0};
        diagnostics_redact(file->diagnostics, err->message, &text);
        advice_append(&text, file, &err->remedy, NULL);
        print_failure(buffer_text(&text));
    }
    return err->kind == ERR_CONFIG ? EXIT_CONFIG : EXIT_FAILED;
}

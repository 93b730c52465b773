
#include "daemon/cli/pipeline_operand.h"
#include <strings.h>
#include <unistd.h>

enum { FLAG_SOURCE, FLAG_TO, FLAG_STEP, FLAG_SINK, FLAG_ALL, FLAG_DRY_RUN, FLAG_YES };

static enum exit_status confirm(void) {
    if (!isatty(STDIN_FILENO)) return print_failure("nothing was changed; add --yes to do this without being asked");
    char answer[16] = {0};
    (void)fputs("This cannot be undone. Go on? [y/N] ", stderr);
    if (fgets(answer, sizeof(answer), stdin) && (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0))
        return EXIT_OK;
    return print_failure("nothing was changed");
}

static enum exit_status reset_file(const struct pipeline_file *file, const struct arguments *arguments) {
    const char *const *values = arguments->values;
    struct reset_request request = {.source = values[FLAG_SOURCE],
                                    .to = values[FLAG_TO],
                                    .step = values[FLAG_STEP],
                                    .sink = values[FLAG_SINK],
                                    .all = values[FLAG_ALL] != NULL,
                                    .dry_run = true};
    AUTO_BUFFER struct buffer changes = {0};
    struct error err;
    if (!pipeline_reset(file->pipeline, &request, &changes, &err)) return print_file_error(file, &err);
    (void)fputs(buffer_text(&changes), stdout);
    (void)fflush(stdout);
    if (values[FLAG_DRY_RUN]) {
        puts("Nothing was changed: this was a dry run.");
        return EXIT_OK;
    }
    if (!values[FLAG_YES] && confirm() != EXIT_OK) return EXIT_FAILED;

    request.dry_run = false;
    if (!pipeline_reset(file->pipeline, &request, &changes, &err)) return print_file_error(file, &err);
    puts("Done.");
    return EXIT_OK;
}

static enum exit_status reset(const struct arguments *arguments) {
    const struct command *command = arguments->command;
    const char *const *values = arguments->values;
    bool named = values[FLAG_SOURCE] || values[FLAG_STEP] || values[FLAG_SINK];
    if (!named && !values[FLAG_ALL])
        return usage_error(command,
                           "say what to reset, with --source, --step, --sink or --all; `weir inspect` lists the ids");
    if (named && values[FLAG_ALL]) return usage_error(command, "--all takes no --source, --step or --sink");
    if (values[FLAG_TO] && !values[FLAG_SOURCE])
        return usage_error(command, "--to moves a source; name it with --source");
    return with_pipeline_file(arguments, 0, reset_file);
}

const struct command reset_command = {
    .name = "reset",
    .operands = "FILE",
    .summary = "move a source, or clear a step, a sink or all of a checkpoint",
    .details = "Changes only what is named; batch numbers go on from where they were. It says what it will do and\n"
               "asks first. The pipeline must not be running.",
    .example = "weir reset clicks.yaml --all --dry-run",
    .flags =
        {
            [FLAG_SOURCE] = {"source", "ID", "forget what this source has read", .once = true},
            [FLAG_TO] = {"to", "WHEN", "and start it at earliest, latest or a time", .once = true},
            [FLAG_STEP] = {"step", "ID", "clear this step's state and watermark", .once = true},
            [FLAG_SINK] = {"sink", "ID", "start this sink afresh, discarding what it has not published", .once = true},
            [FLAG_ALL] = {"all", NULL, "all of these, for every part; it also lifts the seal of --flush"},
            [FLAG_DRY_RUN] = {"dry-run", NULL, "only say what would change"},
            [FLAG_YES] = {"yes", NULL, "do not ask"},
        },
    .run = reset,
};

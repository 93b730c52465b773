#include "daemon/cli/command.h"

/* Each is in commands/NAME.c, but `resume`, which is beside `pause`. */
extern const struct command run_command, status_command, reload_command, pause_command, resume_command, check_command,
    explain_command, preview_command, test_command, inspect_command, reset_command, replay_command, delta_command,
    export_command, reference_command;

const struct command *const all_commands[] = {
    &run_command,    &status_command,  &reload_command,    &pause_command,
    &resume_command, &check_command,   &explain_command,   &preview_command,
    &test_command,   &inspect_command, &reset_command,     &replay_command,
    &delta_command,  &export_command,  &reference_command, NULL,
};

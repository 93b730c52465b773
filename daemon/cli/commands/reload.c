#include "daemon/cli/control_client.h"

#include <stdlib.h>

/* Under ExecReload=, systemd names the service's own daemon, and any other on its state folder is left alone. */
static void narrow_to_service(struct daemons *daemons) {
    const char *main_pid = getenv("MAINPID");
    for (size_t i = 0; main_pid && i < daemons->count; i++)
        if (daemons->sockets[i].pid == strtol(main_pid, NULL, 10)) *daemons = (struct daemons){&daemons->sockets[i], 1};
}

static enum exit_status reload(const struct arguments *arguments) {
    if (arguments->operand_count > 1) return usage_error(arguments->command, "name at most one PATH");
    AUTO_ARENA struct arena *arena = arena_new();
    struct daemons daemons;
    struct error err;
    if (!daemons_find(arguments, 0, arena, &daemons, &err)) return print_failure(err.message);
    narrow_to_service(&daemons);
    enum exit_status worst = EXIT_OK;
    for (size_t i = 0; i < daemons.count; i++) {
        enum exit_status status = daemon_do(&daemons.sockets[i], "reload");
        if (status != EXIT_OK && worst != EXIT_FAILED) worst = status;
    }
    return worst;
}

const struct command reload_command = {
    .name = "reload",
    .operands = "[PATH]",
    .summary = "make the daemon apply added, changed and removed files",
    .details = "Makes the daemon read all its pipeline files again, and waits for the outcome. Changes take\n"
               "effect between batches, failed pipelines start again, and the others are not disturbed.\n"
               "After a bad edit the previous version goes on, and the exit status is 78.\n\n" FINDING_THE_DAEMON,
    .example = "weir reload",
    .run = reload,
};

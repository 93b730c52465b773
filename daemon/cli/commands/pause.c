/* `weir pause` and `weir resume`. */
#include "core/text/suggest.h"
#include "daemon/cli/control_client.h"

static enum exit_status ask_its_daemon(const struct arguments *arguments) {
    if (arguments->operand_count < 1 || arguments->operand_count > 2)
        return usage_error(arguments->command, "name one pipeline; `weir status` lists them");
    AUTO_ARENA struct arena *arena = arena_new();
    const char *name = arguments->operands[0];
    struct daemons daemons;
    struct error err;
    if (!daemons_find(arguments, 1, arena, &daemons, &err)) return print_failure(err.message);

    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < daemons.count; i++) {
        json_auto_t *pipelines = daemon_pipelines(&daemons.sockets[i], &err);
        if (!pipelines) return print_failure(err.message);
        for (size_t j = 0; j < json_array_size(pipelines); j++) {
            const char *other = arena_strdup(arena, json_text(json_array_get(pipelines, j), "name"));
            if (strcmp(other, name) == 0)
                return daemon_do(&daemons.sockets[i], arena_printf(arena, "%s %s", arguments->command->name, name));
            suggestion_offer(&suggestion, other);
        }
    }
    const char *hint = suggestion.best ? suggestion_hint(&suggestion) : "; `weir status` lists the names";
    return print_failure(arena_printf(arena, "the daemon has no pipeline named '%s'%s", name, hint));
}

const struct command pause_command = {
    .name = "pause",
    .operands = "NAME [PATH]",
    .summary = "stop one pipeline of the daemon until it is resumed",
    .details =
        "Stops a pipeline between batches and closes its checkpoint, which can then be copied or\n"
        "reset. It stays paused through reloads, but not through a restart of the daemon.\n\n" FINDING_THE_DAEMON,
    .example = "weir pause clicks",
    .run = ask_its_daemon,
};

const struct command resume_command = {
    .name = "resume",
    .operands = "NAME [PATH]",
    .summary = "start a paused or failed pipeline again",
    .details = "Starts a pipeline that is paused, has failed or finished, or is waiting to retry. It runs\n"
               "the file as it is now, from the last committed batch. If the file is refused, nothing\n"
               "starts, and the exit status is 78.\n\n" FINDING_THE_DAEMON,
    .example = "weir resume clicks",
    .run = ask_its_daemon,
};

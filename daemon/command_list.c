#include "daemon/command.h"

/* X(name) stands for `name_command` of commands/name.c. */
#define COMMANDS(X)                                                                                                    \
    X(run)                                                                                                             \
    X(status)                                                                                                          \
    X(reload) X(pause) X(resume) X(check) X(explain) X(preview) X(test) X(inspect) X(reset) X(replay) X(delta)         \
        X(export) X(reference)

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,
COMMANDS(DECLARE)
const struct command *const all_commands[] = {COMMANDS(ADDRESS) NULL};

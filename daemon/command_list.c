#include "daemon/command.h"

/* X(name) stands for `name_command` of commands/name.c. */
<<<<<<< HEAD
#define COMMANDS(X) X(run) X(status) X(reload) X(pause) X(resume) X(check) X(inspect) X(reset) X(delta) X(reference)
=======
#define COMMANDS(X) X(run) X(check) X(inspect) X(reset) X(delta) X(export) X(reference)
>>>>>>> b0c37dd (Add weir export spark)

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,
COMMANDS(DECLARE)
const struct command *const all_commands[] = {COMMANDS(ADDRESS) NULL};

/* A command is one file in commands/, which exports its table, and one word in command_list.c. */
#pragma once

#include "daemon/service/pipeline_files.h"

#define EXIT_STATUS_TEXT "0 success, 1 a pipeline or test failed, 2 wrong usage, 78 invalid pipeline."
#define STATE_DIR_TEXT                                                                                                 \
    "Without --state-dir, checkpoints go to $STATE_DIRECTORY, else to /var/lib/weir\n"                                 \
    "for files under /etc/weir, else to .weir beside the pipeline file."

#define MAX_FLAGS 32

struct flag {
    const char *name;       /* Without the dashes. */
    const char *value_name; /* NULL for a switch. */
    const char *doc;
    const char *const *choices; /* The only values that it takes, ending with NULL; or NULL. */
    bool once;                  /* Giving it twice is refused, where a user could expect both values to count. */
};

struct arguments {
    const struct command *command;
    const char *values[MAX_FLAGS]; /* By the flag's index: NULL when absent, "" for a switch that was given. */
    const char *state_dir;         /* NULL when absent. */
    char **operands;
    size_t operand_count;
    bool wants_help;
};

struct command {
    const char *name, *operands, *summary;
    const char *details, *example; /* For --help. */
    struct flag flags[MAX_FLAGS];  /* Every command also takes --state-dir and --help. */
    bool takes_urls;               /* It checks its operands' schemes itself, and the stores' flags follow its own. */
    bool takes_more_operands;      /* Others follow its pipeline FILE. */
    enum exit_status (*run)(const struct arguments *arguments);
};

/* In the order of --help, ending with NULL. */
extern const struct command *const all_commands[];
/* What every command takes. */
extern const struct flag state_dir_flag, help_flag;

/* `words` follow the command's name, and are reordered. Paths lose their `file:`. False after a usage error. */
bool arguments_parse(const struct command *command, char **words, size_t count, struct arguments *arguments);
/* The index of the flag's value in its `choices`. `*choice` stays when the flag is absent. False after a usage error.
 */
bool arguments_choice(const struct arguments *arguments, size_t flag, int *choice);
/* The same for a number from 1 to `max`. */
bool arguments_count(const struct arguments *arguments, size_t flag, int64_t max, int64_t *count);

static inline const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static inline struct pipeline_paths arguments_paths(const struct arguments *arguments) {
    return (struct pipeline_paths){arguments->operands, arguments->operand_count, arguments->state_dir};
}

/* Prints "weir: " and the message to standard error, and returns EXIT_FAILED. */
enum exit_status print_failure(const char *message);
/* The command's flag at `index`, but for --state-dir and --help. Its name is NULL after the last. */
struct flag command_flag(const struct command *command, size_t index);
void command_print_help(const struct command *command);
/* Prints the message and where to find help. `command` may be NULL. */
PRINTF_LIKE(2) enum exit_status usage_error(const struct command *command, const char *format, ...);

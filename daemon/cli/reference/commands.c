/* The command line, as a man page and as bash completion. */
#include "core/base/memory.h"
#include "daemon/cli/command.h"
#include "daemon/cli/reference/pages.h"
#include "daemon/cli/reference/roff.h"

#include <stdio.h>

static void man_flag(struct flag flag) {
    AUTO_FREE char *term =
        mem_printf("`--%s`%s%s", flag.name, flag.value_name ? " " : "", flag.value_name ? flag.value_name : "");
    roff_entry("TP", term, flag.doc);
}

static void man_command(const struct command *command) {
    AUTO_FREE char *heading = mem_printf("weir %s %s", command->name, command->operands);
    roff_entry("SS", heading, command->details);
    for (size_t i = 0; command_flag(command, i).name; i++) man_flag(command_flag(command, i));
    roff_request("PP", "Example:");
    roff_example(command->example);
}

void print_commands_man_page(void) {
    roff_title("weir", 1, "run streaming pipelines with Spark's results, exactly once");
    roff_entry("SH", "SYNOPSIS", "`weir` COMMAND [OPTION]... [PATH]...");
    roff_entry("SH", "DESCRIPTION",
               "weir runs pipelines, each described by one YAML file, and keeps each one's positions and state in a "
               "SQLite checkpoint. It logs to standard error.");
    roff_entry("SH", "OPTIONS", "Every command takes these.");
    man_flag(state_dir_flag);
    man_flag(help_flag);
    roff_request("PP", STATE_DIR_TEXT);
    roff_request("SH", "COMMANDS");
    for (size_t i = 0; all_commands[i]; i++) man_command(all_commands[i]);
    roff_entry("SH", "EXIT STATUS", EXIT_STATUS_TEXT);
    roff_request("SH", "FILES");
    roff_entry("TP", "`/etc/weir/pipelines`", "The pipelines that weir.service runs.");
    roff_entry("TP", "`/var/lib/weir`", "Their checkpoints and rejected rows.");
    roff_entry("SH", "SEE ALSO", "`weir.yaml`(5), and the manual in `share/doc/weir` under the installation's prefix.");
}

static void complete_choices(const struct command *command, struct flag flag) {
    if (!flag.choices) return;
    printf("    %s:--%s) _weir_words '", command->name, flag.name);
    for (size_t i = 0; flag.choices[i]; i++) printf("%s%s", i ? " " : "", flag.choices[i]);
    puts("' ;;");
}

/* An operand such as "optimize|vacuum TABLE" or "[a|b]" starts with words to be typed as they are. */
static void complete_first_operand(const struct command *command) {
    const char *words = command->operands + (*command->operands == '[');
    size_t length = strspn(words, "abcdefghijklmnopqrstuvwxyz-|");
    if (!length) return;
    printf("    %s:%s) _weir_words '", command->name, command->name);
    for (size_t i = 0; i < length; i++) putchar(words[i] == '|' ? ' ' : words[i]);
    puts("' ;;");
}

/* Where it offers nothing, bash falls back on file names. */
void print_bash_completion(void) {
    printf("# shellcheck shell=bash\n# Printed by `weir reference completion`.\n\n"
           "_weir_words() {\n    mapfile -t COMPREPLY < <(compgen -W \"$1\" -- \"${COMP_WORDS[COMP_CWORD]}\")\n}\n\n"
           "_weir() {\n    local command=${COMP_WORDS[1]} previous=${COMP_WORDS[COMP_CWORD - 1]} flags=\n"
           "    COMPREPLY=()\n"
           "    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then\n        _weir_words '");
    for (size_t i = 0; all_commands[i]; i++) printf("%s ", all_commands[i]->name);
    puts("help --version'\n        return\n    fi\n    case $command in");
    for (size_t i = 0; all_commands[i]; i++) {
        if (!command_flag(all_commands[i], 0).name) continue;
        printf("    %s) flags='", all_commands[i]->name);
        for (size_t flag = 0; command_flag(all_commands[i], flag).name; flag++)
            printf("%s--%s", flag ? " " : "", command_flag(all_commands[i], flag).name);
        puts("' ;;");
    }
    printf("    esac\n    if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then\n        _weir_words \"$flags --%s --%s\"\n"
           "        return\n    fi\n    case $command:$previous in\n",
           state_dir_flag.name, help_flag.name);
    for (size_t i = 0; all_commands[i]; i++) {
        complete_first_operand(all_commands[i]);
        for (size_t flag = 0; command_flag(all_commands[i], flag).name; flag++)
            complete_choices(all_commands[i], command_flag(all_commands[i], flag));
    }
    puts("    esac\n}\n\ncomplete -o default -F _weir weir");
}

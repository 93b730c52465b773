#include "daemon/cli/command.h"
#include "daemon/cli/reference/pages.h"

#include <string.h>

#define TOPICS "options|functions|schema|man|man-options|completion"

static const struct {
    const char *name;
    void (*print)(void);
} topics[] = {
    {"options", print_options_markdown}, {"functions", print_functions_markdown}, {"schema", print_json_schema},
    {"man", print_commands_man_page},    {"man-options", print_options_man_page}, {"completion", print_bash_completion},
};

static enum exit_status reference(const struct arguments *arguments) {
    const char *wanted = arguments->operand_count ? arguments->operands[0] : "options";
    for (size_t i = 0; i < COUNT_OF(topics) && arguments->operand_count <= 1; i++) {
        if (strcmp(wanted, topics[i].name) != 0) continue;
        topics[i].print();
        return EXIT_OK;
    }
    return usage_error(arguments->command, "name one topic of " TOPICS);
}

const struct command reference_command = {
    .name = "reference",
    .operands = "[" TOPICS "]",
    .summary = "print every option of a pipeline file, or every function",
    .details = "Prints every option of a pipeline file, or every function of its expressions, as Markdown.\n"
               "The other topics are a JSON Schema for editors, the man pages weir(1) and weir.yaml(5),\n"
               "and completion for bash.",
    .example = "weir reference functions | grep date_trunc",
    .run = reference,
};

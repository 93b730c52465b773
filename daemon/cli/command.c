#include "daemon/cli/command.h"

#include "config/path.h"
#include "connectors/common/storage/storage.h"
#include "core/base/memory.h"
#include "core/text/number_text.h"
#include "core/text/suggest.h"
#include "daemon/service/terminal.h"

#include <inttypes.h>

const struct flag state_dir_flag = {"state-dir", "DIR", "where checkpoints go (default: see below)"};
const struct flag help_flag = {"help", NULL, "show this help"};

enum exit_status usage_error(const struct command *command, const char *format, ...) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *message = ARENA_FORMAT(arena, format);
    const char *program = command ? arena_printf(arena, "weir %s", command->name) : "weir";
    (void)fprintf(stderr, "%s: %s\nTry '%s --help'.\n", program, message, program);
    return EXIT_USAGE;
}

enum exit_status print_failure(const char *message) {
    (void)fputs("weir: ", stderr);
    print_escaped(stderr, str_of(message));
    (void)fputc('\n', stderr);
    return EXIT_FAILED;
}

struct flag command_flag(const struct command *command, size_t index) {
    size_t own = 0;
    while (own < MAX_FLAGS && command->flags[own].name) own++;
    if (index < own) return command->flags[index];
    const struct storage_flag *flag = command->takes_urls ? storage_flag(index - own) : NULL;
    ASSERT(!flag || index < MAX_FLAGS);
    return flag ? (struct flag){flag->name, flag->value_name, flag->doc} : (struct flag){0};
}

static void print_flag(struct flag flag) {
    int width = printf("  --%s %s", flag.name, flag.value_name ? flag.value_name : "");
    printf("%*s%s\n", MAX(26 - width, 1), "", flag.doc);
}

void command_print_help(const struct command *command) {
    printf("Usage: weir %s [OPTION]... %s\n\n%s\n\nOptions:\n", command->name, command->operands, command->details);
    for (size_t i = 0; command_flag(command, i).name; i++) print_flag(command_flag(command, i));
    print_flag(state_dir_flag);
    print_flag(help_flag);
    printf("\n" STATE_DIR_TEXT "\n\nExample:\n  %s\n", command->example);
}

/* Returns where the flag's value goes, or NULL after a usage error. */
static const char **find_flag(struct arguments *arguments, const char *name, struct flag *found) {
    const struct command *command = arguments->command;
    *found = state_dir_flag;
    if (strcmp(name, state_dir_flag.name) == 0) return &arguments->state_dir;
    struct suggestion suggestion = {.wanted = name};
    suggestion_offer(&suggestion, state_dir_flag.name);
    suggestion_offer(&suggestion, help_flag.name);
    for (size_t i = 0; (*found = command_flag(command, i)).name; i++) {
        if (strcmp(name, found->name) == 0) return &arguments->values[i];
        suggestion_offer(&suggestion, found->name);
    }
    if (suggestion.best)
        usage_error(command, "unknown option '--%s'; did you mean '--%s'?", name, suggestion.best);
    else
        usage_error(command, "unknown option '--%s'", name);
    return NULL;
}

static bool read_local_path(const struct command *command, const char **path) {
    *path = path_without_file_scheme(*path);
    if (!path_has_scheme(*path)) return true;
    /* A URL may hold a password, so only its scheme is repeated. */
    usage_error(command, "this takes local paths, and one that starts with %.*s: is not%s", (int)strcspn(*path, ":"),
                *path, path_scheme_advice(*path));
    return false;
}

/* Returns how many words the flag took; 0 after a usage error. */
static size_t read_flag(struct arguments *arguments, const char *word, const char *next_word) {
    if (word[1] != '-') {
        usage_error(arguments->command, "unknown option '%s'; options start with two dashes", word);
        return 0;
    }
    char name[64];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    struct flag flag;
    const char **value = find_flag(arguments, name, &flag);
    if (!value) return 0;

    const char *equals = strchr(word, '=');
    if (!flag.value_name) {
        *value = "";
        if (equals) usage_error(arguments->command, "--%s takes no value", name);
        return !equals;
    }
    if (flag.once && *value) {
        usage_error(arguments->command, "--%s can be given only once; run one command for each", name);
        return 0;
    }
    *value = equals ? equals + 1 : next_word;
    if (!*value || !**value || (!equals && text_starts_with(*value, "--"))) {
        usage_error(arguments->command, "--%s needs a value: --%s %s", name, name, flag.value_name);
        return 0;
    }
    bool takes_path = strcmp(flag.value_name, "DIR") == 0 || strcmp(flag.value_name, "FILE") == 0;
    if (takes_path && !read_local_path(arguments->command, value)) return 0;
    return equals ? 1 : 2;
}

bool arguments_parse(const struct command *command, char **words, size_t count, struct arguments *arguments) {
    *arguments = (struct arguments){.command = command, .operands = words};
    bool flags_ended = false;
    for (size_t i = 0; i < count;) {
        size_t taken = 1;
        if (flags_ended || words[i][0] != '-')
            words[arguments->operand_count++] = words[i];
        else if (strcmp(words[i], "--") == 0)
            flags_ended = true;
        else if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            arguments->wants_help = true;
        else
            taken = read_flag(arguments, words[i], i + 1 < count ? words[i + 1] : NULL);
        if (!taken) return false;
        i += taken;
    }
    for (size_t i = 0; !command->takes_urls && i < arguments->operand_count; i++)
        if (!read_local_path(command, (const char **)&words[i])) return false;
    return true;
}

bool arguments_choice(const struct arguments *arguments, size_t flag, int *choice) {
    const char *value = arguments->values[flag];
    if (!value) return true;
    const struct flag *def = &arguments->command->flags[flag];
    for (*choice = 0; def->choices[*choice]; ++*choice)
        if (strcmp(value, def->choices[*choice]) == 0) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    usage_error(arguments->command, "--%s must be %s, not '%s'", def->name,
                option_choices_text(&(struct option_def){.choices = def->choices}, NULL, arena), value);
    return false;
}

bool arguments_count(const struct arguments *arguments, size_t flag, int64_t max, int64_t *count) {
    const char *value = arguments->values[flag];
    if (!value || (int64_parse(str_of(value), count) && *count >= 1 && *count <= max)) return true;
    AUTO_FREE char *bound = mem_printf(" to %" PRId64, max);
    usage_error(arguments->command, "--%s must be a whole number from 1%s, not '%s'",
                arguments->command->flags[flag].name, max < INT64_MAX ? bound : "", value);
    return false;
}

#include "config/program.h"

#include "core/base/memory.h"

#include <unistd.h>

const struct option_def program_option_defs[] = {
    {"command", OPT_NODE, offsetof(struct program_options, command), .required = true,
     .doc = "The program and its arguments, as a list; no shell reads them. It runs in the pipeline file's folder."},
    {"env", OPT_MAP, offsetof(struct program_options, env),
     .doc = "Variables for the program. Of weir's own it gets only `PATH`, `HOME`, `USER`, `LOGNAME`, `TZ`, `TMPDIR`, "
            "`LANG` and `LC_*`, since any other may hold a secret."},
    {0},
};

static bool is_inherited(const char *variable, const struct node *env, struct arena *arena) {
    static const char *const starts[] = {"PATH=", "HOME=", "USER=", "LOGNAME=", "TZ=", "TMPDIR=", "LANG=", "LC_"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(variable, starts[i]))
            return !node_get(env, arena_strndup(arena, variable, strcspn(variable, "=")));
    return false;
}

static bool bind_environment(const struct node *env, struct program *program, struct arena *arena,
                             struct diagnostics *diagnostics) {
    const char **variables = NULL;
    size_t count = 0;
    bool good = true;
    for (char **variable = environ; *variable; variable++)
        if (is_inherited(*variable, env, arena)) ARENA_PUSH(arena, variables, count, arena_strdup(arena, *variable));
    for (size_t i = 0; env && i < env->count; i++) {
        const struct node *key = env->entries[i].key, *value = env->entries[i].value;
        const char *name = key->scalar.text;
        if (!*name || strchr(name, '='))
            good = diagnose(diagnostics, key->pos, "a variable's name cannot be empty or hold '='; write NAME: value");
        ARENA_PUSH(arena, variables, count, arena_printf(arena, "%s=%s", name, value->scalar.text));
    }
    ARENA_PUSH(arena, variables, count, NULL);
    program->environment = variables;
    return good;
}

static bool bind_words(const struct node *command, struct program *program, struct arena *arena,
                       struct diagnostics *diagnostics) {
    if (command->kind != NODE_LIST || !command->count)
        return diagnose(diagnostics, command->pos,
                        "command must be a list of the program and its arguments, such as [python3, score.py]; for a "
                        "shell, write [sh, -c, 'first | second']");
    const char **words = ARENA_ARRAY(arena, const char *, command->count + 1);
    program->words = words;
    bool good = true;
    for (size_t i = 0; i < command->count; i++) {
        const struct node *word = command->entries[i].value;
        words[i] = word->scalar.text;
        if (word->broken)
            good = false;
        else if (!words[i])
            good = diagnose(diagnostics, word->pos, "YAML reads this argument as %s; put it in quotes",
                            node_kind_name(word));
        else if (word->secret)
            good = diagnose(diagnostics, word->pos,
                            "this argument holds a secret, and any user can read a command line; pass it in `env`");
    }
    return good;
}

bool program_bind(const struct program_options *options, struct program *program, struct arena *arena,
                  struct diagnostics *diagnostics) {
    program->folder = config_path(".", options->command->pos.file, arena);
    bool good = bind_words(options->command, program, arena, diagnostics);
    if (!bind_environment(options->env, program, arena, diagnostics) || !good) return false;
    const char *name = program->words[0];
    AUTO_FREE char *path = program_find(program);
    if (!path)
        diagnose_warning(diagnostics, options->command->entries[0].value->pos, "there is no executable file '%s'%s",
                         name,
                         strchr(name, ' ')   ? "; put a comma between the program and each argument"
                         : strchr(name, '/') ? "; check the path and its permissions"
                                             : " on PATH; for one beside the pipeline file, start with ./");
    return true;
}

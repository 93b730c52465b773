#include "connectors/kafka/kafka.h"
#include "core/base/memory.h"
#include "core/os/thread.h"
#include "core/text/suggest.h"
#include "daemon/cli/command.h"
#include "daemon/service/version.h"
#include "state/sqlite_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void print_help(FILE *out) {
    (void)fputs("Usage: weir COMMAND [OPTION]... [PATH]...\n\n"
                "Runs streaming pipelines, each described by one YAML file.\n\nCommands:\n",
                out);
    for (size_t i = 0; all_commands[i]; i++)
        (void)fprintf(out, "  %-11s%s\n", all_commands[i]->name, all_commands[i]->summary);
    (void)fputs("\n'weir COMMAND --help' describes a command, and 'weir --version' names this build.\n"
                "Exit status: " EXIT_STATUS_TEXT "\n",
                out);
}

static const struct command *find_command(const char *name) {
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; all_commands[i]; i++) {
        if (strcmp(name, all_commands[i]->name) == 0) return all_commands[i];
        suggestion_offer(&suggestion, all_commands[i]->name);
    }
    if (name[0] == '-')
        usage_error(NULL, "a command must come before '%s'", name);
    else if (strpbrk(name, "./"))
        usage_error(NULL, "unknown command '%s'; did you mean 'weir run %s'?", name, name);
    else
        usage_error(NULL, "unknown command '%s'%s", name, suggestion_hint(&suggestion));
    return NULL;
}

static enum exit_status dispatch(char **words, size_t count) {
    if (count == 0) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts("weir " WEIR_VERSION " (commit " WEIR_COMMIT ")");
        return EXIT_OK;
    }
    bool wants_help = strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0;
    if (wants_help && count == 1) {
        print_help(stdout);
        return EXIT_OK;
    }
    const struct command *command = find_command(words[wants_help]);
    struct arguments arguments;
    if (!command || !arguments_parse(command, words + 1, count - 1, &arguments)) return EXIT_USAGE;
    if (!wants_help && !arguments.wants_help) return command->run(&arguments);
    command_print_help(command);
    return EXIT_OK;
}

/* With one of them closed, the next file opened would take its number and have log lines written into it. */
static bool occupy_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd) return false;
    return true;
}

int main(int argc, char **argv) {
    if (!occupy_standard_descriptors()) return EXIT_FAILED;
    mem_setup();
    thread_setup();
    sqlite_count_memory();
    /* A thread that connects to PostgreSQL is detached, and may still be in OpenSSL while the process exits. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    enum exit_status status = dispatch(argv + 1, (size_t)MAX(argc - 1, 0));
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_OK) {
        (void)fprintf(stderr, "weir: cannot write to standard output: %s\n", strerror(errno));
        status = EXIT_FAILED;
    }
    /* Exit handlers would free what its threads use, such as an OpenSSL that is linked into librdkafka. */
    if (kafka_is_still_closing()) _exit((int)status);
    return (int)status;
}

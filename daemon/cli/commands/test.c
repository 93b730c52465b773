#include "daemon/cli/cases/case.h"
#include "daemon/cli/command.h"
#include "daemon/service/terminal.h"

#include <stdio.h>
#include <sys/stat.h>

struct tally {
    size_t passed, failed;
    bool interrupted;
};

/* Text from data or a program must not steer the terminal. */
static void print_indented(struct str text) {
    for (struct str line; str_take_line(&text, &line); putchar('\n')) {
        (void)fputs("  ", stdout);
        print_escaped(stdout, line);
    }
}

/* In a folder, a file that is no case, such as a pipeline, is skipped. */
static void test_file(struct tally *tally, const char *path, bool named) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct case_file file = {path, NULL, arena, diagnostics_new(), {.arena = arena}};
    diagnostics_excuse_unread_secrets(file.diagnostics);
    file.root = config_load(path, arena, file.diagnostics);
    bool has_expressions = node_get(file.root, "expressions") != NULL;
    bool is_case = has_expressions || node_get(file.root, "pipeline") || node_get(file.root, "runs");
    if (!is_case && file.root && !named) {
        diagnostics_free(file.diagnostics);
        return;
    }
    if (!is_case && file.root)
        diagnose(file.diagnostics, file.root->pos,
                 "this is no case: a case names its `pipeline` and has `runs`; see `weir test --help`");
    if (!diagnostics_error_count(file.diagnostics)) (has_expressions ? expression_case_run : pipeline_case_run)(&file);
    if (diagnostics_error_count(file.diagnostics)) diagnostics_render(file.diagnostics, &file.failures);

    const struct node *about = node_get(file.root, "about");
    const char *line = about && about->scalar.text && file.failures.length ? about->scalar.text : "";
    printf("%s %s%s%.*s\n", file.failures.length ? "FAIL" : "ok  ", path, *line ? ": " : "", (int)strcspn(line, "\n"),
           line);
    print_indented(buffer_str(&file.failures));
    (void)fflush(stdout);
    ++*(file.failures.length ? &tally->failed : &tally->passed);
    tally->interrupted = file.interrupted;
    diagnostics_free(file.diagnostics);
}

static void test_folder(struct tally *tally, const char *folder) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char **path = folder_list(folder, true, arena);
    if (!path) test_file(tally, folder, true);
    for (struct stat status; path && *path && !tally->interrupted; path++) {
        if (lstat(*path, &status) != 0) continue;
        if (S_ISDIR(status.st_mode))
            test_folder(tally, *path);
        else if (is_yaml_file(*path))
            test_file(tally, *path, false);
    }
}

static enum exit_status test(const struct arguments *arguments) {
    if (!arguments->operand_count) return usage_error(arguments->command, "name a case file, or a folder of them");
    struct tally tally = {0};
    for (size_t i = 0; i < arguments->operand_count && !tally.interrupted; i++) {
        struct stat status;
        if (stat(arguments->operands[i], &status) == 0 && S_ISDIR(status.st_mode))
            test_folder(&tally, arguments->operands[i]);
        else
            test_file(&tally, arguments->operands[i], true);
    }
    if (!tally.passed && !tally.failed)
        return print_failure("found no case: a case is a *.yaml file that names its `pipeline` and has `runs`");
    printf("%zu passed, %zu failed\n", tally.passed, tally.failed);
    return tally.failed ? EXIT_FAILED : EXIT_OK;
}

const struct command test_command = {
    .name = "test",
    .operands = "CASE...",
    .summary = "run pipelines on given rows, and compare what comes out",
    .details = "Runs each case file, or those in a folder, without reaching any source or sink, and shows a diff\n"
               "for each that fails. A case:\n\n"
               "  pipeline: ../clicks.yaml\n"
               "  runs:\n"
               "    - rows:\n"
               "        clicks: [{page: /, ts: 2026-03-01T12:00:00Z}]\n"
               "      flush: true\n"
               "      expect:\n"
               "        lake: [{page: /, views: 1}]",
    .example = "weir test tests/",
    .run = test,
};

#include "core/text/suggest.h"
#include "core/time/interval_text.h"
#include "daemon/cli/delta/task.h"
#include "daemon/service/owner.h"

#include <stdlib.h>

/* Each is in delta/NAME.c. */
extern const struct delta_task delta_alter_task, delta_delete_task, delta_describe_task, delta_history_task,
    delta_optimize_task, delta_restore_task, delta_vacuum_task;

static const struct delta_task *const tasks[] = {&delta_alter_task,   &delta_delete_task,   &delta_describe_task,
                                                 &delta_history_task, &delta_optimize_task, &delta_restore_task,
                                                 &delta_vacuum_task};

/* NULL after a usage error. */
static const struct delta_task *find_task(const struct arguments *arguments) {
    struct suggestion suggestion = {.wanted = arguments->operand_count ? arguments->operands[0] : ""};
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        if (strcmp(tasks[i]->name, suggestion.wanted) == 0) return tasks[i];
        suggestion_offer(&suggestion, tasks[i]->name);
    }
    usage_error(arguments->command, "say what to do: alter, delete, describe, history, optimize, restore or vacuum%s",
                suggestion_hint(&suggestion));
    return NULL;
}

static enum exit_status read_flags(const struct delta_task *task, struct delta_request *request) {
    const struct command *command = request->arguments->command;
    const char *const *values = request->arguments->values;
    if (request->arguments->operand_count != 2) return usage_error(command, "%s takes one table", task->name);
    for (unsigned flag = 0; flag < DELTA_FLAG_STORE; flag++) {
        const struct flag *def = &command->flags[flag];
        if (values[flag] && !(task->takes & 1U << flag))
            return usage_error(command, "%s takes no --%s", task->name, def->name);
        if (!values[flag] && task->needs & 1U << flag)
            return usage_error(command, "%s needs --%s %s", task->name, def->name, def->value_name);
    }
    if (task == &delta_alter_task && !values[DELTA_FLAG_SET] == !values[DELTA_FLAG_UNSET])
        return usage_error(command, "alter needs either --set KEY=VALUE or --unset KEY");
    struct error err;
    if (values[DELTA_FLAG_RETAIN] &&
        (!duration_parse(str_of(values[DELTA_FLAG_RETAIN]), (struct pos){0}, &request->retain_us, &err) ||
         request->retain_us < 0))
        return usage_error(command, "--retain must be a duration such as '7 days' or 12h, not '%s'",
                           values[DELTA_FLAG_RETAIN]);
    return arguments_count(request->arguments, DELTA_FLAG_LIMIT, INT64_MAX, &request->limit) ? EXIT_OK : EXIT_USAGE;
}

/* For what does not fit in memory. /tmp may be memory itself. */
static const char *temporary_folder(const struct storage_place *place) {
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : place->capabilities & STORE_POSIX ? place->root : "/var/tmp";
}

static bool open_table(struct delta_request *request, struct error *err) {
    request->storage = storage_open(&request->place, NULL, err);
    if (!request->storage) return false;
    const char *beside = arena_printf(request->arena, "%s/_weir", temporary_folder(&request->place));
    storage_set_room(request->storage, (struct room){.beside = beside});
    request->snapshot = delta_snapshot_load(request->storage, DELTA_LATEST, err);
    return request->snapshot &&
           (request->snapshot->version >= 0 ||
            error_set(err, ERR_FATAL, "%s is no Delta table: it has no commit in " DELTA_LOG_FOLDER,
                      request->place.root));
}

static enum exit_status delta(const struct arguments *arguments) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct delta_request request = {arguments, arena, .limit = INT64_MAX};
    const struct delta_task *task = find_task(arguments);
    if (!task || read_flags(task, &request) != EXIT_OK) return EXIT_USAGE;
    struct storage_options options = storage_options_of_flags(arguments->values + DELTA_FLAG_STORE);
    struct error err;
    if (!storage_locate(&request.place, arguments->operands[1], &options, arena, &err))
        return usage_error(arguments->command, "%s", err.message);
    if ((request.place.capabilities & STORE_POSIX) && !act_as_owner(request.place.root)) return EXIT_FAILED;
    bool done = open_table(&request, &err) && task->run(&request, &err);
    delta_snapshot_free(request.snapshot);
    if (request.storage) storage_close(request.storage);
    return done ? EXIT_OK : print_failure(err.message);
}

const struct command delta_command = {
    .name = "delta",
    .operands = "alter|delete|describe|history|optimize|restore|vacuum TABLE",
    .summary = "look after a Delta table",
    .details = "alter sets or removes one of the table's properties.\n"
               "delete removes the rows for which --where is true.\n"
               "describe shows the table's columns, size and features, and whether weir can write to it.\n"
               "history lists the commits, newest first.\n"
               "optimize joins small files, drops deleted rows from files, and clusters a clustered table.\n"
               "restore makes a new version with the rows, columns and properties of an earlier one.\n"
               "vacuum deletes the files that only expired versions need.\n"

               "TABLE is a folder"
#define STORE(name, heading, form) " or " form
#include "connectors/common/storage/list.def"
#undef STORE
               ".\nPipelines and other writers may go on meanwhile.",
    .example = "weir delta vacuum /var/lib/weir/tables/clicks --retain '14 days' --dry-run",
    .flags =
        {
            [DELTA_FLAG_SET] = {"set", "KEY=VALUE", "alter: the property to set", .once = true},
            [DELTA_FLAG_UNSET] = {"unset", "KEY", "alter: the property to remove", .once = true},
            [DELTA_FLAG_WHERE] = {"where", "EXPR", "delete: the rows to delete, as an SQL condition", .once = true},
            [DELTA_FLAG_TO] = {"to", "VERSION", "restore: the version, or the time, to go back to"},
            [DELTA_FLAG_TIME_ZONE] = {"time-zone", "ZONE", "delete, restore: of times that name none (default: UTC)"},
            [DELTA_FLAG_ZORDER_BY] = {"zorder-by", "COLUMNS",
                                      "optimize: put rows that are close in these columns together", .once = true},
            [DELTA_FLAG_RETAIN] = {"retain", "DURATION",
                                   "vacuum: keep versions this long (default: the table's, 7 days)"},
            [DELTA_FLAG_DRY_RUN] = {"dry-run", NULL, "delete, restore, vacuum: only say what would be done"},
            [DELTA_FLAG_FORCE] = {"force", NULL, "restore, vacuum: go against the table's retention"},
            [DELTA_FLAG_LIMIT] = {"limit", "N", "history: only the newest N commits"},
            [DELTA_FLAG_JSON] = {"json", NULL,
                                 "describe, history: as JSON; a commit is one line, with all that it says"},
        },
    .takes_urls = true,
    .run = delta,
};

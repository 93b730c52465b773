#include "connectors/delta/protocol.h"
#include "connectors/delta/write/compaction.h"
#include "connectors/delta/write/history.h"
#include "connectors/delta/write/vacuum.h"
#include "core/text/suggest.h"
#include "core/time/interval_text.h"
#include "daemon/cli/command.h"
#include "daemon/cli/cpus.h"
#include "daemon/service/owner.h"
#include "daemon/service/terminal.h"

#include <stdio.h>

enum { FLAG_RETAIN, FLAG_DRY_RUN, FLAG_FORCE, FLAG_LIMIT, FLAG_JSON, FLAG_STORE };

struct request {
    const struct arguments *arguments;
    struct storage_place place;
    struct storage *storage;
    struct delta_snapshot *snapshot;
    int64_t retain_us, limit;
};

static bool optimize(struct request *request, struct error *err) {
    struct delta_compaction compaction = {.pool = pool_new(usable_cpus())};
    bool compacted = delta_compact(request->snapshot, &compaction, err);
    pool_free(compaction.pool);
    if (compacted && compaction.files_removed)
        printf("Joined %" PRId64 " files into %" PRId64 ", as version %" PRId64 ".\n", compaction.files_removed,
               compaction.files_added, request->snapshot->version);
    else if (compacted)
        puts("Nothing was changed: no partition has files that are worth joining.");
    return compacted;
}

static void print_name(const char *name) {
    print_escaped(stdout, str_of(name));
    putchar('\n');
}

static bool vacuum(struct request *request, struct error *err) {
    const char *const *values = request->arguments->values;
    int64_t usual_ms = delta_retention_ms(request->snapshot->metadata);
    if (usual_ms == INT64_MAX)
        return error_set(err, ERR_FATAL,
                         "the table's delta.deletedFileRetentionDuration is no duration; set it to one such as "
                         "'interval 7 days'");
    struct delta_vacuum job = {.retention_ms = values[FLAG_RETAIN] ? request->retain_us / US_PER_MS : usual_ms,
                               .preview = values[FLAG_DRY_RUN] ? print_name : NULL};
    if (job.retention_ms < usual_ms && !values[FLAG_FORCE])
        return error_set(
            err, ERR_FATAL,
            "--retain %s is shorter than the table's retention of %s, so it can delete files that a writer "
            "is about to commit or that a reader still needs. If nothing uses the table and no pipeline "
            "has a batch pending for it, add --force",
            values[FLAG_RETAIN], duration_text(usual_ms * US_PER_MS).text);
    if (!delta_vacuum(request->snapshot, &job, err)) return false;
    printf("%s %" PRId64 " file%s, %.1f MiB.\n", job.preview ? "A vacuum would delete" : "Deleted", job.files,
           plural(job.files), (double)job.bytes / (1 << 20));
    return true;
}

static void print_event(const struct delta_event *event) {
    printf("%7" PRId64 "  %s  ", event->version, utc_text(event->time_us).text);
    int width = (int)print_escaped(stdout, str_of(event->operation ? event->operation : "-"));
    printf("%*s", MAX(16 - width, 0), "");
    printf("  %5" PRId64 "  %7" PRId64 "  ", event->files_added, event->files_removed);
    print_name(event->engine ? event->engine : "-");
}

static void print_event_as_json(const struct delta_event *event) {
    struct str info = event->info.length ? event->info : STR("null");
    printf("{\"version\":%" PRId64 ",\"time\":\"%s\",\"filesAdded\":%" PRId64 ",\"filesRemoved\":%" PRId64
           ",\"commitInfo\":%.*s}\n",
           event->version, utc_text(event->time_us).text, event->files_added, event->files_removed, STR_ARGS(info));
}

static bool history(struct request *request, struct error *err) {
    bool as_json = request->arguments->values[FLAG_JSON];
    if (!as_json) printf("VERSION  %-24s  %-16s  ADDED  REMOVED  WRITER\n", "TIME", "OPERATION");
    return delta_history(request->storage, request->limit, as_json ? print_event_as_json : print_event, err);
}

static const struct task {
    const char *name;
    bool (*run)(struct request *request, struct error *err);
    unsigned flags; /* Bit 1 << flag for those before FLAG_STORE that it takes. */
} tasks[] = {
    {"optimize", optimize},
    {"vacuum", vacuum, 1U << FLAG_RETAIN | 1U << FLAG_DRY_RUN | 1U << FLAG_FORCE},
    {"history", history, 1U << FLAG_LIMIT | 1U << FLAG_JSON},
};

/* NULL after a usage error. */
static const struct task *find_task(const struct arguments *arguments) {
    struct suggestion suggestion = {.wanted = arguments->operand_count ? arguments->operands[0] : ""};
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        if (strcmp(tasks[i].name, suggestion.wanted) == 0) return &tasks[i];
        suggestion_offer(&suggestion, tasks[i].name);
    }
    usage_error(arguments->command, "say what to do: optimize, vacuum or history%s", suggestion_hint(&suggestion));
    return NULL;
}

static enum exit_status read_flags(const struct task *task, struct request *request) {
    const struct command *command = request->arguments->command;
    const char *const *values = request->arguments->values;
    if (request->arguments->operand_count != 2) return usage_error(command, "%s takes one table", task->name);
    for (unsigned flag = 0; flag < FLAG_STORE; flag++)
        if (values[flag] && !(task->flags & 1U << flag))
            return usage_error(command, "%s takes no --%s", task->name, command->flags[flag].name);
    struct error err;
    if (values[FLAG_RETAIN] &&
        (!duration_parse(str_of(values[FLAG_RETAIN]), (struct pos){0}, &request->retain_us, &err) ||
         request->retain_us < 0))
        return usage_error(command, "--retain must be a duration such as '7 days' or 12h, not '%s'",
                           values[FLAG_RETAIN]);
    return arguments_count(request->arguments, FLAG_LIMIT, INT64_MAX, &request->limit) ? EXIT_OK : EXIT_USAGE;
}

static bool open_table(struct request *request, struct error *err) {
    request->storage = storage_open(&request->place, NULL, err);
    request->snapshot = request->storage ? delta_snapshot_load(request->storage, DELTA_LATEST, err) : NULL;
    return request->snapshot &&
           (request->snapshot->version >= 0 ||
            error_set(err, ERR_FATAL, "%s is no Delta table: it has no commit in " DELTA_LOG_FOLDER,
                      request->place.root));
}

static enum exit_status delta(const struct arguments *arguments) {
    struct request request = {arguments, .limit = INT64_MAX};
    const struct task *task = find_task(arguments);
    if (!task || read_flags(task, &request) != EXIT_OK) return EXIT_USAGE;
    AUTO_ARENA struct arena *arena = arena_new();
    struct storage_options options = storage_options_of_flags(arguments->values + FLAG_STORE);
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
    .operands = "optimize|vacuum|history TABLE",
    .summary = "look after a Delta table",
    .details = "optimize joins each partition's small files, vacuum deletes the files that only expired versions\n"
               "need, and history lists the commits, newest first. TABLE is a folder"
#define STORE(name, heading, form) " or " form
#include "connectors/common/storage/list.def"
#undef STORE
               ".\nPipelines and other writers may go on meanwhile.",
    .example = "weir delta vacuum /var/lib/weir/tables/clicks --retain '14 days' --dry-run",
    .flags =
        {
            [FLAG_RETAIN] = {"retain", "DURATION", "vacuum: keep versions this long (default: the table's, 7 days)"},
            [FLAG_DRY_RUN] = {"dry-run", NULL, "vacuum: only list the files"},
            [FLAG_FORCE] = {"force", NULL, "vacuum: allow less than the table's retention"},
            [FLAG_LIMIT] = {"limit", "N", "history: only the newest N commits"},
            [FLAG_JSON] = {"json", NULL, "history: one object a line, with all that the commit says"},
        },
    .takes_urls = true,
    .run = delta,
};

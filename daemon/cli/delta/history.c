#include "connectors/delta/write/history.h"
#include "core/time/interval_text.h"
#include "daemon/cli/delta/task.h"
#include "daemon/service/terminal.h"

#include <stdio.h>

static void print_event(const struct delta_event *event) {
    printf("%7" PRId64 "  %s  ", event->version, utc_text(event->time_us).text);
    int width = (int)print_escaped(stdout, str_of(event->operation ? event->operation : "-"));
    printf("%*s", MAX(16 - width, 0), "");
    printf("  %5" PRId64 "  %7" PRId64 "  ", event->files_added, event->files_removed);
    print_escaped(stdout, str_of(event->engine ? event->engine : "-"));
    putchar('\n');
}

static void print_event_as_json(const struct delta_event *event) {
    struct str info = event->info.length ? event->info : STR("null");
    printf("{\"version\":%" PRId64 ",\"time\":\"%s\",\"filesAdded\":%" PRId64 ",\"filesRemoved\":%" PRId64
           ",\"commitInfo\":%.*s}\n",
           event->version, utc_text(event->time_us).text, event->files_added, event->files_removed, STR_ARGS(info));
}

static bool history(struct delta_request *request, struct error *err) {
    bool as_json = request->arguments->values[DELTA_FLAG_JSON];
    if (!as_json) printf("VERSION  %-24s  %-16s  ADDED  REMOVED  WRITER\n", "TIME", "OPERATION");
    return delta_history(request->storage, request->limit, as_json ? print_event_as_json : print_event, err);
}

const struct delta_task delta_history_task = {"history", history,
                                              .takes = 1U << DELTA_FLAG_LIMIT | 1U << DELTA_FLAG_JSON};

#include "daemon/supervisor.h"

#include "daemon/log.h"
#include "daemon/runner.h"
#include "daemon/version.h"

#include <event2/event.h>
#include <event2/thread.h>
#include <signal.h>
#include <unistd.h>

/* Leaving without waiting is as safe as kill -9, which the commit protocol is built for. */
#define STOP_DEADLINE_SECONDS 5

struct supervisor {
    struct catalog *catalog;
    struct run_options options;
    struct event_base *base;
    struct event *runner_ended, *deadline;
    struct runner **runners; /* One for each entry of the catalog; NULL when it is not running. */
    size_t running;
    bool stopping, any_failed, any_invalid;
};

static enum exit_status outcome(const struct supervisor *supervisor) {
    /* A daemon that was told to stop has done nothing wrong; a finite run still owes its caller the failures. */
    if (supervisor->stopping && !supervisor->options.available_now) return EXIT_OK;
    if (supervisor->any_failed) return EXIT_FAILED;
    return supervisor->any_invalid ? EXIT_CONFIG : EXIT_OK;
}

static void on_runner_ended(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct supervisor *supervisor = context;
    for (size_t i = 0; i < supervisor->catalog->count; i++) {
        if (!supervisor->runners[i] || !runner_has_ended(supervisor->runners[i])) continue;
        enum exit_status status = runner_finish(supervisor->runners[i]);
        supervisor->runners[i] = NULL;
        supervisor->running--;
        supervisor->any_failed |= status == EXIT_FAILED;
        supervisor->any_invalid |= status == EXIT_CONFIG;
    }
    if (supervisor->running == 0) event_base_loopbreak(supervisor->base);
}

static void on_deadline(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct supervisor *supervisor = context;
    for (size_t i = 0; i < supervisor->catalog->count; i++)
        if (supervisor->runners[i])
            log_message(REPORT_WARNING, pipeline_name(supervisor->catalog->entries[i].pipeline),
                        "still busy; leaving it, and the next start goes on from its last committed batch");
    _exit((int)outcome(supervisor));
}

static void on_alarm(int signal_number) {
    (void)signal_number;
    _exit(EXIT_OK);
}

static void on_signal(evutil_socket_t signal_number, short what, void *context) {
    (void)what;
    struct supervisor *supervisor = context;
    if (signal_number == SIGHUP) {
        log_message(REPORT_WARNING, NULL, "SIGHUP is ignored; restart weir to apply changed pipeline files");
        return;
    }
    if (supervisor->stopping) {
        event_active(supervisor->deadline, 0, 0);
        return;
    }
    supervisor->stopping = true;
    evtimer_add(supervisor->deadline, &(struct timeval){.tv_sec = STOP_DEADLINE_SECONDS});
    /* The loop itself can be held up, by a log that nobody reads. */
    (void)signal(SIGALRM, on_alarm);
    alarm(STOP_DEADLINE_SECONDS + 2);
    log_message(REPORT_INFO, NULL, "stopping on %s", signal_number == SIGINT ? "SIGINT" : "SIGTERM");
    for (size_t i = 0; i < supervisor->catalog->count; i++)
        if (supervisor->runners[i]) runner_stop(supervisor->runners[i]);
}

static void start_entry(struct supervisor *supervisor, size_t index) {
    struct catalog_entry *entry = &supervisor->catalog->entries[index];
    log_diagnostics(NULL, entry->diagnostics);
    if (!entry->pipeline) {
        log_message(REPORT_ERROR, NULL, "%s is not started", entry->path);
        supervisor->any_invalid = true;
    } else if (!pipeline_enabled(entry->pipeline)) {
        log_message(REPORT_INFO, pipeline_name(entry->pipeline), "not started: it has 'enabled: false'");
    } else {
        supervisor->runners[index] = runner_start(entry, supervisor->options, supervisor->runner_ended);
        supervisor->running += supervisor->runners[index] != NULL;
        supervisor->any_failed |= supervisor->runners[index] == NULL;
    }
}

static void run_loop(struct supervisor *supervisor) {
    static const int signal_numbers[] = {SIGTERM, SIGINT, SIGHUP};
    struct event *signals[COUNT_OF(signal_numbers)];
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++) {
        signals[i] = evsignal_new(supervisor->base, signal_numbers[i], on_signal, supervisor);
        evsignal_add(signals[i], NULL);
    }
    /* A closed pipe and a file size limit are errors for whoever writes, not the end of every pipeline. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);

    unsigned threads = pool_threads(supervisor->options.pool);
    log_message(REPORT_INFO, NULL, "weir " WEIR_VERSION " with %u thread%s", threads, threads == 1 ? "" : "s");
    for (size_t i = 0; i < supervisor->catalog->count; i++) start_entry(supervisor, i);
    if (supervisor->running) event_base_dispatch(supervisor->base);

    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++) event_free(signals[i]);
}

enum exit_status supervise(struct catalog *catalog, struct run_options options) {
    struct supervisor supervisor = {catalog, options, evthread_use_pthreads() == 0 ? event_base_new() : NULL};
    if (!supervisor.base) {
        log_message(REPORT_ERROR, NULL, "cannot start the event loop; is the limit on open files too low?");
        return EXIT_FAILED;
    }
    supervisor.runners = ARENA_ARRAY(catalog->arena, struct runner *, catalog->count);
    supervisor.runner_ended = event_new(supervisor.base, -1, 0, on_runner_ended, &supervisor);
    supervisor.deadline = evtimer_new(supervisor.base, on_deadline, &supervisor);
    run_loop(&supervisor);
    event_free(supervisor.deadline);
    event_free(supervisor.runner_ended);
    event_base_free(supervisor.base);
    return outcome(&supervisor);
}

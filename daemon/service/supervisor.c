#include "daemon/service/supervisor.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "daemon/service/log.h"
#include "daemon/service/notify.h"
#include "daemon/service/pausing.h"
#include "daemon/service/progress_bar.h"
#include "daemon/service/reload.h"
#include "daemon/service/sandbox.h"
#include "daemon/service/status.h"
#include "daemon/service/version.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/thread.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

/* Exiting without waiting is as safe as kill -9, which the commit protocol is built for. */
#define STOP_DEADLINE_SECONDS 5
#define TICK_US US_PER_SECOND
#define BAR_TICK_US (250 * US_PER_MS)

struct supervisor {
    struct pipeline_paths paths;
    struct event_base *base;
    struct event *events[8]; /* Every event that the supervisor has to free. */
    size_t event_count;
    struct event *deadline, *bar_tick;
    int64_t started_us;

    struct service service;
    struct notifier notifier;
    struct buffer status_line; /* The last that was sent to systemd. */
    struct control_server *control;
    struct pause_request *pause_requests;

    struct reload *reload;
    bool reload_wanted;
    uint64_t reloads_begun; /* Of the kind RELOAD_ALL. */
};

static bool is_finite(const struct supervisor *supervisor) { return supervisor->service.setup.options.available_now; }

static enum exit_status outcome(const struct supervisor *supervisor) {
    /* A daemon that was asked to stop exits with 0. A finite run still reports the pipelines that failed. */
    if (supervisor->service.stopping && !is_finite(supervisor)) return EXIT_OK;
    enum exit_status status = EXIT_OK;
    for (size_t i = 0; i < supervisor->service.count && status != EXIT_FAILED; i++) {
        const struct slot *slot = supervisor->service.slots[i];
        if (slot->upstreams.count || slot->rereading) continue; /* A signal came before its turn. */
        if (slot->end.failure || !slot_newest(slot)) status = slot->end.failure ? slot->end.status : EXIT_CONFIG;
    }
    return status;
}

/* Sends systemd the lines in `before` and the status. With no such lines, an unchanged status is not sent. */
static void notify_status(struct supervisor *supervisor, const char *before) {
    if (supervisor->notifier.fd < 0) return;
    AUTO_BUFFER struct buffer line = {0};
    status_append_line(&supervisor->service, true, &line);
    if (!*before && str_equal(buffer_str(&line), buffer_str(&supervisor->status_line))) return;
    notify(&supervisor->notifier, "%sSTATUS=%s", before, buffer_text(&line));
    supervisor->status_line.length = 0;
    buffer_append(&supervisor->status_line, line.data, line.length);
}

static void on_request(struct client *client, const char *request, void *context) {
    struct supervisor *supervisor = context;
    if (strcmp(request, "status") == 0) {
        AUTO_BUFFER struct buffer json = {0};
        status_append_json(&supervisor->service, &json);
        client_answer(client, EXIT_OK, buffer_text(&json), "");
        return;
    }
    if (supervisor->service.stopping) {
        client_answer(client, EXIT_FAILED, "", "weir is stopping\n");
    } else if (strcmp(request, "reload") == 0) {
        /* A reload that is under way may have read a file before this client edited it. */
        client_await_reload(client, supervisor->reloads_begun + 1);
        supervisor->reload_wanted = true;
    } else if (text_starts_with(request, "pause ") || text_starts_with(request, "resume ")) {
        pausing_ask(&supervisor->pause_requests, &supervisor->service, client, *request == 'p',
                    strchr(request, ' ') + 1);
    } else {
        client_answer(client, EXIT_USAGE, "",
                      "the daemon does not know this request; restart it if weir was upgraded\n");
    }
    event_active(supervisor->service.setup.wakeup, 0, 0);
}

static void add_timer(struct event *timer, int64_t us) {
    event_add(timer, &(struct timeval){.tv_sec = us / US_PER_SECOND, .tv_usec = us % US_PER_SECOND});
}

/* Runs once the files are first loaded. Without a valid file it makes no socket, and so no state folder. */
static void prepare_start(struct supervisor *supervisor, const struct pipeline_files *files) {
    bool any_valid = false, any_invalid = false;
    for (size_t i = 0; i < files->count; i++) *(files->items[i].pipeline ? &any_valid : &any_invalid) = true;
    /* If nothing can run, an invalid file ends the daemon. If all are merely disabled, it waits for a reload. */
    supervisor->service.saw_end = any_invalid || is_finite(supervisor);
    if (is_finite(supervisor)) {
        if (progress_bar_is_wanted(files)) add_timer(supervisor->bar_tick, BAR_TICK_US);
    } else if (any_valid) {
        struct error err;
        supervisor->control =
            control_listen(supervisor->base, supervisor->service.setup.state_dir, on_request, supervisor, &err);
        if (!supervisor->control)
            log_message(REPORT_WARNING, NULL,
                        "%s; `weir status`, `reload`, `pause` and `resume` cannot reach this daemon until "
                        "--state-dir names a folder that it can write",
                        err.message);
    }
}

static void end_reload(struct supervisor *supervisor) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct service *service = &supervisor->service;
    struct reload_result result = reload_end(supervisor->reload, service, arena);
    enum reload_kind kind = supervisor->reload->kind;
    bool was_start = kind == RELOAD_FIRST;
    reload_free(supervisor->reload);
    supervisor->reload = NULL;
    service_advance(service);
    if (kind == RELOAD_SOME || (was_start && service->saw_end && !service_is_alive(service))) return;

    if (!was_start) {
        log_message(result.status == EXIT_OK ? REPORT_INFO : REPORT_WARNING, NULL, "reloaded: %s",
                    buffer_text(&result.summary));
        buffer_printf(&result.changes, "reloaded: %s\n", buffer_text(&result.summary));
    } else if (!is_finite(supervisor)) {
        struct buffer line = {.arena = arena};
        status_append_line(service, false, &line);
        log_message(REPORT_INFO, NULL, "ready: %s", buffer_text(&line));
    }
    notify_status(supervisor, "READY=1\n");
    if (!is_finite(supervisor)) mem_trim();
    control_answer_reload(supervisor->control, supervisor->reloads_begun, result.status, buffer_text(&result.changes),
                          buffer_text(&result.problems));
}

static void begin_wanted_reload(struct supervisor *supervisor) {
    for (size_t i = 0; !supervisor->reload && i < supervisor->service.count; i++)
        if (supervisor->service.slots[i]->rereading)
            supervisor->reload = reload_begin(supervisor->paths, &supervisor->service, RELOAD_SOME);
    if (supervisor->reload || !supervisor->reload_wanted) return;
    supervisor->reload_wanted = false;
    supervisor->reloads_begun++;
    notify(&supervisor->notifier, "RELOADING=1\nMONOTONIC_USEC=%" PRId64 "\nSTATUS=reloading", clock_steady_us());
    log_message(REPORT_INFO, NULL, "reloading the pipeline files");
    supervisor->reload = reload_begin(supervisor->paths, &supervisor->service, RELOAD_ALL);
}

/* Other callbacks only note what has happened. This one acts on it. */
static void on_wakeup(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct supervisor *supervisor = context;
    struct service *service = &supervisor->service;
    struct reload *reload = supervisor->reload;
    service_advance(service);
    if (reload && reload->loaded && !reload->applied_us && !service->stopping) {
        if (reload->kind == RELOAD_FIRST) prepare_start(supervisor, &reload->files);
        reload_apply(reload, service);
        service_advance(service);
    }
    pausing_advance(&supervisor->pause_requests, service);
    if (service->stopping) {
        if (!service_is_alive(service) && (!reload || reload->loaded)) event_base_loopbreak(supervisor->base);
        return;
    }
    if (reload && reload_is_over(reload, service)) end_reload(supervisor);
    begin_wanted_reload(supervisor);
    if (supervisor->reload) return;
    if (service->saw_end && !service_is_alive(service)) {
        if (!is_finite(supervisor) && outcome(supervisor) != EXIT_OK)
            log_message(REPORT_ERROR, NULL,
                        "no pipeline is left running or paused, so weir exits; start it again once they are put right");
        event_base_loopbreak(supervisor->base);
    }
    service->saw_end = false;
    notify_status(supervisor, "");
}

static void on_tick(evutil_socket_t fd, short what, void *context) {
    struct supervisor *supervisor = context;
    for (size_t i = 0; i < supervisor->service.count; i++)
        if (supervisor->service.slots[i]->runner) runner_tick(supervisor->service.slots[i]->runner);
    on_wakeup(fd, what, supervisor);
}

static void on_bar_tick(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    const struct supervisor *supervisor = context;
    progress_bar_draw(&supervisor->service, clock_steady_us() - supervisor->started_us);
}

/* The ping covers only the event loop: a pipeline that waits for a server is no reason to kill the others. */
static void on_watchdog(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    notify(&((struct supervisor *)context)->notifier, "WATCHDOG=1");
}

static void on_deadline(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct supervisor *supervisor = context;
    control_close(supervisor->control);
    log_set_footer("");
    for (size_t i = 0; i < supervisor->service.count; i++)
        if (supervisor->service.slots[i]->runner)
            log_message(REPORT_WARNING, supervisor->service.slots[i]->name,
                        "still busy; leaving it, and the next start goes on from its last committed batch");
    _exit((int)outcome(supervisor));
}

static void on_alarm(int signal_number) {
    (void)signal_number;
    _exit(EXIT_OK);
}

static void begin_stop(struct supervisor *supervisor, const char *cause) {
    add_timer(supervisor->deadline, STOP_DEADLINE_SECONDS * US_PER_SECOND);
    /* The loop itself can be held up, by a log that nobody reads. */
    (void)signal(SIGALRM, on_alarm);
    alarm(STOP_DEADLINE_SECONDS + 2);
    notify(&supervisor->notifier, "STOPPING=1\nSTATUS=stopping");
    log_message(REPORT_INFO, NULL, "stopping on %s", cause);
    service_stop(&supervisor->service);
    control_answer_reload(supervisor->control, UINT64_MAX, EXIT_FAILED, "", "weir is stopping\n");
}

static void on_signal(evutil_socket_t signal_number, short what, void *context) {
    struct supervisor *supervisor = context;
    if (signal_number == SIGHUP && is_finite(supervisor))
        log_message(REPORT_WARNING, NULL, "SIGHUP is ignored under --available-now; the next run reads the files anew");
    else if (signal_number == SIGHUP)
        supervisor->reload_wanted = true;
    else if (supervisor->service.stopping)
        event_active(supervisor->deadline, 0, 0);
    else
        begin_stop(supervisor, signal_number == SIGINT ? "SIGINT" : "SIGTERM");
    on_wakeup(-1, what, supervisor);
}

static struct event *own_event(struct supervisor *supervisor, int signal_number, short what,
                               event_callback_fn callback) {
    ASSERT(supervisor->event_count < COUNT_OF(supervisor->events));
    return supervisor->events[supervisor->event_count++] =
               event_new(supervisor->base, signal_number, what, callback, supervisor);
}

/* False when the signals cannot be watched. */
static bool add_events(struct supervisor *supervisor) {
    static const int signal_numbers[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++)
        if (event_add(own_event(supervisor, signal_numbers[i], EV_SIGNAL | EV_PERSIST, on_signal), NULL) != 0)
            return false;
    /* A closed pipe and a file size limit are errors for whoever writes, not the end of every pipeline. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);

    supervisor->service.setup.wakeup = own_event(supervisor, -1, 0, on_wakeup);
    supervisor->deadline = own_event(supervisor, -1, 0, on_deadline);
    supervisor->bar_tick = own_event(supervisor, -1, EV_PERSIST, on_bar_tick);
    add_timer(own_event(supervisor, -1, EV_PERSIST, on_tick), TICK_US);
    if (supervisor->notifier.watchdog_us)
        add_timer(own_event(supervisor, -1, EV_PERSIST, on_watchdog),
                  MAX(supervisor->notifier.watchdog_us / 2, US_PER_MS));
    return true;
}

static void on_libevent_message(int severity, const char *message) {
    log_message(severity == EVENT_LOG_ERR ? REPORT_ERROR : REPORT_DEBUG, NULL, "libevent: %s", message);
}

static enum exit_status run_loop(struct supervisor *supervisor) {
    supervisor->reload = reload_begin(supervisor->paths, &supervisor->service, RELOAD_FIRST);
    event_base_dispatch(supervisor->base);
    log_set_footer("");
    if (!supervisor->service.stopping) notify_status(supervisor, "");
    reload_free(supervisor->reload);
    control_close(supervisor->control);
    return outcome(supervisor);
}

enum exit_status supervise(struct pipeline_paths paths, struct run_options options,
                           const struct monitor_address *metrics) {
    event_set_mem_functions(mem_alloc, mem_resize, mem_free); /* So event_new and evhttp_new never return NULL. */
    event_set_log_callback(on_libevent_message);
    struct event_base *base = evthread_use_pthreads() == 0 ? event_base_new() : NULL;
    if (!base) {
        log_message(REPORT_ERROR, NULL, "cannot start the event loop; is the limit on open files too low?");
        return EXIT_FAILED;
    }
    AUTO_BUFFER struct buffer unit = {0};
    sandbox_unit(&unit);
    AUTO_ARENA struct arena *arena = arena_new();
    const char *state_dir = state_dir_of(paths, 0, arena);
    struct supervisor supervisor = {
        .paths = paths,
        .base = base,
        .started_us = clock_steady_us(),
        .service = {.setup = {.options = options, .unit = buffer_text(&unit), .state_dir = state_dir},
                    .arena = arena_new()},
        .notifier = notifier_open()};
    bool ready = add_events(&supervisor);
    if (!ready) log_message(REPORT_ERROR, NULL, "cannot watch for signals: %s", strerror(errno));
    unsigned threads = pool_threads(options.pool);
    log_message(REPORT_INFO, NULL, "weir " WEIR_VERSION " with %u thread%s", threads, threads == 1 ? "" : "s");
    struct monitor *monitor = ready && metrics ? monitor_start(base, metrics, &supervisor.service) : NULL;
    enum exit_status status = !ready || (metrics && !monitor) ? EXIT_FAILED : run_loop(&supervisor);

    monitor_free(monitor);
    service_free(&supervisor.service);
    for (size_t i = 0; i < supervisor.event_count; i++) event_free(supervisor.events[i]);
    event_base_free(base);
    fd_close(&supervisor.notifier.fd);
    buffer_free(&supervisor.status_line);
    return status;
}

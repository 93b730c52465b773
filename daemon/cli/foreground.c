#include "daemon/cli/foreground.h"

#include "daemon/cli/cpus.h"
#include "daemon/service/log.h"
#include "daemon/service/memory_limits.h"

#include <pthread.h>
#include <signal.h>

struct listener {
    struct reporter reporter;
    struct foreground *foreground;
    const char *name;
    pthread_mutex_t lock;
};

static _Atomic(struct pipeline *) running;
static atomic_bool interrupted;

static void on_signal(int number) {
    (void)number;
    interrupted = true;
    struct pipeline *pipeline = running;
    if (pipeline) pipeline_stop(pipeline); /* It only sets a flag and writes to an eventfd. */
}

static void on_message(struct reporter *reporter, enum report_level level, const char *message) {
    struct listener *listener = (struct listener *)reporter;
    const struct foreground *foreground = listener->foreground;
    if (level < (foreground->quiet ? REPORT_WARNING : REPORT_INFO)) return;
    AUTO_BUFFER struct buffer text = {0};
    diagnostics_redact(foreground->diagnostics, message, &text);
    if (!foreground->messages) {
        log_message(level, listener->name, "%s", buffer_text(&text));
        return;
    }
    pthread_mutex_lock(&listener->lock);
    buffer_printf(foreground->messages, "%s\n", buffer_text(&text));
    pthread_mutex_unlock(&listener->lock);
}

static void on_progress(struct reporter *reporter, const struct progress *progress) {
    struct foreground *foreground = ((struct listener *)reporter)->foreground;
    if (!foreground->batches++) foreground->first_batch_id = progress->batch_id;
    foreground->rows_in += progress->rows_in;
    foreground->rows_out += progress->rows_out;
    foreground->rows_rejected += progress->rows_rejected + progress->rows_late;
}

bool foreground_run(struct foreground *foreground, struct pipeline *pipeline, struct error *err) {
    struct listener listener = {
        {on_message, on_progress}, foreground, pipeline_name(pipeline), PTHREAD_MUTEX_INITIALIZER};
    static const int signals[] = {SIGINT, SIGTERM, SIGPIPE, SIGXFSZ};
    struct sigaction before[COUNT_OF(signals)];
    memory_limit_fit_alone(pipeline);
    running = pipeline;
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action = {.sa_flags = SA_RESTART | SA_RESETHAND};
        action.sa_handler = signals[i] == SIGINT || signals[i] == SIGTERM ? on_signal : SIG_IGN;
        sigaction(signals[i], &action, &before[i]);
    }
    struct run_options options = {.pool = pool_new(usable_cpus()),
                                  .reporter = &listener.reporter,
                                  .available_now = true,
                                  .flush = foreground->flush};
    bool ended = pipeline_run(pipeline, &options, err);
    pool_free(options.pool);
    for (size_t i = 0; i < COUNT_OF(signals); i++) sigaction(signals[i], &before[i], NULL);
    running = NULL;
    return interrupted ? error_set(err, ERR_CANCELLED, "interrupted") : ended;
}

#include "daemon/cli/command.h"
#include "daemon/cli/cpus.h"
#include "daemon/service/log.h"
#include "daemon/service/owner.h"
#include "daemon/service/supervisor.h"

#include <sys/resource.h>

#define MAX_THREADS 256

enum { AVAILABLE_NOW, FLUSH, THREADS, LOG_FORMAT, LOG_LEVEL, METRICS };

/* The usual soft limit of 1,024 exists for select(), which nothing here calls. */
static void raise_open_file_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

static enum exit_status run(const struct arguments *arguments) {
    struct run_options options = {.available_now = arguments->values[AVAILABLE_NOW] != NULL,
                                  .flush = arguments->values[FLUSH] != NULL};
    if (options.flush && !options.available_now)
        return usage_error(arguments->command, "--flush ends a finite input, so it needs --available-now");
    int64_t threads = MIN(usable_cpus(), MAX_THREADS);
    int format = LOG_TEXT, level = REPORT_INFO;
    if (!arguments_count(arguments, THREADS, MAX_THREADS, &threads) ||
        !arguments_choice(arguments, LOG_FORMAT, &format) || !arguments_choice(arguments, LOG_LEVEL, &level))
        return EXIT_USAGE;
    const char *metrics = arguments->values[METRICS];
    struct monitor_address address;
    if (metrics && !monitor_address_parse(metrics, &address))
        return usage_error(arguments->command,
                           "--metrics must be a port, such as 9464, or an address with one, such as 0.0.0.0:9464 or "
                           "[::1]:9464, not '%s'",
                           metrics);

    log_start((enum log_format)format, (enum report_level)level);
    raise_open_file_limit();
    if (!act_as_state_owner(arguments_paths(arguments))) return EXIT_FAILED;
    options.pool = pool_new((unsigned)threads);
    enum exit_status status = supervise(arguments_paths(arguments), options, metrics ? &address : NULL);
    pool_free(options.pool);
    return status;
}

const struct command run_command = {
    .name = "run",
    .operands = "[PATH]...",
    .summary = "run pipelines",
    .details = "Runs pipelines until SIGTERM or SIGINT. One that is invalid or fails does not stop\n"
               "the others. PATH is a pipeline file or a folder of them (default /etc/weir/pipelines).\n"
               "With --available-now, each runs after those whose output it reads.\n"
               "SIGHUP or 'weir reload' applies edits.",
    .example = "weir run --available-now clicks.yaml",
    .flags =
        {
            [AVAILABLE_NOW] = {"available-now", NULL, "process the input that is there now, then exit"},
            [FLUSH] = {"flush", NULL, "then emit all open windows and seal the checkpoint"},
            [THREADS] = {"threads", "N", "worker threads (default: the usable processors)"},
            [LOG_FORMAT] = {"log-format", "FORMAT", "text (default) or json", log_format_names},
            [LOG_LEVEL] = {"log-level", "LEVEL", "debug, info (default), warning or error", log_level_names},
            [METRICS] = {"metrics", "[HOST:]PORT", "serve /metrics and /healthz (default host: 127.0.0.1)"},
        },
    .run = run,
};

#include "connectors/console/output.h"

#include "core/os/clock.h"
#include "core/os/pool.h"
#include "core/os/wait.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#define WAIT_US (CANCEL_CHECK_MS * US_PER_MS)
/* A stop leaves this long to finish a batch, which would otherwise be printed again at the next start. */
#define STOP_GRACE_US US_PER_SECOND

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool mid_line; /* The last writer gave up inside a line. */

static bool must_give_up(struct output *output) {
    if (!cancel_is_set(output->stopping)) return false;
    if (!output->give_up_us) output->give_up_us = clock_steady_us() + STOP_GRACE_US;
    return clock_steady_us() >= output->give_up_us;
}

bool output_lock(struct output *output, struct error *err) {
    BLOCKING_SECTION;
    while (!must_give_up(output)) {
        int64_t until_us = clock_wall_us() + WAIT_US;
        struct timespec until = {until_us / US_PER_SECOND, until_us % US_PER_SECOND * 1000};
        if (pthread_mutex_timedlock(&mutex, &until) == 0) return true;
    }
    return error_cancelled(err);
}

void output_unlock(void) { pthread_mutex_unlock(&mutex); }

static bool fail(int errno_value, struct error *err) {
    if (errno_value != EPIPE && errno_value != EBADF)
        return error_system(err, errno_value, "cannot write to standard output");
    return error_set(err, ERR_FATAL,
                     "standard output is closed, or the program that read it has ended; this batch is printed again "
                     "at the next start");
}

/*
 * O_NONBLOCK would change the descriptor for every process that shares it. Instead, a pipe that polls as writable
 * takes PIPE_BUF bytes at once without blocking; ending them at a newline keeps log lines on the same pipe apart.
 */
static size_t safe_length(struct str text) {
    if (text.length <= PIPE_BUF) return text.length;
    const char *newline = memrchr(text.data, '\n', PIPE_BUF);
    return newline ? (size_t)(newline + 1 - text.data) : PIPE_BUF;
}

static bool write_all(struct output *output, struct str text, struct error *err) {
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) != 0) return fail(errno, err);
    while (text.length) {
        if (must_give_up(output)) return error_cancelled(err);
        struct pollfd writable = {.fd = STDOUT_FILENO, .events = POLLOUT};
        /* Without the token, since a stop leaves a grace period. */
        if (wait_poll(NULL, &writable, 1, WAIT_US) <= 0) continue;
        ssize_t written = write(STDOUT_FILENO, text.data, S_ISREG(status.st_mode) ? text.length : safe_length(text));
        if (written < 0 && errno != EINTR && errno != EAGAIN) return fail(errno, err);
        if (written <= 0) continue;
        mid_line = text.data[written - 1] != '\n';
        text = (struct str){text.data + written, text.length - (size_t)written};
    }
    return true;
}

bool output_write(struct output *output, struct str lines, struct error *err) {
    return (!mid_line || write_all(output, STR("\n"), err)) && write_all(output, lines, err);
}

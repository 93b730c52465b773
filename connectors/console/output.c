#include "connectors/console/output.h"

#include "core/os/clock.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A stop leaves this long to finish a batch, which would otherwise be printed again at the next start. */
#define STOP_GRACE_US US_PER_SECOND

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unlocked = PTHREAD_COND_INITIALIZER;
static bool is_locked;
static bool mid_line; /* The last writer gave up inside a line. */

/* At a stop, replaces the cancel token by a deadline. */
static int64_t time_left_us(struct output *output) {
    if (cancel_is_set(output->stopping)) *output = (struct output){NULL, clock_steady_us() + STOP_GRACE_US};
    return output->give_up_us - clock_steady_us();
}

bool output_lock(struct output *output, struct error *err) {
    pthread_mutex_lock(&mutex);
    while (is_locked && time_left_us(output) > 0)
        wait_condition(output->stopping, &unlocked, &mutex, output->give_up_us);
    bool was_free = !is_locked;
    is_locked = true;
    pthread_mutex_unlock(&mutex);
    return was_free || error_cancelled(err);
}

void output_unlock(void) {
    pthread_mutex_lock(&mutex);
    is_locked = false;
    pthread_cond_broadcast(&unlocked);
    pthread_mutex_unlock(&mutex);
}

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
        int64_t left_us = time_left_us(output);
        if (left_us <= 0) return error_cancelled(err);
        if (wait_poll(output->stopping, &(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, left_us) <= 0) continue;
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

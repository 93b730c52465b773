#include "core/os/wait.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/pool.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

bool cancel_open(struct cancel *cancel, struct error *err) {
    cancel->fd = eventfd(cancel->is_set, EFD_CLOEXEC | EFD_NONBLOCK);
    cancel->has_fd = cancel->fd >= 0;
    return cancel->has_fd || error_system(err, errno, "cannot make an event descriptor");
}

void cancel_close(struct cancel *cancel) {
    if (cancel->has_fd) close(cancel->fd);
    cancel->has_fd = false;
}

void cancel_set(struct cancel *cancel) {
    cancel->is_set = true;
    if (cancel->has_fd) (void)eventfd_write(cancel->fd, 1);
}

void cancel_clear(struct cancel *cancel) {
    eventfd_t ignored;
    cancel->is_set = false;
    if (cancel->has_fd) (void)eventfd_read(cancel->fd, &ignored);
}

static struct timespec timespec_of(int64_t time_us) {
    return (struct timespec){time_us / US_PER_SECOND, time_us % US_PER_SECOND * 1000};
}

int wait_poll(const struct cancel *cancel, struct pollfd *fds, size_t count, int64_t timeout_us) {
    BLOCKING_SECTION;
    AUTO_FREE struct pollfd *all = mem_alloc((count + 1) * sizeof(*all));
    for (size_t i = 0; i < count; i++) all[i] = (struct pollfd){fds[i].fd, fds[i].events};
    all[count] = (struct pollfd){cancel && cancel->has_fd ? cancel->fd : -1, POLLIN};
    int64_t longest_us = cancel && !cancel->has_fd ? CANCEL_CHECK_MS * US_PER_MS : US_PER_DAY;
    int64_t deadline_us = saturating_add(clock_steady_us(), timeout_us);
    for (int64_t left_us = MAX(timeout_us, 0); left_us >= 0 && !cancel_is_set(cancel);) {
        struct timespec timeout = timespec_of(MIN(left_us, longest_us));
        if (ppoll(all, count + 1, &timeout, NULL) > 0) break;
        left_us = deadline_us - clock_steady_us() - 1;
    }
    int ready = 0;
    for (size_t i = 0; i < count; i++) ready += (fds[i].revents = all[i].revents) != 0;
    return ready;
}

bool wait_sleep(const struct cancel *cancel, int64_t duration_us) {
    if (duration_us > 0) wait_poll(cancel, NULL, 0, duration_us);
    return !cancel_is_set(cancel);
}

bool wait_condition(const struct cancel *cancel, pthread_cond_t *condition, pthread_mutex_t *lock,
                    int64_t deadline_us) {
    int64_t now_us = clock_steady_us();
    if (cancel_is_set(cancel) || now_us >= deadline_us) return false;
    BLOCKING_SECTION;
    struct timespec until = timespec_of(MIN(deadline_us, now_us + (cancel ? CANCEL_CHECK_MS * US_PER_MS : US_PER_DAY)));
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
    return true;
}

void wait_lock(pthread_mutex_t *lock) {
    if (pthread_mutex_trylock(lock) == 0) return;
    BLOCKING_SECTION;
    pthread_mutex_lock(lock);
}

int64_t backoff_next_us(struct backoff *backoff) {
    backoff->delay_us = MIN(backoff->delay_us ? 2 * backoff->delay_us : backoff->first_us, backoff->longest_us);
    return backoff->delay_us - (int64_t)(random_u64() % (uint64_t)(backoff->delay_us / 4 + 1));
}

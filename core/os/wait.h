/*
 * Every wait for time, a descriptor or another thread. Each ends early when its cancel token is set, and each lends a
 * pool worker's core to other work meanwhile (pool.h).
 */
#pragma once

#include "core/base/error.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

/* How often a token is checked by a wait that it cannot wake, such as one inside a library. */
#define CANCEL_CHECK_MS 50
#define WAIT_FOREVER INT64_MAX

/* A cancel token: one thread sets it, and others give up their work. Zeroed, it is ready. A NULL token is never set. */
struct cancel {
    atomic_bool is_set;
    bool has_fd;
    int fd; /* Readable while the token is set. */
};

/* Optional. The token then wakes wait_poll and wait_sleep at once, so they need not wake up to check it. */
bool cancel_open(struct cancel *cancel, struct error *err);
void cancel_close(struct cancel *cancel);
void cancel_set(struct cancel *cancel);
/* Call it while no thread waits on the token. */
void cancel_clear(struct cancel *cancel);
static inline bool cancel_is_set(const struct cancel *cancel) { return cancel && atomic_load(&cancel->is_set); }

/* poll(2). Returns the number of ready descriptors, which is 0 after the time-out or a cancellation. */
int wait_poll(const struct cancel *cancel, struct pollfd *fds, size_t count, int64_t timeout_us);
/* False when the token is set. */
bool wait_sleep(const struct cancel *cancel, int64_t duration_us);
/*
 * One wait on a condition, for a loop that checks its predicate. It may return early. False, without waiting, when the
 * token is set or the steady clock has reached `deadline_us`.
 */
bool wait_condition(const struct cancel *cancel, pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_us);
/* Locks a mutex whose holder may be waiting on a network or a program. */
void wait_lock(pthread_mutex_t *lock);

/* Exponential backoff. Give the first two fields, and zero `delay_us` to start over. */
struct backoff {
    int64_t first_us, longest_us;
    int64_t delay_us; /* The last delay before jitter, for messages. */
};

/* Doubles the delay, and returns it less a random part of up to a quarter, so that clients do not retry in step. */
int64_t backoff_next_us(struct backoff *backoff);

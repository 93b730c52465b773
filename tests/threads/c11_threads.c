/*
 * C11's threads over POSIX's, for MODE=threads. librdkafka uses the first, and ThreadSanitizer sees only the second:
 * it would miss those locks, and crash in those threads. glibc gives both the same layouts.
 */
#include "core/base/memory.h"

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <threads.h>

struct start {
    thrd_start_t function;
    void *argument;
};

static int outcome_of(int error) {
    return !error ? thrd_success : error == ETIMEDOUT ? thrd_timedout : error == EBUSY ? thrd_busy : thrd_error;
}

static void *run(void *argument) {
    struct start start = *(struct start *)argument;
    mem_free(argument);
    return (void *)(intptr_t)start.function(start.argument);
}

int thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
    struct start *start = mem_alloc(sizeof *start);
    *start = (struct start){function, argument};
    int error = pthread_create(thread, NULL, run, start);
    if (error) mem_free(start);
    return outcome_of(error);
}

int thrd_join(thrd_t thread, int *result) {
    void *returned = NULL;
    int error = pthread_join(thread, &returned);
    if (result) *result = (int)(intptr_t)returned;
    return outcome_of(error);
}

int thrd_detach(thrd_t thread) { return outcome_of(pthread_detach(thread)); }
void call_once(once_flag *flag, void (*function)(void)) { pthread_once((pthread_once_t *)flag, function); }

int mtx_init(mtx_t *mutex, int type) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    if (type & mtx_recursive) pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
    return outcome_of(pthread_mutex_init((pthread_mutex_t *)mutex, &kind));
}

int mtx_lock(mtx_t *mutex) { return outcome_of(pthread_mutex_lock((pthread_mutex_t *)mutex)); }
int mtx_trylock(mtx_t *mutex) { return outcome_of(pthread_mutex_trylock((pthread_mutex_t *)mutex)); }
int mtx_unlock(mtx_t *mutex) { return outcome_of(pthread_mutex_unlock((pthread_mutex_t *)mutex)); }
void mtx_destroy(mtx_t *mutex) { pthread_mutex_destroy((pthread_mutex_t *)mutex); }

int cnd_init(cnd_t *condition) { return outcome_of(pthread_cond_init((pthread_cond_t *)condition, NULL)); }
int cnd_signal(cnd_t *condition) { return outcome_of(pthread_cond_signal((pthread_cond_t *)condition)); }
int cnd_broadcast(cnd_t *condition) { return outcome_of(pthread_cond_broadcast((pthread_cond_t *)condition)); }
void cnd_destroy(cnd_t *condition) { pthread_cond_destroy((pthread_cond_t *)condition); }

int cnd_wait(cnd_t *condition, mtx_t *mutex) {
    return outcome_of(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

int cnd_timedwait(cnd_t *restrict condition, mtx_t *restrict mutex, const struct timespec *restrict until) {
    return outcome_of(pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, until));
}

const char *__tsan_default_suppressions(void);

/* librdkafka is not instrumented, so its atomics are unseen, and the order of its own locks is its own affair. */
const char *__tsan_default_suppressions(void) { return "race:librdkafka.so\ndeadlock:librdkafka.so\n"; }

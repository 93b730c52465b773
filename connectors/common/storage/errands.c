#include "connectors/common/storage/errands.h"

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/os/clock.h"

#include <pthread.h>
#include <signal.h>

/* With 30 ms for a request, so many make about a thousand a second. */
#define MAX_THREADS 32
#define STOP_CHECK_US (100 * US_PER_MS)

struct errands {
    pthread_mutex_t lock;
    pthread_cond_t queued, ended;
    struct errand *first, **last; /* `last` is the link that ends the queue. */
    size_t queue_length, idle_threads, thread_count;
    pthread_t threads[MAX_THREADS];
    bool closing;
};

struct errands *errands_new(void) {
    struct errands *errands = mem_alloc(sizeof *errands);
    *errands = (struct errands){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                .last = &errands->first};
    return errands;
}

void errands_free(struct errands *errands) {
    if (!errands) return;
    pthread_mutex_lock(&errands->lock);
    errands->closing = true;
    pthread_cond_broadcast(&errands->queued);
    pthread_mutex_unlock(&errands->lock);
    for (size_t i = 0; i < errands->thread_count; i++) pthread_join(errands->threads[i], NULL);
    mem_free(errands);
}

static void dequeue(struct errands *errands, struct errand *errand) {
    struct errand **link = &errands->first;
    while (*link != errand) link = &(*link)->next;
    *link = errand->next;
    if (!errand->next) errands->last = link;
    errands->queue_length--;
    errand->state = ERRAND_IDLE;
}

/* The lock is held before and after. */
static void run_first(struct errands *errands) {
    struct errand *errand = errands->first;
    dequeue(errands, errand);
    errand->state = ERRAND_RUNNING;
    pthread_mutex_unlock(&errands->lock);
    errand->run(errand);
    pthread_mutex_lock(&errands->lock);
    errand->state = ERRAND_IDLE;
    pthread_cond_broadcast(&errands->ended);
}

static void *serve(void *context) {
    struct errands *errands = context;
    pthread_mutex_lock(&errands->lock);
    while (!errands->closing) {
        if (errands->first) {
            errands->idle_threads--;
            run_first(errands);
            errands->idle_threads++;
        } else {
            pthread_cond_wait(&errands->queued, &errands->lock);
        }
    }
    pthread_mutex_unlock(&errands->lock);
    return NULL;
}

/* The thread inherits a mask that leaves signals to the main one. Fewer threads than wanted is only slower. */
static void add_thread(struct errands *errands) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    if (pthread_create(&errands->threads[errands->thread_count], NULL, serve, errands) == 0) {
        pthread_setname_np(errands->threads[errands->thread_count++], "weir-storage");
        errands->idle_threads++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void errands_start(struct errands *errands, struct errand *errand, bool urgent) {
    pthread_mutex_lock(&errands->lock);
    struct errand **link = urgent ? &errands->first : errands->last;
    errand->state = ERRAND_QUEUED;
    errand->next = *link;
    *link = errand;
    if (!errand->next) errands->last = &errand->next;
    if (++errands->queue_length > errands->idle_threads && errands->thread_count < MAX_THREADS) add_thread(errands);
    pthread_cond_signal(&errands->queued);
    pthread_mutex_unlock(&errands->lock);
}

bool errands_await(struct errands *errands, const struct errand *errand, const struct cancel *stopping) {
    pthread_mutex_lock(&errands->lock);
    while (errand->state != ERRAND_IDLE && !cancel_is_set(stopping)) {
        int64_t until_us = clock_steady_us() + STOP_CHECK_US;
        struct timespec until = {until_us / US_PER_SECOND, until_us % US_PER_SECOND * 1000};
        if (errands->thread_count)
            pthread_cond_clockwait(&errands->ended, &errands->lock, CLOCK_MONOTONIC, &until);
        else if (errands->first)
            run_first(errands);
        else
            pthread_cond_wait(&errands->ended, &errands->lock);
    }
    bool has_run = errand->state == ERRAND_IDLE;
    pthread_mutex_unlock(&errands->lock);
    return has_run;
}

void errands_withdraw(struct errands *errands, struct errand *errand) {
    pthread_mutex_lock(&errands->lock);
    if (errand->state == ERRAND_QUEUED) dequeue(errands, errand);
    while (errand->state == ERRAND_RUNNING) pthread_cond_wait(&errands->ended, &errands->lock);
    pthread_mutex_unlock(&errands->lock);
}

struct round {
    bool (*task)(void *context, size_t index, struct error *err);
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
    struct error *err;
};

struct helper {
    struct errand errand;
    struct round *round;
};

static void take_tasks(struct round *round) {
    struct error problem;
    for (size_t index; !round->failed && (index = round->next++) < round->count;)
        if (!round->task(round->context, index, &problem) && !atomic_exchange(&round->failed, true))
            *round->err = problem;
}

static void help(struct errand *errand) { take_tasks(((struct helper *)errand)->round); }

bool errands_for(struct errands *errands, size_t count, bool (*task)(void *context, size_t index, struct error *err),
                 void *context, struct error *err) {
    struct round round = {task, context, count, .err = err};
    struct helper helpers[MAX_THREADS];
    size_t helper_count = count ? MIN(count - 1, MAX_THREADS) : 0;
    for (size_t i = 0; i < helper_count; i++) {
        helpers[i] = (struct helper){{help}, &round};
        errands_start(errands, &helpers[i].errand, false);
    }
    take_tasks(&round);
    for (size_t i = 0; i < helper_count; i++) errands_withdraw(errands, &helpers[i].errand);
    return !round.failed;
}

#include "core/os/background.h"

#include "core/base/budget.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/thread.h"

/* The lock also guards every group, and every call's state. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t call_ready = PTHREAD_COND_INITIALIZER, call_ended = PTHREAD_COND_INITIALIZER;
static struct background_queue ready = TAILQ_HEAD_INITIALIZER(ready);
static size_t ready_count, idle_threads;

static void *serve(void *unused);

static void make_ready(struct background_call *call) {
    call->state = CALL_READY;
    if (call->group) call->group->active++;
    TAILQ_INSERT_TAIL(&ready, call, link);
    /* If no thread can be started, background_await runs the call itself. */
    struct error ignored;
    if (++ready_count > idle_threads) idle_threads += thread_start_small("weir-background", serve, NULL, &ignored);
    pthread_cond_signal(&call_ready);
}

static void take_ready(struct background_call *call) {
    TAILQ_REMOVE(&ready, call, link);
    ready_count--;
}

/* Gives the call's place in its group to the next that waits. */
static void end_call(struct background_call *call) {
    struct background_group *group = call->group;
    call->state = CALL_IDLE;
    pthread_cond_broadcast(&call_ended);
    if (!group) return;
    group->active--;
    struct background_call *next = TAILQ_FIRST(&group->waiting);
    if (!next) return;
    TAILQ_REMOVE(&group->waiting, next, link);
    make_ready(next);
}

/* The lock is held before and after. */
static void run_first_ready(bool is_pool_thread) {
    struct background_call *call = TAILQ_FIRST(&ready);
    take_ready(call);
    call->state = CALL_RUNNING;
    idle_threads -= is_pool_thread;
    pthread_mutex_unlock(&lock);
    USE_BUDGET(call->budget);
    call->run(call);
    pthread_mutex_lock(&lock);
    idle_threads += is_pool_thread;
    end_call(call);
    if (!call->dispose) return;
    idle_threads -= is_pool_thread;
    pthread_mutex_unlock(&lock);
    call->dispose(call);
    pthread_mutex_lock(&lock);
    idle_threads += is_pool_thread;
}

static void *serve(void *unused) {
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!ready_count) pthread_cond_wait(&call_ready, &lock);
        run_first_ready(true);
    }
    return unused;
}

void background_start(struct background_call *call, bool urgent) {
    struct background_group *group = call->group;
    pthread_mutex_lock(&lock);
    call->budget = budget_current();
    if (!group || group->active < group->limit) {
        make_ready(call);
    } else {
        call->state = CALL_WAITING;
        if (TAILQ_EMPTY(&group->waiting)) TAILQ_INIT(&group->waiting);
        if (urgent)
            TAILQ_INSERT_HEAD(&group->waiting, call, link);
        else
            TAILQ_INSERT_TAIL(&group->waiting, call, link);
    }
    pthread_mutex_unlock(&lock);
}

bool background_await(struct background_call *call, const struct cancel *cancel, int64_t timeout_us) {
    int64_t deadline_us = saturating_add(clock_steady_us(), timeout_us);
    pthread_mutex_lock(&lock);
    while (call->state != CALL_IDLE)
        if (ready_count > idle_threads && !cancel_is_set(cancel))
            run_first_ready(false);
        else if (!wait_condition(cancel, &call_ended, &lock, deadline_us))
            break;
    bool has_run = call->state == CALL_IDLE;
    pthread_mutex_unlock(&lock);
    return has_run;
}

void background_withdraw(struct background_call *call) {
    pthread_mutex_lock(&lock);
    if (call->state == CALL_WAITING) {
        TAILQ_REMOVE(&call->group->waiting, call, link);
        call->state = CALL_IDLE;
    } else if (call->state == CALL_READY) {
        take_ready(call);
        end_call(call);
    }
    while (call->state == CALL_RUNNING) wait_condition(NULL, &call_ended, &lock, WAIT_FOREVER);
    pthread_mutex_unlock(&lock);
}

void background_abandon(struct background_call *call, void (*dispose)(struct background_call *call)) {
    pthread_mutex_lock(&lock);
    bool has_run = call->state == CALL_IDLE;
    call->dispose = dispose;
    pthread_mutex_unlock(&lock);
    if (has_run) dispose(call);
}

struct loop {
    bool (*task)(void *context, size_t index, struct error *err);
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
    struct error *err;
};

struct helper {
    struct background_call call;
    struct loop *loop;
};

static void take_tasks(struct loop *loop) {
    struct error problem;
    for (size_t index; !loop->failed && (index = loop->next++) < loop->count;)
        if (!loop->task(loop->context, index, &problem) && !atomic_exchange(&loop->failed, true)) *loop->err = problem;
}

static void help(struct background_call *call) { take_tasks(((struct helper *)call)->loop); }

bool background_for(struct background_group *group, size_t count,
                    bool (*task)(void *context, size_t index, struct error *err), void *context, struct error *err) {
    struct loop loop = {task, context, count, .err = err};
    size_t helper_count = count ? MIN(count - 1, group->limit) : 0;
    AUTO_FREE struct helper *helpers = mem_alloc((helper_count + 1) * sizeof(*helpers));
    for (size_t i = 0; i < helper_count; i++) {
        helpers[i] = (struct helper){{help, group}, &loop};
        background_start(&helpers[i].call, false);
    }
    take_tasks(&loop);
    for (size_t i = 0; i < helper_count; i++) background_withdraw(&helpers[i].call);
    return !loop.failed;
}

#include "core/os/pool.h"

#include "core/base/memory.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/queue.h>

struct job {
    bool (*step)(void *context);
    void *context;
    unsigned workers; /* Inside `step` now. */
    bool queued;
    TAILQ_ENTRY(job) link;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t job_queued, job_left;
    TAILQ_HEAD(, job) jobs; /* At most one for each caller of pool_run. */
    bool closing;
    unsigned worker_count;
    pthread_t workers[];
};

static void dequeue(struct pool *pool, struct job *job) {
    if (job->queued) TAILQ_REMOVE(&pool->jobs, job, link);
    job->queued = false;
}

static void *work(void *argument) {
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        struct job *job = TAILQ_FIRST(&pool->jobs);
        if (!job) {
            pthread_cond_wait(&pool->job_queued, &pool->lock);
            continue;
        }
        TAILQ_REMOVE(&pool->jobs, job, link);
        TAILQ_INSERT_TAIL(&pool->jobs, job, link);
        job->workers++;
        pthread_mutex_unlock(&pool->lock);
        bool more = job->step(job->context);
        pthread_mutex_lock(&pool->lock);
        if (!more) dequeue(pool, job);
        if (--job->workers == 0 && !job->queued) pthread_cond_broadcast(&pool->job_left);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct pool *pool_new(unsigned threads) {
    struct pool *pool = mem_zalloc(sizeof(*pool) + threads * sizeof(pthread_t));
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->job_queued, NULL);
    pthread_cond_init(&pool->job_left, NULL);
    TAILQ_INIT(&pool->jobs);

    /* Workers inherit a mask that leaves signals to the main thread. Fewer workers than asked for is only slower. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    while (pool->worker_count + 1 < threads && !pthread_create(&pool->workers[pool->worker_count], NULL, work, pool))
        pthread_setname_np(pool->workers[pool->worker_count++], "weir-worker");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pool;
}

void pool_free(struct pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->job_queued);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->worker_count; i++) pthread_join(pool->workers[i], NULL);
    mem_free(pool);
}

unsigned pool_threads(const struct pool *pool) { return pool ? pool->worker_count + 1 : 1; }

void pool_run(struct pool *pool, bool (*step)(void *context), void *context) {
    struct job job = {.step = step, .context = context, .queued = pool_threads(pool) > 1};
    bool shared = job.queued;
    if (shared) {
        pthread_mutex_lock(&pool->lock);
        TAILQ_INSERT_TAIL(&pool->jobs, &job, link);
        pthread_cond_broadcast(&pool->job_queued);
        pthread_mutex_unlock(&pool->lock);
    }
    while (step(context)) continue;
    if (!shared) return;
    pthread_mutex_lock(&pool->lock);
    dequeue(pool, &job);
    while (job.workers) pthread_cond_wait(&pool->job_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

struct loop {
    void (*task)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
};

static bool loop_step(void *context) {
    struct loop *loop = context;
    size_t index = atomic_fetch_add(&loop->next, 1);
    if (index < loop->count) loop->task(loop->context, index);
    return index + 1 < loop->count;
}

void pool_for(struct pool *pool, size_t count, void (*task)(void *context, size_t index), void *context) {
    struct loop loop = {.task = task, .context = context, .count = count};
    pool_run(count > 1 ? pool : NULL, loop_step, &loop);
}

#include "core/os/pool.h"

#include "core/base/budget.h"
#include "core/base/memory.h"
#include "core/os/thread.h"

#include <stdatomic.h>
#include <sys/queue.h>

/* Under a limit on address space, the stacks of all workers get one such part of it. */
#define STACK_PARTS 8

struct job {
    bool (*step)(void *context);
    void *context;
    struct budget *budget;
    unsigned workers; /* Inside `step` now, blocked ones included. At most the pool's `cores`. */
    bool queued;
    TAILQ_ENTRY(job) link;
};

struct worker {
    pthread_t thread;
    struct worker *next;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t work_available, job_left;
    TAILQ_HEAD(, job) jobs; /* At most one for each caller of pool_run. */
    bool closing;
    unsigned cores;           /* How many workers may compute at once. */
    unsigned computing, idle; /* Any other worker is in a blocking section. */
    uint64_t stacks_left;     /* How many more workers may be started. */
    struct worker *workers;
};

/* Set while this thread is a worker that computes. */
static _Thread_local struct pool *computing_for;

static void dequeue(struct pool *pool, struct job *job) {
    if (job->queued) TAILQ_REMOVE(&pool->jobs, job, link);
    job->queued = false;
}

static struct job *next_job(const struct pool *pool) {
    struct job *job = pool->computing < pool->cores ? TAILQ_FIRST(&pool->jobs) : NULL;
    while (job && job->workers == pool->cores) job = TAILQ_NEXT(job, link);
    return job;
}

static void *work(void *argument) {
    struct pool *pool = computing_for = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        struct job *job = next_job(pool);
        if (!job) {
            pthread_cond_wait(&pool->work_available, &pool->lock);
            continue;
        }
        TAILQ_REMOVE(&pool->jobs, job, link);
        TAILQ_INSERT_TAIL(&pool->jobs, job, link);
        job->workers++;
        pool->idle--;
        pool->computing++;
        pthread_mutex_unlock(&pool->lock);
        USE_BUDGET(job->budget);
        bool more = job->step(job->context);
        pthread_mutex_lock(&pool->lock);
        pool->computing--;
        pool->idle++;
        if (!more) dequeue(pool, job);
        if (--job->workers == 0 && !job->queued) pthread_cond_broadcast(&pool->job_left);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Starts a worker for each core that has none. Having fewer is only slower, so a failure is ignored. */
static void fill_cores(struct pool *pool) {
    struct error ignored;
    for (pthread_t thread; pool->stacks_left && pool->computing + pool->idle < pool->cores; pool->idle++) {
        if (!thread_start(&thread, "weir-worker", work, pool, &ignored)) break;
        struct worker *worker = mem_alloc(sizeof(*worker));
        *worker = (struct worker){thread, pool->workers};
        pool->workers = worker;
        pool->stacks_left--;
    }
    pthread_cond_broadcast(&pool->work_available);
}

struct pool *pool_new(unsigned threads) {
    struct pool *pool = mem_alloc(sizeof(*pool));
    *pool = (struct pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER,
                          TAILQ_HEAD_INITIALIZER(pool->jobs), .cores = threads ? threads - 1 : 0};
    /* Each worker that blocks is replaced, so there may be `cores` of them for every pipeline. */
    pool->stacks_left = mem_address_limit().bytes / STACK_PARTS / THREAD_STACK_BYTES;
    pthread_mutex_lock(&pool->lock);
    fill_cores(pool);
    pthread_mutex_unlock(&pool->lock);
    return pool;
}

void pool_free(struct pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work_available);
    pthread_mutex_unlock(&pool->lock);
    for (struct worker *worker; (worker = pool->workers); mem_free(worker)) {
        pthread_join(worker->thread, NULL);
        pool->workers = worker->next;
    }
    mem_free(pool);
}

unsigned pool_threads(const struct pool *pool) { return pool ? pool->cores + 1 : 1; }

struct pool *pool_begin_blocking(void) {
    struct pool *pool = computing_for;
    if (!pool) return NULL;
    computing_for = NULL;
    pthread_mutex_lock(&pool->lock);
    pool->computing--;
    if (next_job(pool)) fill_cores(pool);
    pthread_mutex_unlock(&pool->lock);
    return pool;
}

void pool_end_blocking(struct pool **left) {
    struct pool *pool = *left;
    if (!pool) return;
    computing_for = pool;
    pthread_mutex_lock(&pool->lock);
    pool->computing++;
    pthread_mutex_unlock(&pool->lock);
}

void pool_run(struct pool *pool, bool (*step)(void *context), void *context) {
    struct job job = {step, context, budget_current(), .queued = pool_threads(pool) > 1};
    bool shared = job.queued;
    if (shared) {
        pthread_mutex_lock(&pool->lock);
        TAILQ_INSERT_TAIL(&pool->jobs, &job, link);
        fill_cores(pool);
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

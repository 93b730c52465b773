/*
 * The tasks that carry pieces, and the memory that they hold between them, which is kept to a quarter of memory_limit.
 * Beyond that no further piece starts, and those that have started wait before they take more. The oldest never waits,
 * so a batch always moves on, at worst one piece at a time.
 */
#include "config/size_text.h"
#include "core/base/memory.h"
#include "engine/run/task.h"

/* What a piece usually takes. */
#define NEW_TASK_BYTES ((size_t)1 << 20)

static bool has_room(const struct tasks *tasks, size_t bytes) {
    return tasks->bytes + bytes <= budget_share(4, SIZE_MAX);
}

static void free_task(struct task *task) {
    arena_free(task->piece.arena);
    arena_free(task->reject_arena);
    mem_free(task->deferred);
    mem_free(task);
}

/* With the lock held. False when there was none. */
static bool free_spare(struct tasks *tasks) {
    struct task *spare = tasks->spares;
    if (!spare) return false;
    tasks->spares = spare->next;
    free_task(spare);
    return true;
}

static void await_room(struct task *task, size_t bytes) {
    struct tasks *tasks = &task->run->tasks;
    pthread_mutex_lock(&tasks->lock);
    while (!has_room(tasks, bytes) && TAILQ_FIRST(&tasks->running) != task && piece_keep_going(&task->piece))
        if (!free_spare(tasks)) wait_condition(run_cancelled(task->run), &tasks->ended, &tasks->lock, WAIT_FOREVER);
    pthread_mutex_unlock(&tasks->lock);
}

bool piece_await_oldest(struct piece *piece) {
    await_room(task_of(piece), SIZE_MAX / 2);
    return piece_keep_going(piece);
}

/* The last resort, for a step that takes far more than it has asked about. It stops at its next op_emit. */
static void fail_too_large(struct task *task) {
    error_set(&task->err, ERR_FATAL,
              "the rows that it has at one time need more than memory_limit (%s); raise that, or make the rows smaller",
              size_text((int64_t)budget_limit(budget_current())).text);
    blame(task->current, &task->err);
    task->failed = true;
}

static void watch_arena(void *context, ptrdiff_t bytes) {
    struct task *task = context;
    struct tasks *tasks = &task->run->tasks;
    if (bytes > 0 && !task->piece.holds_lock) {
        if (!has_room(tasks, (size_t)bytes)) await_room(task, (size_t)bytes);
        if (!task->failed && arena_used(task->piece.arena) + (size_t)bytes > budget_share(1, SIZE_MAX))
            fail_too_large(task);
    }
    tasks->bytes += (size_t)bytes;
}

static struct task *new_task(struct run *run) {
    struct task *task = mem_zalloc(sizeof(*task));
    task->run = run;
    task->piece.arena = arena_new();
    task->piece.err = &task->err;
    task->reject_arena = arena_new();
    task->deferred = mem_zalloc(run->plan->op_count * sizeof(*task->deferred));
    arena_watch(task->piece.arena, watch_arena, task);
    return task;
}

struct task *task_take(struct run *run) {
    struct tasks *tasks = &run->tasks;
    pthread_mutex_lock(&tasks->lock);
    if (TAILQ_EMPTY(&tasks->running)) TAILQ_INIT(&tasks->running);
    while (!TAILQ_EMPTY(&tasks->running) && !has_room(tasks, 0) && free_spare(tasks)) continue;
    struct task *task = tasks->spares;
    if (task)
        tasks->spares = task->next;
    else if (TAILQ_EMPTY(&tasks->running) || has_room(tasks, NEW_TASK_BYTES))
        task = new_task(run);
    if (task) TAILQ_INSERT_TAIL(&tasks->running, task, link);
    pthread_mutex_unlock(&tasks->lock);
    return task;
}

void tasks_await_end(struct run *run) {
    struct tasks *tasks = &run->tasks;
    pthread_mutex_lock(&tasks->lock);
    if (!tasks->spares && !TAILQ_EMPTY(&tasks->running))
        wait_condition(NULL, &tasks->ended, &tasks->lock, clock_steady_us() + CANCEL_CHECK_MS * US_PER_MS);
    pthread_mutex_unlock(&tasks->lock);
}

void task_put(struct task *task) {
    struct tasks *tasks = &task->run->tasks;
    memset(task->reject_counts, 0, sizeof(task->reject_counts));
    memset(task->rejected, 0, sizeof(task->rejected));
    memset(task->deferred, 0, task->run->plan->op_count * sizeof(*task->deferred));
    task->failed = task->input_failed = false;
    task->parked_at = NULL;
    task->piece.holds_lock = true;
    arena_reset(task->piece.arena);
    arena_reset(task->reject_arena);

    pthread_mutex_lock(&tasks->lock);
    TAILQ_REMOVE(&tasks->running, task, link);
    task->next = tasks->spares;
    tasks->spares = task;
    if (!has_room(tasks, 0)) free_spare(tasks);
    pthread_cond_broadcast(&tasks->ended);
    pthread_mutex_unlock(&tasks->lock);
}

void tasks_free_spares(struct run *run) {
    while (free_spare(&run->tasks)) continue;
}

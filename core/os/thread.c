#include "core/os/thread.h"

#include "core/base/budget.h"
#include "core/base/memory.h"

#include <signal.h>

struct start {
    void *(*run)(void *argument);
    void *argument;
    struct budget *budget;
};

static void *begin(void *copy) {
    struct start start = *(struct start *)copy;
    mem_free(copy);
    USE_BUDGET(start.budget);
    return start.run(start.argument);
}

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *argument), void *argument,
                  struct error *err) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before); /* The new thread inherits the mask. */
    pthread_t started;
    struct start *start = mem_alloc(sizeof(*start));
    *start = (struct start){run, argument, budget_current()};
    int failure = pthread_create(&started, NULL, begin, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        mem_free(start);
        return error_system(err, failure, "cannot start a thread");
    }
    pthread_setname_np(started, name);
    if (thread)
        *thread = started;
    else
        pthread_detach(started);
    return true;
}

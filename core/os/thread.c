#include "core/os/thread.h"

#include "core/base/budget.h"
#include "core/base/memory.h"

#include <signal.h>

#define SMALL_STACK_BYTES ((size_t)1 << 20)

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

static void init_attributes(pthread_attr_t *attributes, size_t stack_bytes) {
    pthread_attr_init(attributes);
    pthread_attr_setstacksize(attributes, stack_bytes);
}

void thread_setup(void) {
    CLEANUP(pthread_attr_destroy) pthread_attr_t attributes;
    init_attributes(&attributes, SMALL_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
}

static bool start_with_stack(size_t stack_bytes, pthread_t *thread, const char *name, void *(*run)(void *argument),
                             void *argument, struct error *err) {
    CLEANUP(pthread_attr_destroy) pthread_attr_t attributes;
    init_attributes(&attributes, stack_bytes);
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before); /* The new thread inherits the mask. */
    pthread_t started;
    struct start *start = mem_alloc(sizeof(*start));
    *start = (struct start){run, argument, budget_current()};
    int failure = pthread_create(&started, &attributes, begin, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        mem_free(start);
        return error_system(err, failure, "cannot start a thread (see the unit's TasksMax=, LimitAS= and LimitDATA=)");
    }
    pthread_setname_np(started, name);
    if (thread)
        *thread = started;
    else
        pthread_detach(started);
    return true;
}

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *argument), void *argument,
                  struct error *err) {
    return start_with_stack(THREAD_STACK_BYTES, thread, name, run, argument, err);
}

bool thread_start_small(const char *name, void *(*run)(void *argument), void *argument, struct error *err) {
    return start_with_stack(SMALL_STACK_BYTES, NULL, name, run, argument, err);
}

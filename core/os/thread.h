/* Starts every thread of weir's, so that signals reach only the main one. */
#pragma once

#include "core/base/error.h"

#include <pthread.h>

/* Enough for the deepest plan, since rows go through it by recursion. It does not depend on `ulimit -s`. */
#define THREAD_STACK_BYTES ((size_t)8 << 20)

/* Gives a small stack to the threads that libraries start, such as one for each Kafka broker. */
void thread_setup(void);

/* `name` has at most 15 bytes, and shows in `top -H`. With a NULL `thread` it is detached. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *argument), void *argument, struct error *err);
/* A detached thread with a small stack, for work that never runs a plan. */
bool thread_start_small(const char *name, void *(*run)(void *argument), void *argument, struct error *err);

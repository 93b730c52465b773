/* Starts every thread of weir's, so that signals reach only the main one. */
#pragma once

#include "core/base/error.h"

#include <pthread.h>

/* `name` has at most 15 bytes, and shows in `top -H`. With a NULL `thread` it is detached. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *argument), void *argument, struct error *err);

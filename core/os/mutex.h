#pragma once

#include "core/base/base.h"

#include <pthread.h>

static inline void mutex_unlock_indirect(pthread_mutex_t **mutex) { pthread_mutex_unlock(*mutex); }
/* Until the end of the block. */
#define HOLD_MUTEX(mutex)                                                                                              \
    CLEANUP(mutex_unlock_indirect)                                                                                     \
    __attribute__((unused)) pthread_mutex_t *held_mutex = (pthread_mutex_lock(mutex), mutex)

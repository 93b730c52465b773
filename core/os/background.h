/*
 * The one pool for blocking calls: requests to a store, a connection attempt, a query to a broker. Its threads are
 * apart from the workers of pool.h, and start as they are needed. Any thread may call any function here.
 */
#pragma once

#include "core/os/wait.h"

#include <sys/queue.h>

/* Bounds how many of one user's calls run at once, so that a stalled server ties up no more. Zero all but `limit`. */
struct background_group {
    size_t limit;
    size_t active;
    TAILQ_HEAD(background_queue, background_call) waiting;
};

/* Embed it first, zeroed but for `run` and `group`. */
struct background_call {
    void (*run)(struct background_call *call);
    struct background_group *group; /* With NULL, the call starts at once. */
    void (*dispose)(struct background_call *call);
    enum { CALL_IDLE, CALL_WAITING, CALL_READY, CALL_RUNNING } state;
    struct budget *budget;
    TAILQ_ENTRY(background_call) link;
};

/* A group's calls start in this order, except that an `urgent` one goes first. */
void background_start(struct background_call *call, bool urgent);
/* Waits until the call has run. False if the token is set or the time is up before that. */
bool background_await(struct background_call *call, const struct cancel *cancel, int64_t timeout_us);
/* Leaves the call idle: if it has not started it never does, and if it has, this waits for its end. */
void background_withdraw(struct background_call *call);
/* For a call without a group that cannot be interrupted: returns at once, and `dispose` frees it when it has run. */
void background_abandon(struct background_call *call, void (*dispose)(struct background_call *call));

/* Calls `task` for each index below `count`, many at a time. After a failure, which is in `err`, no more start. */
bool background_for(struct background_group *group, size_t count,
                    bool (*task)(void *context, size_t index, struct error *err), void *context, struct error *err);

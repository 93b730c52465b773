/*
 * Threads for work that waits on a network. They are apart from the worker pool, which has only as many as there are
 * cores. Each starts when it is first needed. Any thread may call any function, an errand's too.
 */
#pragma once

#include "core/base/base.h"

#include "core/os/wait.h"

/* Embed it first, zeroed but for `run`. */
struct errand {
    void (*run)(struct errand *errand);
    struct errand *next;
    enum { ERRAND_IDLE, ERRAND_QUEUED, ERRAND_RUNNING } state;
};

struct errands;

struct errands *errands_new(void);
/* Every errand must be idle. It takes NULL. */
void errands_free(struct errands *errands);

/* Errands start in the order of this call, but for one that is `urgent`, which goes first. */
void errands_start(struct errands *errands, struct errand *errand, bool urgent);
/* Waits until the errand has run. False when `stopping` was set before that. */
bool errands_await(struct errands *errands, const struct errand *errand, const struct cancel *stopping);
/* Leaves the errand idle: one that has not started never does, and one that has is waited for. */
void errands_withdraw(struct errands *errands, struct errand *errand);

struct error;
/* Calls `task` for each index below `count`, many at a time. After a failure, which is in `err`, no more start. */
bool errands_for(struct errands *errands, size_t count, bool (*task)(void *context, size_t index, struct error *err),
                 void *context, struct error *err);

/*
 * Bounds the memory that a pipeline's background calls of one kind take together, however many sinks it has. A call
 * waits at the gate until its bytes fit an eighth of the limit beside those of the others, or it is the only one.
 */
#pragma once

#include "core/os/wait.h"

#include <sys/queue.h>

/* Static, and shared by all pipelines. None of them waits for another. */
struct memory_gate {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    LIST_HEAD(, gate_pass) passes;
};
#define GATE_INITIALIZER                                                                                               \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER }

/* Zeroed at first. It is good until the end of its block. */
struct gate_pass {
    struct memory_gate *gate;
    struct budget *budget;
    size_t bytes;
    LIST_ENTRY(gate_pass) link;
};
void gate_leave(struct gate_pass *pass);
#define AUTO_GATE_PASS CLEANUP(gate_leave)

/* It fails only when it is cancelled. */
bool gate_enter(struct memory_gate *gate, size_t bytes, const struct cancel *cancel, struct gate_pass *pass,
                struct error *err);

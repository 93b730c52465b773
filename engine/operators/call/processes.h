/* The processes of one `call` step. Each answers every line that it is sent with one line, in order. */
#pragma once

#include "core/os/child.h"

#include "core/os/wait.h"

/* Set the first four, and zero the rest. One thread uses it at a time. */
struct processes {
    const struct program *program;
    size_t count;
    int64_t timeout_us; /* The longest wait for one answer. */
    const struct cancel *stopping;
    struct process *items;
};

/* processes_stop is called even when this fails. */
bool processes_start(struct processes *processes, struct error *err);
void processes_stop(struct processes *processes);

/* Why a line is no answer, or NULL when it is one. It is line `index` of the exchange, and lasts only for the call. */
typedef const char *answer_reader(void *context, uint32_t index, struct str line);

/*
 * Shares out `count` lines, of which line i runs from starts[i] to starts[i + 1], and hands over each answer. Any
 * failure is ERR_TRANSIENT or ERR_CANCELLED, and leaves the processes fit only to be stopped.
 */
bool processes_exchange(struct processes *processes, const char *lines, const size_t *starts, uint32_t count,
                        answer_reader *take, void *context, struct error *err);
/* Fails if a process has written more than it was asked for, since its answers may then belong to other rows. */
bool processes_check_silent(struct processes *processes, struct error *err);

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
    struct process *answering; /* The one whose answers come next. */
};

/* processes_stop is called even when this fails. */
bool processes_start(struct processes *processes, struct error *err);
void processes_stop(struct processes *processes);

/*
 * Shares out `count` lines, of which line i runs from starts[i] to starts[i + 1]. They must last until each has had its
 * answer taken. Any failure from here on is ERR_TRANSIENT or ERR_CANCELLED, and leaves the processes fit only to be
 * stopped.
 */
bool processes_send(struct processes *processes, const char *lines, const size_t *starts, uint32_t count,
                    struct error *err);
/* Waits for the answer to the next line. It lasts until the next call. */
bool processes_take_answer(struct processes *processes, struct str *answer, struct error *err);
/* Fails because of the answer that was just taken. `why` completes "wrote ..., which". */
bool processes_refuse_answer(struct processes *processes, struct str answer, const char *why, struct error *err);
/* Fails if a process has written more than it was asked for, since its answers may then belong to other rows. */
bool processes_check_silent(struct processes *processes, struct error *err);

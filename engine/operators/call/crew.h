/* The processes of one `call` step. Each answers every line that it is sent with one line, in order. */
#pragma once

#include "core/os/child.h"

#include "core/os/wait.h"

/* Set the first four, and zero the rest. One thread uses it at a time. */
struct crew {
    const struct program *program;
    size_t count;
    int64_t timeout_us; /* The longest wait for one answer. */
    const struct cancel *stopping;
    struct worker *workers;
};

/* crew_stop is called even when this fails. */
bool crew_start(struct crew *crew, struct error *err);
void crew_stop(struct crew *crew);

/* Why a line is no answer, or NULL when it is one. It is line `index` of the exchange, and lasts only for the call. */
typedef const char *answer_reader(void *context, uint32_t index, struct str line);

/*
 * Shares out `count` lines, of which line i runs from starts[i] to starts[i + 1], and hands over each answer. Any
 * failure is ERR_TRANSIENT or ERR_CANCELLED, and leaves the crew fit only to be stopped.
 */
bool crew_exchange(struct crew *crew, const char *lines, const size_t *starts, uint32_t count, answer_reader *take,
                   void *context, struct error *err);
/* Fails if a process has written more than it was asked for, since its answers may then belong to other rows. */
bool crew_check_silent(struct crew *crew, struct error *err);

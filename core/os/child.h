/*
 * A program of the user's as a child process, with the end of its standard error kept. It has a process group of its
 * own, which does not outlive weir.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/os/wait.h"

#include <sys/types.h>

struct program {
    const char *const *words;       /* Its name, then its arguments; ends with NULL. */
    const char *const *environment; /* Each "NAME=value"; ends with NULL. It gets no other. */
    const char *folder;             /* Where it runs. */
};

/* Its file, by its own PATH and folder, for the caller to free; NULL when there is none that can be run. */
char *program_find(const struct program *program);

#define CHILD_TAIL_BYTES 500

/* Zeroed, there is no process. */
struct child {
    pid_t pid;
    int input, output, errors; /* Our ends of its pipes, which never block; or -1. */
    int tether[2];             /* A pipe that carries nothing. The process group dies when it is closed. */
    bool ended;
    int status, signal; /* Once it has ended. `signal` is 0 when it exited. */
    char tail[CHILD_TAIL_BYTES];
    size_t tail_length;
    bool tail_cut;
};

/* With `input_fd` as its standard input and our standard output as its own; with -1, both are pipes. */
bool child_start(struct child *child, const struct program *program, int input_fd, struct error *err);
/* Takes what has come on its standard error, without waiting. */
void child_read_errors(struct child *child);
/* Whether it has ended within this time, and before the token was set. */
bool child_wait(struct child *child, const struct cancel *cancel, int64_t timeout_us);
/* Closes its input, asks it to end if it has not within `patience_us`, and then kills all of its process group. */
void child_stop(struct child *child, int64_t patience_us);

/* "exited with status 3" or "was killed by signal 9 (Killed)". */
void child_append_ending(const struct child *child, struct buffer *out);
/* "; the end of its standard error: ...", or that it has written none. */
void child_append_tail(struct child *child, struct buffer *out);

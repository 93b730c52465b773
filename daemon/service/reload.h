/* One reading of the pipeline files, from loading them to the account of what came of it. The start is the first. */
#pragma once

#include "daemon/service/slot.h"

#include <pthread.h>
#include <stdatomic.h>

struct reload {
    const struct arguments *arguments;
    struct event *news;
    bool is_first;

    /* The loading thread's until `loaded`. */
    pthread_t thread;
    bool has_thread;
    atomic_bool loaded;
    struct catalog catalog;
    struct arena *arena;
    const char **paused_paths;
    size_t paused_count;

    bool applied;
    int64_t applied_us;     /* On the steady clock. */
    struct buffer warnings; /* For the caller. */
};

/* Loads the files on a thread, since a disk may be slow, and then activates the fleet's `news`. */
struct reload *reload_begin(const struct arguments *arguments, const struct fleet *fleet, bool is_first);
/* Once they are loaded: tells each slot what to do. */
void reload_apply(struct reload *reload, struct fleet *fleet);
/* Whether every slot that it touched has settled, or has been given long enough. */
bool reload_is_over(const struct reload *reload, const struct fleet *fleet);

struct reload_account {
    enum exit_status status;
    struct buffer changes, problems; /* Lines for a terminal. */
    struct buffer summary;           /* "1 added, 2 unchanged" */
};
/* The account lives in `arena`. */
struct reload_account reload_end(const struct reload *reload, struct fleet *fleet, struct arena *arena);
void reload_free(struct reload *reload);

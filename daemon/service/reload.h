/* One reading of the pipeline files, from loading them to reporting the result. The daemon's start counts as one. */
#pragma once

#include "daemon/service/slot.h"

#include <pthread.h>
#include <stdatomic.h>

enum reload_kind {
    RELOAD_FIRST,
    RELOAD_ALL,
    RELOAD_SOME, /* Only the slots that are `rereading`: for `resume`, or because their upstreams have ended. */
};

/* What the loading thread may know of a slot. */
struct known_file {
    const char *path;
    uint64_t digest; /* Of its newest version. */
    bool is_paused;
};

struct reload {
    struct pipeline_paths paths;
    struct event *wakeup;
    enum reload_kind kind;

    /* These belong to the loading thread until it sets `loaded`. */
    pthread_t thread;
    bool has_thread;
    atomic_bool loaded;
    struct pipeline_files files;
    struct arena *arena;
    struct known_file *known;
    size_t known_count;

    int64_t applied_us;     /* On the steady clock; 0 until reload_apply. */
    struct buffer warnings; /* For the client that asked. */
};

/* Loads the files on a thread, since a disk may be slow, and then activates the service's `wakeup`. */
struct reload *reload_begin(struct pipeline_paths paths, struct service *service, enum reload_kind kind);
/* Once they are loaded: tells each slot what to do. */
void reload_apply(struct reload *reload, struct service *service);
/* Whether every slot that it touched has had its outcome, or the time is up. */
bool reload_is_over(const struct reload *reload, const struct service *service);

struct reload_result {
    enum exit_status status;
    struct buffer changes, problems; /* Lines for a terminal. */
    struct buffer summary;           /* "1 added, 2 unchanged" */
};
/* The result lives in `arena`. */
struct reload_result reload_end(const struct reload *reload, struct service *service, struct arena *arena);
void reload_free(struct reload *reload);

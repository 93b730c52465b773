/*
 * One pipeline file in the daemon: the versions of it that are loaded, what is wanted of it, and its runner. Requests
 * only change what is wanted; service_advance then does what has become possible. All of it is the main thread's.
 */
#pragma once

#include "daemon/service/chains.h"
#include "daemon/service/run_order.h"
#include "daemon/service/runner.h"

/* In the order of status_names. */
enum pipeline_status {
    STATUS_RUNNING,
    STATUS_STARTING,
    STATUS_WAITING, /* For a source, or for a pipeline upstream. */
    STATUS_BLOCKED, /* By a sink. */
    STATUS_RETRYING,
    STATUS_STOPPING,
    STATUS_PAUSED,
    STATUS_FINISHED,
    STATUS_DISABLED,
    STATUS_FAILED,
    STATUS_INVALID,
    STATUS_COUNT,
};
extern const char *const status_names[STATUS_COUNT];

/* What the reload that is under way does to a slot. */
enum change { CHANGE_NONE, CHANGE_ADDED, CHANGE_EDITED, CHANGE_RESTARTED, CHANGE_REMOVED, CHANGE_REFUSED };

/* Whether only this slot's file is to be read again. The slot does not start until it has been. */
enum rereading { REREADING_NONE, REREADING_WANTED, REREADING_UNDER_WAY };

struct slot {
    char *path, *name;
    struct pipeline_file *current;  /* What runs, or ran last; NULL while the file has never been valid. */
    struct pipeline_file *next;     /* Waits for the runner to end. */
    struct pipeline_file *previous; /* To roll back to, until `current` has opened. */
    bool previous_was_running;
    char *opened_checkpoint; /* The last checkpoint that it opened. If that vanishes, a later version fails too. */
    struct runner *runner;
    struct stats *stats;
    struct chain_member *member;
    bool is_linked; /* chains_link and memory_limits_fit have run since `current` was set. */

    bool paused, removed, start_wanted, resume_wanted;
    bool has_no_rollback; /* `current` is not to become `previous` when `next` replaces it. */
    enum rereading rereading;
    struct upstreams upstreams; /* Finite pipelines that have to end before this one starts. */
    int64_t stopping_since_us;  /* On the steady clock: when the runner was asked to end; 0 if it was not. */
    bool start_is_watched;      /* A client waits for the outcome of this start. */
    struct run_result end;      /* Of the last run. */
    struct run_result refusal;  /* Why the latest edit of the file was refused. */
    enum change change;
};

struct service {
    struct slot **slots;
    size_t count;
    struct runner_setup setup; /* What all runners share. */
    struct arena *arena;       /* For the slots' `upstreams`. */
    uint64_t needed_bytes;     /* For the limits of all pipelines, as they were last set. */
    bool stopping;
    bool saw_end; /* A pipeline has ended by itself, unseen by any client. If none is left, the daemon exits. */
};

struct slot *service_add(struct service *service, const char *path);
/* Among several of that name, the one that runs or could. NULL when there is none. */
struct slot *service_find(const struct service *service, const char *name);
/* NULL when no slot has that file. */
struct slot *service_at(const struct service *service, const char *path);
/* Reaps runners, swaps versions, starts what is wanted and frees what is removed. */
void service_advance(struct service *service);
void service_stop(struct service *service);
/* Whether any pipeline runs, is about to, or is paused. */
bool service_is_alive(const struct service *service);
/* No runner may be left. */
void service_free(struct service *service);

/* The version that was loaded last, or NULL. */
struct pipeline_file *slot_newest(const struct slot *slot);
/* Takes `version`, which replaces the current one between batches. */
void slot_replace(struct slot *slot, struct pipeline_file *version);
/* The same for a pipeline that is not running: if `version` fails, an older one does not run in its place. */
void slot_restart(struct slot *slot, struct pipeline_file *version);
/* Gives up a start that was wanted. `why` is whole lines, and is copied. */
void slot_fail(struct slot *slot, enum exit_status status, const char *why);
/* `why` is copied; NULL forgets a refusal. */
void slot_refuse(struct slot *slot, enum exit_status status, const char *why);
void slot_remove(struct slot *slot);
void slot_pause(struct slot *slot);
/* Has its file read again, and then started if the pipeline is paused, has ended, or is waiting to retry. */
void slot_resume(struct slot *slot);
/* Whether the last request has taken effect or failed: the slot is neither loading, opening nor stopping. */
bool slot_has_outcome(const struct slot *slot);

struct slot_report {
    const struct slot *slot;
    enum pipeline_status status;
    const char *problem; /* One line on why it is not simply running, or NULL. */
    struct stats_snapshot stats;
    struct current_batch batch;
    struct memory_use memory; /* Now. All zero for a pipeline that is invalid or disabled. */
};
struct slot_report slot_report(const struct slot *slot, struct arena *arena);

/*
 * One pipeline file in the daemon: the versions of it that are loaded, what is wanted of it, and its runner. Requests
 * only change what is wanted; fleet_advance then does what has become possible. All of it is the main thread's.
 */
#pragma once

#include "daemon/service/chains.h"
#include "daemon/service/run_order.h"
#include "daemon/service/runner.h"

/* In the order of condition_names. */
enum condition {
    CONDITION_RUNNING,
    CONDITION_STARTING,
    CONDITION_WAITING, /* For a source, or for a pipeline upstream. */
    CONDITION_BLOCKED, /* By a sink. */
    CONDITION_RETRYING,
    CONDITION_STOPPING,
    CONDITION_PAUSED,
    CONDITION_FINISHED,
    CONDITION_DISABLED,
    CONDITION_FAILED,
    CONDITION_INVALID,
    CONDITION_COUNT,
};
extern const char *const condition_names[CONDITION_COUNT];

/* What the reload that is under way does to a slot. */
enum change { CHANGE_NONE, CHANGE_ADDED, CHANGE_EDITED, CHANGE_RESTARTED, CHANGE_REMOVED, CHANGE_REFUSED };

/* Whether its file alone is to be read again, which holds back its next start. */
enum rereading { REREADING_NONE, REREADING_WANTED, REREADING_UNDER_WAY };

struct slot {
    char *path, *name;
    struct catalog_entry *current;  /* What runs, or ran last; NULL while the file has never been valid. */
    struct catalog_entry *next;     /* Waits for the runner to end. */
    struct catalog_entry *previous; /* To go back to, until `current` has opened. */
    bool previous_was_well;
    char *opened_checkpoint; /* The path of the last that it opened, which no later version may make anew. */
    struct runner *runner;
    struct vitals *vitals;
    struct chain_member *member;
    bool is_linked; /* The members' links were found with `current` as it is. */

    bool paused, removed, start_wanted, resume_wanted;
    bool has_no_fallback; /* `current` is not to become `previous` when `next` replaces it. */
    enum rereading rereading;
    struct upstreams upstreams; /* Finite pipelines that have to end before this one starts. */
    int64_t leaving_since_us;   /* On the steady clock: when the runner was asked to end; 0 if it was not. */
    bool start_is_watched;      /* A caller hears how this start goes. */
    struct runner_end end;      /* Of the last run. */
    struct runner_end refusal;  /* Why the file as it is now is not what runs. */
    enum change change;
};

struct fleet {
    struct slot **slots;
    size_t count;
    struct runner_setup setup; /* What all runners share. */
    struct arena *arena;       /* For the slots' `upstreams`. */
    bool stopping;
    bool saw_end; /* A pipeline has ended of itself, and no caller was told. */
};

struct slot *fleet_add(struct fleet *fleet, const char *path);
/* Among several of that name, the one that runs or could. NULL when there is none. */
struct slot *fleet_find(const struct fleet *fleet, const char *name);
/* NULL when no slot has that file. */
struct slot *fleet_at(const struct fleet *fleet, const char *path);
/* Reaps runners, swaps versions, starts what is wanted and frees what is removed. */
void fleet_advance(struct fleet *fleet);
void fleet_stop(struct fleet *fleet);
/* Whether any pipeline runs, is about to, or is paused. */
bool fleet_is_alive(const struct fleet *fleet);
/* No runner may be left. */
void fleet_free(struct fleet *fleet);

/* The version that was loaded last, or NULL. */
struct catalog_entry *slot_newest(const struct slot *slot);
/* Takes `version`, which replaces the current one between batches. */
void slot_replace(struct slot *slot, struct catalog_entry *version);
/* The same for a pipeline that is not at work: if `version` fails, an older one does not run in its place. */
void slot_restart(struct slot *slot, struct catalog_entry *version);
/* Gives up a start that was wanted. `why` is whole lines, and is copied. */
void slot_fail(struct slot *slot, enum exit_status status, const char *why);
/* `why` is copied; NULL forgets a refusal. */
void slot_refuse(struct slot *slot, enum exit_status status, const char *why);
void slot_remove(struct slot *slot);
void slot_pause(struct slot *slot);
/* Has its file read again, and then started if the pipeline is paused, has ended, or is waiting to retry. */
void slot_resume(struct slot *slot);
/* Whether what was asked of it has had its outcome. */
bool slot_is_settled(const struct slot *slot);

struct slot_report {
    const struct slot *slot;
    enum condition condition;
    const char *problem; /* One line on why it is not simply running, or NULL. */
    struct figures figures;
};
struct slot_report slot_report(const struct slot *slot, struct arena *arena);

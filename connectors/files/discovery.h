/*
 * Keeps a source's backlog in step with its folder. The folder is listed at the start, when events were lost, and
 * now and then; otherwise only the names that inotify or a queue gives are looked at. All but the first listing go in
 * slices, between which the pipeline runs.
 */
#pragma once

#include "connectors/files/backlog.h"
#include "connectors/files/commit_logs.h"
#include "connectors/files/publishers.h"
#include "connectors/files/seen_set.h"
#include "connectors/files/source_options.h"
#include "connectors/files/warnings.h"

enum listing_stage { LISTING_NONE, LISTING_LOAD, LISTING_WALK, LISTING_PRUNE };

struct discovery {
    struct walker walker;

    /* Set by the owner before discovery_open. */
    const struct folder *folder;
    const struct connector_context *context;
    const struct source_options *options;
    bool skip_existing; /* The first listing records as seen its files from before `skip_until_us`, and clears this. */
    int64_t skip_until_us;
    bool holds_watermark;

    struct backlog backlog;
    struct commit_logs logs;
    struct publishers publishers;
    bool wrote_kv; /* Records changed outside a batch. The owner calls kv_sync, and clears this. */

    struct watch *watch;
    struct file_id root;   /* Zero while there is none. */
    int root_failure;      /* An errno value: why it could not be listed. */
    bool polling;          /* Events cannot be relied on. */
    bool lost;             /* Events were missed, so a listing is due now. */
    unsigned change_kinds; /* A bit for each kind of change in this refresh. */
    int64_t next_listing_us, next_pruning_us;

    /* The listing that is under way. */
    enum listing_stage stage;
    struct seen_set seen_set;
    struct storage_cursor cursor;
    struct seen_list skipped;
    bool urgent;       /* New files depend on it; it is not just a backfill. */
    size_t listed;     /* Files so far. */
    size_t records;    /* At the last listing. */
    int64_t began_us;  /* On the wall clock. It stays after the listing. */
    int64_t spent_us;  /* In its slices. */
    int64_t paused_us; /* When the last slice ended; 0 before the first. */
    bool has_listed;

    struct warnings warnings;
};

/* Returns the descriptor that wakes the source, or -1. */
int discovery_open(struct discovery *discovery, const char *source_name);
void discovery_close(struct discovery *discovery);

/* Takes in what has happened, and moves the files that are due to QUEUE_READY. No file may be in QUEUE_NONE. */
bool discovery_refresh(struct discovery *discovery, struct error *err);
/* Before discovery_refresh: an input file was just seen to be there. */
bool discovery_add(struct discovery *discovery, const char *name, struct stamp stamp, struct error *err);
/* Before discovery_refresh: a name that is not input was seen. If it belongs to a commit log, a listing is due. */
void discovery_note_hidden(struct discovery *discovery, const char *name);
/* Takes a file out of the backlog unless it is `*admitted`: a later listing finds it again, once it is committed. */
bool discovery_admit(struct discovery *discovery, struct found_file *file, bool *admitted, struct error *err);
/* NULL, or why the folder cannot be listed, in `problem`. */
const char *discovery_root_error(const struct discovery *discovery, struct error *problem);
/* Whether files may have arrived that the listing under way has yet to find. */
bool discovery_is_behind(const struct discovery *discovery);
/* How soon discovery_refresh has work to do without any event; 0 for never. */
int64_t discovery_wait_us(const struct discovery *discovery);

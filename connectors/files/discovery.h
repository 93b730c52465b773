/*
 * Keeps a source's backlog in step with its folder. The folder is listed at the start, when events were lost, and
 * now and then; otherwise only the names that inotify gives are looked at.
 */
#pragma once

#include "connectors/files/backlog.h"
#include "connectors/files/folder.h"

struct discovery {
    struct walker walker;

    /* Set by the owner before discovery_open. */
    const char *source_name;
    const struct folder *folder;
    const struct connector_context *context;
    int64_t settle_us, backfill_interval_us;
    bool skip_existing; /* The first listing records as seen its files from before `skip_until_us`, and clears this. */
    int64_t skip_until_us;

    struct backlog backlog;
    bool wrote_kv; /* Records changed that no batch may come to commit. The owner flushes and clears it. */

    struct watch *watch;
    struct file_id root; /* Zero while there is none. */
    bool polling;        /* Events cannot be relied on. */
    bool lost;           /* Events were missed, so a listing is due now. */
    bool only_writes;    /* Every change in this refresh was a write. */
    int64_t next_listing_us;
    uint64_t warned[256]; /* Hashes of the latest warnings, which each listing would repeat. */
    size_t warned_count;
};

/* Returns the descriptor that wakes the source, or -1. */
int discovery_open(struct discovery *discovery);
void discovery_close(struct discovery *discovery);

/* Takes in what has happened, and moves the files that are due to QUEUE_READY. No file may be in QUEUE_NONE. */
bool discovery_refresh(struct discovery *discovery, struct error *err);
/* How soon discovery_refresh has work to do without any event; 0 for never. */
int64_t discovery_wait_us(const struct discovery *discovery);

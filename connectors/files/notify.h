/*
 * `discovery: notify`. An event is only a reason to look at an object, so it may come twice, late or never.
 *
 * The queue keeps events while weir is stopped, so a start need not list. The key "listed" holds, as varints, when the
 * last listing began whose files are all dealt with, and a hash of the options that it depends on. It is part of the
 * checkpoint's format.
 */
#pragma once

#include "connectors/files/source_options.h"
#include "connectors/storage/events.h"

/* Zeroed, it is closed, and its calls do nothing. */
struct notifier {
    struct storage_events *events;
    struct discovery *discovery;
    struct errands *errands;
    uint64_t scope;
    int64_t listed_us; /* On the wall clock. Only a listing that began after this is worth recording. */
};

/* After discovery_open, whose next listing it sets. */
bool notifier_open(struct notifier *notifier, struct discovery *discovery, const struct storage_place *place,
                   const struct source_options *options, struct error *err);
void notifier_close(struct notifier *notifier);

/* Before discovery_refresh: adds the objects that were announced to the backlog. */
bool notifier_refresh(struct notifier *notifier, struct error *err);
/* Under `available_now`: whether the queue may have more that this run is to take. */
bool notifier_is_behind(const struct notifier *notifier);
/* A file is given up that no event will announce again, so the next start has to list. */
bool notifier_lose_track(struct notifier *notifier, struct error *err);
/* Only when all that has left the backlog is committed: deletes the messages whose objects have. */
bool notifier_settle(struct notifier *notifier, struct error *err);

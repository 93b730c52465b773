/*
 * `discovery: notify`. An event is only a reason to look at an object, so it may come twice, late or never.
 *
 * The queue keeps events while weir is stopped, so a start need not list. The key "listed" holds, as varints, when the
 * last listing began whose files have all been read, and a hash of the options that it depends on. It is part of the
 * checkpoint's format.
 */
#pragma once

#include "connectors/common/storage/events.h"
#include "connectors/files/discovery.h"

/* Zeroed, it is closed, and its calls do nothing. */
struct notifications {
    struct storage_events *events;
    struct discovery *discovery;
    uint64_t scope;
    int64_t listed_us; /* On the wall clock. Only a listing that began after this is worth recording. */
};

/* After discovery_open, whose next listing it sets. */
bool notifications_open(struct notifications *notifications, struct discovery *discovery,
                        const struct storage_place *place, struct error *err);
void notifications_close(struct notifications *notifications);

/* Before discovery_refresh: adds the objects that events have named to the backlog. */
bool notifications_refresh(struct notifications *notifications, struct error *err);
/* Under `available_now`: whether the queue may have more that this run is to take. */
bool notifications_is_behind(const struct notifications *notifications);
/* Makes the next start list the folder. Call it after giving up a file, which no event will name again. */
bool notifications_require_listing(struct notifications *notifications, struct error *err);
/* Deletes the messages whose objects have left the backlog. Call it only when all of those objects are committed. */
bool notifications_acknowledge(struct notifications *notifications, struct error *err);

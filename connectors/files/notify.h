/*
 * `discovery: notify`. An event is only a reason to look at an object, so it may come twice, late or never.
 *
 * The queue keeps events while weir is stopped, so a start need not list. The key "listed" holds, as varints, when the
 * last listing began whose files are all dealt with, and a hash of the options that it depends on. It is part of the
 * checkpoint's format.
 */
#pragma once

#include "connectors/common/storage/events.h"
#include "connectors/files/discovery.h"

/* Zeroed, it is closed, and its calls do nothing. */
struct announcer {
    struct storage_events *events;
    struct discovery *discovery;
    uint64_t scope;
    int64_t listed_us; /* On the wall clock. Only a listing that began after this is worth recording. */
};

/* After discovery_open, whose next listing it sets. */
bool announcer_open(struct announcer *announcer, struct discovery *discovery, const struct storage_place *place,
                    struct error *err);
void announcer_close(struct announcer *announcer);

/* Before discovery_refresh: adds the objects that were announced to the backlog. */
bool announcer_refresh(struct announcer *announcer, struct error *err);
/* Under `available_now`: whether the queue may have more that this run is to take. */
bool announcer_is_behind(const struct announcer *announcer);
/* A file is given up that no event will announce again, so the next start has to list. */
bool announcer_lose_track(struct announcer *announcer, struct error *err);
/* Only when all that has left the backlog is committed: deletes the messages whose objects have. */
bool announcer_settle(struct announcer *announcer, struct error *err);

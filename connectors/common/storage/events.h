/*
 * The names of the objects that a store's event queue reports below a root. Background calls receive the messages,
 * which stay in the queue, hidden from other readers, until they are deleted. One thread makes the calls below.
 */
#pragma once

#include "connectors/common/storage/storage.h"

struct storage_events;

/* Whether the place's store has event queues. The other calls need that. */
bool storage_has_events(const struct storage_place *place);
/* Without network. What is wrong with the queue's address, or NULL. */
const char *storage_events_check_queue(const struct storage_place *place, const char *address, struct arena *arena);

/* When `finite`, it receives about what the queue holds now, and no more. `place` must outlive it. */
struct storage_events *storage_events_open(const struct storage_place *place, const char *address, bool finite,
                                           const struct cancel *stopping, struct error *err);
/* It takes NULL. Messages that were not deleted come again after the queue's visibility timeout. */
void storage_events_close(struct storage_events *events);
/* Whether the queue had hidden messages at the start, such as those that an earlier reader held when it ended. */
bool storage_events_were_hidden(const struct storage_events *events);
/* Readable when storage_events_take has something to return. */
int storage_events_fd(const struct storage_events *events);

struct storage_event_batch {
    const char **names; /* They may repeat. */
    size_t count;
    const char *warning; /* For the log, when a message was no bucket event; else NULL. */
};

/* What has come since the last call, in `arena`. When `finite`, it waits for as much as it can hold. */
bool storage_events_take(struct storage_events *events, struct arena *arena, struct storage_event_batch *received,
                         struct error *err);
/* When `finite`: whether another storage_events_take is needed. */
bool storage_events_has_more(const struct storage_events *events);
/* Deletes each message that was taken and has no name that `is_pending`. It forgets them even when that fails. */
bool storage_events_delete(struct storage_events *events, bool (*is_pending)(void *context, const char *name),
                           void *context, struct error *err);
